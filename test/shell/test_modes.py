"""Every output mode against the official shell, byte for byte."""

import pytest

FLAG_MODES = ["csv", "json", "jsonlines", "list", "line", "markdown", "box", "table", "column", "quote", "html"]
FLAG_MODES += ["ascii"]
MODES = [*FLAG_MODES, "latex", "tabs", "insert", "insert my_table", "duckbox", "trash"]

QUERIES = r"""
FROM test_all_types();
SELECT 'nan'::DOUBLE, '-inf'::FLOAT, -0.0::DOUBLE, 1e21, 1e-7, 0.1::FLOAT, 100.0::DOUBLE, 1.50, NULL, ['nan'::DOUBLE];
SELECT '{"a": [1, null]}'::JSON AS json, {'k': 'x"y'}::VARIANT AS variant, 'POINT(1 2)'::GEOMETRY AS point, (1, 'a');
SELECT text, length(text) AS "a ""long"", odd | name", 1 AS "größe"
FROM unnest(['', ' ', 'NULL', 'a,b', 'a|b', 'a;;b', 'it''s', 'say "x"', '<&>', 'back\slash', 'größe', '日本語', '🦆',
             'e' || chr(769), E'two\nlines', E'a\ttab', E'cr\r', chr(1), chr(127), 'nul' || chr(0) || 'x']) t(text);
SELECT 1 AS same, 2 AS same WHERE false;
SELECT i, i::VARCHAR AS text FROM range(5000) t(i);
CREATE TABLE t AS SELECT 1 AS a;
INSERT INTO t VALUES (2);
INSERT INTO t VALUES (3) RETURNING a;
PIVOT t ON a USING count(*);
PRAGMA table_info('t');
SHOW TABLES;
EXPLAIN SELECT a FROM t;
EXPLAIN (FORMAT json) SELECT a FROM t;
"""


@pytest.mark.parametrize("mode", FLAG_MODES)
def test_mode_flag(same, mode):
    result = same(f"-{mode}", script=QUERIES)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("settings", ["", ".headers off\n.nullvalue '(no, value)'\n.separator ;; \\t\\n"])
def test_mode_command(same, mode, settings):
    result = same(script=f".mode {mode}\n{settings}\n{QUERIES}")
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    "arguments",
    [
        ["-csv", "-separator", ";"],
        ["-separator", ";", "-csv"],
        ["-list", "-noheader", "-nullvalue", "", "-newline", "#"],
        ["--csv", "--noheader", "--header"],
        ["-cmd", ".mode csv", "-cmd", ".mode tabs"],
        ["-cmd", ".mode j"],
        ["-cmd", ".maxrows 4", "-cmd", ".maxwidth 24"],
        ["-cmd", ".maxrows -1"],
        ["-ascii", "-list"],
    ],
    ids=" ".join,
)
def test_settings_act_in_order(same, arguments):
    assert same(*arguments, "-c", "SELECT i, NULL AS nothing, 'a;b' AS text FROM range(50) t(i)").returncode == 0


def test_widths(same):
    query = "SELECT 'größe' AS a, 12 AS b, NULL AS c, 'x' AS last;"
    modes = ["column", "box", "table", "markdown", "latex", "duckbox", "list"]
    widths = ["8 -6 auto", "-1 1 -9 3 4", ""]
    same(script="".join(f".mode {mode}\n.width {width}\n{query}\n" for mode in modes for width in widths))


def test_duckbox_settings(same):
    queries = "SELECT 1234567.891 AS d, 9876543210 AS i;\nSELECT range, repeat('x', range) FROM range(90);\n"
    settings = [".columns", ".rows", ".decimal_sep ,", ".thousand_sep space", ".thousand_sep none", ".decimal_sep ab"]
    settings += [f".large_number_rendering {where}" for where in ["all", "footer", "on", "off"]]
    settings += [".maxrows 100 10", ".maxrows 10", ".pager off"]
    same(script="".join(f"{setting}\n{queries}" for setting in settings))

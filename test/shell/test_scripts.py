"""Flags, dot commands, and how scripts are read: as in the official shell."""

import re
import signal

import pytest

FAILS_MIDWAY = "SELECT 1;\nSELECT nothing;\nSELECT 2;\n"

SCRIPTS = {
    "crlf": "SELECT 'a\r\nb' AS x;\r\n.print done\r\n",
    "byte-order mark": "\ufeffSELECT 1 AS x;\n",
    "no last semicolon": "SELECT 1;\nSELECT\n2",
    "several on a line": "SELECT 1; SELECT 2;;\n;\n  SELECT 3; SELECT\n4;",
    "comments": "# note\n-- a;\n/* b;\n.print no\n*/\n.print yes\n"
    "SELECT 1; -- c\n.print x\nSELECT 2; /* d;\n*/\n-- end",
    "semicolons in quotes": "SELECT 'a;\n.print no\n;' AS \"b;\n\", $t$;\n$$;\n$t$ AS c;\n.print yes",
    "dot inside a statement": "SELECT t\n.a FROM (SELECT 1 AS a) t;",
    "unclosed string": "SELECT 1;\nSELECT 'a;\nSELECT 2;",
    "goes on after an error": FAILS_MIDWAY,
    "skips the rest of a line": "SELECT 1; SELECT nothing; SELECT 2;\nSELECT 3;",
    "bail": ".bail on\n" + FAILS_MIDWAY,
    "quit": "SELECT 1;\n.quit\nSELECT 2;",
    "quit after an error": "SELECT nothing;\n.quit",
    "exit": "SELECT nothing;\n.exit\nSELECT 2;",
    "exit status": ".exit 7",
    "echo": ".echo on\n  SELECT 1;  SELECT\n2;\n\n-- note\n# other\n"
    ".print x\nSELECT /* y */ 3; -- z\n.echo off\nSELECT 4;",
    "print": '.print a   \'b  c\' "d\\te" f\\101\\\\ \'g\\n\' "h\\"i"\n.print\n.\n.pri x',
    "output": ".output a.txt\nSELECT 1;\n.print x\n.output --bom b.txt\nSELECT 2;\n.output\nSELECT 3;",
    "once": ".once a.txt\nSELECT 1;\nSELECT 2;\n.once b.txt\n.print x\n.print y",
    "duckbox to a file": ".mode duckbox\n.once a.txt\nFROM range(100);",
    "pipe": ".once '|tr 1 x > a.txt'\nSELECT 1;\nSELECT 2;",
    "open": ".open a.db\nCREATE TABLE t AS SELECT 1;\n.open --readonly a.db\nFROM t;\nDROP TABLE t;\n.open\nFROM t;",
    "open new": ".open a.db\nCREATE TABLE t(a INT);\n.open --new a.db\nSHOW TABLES;",
    "open fails": ".open no/such.db\nSELECT 1;",
    "schema": "CREATE TABLE t(a INT PRIMARY KEY); CREATE VIEW v AS FROM t; CREATE INDEX i ON t(a);\n"
    ".schema --no-indent\n.schema --no-indent v%",
    "show settings": ".mode\n.maxrows",
    "getenv": "SELECT getenv('TZ'), getenv('NOT_SET');\nSET enable_external_access = false;\nSELECT getenv('TZ');",
    "transaction": "BEGIN; CREATE TABLE t(a INT);\nSELECT error('x');\nFROM t;\nROLLBACK;\nSHOW TABLES;",
    "shorthand": "CREATE TABLE t AS SELECT 1;\nt;\nmain.t;\nmemory.t;\nmemory.main.t;\n1 + 1 AS a, b: 2;\nt, 1;",
    "wrong usage": ".headers\nSELECT 1;",
    "changes": ".changes on\nCREATE TABLE t AS FROM range(1500);\n"
    "INSERT INTO t VALUES (1); DELETE FROM t WHERE range = 1;\n"
    "SELECT nothing;\nSELECT 1;\n.once a.txt\nUPDATE t SET range = 0;\n.changes off\nDELETE FROM t;",
    "show": ".show\n.mode ascii\n.width 3 -4\n.nullvalue 'é\"'\n.open a.db\n.once a.txt\n.show\n.open\n.show\n"
    ".maxwidth\n.decimal_sep\n.thousand_sep ,\n.thousand_sep",
    "indexes": "CREATE TABLE t(a INT); CREATE TABLE u(a INT);\n.indexes\n"
    + "".join(f"CREATE INDEX {'i' * length} ON {'tu'[length % 2]}(a);\n" for length in range(9, 20))
    + '.indexes\n.indices u\n.indexes "\'"',
    "open by query": ".open --sql \"SELECT 'a' || '.db'\"\nSELECT current_database();\n.open --sql 'FROM range(2)'\n"
    ".open --sql 'SELECT NULL'\n.open --sql ''\nSELECT current_database();",
    "bail auto": ".bail on\n.bail auto\n" + FAILS_MIDWAY,
    "output at home": ".once ~/a.txt\nSELECT 1;",
    "last result": ".mode duckbox\nFROM _;\nSELECT 1 AS a;\nSELECT a + 1 AS b FROM _;\nSELECT nothing;\n"
    "CREATE TABLE t AS FROM _;\nFROM _ x, _ y, t;\n.mode box\nSELECT 3 AS c;\n_;\nSET threads = 1;\nFROM _;",
    "last result is not a stream": "SELECT 1;\nFROM _;\n.mode duckbox\nSELECT 2;\n.mode csv\nFROM _;\nFROM _;\n"
    "CALL range(2);\nFROM _;\nCALL range(3);\n.open\nFROM _;",
    "last": ".mode duckbox\n.last\nSELECT range AS a, range AS a FROM range(50);\n.last\n.mode csv\n.last",
    "not utf-8": b"SELECT '\xe9';\nSELECT 2;",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(same, name):
    same("-csv", script=SCRIPTS[name])


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", "SELECT 1", "-s", "SELECT 2"],
        ["-c", "SELECT 1", "-json", "-c", "SELECT 2"],
        ["-c", "SELECT nothing", "-c", "SELECT 2"],
        ["-c", ".bail off", "-c", "SELECT nothing", "-c", "SELECT 2"],
        ["-cmd", "SELECT 1"],
        ["-cmd", "SELECT nothing"],
        [":memory:", "SELECT 1", ".print x", "SELECT nothing", "SELECT 2"],
        ["-f", "good.sql"],
        ["-f", "bad.sql"],
        ["-f", "missing.sql"],
        ["-f", "loop.sql"],
        ["-f", "quits.sql", "-c", "SELECT 2"],
        ["-f", "/dev/stdin"],
        ["-cmd", ".read bad.sql"],
        ["-cmd", ".read quits.sql"],
        ["-init", "good.sql"],
        ["-init", "bad.sql"],
        ["-init", "missing.sql"],
        ["-no-init"],
        ["-no-stdin"],
        ["-bail"],
        ["-c", ".changes on", "-c", "CREATE TABLE t AS SELECT 1", "-f", "good.sql"],
        ["-batch", "-echo"],
        ["-readonly"],
        ["-unsigned", "-c", "SELECT current_setting('allow_unsigned_extensions')"],
        ["no/such.db"],
        ["data.csv", "FROM data"],
        ["-c"],
    ],
    ids=" ".join,
)
def test_command_line(same, arguments):
    files = {
        ".duckdbrc": ".mode line\n",
        "good.sql": "SELECT 'good';",
        "bad.sql": FAILS_MIDWAY,
        "loop.sql": ".read loop.sql",
        "quits.sql": ".quit\nSELECT 1;",
        "data.csv": "a,b\n1,2\n",
    }
    same(*arguments, script=FAILS_MIDWAY, files=files)


@pytest.mark.parametrize(
    "sql",
    [
        "SELEC 1",
        "SELECT 1 a b",
        "SELECT 1; SELECT ,",
        "FROM nowhere",
        "SELECT 'x'::INT",
        "SET errors_as_json = true; SELECT nothing",
    ],
)
def test_error_text(same, sql):
    same("-c", sql, errors=True)


@pytest.mark.parametrize(
    ("arguments", "name"), [(["-ui"], "-ui"), (["-c", ".excel"], ".excel"), (["-c", ".mode tcl"], "tcl")]
)
def test_what_is_missing_is_named(ours, arguments, name):
    result = ours.run(*arguments)
    assert result.returncode == 1
    assert f"'{name}'" in result.stderr.decode()


def test_looks_that_are_missing_only_warn(same):
    missing = [".highlight_colors keyword red", ".highlight_mode dark", ".pager on", ".progress_bar --clear"]
    missing += [".multiline", ".render_errors off", ".maxcellwidth 9", ".prompt {color:darkorange}x"]
    present = [".startup_text none", ".prompt '{sql:SELECT 1}> ' '. '", ".highlight off", ".binary on"]
    result = same("-dark-mode", "-csv", "-c", "SELECT 1", files={".duckdbrc": "\n".join(present + missing)})
    assert (result.returncode, result.stdout) == (0, b"1\n1\n")
    assert [line[:8] for line in result.stderr.splitlines()] == [b"Warning:"] * (len(missing) + 1)


@pytest.mark.parametrize("template", ["{", "{unknown}", "{sql:}", "{max_length:x}"])
def test_wrong_prompt(same, template):
    assert same("-c", f".prompt {template}").returncode == 1


def test_prepared_statement_keeps_the_result_that_it_read(ours):
    script = "CALL range(7, 8); PREPARE p AS FROM _; CALL range(1); EXECUTE p;"
    assert ours.run("-csv", "-noheader", "-c", script).stdout == b"7\n0\n7\n"


def test_last_result_makes_room_for_the_next(ours):
    settings = "SET memory_limit = '40MB'; SET temp_directory = ''; SET threads = 1;"
    assert ours.run("-c", settings + "FROM range(3_000_000);" * 2).returncode == 0
    assert b"Out of Memory" in ours.run("-c", settings + "FROM range(6_000_000)").stderr


def test_version_names_both(ours, official):
    duckdb = official.run("-version").stdout.strip()
    assert re.fullmatch(re.escape(duckdb) + rb" Merganser \d+\.\d+\.\d+\n", ours.run("-version").stdout)


def test_help(ours):
    assert b"-readonly" in ours.run("-help").stdout
    assert b".maxrows" in ours.run("-c", ".help").stdout


def test_timer(ours):
    output = ours.run("-csv", "-noheader", script=".timer on\nSELECT 1;\n.timer off\nSELECT 2;").stdout
    assert re.fullmatch(rb"1\nRun Time \(s\): real \d+\.\d{3} user \d+\.\d{6} sys \d+\.\d{6}\n2\n", output)


def test_tables_and_databases(ours):
    script = "CREATE TABLE ab(x INT); CREATE VIEW c AS SELECT 'a' AS y;\n.tables\n.tables b\n.databases"
    assert ours.run("-list", "-noheader", script=script).stdout.decode().splitlines() == [
        "memory|main|ab|x integer",
        "memory|main|c|y varchar",
        "memory|main|ab|x integer",
        "memory|:memory:|false",
    ]


def test_aggjoin_needs_no_download(ours):
    loaded = "SELECT loaded FROM duckdb_extensions() WHERE extension_name = 'aggjoin'"
    assert ours.run("-csv", "-noheader", "-c", f"INSTALL aggjoin; LOAD aggjoin; {loaded}").stdout == b"true\n"


def test_endless_result_streams_and_a_closed_pipe_is_quiet(ours):
    with ours.start("-csv", "-c", "FROM range(1_000_000_000_000)") as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGPIPE


def test_full_disk_is_an_error(ours):
    result = ours.run("-c", ".output /dev/full", "-c", "SELECT 1")
    assert result.returncode == 1
    assert b"No space left" in result.stderr


def test_interrupt_ends_a_script(ours):
    with ours.start() as process:
        process.stdin.write(b".print started\nSELECT sum(hash(range)) FROM range(1_000_000_000_000);\n.print next\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"started\n"
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=200)
    assert (process.returncode, output) == (1, b"")
    assert b"Interrupted" in errors

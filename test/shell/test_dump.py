"""`.dump` writes the official shell's text where that restores the database, and restores it in other cases too."""

import pytest

PLAIN = r"""
CREATE SCHEMA "other schema";
CREATE TABLE products(id INT PRIMARY KEY, price DECIMAL(9, 2) CHECK (price > 0), sold BOOL DEFAULT false, tags TEXT[]);
CREATE TABLE customers(id INT PRIMARY KEY, "full name" TEXT NOT NULL, seen TIMESTAMPTZ, photo BLOB, score DOUBLE);
CREATE TABLE orders(customer INT REFERENCES customers(id), products INT);
CREATE TABLE "other schema"."it's ""odd"" --"(a INT);
CREATE TABLE Empty(a INT);
INSERT INTO products VALUES (1, 2.5, true, ['a,b', NULL]), (2, NULL, NULL, []);
INSERT INTO customers VALUES (1, E'O''Neil\r\nJr', '2020-01-02 03:04:05', '\x00a', 1e300);
INSERT INTO orders SELECT 1, range FROM range(3000);
INSERT INTO "other schema"."it's ""odd"" --" VALUES (1);
CREATE VIEW dashes AS SELECT '--' AS text;
CREATE VIEW "other schema".cheap(a) AS SELECT id FROM products;
CREATE INDEX by_customer ON orders(customer);
"""

# Each of these is a database that the official shell's dump does not restore.
HARD = {
    "all types": "CREATE TABLE t AS FROM test_all_types();",
    "floats": "CREATE TABLE t AS SELECT x::DOUBLE AS d, x::FLOAT AS f, [d] AS l "
    "FROM unnest(['nan', 'inf', '-inf', '-0.0', '0.1', '1e-30']) u(x);",
    "tagged values": "CREATE TABLE t(u UNION(n INT, s TEXT), v VARIANT); "
    "INSERT INTO t VALUES (1, 1); INSERT INTO t VALUES ('1', {'a': [DATE '2020-01-01']}); "
    "CREATE VIEW tags AS SELECT union_tag(u), variant_typeof(v) FROM t;",
    "generated": "CREATE TABLE t(a INT, b AS (a + 1), c INT); INSERT INTO t VALUES (1, 5);",
    "keys": "CREATE TABLE z(id INT PRIMARY KEY); CREATE TABLE a(id INT REFERENCES z(id)); "
    "INSERT INTO z VALUES (1); INSERT INTO a VALUES (1);",
    "views": "CREATE VIEW z AS SELECT 1 AS a; CREATE VIEW a AS SELECT a AS m FROM z; "
    "CREATE MACRO m() AS TABLE FROM a; CREATE VIEW b AS FROM m();",
    "schemas": "CREATE SCHEMA s; CREATE SCHEMA s.inner_s; CREATE SCHEMA unused; CREATE TABLE t AS SELECT 1 AS a; "
    "CREATE TABLE s.t AS SELECT 'x' AS b; CREATE TABLE s.inner_s.t AS SELECT 3 AS c;",
    "helpers": "CREATE SCHEMA s; CREATE SEQUENCE s.ids; CREATE TYPE mood AS ENUM ('ok'); "
    "CREATE MACRO z(x, y := 2) AS x * y; CREATE MACRO a(x) AS z(x); "
    "CREATE TABLE t(id INT DEFAULT nextval('s.ids'), m mood, n INT DEFAULT a(2)); INSERT INTO t(m) VALUES ('ok'); "
    "CREATE VIEW v AS SELECT 'ok'::mood, a(1);",
    "comments": "CREATE TABLE t(a INT); COMMENT ON TABLE t IS 'it''s'; COMMENT ON COLUMN t.a IS 'a';",
    "triggers": "CREATE TABLE t(a INT); CREATE TABLE log(a INT); "
    "CREATE TRIGGER noted AFTER INSERT ON t FOR EACH STATEMENT INSERT INTO log VALUES (1); INSERT INTO t VALUES (1);",
}

CATALOG = """
SELECT schema_name FROM duckdb_schemas() ORDER BY ALL;
SELECT sql, comment FROM duckdb_tables() ORDER BY ALL;
SELECT column_name, comment FROM duckdb_columns() WHERE NOT internal ORDER BY ALL;
SELECT sql FROM duckdb_triggers();
SELECT schema_name, sql FROM duckdb_sequences();
SELECT type_name FROM duckdb_types() WHERE NOT internal;
SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal ORDER BY ALL;
"""
READ_ALL = """
SELECT 'FROM ' || replace(table_schema, 'inner_s', 's.inner_s') || '.' || table_name || ';'
FROM information_schema.tables ORDER BY ALL
"""


def output(shell, *arguments, script=b""):
    result = shell.run(*arguments, script=script)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


def contents(shell, database):
    queries = output(shell, database, "-list", "-noheader", "-c", READ_ALL)
    return output(shell, database, "-csv", script=CATALOG.encode() + queries)


def test_text(same):
    dumps = [".dump", ".dump --newlines cust% dashes", ".dump it_s%", '.dump "\'"', ".d Empty"]
    result = same("-csv", "-cmd", PLAIN, script="\n".join([*dumps, "SELECT 1;"]))
    assert (result.returncode, result.stdout.count(b"COMMIT;")) == (0, len(dumps))


@pytest.mark.parametrize("name", HARD)
def test_round_trip(ours, official, name):
    output(ours, "old.db", "-c", HARD[name])
    output(official, "new.db", script=output(ours, "old.db", ".dump"))
    assert contents(official, "new.db") == contents(official, str(ours.folder / "old.db"))


def test_one_table_brings_what_it_uses(ours):
    dump = output(ours, "-c", HARD["helpers"] + "CREATE SEQUENCE spare;", "-c", ".dump t")
    assert b"spare" not in dump
    assert b"VIEW" not in dump
    script = dump + b"INSERT INTO t(m) VALUES ('ok'); FROM t;"
    assert output(ours, "-csv", "-noheader", script=script) == b"1,ok,4\n2,ok,4\n"


def test_only_the_current_database(ours):
    setup = (
        "CREATE TABLE t AS SELECT 1; CREATE TEMP TABLE t AS SELECT 2; ATTACH ':memory:' AS b; CREATE TABLE b.t(a INT)"
    )
    dump = output(ours, "-c", setup, "-c", ".dump")
    assert output(ours, "-csv", "-noheader", script=dump + b"FROM t;") == b"1\n"


def test_failed_dump_does_not_commit(ours):
    result = ours.run(script="BEGIN; SELECT error('x');\n.dump")
    assert result.stdout == b"BEGIN TRANSACTION;\nROLLBACK; -- due to errors\n"

"""`.import` reads what the official shell reads, into the same table."""

import gzip

import pytest

FILES = {
    "plain.csv": b"id,name,born\n1,Ann,2001-02-03\n2,Bo,\n",
    "spreadsheet.csv": '\ufeffid;name;price\r\n1;"Größe; ""x""\r\ny";1,5\r\n;;\r\n\r\n'.encode(),
    "titled.csv": b"Sales of May\n\nid,amount\n1,2.5\n2,3\n",
    "ragged.csv": b"a,b\n1,2\n3\n4,5,6\n7,8",
    "latin.csv": "id,name\n1,Zoë\n2,Al\n".encode("latin-1"),
    "wide.csv": "id,name\n1,Zoë\n".encode("utf-16"),
    "empty.csv": b"",
    "tabs.tsv": b"a\tb\n1\tx y\n",
    "no extension": b"1|2\n3|4\n",
    "rows.jsonl": b'{"a": 1, "b": [2]}\n{"a": 3}\n',
    "rows.json.gz": gzip.compress(b'[{"a": 1}]'),
    "json.data": b'{"a": 1}',
    "it's; --.csv": b"a\n1\n",
}

SCRIPTS = {
    "every file": "".join(f'.import "{name}" t\nDESCRIBE t; FROM t; DROP TABLE t;\n' for name in FILES),
    "appends": "CREATE TEMP TABLE T(a TEXT, b TEXT, c DATE);\n.import plain.csv t\n.import plain.csv t\nFROM t;",
    "parquet": "COPY (SELECT [1] AS a) TO 'a.parquet';\n.import a.parquet t\n.import -parquet a.parquet t\nFROM t;",
    "options": ".import --json json.data a\n.import latin.csv b --encoding latin-1 -v\n"
    ".import --skip 9 --header false --skip 1 --csv plain.csv c\nFROM a; FROM b; FROM c;",
    "names stay text": ".import plain.csv 'a\"; DROP TABLE b; --'\n.import plain.csv s.t\n.import plain.csv select\n"
    '.import plain.csv n --nullstr "\') --"\nSHOW TABLES;',
    "in a transaction": "BEGIN;\n.import plain.csv t\nFROM t; ROLLBACK; SHOW TABLES;",
    "strict": ".import --ignore_errors false latin.csv t\nSHOW TABLES;",
    "wrong columns": ".import plain.csv t\n.import tabs.tsv t\nFROM t;",
    "unknown parameter": ".import plain.csv t --colour red\nSHOW TABLES;",
}


@pytest.fixture(autouse=True)
def files(ours, official):
    for shell in ours, official:
        for name, content in FILES.items():
            (shell.folder / name).write_bytes(content)


@pytest.mark.parametrize("name", SCRIPTS)
def test_import(same, name):
    assert same("-csv", script=SCRIPTS[name]).stdout


def test_standard_input(same):
    assert same("-csv", "-c", ".import /dev/stdin t", "-c", "FROM t", script="a;b\n1;2\n").stdout == b"a,b\n1,2\n"


def test_missing_file(same):
    same("-c", ".import missing.csv t", errors=True)


@pytest.mark.parametrize("words", ["plain.csv", "plain.csv t u", "plain.csv t --skip", "--ascii plain.csv t"])
def test_wrong_usage(ours, official, words):
    result = ours.run("-c", f".import {words}")
    assert result.returncode == official.run("-c", f".import {words}").returncode == 1
    assert b".import" in result.stderr

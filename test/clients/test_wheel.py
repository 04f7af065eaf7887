"""The wheel, in DuckDB's official Python package."""

import importlib
import subprocess
import sys

import pandas
import polars
import pyarrow
import pytest

import duckdb


@pytest.fixture(scope="module")
def merganser(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "o'clock"
    [wheel] = build.glob("wheel/*.whl")
    subprocess.run([sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--target", folder, wheel], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("merganser")


def plan(connection, query):
    return connection.execute(f"EXPLAIN (FORMAT json) {query}").fetchone()[1]


def test_tables(merganser, job):
    with merganser.connect() as connection:
        assert type(connection) is duckdb.DuckDBPyConnection
        connection.execute(job.setup)
        assert connection.execute(job.query).fetchall() == [(job.answer,)]
        assert job.operator in plan(connection.cursor(), job.query)


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_frames(merganser, job, frame):
    with duckdb.connect() as source, merganser.connect() as connection:
        source.execute(job.setup)
        for (name,) in source.execute("SHOW TABLES").fetchall():
            connection.register(name, frame(source.table(name).fetchnumpy()))
        assert connection.execute(job.query).fetchall() == [(job.answer,)]
        assert job.operator in plan(connection, job.query)


def test_arguments_reach_duckdb(merganser, tmp_path):
    path = tmp_path / "a.duckdb"
    with merganser.connect(path) as first, merganser.connect(path) as second:
        first.execute("CREATE TABLE t AS SELECT 1")
        assert second.execute("FROM t").fetchall() == [(1,)]
    with merganser.connect(path, read_only=True, config={"threads": 3}) as connection:
        assert connection.execute("SELECT current_setting('threads')").fetchall() == [(3,)]
        with pytest.raises(duckdb.Error, match="read-only"):
            connection.execute("DROP TABLE t")


def test_error_of_the_extension_keeps_the_connection(merganser):
    with merganser.connect() as connection:
        with pytest.raises(duckdb.Error, match="aggjoin_mode"):
            connection.execute("SET aggjoin_mode = 'sideways'")
        assert connection.execute("SELECT 1").fetchall() == [(1,)]

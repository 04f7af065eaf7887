import pytest

import duckdb


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and its own default connection."""
    monkeypatch.chdir(tmp_path)
    yield
    duckdb.default_connection().close()


@pytest.fixture
def has_operators():
    def check(connection):
        query = "EXPLAIN (FORMAT json) FROM range(1000) a ASOF JOIN range(1000) b ON a.range >= b.range"
        return "ASOF_STREAM" in connection.sql(query).fetchall()[0][1]

    return check

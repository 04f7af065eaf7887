"""`merganser.sql`, and DuckDB's default connection."""

import merganser
import pandas
import pytest

import duckdb

pytestmark = pytest.mark.filterwarnings("error")

global_frame = pandas.DataFrame({"a": [1, 2]})


def test_sql_has_the_operators_and_keeps_its_tables(has_operators):
    assert has_operators(merganser)
    assert not has_operators(duckdb)
    merganser.sql("CREATE TABLE kept AS SELECT 5 AS a")
    assert merganser.sql("SELECT a + ? FROM kept", params=[1]).fetchall() == [(6,)]
    assert merganser.sql("FROM kept", alias="k").alias == "k"


@pytest.mark.parametrize("module", [merganser, duckdb])
def test_frames_of_the_caller(module):
    merganser.make_default()
    # The names are those of variables inside `merganser.sql`.
    query = connection = pandas.DataFrame({"a": [2, 3]})  # noqa: F841
    relation = module.sql("FROM global_frame JOIN query USING (a) JOIN connection USING (a)")
    assert relation.fetchall() == [(2,)]
    assert module.sql("SELECT a + 1 FROM relation").fetchall() == [(3,)]


@pytest.mark.parametrize("call", [merganser.make_default, lambda: merganser.connect(":default:")])
def test_default_connection(call, has_operators):
    assert duckdb.sql("SELECT sum(a) FROM global_frame").fetchall() == [(3,)]
    connection = call()
    assert has_operators(duckdb)
    duckdb.sql("CREATE TABLE t AS SELECT 1")
    assert call() is connection is duckdb.connect(":default:")
    assert merganser.sql("FROM t").fetchall() == [(1,)]
    connection.close()
    assert has_operators(merganser)


@pytest.mark.parametrize(
    "use",
    [
        lambda: duckdb.sql("CREATE TABLE t AS SELECT 1"),
        lambda: duckdb.sql("CREATE MACRO m() AS 1"),
        lambda: duckdb.sql("ATTACH 'a.duckdb'"),
        lambda: duckdb.sql("SET VARIABLE v = 1"),
        lambda: duckdb.sql("SET enable_external_access = false"),
        lambda: duckdb.sql("SET disabled_filesystems = 'LocalFileSystem'"),
        lambda: duckdb.register("v", global_frame),
    ],
)
def test_default_connection_in_use_is_kept(use):
    use()
    before = duckdb.default_connection()
    with pytest.raises(duckdb.Error, match="would lose"):
        merganser.make_default()
    with pytest.warns(merganser.NoOperatorsWarning):
        assert merganser.connect(":default:") is before


def test_default_takes_no_options():
    with pytest.raises(duckdb.Error, match="without additional options"):
        merganser.connect(":default:", config={"enable_external_access": False})

"""`merganser.connect` with each kind of argument that `duckdb.connect` takes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import merganser
import pytest

import duckdb

pytestmark = pytest.mark.filterwarnings("error")

SANDBOX = {"lock_configuration": True, "enable_external_access": False, "aggjoin_mode": "force"}


def setting(connection, name):
    return connection.execute("SELECT current_setting(?)", [name]).fetchone()[0]


@pytest.fixture
def csv(tmp_path):
    path = tmp_path / "o'clock" / "a.csv"
    path.parent.mkdir()
    path.write_text("a\n1\n")
    return path


@pytest.mark.parametrize("database", ["", ":memory:", ":memory:named", "a.duckdb", Path("o'clock.duckdb")])
def test_databases(database, has_operators):
    with merganser.connect(database=database, read_only=False, config={}) as connection:
        assert has_operators(connection)


@pytest.mark.parametrize("database", [":memory:named", "a.duckdb"])
@pytest.mark.parametrize("config", [{}, {"threads": 1}, SANDBOX, {"disabled_filesystems": "PipeFileSystem"}])
def test_second_connection(database, config, has_operators):
    with merganser.connect(database, config=config) as first, merganser.connect(database, config=config) as second:
        first.execute("CREATE TABLE t AS SELECT 1; CHECKPOINT")
        assert second.execute("FROM t").fetchall() == [(1,)]
        assert has_operators(second)


@pytest.mark.parametrize(("first", "second"), [({}, SANDBOX), (SANDBOX, {}), ({}, {"enable_external_access": False})])
def test_second_connection_with_other_restrictions_is_refused(first, second):
    with merganser.connect("a.duckdb", config=first) as connection:
        with pytest.raises(duckdb.Error, match="different configuration"):
            merganser.connect("a.duckdb", config=second)
        assert setting(connection, "enable_external_access") == (not first)


def test_threads_that_connect_at_once_are_all_restricted():
    def connect(_):
        connection = merganser.connect(":memory:raced", config=SANDBOX)
        return connection, setting(connection, "lock_configuration")

    with ThreadPoolExecutor(4) as pool:
        assert all(locked for _, locked in list(pool.map(connect, range(8))))


@pytest.mark.parametrize("config", [{}, {"enable_external_access": False}])
def test_database_that_duckdb_opened(config, has_operators):
    with duckdb.connect("a.duckdb", config=config) as first:
        first.execute("CREATE TABLE t AS SELECT 1")
        with pytest.warns(merganser.NoOperatorsWarning), merganser.connect("a.duckdb", config=config) as second:
            assert second.execute("FROM t").fetchall() == [(1,)]
            assert not has_operators(second)


def test_database_that_duckdb_opened_for_unsigned_extensions(has_operators):
    config = {"allow_unsigned_extensions": "true"}
    with duckdb.connect("a.duckdb", config=config) as first, merganser.connect("a.duckdb", config=config):
        assert has_operators(first)


@pytest.mark.parametrize(
    "config",
    [
        {"enable_external_access": False},
        {"ENABLE_External_Access": "false"},
        {"enable_external_access": 0},
        {"disabled_filesystems": "LocalFileSystem"},
        {"disabled_filesystems": ["PipeFileSystem", "LocalFileSystem"]},
        SANDBOX,
    ],
)
def test_files_are_out_of_reach(config, csv, has_operators):
    with merganser.connect(config=config) as connection:
        assert has_operators(connection)
        with pytest.raises(duckdb.PermissionException):
            connection.execute("FROM read_csv(?)", [str(csv)])


@pytest.mark.parametrize("name", ["allowed_directories", "allowed_paths"])
def test_allowed_files(name, csv, has_operators):
    Path("b.csv").write_text("b\n2\n")
    with merganser.connect(config={**SANDBOX, name: [csv if name == "allowed_paths" else csv.parent]}) as connection:
        assert has_operators(connection)
        assert connection.execute("FROM read_csv(?)", [str(csv)]).fetchall() == [(1,)]
        with pytest.raises(duckdb.PermissionException):
            connection.execute("FROM read_csv('b.csv')")


@pytest.mark.parametrize("name", ["allow_unsigned_extensions", "enable_external_access", "lock_configuration"])
@pytest.mark.parametrize("value", [True, False, "true", "false"])
def test_switches(name, value, has_operators):
    with merganser.connect(config={name: value}) as connection:
        assert has_operators(connection)
        assert setting(connection, name) == (value in (True, "true"))


def test_our_settings_hold_for_every_cursor_and_can_be_locked(has_operators):
    with merganser.connect(config={**SANDBOX, "asof_stream": False}) as connection:
        assert setting(connection.cursor(), "aggjoin_mode") == "force"
        assert not has_operators(connection)
        with pytest.raises(duckdb.Error, match="locked"):
            connection.execute("SET aggjoin_mode = 'off'")


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"aggjoin_mode": "side'ways"}, "aggjoin_mode"), ({"nope": 1}, "nope"), ({"enable_external_access": "eh"}, "eh")],
)
def test_bad_config_names_its_cause_and_leaves_the_file_closed(config, cause):
    with pytest.raises(duckdb.Error, match=cause):
        merganser.connect("a.duckdb", config=config)
    duckdb.connect("a.duckdb").close()

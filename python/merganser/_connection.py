"""Our counterparts of `duckdb.connect`, `duckdb.sql` and DuckDB's default connection."""

import os
import sys
import threading
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import duckdb

from ._loading import Loader, try_load

# Between them, these show whatever a user can leave behind in a connection.
STATE_QUERIES = (
    "SELECT name, value FROM duckdb_settings() ORDER BY name",
    "SELECT extension_name FROM duckdb_extensions() WHERE loaded ORDER BY ALL",
    *(
        f"SELECT count(*) FROM duckdb_{objects}()"
        for objects in (
            *("databases", "schemas", "tables", "views", "sequences", "types", "functions"),
            *("variables", "prepared_statements", "secrets"),
        )
    ),
)

# No thread may get a connection to a database while another is still applying its restrictions.
_lock = threading.RLock()
_shared: duckdb.DuckDBPyConnection | None = None


class NoOperatorsWarning(RuntimeWarning):
    """The connection works, but its database was already open without the operators, and cannot load them."""


def connect(
    database: str | os.PathLike[str] = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
) -> duckdb.DuckDBPyConnection:
    """Does what `duckdb.connect` does, and loads the extension. `config` may also have the extension's settings."""
    if isinstance(database, os.PathLike):
        database = os.fspath(database)
    with _lock:
        if str(database).lower() == ":default:":
            connection = duckdb.connect(database, read_only, dict(config or {}))
            if adopt_default():
                return duckdb.default_connection()
        else:
            loader = Loader(config or {})
            try:
                connection = duckdb.connect(database, read_only, loader.opening_config)
            except duckdb.ConnectionException:
                # The database is open with another configuration, which may be the very one that the user gave.
                connection = duckdb.connect(database, read_only, dict(config or {}))
                if try_load(connection):
                    return connection
            else:
                try:
                    loader.load(connection)
                except BaseException:
                    connection.close()
                    raise
                return connection
    message = (
        f"{database!r} was opened by duckdb, so it runs without Merganser's operators. Open it with merganser first."
    )
    warnings.warn(message, NoOperatorsWarning, stacklevel=2)
    return connection


def sql(
    query: str | duckdb.Statement,
    *,
    alias: str = "",
    params: object = None,
    connection: duckdb.DuckDBPyConnection | None = None,
) -> duckdb.DuckDBPyRelation:
    """Does what `duckdb.sql` does, in one in-memory database that has the operators."""
    call = partial(duckdb.sql, query, alias=alias, params=params, connection=connection or shared_connection())
    # DuckDB looks for data frames among the variables of the frame that calls it, so that frame gets our caller's.
    caller = sys._getframe(1)
    relation: duckdb.DuckDBPyRelation = eval("__call__()", caller.f_globals, {**caller.f_locals, "__call__": call})
    return relation


def make_default() -> duckdb.DuckDBPyConnection:
    """Makes `duckdb.sql`, and the rest of that module, use the database of `merganser.sql`. Returns the connection."""
    with _lock:
        if not adopt_default():
            raise duckdb.ConnectionException(
                "DuckDB's default connection has tables, settings or other state that replacing it would lose. Call "
                "merganser.make_default() earlier, or drop it with duckdb.set_default_connection(merganser.connect())."
            )
        return duckdb.default_connection()


def shared_connection() -> duckdb.DuckDBPyConnection:
    """The connection of `merganser.sql`. Like DuckDB's default one, it is opened anew if it was closed."""
    global _shared
    with _lock:
        if _shared is None or is_closed(_shared):
            _shared = connect()
        return _shared


def is_closed(connection: duckdb.DuckDBPyConnection) -> bool:
    try:
        connection.cursor().close()
    except duckdb.ConnectionException:
        return True
    return False


def adopt_default() -> bool:
    """Gives DuckDB's default connection the operators, unless that would lose something that the user put there."""
    default = duckdb.default_connection()
    if try_load(default):
        return True
    if not is_unused(default):
        return False
    duckdb.set_default_connection(shared_connection())
    return True


def is_unused(connection: duckdb.DuckDBPyConnection) -> bool:
    with duckdb.connect() as fresh:
        try:
            return sorted(connection.list_filesystems()) == sorted(fresh.list_filesystems()) and all(
                connection.sql(query).fetchall() == fresh.sql(query).fetchall() for query in STATE_QUERIES
            )
        except duckdb.PermissionException:
            return False

"""Loads the extension into a database, whatever `config` the user gave.

DuckDB applies a `config` as it opens a database. By then our settings do not exist, and some restrictions would forbid
the `LOAD`. So those entries are deferred: they are set after the `LOAD`, before the user sees the connection.
"""

import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import duckdb

from ._extension import extension_path
from ._quoting import quote_name, quote_text

# These are in the order in which DuckDB accepts them: each may forbid changes to those before it.
RESTRICTIONS = (
    "allowed_directories",
    "allowed_paths",
    "allow_unsigned_extensions",
    "enable_external_access",
    "disabled_filesystems",
    "lock_configuration",
)
# A running database lets these be switched off, but not on. They are on when we open it.
PERMISSIONS = ("allow_unsigned_extensions", "enable_external_access")
SPELLINGS_OF_TRUE = ("true", "t", "yes", "y", "1")


class Loader:
    """Open the database with `opening_config`, then call `load`."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        opening = {str(name).lower(): value for name, value in config.items()}
        for name in PERMISSIONS:
            if str(opening.get(name)).lower() in SPELLINGS_OF_TRUE:
                del opening[name]
        ours = sorted(opening.keys() & our_settings()) if opening else []
        self.deferred = {
            name: as_setting(name, opening.pop(name)) for name in (*ours, *RESTRICTIONS) if name in opening
        }
        if self.deferred:
            # DuckDB refuses a second connection to a database if its `config` differs. The digest makes that check
            # cover the deferred entries, so a connection never lacks its own restrictions or imposes them on another.
            digest = hashlib.sha256(repr(self.deferred).encode()).hexdigest()[:16]
            opening["custom_user_agent"] = f"{opening.get('custom_user_agent', '')} merganser/{digest}".lstrip()
        self.opening_config = {**opening, "allow_unsigned_extensions": True}

    def load(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Does nothing if the extension is there, because the connection that loaded it had the same `config`."""
        if has_operators(connection):
            return
        with connection.cursor() as cursor:
            load_extension(cursor)
            for name, value in self.deferred.items():
                cursor.execute(f"SET GLOBAL {quote_name(name)} = ?", [value])


def as_setting(name: str, value: object) -> str | list[str]:
    if not isinstance(value, list | tuple):
        return str(value)
    items = [str(item) for item in value]
    return ",".join(items) if name == "disabled_filesystems" else items


def load_extension(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(f"LOAD {quote_text(str(extension_path()))}")


def try_load(connection: duckdb.DuckDBPyConnection) -> bool:
    """Whether a database that someone else opened has the operators, after loading them if it allows that."""
    if has_operators(connection):
        return True
    with connection.cursor() as cursor:
        try:
            load_extension(cursor)
        except (duckdb.IOException, duckdb.PermissionException):
            return False
    return True


def has_operators(connection: duckdb.DuckDBPyConnection) -> bool:
    return "aggjoin_mode" in setting_names(connection)


def setting_names(connection: duckdb.DuckDBPyConnection) -> frozenset[str]:
    with connection.cursor() as cursor:
        return frozenset(
            name for (name,) in cursor.execute("SELECT name FROM system.main.duckdb_settings()").fetchall()
        )


@cache
def our_settings() -> frozenset[str]:
    with duckdb.connect(config={"allow_unsigned_extensions": True, "threads": 1}) as scratch:
        before = setting_names(scratch)
        load_extension(scratch)
        return setting_names(scratch) - before

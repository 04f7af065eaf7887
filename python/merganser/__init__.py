"""DuckDB connections with Merganser's operators, AGGJOIN and ASOF_STREAM."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb

__all__ = ["connect", "extension_path"]
__version__ = version("merganser")


def extension_path() -> Path:
    """The extension's file, for `LOAD` in a connection or a shell that allows unsigned extensions."""
    return Path(__file__).with_name("aggjoin.duckdb_extension")


def connect(
    database: str | os.PathLike[str] = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
) -> duckdb.DuckDBPyConnection:
    """Does what `duckdb.connect` does, and loads the extension, for which it allows unsigned extensions."""
    connection = duckdb.connect(os.fspath(database), read_only, {"allow_unsigned_extensions": True, **(config or {})})
    path = str(extension_path()).replace("'", "''")
    try:
        connection.execute(f"LOAD '{path}'")
    except duckdb.Error:
        connection.close()
        raise
    return connection

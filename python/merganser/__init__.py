"""DuckDB connections with Merganser's operators, AGGJOIN and ASOF_STREAM."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import duckdb

from ._extension import extension_path

__all__ = ["connect", "extension_path"]
__version__ = version("merganser")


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

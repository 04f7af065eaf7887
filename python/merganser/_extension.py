"""Finds the extension that the wheel carries."""

from pathlib import Path


def extension_path() -> Path:
    """The extension's file, for `LOAD` in a connection or a shell that allows unsigned extensions."""
    return Path(__file__).with_name("aggjoin.duckdb_extension")

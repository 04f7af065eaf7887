"""Finds the extension that the wheel carries for the installed `duckdb` package."""

from pathlib import Path

import duckdb

REPOSITORY = Path(__file__).with_name("extensions")


def extension_path() -> Path:
    """The extension's file, for `LOAD` in a connection that allows unsigned extensions."""
    files = {file.parts[-3].removeprefix("v"): file for file in REPOSITORY.glob("v*/*/aggjoin.duckdb_extension")}
    if duckdb.__version__ not in files:
        raise ImportError(
            f"duckdb {duckdb.__version__} is installed, but this build of merganser works only with duckdb "
            f"{', '.join(sorted(files))}. Install one of those. A build from source is made for the supported duckdb "
            "that is installed at the time, so to build again use pip's --force-reinstall --no-deps --no-cache-dir."
        )
    return files[duckdb.__version__]

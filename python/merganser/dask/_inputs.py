"""What the functions accept as a table."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask
import dask.dataframe as dd
import pandas as pd

from ._parquet import ParquetTable

Input: TypeAlias = dd.DataFrame | pd.DataFrame | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def open_input(name: str, source: Input) -> dd.DataFrame | ParquetTable:
    if isinstance(source, dd.DataFrame):
        return source
    if isinstance(source, pd.DataFrame):
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_pandas(source, npartitions=1, sort=False)
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(f"{name} must be a Dask or pandas data frame, or Parquet paths, not {type(source).__name__}")
    return ParquetTable([os.fspath(path) for path in paths])

"""What the functions accept as a table."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr.io import FromGraph
from distributed import Future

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


def persisted_bytes(source: dd.DataFrame | ParquetTable) -> int | None:
    """The size of a frame that the workers hold, which the scheduler knows. None for any other input."""
    if not isinstance(source, dd.DataFrame) or not isinstance(source.expr, FromGraph):
        return None
    pieces = [source.expr.operand("layer").get(key) for key in source.expr.operand("keys")]
    if not all(isinstance(piece, Future) and piece.status == "finished" for piece in pieces):
        return None
    return int(sum(pieces[0].client.nbytes([piece.key for piece in pieces], summary=False).values()))

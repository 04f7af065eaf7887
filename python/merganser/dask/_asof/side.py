"""One side of the join: how its pieces are read, and how DuckDB sees its keys and times."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.dataframe.dispatch import concat
from dask.dataframe.utils import clear_known_categories
from numpy.typing import NDArray

from .._parquet import ParquetPiece, ParquetTable
from .._resources import cursor

Times = NDArray[Any]
Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Side:
    name: str
    meta: pd.DataFrame
    # None stands for the index.
    on: Hashable | None
    by: tuple[Hashable, ...]
    keeps_index: bool

    def load(self, piece: pd.DataFrame | ParquetPiece, columns: Sequence[Hashable] | None = None) -> pd.DataFrame:
        return read_piece(piece, columns) if isinstance(piece, ParquetPiece) else piece

    def concat(self, chunks: Sequence[pd.DataFrame | ParquetPiece]) -> pd.DataFrame:
        frames = [frame for frame in map(self.load, chunks) if len(frame)]
        if len(frames) <= 1:
            return frames[0] if frames else self.meta
        return concat(frames, uniform=True, ignore_index=not self.keeps_index)

    def time_column(self, frame: pd.DataFrame) -> pd.Series | pd.Index:
        return frame.index if self.on is None else frame[self.on]

    def times(self, frame: pd.DataFrame) -> Times:
        """Plain numbers that are ordered as the times are."""
        column, declared = self.time_column(frame), self.time_column(self.meta).dtype
        # NaT is the least integer. pandas and Arrow take ten times as long to look for it.
        if column.dtype == declared and hasattr(column.array, "asi8"):
            ticks = np.asarray(column.array.asi8)
            if ticks.min(initial=0) != pd.NaT.value:
                return ticks
        if column.hasnans:
            raise ValueError(f"Merge keys contain null values on {self.name} side")
        values = to_arrow(column, declared)
        if pa.types.is_temporal(values.type):
            values = values.cast(pa.int64() if values.type.bit_width == 64 else pa.int32())
        times: Times = values.to_numpy()
        return times

    def keys(self, frame: pd.DataFrame) -> dict[str, pa.ChunkedArray]:
        """The `by` columns, named k0, k1 and so on. Equal keys have one type, and so one hash, in every piece."""
        keys = {}
        for number, label in enumerate(self.by):
            values = to_arrow(frame[label], self.meta[label].dtype)
            if pa.types.is_dictionary(values.type) and pa.types.is_integer(values.type.value_type):
                values = values.cast(values.type.value_type)
            keys[f"k{number}"] = values.cast(pa.int64(), safe=False) if pa.types.is_integer(values.type) else values
        return keys

    def hashes(self, frame: pd.DataFrame, hashed: Sequence[int]) -> Hashes:
        """For each row, a hash of the keys with these numbers."""
        if not hashed:
            return np.zeros(len(frame), np.uint64)
        with cursor() as connection:
            keys = connection.from_arrow(pa.table(self.keys(frame)))
            columns = keys.project(f"hash({', '.join(f'k{number}' for number in hashed)}) AS h").fetchnumpy()
        return np.asarray(columns["h"])


def to_arrow(values: pd.Series | pd.Index, declared: Any) -> pa.ChunkedArray:
    """The values in the declared type, which a piece may lack: pandas makes floats of integers that have a NULL."""
    array = pa.array(values, from_pandas=True)
    array = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    if values.dtype != declared and not (pd.api.types.is_object_dtype(declared) or declared == "category"):
        array = array.cast(pa.array(pd.Series([], dtype=declared)).type)
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    return array


def parquet_meta(table: ParquetTable) -> pd.DataFrame:
    empty = table.schema.empty_table()
    for name, values in table.hive_values.items():
        if name not in empty.column_names:
            empty = empty.append_column(name, values[:0])
    return clear_known_categories(empty.to_pandas())


def read_piece(piece: ParquetPiece, columns: Sequence[Hashable] | None) -> pd.DataFrame:
    """PyArrow reads the files, as it does for `pandas.read_parquet`, so the dtypes that pandas stored come back."""
    tables = []
    for fragment in piece.fragments:
        with piece.filesystem.open(fragment.path) as file:
            reader = pq.ParquetFile(file)
            stored = reader.schema_arrow.names
            wanted = None if columns is None else [name for name in stored if name in columns]
            table = reader.read_row_groups(fragment.row_groups, wanted, use_threads=False, use_pandas_metadata=True)
        for name, value in fragment.folders.items():
            if name not in stored:
                table = table.append_column(name, pa.repeat(value, len(fragment.rows)))
        tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive").to_pandas(use_threads=False, split_blocks=True)

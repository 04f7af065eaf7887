"""Joins one partition. ASOF_STREAM finds row numbers, and pandas gathers the columns, so they keep their dtypes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.errors import MergeError

import duckdb

from .._exchange import Rows, changed_input
from .._parquet import ParquetPiece
from .._resources import cursor
from .side import Side, Times

NO_MATCH = -1


@dataclass(frozen=True)
class Join:
    left: Side
    right: Side
    direction: str
    allow_exact_matches: bool
    # In the unit of `Side.times`.
    tolerance: float | None
    # The right columns that the result has, and the labels of all its columns.
    gathered: Sequence[Hashable]
    labels: pd.Index
    # Where pandas inserts a copy of a left key, and that key's label, or None for the index.
    copied_keys: Sequence[tuple[int, Hashable | None]]

    def run(
        self,
        left_chunks: Sequence[pd.DataFrame | ParquetPiece],
        right_chunks: Sequence[pd.DataFrame | ParquetPiece],
        carried: Sequence[pd.DataFrame | None],
        bounds: tuple[Any, Any],
    ) -> pd.DataFrame:
        left = self.left.concat(left_chunks)
        if not len(left):
            return self.meta()
        before, after = ([] if rows is None else [rows] for rows in carried)
        right = self.right.concat([*before, *right_chunks, *after])
        check_bounds(self.left.times(left), bounds)
        rows = self.match(left, right) if len(right) else np.full(len(left), NO_MATCH)
        return self.gather(left, right, rows)

    def meta(self) -> pd.DataFrame:
        return self.gather(self.left.meta, self.right.meta, np.empty(0, np.intp))

    def gather(self, left: pd.DataFrame, right: pd.DataFrame, rows: Rows) -> pd.DataFrame:
        matched = [take(right[label], rows) for label in self.gathered]
        result = pd.concat([left.reset_index(drop=True), *matched], axis=1, ignore_index=True)
        for place, label in self.copied_keys:
            result.insert(place, -1 - place, (left.index if label is None else left[label]).array)
        result = result.set_axis(self.labels, axis=1)
        return result.set_axis(left.index) if self.left.keeps_index else result

    def match(self, left: pd.DataFrame, right: pd.DataFrame) -> Rows:
        """For each left row, the number of its right row."""
        left_times, right_times = self.left.times(left), self.right.times(right)
        left_keys, right_keys = self.left.keys(left), self.right.keys(right)
        for label, ours, theirs in zip(self.left.by, left_keys.values(), right_keys.values(), strict=True):
            check_comparable(label, ours.type, theirs.type)
        with cursor() as connection:
            connection.register("l", pa.table({**left_keys, "t": left_times}))
            connection.register("r", pa.table({**right_keys, "t": right_times, "n": np.arange(len(right))}))
            if self.direction != "nearest":
                return self.search(connection, self.direction == "backward", left_times, right_times)
            earlier = self.search(connection, True, left_times, right_times)
            later = self.search(connection, False, left_times, right_times)
        closer = distance(right_times[earlier], left_times) <= distance(left_times, right_times[later])
        return np.where((earlier != NO_MATCH) & (closer | (later == NO_MATCH)), earlier, later)

    def search(self, connection: duckdb.DuckDBPyConnection, backward: bool, left: Times, right: Times) -> Rows:
        rows = np.asarray(connection.sql(self.query(backward)).fetchnumpy()["n"])
        if self.tolerance is None:
            return rows
        gaps = distance(right[rows], left) if backward else distance(left, right[rows])
        return np.where(gaps > self.tolerance, NO_MATCH, rows)

    def query(self, backward: bool) -> str:
        """ASOF_STREAM keeps the left's order, and breaks ties as pandas does. In pandas, NULL is a key like another."""
        operator = (">" if backward else "<") + ("=" if self.allow_exact_matches else "")
        keys = "".join(f"l.k{number} IS NOT DISTINCT FROM r.k{number} AND " for number in range(len(self.left.by)))
        return f"SELECT coalesce(r.n, {NO_MATCH}) AS n FROM l ASOF LEFT JOIN r ON {keys}l.t {operator} r.t"


def take(column: pd.Series, rows: Rows) -> pd.Series:
    """As in pandas' own join, a column whose dtype has no NULL is widened only if some row has no match."""
    values = column.to_numpy() if isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM" else column.array
    taken = pd.api.extensions.take(values, rows, allow_fill=True)
    return pd.Series(taken, dtype=taken.dtype, copy=False)


def distance(earlier: Times, later: Times) -> Times:
    """Unsigned for integers, so that it cannot overflow."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps: Times = later - earlier
    return gaps.view(f"u{gaps.itemsize}") if gaps.dtype.kind == "i" else gaps


def check_comparable(label: Hashable, *types: pa.DataType) -> None:
    """The dtypes `object` and `category` do not say what they hold. DuckDB would cast, but the hashes would differ."""
    values = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types)
    kinds = {str(kind).removeprefix("large_").removesuffix("_view") for kind in values} - {"null"}
    if len(kinds) > 1:
        raise MergeError(f"The key {label!r} holds {' on one side and '.join(sorted(kinds))} on the other")


def check_bounds(times: Times, bounds: tuple[Any, Any]) -> None:
    """A piece goes to its range on the word of the survey, which holds only if it has the same rows each time."""
    start, end = bounds
    if len(times) and ((start is not None and times.min() < start) or (end is not None and times.max() >= end)):
        raise changed_input()


def right_range(chunks: Sequence[pd.DataFrame | ParquetPiece], side: Side, bounds: tuple[Any, Any]) -> pd.DataFrame:
    frame = side.concat(chunks)
    check_bounds(side.times(frame), bounds)
    return frame

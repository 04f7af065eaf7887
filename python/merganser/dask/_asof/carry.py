"""Hands each range of a lane the right rows outside it that can still be a match: one for each key and direction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import List, TaskRef
from numpy.typing import NDArray

from .._graph import Graph
from .layout import is_sorted
from .side import Side


def carries(graph: Graph, ranges: Sequence[TaskRef], side: TaskRef, backward: bool) -> list[TaskRef | None]:
    """For each range, every key's last row in the ranges before it, or else its first row in those after it."""
    carried: list[TaskRef | None] = [None]
    for rows in (ranges if backward else ranges[::-1])[:-1]:
        # The edges are found in parallel. Only the small step that merges them waits for the range before.
        edge = graph.task("asof-edge", edge_rows, List(rows), side, backward)
        if carried[-1] is not None:
            pair = List(carried[-1], edge) if backward else List(edge, carried[-1])
            edge = graph.task("asof-carry", edge_rows, pair, side, backward)
        carried.append(edge)
    return carried if backward else carried[::-1]


def edge_rows(chunks: Sequence[pd.DataFrame], side: Side, last: bool) -> pd.DataFrame:
    """Each key's last row by time and then input order, or its first."""
    frame = side.concat(chunks)
    if not len(frame):
        return frame
    times, (codes, count) = side.times(frame), key_codes(side, frame)
    rows = np.arange(len(frame))
    if not is_sorted(times):
        rows = np.flatnonzero(times == extremes(times, codes, count, last)[codes])
        codes = codes[rows]
    return frame.take(np.sort(extremes(rows, codes, count, last)))


def key_codes(side: Side, frame: pd.DataFrame) -> tuple[NDArray[Any], int]:
    """For each row the number of its key, and how many keys there are."""
    codes, count = np.zeros(len(frame), np.intp), 1
    for number, label in enumerate(side.by):
        own, values = pd.factorize(frame[label], use_na_sentinel=False)
        if number:
            own, values = pd.factorize(codes * len(values) + own)
        codes, count = own, len(values)
    return codes, count


def extremes(values: NDArray[Any], codes: NDArray[Any], count: int, greatest: bool) -> NDArray[Any]:
    """The greatest or the least value of each code."""
    best = np.full(count, values.min() if greatest else values.max())
    (np.maximum if greatest else np.minimum).at(best, codes, values)
    return best

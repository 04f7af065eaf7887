"""Hands each range of a lane the right rows outside it that can still be a match: one for each key and direction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.task_spec import List, TaskRef

from .._graph import Graph
from .._resources import cursor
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
    times, keys = side.times(frame), side.keys(frame)
    best = "max" if last else "min"
    source = "input"
    if not is_sorted(times):
        same = " AND ".join(f"input.{name} IS NOT DISTINCT FROM edge.{name}" for name in [*keys, "t"])
        columns = ", ".join([*keys, f"{best}(t) AS t"])
        source = f"input SEMI JOIN (SELECT {columns} FROM input GROUP BY ALL) edge ON {same}"
    with cursor() as connection:
        connection.register("input", pa.table({**keys, "t": times, "n": np.arange(len(frame))}))
        rows = connection.sql(f"SELECT {best}(n) AS n FROM {source} GROUP BY ({', '.join(keys)})").fetchnumpy()["n"]
    return frame.take(np.sort(rows))

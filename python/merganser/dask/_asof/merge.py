"""Builds the graph of a `merge_asof`."""

from collections.abc import Hashable, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any, Literal

import dask.dataframe as dd
import pandas as pd
from dask.task_spec import List, Task, TaskRef

from .._exchange import exchange
from .._graph import Graph
from .._inputs import Input, open_input
from .._parquet import ParquetTable
from .._resources import Sizing
from .arguments import describe_join
from .carry import carries
from .join import Join, right_range
from .layout import Layout, choose_layout, split
from .side import Side, parquet_meta
from .survey import survey


def merge_asof(
    left: Input,
    right: Input,
    on: Hashable | None = None,
    left_on: Hashable | None = None,
    right_on: Hashable | None = None,
    left_index: bool = False,
    right_index: bool = False,
    by: Hashable | Sequence[Hashable] | None = None,
    left_by: Hashable | Sequence[Hashable] | None = None,
    right_by: Hashable | Sequence[Hashable] | None = None,
    suffixes: Sequence[str | None] = ("_x", "_y"),
    tolerance: float | timedelta | None = None,
    allow_exact_matches: bool = True,
    direction: Literal["backward", "forward", "nearest"] = "backward",
    *,
    npartitions: int | None = None,
) -> dd.DataFrame:
    """The rows that `pandas.merge_asof` gives once each input is sorted stably by time. Neither need be sorted.

    An input is a data frame, or Parquet paths. The call reads both once, to see how keys and times are spread; the join
    runs when the result is computed. `npartitions` asks for about that many partitions.
    """
    options = {
        **{"on": on, "left_on": left_on, "right_on": right_on, "left_index": left_index, "right_index": right_index},
        **{"by": by, "left_by": left_by, "right_by": right_by, "suffixes": suffixes, "tolerance": tolerance},
        **{"allow_exact_matches": allow_exact_matches, "direction": direction},
    }
    sizing = Sizing(npartitions)
    sources = [open_input("left", left), open_input("right", right)]
    left_meta, right_meta = (parquet_meta(each) if isinstance(each, ParquetTable) else each._meta for each in sources)
    join = describe_join(left_meta, right_meta, options)
    sides = [join.left, join.right]

    # If a side is in Hive folders by a key, only that key is hashed, so that each folder belongs to one lane.
    in_folders = [folder_keys(source, side) for source, side in zip(sources, sides, strict=True)]
    hive_key = sorted(in_folders[0] & in_folders[1] or in_folders[0] | in_folders[1])[:1]
    hashed = tuple(hive_key or range(len(join.left.by)))
    one_key = [bool(keys.intersection(hive_key)) for keys in in_folders]

    graph = Graph()
    shared = [graph.constant("asof-side", side) for side in sides]
    pieces = [
        list_pieces(graph, source, side, side.by[hashed[0]] if hive else None, sizing)
        for source, side, hive in zip(sources, sides, one_key, strict=True)
    ]
    tasks = [(piece, side) for side, each in zip(shared, pieces, strict=True) for piece in each]
    found = graph.compute([graph.task("asof-survey", survey, *task, hashed, seed) for seed, task in enumerate(tasks)])
    surveys = [found[: len(pieces[0])], found[len(pieces[0]) :]]

    layout = choose_layout([[piece for piece in side if piece] for side in surveys], hashed, bool(hive_key), sizing)
    routes = graph.constant("asof-layout", layout)
    lefts, rights = (
        exchange(
            graph, each, [layout.destinations(piece, hive) for piece in seen], layout.starts[-1], split, side, routes
        )
        for each, seen, hive, side in zip(pieces, surveys, one_key, shared, strict=True)
    )
    return graph.frame("merge-asof", join_lanes(graph, join, layout, lefts, rights, shared[1]), join.meta())


def folder_keys(source: dd.DataFrame | ParquetTable, side: Side) -> set[int]:
    if not isinstance(source, ParquetTable):
        return set()
    return {number for number, label in enumerate(side.by) if label in source.hive_values}


def list_pieces(graph: Graph, source: dd.DataFrame | ParquetTable, side: Side, key: Any, sizing: Sizing) -> list[Any]:
    if not isinstance(source, ParquetTable):
        return graph.partitions(source)
    if side.on is None and isinstance(side.meta.index, pd.RangeIndex):
        raise ValueError(f"{side.name}_index needs Parquet files that store an index. Name a column instead.")
    return source.pieces(source.types, sizing.piece_bytes(source.size(source.types)), key)


def join_lanes(
    graph: Graph, join: Join, layout: Layout, lefts: Sequence[Task], rights: Sequence[Task], right_side: TaskRef
) -> list[TaskRef]:
    shared = graph.constant("asof-options", join)
    results = []
    for cuts, (start, end) in zip(layout.cuts, pairwise(layout.starts), strict=True):
        if not len(cuts):
            results.append(
                graph.task("asof-join", Join.run, shared, lefts[start], rights[start], (None, None), (None, None))
            )
            continue
        bounds = list(pairwise([None, *cuts, None]))
        ranges = [
            graph.task("asof-range", right_range, chunks, right_side, bound)
            for chunks, bound in zip(rights[start:end], bounds, strict=True)
        ]
        nothing = [None] * len(ranges)
        before = carries(graph, ranges, right_side, True) if join.direction != "forward" else nothing
        after = carries(graph, ranges, right_side, False) if join.direction != "backward" else nothing
        for left, right, first, last, bound in zip(lefts[start:end], ranges, before, after, bounds, strict=True):
            results.append(graph.task("asof-join", Join.run, shared, left, List(right), List(first, last), bound))
    return results

"""Brings each table's rows to the tasks of the first stage: as they lie, by key, or to every task."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import dask.dataframe as dd
import pyarrow as pa
from dask.sizeof import sizeof
from dask.task_spec import List
from dask.utils import format_bytes

from .._exchange import exchange
from .._graph import Graph
from .._parquet import ParquetPiece
from .._resources import Sizing, cursor
from .syntax import CannotSplitError
from .tables import Table, common_key_type
from .tasks import Reader, Route, bucket_sql, read, split


class Distributor:
    """Its methods give task arguments, each of which a task receives as the chunks of one table."""

    def __init__(self, graph: Graph, sizing: Sizing, settings: Mapping[str, str]) -> None:
        self.graph = graph
        self.sizing = sizing
        self.settings = settings

    def reader(self, table: Table) -> Any:
        return self.graph.constant("sql-reader", Reader({table.name: table.schema}, self.settings))

    def broadcast(self, tables: Sequence[Table], limit: int) -> list[Any]:
        pieces = [table.pieces(self.graph, self.sizing.partition_bytes) for table in tables]
        frames = [piece for table, each in zip(tables, pieces, strict=True) if not table.parquet for piece in each]
        sizes = self.graph.compute([self.graph.task("sql-size", sizeof, piece) for piece in frames]) if frames else []
        size = sum(sizes) + sum(table.size() for table in tables)
        if size > limit:
            raise CannotSplitError(
                f"it would broadcast {format_bytes(size)} of {', '.join(table.name for table in tables)}, for want of "
                f"the partition key, and broadcast_limit is {format_bytes(limit)}"
            )
        return [
            List(*(self.graph.task("sql-broadcast", read, piece, reader) for piece in each))
            for reader, each in zip(map(self.reader, tables), pieces, strict=True)
        ]

    def in_place(self, tables: Sequence[Table]) -> list[Sequence[Any]]:
        """For a query that needs no two rows of split tables to meet. Gives each partition's arguments."""
        size = sum(table.size() for table in tables)
        pieces = [table.pieces(self.graph, self.sizing.piece_bytes(size)) for table in tables]
        rows = list(zip_longest(*pieces)) or [(None,) * len(tables)]
        return [[List() if piece is None else List(piece) for piece in row] for row in rows]

    def by_key(self, tables: Sequence[Table], keys: Sequence[str]) -> list[Sequence[Any]]:
        """Rows with equal keys meet. Hive folders of the key are read where they are needed. The rest is shuffled."""
        kind = common_key_type([table.schema[key] for table, key in zip(tables, keys, strict=True)])
        size = sum(table.size() for table in tables)
        count = self.sizing.requested or self.partition_count(tables)

        folders = [hive_buckets(table, key, kind) for table, key in zip(tables, keys, strict=True)]
        if not self.sizing.requested and all(each is not None for each in folders):
            count = max(1, min(count, len({bucket for each in folders for _, bucket in each or ()})))
        route = Route(count, place([pair for each in folders for pair in each or ()], count))
        shared = self.graph.constant("sql-route", route)

        arrivals = []
        for table, key, placed in zip(tables, keys, folders, strict=True):
            destinations: list[Sequence[int]]
            if placed is None:
                pieces = table.pieces(self.graph, self.sizing.piece_bytes(size))
                destinations = [range(count)] * len(pieces)
            else:
                pieces = [piece for piece, _ in placed]
                destinations = [[route.placed[bucket]] for _, bucket in placed]
            arguments = (self.reader(table), {key: kind}, shared)
            arrivals.append(exchange(self.graph, pieces, destinations, count, split, *arguments))
        return list(zip(*arrivals, strict=True))

    def partition_count(self, tables: Sequence[Table]) -> int:
        """As many as the known sizes ask for, and one for each piece of a frame whose size is not known."""
        size = sum(table.persisted_bytes or table.size() for table in tables)
        unsized = [table.source for table in tables if table.persisted_bytes is None]
        pieces: int = sum(source.npartitions for source in unsized if isinstance(source, dd.DataFrame))
        return max(pieces + (self.sizing.partitions(size) if size else 0), 1)


def is_hive(table: Table, key: str) -> bool:
    return table.parquet is not None and key in table.parquet.hive_values


def hive_buckets(table: Table, key: str, kind: str) -> list[tuple[ParquetPiece, int]] | None:
    """The table's files, by folder, with the buckets of their keys. None unless it is in Hive folders of the key."""
    if not table.parquet or not is_hive(table, key):
        return None
    pieces = table.parquet.pieces(table.schema, float("inf"), key, cut_files=False)
    values = pa.array([piece.fragments[0].folders[key] for piece in pieces], table.parquet.hive_values[key].type)
    with cursor() as connection:
        buckets = connection.from_arrow(pa.table({"k": values})).project(bucket_sql({"k": kind})).fetchall()
    return [(piece, bucket) for piece, (bucket,) in zip(pieces, buckets, strict=True)]


def place(folders: Sequence[tuple[ParquetPiece, int]], count: int) -> dict[int, int]:
    """Gives each bucket, from the largest down, to the partition that has least so far."""
    sizes: Counter[int] = Counter()
    for piece, bucket in folders:
        sizes[bucket] += piece.size
    loads = [(0, partition) for partition in range(count)]
    placed = {}
    for bucket, size in sizes.most_common():
        load, placed[bucket] = loads[0]
        heapq.heapreplace(loads, (load + size, placed[bucket]))
    return placed

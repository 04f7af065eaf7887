"""Moves rows from the pieces of an input to the partitions that join them.

    piece --split--> {partition: chunk} --directly, or by Dask's shuffle--> the chunks of a partition, in input order

The shuffle carries each chunk as one row, already serialised. So it has no work to do for each row of the input, and
changes no type.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from ._graph import Graph
from ._resources import current_client

# Direct moves take a task for each chunk, so they are used only up to this many chunks for each piece or partition.
DIRECT_CHUNKS = 3

Chunks = dict[int, Any]
Rows = NDArray[np.intp]


def exchange(
    graph: Graph,
    pieces: Sequence[Any],
    destinations: Sequence[Sequence[int]],
    count: int,
    split: Callable[..., Chunks],
    *arguments: Any,
) -> list[Task]:
    """For each of `count` partitions, an argument for a task, which that task receives as a list of chunks.

    `destinations` has the partitions for which each piece may have rows. A piece with one destination is its own chunk.
    The others are cut by `split(piece, *arguments)`.
    """
    spread = [len(targets) for targets in destinations if len(targets) > 1]
    shuffle = not is_direct(spread, count)
    direct: list[list[Any]] = [[] for _ in range(count)]
    packed = []
    for number, (piece, targets) in enumerate(zip(pieces, destinations, strict=True)):
        if len(targets) <= 1:
            for target in targets:
                direct[target].append(List(number, piece))
            continue
        cut = Task(None, split, piece, *arguments)
        if shuffle:
            packed.append(graph.task("pack", pack, cut, number))
        else:
            chunks = graph.task("cut", expect, cut, frozenset(targets))
            for target in targets:
                direct[target].append(List(number, graph.task("pick", dict.get, chunks, target)))
    shuffled = shuffle_packed(graph, packed, count) if packed else [None] * count
    return [Task(None, receive, List(*chunks), rows) for chunks, rows in zip(direct, shuffled, strict=True)]


def is_direct(destination_counts: Sequence[int], partitions: int) -> bool:
    return sum(destination_counts) <= DIRECT_CHUNKS * max(len(destination_counts), partitions)


def shuffle_packed(graph: Graph, packed: Sequence[TaskRef], count: int) -> list[TaskRef]:
    # Without a client Dask would shuffle through a local folder, which loses rows if the graph later runs on a cluster.
    method = None if current_client() else "tasks"
    frame = graph.frame("packed", packed, pack({}, 0))
    return graph.partitions(frame.set_index("partition", divisions=list(range(count + 1)), shuffle_method=method))


def expect(chunks: Chunks, targets: frozenset[int]) -> Chunks:
    if not chunks.keys() <= targets:
        raise changed_input()
    return chunks


def changed_input() -> RuntimeError:
    return RuntimeError("An input gave other rows when it was read again. Persist it, or write it to files, first.")


def pack(chunks: Chunks, piece: int) -> pd.DataFrame:
    partitions = list(chunks)
    serialised = [pickle.dumps(chunks.pop(partition), protocol=5) for partition in partitions]
    return pd.DataFrame(
        {
            "partition": np.array(partitions, dtype=np.int64),
            "piece": np.full(len(partitions), piece, dtype=np.int64),
            "chunk": pd.arrays.ArrowExtensionArray(pa.array(serialised, pa.large_binary())),
        }
    )


def receive(direct: list[Any], shuffled: pd.DataFrame | None) -> list[Any]:
    """Chunks are put in the order of their pieces, because ties in an ASOF join go by input order."""
    numbered = [(piece, chunk) for piece, chunk in direct if chunk is not None]
    if shuffled is not None and len(shuffled):
        chunks = (pickle.loads(chunk.as_buffer()) for chunk in pa.array(shuffled["chunk"]))
        numbered += zip(shuffled["piece"], chunks, strict=True)
    return [chunk for _, chunk in sorted(numbered, key=lambda pair: pair[0])]


def group_rows(partition_of_row: Rows) -> tuple[Rows, Iterator[tuple[int, slice]]]:
    """A stable order that brings each partition's rows together, and where they are in that order."""
    sizes = np.bincount(partition_of_row)
    # NumPy sorts integers of up to 16 bits by counting.
    order = np.argsort(partition_of_row.astype(np.min_scalar_type(len(sizes))), kind="stable")
    return order, spans(np.cumsum(sizes).tolist())


def spans(ends: Sequence[int]) -> Iterator[tuple[int, slice]]:
    """The number and the rows of each partition that has any, given where each ends."""
    return ((number, slice(start, end)) for number, (start, end) in enumerate(pairwise([0, *ends])) if start < end)

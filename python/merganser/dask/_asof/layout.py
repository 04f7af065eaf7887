"""Decides which partition joins which rows.

A *lane* is a set of keys, chosen by their hash. It is cut into ranges of time, and each range is a partition:

    lane 0, many keys   [ partition 0                               ]
    lane 1, a hot key   [ partition 1 | partition 2 | partition 3   ]   --> time

A range includes its start and not its end, so rows of equal time are never parted. With no key there is one lane. So
there is for inputs in time order, unless they have many keys: their pieces are ranges already, and need no shuffle.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._exchange import Chunks, Rows, group_rows, is_direct, spans
from .._parquet import ParquetPiece
from .._resources import Sizing
from .side import Hashes, Side, Times
from .survey import Survey

# Keys are dealt to lanes by bucket. With this many, a hot key's bucket has little else in it.
BUCKETS_PER_PARTITION = 64


@dataclass(frozen=True)
class Layout:
    # The numbers of the keys whose hash picks the bucket.
    hashed: Sequence[int]
    lane_of_bucket: Rows
    # For each lane, the times at which its ranges after the first begin.
    cuts: Sequence[Times]

    @cached_property
    def starts(self) -> list[int]:
        """Each lane's first partition, and then the number of partitions."""
        return [0, *accumulate(len(cuts) + 1 for cuts in self.cuts)]

    def lanes(self, hashes: Hashes) -> Rows:
        lanes: Rows = self.lane_of_bucket[hashes % np.uint64(len(self.lane_of_bucket))]
        return lanes

    def destinations(self, piece: Survey | None, one_key: bool) -> Sequence[int]:
        """The partitions for which a piece may have rows. With `one_key`, all its rows have the same hash."""
        if piece is None:
            return ()
        if len(self.cuts) > 1 and not one_key:
            return range(self.starts[-1])
        lane = int(self.lanes(piece.hashes[:1])[0])
        first, last = self.starts[lane] + np.searchsorted(self.cuts[lane], piece.span, side="right")
        return range(first, last + 1)


def split(piece: pd.DataFrame | ParquetPiece, side: Side, layout: Layout) -> Chunks:
    frame = side.load(piece)
    times = side.times(frame)
    if len(layout.cuts) == 1 and is_sorted(times):
        ends = [*np.searchsorted(times, layout.cuts[0]).tolist(), len(times)]
        return {partition: frame.iloc[rows] for partition, rows in spans(ends)}
    lanes = layout.lanes(side.hashes(frame, layout.hashed if len(layout.cuts) > 1 else ()))
    partitions = np.array(layout.starts)[lanes]
    for lane, cuts in enumerate(layout.cuts):
        if len(cuts):
            members = lanes == lane
            partitions[members] += np.searchsorted(cuts, times[members], side="right")
    order, groups = group_rows(partitions)
    frame = frame.take(order)
    if not side.keeps_index:
        frame = frame.reset_index(drop=True)
    return {partition: frame.iloc[rows] for partition, rows in groups}


def is_sorted(times: Times) -> bool:
    return bool(np.all(times[1:] >= times[:-1]))


class Sample:
    """The sampled rows of both sides. A row's weight is the number of bytes of input that it stands for."""

    def __init__(self, pieces: Sequence[Survey]) -> None:
        self.times = np.concatenate([piece.times for piece in pieces])
        self.hashes = np.concatenate([piece.hashes for piece in pieces])
        self.weights = np.concatenate([np.full(len(piece.times), piece.size / len(piece.times)) for piece in pieces])

    def distinct_keys(self) -> float:
        """Chao's estimate, from how many keys were seen once and twice."""
        _, counts = np.unique(self.hashes, return_counts=True)
        once, twice = int(np.sum(counts == 1)), int(np.sum(counts == 2))
        return len(counts) + once * (once - 1) / (2 * (twice + 1))


def choose_layout(sides: Sequence[Sequence[Survey]], hashed: Sequence[int], hive: bool, sizing: Sizing) -> Layout:
    pieces = [piece for side in sides for piece in side]
    if not pieces:
        return one_lane(np.empty(0))
    sample = Sample(pieces)
    size = sum(piece.size for piece in pieces)
    count = sizing.partitions(size)
    if not hive:
        by_time = time_layout(sides, sample, count, sizing)
        if not hashed:
            return by_time
        ranges = by_time.starts[-1]
        # Each range is handed a row for each key, which must be little beside its own rows.
        few_keys = sample.distinct_keys() <= sum(piece.rows for piece in pieces) / ranges / 4
        spreads = ([len(by_time.destinations(piece, False)) for piece in side] for side in sides)
        if few_keys and all(is_direct(spread, ranges) for spread in spreads):
            return by_time
    return key_layout(sample, hashed, count)


def one_lane(cuts: Times) -> Layout:
    return Layout((), np.zeros(1, np.intp), [cuts])


def time_layout(sides: Sequence[Sequence[Survey]], sample: Sample, count: int, sizing: Sizing) -> Layout:
    """If the larger side's pieces are in time order, they are the ranges, so that they stay on their workers."""
    larger = max(sides, key=lambda side: sum(piece.size for piece in side))
    ordered = sorted(larger, key=lambda piece: piece.span[0])
    if sizing.requested or len(ordered) == 1 or any(a.span[1] > b.span[0] for a, b in pairwise(ordered)):
        return one_lane(quantiles(sample.times, sample.weights, count))
    starts = np.unique([piece.span[0] for piece in ordered[1:]])
    cuts = [starts]
    order, groups = group_rows(np.searchsorted(starts, sample.times, side="right"))
    for _, rows in groups:
        times, weights = sample.times[order[rows]], sample.weights[order[rows]]
        cuts.append(quantiles(times, weights, math.ceil(weights.sum() / sizing.partition_bytes)))
    return one_lane(np.unique(np.concatenate(cuts)))


def key_layout(sample: Sample, hashed: Sequence[int], count: int) -> Layout:
    """A bucket that outweighs a partition gets a lane of its own, with several ranges. The others share lanes."""
    bucket_count = count * BUCKETS_PER_PARTITION
    buckets = (sample.hashes % np.uint64(bucket_count)).astype(np.intp)
    weights = np.bincount(buckets, sample.weights, bucket_count)
    target = weights.sum() / count
    hot = np.flatnonzero(weights > target) if count > 1 else np.empty(0, np.intp)
    ranges = np.ceil(weights[hot] / target).astype(int)
    weights[hot] = 0
    shared = np.minimum((np.cumsum(weights) - weights / 2) // target, max(math.ceil(weights.sum() / target), 1) - 1)
    lanes = np.unique(shared, return_inverse=True)[1]
    cuts = [sample.times[:0]] * (int(lanes.max()) + 1)
    for bucket, parts in zip(hot, ranges, strict=True):
        lanes[bucket] = len(cuts)
        members = buckets == bucket
        cuts.append(quantiles(sample.times[members], sample.weights[members], parts))
    return Layout(hashed, lanes, cuts)


def quantiles(times: Times, weights: NDArray[np.float64], parts: int) -> Times:
    """At most `parts - 1` times that cut the sample into parts of like weight."""
    order = np.argsort(times)
    total = np.cumsum(weights[order])
    return np.unique(times[order[np.searchsorted(total, total[-1] * np.arange(1, parts) / parts)]])

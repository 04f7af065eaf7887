"""A first pass over the pieces, which tells the layout where the rows are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from .._parquet import ParquetPiece
from .side import Hashes, Side, Times

SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class Survey:
    """Of one piece that has rows."""

    rows: int
    size: int
    # The earliest time and the latest.
    span: Times
    # Of a sample of the rows.
    times: Times
    hashes: Hashes


def survey(piece: pd.DataFrame | ParquetPiece, side: Side, hashed: Sequence[int], seed: int) -> Survey | None:
    frame = side.load(piece, [side.on, *side.by])
    if not len(frame):
        return None
    times = side.times(frame)
    rows = np.random.default_rng(seed).choice(len(frame), min(len(frame), SAMPLE_ROWS), replace=False)
    return Survey(
        rows=len(frame),
        size=piece.size if isinstance(piece, ParquetPiece) else sizeof(frame),
        span=np.array([times.min(), times.max()]),
        times=times[rows],
        hashes=side.hashes(frame.take(rows), hashed),
    )

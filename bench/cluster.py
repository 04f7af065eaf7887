"""Times merganser.dask against Dask's own joins on a local cluster, and prints a table. docs/dask.md has the method."""

import argparse
import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait
from merganser.dask import merge_asof, sql

WORKERS = 2
PIECES = 8
SYMBOLS = 5000
# The workers free the last run's data in the background, which must not count towards the next.
SETTLING_SECONDS = 0.3


@dataclass(frozen=True)
class Contest:
    """Each side builds its graph, which is part of its time."""

    dask: Callable[[], dd.DataFrame]
    merganser: Callable[[], dd.DataFrame]


def in_memory(make: Callable[[int], pd.DataFrame]) -> dd.DataFrame:
    frame = dd.from_map(make, range(PIECES)).persist()
    wait(frame)
    return frame


def tick_piece(number: int, *, seed: int, rows: int, ordered: bool, value: str) -> pd.DataFrame:
    """No two rows of a table have the same time, because Dask's sort would break such ties anyhow."""
    random = np.random.default_rng([seed, number])
    places = np.arange(rows) + number * rows if ordered else random.permutation(rows) * PIECES + number
    step = 8 * 3600 * 10**9 // (rows * PIECES)
    symbols = pd.array([f"S{n:04}" for n in range(SYMBOLS)], dtype="string[pyarrow]")
    return pd.DataFrame(
        {
            "time": (places * step + random.integers(0, step, rows)).astype("datetime64[ns]"),
            "symbol": symbols.take(random.integers(0, SYMBOLS, rows)),
            value: random.random(rows),
        }
    )


def ticks(scale: float, folder: Path, ordered: bool = True, by: str | None = "symbol", files: bool = False) -> Contest:
    trades, quotes = (
        in_memory(partial(tick_piece, seed=seed, rows=int(rows * scale) // PIECES, ordered=ordered, value=value))
        for seed, rows, value in ((1, 3_000_000, "price"), (2, 6_000_000, "bid"))
    )
    if files:
        paths = [folder / "trades", folder / "quotes"]
        for frame, path in zip((trades, quotes), paths, strict=True):
            frame.to_parquet(path, write_index=False)
        return Contest(
            lambda: dd.merge_asof(*map(dd.read_parquet, paths), on="time", by=by),
            lambda: merge_asof(paths[0], paths[1], on="time", by=by),
        )
    return Contest(
        lambda: dd.merge_asof(*(f if ordered else f.sort_values("time") for f in (trades, quotes)), on="time", by=by),
        lambda: merge_asof(trades, quotes, on="time", by=by),
    )


def event_piece(number: int, *, seed: int, rows: int, users: int, unique: bool) -> pd.DataFrame:
    random = np.random.default_rng([seed, number])
    user = np.arange(rows) * PIECES + number if unique else random.integers(0, users, rows)
    return pd.DataFrame({"user": user, "campaign": random.integers(0, 100, rows), "amount": random.random(rows)})


def events(scale: float, folder: Path, partners: int) -> Contest:
    """Each view joins `partners` purchases, on average."""
    rows = int(1_000_000 * scale) // PIECES
    users = rows * PIECES // partners
    views = in_memory(partial(event_piece, seed=3, rows=rows, users=users, unique=False))
    purchases = in_memory(partial(event_piece, seed=4, rows=rows, users=users, unique=partners == 1))
    query = """
        SELECT v.campaign, count(p.amount) AS count, sum(p.amount) AS sum
        FROM views v JOIN purchases p USING ("user") GROUP BY v.campaign"""

    def merge_and_group() -> dd.DataFrame:
        pairs = views[["user", "campaign"]].merge(purchases[["user", "amount"]], on="user")
        return pairs.groupby("campaign")["amount"].agg(["count", "sum"]).reset_index()

    return Contest(merge_and_group, lambda: sql(query, {"views": views, "purchases": purchases}, partition_by="user"))


CASES: dict[str, Callable[[float, Path], Contest]] = {
    "asof_in_time_order": ticks,
    "asof_shuffled": partial(ticks, ordered=False),
    "asof_parquet": partial(ticks, files=True),
    "asof_no_key": partial(ticks, by=None),
    "many_to_many": partial(events, partners=100),
    "many_to_many_dense": partial(events, partners=300),
    "foreign_key": partial(events, partners=1),
}


def run(build: Callable[[], dd.DataFrame]) -> tuple[float, dd.DataFrame]:
    """The seconds until the whole result is in the workers' memory, and the result."""
    gc.collect()
    time.sleep(SETTLING_SECONDS)
    start = time.perf_counter()
    result = build().persist()
    wait(result)
    return time.perf_counter() - start, result


def digest(result: dd.DataFrame) -> pd.DataFrame:
    """An aggregate's rows, or the number of a join's rows and the sum of their hashes."""
    if "time" not in result.columns:
        return result.compute().sort_values("campaign", ignore_index=True)
    hashes = result[sorted(result.columns)].map_partitions(pd.util.hash_pandas_object, index=False, meta=(None, "u8"))
    values = hashes.compute().to_numpy()
    return pd.DataFrame({"rows": [len(values)], "hash": [str(values.sum())]})


def compare(name: str, contest: Contest, trials: int) -> str:
    """The first round warms up, and checks the answers. The sides take turns to go first."""
    sides = [contest.dask, contest.merganser]
    pd.testing.assert_frame_equal(*(digest(run(build)[1]) for build in sides), rtol=1e-9)
    times: list[list[float]] = [[], []]
    for trial in range(trials):
        for side in (trial % 2, 1 - trial % 2):
            times[side].append(run(sides[side])[0])
    ratios = [theirs / ours for theirs, ours in zip(*times, strict=True)]
    seconds = " | ".join(f"{statistics.median(each):.2f} s" for each in times)
    return f"| `{name}` | {seconds} | {statistics.median(ratios):.2f}× | {min(ratios):.2f}–{max(ratios):.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--trials", type=int, default=3)
    options = parser.parse_args()
    # Even with no dashboard the scheduler serves its health over HTTP, on every interface unless told otherwise.
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **local) as cluster, Client(cluster):
        print("| Case | Dask | Merganser | Speed-up | Range |\n|---|--:|--:|--:|--:|")
        for name in options.only:
            with tempfile.TemporaryDirectory() as folder:
                print(compare(name, CASES[name](options.scale, Path(folder)), options.trials), flush=True)


if __name__ == "__main__":
    main()

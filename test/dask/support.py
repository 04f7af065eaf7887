"""Clusters, inputs and comparisons for the tests of merganser.dask."""

from contextlib import contextmanager

import dask
import dask.dataframe as dd
import merganser
import numpy as np
import pandas as pd
from dask.utils import key_split
from distributed import Client, LocalCluster


@contextmanager
def start_cluster(**options):
    defaults = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    addresses = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    # An idle cluster would spend a tenth of a core on watching itself.
    watching = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
    # By default a cluster gives up a killed worker that is not back in 15 s, which is too soon on a busy machine.
    patience = {"distributed.deploy.lost-worker-timeout": "1h"}
    with (
        dask.config.set(watching | patience),
        LocalCluster(**defaults | addresses | options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def cut(frame, pieces):
    """A Dask frame with these rows in this order, and with empty partitions first, in the middle and last."""
    ends = np.linspace(0, len(frame), pieces + 1).astype(int).tolist()
    ends = [0, *ends[: pieces // 2 + 1], *ends[pieces // 2 :], len(frame)]
    parts = [frame.iloc[start:end] for start, end in zip(ends, ends[1:], strict=False)]
    return dd.from_map(pd.DataFrame.copy, parts, meta=frame.iloc[:0], enforce_metadata=False)


def ticks(seed, rows, keys=30, hot=0.0, span=2000):
    """Rows in no order, with NULL keys and many equal times. A part `hot` of them has the key S0."""
    random = np.random.default_rng(seed)
    numbers = np.where(random.random(rows) < hot, 0, random.integers(0, keys, rows))
    return pd.DataFrame(
        {
            "symbol": pd.Series([f"S{n}" for n in numbers], dtype="string[pyarrow]").mask(random.random(rows) < 0.05),
            "time": random.integers(0, span, rows),
            "id": np.arange(rows),
            "price": random.random(rows),
        }
    )


def task_names(frame):
    return {key_split(key) for key in frame.optimize().__dask_graph__()}


def is_shuffled(frame):
    return "pack" in task_names(frame)


def moves_rows(frame):
    """Whether any piece is cut up between partitions, with a shuffle or without."""
    return bool({"pack", "cut"} & task_names(frame))


def pandas_asof(left, right, **options):
    def in_order(frame, side):
        if options.get(f"{side}_index"):
            return frame.sort_index(kind="stable")
        return frame.sort_values(options.get("on") or options[f"{side}_on"], kind="stable")

    return pd.merge_asof(in_order(left, "left"), in_order(right, "right"), **options)


def assert_same_asof(found, expected, row="id_x", index=False):
    found, expected = (frame.sort_values(row, ignore_index=not index) for frame in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def one_duckdb(query, tables, params=None):
    """The answer of one process. AGGJOIN is off; ASOF_STREAM stays, as DuckDB's operator has no rule for ties."""
    with merganser.connect(config={"aggjoin_mode": "off", "threads": 1}) as connection:
        for name, table in tables.items():
            if isinstance(table, pd.DataFrame):
                connection.register(name, table)
            else:
                connection.execute(f"CREATE VIEW {name} AS FROM '{table}/**/*.parquet'").fetchall()
        return connection.sql(query, params=params).df()


def assert_same_rows(found, expected, ordered=False):
    def arranged(frame):
        if not ordered:
            texts = [[f"{v:.6f}" if isinstance(v, float) else str(v) for v in row] for row in frame.itertuples(False)]
            frame = frame.iloc[sorted(range(len(frame)), key=texts.__getitem__)]
        # DuckDB gives text that has no values the dtype `object`.
        empty = [name for name in frame if frame[name].dtype in (object, "str") and frame[name].isna().all()]
        return frame.reset_index(drop=True).astype(dict.fromkeys(empty, "str"))

    pd.testing.assert_frame_equal(arranged(found), arranged(expected), rtol=1e-9, atol=1e-9)

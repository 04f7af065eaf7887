"""Inputs four times the workers' joint memory limit, for `make test-dask-large`. They take about 5 GB of disk."""

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from merganser.dask import merge_asof, sql
from support import assert_same_rows, is_shuffled, pandas_asof, start_cluster

WORKERS, WORKER_MEMORY = 2, 500_000_000
FILES, ROWS, TEXT_BYTES = 50, 40_000, 1000


def narrow_rows(side, file):
    """One key has a third of the rows, and so more bytes than all the workers have memory."""
    random = np.random.default_rng([side, file])
    keys = np.where(random.random(ROWS) < 1 / 3, 0, random.integers(1, 50_000, ROWS))
    ids = np.arange(file * ROWS, (file + 1) * ROWS)
    return pd.DataFrame({"key": keys, "time": random.integers(0, 10**9, ROWS), "id": ids, "bin": ids % 20_000})


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Each row's text begins with its id, so that a result can be checked without keeping the texts."""
    folder, size = tmp_path_factory.mktemp("large"), 0
    for side in (0, 1):
        (folder / str(side)).mkdir()
        for file in range(FILES):
            rows = narrow_rows(side, file)
            rows["text"] = rows["id"].astype("str").str.pad(TEXT_BYTES, "right")
            table = pa.Table.from_pandas(rows)
            size += table.nbytes
            pq.write_table(table, folder / str(side) / f"{file:02}.parquet", row_group_size=5000, use_dictionary=False)
    assert size >= 4 * WORKERS * WORKER_MEMORY
    return {"l": folder / "0", "r": folder / "1"}


@pytest.fixture(scope="module")
def narrow():
    return [pd.concat([narrow_rows(side, file) for file in range(FILES)]) for side in (0, 1)]


@pytest.fixture
def small_cluster():
    # The libraries take 200 MB of each worker, which leaves no room for the shuffle's default buffers, or for what
    # Arrow's allocator keeps. Without pausing, a worker that is short of memory fails the test instead of hanging it.
    settings = {"p2p.comm.buffer": "16MB", "p2p.storage.buffer": "16MB", "worker.memory.pause": False}
    environment = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    with (
        dask.config.set({f"distributed.{name}": value for name, value in settings.items()}),
        start_cluster(n_workers=WORKERS, memory_limit=WORKER_MEMORY, env=environment) as client,
    ):
        workers = set(client.nthreads())
        with client.as_current():
            yield
        assert set(client.nthreads()) == workers, "a worker ran out of memory"


def ids_in_texts(frame):
    texts = {name: frame[f"text_{name}"].str[:8].str.strip().astype("float") for name in "xy"}
    return pd.DataFrame({**texts, "length": frame["text_x"].str.len()})


def test_merge_asof(small_cluster, tables, narrow):
    result = merge_asof(tables["l"], tables["r"], on="time", by="key")
    assert is_shuffled(result)
    found = result.map_partitions(ids_in_texts, meta={"x": float, "y": float, "length": int}).compute().sort_values("x")
    expected = pandas_asof(*narrow, on="time", by="key").sort_values("id_x")
    assert np.array_equal(found[["x", "y"]], expected[["id_x", "id_y"]], equal_nan=True)
    assert (found["length"] == TEXT_BYTES).all()


def test_sql(small_cluster, tables, narrow):
    query = """
        SELECT bin % 7 AS g, count(*) AS n, sum(strlen(l.text))::BIGINT AS bytes, max(r.text[:8]) AS last
        FROM l JOIN r USING (bin) GROUP BY 1"""
    result = sql(query, tables, partition_by="bin")
    assert is_shuffled(result)
    right = narrow[1].assign(g=narrow[1]["bin"] % 7, last=narrow[1]["id"].astype("str").str.pad(8, "right"))
    right["n"] = right["bin"].map(narrow[0]["bin"].value_counts())
    expected = right.groupby("g", as_index=False).agg({"n": "sum", "last": "max"})
    expected.insert(2, "bytes", expected["n"] * TEXT_BYTES)
    assert_same_rows(result.compute(), expected)

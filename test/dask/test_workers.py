"""What happens in the workers: the operators, each task's share, and the loss of a worker."""

import os
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from dask.utils import key_split, parse_bytes
from distributed import WorkerPlugin, wait
from merganser.dask import _resources, merge_asof, sql
from merganser.dask._asof.join import Join
from merganser.dask._sql import tasks
from support import (
    assert_same_asof,
    assert_same_rows,
    cut,
    is_shuffled,
    moves_rows,
    one_duckdb,
    pandas_asof,
    start_cluster,
    ticks,
)

PAIRS = "SELECT l.time % 5, count(*), sum(r.id), avg(r.price) FROM l JOIN r USING (symbol) GROUP BY 1"
RESTART_SECONDS = 300


def explain(connection, query):
    return connection.sql(f"EXPLAIN (FORMAT json) {query}").fetchall()[0][1]


@pytest.mark.parametrize("rows", [5, 5000])
def test_merge_asof_uses_asof_stream(in_process, monkeypatch, rows):
    plans, search = [], Join.search

    def watched(join, connection, backward, *times):
        plans.append(explain(connection, join.query(backward)))
        return search(join, connection, backward, *times)

    monkeypatch.setattr(Join, "search", watched)
    merge_asof(ticks(1, rows), ticks(2, 5000), on="time", by="symbol", direction="nearest", npartitions=2).compute()
    assert plans and all("ASOF_STREAM" in plan for plan in plans)


@pytest.mark.parametrize("in_folders", [False, True])
@pytest.mark.parametrize(
    ("query", "operator"),
    [(PAIRS, "AGGJOIN"), ("SELECT avg(r.price) FROM l ASOF JOIN r USING (symbol, time)", "ASOF_STREAM")],
)
def test_sql_uses_the_operators(in_process, monkeypatch, tmp_path, in_folders, query, operator):
    plans, run = [], tasks.run

    def watched(stage, reader, labels, *inputs):
        if "l" in reader.schemas:
            with reader.open(inputs) as connection:
                plans.append(explain(connection, stage.statement.text))
        return run(stage, reader, labels, *inputs)

    monkeypatch.setattr("merganser.dask._sql.query.run", watched)
    tables = {"l": ticks(3, 60_000, keys=20), "r": ticks(4, 60_000, keys=20)}
    if in_folders:
        for name, frame in tables.items():
            frame.to_parquet(tmp_path / name, partition_cols=["symbol"])
        tables = {name: tmp_path / name for name in tables}
    sql(query, tables, partition_by="symbol", npartitions=2).compute()
    assert len(plans) == 2 and all(operator in plan for plan in plans)


def settings_of_task():
    with _resources.cursor() as connection:
        names = ("threads", "memory_limit", "temp_directory")
        return connection.sql(f"SELECT {', '.join(f'current_setting({name!r})' for name in names)}").fetchall()[0]


def test_a_task_keeps_to_its_share_and_to_the_clients_time_zone():
    options = {"n_workers": 1, "threads_per_worker": 4, "memory_limit": "2GB", "env": {"TZ": "Pacific/Chatham"}}
    with start_cluster(**options) as client, client.as_current():
        threads, memory, folder = client.submit(settings_of_task).result()
        (worker,) = client.scheduler_info()["workers"].values()
        assert threads == 1
        assert parse_bytes(memory) == pytest.approx(2e9 / 4 * _resources.ENGINE_SHARE, rel=0.01)
        assert folder.startswith(worker["local_directory"])

        tables = {"e": pd.DataFrame({"k": range(48), "t": pd.date_range("2020", periods=48, freq="h", tz="UTC")})}
        query = "SELECT t::DATE, count(*), max(t) FROM e GROUP BY 1"
        assert_same_rows(client.compute(sql(query, tables, partition_by="k")).result(), one_duckdb(query, tables))


def test_persisted_frames_are_partitioned_by_their_size(client):
    tables = {"l": ticks(10, 2000), "r": ticks(11, 2000)}
    lazy = {name: cut(frame, 6) for name, frame in tables.items()}
    persisted = {name: frame.persist() for name, frame in lazy.items()}
    wait(list(persisted.values()))
    assert is_shuffled(sql(PAIRS, lazy, partition_by="symbol"))
    result = sql(PAIRS, persisted, partition_by="symbol")
    assert not moves_rows(result)
    assert_same_rows(result.compute(), one_duckdb(PAIRS, tables))


class DieOnce(WorkerPlugin):
    """Ends the first worker that finishes a task of this name, with no chance to hand anything over."""

    name = "die-once"

    def __init__(self, task, marker):
        self.task, self.marker = task, marker

    def transition(self, key, start, finish, **_):
        if start == "executing" and key_split(key).startswith(self.task):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), 9)


@contextmanager
def losing_a_worker(client, task, marker):
    client.wait_for_workers(2, timeout=RESTART_SECONDS)
    before = set(client.nthreads())
    client.register_plugin(DieOnce(task, marker))
    yield
    client.wait_for_workers(2, timeout=RESTART_SECONDS)
    client.unregister_worker_plugin(DieOnce.name)
    assert len(before - set(client.nthreads())) == 1


def test_merge_asof_survives_a_killed_worker(client, tmp_path):
    left, right = ticks(5, 3000, hot=0.6), ticks(6, 3000, hot=0.6)
    result = merge_asof(cut(left, 6), cut(right, 6), on="time", by="symbol", npartitions=8)
    assert is_shuffled(result)
    with losing_a_worker(client, "asof-edge", tmp_path / "killed"):
        found = result.compute()
    assert_same_asof(found, pandas_asof(left, right, on="time", by="symbol"))


@pytest.mark.parametrize("task", ["shuffle-transfer", "sql-run"])
def test_sql_survives_a_killed_worker(client, tmp_path, task):
    tables = {"l": ticks(7, 1000, hot=0.5), "r": ticks(8, 1000)}
    result = sql(PAIRS, {name: cut(frame, 4) for name, frame in tables.items()}, partition_by="symbol", npartitions=6)
    with losing_a_worker(client, task, tmp_path / "killed"):
        found = result.compute()
    assert_same_rows(found, one_duckdb(PAIRS, tables))


def test_a_graph_that_was_built_without_a_client_runs_on_a_cluster(cluster):
    frame = ticks(9, 500)
    result = merge_asof(cut(frame, 5), cut(frame, 5), on="time", by="id", npartitions=5)
    assert is_shuffled(result)
    assert np.array_equal(np.sort(cluster.compute(result["price_y"]).result()), np.sort(frame["price"]))

"""A task's share of its worker, and the size of partition that fits it."""

import math
import os
import tempfile
import threading
import uuid

from dask.system import CPU_COUNT
from distributed import Client, get_worker
from distributed.system import MEMORY_LIMIT

import duckdb

from .._connection import connect

# DuckDB gets this part of a task's memory. The rest holds the task's input and output, which DuckDB does not count.
ENGINE_SHARE = 0.4
# A partition is in memory several times over: as it arrives, concatenated, indexed, and in the result.
PARTITIONS_IN_TASK_MEMORY = 16
LARGEST_PARTITION = 256 * 2**20
# Partitions are not made smaller than this for the sake of idle threads.
SMALLEST_PARTITION = 4 * 2**20
# Several small pieces for each thread reuse its memory, and cost little to hand to another worker.
PIECES_PER_THREAD = 4

_thread = threading.local()


def cursor() -> duckdb.DuckDBPyConnection:
    """A new connection to this thread's database, which stays open because opening one takes tens of milliseconds.

    Dask runs one task on each of a worker's threads, so a task's share is one thread, and that thread's memory.
    """
    try:
        worker = get_worker()
    except ValueError:
        memory, folder = MEMORY_LIMIT // CPU_COUNT, tempfile.gettempdir()
    else:
        memory = (worker.memory_manager.memory_limit or MEMORY_LIMIT) // worker.state.nthreads
        folder = worker.local_directory
    share = (os.getpid(), memory, folder)
    if getattr(_thread, "share", None) != share:
        _thread.database = connect(
            config={
                "threads": 1,
                "memory_limit": f"{int(memory * ENGINE_SHARE)}B",
                "temp_directory": os.path.join(folder, f"merganser-{uuid.uuid4().hex}"),
                "arrow_lossless_conversion": True,
                "arrow_large_buffer_size": True,
                "enable_external_file_cache": False,
                "python_enable_replacements": False,
            }
        )
        _thread.share = share
    connection: duckdb.DuckDBPyConnection = _thread.database.cursor()
    return connection


def current_client() -> Client | None:
    try:
        return Client.current()
    except ValueError:
        return None


class Sizing:
    """Chooses how many partitions to make, from the workers that the cluster has now."""

    def __init__(self, npartitions: int | None) -> None:
        if npartitions is not None and (not isinstance(npartitions, int) or npartitions < 1):
            raise ValueError(f"npartitions must be a positive integer, not {npartitions!r}")
        self.requested = npartitions
        client = current_client()
        workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else ()
        shares = [(worker["memory_limit"] or MEMORY_LIMIT) // worker["nthreads"] for worker in workers]
        memory: int = min(shares, default=MEMORY_LIMIT // CPU_COUNT)
        self.threads: int = sum(worker["nthreads"] for worker in workers) or CPU_COUNT
        self.partition_bytes = min(LARGEST_PARTITION, memory // PARTITIONS_IN_TASK_MEMORY)

    def partitions(self, size: float) -> int:
        busy = min(self.threads, math.ceil(size / SMALLEST_PARTITION))
        return self.requested or max(1, busy, math.ceil(size / self.partition_bytes))

    def piece_bytes(self, size: float) -> float:
        """What one task reads of `size` bytes of Parquet. The shuffle holds more copies of it than a join would."""
        small = max(size / (PIECES_PER_THREAD * self.threads), SMALLEST_PARTITION)
        return min(size / self.partitions(size), self.partition_bytes / 2, size if self.requested else small)

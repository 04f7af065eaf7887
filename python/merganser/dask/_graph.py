"""Builds Dask task graphs, and converts between them and Dask data frames."""

import uuid
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import normalize_token


class Tasks(dict[Any, Any]):
    """A snapshot of a graph. Its token is random, which spares Dask from hashing the data in it."""

    def __init__(self, tasks: dict[Any, Any]) -> None:
        super().__init__(tasks)
        self.token = uuid.uuid4().hex


normalize_token.register(Tasks, attrgetter("token"))


class Graph:
    """All the tasks of one call. Unlike `dask.delayed`, adding a task does not copy those before it."""

    def __init__(self) -> None:
        self.tasks: dict[Any, Any] = {}
        self.token = uuid.uuid4().hex

    def task(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """The dashboard shows the task under `name`."""
        key = (f"{name}-{self.token}", len(self.tasks))
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def constant(self, name: str, value: object) -> TaskRef:
        """A value that many tasks read, and that is sent to the cluster once."""
        key = (f"{name}-{self.token}", len(self.tasks))
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def partitions(self, frame: dd.DataFrame) -> list[TaskRef]:
        frame = frame.optimize()
        self.tasks.update(frame.__dask_graph__())
        return [TaskRef(key) for key in frame.__dask_keys__()]

    def frame(self, name: str, partitions: Sequence[TaskRef], meta: pd.DataFrame) -> dd.DataFrame:
        divisions = (None,) * (len(partitions) + 1)
        return dd.from_graph(Tasks(self.tasks), meta, divisions, [partition.key for partition in partitions], name)

    def compute(self, results: Sequence[TaskRef]) -> list[Any]:
        """Runs the tasks that small results need, now."""
        gathered = self.task("gather", list, List(*results))
        return list(Delayed(gathered.key, dict(self.tasks)).compute())

"""Builds the graph of a `sql` call."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import dask.dataframe as dd
from dask.task_spec import TaskRef
from dask.utils import parse_bytes

from .._exchange import exchange
from .._graph import Graph
from .._inputs import Input
from .._resources import Sizing, cursor
from .distribute import Distributor, is_hive
from .proof import Proof
from .stages import Stage, check_types, plan_stages
from .syntax import CannotSplitError, Node, Parameters, Parser, fold, walk
from .tables import Table, columns_read, find_keys
from .tasks import Reader, Route, run, split, to_frame
from .views import define_view

# The settings that DuckDB takes from its machine, and that can change an answer.
LOCAL_SETTINGS = ("TimeZone", "Calendar")
# A task that merges groups takes the partial results of this many partitions. Most are far smaller than their inputs.
MERGE_FAN_IN = 4


def sql(
    query: str,
    tables: Mapping[str, Input],
    *,
    partition_by: str | Mapping[str, str],
    params: Parameters = None,
    broadcast_limit: int | str = "100 MB",
    npartitions: int | None = None,
) -> dd.DataFrame:
    """Runs a SELECT on `tables`, each a data frame or Parquet paths, and gives the rows that one DuckDB would.

    Tables that have the column `partition_by` are split by it, and must be joined on it. A mapping gives each split
    table's column. The other tables are sent to every task, if together they take at most `broadcast_limit` bytes.
    `params` has the values of the query's `?` or `$name`. `npartitions` is the number of partitions by key.

    Raises `CannotSplitError`, with the reason, if the query cannot be shown to give the right answer that way.
    """
    if not isinstance(tables, Mapping) or len({fold(name) for name in tables}) != len(tables):
        raise TypeError("tables must be a mapping from names, which differ in more than case, to frames or paths")
    sizing = Sizing(npartitions)
    limit = parse_bytes(broadcast_limit)
    with cursor() as connection:
        parser = Parser(connection, params)
        tree = parser.parse(query)
        opened = {fold(name): Table(connection, name, source) for name, source in tables.items()}
        keys = find_keys(opened, partition_by)
        for table in opened.values():
            define_view(connection, table.name, table.schema, [])
        expected = connection.sql(query, params=params)
        types = [str(kind) for kind in expected.types]

        named = {fold(node["table_name"]) for node in walk(tree) if node.get("type") == "BASE_TABLE"}
        used = {name: table for name, table in opened.items() if name in named}
        keys = {name: key for name, key in keys.items() if name in used}
        stages, by_key, is_split = plan(parser, tree, used, keys)
        check_types(stages, types)
        meta = to_frame(expected.limit(0))
        settings = {name: parser.call("current_setting", name) for name in LOCAL_SETTINGS}

    for name, table in used.items():
        table.keep(columns_read(tree, table) | ({fold(keys[name])} if by_key and name in keys else set()))
    spread = {name: table for name, table in used.items() if name in keys and is_split}
    whole = [table for name, table in used.items() if name not in spread]

    graph = Graph()
    distributor = Distributor(graph, sizing, settings)
    broadcast = distributor.broadcast(whole, limit)
    if not spread:
        partitions: list[Sequence[Any]] = [()]
    elif by_key:
        partitions = distributor.by_key(list(spread.values()), [keys[name] for name in spread])
    else:
        partitions = distributor.in_place(list(spread.values()))
    reader = Reader({table.name: table.schema for table in [*spread.values(), *whole]}, settings)
    inputs = [[*partition, *broadcast] for partition in partitions]
    return graph.frame("sql", run_stages(graph, stages, reader, inputs, tuple(meta.columns)), meta)


def plan(
    parser: Parser, query: Node, tables: Mapping[str, Table], keys: Mapping[str, str]
) -> tuple[list[Stage], bool, bool]:
    """The stages; whether rows must first be brought together by key; and whether the first stage is split at all."""
    columns = {name: list(table.schema) for name, table in tables.items()}
    if not all(is_hive(tables[name], key) for name, key in keys.items()):
        # A query that splits without knowing a key can run on the pieces as they lie.
        try:
            relation = Proof(parser, columns, dict.fromkeys(keys)).outermost(query)
            return plan_stages(parser, query, relation), False, relation.split
        except CannotSplitError:
            pass
    relation = Proof(parser, columns, keys).outermost(query)
    return plan_stages(parser, query, relation), True, relation.split


def run_stages(
    graph: Graph, stages: Sequence[Stage], reader: Reader, inputs: Sequence[Sequence[Any]], labels: Sequence[str]
) -> list[TaskRef]:
    results: list[TaskRef] = []
    for number, stage in enumerate(stages):
        if number:
            schema = stages[number - 1].schema
            reader = Reader({"previous": schema}, reader.settings)
            count = math.ceil(len(results) / MERGE_FAN_IN) if stage.grouped_by else 1
            groups = dict(list(schema.items())[: stage.grouped_by])
            arrivals = exchange(
                graph, results, [range(count)] * len(results), count, split, reader, groups, Route(count)
            )
            inputs = [[chunks] for chunks in arrivals]
        arguments = (graph.constant("sql-stage", stage), graph.constant("sql-reader", reader))
        last = labels if stage is stages[-1] else None
        results = [graph.task("sql-merge" if number else "sql-run", run, *arguments, last, *each) for each in inputs]
    return results

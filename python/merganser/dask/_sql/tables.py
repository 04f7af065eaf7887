"""The tables of a query: their types, the columns that it reads, and their keys."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd
from dask.dataframe.utils import has_known_categories

import duckdb

from .._graph import Graph
from .._inputs import Input, open_input, persisted_bytes
from .._parquet import ParquetTable
from .syntax import CannotSplitError, Node, fold, walk
from .views import INTEGERS, NULL_TYPE, Schema


class Table:
    def __init__(self, connection: duckdb.DuckDBPyConnection, name: str, source: Input) -> None:
        self.name = name
        self.source = open_input(f"The table {name}", source)
        self.parquet = self.source if isinstance(self.source, ParquetTable) else None
        self.persisted_bytes = persisted_bytes(self.source)
        if self.parquet:
            self.schema: Schema = self.parquet.types
        else:
            frame: Any = self.source
            relation = connection.from_df(source if isinstance(source, pd.DataFrame) else frame._meta)
            # Python objects that cannot be looked at yet are taken for strings, and checked when they are read.
            types = ("VARCHAR" if str(kind) == NULL_TYPE else str(kind) for kind in relation.types)
            self.schema = dict(zip(relation.columns, types, strict=True))

    def column(self, name: str) -> str | None:
        return next((column for column in self.schema if fold(column) == fold(name)), None)

    def keep(self, names: Collection[str]) -> None:
        """Drops the columns whose folded names are not given, but never all of them."""
        kept = [fold(column) in names for column in self.schema]
        kept[0] |= not any(kept)
        self.schema = {column: kind for (column, kind), keep in zip(self.schema.items(), kept, strict=True) if keep}
        if self.parquet:
            return
        frame: Any = self.source
        self.source = frame = frame[[label for label, keep in zip(frame.columns, kept, strict=True) if keep]]
        for label, dtype in frame.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype) and not has_known_categories(frame._meta[label]):
                raise TypeError(
                    f"The categories of the column {label!r} of {self.name} are unknown, so it has no one type. Call "
                    "categorize() on the frame, or convert the column with astype."
                )

    def size(self) -> int:
        """Estimated bytes in memory, or 0 for a frame, whose size is not known until it is computed."""
        return self.parquet.size(self.schema) if self.parquet else 0

    def pieces(self, graph: Graph, target: float) -> list[Any]:
        if self.parquet:
            # DuckDB reads a part of a file by a virtual column, which a real one of that name would hide.
            cut_files = "file_row_number" not in map(fold, self.parquet.types)
            return self.parquet.pieces(self.schema, target, cut_files=cut_files)
        return graph.partitions(self.source)


def columns_read(query: Node, table: Table) -> set[str]:
    """The folded names of the columns that the query may read: those that it spells anywhere, or all."""
    nodes = list(walk(query))
    names = {fold(name) for node in nodes for name in (*node.get("column_names", ()), *node.get("using_columns", ()))}
    stars = {fold(node["relation_name"]) for node in nodes if node.get("class") == "STAR"}
    # A table's name as a value is a struct of all its columns.
    wholes = stars | {fold(node["column_names"][-1]) for node in nodes if node.get("class") == "COLUMN_REF"}
    uses = [node for node in nodes if node.get("type") == "BASE_TABLE" and fold(node["table_name"]) == fold(table.name)]
    if (
        "" in stars
        or any(node.get("ref_type") == "NATURAL" for node in nodes)
        or any(use["column_name_alias"] or fold(use["alias"] or use["table_name"]) in wholes for use in uses)
    ):
        return set(map(fold, table.schema))
    return names


def find_keys(tables: Mapping[str, Table], partition_by: str | Mapping[str, str]) -> dict[str, str]:
    """The key column of each table that is to be split."""
    if isinstance(partition_by, str):
        keys = {name: column for name, table in tables.items() if (column := table.column(partition_by))}
    elif isinstance(partition_by, Mapping):
        keys = {}
        for name, wanted in partition_by.items():
            if fold(name) not in tables:
                raise ValueError(f"partition_by names the table {name!r}, which is not in tables")
            if not isinstance(wanted, str) or not (column := tables[fold(name)].column(wanted)):
                raise ValueError(f"partition_by names the column {wanted!r}, which {name} does not have")
            keys[fold(name)] = column
    else:
        raise TypeError(
            "partition_by must be a column's name, or a mapping from tables to columns. If the joins share several "
            "columns, name the one with the most distinct values."
        )
    if not keys:
        raise ValueError(f"No table has the column in partition_by={partition_by!r}")
    return keys


def common_key_type(types: Sequence[str]) -> str:
    """The type in which keys are hashed. Keys that DuckDB finds equal must be the same value of it."""
    kinds = {"VARCHAR" if kind.startswith("ENUM(") and kind.endswith(")") else kind for kind in types}
    if len(kinds) == 1:
        return kinds.pop()
    if kinds <= set(INTEGERS):
        return "HUGEINT" if "UBIGINT" in kinds else "BIGINT"
    raise CannotSplitError(f"the partition keys have different types, {' and '.join(sorted(kinds))}. Cast one first.")

"""What runs in the workers: a stage on one partition, and the cutting of a piece by key."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import duckdb

from ..._quoting import quote_name, quote_text
from .._exchange import Chunks, Rows, group_rows
from .._parquet import ParquetPiece
from .._resources import cursor
from .stages import Stage
from .views import Schema, define_view

# Keys are dealt to partitions by bucket, so that Hive folders can be placed by their size.
BUCKETS = 2**20


@dataclass(frozen=True)
class Reader:
    """The views that a task defines, and the client's settings, which a worker's own must not replace."""

    schemas: Mapping[str, Schema]
    settings: Mapping[str, str]

    @contextmanager
    def open(self, inputs: Sequence[Sequence[Any]]) -> Iterator[duckdb.DuckDBPyConnection]:
        with cursor() as connection:
            for name, value in self.settings.items():
                connection.execute(f"SET SESSION {quote_name(name)} = {quote_text(value)}").fetchall()
            for (name, schema), chunks in zip(self.schemas.items(), inputs, strict=True):
                define_view(connection, name, schema, chunks)
            yield connection


@dataclass(frozen=True)
class Route:
    """A bucket's partition is the one that `placed` gives it, or else its number modulo `count`."""

    count: int
    placed: Mapping[int, int] = field(default_factory=dict)

    def partitions(self, buckets: Rows) -> Rows:
        if not self.placed:
            return buckets % self.count
        partitions = np.arange(BUCKETS) % self.count
        partitions[list(self.placed)] = list(self.placed.values())
        return partitions[buckets]


def bucket_sql(keys: Schema) -> str:
    values = ", ".join(f"CAST({quote_name(column)} AS {kind})" for column, kind in keys.items())
    return f"CAST(hash({values}) % {BUCKETS} AS BIGINT)"


def split(piece: Any, reader: Reader, keys: Schema, route: Route) -> Chunks:
    if not isinstance(piece, ParquetPiece) and not len(piece):
        return {}
    (name,) = reader.schemas
    with reader.open([[piece]]) as connection:
        table = connection.sql(f"SELECT {bucket_sql(keys)}, * FROM {quote_name(name)}").to_arrow_table()
    order, groups = group_rows(route.partitions(table.column(0).to_numpy()))
    table = table.remove_column(0).rename_columns(list(reader.schemas[name])).combine_chunks()
    return {partition: table.take(order[rows]) for partition, rows in groups}


def read(piece: Any, reader: Reader) -> pa.Table:
    (name,) = reader.schemas
    with reader.open([[piece]]) as connection:
        return connection.sql(f"FROM {quote_name(name)}").to_arrow_table()


def run(stage: Stage, reader: Reader, labels: Sequence[str] | None, *inputs: Sequence[Any]) -> pa.Table | pd.DataFrame:
    """The last stage has `labels` and gives a frame. The others give Arrow tables, which keep every digit."""
    with reader.open(inputs) as connection:
        relation = stage.statement.on(connection)
        if labels is None:
            return relation.to_arrow_table().rename_columns(list(stage.schema))
        return to_frame(relation, labels)


def to_frame(relation: duckdb.DuckDBPyRelation, labels: Sequence[str] | None = None) -> pd.DataFrame:
    frame = relation.df()
    if labels is not None:
        frame = frame.set_axis(list(labels), axis=1)
    # DuckDB gives text the dtype `object` if there is no value to go by.
    texts = [label for label, kind in zip(frame.columns, relation.types, strict=True) if str(kind) == "VARCHAR"]
    return frame.astype(dict.fromkeys(texts, "str"))

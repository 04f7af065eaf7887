"""Shows DuckDB some rows of a table as a view, with the types that the whole table has."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

import duckdb

from ..._quoting import quote_name, quote_text
from .._parquet import ParquetPiece, scan_sql

# Each column's name, and its type in SQL.
Schema = Mapping[str, str]

INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT")
NULL_TYPE = '"NULL"'


def define_view(connection: duckdb.DuckDBPyConnection, name: str, schema: Schema, chunks: Sequence[Any]) -> None:
    """The chunks are Arrow tables, or Parquet pieces, or pandas frames."""
    if not chunks:
        nulls = ", ".join(f"CAST(NULL AS {kind}) AS {quote_name(column)}" for column, kind in schema.items())
        query = f"SELECT {nulls} WHERE false"
    else:
        if isinstance(chunks[0], ParquetPiece):
            sources = parquet_sources(connection, schema, chunks)
        elif isinstance(chunks[0], pa.Table):
            sources = [register(connection, pa.concat_tables(chunks, promote_options="permissive"))]
        else:
            sources = [frame_source(connection, name, schema, chunk) for chunk in chunks]
        casts = ", ".join(
            f"CAST({quote_name(column)} AS {kind}) AS {quote_name(column)}" for column, kind in schema.items()
        )
        query = " UNION ALL ".join(f"SELECT {casts} FROM {source}" for source in sources)
    connection.execute(f"CREATE OR REPLACE TEMPORARY VIEW {quote_name(name)} AS {query}").fetchall()


def register(connection: duckdb.DuckDBPyConnection, rows: pa.Table | pd.DataFrame) -> str:
    name = f"rows_{uuid.uuid4().hex}"
    connection.register(name, rows)
    return name


def parquet_sources(connection: duckdb.DuckDBPyConnection, schema: Schema, pieces: Sequence[ParquetPiece]) -> list[str]:
    fragments = [fragment for piece in pieces for fragment in piece.fragments]
    # Left to itself, DuckDB would guess the types of Hive columns from just these files.
    hive = ", ".join(f"{quote_text(name)}: {quote_text(schema.get(name, 'VARCHAR'))}" for name in fragments[0].folders)
    options = f"hive_types = {{{hive}}}" if hive else "hive_partitioning = false"
    filesystem = pieces[0].filesystem
    if all(fragment.whole for fragment in fragments):
        return [scan_sql(connection, filesystem, [fragment.path for fragment in fragments], options)]
    return [
        f"{scan_sql(connection, filesystem, [fragment.path], options)} "
        f"WHERE file_row_number >= {fragment.rows.start} AND file_row_number < {fragment.rows.stop}"
        for fragment in fragments
    ]


def frame_source(connection: duckdb.DuckDBPyConnection, table: str, schema: Schema, frame: pd.DataFrame) -> str:
    """A partition's dtypes may differ from those that its Dask frame declares. Only a lossless cast is made."""
    frame = frame.set_axis(list(schema), axis=1)
    for (column, declared), found in zip(schema.items(), map(str, connection.from_df(frame).types), strict=True):
        if found in (declared, NULL_TYPE) or (found in INTEGERS and declared in (*INTEGERS, "DOUBLE")):
            continue
        values = frame[column].dropna()
        # pandas makes floats of integers that have a NULL.
        if len(values) and not (found == "DOUBLE" and declared in INTEGERS and (values % 1 == 0).all()):
            raise TypeError(
                f"The column {column!r} of {table} is declared as {declared}, but a partition holds {found}. Give it "
                "its true dtype with astype; for Python objects other than strings, that is a pandas.ArrowDtype."
            )
        if not len(values):
            frame[column] = None
    return register(connection, frame)

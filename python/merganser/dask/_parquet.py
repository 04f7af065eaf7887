"""Lists Parquet files, reads their footers and Hive folders, and deals them out as pieces."""

import glob
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

import duckdb

from .._quoting import quote_text
from ._resources import cursor

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
FIXED_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8}


@dataclass(frozen=True)
class Fragment:
    """Consecutive row groups of one file."""

    path: str
    row_groups: range
    rows: range
    whole: bool
    # The values that the file's Hive folders give, as Arrow scalars.
    folders: Mapping[str, Any]


@dataclass(frozen=True)
class ParquetPiece:
    """What one task reads: whole files, or a part of one. `size` estimates its bytes in memory."""

    filesystem: AbstractFileSystem
    fragments: tuple[Fragment, ...]
    size: int


@dataclass(frozen=True)
class Footer:
    path: str
    columns: tuple[tuple[str, str, str], ...]
    # For each row group: its rows, and each column's estimated bytes in memory.
    row_groups: tuple[tuple[int, Mapping[str, int]], ...]


class ParquetTable:
    def __init__(self, paths: Sequence[str]) -> None:
        self.filesystem = url_to_fs(paths[0])[0]
        files = [file for path in paths for file in list_files(path)]
        with ThreadPoolExecutor() as pool:
            self.footers = list(pool.map(self.read_footer, files))
        for footer in self.footers:
            if footer.columns != self.footers[0].columns:
                raise ValueError(f"{footer.path} and {files[0]} differ in their columns or types")
        with self.filesystem.open(files[0]) as file:
            self.schema = pq.read_schema(file)

        folders = [hive_folders(file) for file in files]
        is_hive = bool(folders[0]) and all(each.keys() == folders[0].keys() for each in folders)
        self.hive_types: dict[str, str] = {}
        self.hive_values: dict[str, pa.Array] = {}
        with cursor() as connection:
            scan = scan_sql(connection, self.filesystem, files, f"hive_partitioning = {is_hive}")
            relation = connection.sql(f"FROM {scan}")
            # The columns as DuckDB sees them. It chooses the types of Hive columns from the names of all the folders.
            self.types = {name: str(kind) for name, kind in zip(relation.columns, relation.types, strict=True)}
            for name in self.types:
                if is_hive and name in folders[0]:
                    self.hive_types[name] = self.types[name]
                    self.hive_values[name] = cast_texts(connection, [each[name] for each in folders], self.types[name])

    def read_footer(self, path: str) -> Footer:
        try:
            with self.filesystem.open(path) as file:
                metadata = pq.read_metadata(file)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{path} is not a Parquet file: {error}") from error
        columns = tuple((column.path, column.physical_type, str(column.logical_type)) for column in metadata.schema)
        names = set(metadata.schema.to_arrow_schema().names)
        groups = (metadata.row_group(number) for number in range(metadata.num_row_groups))
        return Footer(path, columns, tuple((group.num_rows, column_sizes(group, names)) for group in groups))

    def size(self, columns: Collection[str]) -> int:
        return sum(self.group_size(group, columns) for footer in self.footers for group in footer.row_groups)

    def group_size(self, group: tuple[int, Mapping[str, int]], columns: Collection[str]) -> int:
        rows, sizes = group
        return sum(sizes.get(column, 8 * rows) for column in columns)

    def pieces(
        self, columns: Collection[str], target: float, key: str | None = None, cut_files: bool = True
    ) -> list[ParquetPiece]:
        """Pieces of about `target` bytes, in input order. Each has one value of the Hive column `key`."""
        pieces: list[ParquetPiece] = []
        for fragment, size in self.fragments(columns, target if cut_files else float("inf")):
            last = pieces[-1] if pieces else None
            if (
                last
                and fragment.whole
                and last.fragments[0].whole
                and last.size + size <= target
                and (key is None or last.fragments[0].folders[key].equals(fragment.folders[key]))
            ):
                pieces[-1] = replace(last, fragments=(*last.fragments, fragment), size=last.size + size)
            else:
                pieces.append(ParquetPiece(self.filesystem, (fragment,), size))
        return pieces

    def fragments(self, columns: Collection[str], target: float) -> Iterator[tuple[Fragment, int]]:
        for number, footer in enumerate(self.footers):
            folders = {name: values[number] for name, values in self.hive_values.items()}
            count = len(footer.row_groups)
            sizes = [self.group_size(group, columns) for group in footer.row_groups]
            first_group = first_row = end_row = size = 0
            for end_group, (rows, _) in enumerate(footer.row_groups, start=1):
                end_row += rows
                size += sizes[end_group - 1]
                if end_group == count or size + sizes[end_group] > target:
                    groups = range(first_group, end_group)
                    if end_row > first_row:
                        yield (
                            Fragment(footer.path, groups, range(first_row, end_row), len(groups) == count, folders),
                            size,
                        )
                    first_group, first_row, size = end_group, end_row, 0


def list_files(path: str) -> list[str]:
    """The files of a path, which names a file, a folder or a glob."""
    filesystem, root = url_to_fs(path)
    if filesystem.isfile(root):
        return [root]
    files = []
    for match in [root] if filesystem.isdir(root) else filesystem.glob(root):
        # Writers leave files such as _SUCCESS, _metadata and .crc beside the data.
        files += [
            file
            for file in filesystem.find(match)
            if not any(part.startswith(("_", ".")) and "=" not in part for part in below(file, match))
        ]
    if not files:
        raise FileNotFoundError(f"No Parquet files at {path}")
    return sorted(files)


def below(file: str, root: str) -> list[str]:
    """The parts of a file's path below `root`, or its name if it is `root`."""
    return file.removeprefix(root).split("/") if file != root else [file.rpartition("/")[2]]


def hive_folders(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=") for folder in path.split("/")[:-1] if folder.count("=") == 1)
    return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, value in reversed(list(pairs))}


def cast_texts(connection: duckdb.DuckDBPyConnection, texts: list[str | None], kind: str) -> pa.Array:
    """As in DuckDB's reader, a folder such as `k=NULL` means NULL unless the column is text."""
    relation = connection.sql(f"SELECT TRY_CAST(unnest($1::VARCHAR[]) AS {kind})", params=[texts])
    return relation.to_arrow_table().column(0).combine_chunks()


def column_sizes(group: pq.RowGroupMetaData, names: Collection[str]) -> dict[str, int]:
    """A footer has the size of the encoded values, which for a dictionary is far less than they take in memory."""
    sizes: dict[str, int] = defaultdict(int)
    for column in map(group.column, range(group.num_columns)):
        width = FIXED_WIDTHS.get(column.physical_type)
        if width is None:
            known = column.is_stats_set and column.statistics.has_min_max
            width = 8 + ((len(column.statistics.min_raw) + len(column.statistics.max_raw)) // 2 if known else 16)
        path = column.path_in_schema
        name = path if path in names else path.partition(".")[0]
        sizes[name] += max(column.total_uncompressed_size, width * column.num_values)
    return sizes


def scan_sql(
    connection: duckdb.DuckDBPyConnection, filesystem: AbstractFileSystem, files: Sequence[str], options: str
) -> str:
    """A call of `read_parquet` on these files, which `connection` is made able to reach."""
    if not isinstance(filesystem, LocalFileSystem):
        protocol = filesystem.protocol if isinstance(filesystem.protocol, str) else filesystem.protocol[0]
        if not connection.filesystem_is_registered(protocol):
            connection.register_filesystem(filesystem)
        files = [filesystem.unstrip_protocol(file) for file in files]
    return f"read_parquet([{', '.join(quote_text(glob.escape(file)) for file in files)}], {options})"

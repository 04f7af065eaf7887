"""Usage: peer.py polars|polars-bio|clickhouse|ladybug PARQUET_FILE...

Loads each file into memory, as a table named after it. Then answers queries on standard input as a DuckDB shell would:
a line with only `;` ends a query, results are CSV, and `.print` echoes.
"""

import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

Engine = Callable[[str], str]


def polars(files: list[Path], **modules: object) -> Engine:
    """A query is a Python expression that gives a LazyFrame."""
    import polars as pl

    names = {"pl": pl, "col": pl.col} | modules | {file.stem: pl.read_parquet(file).rechunk().lazy() for file in files}
    return lambda query: str(eval(f"({query})", names).collect().write_csv(include_header=False, null_value="NULL"))


def polars_bio(files: list[Path]) -> Engine:
    """As for Polars, with `pb`. Intervals do not include their end."""
    # Anything on standard error would be taken for a failure.
    os.environ["TQDM_DISABLE"] = "1"
    warnings.filterwarnings("ignore", "Coordinate system metadata is missing")
    import polars_bio as pb

    pb.set_option("datafusion.execution.target_partitions", str(os.cpu_count()))
    pb.set_option("datafusion.bio.coordinate_system_zero_based", True)
    return polars(files, pb=pb)


def clickhouse(files: list[Path]) -> Engine:
    from chdb.session import Session

    session = Session()
    # Nullable columns would slow it down, so only those that hold a NULL get that type.
    session.query("SET schema_inference_make_columns_nullable = 0, input_format_null_as_default = 0")
    session.query("SET output_format_decimal_trailing_zeros = 1, format_csv_null_representation = 'NULL'")
    session.query("SET join_use_nulls = 1")
    for file in files:
        session.query(f"CREATE TABLE {file.stem} ENGINE = Memory AS SELECT * FROM file('{file}', Parquet)")
    return lambda query: str(session.query(query, "CSV"))


def ladybug(files: list[Path]) -> Engine:
    """Each file has the edges of a graph: their source, their target and then any properties, all integers."""
    import ladybug as lb
    import polars as pl

    connection = lb.Connection(lb.Database(":memory:"))
    nodes = files[0].with_name("nodes.parquet")
    ends = [pl.read_parquet(file).select(id=end) for file in files for end in ("source", "target")]
    pl.concat(ends).unique().sort("id").write_parquet(nodes)
    connection.execute(f"CREATE NODE TABLE nodes(id INT64 PRIMARY KEY); COPY nodes FROM '{nodes}'")
    for file in files:
        properties = "".join(f", {name} INT64" for name in list(pl.read_parquet_schema(file))[2:])
        connection.execute(f"CREATE REL TABLE {file.stem}(FROM nodes TO nodes{properties})")
        connection.execute(f"COPY {file.stem} FROM '{file}'")

    def answer(query: str) -> str:
        rows = connection.execute(query).get_all()
        return "".join(",".join("NULL" if value is None else str(value) for value in row) + "\n" for row in rows)

    return answer


def serve(engine: Engine) -> None:
    query = ""
    for line in sys.stdin:
        if line.startswith(".print "):
            print(line.removeprefix(".print "), end="", flush=True)
        elif line == ";\n":
            print(engine(query) if query.strip() else "", end="")
            query = ""
        else:
            query += line


if __name__ == "__main__":
    engines: dict[str, Callable[[list[Path]], Engine]] = {
        "polars": polars,
        "polars-bio": polars_bio,
        "clickhouse": clickhouse,
        "ladybug": ladybug,
    }
    serve(engines[sys.argv[1]]([Path(file) for file in sys.argv[2:]]))

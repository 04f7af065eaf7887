"""Times queries on data frames with and without Merganser, and prints a table. docs/benchmarks.md has the method."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import merganser
import numpy as np
import polars as pl
import pyarrow as pa

import duckdb

OPERATORS = ("AGGJOIN", "ASOF_STREAM", "RANGE_STREAM")

# None stands for a stored table of the same rows.
HOLDERS: dict[str, Callable[[pa.Table], Any] | None] = {
    "table": None,
    "pandas": pa.Table.to_pandas,
    "Polars": pl.from_arrow,
    "Arrow": lambda table: table,
}

QUERIES = {
    "one_to_one": "SELECT kind, grade, count(*), sum(cents) FROM visits JOIN ratings USING (id) GROUP BY ALL",
    "foreign_key": "SELECT region, count(*), sum(cents) FROM visits JOIN people USING (person) GROUP BY ALL",
    "many_to_many_left": "SELECT kind, count(*), sum(size) FROM visits LEFT JOIN calls USING (person) GROUP BY ALL",
    "two_distinct_counts": """
        SELECT count(DISTINCT kind), count(DISTINCT size) FROM visits JOIN calls USING (person)""",
    "latest_call": "SELECT count(size), sum(size * kind) FROM visits ASOF JOIN calls USING (person, time)",
}


def make_tables(rows: int) -> dict[str, pa.Table]:
    """A person has 50 visits and 25 calls, on average. A visit's id is sparse, and has one rating."""
    random = np.random.default_rng(1)
    people, calls = rows // 50, rows // 2
    ids = random.permutation(rows) * 1_000_003

    def draw(count: int, **limits: int) -> dict[str, Any]:
        return {name: random.integers(0, limit, count) for name, limit in limits.items()}

    return {
        "visits": pa.table({"id": ids, "time": np.arange(rows), **draw(rows, person=people, kind=12, cents=9000)}),
        "ratings": pa.table({"id": random.permutation(ids), **draw(rows, grade=5)}),
        "calls": pa.table({"time": 2 * np.arange(calls), **draw(calls, person=people, size=300)}),
        "people": pa.table({"person": np.arange(people), "region": [f"R{n % 40}" for n in range(people)]}),
    }


def load(connection: duckdb.DuckDBPyConnection, tables: dict[str, pa.Table], holder: str) -> None:
    convert = HOLDERS[holder]
    for name, table in tables.items():
        if convert:
            connection.register(name, convert(table))
        else:
            connection.from_arrow(table).create(name)


def run(connection: duckdb.DuckDBPyConnection, query: str) -> tuple[float, list[Any]]:
    start = time.perf_counter()
    rows = connection.execute(query).fetchall()
    return time.perf_counter() - start, sorted(rows)


def compare(official: duckdb.DuckDBPyConnection, ours: duckdb.DuckDBPyConnection, query: str, trials: int) -> str:
    """The first round warms up, and checks the answers. The sides take turns to go first."""
    sides = [official, ours]
    if run(official, query)[1] != run(ours, query)[1]:
        raise SystemExit(f"The answers differ: {query}")
    ratios = []
    for trial in range(trials):
        seconds = {side: run(sides[side], query)[0] for side in (trial % 2, 1 - trial % 2)}
        ratios.append(seconds[0] / seconds[1])
    plan = ours.execute(f"EXPLAIN (FORMAT json) {query}").fetchall()[0][1]
    return f"{statistics.median(ratios):.2f}×" + ("" if any(name in plan for name in OPERATORS) else ", native")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the largest tables")
    parser.add_argument("--trials", type=int, default=5)
    options = parser.parse_args()
    tables = make_tables(options.rows)
    cells = {}
    for holder in HOLDERS:
        with duckdb.connect() as official, merganser.connect() as ours:
            load(official, tables, holder)
            load(ours, tables, holder)
            cells[holder] = {name: compare(official, ours, query, options.trials) for name, query in QUERIES.items()}
    print(f"| case | {' | '.join(HOLDERS)} |\n|---|{'--:|' * len(HOLDERS)}")
    for name in QUERIES:
        print(f"| {name} | {' | '.join(cells[holder][name] for holder in HOLDERS)} |")


if __name__ == "__main__":
    main()

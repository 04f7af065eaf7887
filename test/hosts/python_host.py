"""Lets the test driver use DuckDB's Python package as it uses a shell. docs/testing.md describes the protocol."""

import csv
import sys

import duckdb

# The shell does not print the number of rows that these statements change.
WRITES = [getattr(duckdb.StatementType, name) for name in ("COPY", "CREATE", "DELETE", "INSERT", "UPDATE")]


def run(connection: duckdb.DuckDBPyConnection, request: str) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for statement in connection.extract_statements(request):
        result = connection.sql(statement)
        if result is not None and not (statement.type in WRITES and result.columns == ["Count"]):
            # DuckDB renders the values, since Python's types would round some of them and refuse others.
            writer.writerows(result.project("coalesce(COLUMNS(*)::VARCHAR, 'NULL')").fetchall())


def serve() -> None:
    connection = duckdb.connect(config={"allow_unsigned_extensions": True, "autoinstall_known_extensions": False})
    # The bar would be drawn among the rows.
    connection.execute("SET enable_progress_bar = false")
    request = ""
    for line in sys.stdin:
        if line.startswith(".print "):
            print(line.removeprefix(".print "), end="", flush=True)
        elif line == ";\n":
            try:
                run(connection, request)
            except duckdb.Error as error:
                print(error, file=sys.stderr, flush=True)
            request = ""
        else:
            request += line


if __name__ == "__main__":
    serve()

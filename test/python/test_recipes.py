"""Runs the recipes of docs/clients.md, as they are written there."""

import os
import re
import subprocess
from pathlib import Path

import pandas

import duckdb

ROOT = Path(__file__).parents[2]

EDGES = "SELECT i % 100 AS a, i % 100 AS b FROM range(20000) t(i)"
PATHS = "SELECT count(*) FROM e x JOIN e y ON x.b = y.a JOIN e z ON y.b = z.a"
PATH_COUNT = 100 * 200**3


def recipe(heading):
    return re.search(rf"### {heading}\n.*?```\w+\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)[1]


def run(heading):
    variables = {}
    exec(recipe(heading), variables)
    return variables


def test_ibis():
    backend = run("Ibis")["backend"]
    edges = backend.create_table("e", duckdb.sql(EDGES).df())
    other = edges.view()
    pairs = edges.join(other, edges.b == other.a).count()
    assert pairs.execute() == 100 * 200**2
    assert "AGGJOIN" in backend.raw_sql(f"EXPLAIN (FORMAT json) {backend.compile(pairs)}").fetchone()[1]


def test_sqlalchemy():
    engine = run("SQLAlchemy")["engine"]
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE e AS {EDGES}")
    with engine.connect() as first, engine.connect() as second:
        first.exec_driver_sql("DELETE FROM e")
        first.rollback()
        assert pandas.read_sql(PATHS, second).iloc[0, 0] == PATH_COUNT
        assert "AGGJOIN" in second.exec_driver_sql(f"EXPLAIN (FORMAT json) {PATHS}").one()[1]
    engine.dispose()


def test_dbt(tmp_path):
    Path("profiles.yml").write_text(recipe("dbt"))
    Path("dbt_project.yml").write_text("name: paths\nprofile: analytics\nflags: {send_anonymous_usage_stats: false}\n")
    Path("models").mkdir()
    Path("models/e.sql").write_text("{{ config(materialized='table') }}" + EDGES)
    Path("models/paths.sql").write_text(
        "-- depends_on: {{ ref('e') }}\n{{ config(materialized='table') }}"
        f"{{% if execute %}}{{{{ print(run_query('EXPLAIN (FORMAT json) {PATHS}')[0][1]) }}}}{{% endif %}}{PATHS}"
    )
    environment = {**os.environ, "HOME": str(tmp_path), "DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    command = [ROOT / "build/dbt/bin/dbt", "run", "--no-version-check"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "AGGJOIN" in result.stdout
    with duckdb.connect("analytics.duckdb") as connection:
        assert connection.sql("FROM paths").fetchall() == [(PATH_COUNT,)]

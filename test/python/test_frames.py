"""The operators on pandas, Polars and Arrow frames, which have no statistics, against DuckDB without the extension."""

import merganser
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import duckdb

ROWS = 30_000
HOLDERS = {"pandas": pa.Table.to_pandas, "polars": pl.from_arrow, "arrow": lambda table: table}
QUERIES = [
    ("AGGJOIN", "SELECT a.tag, count(*), sum(b.v), max(b.tag) FROM a LEFT JOIN b USING (k) GROUP BY ALL"),
    ("AGGJOIN", "SELECT a.tag, b.tag, count(*), sum(a.v) FROM a JOIN b USING (id) GROUP BY ALL"),
    ("AGGJOIN", "SELECT count(DISTINCT a.v), count(DISTINCT b.tag) FROM a JOIN b USING (k)"),
    ("AGGJOIN", "SELECT a.tag, median(b.v) FROM a JOIN b USING (k) WHERE b.v > 10 GROUP BY ROLLUP (a.tag)"),
    ("AGGJOIN", "SELECT a.tag, sum(b.v) FROM a JOIN b ON a.k = b.k AND b.t BETWEEN a.t - 900 AND a.t GROUP BY ALL"),
    ("CYCLE_JOIN", "SELECT count(*) FROM a x, a y, b z WHERE x.k = y.v AND y.k = z.v AND z.k = x.v AND x.t < 3000"),
    ("ASOF_STREAM", "SELECT a.id, b.id FROM a ASOF LEFT JOIN b USING (k, t)"),
    ("RANGE_STREAM", "SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND b.t BETWEEN a.t - 500 AND a.t"),
]


def make_table(seed):
    random = np.random.default_rng(seed)
    tags = [f"a tag that is long, {n}" if n % 2 else f"t{n}" for n in random.integers(0, 7, ROWS)]
    return pa.table(
        {
            "id": random.permutation(ROWS) * 7919,
            "t": random.permutation(ROWS),
            "k": pa.array(random.integers(0, 600, ROWS), mask=random.random(ROWS) < 0.02),
            "v": random.integers(0, 600, ROWS),
            "tag": pa.array(tags, mask=random.random(ROWS) < 0.02),
        }
    )


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("operator", "query"), QUERIES)
def test_a_frame_gives_duckdbs_answer(holder, operator, query):
    forced = {"aggjoin_mode": "force", "range_stream_mode": "force", "threads": 4}
    with duckdb.connect() as official, merganser.connect(config=forced) as ours:
        for seed, name in enumerate("ab"):
            frame = HOLDERS[holder](make_table(seed))
            official.register(name, frame)
            ours.register(name, frame)
        assert operator in ours.execute(f"EXPLAIN (FORMAT json) {query}").fetchall()[0][1]
        found, expected = (sorted(each.execute(query).fetchall(), key=repr) for each in (ours, official))
        assert found == expected

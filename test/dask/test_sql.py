"""sql gives one DuckDB's answer, or refuses."""

import datetime
import decimal

import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pytest
from merganser.dask import CannotSplitError, sql
from support import assert_same_rows, cut, is_shuffled, moves_rows, one_duckdb

import duckdb


def keyed(seed, rows, value, low=0):
    """One hot key, NULL keys and values, and keys that the other tables lack."""
    random = np.random.default_rng(seed)

    def numbers(values):
        return pd.Series(values, dtype="Int64").mask(random.random(rows) < 0.1)

    keys = np.where(random.random(rows) < 0.3, 7, random.integers(low, low + 20, rows))
    columns = {"k": keys, "g": random.integers(0, 4, rows), value: random.integers(-50, 50, rows)}
    return pd.DataFrame({name: numbers(values) for name, values in columns.items()}).assign(
        t=random.integers(0, 30, rows)
    )


TABLES = {
    "a": keyed(1, 90, "x").assign(id=range(90), f=np.random.default_rng(0).random(90)),
    "b": keyed(2, 70, "y", low=4).astype({"k": "Int16"}),
    "c": keyed(3, 30, "z", low=-4),
    "d": pd.DataFrame({"g": [0, 1, 1, 9], "label": ["zero", "one", None, "nine"]}),
}
FRAMES = {name: dd.from_pandas(frame, npartitions=1 if name == "d" else 2) for name, frame in TABLES.items()}


def check(query, tables=FRAMES, reference=TABLES, ordered=False, **options):
    result = sql(query, tables, **{"partition_by": "k", "npartitions": 3} | options)
    assert_same_rows(result.compute(), one_duckdb(query, reference, options.get("params")), ordered)
    return result


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM a FULL JOIN b USING (k)",
        "SELECT k, median(x), count(DISTINCT y) FROM a JOIN b USING (k) GROUP BY k",
        "SELECT a.g, b.t, count(*), count(y), sum(y), avg(f), min(x), max(y) FROM a JOIN b USING (k) GROUP BY ALL",
        "SELECT label, sum(x * y) FROM a JOIN b USING (k) LEFT JOIN d ON a.g = d.g GROUP BY label",
        "SELECT id, y FROM a ASOF LEFT JOIN b ON a.k IS NOT DISTINCT FROM b.k AND a.t >= b.t",
    ],
)
def test_on_a_cluster(client, query):
    tables = {name: cut(frame, 4) for name, frame in TABLES.items()}
    assert is_shuffled(check(query, tables, npartitions=9))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), sum(x), avg(y), min(z) FROM a, b, c WHERE a.k = c.k AND c.k = b.k",
        "SELECT count(*), sum(x), avg(y), max(f) FROM a JOIN b USING (k) WHERE x > 1000",
        "SELECT b.k, count(*) FROM a LEFT JOIN b ON a.k = b.k GROUP BY b.k",
        "SELECT count(DISTINCT b.k), max(DISTINCT x), sum(y) FILTER (x > 0) FROM a LEFT JOIN b USING (k)",
        "SELECT a.g % 2 AS m, sum(x) AS s, s + m FROM a JOIN b USING (k) WHERE m < 5 GROUP BY m HAVING s < 9999",
        "SELECT a.g, sum(x) AS x FROM a JOIN b USING (k) GROUP BY 1 HAVING x > 0",
        "SELECT 'all', count(*) FROM a JOIN b USING (k) WHERE false GROUP BY ALL",
        "SELECT g, rank() OVER (ORDER BY sum(x)) AS r FROM a GROUP BY g QUALIFY r < 3",
        "SELECT DISTINCT count(*) // 9 FROM a GROUP BY t",
        "SELECT DISTINCT a.g, b.g FROM a JOIN b USING (k)",
        "SELECT DISTINCT ON (k) k, id FROM a ORDER BY f",
        "SELECT id, sum(x) OVER (PARTITION BY k ORDER BY id) FROM a",
        "SELECT k, list(id) FROM a GROUP BY k",
        "SELECT k, geomean(f) FROM a GROUP BY k",
        "FROM a NATURAL JOIN (SELECT k, g, y FROM b)",
        "FROM a ANTI JOIN b USING (k)",
        "FROM d RIGHT JOIN a USING (g)",
        "FROM a ASOF JOIN b USING (k, t)",
        "FROM a ASOF LEFT JOIN d ON a.t >= d.g",
        "FROM a WHERE NOT EXISTS (FROM b WHERE b.k = a.k AND y > x) OR f < 0.1",
        "FROM a WHERE k IN (SELECT k FROM b WHERE y > 20) AND g NOT IN (SELECT g FROM d)",
        "SELECT id, (SELECT max(y) FROM b WHERE a.k = b.k) FROM a",
        "WITH a AS (SELECT k AS j, sum(x) AS s FROM a GROUP BY 1) SELECT g, sum(s) FROM a JOIN b ON j = k GROUP BY g",
        "SELECT u, count(*) FROM (SELECT * EXCLUDE (x) FROM a) s(j, u) JOIN b ON j = k GROUP BY u",
        "SELECT k, median(x) FROM (SELECT k, x FROM a UNION ALL SELECT k, y FROM b) GROUP BY k",
        "SELECT g, sum(x) FROM (SELECT g, x FROM a UNION ALL SELECT g, y FROM b) GROUP BY g",
        "SELECT k, g FROM a EXCEPT SELECT k, g FROM b",
        "SELECT v, count(*) FROM a, range(3) r(v), (VALUES (1), (2)) GROUP BY v",
        "SELECT a, nullif(y, 0), list_transform([x], lambda v: v + y) FROM a JOIN b USING (k)",
        "SELECT a.k, b.k, A.X FROM a JOIN B ON a.K = b.k",
        "SELECT count(*) FROM d",
    ],
)
def test_answers(in_process, query):
    check(query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM a ORDER BY f DESC LIMIT 5 OFFSET 2",
        "SELECT id, -x AS x FROM a ORDER BY x NULLS FIRST, 1",
        "SELECT a.g FROM a JOIN b USING (k) GROUP BY a.g ORDER BY sum(y) DESC LIMIT 3",
        "SELECT g, sum(x) AS x FROM a GROUP BY g ORDER BY sum(x)",
        "SELECT k, median(x) FROM a GROUP BY k ORDER BY count(*), k OFFSET 3",
        "SELECT DISTINCT g, t FROM a ORDER BY ALL DESC LIMIT 7",
        "SELECT k FROM a UNION SELECT k FROM b ORDER BY k LIMIT 2 + 2",
    ],
)
def test_order_and_limit(in_process, query):
    check(query, ordered=True)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("FROM a JOIN b USING (g)", "a and b are not joined by an equality"),
        ("FROM a JOIN b ON a.k = b.k OR x = y", "not joined"),
        ("FROM a JOIN b ON a.k = b.k + 1", "not joined"),
        ("FROM a ASOF JOIN b USING (g, k)", "not joined"),
        ("FROM a LEFT JOIN b ON x = y WHERE a.k IS NOT DISTINCT FROM b.k", "not joined"),
        ("FROM a LEFT JOIN b USING (k) JOIN c ON b.k IS NOT DISTINCT FROM c.k", "not joined"),
        ("FROM (a CROSS JOIN b) LEFT JOIN c ON a.k = c.k AND b.k = c.k", "not joined"),
        ("FROM (SELECT * REPLACE (g AS k) FROM a) JOIN b USING (k)", "not joined"),
        ("FROM (SELECT g AS k, k FROM a) s JOIN b USING (k)", "not joined"),
        ("FROM a s(g, k) JOIN b USING (k)", "not joined"),
        ("WITH b AS (SELECT g AS k FROM a) FROM a JOIN b USING (k)", "not joined"),
        ("FROM d LEFT JOIN a USING (g)", "left side of the LEFT join is broadcast"),
        ("FROM a FULL JOIN d USING (g)", "right side of the FULL join is broadcast"),
        ("FROM d ASOF JOIN a ON d.g >= a.t", "ASOF INNER join is broadcast"),
        ("FROM a POSITIONAL JOIN d", "POSITIONAL"),
        ("FROM a, LATERAL (SELECT max(y) FROM b WHERE b.k = a.k GROUP BY b.k)", "refers to a table outside"),
        ("SELECT g, median(x) FROM a GROUP BY g", r"median\(x\) cannot be merged"),
        ("SELECT geomean(f) FROM a", "cannot be merged"),
        ("SELECT max(x, 3) FROM a", "cannot be merged"),
        ("SELECT avg(to_days(x)) FROM a", "only an average of numbers|in stages"),
        ("SELECT count(DISTINCT x) FROM a", "several may have the same value"),
        ("SELECT b.k, median(x) FROM a LEFT JOIN b ON a.k = b.k GROUP BY b.k", "cannot be merged"),
        ("SELECT k, sum(x) FROM a GROUP BY ROLLUP (k)", "ROLLUP"),
        ("SELECT max(s) FROM (SELECT sum(x) AS s FROM a GROUP BY g)", "in a subquery, the groups"),
        ("SELECT (SELECT sum(x)) FROM a", "not its own column"),
        ("SELECT row_number() OVER (PARTITION BY g) FROM a", "window"),
        ("SELECT DISTINCT ON (k) g AS k FROM a", "DISTINCT ON"),
        ("FROM (SELECT DISTINCT g FROM a)", "DISTINCT"),
        ("FROM (FROM a LIMIT 3)", "LIMIT"),
        ("FROM a JOIN (FROM d LIMIT 2) USING (g)", "could choose other rows"),
        ("FROM a WHERE x > (SELECT avg(x) FROM a)", "in a subquery, the groups"),
        ("FROM a WHERE k NOT IN (SELECT k FROM b)", "reads a split table"),
        ("FROM a WHERE EXISTS (FROM b WHERE k = k)", "reads a split table"),
        ("FROM d WHERE EXISTS (FROM a WHERE a.k = d.g)", "reads a split table"),
        ("SELECT g FROM a UNION SELECT g FROM b", "UNION compares rows"),
        ("SELECT g FROM a UNION ALL SELECT 1", "rows that every task has"),
        ("WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n FROM r) FROM r, a", "RECURSIVE"),
        ("FROM a USING SAMPLE 5", "sample"),
        ("FROM a LIMIT 10%", "percent"),
        ("FROM a WHERE random() < f", r"random\(\)"),
        ("SELECT k, current_timestamp FROM a", "same value in every task"),
        ("SELECT k, ago(INTERVAL 1 DAY) FROM a", "same value in every task"),
        ("SELECT label COLLATE nocase, count(*) FROM a JOIN d USING (g) GROUP BY 1", "COLLATE"),
        ("SELECT x.sum() FROM a", "Write it as sum"),
        ("SELECT max(COLUMNS(*)) FROM a", "not supported"),
        ("SELECT -x AS x FROM a ORDER BY x + 1", "several meanings"),
        ("FROM a, duckdb_settings()", "not supported in FROM"),
        ("FROM a, information_schema.tables", "not one of the tables"),
        ("FROM a; FROM b", "one SELECT"),
        ("CREATE TABLE e AS FROM a", "one SELECT"),
    ],
)
def test_refusals(in_process, query, reason):
    with pytest.raises(CannotSplitError, match=reason):
        sql(query, FRAMES, partition_by="k")


def random_query(random):
    """A chain of joins of any types, some on the key and some not, under any kind of select list."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    source, keys = "(SELECT k, g, x FROM a WHERE id < 30) a", ["a.k"]
    for name in random.permutation(["b", "c", "d"])[: pick(1, 2, 2)]:
        kind = pick("INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
        on = f"ON {pick(*keys)} {pick('=', '=', 'IS NOT DISTINCT FROM')} {name}.{pick(*'kkkkkkkg')}"
        source += f" {kind} JOIN {name} " + ("ON a.g = d.g" if name == "d" else pick(on, "USING (k)"))
        keys += [f"{name}.k"] if name != "d" and kind not in ("SEMI", "ANTI") else []
    key = pick(*keys, "k")
    return pick(
        f"SELECT {key}, count(*), avg(x) FROM {source} GROUP BY {pick(key, '1', 'ALL')}",
        f"SELECT {key}, median(x) FROM {source} GROUP BY {pick(key, '1', 'ALL')}",
        f"SELECT DISTINCT {key} FROM {source}",
        f"SELECT count(DISTINCT {key}), sum(x) FROM {source}",
        f"SELECT x, count(*) OVER (PARTITION BY {key}) FROM {source}",
        f"SELECT p, median(r) FROM (SELECT * FROM {source}) s(p, q, r) GROUP BY p",
    )


def test_random_queries_are_answered_rightly_or_refused(in_process):
    answered = refused = 0
    for seed in range(50):
        query = random_query(np.random.default_rng(seed))
        print(query)
        try:
            check(query, TABLES)
            answered += 1
        except CannotSplitError:
            refused += 1
        except duckdb.BinderException:
            with pytest.raises(duckdb.BinderException):
                one_duckdb(query, TABLES)
    assert answered >= 15 and refused >= 10


def test_a_query_that_joins_no_two_split_tables_moves_no_rows(in_process):
    assert not moves_rows(check("SELECT count(label), sum(x) FROM a JOIN d USING (g)"))


def test_a_mapping_names_each_key_and_leaves_the_rest_to_be_broadcast(in_process):
    query = "SELECT c.g, count(*) FROM a JOIN b ON a.k = b.t JOIN c ON x = z GROUP BY c.g"
    assert moves_rows(check(query, partition_by={"a": "k", "B": "T"}))


@pytest.mark.parametrize("as_file", [False, True])
def test_the_broadcast_limit(in_process, tmp_path, as_file):
    TABLES["d"].to_parquet(tmp_path / "d")
    tables = FRAMES | ({"d": tmp_path / "d"} if as_file else {})
    check("FROM a JOIN d USING (g)", tables, broadcast_limit="1 MB")
    with pytest.raises(CannotSplitError, match="would broadcast .* of d,.* broadcast_limit is 10 B"):
        sql("FROM a JOIN d USING (g)", tables, partition_by="k", broadcast_limit=10)


def test_parameters(in_process):
    check("SELECT g, sum(x + ?) * ? FROM a WHERE t > ? GROUP BY g ORDER BY g LIMIT ?", params=[1, 2, 3, 4])
    check("SELECT $Text AS text, count(*) FROM a JOIN b USING (k) WHERE y > $y", params={"Text": "'; --", "y": 0})


def test_names_are_quoted(in_process, tmp_path):
    frame = TABLES["a"].rename(columns={"k": "k\"'; --", "x": "select"})
    frame.to_parquet(tmp_path / "it's [a].parquet")
    query = """SELECT sum(l."select") FROM "l"" x" l JOIN previous USING ("k""'; --")"""
    tables = {'l" x': tmp_path / "it's [a].parquet", "previous": cut(frame, 2)}
    check(query, tables, dict.fromkeys(tables, frame), partition_by="k\"'; --")


def test_types_survive_the_shuffle_and_the_merge(in_process):
    n = TABLES["a"]["id"]
    frame = pd.DataFrame(
        {
            "k": n % 7,
            "big": 2**62 + n,
            "size": pd.Categorical.from_codes(n % 3, ["small", "medium", "large"]),
            "at": (n * 10**13).astype("datetime64[ns]").dt.tz_localize("Asia/Tokyo"),
            "wait": (n * 5000).astype("timedelta64[s]"),
            "day": [datetime.date(2020, 1, 1 + i % 9) for i in n],
            "money": [decimal.Decimal(i) / 4 for i in n],
        }
    )
    query = """
        SELECT l.size, min(l.size), sum(l.big)::VARCHAR, max(l.at), max(l.wait)::VARCHAR, min(l.day),
            sum(l.money)::VARCHAR, avg(l.money), bit_count(max(l.big)), max(l.k > 3)
        FROM e l JOIN e r USING (k) GROUP BY 1 ORDER BY 1"""
    check(query, {"e": frame}, {"e": frame}, ordered=True, npartitions=6)


def test_partitions_whose_dtypes_differ_from_the_declared(in_process):
    parts = [pd.DataFrame({"k": [1, 2]}), pd.DataFrame({"k": [1, None]}), pd.DataFrame({"k": [1.5]})]
    tables = {"e": dd.from_map(pd.DataFrame.copy, parts[:2], meta=parts[0]), "b": FRAMES["b"]}
    reference = {"e": pd.concat(parts[:2]).astype("Int64"), "b": TABLES["b"]}
    check("SELECT k, count(*) FROM e FULL JOIN b USING (k) GROUP BY k", tables, reference)
    with pytest.raises(TypeError, match="'k' of e is declared as BIGINT, but a partition holds DOUBLE"):
        sql("FROM e", {"e": dd.from_map(pd.DataFrame.copy, parts, meta=parts[0])}, partition_by="k").compute()


def write_folders(tmp_path, names, key_type):
    with duckdb.connect() as connection:
        for name in names:
            rows = connection.from_df(TABLES[name]).project(f"* REPLACE (k::{key_type} AS k)")
            rows.write_parquet(str(tmp_path / name), partition_by=["k"])
    return {name: tmp_path / name for name in names}


@pytest.mark.parametrize("key_type", ["BIGINT", "VARCHAR || '/ x'"])
def test_hive_folders_of_the_key_are_not_shuffled(client, tmp_path, key_type):
    tables = write_folders(tmp_path, "ab", key_type)
    query = "SELECT a.k, count(*), median(x + y) FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k GROUP BY 1"
    result = check(query, tables, tables)
    assert result.npartitions == 3 and not moves_rows(result)


def test_other_tables_are_shuffled_to_meet_hive_folders(in_process, tmp_path):
    folders = write_folders(tmp_path, "a", "BIGINT")
    (tmp_path / "b").mkdir()
    TABLES["b"].to_parquet(tmp_path / "b" / "0.parquet", row_group_size=10)
    tables = folders | {"b": tmp_path / "b"}
    check("FROM a FULL JOIN b ON a.k IS NOT DISTINCT FROM b.k", tables, tables, npartitions=5)


def test_files_of_another_file_system(in_process):
    files = fsspec.filesystem("memory")
    for name in "ab":
        TABLES[name].to_parquet(f"memory://tables/{name}/0.parquet", row_group_size=20)
    try:
        check("SELECT sum(x * y) FROM a JOIN b USING (k)", {name: f"memory://tables/{name}" for name in "ab"})
    finally:
        files.rm("/tables", recursive=True)


def test_bad_arguments(in_process):
    def run(query="FROM a JOIN b USING (k)", partition_by="k", **tables):
        sql(query, FRAMES | tables, partition_by=partition_by)

    with pytest.raises(ValueError, match="No table has the column"):
        run(partition_by="missing")
    with pytest.raises(ValueError, match="which b does not have"):
        run(partition_by={"a": "k", "b": "x"})
    with pytest.raises(TypeError, match="partition_by must be"):
        run(partition_by=["k", "g"])
    with pytest.raises(CannotSplitError, match="different types, BIGINT and DOUBLE"):
        run(b=FRAMES["b"].astype({"k": "float"}))
    with pytest.raises(TypeError, match="categories of the column 'y' of b are unknown"):
        run(b=FRAMES["b"].astype({"y": "category"}))
    with pytest.raises(duckdb.BinderException, match="missing"):
        run("SELECT missing FROM a")
    with pytest.raises(duckdb.ParserException):
        run("SELECT FROM FROM")

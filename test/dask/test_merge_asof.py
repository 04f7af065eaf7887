"""merge_asof gives pandas' answers, however the rows are split."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from merganser.dask import merge_asof
from pandas.errors import MergeError
from support import assert_same_asof, cut, is_shuffled, moves_rows, pandas_asof, task_names, ticks

DIRECTIONS = ("backward", "forward", "nearest")


def check(left, right, pieces=3, npartitions=3, **options):
    result = merge_asof(cut(left, pieces), cut(right, pieces), npartitions=npartitions, **options)
    index = bool(options.get("left_index") or options.get("right_index"))
    assert_same_asof(result.compute(), pandas_asof(left, right, **options), index=index)
    return result


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_many_keys_are_shuffled_by_key(client, direction):
    result = check(ticks(1, 2000), ticks(2, 3000), 6, 5, on="time", by="symbol", direction=direction)
    assert is_shuffled(result) and "asof-edge" not in task_names(result)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("by", ["symbol", None])
def test_a_hot_key_or_none_is_split_by_time(client, direction, by):
    result = check(ticks(3, 2000, hot=0.8), ticks(4, 3000, hot=0.8), 6, 6, on="time", by=by, direction=direction)
    assert is_shuffled(result) and "asof-carry" in task_names(result)
    assert result.map_partitions(len).compute().max() < 2000 / 3


@pytest.mark.parametrize("by", ["symbol", None])
def test_inputs_in_time_order_are_not_shuffled_and_stay_in_order(client, by):
    left, right = (ticks(seed, 3000).sort_values("time", kind="stable") for seed in (5, 6))
    result = merge_asof(cut(left, 5), cut(right, 7), on="time", by=by)
    assert not is_shuffled(result) and result.npartitions > 4
    expected = pd.merge_asof(left, right, on="time", by=by)
    pd.testing.assert_frame_equal(result.compute().reset_index(drop=True), expected)


@pytest.mark.parametrize("seed", range(40))
def test_random_options(in_process, seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    shape = {"keys": pick(1, 5, 200), "hot": pick(0, 0.7), "span": pick(1, 20, 5000)}
    frames = [ticks([seed, side], pick(1, 12, 400, 400), **shape) for side in (0, 1)]
    frames = [frame.assign(venue=frame["id"] % 3) for frame in frames]
    left, right = (pick(frame, frame.sort_values("time", kind="stable")) for frame in frames)
    options = {
        "by": pick(None, "symbol", ["symbol", "venue"]),
        "direction": pick(*DIRECTIONS),
        "tolerance": pick(None, 0, 7),
        "allow_exact_matches": pick(True, False),
    }
    check(left, right, pick(1, 2, 5), pick(None, 1, 2, 6), on="time", **options)


def test_a_match_is_carried_over_ranges_that_lack_its_key(in_process):
    left = ticks(7, 600, keys=3)
    right = pd.DataFrame({"symbol": left["symbol"].unique()[[0, 0, 1, 1]], "time": [0, 0, 1999, 1999], "id": range(4)})
    result = check(left.sort_values("time"), right, 4, 6, on="time", by="symbol", direction="nearest")
    assert "asof-carry" in task_names(result)


TIMES = {
    "int32": (lambda t: t.astype("int32"), 3),
    "uint64": (lambda t: t.astype("uint64") + 2**63, 3),
    "Int64": (lambda t: t.astype("Int64") - 1000, 3),
    "float32": (lambda t: (t / 10).astype("float32"), 0.3),
    "float64": (lambda t: t / 10 - 50, 0.3),
    "nanoseconds": (lambda t: pd.to_datetime(t + 1_700_000_000 * 10**9, unit="ns"), pd.Timedelta(3, "ns")),
    "seconds": (lambda t: t.astype("datetime64[s]"), pd.Timedelta(3700, "ms")),
    "zoned": (
        lambda t: pd.to_datetime(t * 60 + 1_698_500_000, unit="s", utc=True).dt.tz_convert("Europe/Paris"),
        pd.Timedelta(3, "min"),
    ),
    "duration": (lambda t: t.astype("timedelta64[ms]"), pd.Timedelta(3, "ms")),
    "arrow": (lambda t: t.astype("datetime64[ms]").astype("timestamp[ms][pyarrow]"), pd.Timedelta(3, "ms")),
    "period": (lambda t: t.astype("datetime64[s]").dt.to_period("s"), None),
}


@pytest.mark.parametrize("kind", TIMES)
def test_types_of_time(in_process, kind):
    convert, tolerance = TIMES[kind]
    left, right = (ticks(seed, 500).assign(time=lambda frame: convert(frame["time"])) for seed in (8, 9))
    check(left, right, on="time", direction="nearest", tolerance=tolerance)


KEYS = {
    "int8": lambda n: (n - 3).astype("int8"),
    "Int64": lambda n: n.astype("Int64").mask(n == 2),
    "float": lambda n: n.map({0: 0.0, 1: -0.0, 2: np.nan, 3: np.inf, 4: 1.5}),
    "bool": lambda n: n > 1,
    "timestamp": lambda n: n.astype("datetime64[ns]").mask(n == 2).dt.tz_localize("Asia/Tokyo"),
    "category": lambda n: n.mask(n == 2).map("k{}".format, "ignore").astype("category"),
    "category of numbers": lambda n: n.astype("category"),
}


@pytest.mark.parametrize("kind", KEYS)
def test_types_of_key(in_process, kind):
    left, right = (ticks(seed, 500).assign(key=lambda frame: KEYS[kind](frame["id"] % 5)) for seed in (10, 11))
    check(left, right, 5, 4, on="time", by="key")


@pytest.mark.parametrize("tolerance", [None, 1])
def test_columns_keep_pandas_dtypes_whether_or_not_all_rows_match(client, tolerance):
    left, right = ticks(12, 300), ticks(13, 300)
    n = right["id"]
    right = right.assign(
        time=right["time"].mask(n == 0, -1),
        flag=n % 2 == 0,
        small=n.astype("int8"),
        masked=n.astype("UInt16"),
        kind=pd.Categorical.from_codes(n % 3, ["z", "a", "m"], ordered=True),
        when=n.astype("datetime64[ns]").dt.tz_localize("America/Lima"),
        thing=[(i, "x") for i in n],
    )
    with dask.config.set({"dataframe.convert-string": False}):
        assert is_shuffled(check(left, right, 5, 5, on="time", tolerance=tolerance))


@pytest.mark.parametrize(
    "options",
    [
        {"left_on": "time", "right_on": "at", "left_by": "symbol", "right_by": "ticker"},
        {"left_on": "time", "right_on": "at", "by": "symbol", "suffixes": ("_x", None)},
        {"left_index": True, "right_index": True, "by": "symbol"},
        {"left_index": True, "right_on": "at"},
        {"left_index": True, "right_on": "time", "by": "symbol"},
        {"left_on": "time", "right_index": True, "left_by": ["symbol"], "right_by": ["ticker"]},
    ],
    ids=str,
)
def test_left_and_right_forms(in_process, options):
    left, right = (ticks(seed, 300).set_index("time", drop=False).rename_axis("index") for seed in (14, 15))
    check(left, right.assign(at=right["time"], ticker=right["symbol"]), **options)


def test_labels_never_reach_sql(in_process):
    names = {"symbol": 'a"; DROP', "time": 7, "price": "n"}
    check(ticks(16, 99).rename(columns=names), ticks(17, 99).rename(columns=names), on=7, by='a"; DROP')


@pytest.mark.parametrize("rows", [(0, 50), (50, 0), (0, 0)])
def test_empty_inputs(in_process, rows):
    check(ticks(18, rows[0]), ticks(19, rows[1]), on="time", by="symbol")


def test_parquet_files_are_cut_by_row_group(client, tmp_path):
    left, right = (ticks(seed, 2000).assign(key=lambda f: (f["id"] % 9).astype("Int32")) for seed in (20, 21))
    left.to_parquet(tmp_path / "left[1].parquet", row_group_size=200)
    cut(right, 5).to_parquet(tmp_path / "right", write_index=False, write_metadata_file=True)
    result = merge_asof(tmp_path / "left[1].parquet", f"{tmp_path}/right/*", on="time", by="key", npartitions=5)
    assert is_shuffled(result)
    assert_same_asof(result.compute(), pandas_asof(left, right, on="time", by="key"))


def test_integer_keys_that_have_nulls_in_only_some_files(in_process, tmp_path):
    frames = [ticks(seed, 400).assign(key=lambda f: (f["id"] % 9 - 4).mask(f["id"] < 20)) for seed in (22, 23)]
    for name, frame in zip("lr", frames, strict=True):
        table = pa.Table.from_pandas(frame.astype({"key": "Int64"})).replace_schema_metadata()
        pq.write_table(table, tmp_path / name, row_group_size=50)
    result = merge_asof(tmp_path / "l", tmp_path / "r", on="time", by="key", npartitions=4)
    expected = pandas_asof(pd.read_parquet(tmp_path / "l"), pd.read_parquet(tmp_path / "r"), on="time", by="key")
    assert_same_asof(result.compute(), expected)


@pytest.mark.parametrize(("hot", "right_in_folders"), [(0, True), (0.8, True), (0, False)])
def test_hive_folders_of_the_key(client, tmp_path, hot, right_in_folders):
    left, right = (ticks(seed, 1500, keys=12, hot=hot).astype({"symbol": "str"}) for seed in (24, 25))
    left["symbol"] = left["symbol"].replace("S1", "a/b c")
    right["symbol"] = right["symbol"].replace({"S1": "a/b c", "S2": "NULL"})
    left.to_parquet(tmp_path / "left", partition_cols=["symbol"], index=False)
    right.to_parquet(tmp_path / "right", partition_cols=["symbol"] if right_in_folders else None, index=False)
    result = merge_asof(tmp_path / "left", tmp_path / "right", on="time", by="symbol", npartitions=3)
    assert not is_shuffled(result) and result.npartitions > 1
    assert moves_rows(result) == (bool(hot) or not right_in_folders)
    expected = pandas_asof(left, right, on="time", by="symbol")
    assert_same_asof(result.compute()[expected.columns], expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, MergeError, "left_on"),
        ({"on": "missing"}, KeyError, "left side has no column 'missing'"),
        ({"on": "symbol"}, MergeError, "numeric"),
        ({"on": "time", "direction": "up"}, MergeError, "direction"),
        ({"on": "time", "tolerance": -1}, MergeError, "tolerance"),
        ({"on": "time", "left_by": "symbol"}, MergeError, "right_by"),
        ({"left_on": "time", "right_on": "price"}, MergeError, "same type"),
        ({"on": "time", "left_by": "id", "right_by": "symbol"}, MergeError, "same type"),
        ({"on": "price"}, ValueError, "null values on right side"),
        ({"on": "time", "npartitions": 0}, ValueError, "npartitions"),
    ],
    ids=str,
)
def test_bad_arguments(in_process, options, error, message):
    with pytest.raises(error, match=message):
        merge_asof(ticks(26, 9), ticks(27, 9).assign(price=np.nan), **options)


def test_a_missing_timestamp_is_an_error(in_process):
    frame = pd.DataFrame({"time": pd.to_datetime(["1960-01-01", None])})
    with pytest.raises(ValueError, match="null values on left side"):
        merge_asof(frame, frame[:1], on="time")


def test_bad_inputs(in_process, tmp_path):
    frame = ticks(28, 9)
    with pytest.raises(TypeError, match="right must be"):
        merge_asof(frame, 5, on="time")
    with pytest.raises(MergeError, match="holds int64 on one side and string on the other"):
        merge_asof(frame, frame.assign(symbol=frame["id"].astype("category")), on="time", by="symbol").compute()
    with pytest.raises(FileNotFoundError, match="No Parquet files"):
        merge_asof(frame, tmp_path, on="time")
    frame.to_parquet(tmp_path / "a")
    frame.astype({"id": "float"}).to_parquet(tmp_path / "b")
    with pytest.raises(ValueError, match="differ in their columns or types"):
        merge_asof(frame, tmp_path, on="time")
    (tmp_path / "b").write_text("symbol,time")
    with pytest.raises(ValueError, match="b is not a Parquet file"):
        merge_asof(frame, tmp_path, on="time")


def test_an_input_that_changes_after_the_survey_is_an_error(in_process, tmp_path):
    frame = ticks(29, 100).sort_values("time")
    paths = [tmp_path / "early", tmp_path / "late"]
    frame[:50].to_parquet(paths[0])
    frame[50:].to_parquet(paths[1])
    result = merge_asof(frame[:1], dd.from_map(pd.read_parquet, paths), on="time")
    frame.to_parquet(paths[1])
    with pytest.raises(RuntimeError, match="other rows when it was read again"):
        result.compute()

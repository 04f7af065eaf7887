"""Turns the arguments of `pandas.merge_asof` into a `Join`."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like, is_string_dtype
from pandas.errors import MergeError

from .join import Join
from .side import Side


def describe_join(left: pd.DataFrame, right: pd.DataFrame, options: dict[str, Any]) -> Join:
    """`left` and `right` have no rows. pandas joins them, which checks the options and names the result's columns."""
    by_index = bool(options["left_index"] or options["right_index"])
    left_side = describe_side("left", left, options, by_index)
    right_side = describe_side("right", right, options, bool(options["right_index"]))
    pairs = list(zip(left_side.by, right_side.by, strict=False))

    # Dask, pandas and Parquet each have a dtype of their own for text, and categories may be unknown until read.
    comparable = right.copy()
    for ours, theirs in pairs:
        if is_text_or_category(left[ours].dtype) and is_text_or_category(right[theirs].dtype):
            comparable[theirs] = pd.Series([], index=right.index, dtype=left[ours].dtype)
    labels = pd.merge_asof(left, comparable, **options).columns

    dtype = left_side.time_column(left).dtype
    if dtype.kind not in "iufmM" and not isinstance(dtype, pd.PeriodDtype):
        raise MergeError(f"The column to merge on must hold integers, floats or times, not {dtype}")
    shared = {ours for ours, theirs in [*pairs, (left_side.on, right_side.on)] if ours == theirs}
    gathered = [label for label in right.columns if label not in shared]
    # If suffixes rename a key that is matched with an index, pandas adds the left's key again, under the plain name.
    copied_keys = []
    if len(labels) > len(left.columns) + len(gathered):
        time = (right_side.on if left_side.on is None else left_side.on, left_side.on)
        for name, label in [*zip(left_side.by, left_side.by, strict=True), time]:
            if name in labels and name in left.columns and name in gathered:
                copied_keys.append((labels.get_loc(name), label))
    return Join(
        left=left_side,
        right=right_side,
        direction=options["direction"],
        allow_exact_matches=bool(options["allow_exact_matches"]),
        tolerance=plain_tolerance(options["tolerance"], dtype),
        gathered=gathered,
        labels=labels,
        copied_keys=copied_keys,
    )


def describe_side(name: str, meta: pd.DataFrame, options: dict[str, Any], keeps_index: bool) -> Side:
    on, by = (labels_of(options[f"{name}_{kind}"]) or labels_of(options[kind]) for kind in ("on", "by"))
    if not on and not options[f"{name}_index"]:
        raise MergeError(f"Name the {name} side's time with on, {name}_on or {name}_index")
    if not meta.columns.is_unique:
        raise ValueError(f"The {name} side has several columns of one name")
    for label in (*on, *by):
        if not isinstance(label, Hashable) or label not in meta.columns:
            raise KeyError(f"The {name} side has no column {label!r}. It has {list(meta.columns)}.")
    return Side(name, meta, None if options[f"{name}_index"] else on[0], by, keeps_index)


def labels_of(value: Any) -> tuple[Hashable, ...]:
    return () if value is None else tuple(value) if is_list_like(value) else (value,)


def is_text_or_category(dtype: Any) -> bool:
    return bool(is_string_dtype(dtype)) or isinstance(dtype, pd.CategoricalDtype)


def plain_tolerance(tolerance: Any, dtype: Any) -> Any:
    if tolerance is None:
        return None
    if dtype.kind in "iuf":
        return float(tolerance) if dtype.kind == "f" else int(tolerance)
    try:
        unit = pd.Series([], dtype=dtype).dt.unit
    except (AttributeError, ValueError) as error:
        raise MergeError(f"A tolerance needs numbers, timestamps or durations to merge on, not {dtype}") from error
    return int(pd.Timedelta(tolerance).as_unit(unit).to_numpy().view("i8"))

"""The columns that a FROM clause offers, and which of them hold the partition key."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from .syntax import CannotSplitError, Node, bare_name, fold, position, substitute


class Key(IntEnum):
    """What a column's value says about the partition that its row is in."""

    NONE = 0
    # A value is in the partition that its hash picks, but an outer join may have put NULLs in any partition.
    PADDED = 1
    # NULL too is in one partition.
    EXACT = 2


@dataclass(frozen=True, eq=False)
class Column:
    table: str
    name: str
    key: Key = Key.NONE
    # The number of the split leaf that the column comes from.
    leaf: int | None = None
    # USING has merged the column with another, so only its qualified name reaches it.
    hidden: bool = False


@dataclass(frozen=True)
class Scope:
    columns: Sequence[Column] = ()
    # The leaves whose rows are spread over the partitions. With none, every task has all the rows.
    leaves: frozenset[int] = frozenset()

    def has(self, name: str | None) -> bool:
        return any(name in (column.name, column.table) for column in self.columns)

    def named(self, name: str) -> Column | None:
        return only([column for column in self.columns if column.name == name and not column.hidden])

    def resolve(self, expression: Node) -> Column | None:
        """The column that an expression is, if it is one for certain."""
        names = [fold(name) for name in expression.get("column_names", ())]
        if len(names) == 2:
            return only([column for column in self.columns if [column.table, column.name] == names])
        return self.named(names[0]) if len(names) == 1 else None

    def fingerprint(self, expression: Node) -> str:
        """Equal for expressions that differ only in their aliases, and in how they spell their columns."""

        def identify(part: Node) -> Node | None:
            if part["class"] in ("SUBQUERY", "LAMBDA"):
                return part
            column = self.resolve(part)
            return None if column is None else {"column": self.columns.index(column)}

        return json.dumps(without_locations({**substitute(expression, identify), "alias": ""}))


def only(columns: Sequence[Column]) -> Column | None:
    return columns[0] if len(columns) == 1 else None


def without_locations(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_locations(child) for name, child in value.items() if "query_location" not in name}
    return [without_locations(child) for child in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class Output:
    """A column of a query's result."""

    name: str | None
    # The column of the FROM clause that it repeats, if any.
    column: Column | None
    # None for a column that a star stands for.
    expression: Node | None

    @property
    def key(self) -> Key:
        return self.column.key if self.column else Key.NONE


@dataclass(frozen=True)
class SelectList:
    scope: Scope
    outputs: Sequence[Output]

    def named(self, name: str | None) -> list[Output]:
        return [output for output in self.outputs if name is not None and output.name == name]

    def is_shadowed(self, expression: Node) -> bool:
        """Whether a name is both a column and the name of another output. Each clause prefers one or the other."""
        column = self.scope.resolve(expression)
        return column is not None and any(output.column is not column for output in self.named(bare_name(expression)))

    def key(self, expression: Node, by_position: bool) -> Key:
        """The key that an expression is, whether DuckDB reads a name in it as a column or as an alias."""
        if by_position and (number := position(expression)) is not None:
            return self.outputs[number].key
        column = self.scope.resolve(expression)
        meanings = [output.key for output in self.named(bare_name(expression))] + ([column.key] if column else [])
        return min(meanings, default=Key.NONE)


def select_list(items: Sequence[Node], scope: Scope) -> SelectList:
    outputs = []
    for item in items:
        if item["class"] == "STAR":
            outputs += expand_star(item, scope)
        else:
            name = item["alias"] or item.get("column_names", [None])[-1]
            outputs.append(Output(name and fold(name), scope.resolve(item), item))
    return SelectList(scope, outputs)


def expand_star(star: Node, scope: Scope) -> list[Output]:
    table = fold(star["relation_name"])
    columns = [column for column in scope.columns if (column.table == table if table else not column.hidden)]
    if star["columns"] or star["expr"] or star["rename_list"] or star["qualified_exclude_list"] or not columns:
        raise CannotSplitError("of the forms of *, only a table's is supported, with plain EXCLUDE and REPLACE lists")
    excluded = {fold(name) for name in star["exclude_list"]}
    replaced = {fold(entry["key"]): entry["value"] for entry in star["replace_list"]}
    if any(sum(column.name == name for column in columns) > 1 for name in replaced):
        raise CannotSplitError("REPLACE names a column that several tables have")
    return [
        Output(column.name, None, replaced[column.name])
        if column.name in replaced
        else Output(column.name, column, None)
        for column in columns
        if column.name not in excluded
    ]

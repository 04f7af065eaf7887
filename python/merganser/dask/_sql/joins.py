"""Proves that the rows that a join pairs are in the same partition."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .scope import Column, Key, Scope
from .syntax import CannotSplitError, Node, conjuncts, fold

# For each type of join, whether the left side and the right may be split while every task has the other whole. A whole
# side's unmatched rows cannot be kept, because no task knows whether another found a match.
MAY_BE_SPLIT_ALONE = {
    "INNER": (True, True),
    "LEFT": (True, False),
    "RIGHT": (False, True),
    "FULL": (False, False),
    "SEMI": (True, False),
    "ANTI": (True, False),
}

Pair = tuple[Column | None, Column | None]


def equalities(condition: Node | None) -> Iterator[tuple[Node, Node, Key]]:
    """The operands of each equality that a condition requires, and the kind of key that puts them in one partition."""
    for part in conjuncts(condition):
        if part["class"] == "COMPARISON" and part["type"] in ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM"):
            yield part["left"], part["right"], Key.PADDED if part["type"] == "COMPARE_EQUAL" else Key.EXACT


def are_keys(pair: Pair, needed: Key) -> bool:
    return all(column is not None and column.key >= needed for column in pair)


def key_pairs(condition: Node | None, scope: Scope) -> list[Pair]:
    pairs = (((scope.resolve(a), scope.resolve(b)), needed) for a, b, needed in equalities(condition))
    return [pair for pair, needed in pairs if are_keys(pair, needed)]


class Leaves:
    """The split leaves of a query, in sets whose members are known to be joined on the key."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.sets: list[int] = []

    def add(self, name: str) -> int:
        self.names.append(name)
        self.sets.append(len(self.sets))
        return len(self.sets) - 1

    def link(self, pairs: Iterable[Pair]) -> None:
        for a, b in pairs:
            assert a and b and a.leaf is not None and b.leaf is not None
            kept, merged = self.sets[a.leaf], self.sets[b.leaf]
            self.sets = [kept if each == merged else each for each in self.sets]

    def sets_of(self, leaves: Iterable[int]) -> set[int]:
        return {self.sets[leaf] for leaf in leaves}

    def require_linked(self, leaves: Iterable[int]) -> None:
        apart = list({self.sets[leaf]: self.names[leaf] for leaf in sorted(leaves)}.values())
        if len(apart) > 1:
            raise CannotSplitError(
                f"{apart[0]} and {apart[1]} are not joined by an equality of their partition keys. To broadcast a "
                "small table, give partition_by as a mapping that leaves it out."
            )

    def join(self, join: Node, left: Scope, right: Scope) -> Scope:
        """An inner join may leave its sides unlinked, for a later condition or the WHERE clause to link."""
        kind, form = join["join_type"], join["ref_type"]
        if kind not in MAY_BE_SPLIT_ALONE or form not in ("REGULAR", "CROSS", "NATURAL", "ASOF") or join["alias"]:
            raise CannotSplitError(f"a {form} {kind} join is not supported")
        both = Scope([*left.columns, *right.columns], left.leaves | right.leaves)
        merged = [(left.named(name), right.named(name)) for name in merged_names(join, left, right)]
        # The last column in the USING of an ASOF join is its time.
        equal = merged[:-1] if form == "ASOF" else merged
        pairs = [pair for pair in equal if are_keys(pair, Key.PADDED)] + key_pairs(join["condition"], both)

        if kind == "INNER" and form != "ASOF":
            self.link(pairs)
        elif left.leaves and right.leaves:
            self.require_linked(left.leaves)
            self.require_linked(right.leaves)
            self.link(pairs)
            self.require_linked(both.leaves)
        elif both.leaves:
            left_alone, right_alone = MAY_BE_SPLIT_ALONE[kind]
            if not (left_alone if left.leaves else right_alone and form != "ASOF"):
                raise CannotSplitError(
                    f"the {'right' if left.leaves else 'left'} side of the {'ASOF ' * (form == 'ASOF')}{kind} join is "
                    f"broadcast, and its rows depend on all of {self.names[min(both.leaves)]}, which is split"
                )
        return left if kind in ("SEMI", "ANTI") else Scope(joined_columns(kind, left, right, merged), both.leaves)


def merged_names(join: Node, left: Scope, right: Scope) -> list[str]:
    if join["ref_type"] == "NATURAL":
        return [column.name for column in left.columns if not column.hidden and right.named(column.name)]
    return [fold(name) for name in join["using_columns"]]


def joined_columns(kind: str, left: Scope, right: Scope, merged: Sequence[Pair]) -> list[Column]:
    """In the order in which * gives them: a column that USING merges stands where the left side has it."""
    partners = {a: b for a, b in merged if a and b}
    if len(partners) < len(merged):
        raise CannotSplitError("a column that USING or NATURAL merges is ambiguous")

    def after_join(column: Column, padded: bool, hidden: bool) -> Column:
        return replace(
            column, key=min(column.key, Key.PADDED) if padded else column.key, hidden=column.hidden or hidden
        )

    columns = []
    for column in left.columns:
        # In an INNER or LEFT join, the merged column is simply the left one.
        partner = partners.get(column) if kind in ("RIGHT", "FULL") else None
        if partner:
            key = min(column.key, partner.key) if kind == "FULL" else partner.key
            columns.append(Column("", column.name, key, partner.leaf))
        columns.append(after_join(column, kind in ("RIGHT", "FULL"), partner is not None))
    return columns + [
        after_join(column, kind in ("LEFT", "FULL"), column in partners.values()) for column in right.columns
    ]

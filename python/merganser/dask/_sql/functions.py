"""Which expressions mean the same in every task, and which are aggregates, according to DuckDB's catalogue."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from .._resources import cursor
from .syntax import CannotSplitError, Node, Parser, bare_name, expressions, fold, walk

SAFE_CLASSES = frozenset(
    "BETWEEN CASE CAST COLUMN_REF COMPARISON CONJUNCTION CONSTANT FUNCTION LAMBDA OPERATOR PARAMETER SUBQUERY TYPE "
    "WINDOW".split()
)
# The parser takes these for columns, and the binder makes calls of them.
SESSION_VALUES = frozenset(
    "current_catalog current_date current_role current_schema current_time current_timestamp current_user localtime "
    "localtimestamp session_user user".split()
)
# The answers of these do not depend on the order of the rows, except in the last digits of a float.
UNORDERED_AGGREGATES = frozenset(
    "avg bit_and bit_or bit_xor bool_and bool_or count count_if count_star max mean median min quantile_cont "
    "quantile_disc stddev stddev_pop stddev_samp sum var_pop var_samp variance".split()
)


@dataclass
class Catalogue:
    aggregates: set[str] = field(default_factory=set)
    # Functions whose result follows from their arguments and the time zone.
    pure: set[str] = field(default_factory=set)
    macros: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


@cache
def catalogue() -> Catalogue:
    found = Catalogue(pure={"error"})
    with cursor() as connection:
        query = (
            "SELECT DISTINCT lower(function_name), function_type, stability, macro_definition FROM duckdb_functions()"
        )
        for name, kind, stability, definition in connection.sql(query).fetchall():
            if kind == "aggregate":
                found.aggregates.add(name)
            elif kind == "macro":
                found.macros[name].append(definition)
            elif kind == "scalar" and stability == "CONSISTENT":
                found.pure.add(name)
    return found


def function_name(expression: Node) -> str:
    return fold(expression["function_name"]) if expression["class"] == "FUNCTION" else ""


class Functions:
    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.bodies: dict[str, list[Node]] = {}

    def macro_bodies(self, name: str) -> list[Node]:
        if name not in self.bodies:
            self.bodies[name] = [self.parser.expression(text) for text in catalogue().macros.get(name, ())]
        return self.bodies[name]

    def is_aggregate(self, expression: Node) -> bool:
        """Also true of a macro that has an aggregate in it, such as `geomean`."""
        name = function_name(expression)
        return name in catalogue().aggregates or any(
            function_name(part) != name and self.is_aggregate(part) for part in expressions(self.macro_bodies(name))
        )

    def aggregates(self, tree: object) -> list[Node]:
        return [part for part in expressions(tree) if self.is_aggregate(part)]

    def is_pure(self, expression: Node) -> bool:
        name = function_name(expression)
        if name == "age" and len(expression["arguments"]) == 1:
            return False
        if name in catalogue().pure or name in catalogue().aggregates:
            return True
        calls = [part for part in walk(self.macro_bodies(name)) if "class" in part]
        return bool(calls) and all(
            bare_name(part) not in SESSION_VALUES
            and (part["class"] != "FUNCTION" or (function_name(part) != name and self.is_pure(part)))
            for part in calls
        )

    def check(self, expression: Node) -> None:
        """Refuses an expression of a kind that is not known to be safe. Its operands are checked separately."""
        kind = expression["class"]
        if kind not in SAFE_CLASSES:
            raise CannotSplitError(f"{self.parser.show(expression)} is not supported (an expression of kind {kind})")
        if kind != "FUNCTION":
            return
        name = function_name(expression)
        if len(expression["qualified_name"]["path"]) > 1:
            raise CannotSplitError(f"{self.parser.show(expression)} is not supported. Write it as {name}(...).")
        if name in ("unnest", "unlist") or expression["export_state"]:
            raise CannotSplitError(f"{self.parser.show(expression)} is not supported")
        if not self.is_pure(expression):
            raise varies(f"{name}()")


def varies(what: str) -> CannotSplitError:
    return CannotSplitError(f"{what} is not known to give the same value in every task. Pass its value in params.")

"""Rewrites an aggregate whose groups span partitions as partial aggregates, and a query that merges them.

SELECT g, avg(x) FROM ... GROUP BY g HAVING count(*) > 1

partial:  SELECT g, sum(x), count(x), count(*) FROM ... GROUP BY 1
merge:    SELECT c0, sum(c1) / sum(c2) FROM previous GROUP BY c0 HAVING sum(c3) > 1
"""

from collections.abc import Sequence

from .functions import Functions, function_name
from .scope import Key, SelectList
from .syntax import CannotSplitError, Node, Parser, bare_name, expressions, position, substitute

# For each aggregate: the partial aggregates of its argument, and the expression that merges their columns.
MERGES = {
    "count_star": (["count_star"], "CAST(sum({0}) AS BIGINT)"),
    "count": (["count"], "CAST(sum({0}) AS BIGINT)"),
    "sum": (["sum"], "sum({0})"),
    "min": (["min"], "min({0})"),
    "max": (["max"], "max({0})"),
    "avg": (["sum", "count"], "CAST(sum({0}) AS DOUBLE) / CAST(sum({1}) AS DOUBLE)"),
}


class Partials:
    def __init__(self, parser: Parser, query: Node, select: SelectList) -> None:
        self.parser = parser
        self.functions = Functions(parser)
        self.query = query
        self.select = select
        self.items = [output.expression for output in select.outputs if output.expression]
        if any(item["class"] == "STAR" for item in query["select_list"]):
            raise CannotSplitError("the groups do not include the partition key, and * is not supported then")
        # The columns of the partial query, by fingerprint. The groups come first.
        self.columns: dict[str, Node] = {}
        for group in self.groups():
            self.column(group)
        self.group_count = len(self.columns)
        self.averages: list[Node] = []

    def groups(self) -> list[Node]:
        if self.query["aggregate_handling"] != "FORCE_AGGREGATES":
            return [self.group(expression) for expression in self.query["group_expressions"]]
        items = [self.without_aliases(item) for item in self.items]
        return [
            item
            for item in items
            if (kinds := {part["class"] for part in expressions(item)}) >= {"COLUMN_REF"}
            and "WINDOW" not in kinds
            and not self.functions.aggregates(item)
        ]

    def group(self, expression: Node) -> Node:
        number = position(expression)
        return self.without_aliases(expression if number is None else self.items[number])

    def without_aliases(self, expression: Node, seen: Sequence[str | None] = ()) -> Node:
        """Writes out each name that is not a column but an alias from the select list."""

        def inline(part: Node) -> Node | None:
            name = bare_name(part)
            if part["class"] in ("SUBQUERY", "LAMBDA"):
                return part
            if name is None or name in seen or self.select.scope.has(name) or not (item := self.aliased(name)):
                return None
            return self.without_aliases(item, [*seen, name])

        result: Node = substitute(expression, inline)
        return result

    def aliased(self, name: str | None) -> Node | None:
        items = [output.expression for output in self.select.named(name)]
        if len(items) > 1:
            raise CannotSplitError(f"several columns of the result are named {name}")
        return items[0] if items else None

    def column(self, expression: Node) -> str:
        fingerprint = self.select.scope.fingerprint(expression)
        self.columns.setdefault(fingerprint, {**expression, "alias": ""})
        return f"c{list(self.columns).index(fingerprint)}"

    def merged(self, expression: Node, aliases_hide: bool = False) -> Node:
        """An expression over groups, in terms of the partial columns. With `aliases_hide`, as in HAVING."""
        groups = list(self.columns)[: self.group_count]

        def replace(part: Node) -> Node | None:
            if self.select.scope.fingerprint(part) in groups:
                if aliases_hide and self.select.is_shadowed(part):
                    raise CannotSplitError(f"{self.parser.show(part)} is both a group and an alias. Rename the alias.")
                return self.parser.expression(self.column(part))
            if self.functions.is_aggregate(part):
                return self.merged_aggregate(part)
            if aliases_hide and (item := self.aliased(bare_name(part))):
                return self.merged(item)
            if part["class"] in ("COLUMN_REF", "SUBQUERY", "LAMBDA") or part["type"] == "GROUPING_FUNCTION":
                raise CannotSplitError(
                    f"the groups do not include the partition key, and {self.parser.show(part)} is neither one of them "
                    "nor inside an aggregate"
                )
            return None

        result: Node = substitute(self.without_aliases(expression), replace)
        return result

    def merged_aggregate(self, call: Node) -> Node:
        name = {"mean": "avg"}.get(function_name(call), function_name(call))
        arguments = [argument["expression"] for argument in call["arguments"]]
        if name not in MERGES or len(arguments) > 1 or call["order_bys"]["orders"]:
            raise self.unmergeable(call, "only plain count, sum, avg, min and max can")
        if call["distinct"] and name not in ("min", "max"):
            # No value of the key is in two partitions, so its distinct values add up.
            column = self.select.scope.resolve(arguments[0])
            if column is None or column.key == Key.NONE:
                raise self.unmergeable(call, "several may have the same value")
        if name == "avg":
            self.averages.append(call)
        parts, template = MERGES[name]
        columns = [self.column({**call, "function_name": part, "qualified_name": {"path": [part]}}) for part in parts]
        return self.parser.expression(template.format(*columns))

    def unmergeable(self, call: Node, reason: str) -> CannotSplitError:
        return CannotSplitError(
            f"the groups do not include the partition key, and {self.parser.show(call)} cannot be merged from the "
            f"partitions: {reason}"
        )

    def queries(self, extra: Sequence[Node]) -> tuple[Node, Node]:
        """The partial query, and the merging one, which selects the query's own columns and then `extra`."""
        items = [self.merged(item) for item in self.items] + [self.merged(item, True) for item in extra]
        filters = {name: self.query[name] and self.merged(self.query[name], True) for name in ("having", "qualify")}
        if not self.columns:
            raise CannotSplitError("it groups, but has neither groups nor aggregates")
        numbers = range(self.group_count)
        merge = self.parser.parse(f"SELECT 1 FROM previous GROUP BY ({', '.join(f'c{n}' for n in numbers)})")
        merge |= {"select_list": [{**item, "alias": ""} for item in items], **filters}

        grouping = self.parser.parse("SELECT 1" + "".join(f"{',' if n else ' GROUP BY'} {n + 1}" for n in numbers))
        where = self.query["where_clause"] and self.without_aliases(self.query["where_clause"])
        partial = grouping | {name: self.query[name] for name in ("cte_map", "from_table")} | {"where_clause": where}
        if self.averages:
            averages = partial | {"select_list": [*self.columns.values(), *self.averages]}
            for call, kind in zip(self.averages, self.parser.bind(averages).types[len(self.columns) :], strict=True):
                if str(kind) != "DOUBLE":
                    raise self.unmergeable(call, "only an average of numbers can")
        return partial | {"select_list": list(self.columns.values())}, merge

"""The outermost ORDER BY and LIMIT, in terms of column numbers, so that they can be applied to collected rows."""

from .functions import Functions
from .proof import is_all
from .scope import SelectList
from .syntax import CannotSplitError, Node, Parser, bare_name, expressions, modifier, position

DIRECTIONS = {"ORDER_DEFAULT": "", "ASCENDING": " ASC", "DESCENDING": " DESC"}
NULL_ORDERS = {"ORDER_DEFAULT": "", "NULLS FIRST": " NULLS FIRST", "NULLS LAST": " NULLS LAST"}


class Ordering:
    def __init__(self, parser: Parser, query: Node, select: SelectList) -> None:
        self.parser = parser
        self.select = select
        # What is sorted by but not selected. These become further columns, which the last stage drops.
        self.extra: list[Node] = []
        self.terms: list[str] = []
        for order in (modifier(query, "ORDER") or {"orders": []})["orders"]:
            expression = order["expression"]
            numbers = range(len(select.outputs)) if is_all(expression) else [self.column(expression)]
            self.terms += [f"c{n}{DIRECTIONS[order['type']]}{NULL_ORDERS[order['null_order']]}" for n in numbers]

        limits = modifier(query, "LIMIT")
        if limits and limits["limit_type"] != "ROW_COUNT":
            raise CannotSplitError("a LIMIT in percent is not supported")
        self.limit = self.count(limits and limits["limit"])
        self.offset = self.count(limits and limits["offset"]) or 0
        self.needed = bool(self.terms or limits)

    def column(self, expression: Node) -> int:
        outputs, scope = self.select.outputs, self.select.scope
        if (number := position(expression)) is not None:
            return number
        if named := self.select.named(bare_name(expression)):
            is_alias = named[0].expression is None or bool(named[0].expression["alias"])
            if len(named) > 1 or (not is_alias and self.select.is_shadowed(expression)):
                raise self.ambiguous(expression)
            return next(number for number, output in enumerate(outputs) if output is named[0])

        functions = Functions(self.parser)
        for part in expressions(expression, lambda part: not functions.is_aggregate(part)):
            if self.select.is_shadowed(part) or (part is expression and part["class"] == "PARAMETER"):
                raise self.ambiguous(part)
        column, fingerprint = scope.resolve(expression), scope.fingerprint(expression)
        for number, output in enumerate(outputs):
            if (column and output.column is column) or (
                output.expression and scope.fingerprint(output.expression) == fingerprint
            ):
                return number
        self.extra.append(expression)
        return len(outputs) + len(self.extra) - 1

    def ambiguous(self, expression: Node) -> CannotSplitError:
        return CannotSplitError(f"{self.parser.show(expression)} in ORDER BY has several meanings. Use a position.")

    def count(self, expression: Node | None) -> int | None:
        if expression is None:
            return None
        if any(part["class"] == "SUBQUERY" for part in expressions(expression)):
            raise CannotSplitError("a subquery in LIMIT or OFFSET is not supported")
        cast = {**self.parser.expression("CAST(0 AS BIGINT)"), "child": expression}
        value: int | None = self.parser.bind(self.parser.select([cast])).fetchall()[0][0]
        if value is not None and value < 0:
            raise ValueError(f"LIMIT and OFFSET cannot be negative, but one is {value}")
        return value

    def order_by(self) -> str:
        return f" ORDER BY {', '.join(self.terms)}" if self.terms else ""

    def candidates(self) -> str:
        """The clauses that keep those rows of one partition that can be in the result."""
        return "" if self.limit is None else f"{self.order_by()} LIMIT {self.limit + self.offset}"

    def final(self) -> str:
        return f"{self.order_by()} LIMIT {'ALL' if self.limit is None else self.limit} OFFSET {self.offset}"

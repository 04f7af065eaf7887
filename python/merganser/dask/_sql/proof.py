"""Proves that a query, run on each partition, gives a part of its answer.

Every relation in the query is *whole*, if each task has all its rows, or *split*, if each row is in just one task. The
proof goes up from the tables, and knows a rule for each construct that keeps this so. It refuses any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import duckdb

from .functions import SESSION_VALUES, UNORDERED_AGGREGATES, Functions, function_name, varies
from .joins import Leaves, are_keys, equalities, key_pairs
from .scope import Column, Key, Output, Scope, SelectList, select_list
from .syntax import CannotSplitError, Node, Parser, bare_name, conjuncts, expressions, fold, modifier

ROW_GENERATORS = ("range", "generate_series", "unnest")


@dataclass(frozen=True)
class Relation:
    select: SelectList
    split: bool
    aggregated: bool = False
    # Why a split relation is not finished within each partition, by clause: GROUP, WINDOW or DISTINCT. The
    # outermost query can make up for these in later stages.
    unfinished: Mapping[str, str] = field(default_factory=dict)

    @property
    def keys(self) -> list[Key]:
        return [output.key for output in self.select.outputs]


@dataclass(frozen=True)
class Context:
    # The CTEs that can be named, and their definitions, outermost first.
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    definitions: Sequence[Node] = ()
    # In a subquery within an expression, the columns that it can be tied to.
    outer: Scope | None = None


class Proof:
    def __init__(self, parser: Parser, tables: Mapping[str, Sequence[str]], keys: Mapping[str, str | None]) -> None:
        """`tables` has each table's columns. `keys` has the split tables, each with its key if that is used."""
        self.parser = parser
        self.functions = Functions(parser)
        self.tables = tables
        self.keys = keys
        self.leaves = Leaves()

    def outermost(self, query: Node) -> Relation:
        return self.query(query, Context(), outermost=True)

    def query(self, query: Node, context: Context, outermost: bool = False) -> Relation:
        if query["type"] not in ("SELECT_NODE", "SET_OPERATION_NODE"):
            raise CannotSplitError(f"a query of kind {query['type'].removesuffix('_NODE')} is not supported")
        for each in query["modifiers"]:
            if each["type"] not in ("DISTINCT_MODIFIER", "ORDER_MODIFIER", "LIMIT_MODIFIER"):
                raise CannotSplitError(f"{each['type']} is not supported")
        for entry in query["cte_map"]["map"]:
            cte = self.query(entry["value"]["query_node"], replace(context, outer=None))
            definitions = [*context.definitions, entry]
            context = replace(context, ctes={**context.ctes, fold(entry["key"]): cte}, definitions=definitions)
        if query["type"] == "SELECT_NODE":
            relation, repeated = self.select(query, context)
        else:
            relation = self.set_operation(query, context)
            repeated = not relation.split
        if outermost:
            return relation
        if relation.unfinished:
            raise CannotSplitError(f"in a subquery, {next(iter(relation.unfinished.values()))}")
        if relation.split and modifier(query, "LIMIT"):
            raise CannotSplitError("a subquery has a LIMIT or an OFFSET, which counts the rows of all partitions")
        if repeated:
            self.require_repeatable(query)
        return relation

    def require_repeatable(self, query: Node) -> None:
        """Each task computes a whole relation for itself, and all must get the same rows."""
        distinct = modifier(query, "DISTINCT")
        choices = ["LIMIT"] if modifier(query, "LIMIT") else []
        choices += ["DISTINCT ON"] if distinct and distinct["distinct_on_targets"] else []
        for part in expressions(clauses(query)):
            ordered = self.functions.is_aggregate(part) and function_name(part) not in UNORDERED_AGGREGATES
            choices += [self.parser.show(part)] if ordered or part["class"] == "WINDOW" else []
        if choices:
            raise CannotSplitError(
                f"{choices[0]} over broadcast tables could choose other rows in each task. Compute that subquery "
                "first, and pass it as a table."
            )

    def set_operation(self, query: Node, context: Context) -> Relation:
        name = query["setop_type"]
        if name not in ("UNION", "EXCEPT", "INTERSECT"):
            raise CannotSplitError(f"{name} is not supported")
        arms = [self.query(child, context) for child in query["children"]]
        if len({arm.split for arm in arms}) > 1:
            raise CannotSplitError(f"{name} combines a split table with rows that every task has")
        keys = [min(column) for column in zip(*(arm.keys for arm in arms), strict=True)]
        if arms[0].split and Key.EXACT not in keys and not (name == "UNION" and query["setop_all"]):
            raise CannotSplitError(f"{name} compares rows that do not have the partition key in the same column")
        names = [output.name for output in arms[0].select.outputs]
        outputs = [Output(name, Column("", name or "", key), None) for name, key in zip(names, keys, strict=True)]
        select = SelectList(Scope(), outputs)
        self.check(clauses(query), select, context, Scope())
        return Relation(select, arms[0].split)

    def select(self, query: Node, context: Context) -> tuple[Relation, bool]:
        """The relation, and whether every task computes the same rows for it."""
        if query["sample"]:
            raise CannotSplitError("a sample is not supported")
        scope = self.table(query["from_table"], replace(context, outer=None))
        select = select_list(query["select_list"], scope)
        self.leaves.link(key_pairs(query["where_clause"], scope))

        filters = [part for part in conjuncts(query["where_clause"]) if not self.is_key_in(part, scope, context)]
        items = [output.expression for output in select.outputs]
        self.check([items, filters], select, context, scope)
        # In these clauses an alias may hide a column, so a subquery cannot be tied to one.
        self.check([query["group_expressions"], *clauses(query)[1:]], select, context, Scope())

        aggregates = self.functions.aggregates(clauses(query))
        if context.outer is not None:
            for part in expressions(aggregates):
                if part["class"] == "COLUMN_REF" and scope.resolve(part) is None:
                    raise CannotSplitError(
                        f"a subquery aggregates {self.parser.show(part)}, which is not its own column"
                    )
        if not scope.leaves or self.is_tied(query, select, context.outer):
            return Relation(select, split=False), not scope.leaves
        self.leaves.require_linked(scope.leaves)

        group_all = query["aggregate_handling"] == "FORCE_AGGREGATES"
        aggregated = bool(aggregates or group_all or query["group_sets"] or query["having"])
        return Relation(select, True, aggregated, self.unfinished(query, select, aggregated)), False

    def unfinished(self, query: Node, select: SelectList, aggregated: bool) -> dict[str, str]:
        def has_key(parts: Sequence[Node], by_position: bool = True) -> bool:
            return any(select.key(part, by_position) == Key.EXACT for part in parts)

        if len(query["group_sets"]) > 1:
            raise CannotSplitError("ROLLUP, CUBE and GROUPING SETS are not supported")
        reasons = {}
        selects_key = any(output.key == Key.EXACT for output in select.outputs)
        group_all = query["aggregate_handling"] == "FORCE_AGGREGATES"
        if aggregated and not (selects_key if group_all else has_key(query["group_expressions"])):
            reasons["GROUP"] = "the groups of an aggregate do not include the partition key"
        for part in expressions(clauses(query)):
            if part["class"] == "WINDOW" and not has_key(part["partitions"], by_position=False):
                reasons["WINDOW"] = f"the window of {self.parser.show(part)} is not partitioned by the partition key"
        if distinct := modifier(query, "DISTINCT"):
            targets = distinct["distinct_on_targets"]
            if targets and (reasons or not has_key(targets)):
                raise CannotSplitError("DISTINCT ON does not include the partition key")
            if not targets and not selects_key:
                reasons["DISTINCT"] = "the columns of a DISTINCT do not include the partition key"
        return reasons

    def check(self, tree: object, select: SelectList, context: Context, outer: Scope) -> None:
        """Checks the expressions in a tree. Its subqueries may be tied to the columns of `outer`."""
        for part in expressions(tree):
            self.functions.check(part)
            name = bare_name(part)
            if (
                name in SESSION_VALUES
                and not select.scope.has(name)
                and not any(
                    output.expression and output.expression["alias"] and output.expression is not part
                    for output in select.named(name)
                )
            ):
                raise varies(str(name))
            if part["class"] == "SUBQUERY" and self.subquery(part, context, outer).split:
                raise CannotSplitError(
                    f"{self.parser.show(part)} reads a split table, and its WHERE does not equate that table's "
                    "partition key with the outer query's"
                )

    def subquery(self, expression: Node, context: Context, outer: Scope) -> Relation:
        return self.query(expression["subquery"]["node"], replace(context, outer=outer))

    def is_key_in(self, condition: Node, scope: Scope, context: Context) -> bool:
        """Whether a filter is `key IN (SELECT key ...)`. A partition may turn its NULL to false, to the same effect."""
        if condition.get("subquery_type") != "ANY" or condition["comparison_type"] != "COMPARE_EQUAL":
            return False
        column = scope.resolve(condition["child"])
        if column is None or column.key == Key.NONE:
            return False
        return self.subquery(condition, context, scope).keys[0] != Key.NONE

    def is_tied(self, query: Node, select: SelectList, outer: Scope | None) -> bool:
        """Whether a subquery reads only rows with the key of the outer row, all of which are in that row's task."""
        scope, tied = select.scope, set()
        for a, b, needed in equalities(query["where_clause"]):
            for ours, theirs in ((a, b), (b, a)):
                first = fold(theirs.get("column_names", [""])[0])
                column = scope.resolve(ours)
                is_outer = not scope.has(first) and not select.named(first)
                if outer and is_outer and are_keys((column, outer.resolve(theirs)), needed):
                    assert column and column.leaf is not None
                    tied.add(column.leaf)
        return self.leaves.sets_of(tied) == self.leaves.sets_of(scope.leaves)

    def table(self, table: Node, context: Context) -> Scope:
        kind = table["type"]
        if table["sample"] or table.get("at_clause"):
            raise CannotSplitError("a sample or an AT clause is not supported")
        if kind == "EMPTY":
            return Scope()
        if kind == "JOIN":
            left, right = self.table(table["left"], context), self.table(table["right"], context)
            both = Scope([*left.columns, *right.columns])
            self.check(table["condition"], SelectList(both, ()), context, both)
            return self.leaves.join(table, left, right)

        name = fold(table["alias"] or table.get("table_name", ""))
        keys = self.leaf_keys(table, context)
        names = self.column_names(table, context)
        if keys is None:
            return Scope([Column(name, column) for column in names])
        leaf = self.leaves.add(name or "a subquery")
        columns = [Column(name, column, key, leaf) for column, key in zip(names, keys, strict=True)]
        return Scope(columns, frozenset([leaf]))

    def leaf_keys(self, table: Node, context: Context) -> list[Key] | None:
        """What each column of a split leaf is. None if the leaf is whole."""
        kind = table["type"]
        if kind == "SUBQUERY":
            relation = self.query(table["subquery"]["node"], context)
        elif kind == "BASE_TABLE":
            name = fold(".".join(table["qualified_name"]["path"]))
            if len(table["qualified_name"]["path"]) > 1 or (name not in context.ctes and name not in self.tables):
                raise CannotSplitError(f"{name} is not one of the tables that were passed")
            if name not in context.ctes:
                if name not in self.keys:
                    return None
                return [Key.EXACT if column == self.keys[name] else Key.NONE for column in self.tables[name]]
            relation = context.ctes[name]
        elif kind == "EXPRESSION_LIST" or (
            kind == "TABLE_FUNCTION" and function_name(table["function"]) in ROW_GENERATORS
        ):
            self.check(table.get("values") or table["function"]["arguments"], SelectList(Scope(), ()), context, Scope())
            return None
        else:
            what = self.parser.show(table["function"]) if kind == "TABLE_FUNCTION" else kind
            raise CannotSplitError(f"{what} is not supported in FROM. Pass its rows as a table.")
        return relation.keys if relation.split else None

    def column_names(self, table: Node, context: Context) -> list[str]:
        """DuckDB names a leaf's columns. It can do so only if the leaf refers to no other, so this refuses LATERAL."""
        everything = self.parser.parse("SELECT * FROM (SELECT 1)")
        query = {**everything, "from_table": table}
        for entry in reversed(context.definitions):
            inner = {**everything["from_table"], "subquery": {"node": query, "named_param_map": []}}
            query = {**everything, "cte_map": {"map": [entry]}, "from_table": inner}
        try:
            return [fold(name) for name in self.parser.bind(query).columns]
        except duckdb.BinderException as error:
            raise CannotSplitError("a subquery or function in FROM refers to a table outside it") from error


def clauses(query: Node) -> list[object]:
    """The parts of a query that are computed after grouping, with the select list first."""
    # ORDER BY ALL is parsed as a star, and computes nothing.
    modifiers = [
        [order for order in each["orders"] if not is_all(order["expression"])] if "orders" in each else each
        for each in query["modifiers"]
    ]
    return [query.get("select_list"), query.get("having"), query.get("qualify"), modifiers]


def is_all(expression: Node) -> bool:
    return expression["class"] == "STAR" and expression["columns"] and not expression["expr"]

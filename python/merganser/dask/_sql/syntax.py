"""DuckDB's syntax trees, as `json_serialize_sql` gives them: parsing, printing, walking and binding."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

Node = dict[str, Any]
Parameters = Mapping[str, object] | Sequence[object] | None


class CannotSplitError(ValueError):
    """The query is valid, but it cannot be shown to give the same answer when it runs on partitions."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)

    def __str__(self) -> str:
        return f"Cannot split this query: {self.args[0]}"


@dataclass(frozen=True)
class Statement:
    text: str
    parameters: dict[str, object]

    def on(self, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        return connection.sql(self.text, params=self.parameters or None)


class Parser:
    """Works on a connection in which each of the query's tables is an empty view."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, parameters: Parameters) -> None:
        self.connection = connection
        pairs = parameters.items() if isinstance(parameters, Mapping) else enumerate(parameters or (), start=1)
        self.parameters = {parameter_name(str(name)): value for name, value in pairs}

    def parse(self, text: str) -> Node:
        statements = self.connection.extract_statements(text)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise CannotSplitError("it must be one SELECT statement")
        tree = json.loads(self.call("json_serialize_sql", text))
        if tree["error"]:
            raise CannotSplitError(tree["error_message"])
        node: Node = tree["statements"][0]["node"]
        # Each stage has only some of the parameters, and only named ones may have gaps.
        for part in walk(node):
            if part.get("class") == "PARAMETER":
                part["identifier"] = parameter_name(part["identifier"])
        return node

    def expression(self, text: str) -> Node:
        node: Node = self.parse(f"SELECT {text}")["select_list"][0]
        return node

    def select(self, items: Sequence[Node]) -> Node:
        return {**self.parse("SELECT 1"), "select_list": list(items)}

    def text(self, query: Node) -> str:
        tree = {"error": False, "statements": [{"node": query, "named_param_map": []}]}
        return self.call("json_deserialize_sql", json.dumps(tree))

    def show(self, expression: Node) -> str:
        return self.text(self.select([{**expression, "alias": ""}])).removeprefix("SELECT ")

    def statement(self, query: Node) -> Statement:
        used = {part["identifier"] for part in walk(query) if part.get("class") == "PARAMETER"}
        return Statement(self.text(query), {name: self.parameters[name] for name in used})

    def bind(self, query: Node) -> duckdb.DuckDBPyRelation:
        return self.statement(query).on(self.connection)

    def call(self, function: str, argument: str) -> str:
        return str(self.connection.execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0])


def parameter_name(identifier: str) -> str:
    return f"p{identifier}" if identifier.isdigit() else identifier.lower()


def fold(name: str) -> str:
    """DuckDB ignores the case of ASCII letters in names, and of no others."""
    return name.encode().lower().decode()


def walk(value: Any) -> Iterator[Node]:
    """Every node of a tree, subqueries included."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from walk(child)


def expressions(value: Any, enter: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """The expressions in a tree, but not those in subqueries, or below one that `enter` turns down."""
    if isinstance(value, list):
        for child in value:
            yield from expressions(child, enter)
    elif isinstance(value, dict):
        if "class" in value:
            yield value
            if not enter(value):
                return
        yield from expressions([child for field, child in value.items() if field != "subquery"], enter)


def substitute(value: Any, replace: Callable[[Node], Node | None]) -> Any:
    """A copy of a tree in which each outermost expression for which `replace` gives a node is that node."""
    if isinstance(value, list):
        return [substitute(child, replace) for child in value]
    if not isinstance(value, dict):
        return value
    if "class" in value and (replacement := replace(value)) is not None:
        return {**replacement, "alias": value["alias"]}
    return {field: substitute(child, replace) for field, child in value.items()}


def conjuncts(condition: Node | None) -> list[Node]:
    if condition is None:
        return []
    if condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition]


def bare_name(expression: Node) -> str | None:
    """The name in a reference that has no table before it."""
    names = expression.get("column_names", ())
    return fold(names[0]) if len(names) == 1 else None


def position(expression: Node) -> int | None:
    """The column, counted from 0, that a number stands for in GROUP BY or ORDER BY."""
    if expression["class"] == "CONSTANT" and expression["literal"]["kind"] == "INTEGER":
        return int(expression["literal"]["text"]) - 1
    return None


def modifier(query: Node, kind: str) -> Node | None:
    return next((each for each in query["modifiers"] if each["type"] == f"{kind}_MODIFIER"), None)

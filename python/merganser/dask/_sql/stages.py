"""Cuts a query into stages. The first reads the tables, and each other reads the one before it, as `previous`.

    the query, or its partial aggregates  ->  merge the groups  ->  DISTINCT  ->  ORDER BY and LIMIT
    on each partition                         by group              by row        in one task

Only the stages that the query needs are made.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import duckdb

from .._resources import cursor
from .ordering import Ordering
from .partials import Partials
from .proof import Relation
from .syntax import CannotSplitError, Node, Parser, Statement, expressions, modifier
from .views import Schema, define_view


@dataclass(frozen=True)
class Stage:
    statement: Statement
    # Its columns are named c0, c1 and so on.
    schema: Schema
    # Rows of the stage before must meet in a task if they agree in this many leading columns. With 0, all must.
    grouped_by: int = 0


def plan_stages(parser: Parser, query: Node, relation: Relation) -> list[Stage]:
    stages: list[Stage] = []

    def add(statement: Statement, grouped_by: int = 0) -> None:
        # A later stage is bound on a connection of its own, where `previous` cannot replace a table of that name.
        with cursor() as later:
            if stages:
                define_view(later, "previous", stages[-1].schema, [])
            types = [str(kind) for kind in statement.on(later if stages else parser.connection).types]
        stages.append(Stage(statement, {f"c{number}": kind for number, kind in enumerate(types)}, grouped_by))

    if not relation.split:
        add(parser.statement(query))
        return stages

    ordering = Ordering(parser, query, relation.select)
    distinct = modifier(query, "DISTINCT")
    distinct_on = bool(distinct and distinct["distinct_on_targets"])
    if ordering.extra and (query["type"] != "SELECT_NODE" or (distinct and not distinct_on)):
        raise CannotSplitError("with DISTINCT or a set operation, ORDER BY may use only the columns of the result")
    unfinished = relation.unfinished
    merging = relation.aggregated and ("GROUP" in unfinished or "WINDOW" in unfinished)
    if "WINDOW" in unfinished and not merging:
        raise CannotSplitError(unfinished["WINDOW"])

    try:
        if merging:
            partials = Partials(parser, query, relation.select)
            partial, merge = partials.queries(ordering.extra)
            add(parser.statement(partial))
            add(parser.statement(merge), 0 if has_window(merge) else partials.group_count)
        else:
            # ORDER BY chooses the row that DISTINCT ON keeps, so there it stays.
            dropped = ("LIMIT_MODIFIER",) if distinct_on else ("LIMIT_MODIFIER", "ORDER_MODIFIER")
            local = {**query, "modifiers": [each for each in query["modifiers"] if each["type"] not in dropped]}
            if ordering.extra:
                local["select_list"] = [*query["select_list"], *ordering.extra]
            add(parser.statement(local))
        if distinct and (merging or "DISTINCT" in unfinished):
            add(Statement("SELECT DISTINCT * FROM previous", {}), len(stages[-1].schema))
        if ordering.needed:
            stages[-1] = keep_candidates(stages[-1], ordering)
            columns = list(stages[-1].schema)[: len(relation.select.outputs)]
            add(Statement(f"SELECT {', '.join(columns)} FROM previous{ordering.final()}", {}))
    except duckdb.BinderException as error:
        raise CannotSplitError(f"DuckDB does not accept it in stages ({error})") from error
    return stages


def keep_candidates(stage: Stage, ordering: Ordering) -> Stage:
    if not ordering.candidates():
        return stage
    text = f"FROM ({stage.statement.text}) AS stage({', '.join(stage.schema)}){ordering.candidates()}"
    return replace(stage, statement=replace(stage.statement, text=text))


def has_window(query: Node) -> bool:
    return any(part["class"] == "WINDOW" for part in expressions([query["select_list"], query["qualify"]]))


def check_types(stages: Sequence[Stage], expected: Sequence[str]) -> None:
    found = list(stages[-1].schema.values())
    if found != list(expected):
        raise CannotSplitError(f"in stages it would give the types {found}, and not {list(expected)}")

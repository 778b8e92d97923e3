"""Expressions of a given kind."""

import re
from collections.abc import Callable
from dataclasses import replace

from . import queries
from .draft import Draft, Scope
from .templates import FUNCTIONS, OPERATORS
from .values import LOOSE, TYPES, WORDS, constant, nullable, pair

PLACE = re.compile(r"\$([a-z_]+)")


def filled(draft: Draft, form: str, kind: str, operand: Callable[[str], str]) -> str:
    """`operand` is asked for whatever is no word."""
    some = draft.kind()

    def fill(place: re.Match[str]) -> str:
        name = place[1]
        if name in WORDS:
            return draft.pick(*WORDS[name].split("|"))
        if name == "constant":
            return constant(draft.chance, some)
        if name == "direction":
            return draft.direction()
        return operand({"same": kind, "some": some}.get(name, name))

    return PLACE.sub(fill, form)


def leaf(draft: Draft, scope: Scope, kind: str) -> str:
    own = [column.sql for column in scope.own if column.kind == kind]
    outer = [column.sql for column in scope.outer if column.kind == kind]
    if kind == "pair" and not own and draft.odds(0.9):
        return pair(leaf(draft, scope, "int"), leaf(draft, scope, "text"))
    if outer and draft.odds(0.25):
        return draft.pick(*outer)
    if own and draft.odds(0.8):
        return draft.pick(*own)
    return nullable(draft.chance, kind, 0.06)


def expression(draft: Draft, scope: Scope, kind: str, height: int) -> str:
    if height <= 0 or draft.odds(0.15):
        return leaf(draft, scope, kind)
    if scope.depth > 0 and kind not in LOOSE and draft.odds(0.3 if kind == "bool" else 0.15):
        return subquery(draft, scope, kind)
    functions = FUNCTIONS[kind, draft.is_portable]
    forms = functions if functions and draft.odds(0.35) else OPERATORS[kind, draft.is_portable]

    def operand(wanted: str) -> str:
        return expression(draft, scope, wanted, height - draft.chance.choice([1, 1, 2]))

    return f"({filled(draft, draft.pick(*forms), kind, operand)})"


def varying(draft: Draft, scope: Scope, kind: str) -> str:
    """It names a column of the query's own, as keys and the arguments of aggregates must."""
    for _ in range(3):
        sql = expression(draft, replace(scope, depth=0), kind, draft.chance.choice([0, 0, 0, 1]))
        if any(column.sql in sql for column in scope.own):
            return sql
    tested = draft.chance.choice(scope.own).sql
    return f"(case when {tested} is null then {constant(draft.chance, kind)} else {constant(draft.chance, kind)} end)"


def key_kind(draft: Draft, scope: Scope) -> str:
    """Mostly one that a column has."""
    kind = draft.kind()
    kinds = [column.kind for column in scope.own if column.kind in TYPES]
    return kind if kind in [*kinds, "pair"] or not kinds else draft.pick(*kinds)


def link(draft: Draft, ours: Scope, theirs: Scope) -> str:
    """A comparison of one side's columns with the other's."""
    kind = "int" if draft.odds(0.35) else key_kind(draft, ours)
    operator = draft.pick("=", "=", "=", "=", "=", "is not distinct from", "<", ">=", "<>")
    return f"({varying(draft, ours, kind)} {operator} {varying(draft, theirs, kind)})"


def subquery(draft: Draft, scope: Scope, kind: str) -> str:
    inner = scope.for_subquery()
    if kind != "bool" or draft.odds(0.1):
        return f"({queries.one_row(draft, inner, kind)})"
    if draft.odds(0.35):
        return f"({draft.pick('', 'not ')}exists ({queries.query(draft, inner, ['int']).sql}))"
    kinds = [draft.kind(), draft.kind()] if draft.odds(0.06) else [draft.kind()]
    sought = ", ".join(expression(draft, replace(scope, depth=0), each, draft.chance.randrange(2)) for each in kinds)
    test = draft.pick("in", "in", "not in")
    if len(kinds) == 1 and draft.odds(0.35):
        test = f"{draft.pick('=', '<>', '<', '>=')} {draft.pick('any', 'all')}"
    return f"(({sought}) {test} ({queries.query(draft, inner, kinds).sql}))"

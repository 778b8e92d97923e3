"""Whole queries. Their columns are `c0`, `c1` and so on, and any order that they have leaves no tie that shows."""

from dataclasses import dataclass, replace
from random import Random

from . import aggregates, expressions, sources
from .draft import Column, Draft, Scope
from .values import LOOSE, constant

SHARE_PORTABLE = 0.5
SHARE_LARGE = 0.02
# A set operation widens these.
NARROWER = {"dec": "int", "ts": "date", "tz": "ts"}


@dataclass(frozen=True)
class Query:
    sql: str
    is_ordered: bool = False


@dataclass(frozen=True)
class Statement:
    sql: str
    # As in the head of its record.
    letters: str
    is_ordered: bool
    is_portable: bool


def where(draft: Draft, scope: Scope, source: "sources.Source") -> str:
    tests = [" and ".join(source.tests)] if source.tests else []
    if scope.outer and draft.odds(0.65):
        tests.append(expressions.link(draft, replace(scope, outer=[]), Scope(scope.outer, [], 0)))
    if scope.depth > 0 and draft.odds(0.2):
        tests.append(expressions.subquery(draft, scope, "bool"))
    if draft.odds(0.1):
        # What the optimizer then knows of a column may not hold further on.
        column = draft.chance.choice(scope.own)
        tests.append(f"{column.sql} = {constant(draft.chance, column.kind)}")
    if draft.odds(0.25):
        tests.append(expressions.expression(draft, scope, "bool", draft.chance.randint(1, 2)))
    return f" where {draft.pick(' and ', ' and ', ' and ', ' or ').join(tests)}" if tests else ""


def grouped(draft: Draft, scope: Scope, kinds: list[str]) -> tuple[str, Scope]:
    """The clauses, and what can be named after them."""
    plain = {column.sql for column in scope.own if column.is_plain}
    by_sql = {}
    for _ in range(draft.chance.choice([0, 1, 1, 1, 2, 2])):
        kind = draft.pick(*kinds)
        kind = expressions.key_kind(draft, scope) if kind in LOOSE or draft.odds(0.4) else kind
        by_sql[expressions.varying(draft, replace(scope, outer=[]), kind)] = kind
    keys = [Column(sql, kind, sql in plain) for sql, kind in by_sql.items()]
    columns = keys + [aggregates.aggregate(draft, scope, kind) for kind in [*kinds, "int"]]
    listed = ", ".join(by_sql)
    clauses = f" group by {listed}" if keys else ""
    identity = keys or None
    if keys and draft.odds(0.2):
        sets = draft.pick(
            "rollup ({0})", "cube ({0})", "grouping sets (({0}), ({1}), ())", "grouping sets (({0}), ({1}))"
        )
        clauses = " group by " + sets.format(listed, keys[0].sql)
        columns.append(Column(f"grouping({listed})", "int", is_plain=False))
        identity = None
    after = Scope(columns, scope.outer, scope.depth, identity)
    if not keys:
        # Without it, a query whose items happen to have no aggregate would not be grouped.
        clauses = f" having count(*) >= {draft.pick('0', '0', '0', '2')}"
    elif draft.odds(0.25):
        clauses += f" having {expressions.expression(draft, after, 'bool', 1)}"
    return clauses, after


def item(draft: Draft, scope: Scope, kind: str) -> str:
    return expressions.expression(draft, scope, kind, draft.chance.choice([0, 0, 0, 1, 1, 2]))


def select(draft: Draft, scope: Scope, kinds: list[str]) -> Query:
    source = sources.source(draft, scope)
    scope = replace(scope, own=source.columns, identity=source.identity)
    clauses = where(draft, scope, source)
    if draft.odds(0.3):
        grouping, scope = grouped(draft, scope, kinds)
        clauses += grouping
    items = [item(draft, scope, kind) for kind in kinds]
    if draft.odds(0.22):
        for at in {draft.chance.randrange(len(kinds)) for _ in range(2)}:
            items[at] = aggregates.window(draft, scope, kinds[at]).sql
        if draft.duckdb_odds(0.25):
            clauses += f" qualify {aggregates.window(draft, scope, 'int').sql} {draft.pick('=', '<=', '>')} 2"
    elif kinds[0] in ("int", "text") and draft.duckdb_odds(0.04):
        items[0] = f"unnest({item(draft, scope, kinds[0] + 's')})"
        scope = replace(scope, identity=None)
    listed = ", ".join(f"{sql} as c{at}" for at, sql in enumerate(items))
    rest = f"{listed} from {source.sql}{clauses}"
    positions = [str(at + 1) for at in range(len(kinds))]
    if any(kind in LOOSE for kind in kinds) or draft.odds(0.65):
        return Query(f"select {rest}")
    if draft.odds(0.3):
        return Query(f"select distinct {rest}")
    draft.chance.shuffle(positions)
    if draft.odds(0.15):
        return Query(
            f"select distinct on (c{int(positions[0]) - 1}) {rest} {aggregates.ordered(draft, positions)}", True
        )
    keys = aggregates.keys(draft, scope, [0, 0, 1])
    if scope.depth > 0 and draft.odds(0.1):
        keys.append(expressions.subquery(draft, scope, draft.kind()))
    keys += [column.sql for column in scope.identity] if scope.identity and draft.odds(0.5) else positions
    return Query(f"select {rest} {aggregates.ordered(draft, keys)}{limit(draft)}", is_ordered=True)


def limit(draft: Draft) -> str:
    return draft.pick(
        "",
        "",
        " limit 1",
        " limit 2",
        " limit 3",
        " limit 3 offset 1",
        " offset 2",
        " limit 5",
        " limit 1 offset 2",
        " limit 4" if draft.odds(0.7) else " limit 0",
    )


def friendly(draft: Draft, scope: Scope, kinds: list[str]) -> Query:
    """With DuckDB's short forms: `FROM` first, aliases that are used again, `GROUP BY ALL` and `ORDER BY ALL`."""
    source = sources.source(draft, scope)
    scope = replace(scope, own=source.columns, depth=0)
    items = [expressions.varying(draft, scope, kinds[0])]
    alias = f"k{draft.alias()}"
    first = Scope([Column(alias, kinds[0], is_plain=False)], [], 0)
    is_grouped = draft.odds(0.5)
    for kind in kinds[1:]:
        items.append(
            aggregates.aggregate(draft, scope, kind).sql if is_grouped else expressions.varying(draft, first, kind)
        )
    listed = ", ".join(f"{sql} as {alias if at == 0 else f'c{at}'}" for at, sql in enumerate(items))
    test = f" where {expressions.varying(draft, first, 'bool')}" if draft.odds(0.4) else ""
    rest = f"{test}{' group by all' if is_grouped else ''} order by all{draft.direction()}{limit(draft)}"
    return Query(f"select * rename ({alias} as c0) from (from {source.sql} select {listed}{rest})", is_ordered=True)


def with_own_cte(draft: Draft, scope: Scope, kinds: list[str]) -> Query:
    """It may name the columns of the outer query."""
    outer_ctes = dict(draft.ctes)
    name = f"w{draft.alias()}"
    own_kinds = ["int", draft.kind()]
    definition = select(draft, replace(scope, depth=0), own_kinds).sql
    draft.ctes[name] = own_kinds
    found = select(draft, scope, kinds)
    draft.ctes = outer_ctes
    return replace(found, sql=f"select * from (with {name} as ({definition}) {found.sql}) as {draft.alias()}")


def query(draft: Draft, scope: Scope, kinds: list[str]) -> Query:
    if not any(kind in LOOSE for kind in kinds) and draft.duckdb_odds(0.05):
        return friendly(draft, scope, kinds)
    if draft.odds(0.03):
        return replace(with_own_cte(draft, scope, kinds), is_ordered=False)

    if any(kind in LOOSE for kind in kinds) or draft.odds(0.9):
        return select(draft, scope, kinds)
    inner = replace(scope, depth=scope.depth - 1)
    narrower = [NARROWER.get(kind, kind) if draft.odds(0.2) else kind for kind in kinds]

    sql = f"({select(draft, inner, kinds).sql})"
    for _ in range(draft.chance.choice([1, 1, 1, 2])):
        operator = draft.pick("union", "union", "intersect", "except") + draft.pick("", " all")
        by_name = " by name" if "union" in operator and draft.duckdb_odds(0.15) else ""
        sql += f" {operator}{by_name} ({select(draft, inner, narrower).sql})"
    if draft.odds(0.7):
        return Query(sql)
    order = aggregates.ordered(draft, [str(at + 1) for at in range(len(kinds))])
    return Query(f"{sql} {order}{limit(draft)}", is_ordered=True)


def counted(draft: Draft, scope: Scope) -> str:
    """Without an order, only the number of rows that a limit leaves is determined."""
    rows = query(draft, scope, draft.kinds(2)).sql
    return f"select count(*) from (select * from ({rows}) as {draft.alias()}{limit(draft)}) as {draft.alias()}"


def one_row(draft: Draft, scope: Scope, kind: str) -> str:
    """A query with one column, and no more than one row."""
    if kind == "int" and draft.odds(0.15):
        return counted(draft, scope)
    if draft.odds(0.08):
        return f"select {expressions.expression(draft, scope, kind, 1)}"
    source = sources.source(draft, scope)
    scope = replace(scope, own=source.columns, identity=source.identity)
    rest = f"from {source.sql}{where(draft, scope, source)}"
    if draft.odds(0.35):
        order = aggregates.ordered(draft, [*aggregates.keys(draft, scope, [0, 1]), "1"])
        return f"select {item(draft, scope, kind)} {rest} {order} limit 1{draft.pick('', '', ' offset 1')}"
    measure = aggregates.aggregate(draft, scope, kind).sql
    if draft.odds(0.2):
        measure = f"coalesce({measure}, {expressions.leaf(draft, replace(scope, own=[]), kind)})"
    return f"select {measure} {rest}{draft.pick('', '', '', ' having count(*) > 1', ' having count(*) = 0')}"


def ctes(draft: Draft) -> str:
    definitions: list[str] = []
    for _ in range(draft.chance.choice([1, 1, 2])):
        kinds = ["int", *draft.kinds(2)]
        sql = query(draft, Scope([], [], 0), kinds).sql
        name = f"w{len(definitions)}"
        if draft.odds(0.15):
            carried = "".join(f", c{at}" for at in range(1, len(kinds)))
            first = f"select (c0 % 4)::bigint as c0{carried} from ({sql}) as seed"
            sql = f"{first} {draft.pick('union', 'union all')} select c0 + 1{carried} from {name} where c0 < 2"
        definitions.append(f"{name} as ({sql})")
        draft.ctes[name] = kinds
    return f"with recursive {', '.join(definitions)} "


def plain(draft: Draft, kinds: list[str]) -> Query:
    """Just expressions."""
    table = sources.table(draft)
    scope = Scope(table.columns, [], 0)
    items = [expressions.expression(draft, scope, kind, draft.chance.choice([1, 2, 2, 3])) for kind in kinds]
    return Query(f"select {', '.join(items)} from {table.sql}")


def shortcut(draft: Draft, kind: str) -> Query:
    """A plain shape for which DataFusion has a faster way."""
    draft.wants_large = draft.odds(0.15)
    source = sources.source(draft, Scope([], [], draft.chance.choice([0, 0, 1])))
    scope = Scope(source.columns, [], 0, source.identity)
    rows = f"from {source.sql}{where(draft, scope, source) if source.tests or draft.odds(0.3) else ''}"
    value = expressions.varying(draft, scope, kind)
    extreme = f"{draft.pick('min', 'max')}({value})"
    key = aggregates.keys(draft, scope, [1])[0]
    top = f"order by 1{draft.direction()} limit {draft.pick('1', '2', '3', '2 offset 1', '7')}"
    shapes = [f"select {extreme} {rows}", f"select {extreme} {rows} group by {key} {top}"]
    shapes += [f"select distinct {value} {rows} {top}", f"select {value} {rows} {top}"]
    if scope.identity:
        call = aggregates.window(draft, scope, kind).sql
        shapes += [f"select {call} {rows} order by {', '.join(column.sql for column in scope.identity)} limit 3"]
        shapes += [f"select {call} {rows} {top}"]
    return Query(draft.pick(*shapes), is_ordered=True)


def nested(draft: Draft, kinds: list[str]) -> Query:
    start = ctes(draft) if draft.odds(0.08) else ""
    found = query(draft, Scope([], [], draft.chance.choice([0, 0, 1, 1, 1, 1, 1, 1, 2])), kinds)
    return replace(found, sql=start + found.sql)


def statement(chance: Random) -> Statement:
    draft = Draft(chance, is_portable=chance.random() < SHARE_PORTABLE)
    kinds = draft.kinds(3)
    if draft.odds(SHARE_LARGE):
        draft.wants_large = True
        sql, kinds = aggregates.digest(query(draft, Scope([], [], chance.randrange(2)), kinds).sql, kinds)
        found = Query(sql)
    elif draft.odds(0.1):
        kinds = kinds[:1]
        found = shortcut(draft, kinds[0])
    else:
        kinds += [draft.pick("real", "real", "length")] if draft.odds(0.2) else []
        found = plain(draft, kinds) if draft.odds(0.3) else nested(draft, kinds)
    letters = "".join("R" if kind in ("float", "real") else "T" for kind in kinds)
    return Statement(found.sql, letters, found.is_ordered, draft.is_portable)

"""What stands in a `FROM`."""

from dataclasses import dataclass, replace

from . import expressions, queries, tables
from .draft import Column, Draft, Scope
from .values import LISTS, nullable


@dataclass(frozen=True)
class Source:
    sql: str
    columns: list[Column]
    # Never null, so that they still tell rows apart after an outer join.
    identity: list[Column] | None = None
    table_alias: str | None = None
    # For the `WHERE`.
    tests: tuple[str, ...] = ()


def named(draft: Draft, sql: str, kinds: list[str]) -> Source:
    alias = draft.alias()
    names = [f"c{at}" for at in range(len(kinds))]
    columns = [Column(f"{alias}.{name}", kind) for name, kind in zip(names, kinds, strict=True)]
    return Source(f"{sql} as {alias}({', '.join(names)})", columns)


def table(draft: Draft) -> Source:
    name = tables.LARGE if draft.wants_large else draft.pick(*tables.SMALL)
    draft.wants_large = False
    alias = draft.alias()
    identity = Column(f"{alias}.id", "int")
    kept = {name: kind for name, kind in tables.COLUMNS.items() if not (draft.is_portable and kind in LISTS)}
    columns = [Column(f"{alias}.{name}", kind) for name, kind in kept.items()]
    return Source(f"{name} as {alias}", [identity, *columns], [identity], alias)


def derived(draft: Draft, scope: Scope) -> Source:
    kinds = ["int", *draft.kinds(2)]
    sql = queries.query(draft, replace(scope, depth=scope.depth - 1), kinds).sql
    if draft.odds(0.8):
        return named(draft, f"({sql})", kinds)
    order = ", ".join(f"c{at}" for at in range(len(kinds)))
    numbered = f"(select *, row_number() over (order by {order}) from ({sql}) as {draft.alias()})"
    source = named(draft, numbered, [*kinds, "int"])
    return replace(source, identity=source.columns[-1:])


def constants(draft: Draft) -> Source:
    kinds = draft.kinds(3)
    rows = [", ".join(nullable(draft.chance, kind, 0.2) for kind in kinds) for _ in range(draft.chance.randint(1, 4))]
    return named(draft, f"(values {', '.join(f'({row})' for row in rows)})", kinds)


def pivot(draft: Draft) -> Source:
    kind = draft.kind()
    if draft.odds(0.5):
        rows = queries.query(draft, Scope([], [], 0), [draft.kind(), kind, kind]).sql
        nulls = draft.pick("", "include nulls")
        unpivoted = f"({rows}) unpivot {nulls} (v for k in (c1, c2))"
        return named(draft, f"(select k, v from {unpivoted})", ["text", kind])
    rows = queries.query(draft, Scope([], [], 0), [kind, "int", "int"]).sql
    measure = draft.pick("sum(c2)", "count(*)", "max(c2)", "count(distinct c2)")
    return named(draft, f"(pivot ({rows}) on c1 in (1, 2) using {measure} group by c0)", [kind, "int", "int"])


def single(draft: Draft, scope: Scope) -> Source:
    if draft.ctes and draft.odds(0.6):
        name = draft.pick(*draft.ctes)
        return named(draft, name, draft.ctes[name])
    if scope.depth > 0 and draft.odds(0.3):
        return pivot(draft) if draft.duckdb_odds(0.15) else derived(draft, scope)
    return constants(draft) if draft.odds(0.04) else table(draft)


def condition(draft: Draft, scope: Scope, left: Source, right: Source) -> str:
    both = replace(scope, own=left.columns + right.columns)
    if draft.odds(0.1):
        return expressions.expression(draft, both, "bool", 2)
    ours, theirs = (Scope(side.columns, [], 0) for side in (left, right))
    tests = [expressions.link(draft, ours, theirs) for _ in range(draft.chance.choice([1, 1, 1, 2]))]
    if draft.odds(0.15):
        column = draft.chance.choice(both.own)
        tests.append(f"{column.sql} = {nullable(draft.chance, column.kind, 0)}")
    if draft.odds(0.3):
        tests.append(expressions.expression(draft, both, "bool", 1))
    return draft.pick(" and ", " and ", " and ", " or ").join(tests)


def lateral(draft: Draft, scope: Scope, left: Source) -> Source:
    inner = Scope([], scope.outer + left.columns, max(scope.depth, 1))
    if draft.duckdb_odds(0.3):
        kind = draft.pick(*LISTS)
        items = expressions.leaf(draft, Scope(left.columns, [], 0), kind)
        right = named(draft, f"unnest({items})", [kind.removesuffix("s")])
    else:
        right = derived(draft, inner)
    test = expressions.link(draft, Scope(left.columns, [], 0), Scope(right.columns, [], 0))
    joins = [f"cross join lateral {right.sql}", f"left join lateral {right.sql} on true"] * 2
    joins.append(f"{draft.pick('inner', 'left')} join lateral {right.sql} on {test}")
    return Source(f"{left.sql} {draft.pick(*joins)}", left.columns + right.columns)


def asof(draft: Draft, left: Source) -> Source:
    """No two rows on the right have the same key and time."""
    kinds = [draft.pick("int", "bool", "text"), draft.pick("int", "date", "ts", "dec", "float")]
    rows = queries.query(draft, Scope([], [], 0), kinds).sql
    is_keyed = draft.odds(0.5)
    key = "c0" if is_keyed else "min(c0)"
    right = named(draft, f"(select {key}, c1, count(*) from ({rows}) group by all)", [*kinds, "int"])
    ours = [expressions.varying(draft, Scope(left.columns, [], 0), kind) for kind in kinds]
    tests = [f"{ours[0]} = {right.columns[0].sql}"] if is_keyed else []
    tests.append(f"{ours[1]} {draft.pick('>=', '>', '<=', '<')} {right.columns[1].sql}")
    sql = f"{left.sql} asof {draft.pick('', 'left ')}join {right.sql} on {' and '.join(tests)}"
    return Source(sql, left.columns + right.columns, left.identity)


def using(draft: Draft, left: Source) -> Source:
    right = table(draft)
    names = draft.chance.sample([name for name, kind in tables.COLUMNS.items() if kind not in LISTS], 2)
    names = names[: draft.chance.choice([1, 1, 2])]
    shared = [Column(name, tables.COLUMNS[name], is_plain=False) for name in names]
    sql = f"{left.sql} {draft.pick('inner', 'left', 'right', 'full')} join {right.sql} using ({', '.join(names)})"
    return Source(sql, left.columns + right.columns + shared * 3, [left.columns[0], right.columns[0]])


def joined(draft: Draft, scope: Scope, left: Source) -> Source:
    if draft.odds(0.12):
        return lateral(draft, scope, left)
    if draft.duckdb_odds(0.1):
        return asof(draft, left)
    right = single(draft, scope)
    if draft.duckdb_odds(0.2):
        test = condition(draft, Scope([], [], 0), left, right)
        return Source(
            f"{left.sql} {draft.pick('semi', 'anti')} join {right.sql} on {test}", left.columns, left.identity
        )
    how = draft.pick("inner", "inner", "inner", "left", "left", "left", "right", "full", "cross")
    test = condition(draft, scope if how == "inner" or draft.odds(0.25) else Scope([], [], 0), left, right)
    sql = f"{left.sql} {how} join {right.sql}" + ("" if how == "cross" else f" on {test}")
    identity = left.identity + right.identity if left.identity and right.identity else None
    return Source(sql, left.columns + right.columns, identity)


def listed(draft: Draft, first: Source) -> Source:
    """Tables between commas, which only the `WHERE` joins."""
    parts = [first, table(draft), table(draft)]
    scopes = [Scope(part.columns, [], 0) for part in parts]
    tests = tuple(expressions.link(draft, scope, scopes[2]) for scope in scopes[:2])
    columns = [column for part in parts for column in part.columns]
    return Source(", ".join(part.sql for part in parts), columns, tests=tests)


def source(draft: Draft, scope: Scope) -> Source:
    found = single(draft, scope)
    if found.table_alias and draft.odds(0.04):
        return using(draft, found)
    if scope.depth > 0 and draft.odds(0.03):
        return listed(draft, found)
    for _ in range(draft.chance.choice([0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2] if scope.depth > 0 else [0] * 6 + [1])):
        found = joined(draft, scope, found)
    return found

"""Calls of aggregates and of window functions."""

from dataclasses import replace

from . import expressions
from .draft import Column, Draft, Scope
from .templates import AGGREGATES, WINDOWS
from .values import LOOSE

DISTANCES = {
    "int": ["0", "1", "2", "5"],
    "dec": ["0.5", "1", "1.01"],
    "float": ["0.5", "1", "100"],
    "date": ["interval '1 day'", "interval '36 hours'", "interval '1 month'"],
    "ts": ["interval '1 second'", "interval '1 day'", "interval '1 month'"],
    "tz": ["interval '2 hours'", "interval '1 day'"],
}


def call(draft: Draft, scope: Scope, kind: str, is_over_frames: bool) -> str:
    forms = AGGREGATES[kind, draft.is_portable]
    if scope.identity is None or len(scope.identity) != 1:
        forms = [form for form in forms if "$id" not in form]
    if is_over_frames:
        forms = [form for form in forms if "order by" not in form or ("within" not in form and not draft.is_portable)]
    form = draft.pick(*forms)
    if is_over_frames and draft.is_portable:
        form = form.replace("$distinct", "").replace("distinct", "")
    operands: list[str] = []

    def operand(wanted: str) -> str:
        if wanted == "id" and scope.identity:
            return scope.identity[0].sql
        operands.append(operands[0] if wanted == "first" else expressions.varying(draft, scope, wanted))
        return operands[-1]

    sql = expressions.filled(draft, form, kind, operand)
    if draft.odds(0.8):
        return sql
    test = expressions.varying(draft, scope, "bool")
    if scope.depth > 0 and draft.odds(0.15):
        test += f" or {expressions.subquery(draft, scope, 'bool')}"
    return f"{sql} filter (where {test})"


def result(sql: str, kind: str) -> Column:
    """DuckDB's sums have 38 digits, and it drops places to unite them with other decimals."""
    is_wide = kind in ("int", "dec") and sql.startswith(("sum", "count_if"))
    return Column(
        f"({sql})::{'bigint' if kind == 'int' else 'decimal(18,4)'}" if is_wide else sql, kind, is_plain=False
    )


def aggregate(draft: Draft, scope: Scope, kind: str) -> Column:
    return result(call(draft, scope, kind, is_over_frames=False), kind)


def keys(draft: Draft, scope: Scope, counts: list[int]) -> list[str]:
    count = draft.chance.choice(counts)
    return [expressions.varying(draft, scope, expressions.key_kind(draft, scope)) for _ in range(count)]


def ordered(draft: Draft, order: list[str]) -> str:
    return "order by " + ", ".join(key + draft.direction() for key in order) if order else ""


def bounds(draft: Draft, units: str, distances: list[str]) -> str:
    places = ["unbounded preceding", "{} preceding", "current row", "{} following", "unbounded following"]
    places = [place for place in places if distances or "{}" not in place]
    start = draft.chance.randrange(len(places) - 1)
    end = draft.chance.randrange(max(start, 1), len(places))
    chosen = [draft.chance.randrange(len(distances) or 1) for _ in range(2)]
    if start == end and units != "rows":
        # DuckDB finds rows in some frames that end before they begin.
        chosen.sort(reverse="preceding" in places[start])
    first, last = (places[at].format((distances or [""])[far]) for at, far in zip((start, end), chosen, strict=True))
    return f"{units} between {first} and {last}"


def window(draft: Draft, scope: Scope, kind: str) -> Column:
    scope = replace(scope, own=[column for column in scope.own if column.kind not in LOOSE], depth=0)
    partition_keys = keys(draft, scope, [0, 0, 1, 1, 2])
    partition = f"partition by {', '.join(partition_keys)} " if partition_keys else ""
    peers = partition + ordered(draft, keys(draft, scope, [1, 1, 2]))
    rows = partition + ordered(draft, keys(draft, scope, [0, 1]) + [column.sql for column in scope.identity or []])
    row_frame = bounds(draft, "rows", ["0", "1", "1", "2", "3", "300"])
    parts = {"peers": peers, "rows": rows, "row_frame": row_frame if draft.odds(0.8) else ""}

    def operand(wanted: str) -> str:
        return parts[wanted] if wanted in parts else expressions.varying(draft, scope, wanted)

    forms = [form for form in WINDOWS[kind, draft.is_portable] if scope.identity or "$rows" not in form]
    if forms and draft.odds(0.45):
        return Column(expressions.filled(draft, draft.pick(*forms), kind, operand), kind, is_plain=False)
    measured = draft.pick(*DISTANCES)
    by_distance = ordered(draft, [expressions.varying(draft, scope, measured)])
    windows = [
        partition,
        peers,
        f"{peers} {bounds(draft, 'range', [])}",
        f"{peers} {bounds(draft, 'groups', ['0', '1', '2'])}",
        f"{partition}{by_distance} {bounds(draft, 'range', DISTANCES[measured])}",
        *([f"{rows} {row_frame}"] * 2 if scope.identity else []),
    ]
    return result(f"{call(draft, scope, kind, is_over_frames=True)} over ({draft.pick(*windows)})", kind)


def digest(sql: str, kinds: list[str]) -> tuple[str, list[str]]:
    """A query of one row that sums up one of many, and its kinds."""
    measures = {"count(*)": "int"}
    for at, kind in enumerate(kinds):
        measures |= {f"count(distinct c{at})": "int", f"count(c{at})": "int"}
        if kind in ("int", "dec", "float"):
            measures[f"sum(c{at})"] = kind
        elif kind != "bool":
            measures |= {f"min(c{at})": kind, f"max(c{at})": kind}
    return f"select {', '.join(measures)} from ({sql}) as whole", list(measures.values())

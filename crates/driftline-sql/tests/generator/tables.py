"""The statements that make a file's tables. All have the same columns, of which `id` is unique."""

from random import Random

from .values import TYPES, nullable

COLUMNS = {
    "i": "int",
    "j": "int",
    "n": "dec",
    "m": "dec",
    "f": "float",
    "s": "text",
    "u": "text",
    "b": "bool",
    "d": "date",
    "ts": "ts",
    "tz": "tz",
    "iv": "span",
    "tm": "time",
    "li": "ints",
    "ls": "texts",
}
OTHER_TYPES = {"j": "integer", "m": "decimal(12,4)"}
# `parts` and `large` are unions, so that their plans have several partitions.
SMALL = ["t1", "t1", "t1", "t2", "t2", "t2", "parts", "parts", "parts", "parts", "single", "nothing"]
LARGE = "large"


def typed(cells: list[str]) -> str:
    types = [OTHER_TYPES.get(name, TYPES[kind]) for name, kind in COLUMNS.items()]
    return ", ".join(f"({cell})::{ty} as {name}" for cell, ty, name in zip(cells, types, COLUMNS, strict=True))


def small(chance: Random, name: str, ids: range) -> str:
    columns = []
    for kind in COLUMNS.values():
        share_of_nulls = chance.choice([0, 0.2, 0.2, 0.4])
        choices = [nullable(chance, kind, share_of_nulls) for _ in range(chance.choice([3, 6, 12]))]
        columns.append([chance.choice(choices) for _ in ids])
    rows = ", ".join(f"({', '.join(row)})" for row in zip(map(str, ids), *columns, strict=True))
    source = f"(values {rows}) as v(id, {', '.join(COLUMNS)})"
    return f"create table {name} as select id::bigint as id, {typed(list(COLUMNS))} from {source}"


def large(chance: Random, name: str, ids: range) -> str:
    cells = []
    for kind in COLUMNS.values():
        count = chance.choice([3, 5, 7, 11])
        branches = " ".join(f"when {at} then {nullable(chance, kind, 0.15)}" for at in range(count))
        cells.append(f"case id * {chance.randrange(2, 500)} % 1009 % {count} {branches} end")
    cells[0] = f"nullif(id * 7919 % {len(ids) // 2}, 6)"
    source = f"generate_series({ids[0]}, {ids[-1]}) as g(id)"
    return f"create table {name} as select id::bigint as id, {typed(cells)} from {source}"


def statements(chance: Random, large_rows: int) -> list[str]:
    return [
        small(chance, "t1", range(1, chance.randrange(5, 10))),
        small(chance, "t2", range(2, chance.randrange(5, 9))),
        small(chance, "t3", range(10, 14)),
        small(chance, "single", range(1, 2)),
        "create table nothing as select * from t1 where id < 0",
        "create view parts as select * from t3 union all select * from t2 union all select * from single",
        large(chance, "early", range(1, large_rows // 8)),
        large(chance, "late", range(large_rows // 8, large_rows)),
        f"create view {LARGE} as select * from early union all select * from late",
    ]

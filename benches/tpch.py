"""The 22 TPC-H queries, and DuckDB's answers to them."""

import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")

Row = Sequence[object]


def queries() -> list[str]:
    lines = Path(__file__).with_suffix(".sql").read_text().splitlines()
    script = "\n".join(line for line in lines if not line.startswith("--"))
    return [query.strip() for query in script.split(";") if query.strip()]


def answer_file(folder: Path, number: int) -> Path:
    return folder / f"q{number}.parquet"


def answers(connection: "DuckDBPyConnection", scans: dict[str, str]) -> list[list[tuple[object, ...]]]:
    """`scans` says how to read each table."""
    for table, scan in scans.items():
        connection.execute(f"create view {table} as from {scan}")
    return [connection.execute(query).fetchall() for query in queries()]


def is_same(ours: Sequence[Row], theirs: Sequence[Row]) -> bool:
    """Rows that tie may come in any order, and DuckDB reads a CSV file's amounts as floats."""

    def rough(row: Row) -> list[str]:
        return [f"{value:.0f}" if isinstance(value, int | float | Decimal) else str(value).strip() for value in row]

    def is_close(our: object, their: object) -> bool:
        if isinstance(our, int | float | Decimal) and isinstance(their, int | float | Decimal):
            return math.isclose(our, their, rel_tol=1e-9)
        return our == their

    pairs = zip(sorted(ours, key=rough), sorted(theirs, key=rough), strict=False)
    return len(ours) == len(theirs) and all(all(map(is_close, our, their)) for our, their in pairs)

"""What is loaded, and by which peers."""

from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = HERE / "data"

LINEITEM_ROWS = 6_001_215
ORDERS_ROWS = 1_500_000
WORKBOOK_ROWS = 500_000
DRIFTING_FILES = 2_000

ENGINES = ("polars", "duckdb", "datafusion")


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    source: Path
    rows: int
    columns: int
    peers: tuple[str, ...]


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("lineitem", "`lineitem` at scale 1, CSV", DATA / "lineitem.csv", LINEITEM_ROWS, 16, ENGINES),
        # DuckDB's `union_by_name` takes about a minute here, and DataFusion matches CSV columns by position.
        Workload("drift", "`orders` in 2,000 CSV files, four layouts", DATA / "drift", ORDERS_ROWS, 9, ("polars",)),
        Workload("grouped", "The same, grouped by header for the peers", DATA / "drift", ORDERS_ROWS, 9, ENGINES),
        Workload("jsonl", "`orders` as JSON Lines", DATA / "orders.jsonl", ORDERS_ROWS, 9, ENGINES),
        Workload(
            "xlsx", "500,000 `orders` in a workbook", DATA / "orders.xlsx", WORKBOOK_ROWS, 9, ("polars", "calamine")
        ),
    )
}

"""What is loaded, and by which peers."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tpch

# A trial has a hundredth of the data. It shows that everything runs, and its figures mean nothing.
TRIAL = bool(os.environ.get("DRIFTLINE_BENCH_TRIAL"))
SHRINK = 100 if TRIAL else 1

HERE = Path(__file__).resolve().parent
DATA = HERE / "data" / "trial" if TRIAL else HERE / "data"

LINEITEM = DATA / "lineitem.csv"
LINEITEM_ROWS = 60_175 if TRIAL else 6_001_215
ORDERS_ROWS = 1_500_000 // SHRINK
WORKBOOK_ROWS = 300_000 // SHRINK
DRIFTING_FILES = 2_000 // SHRINK
SPARSE_ROWS = 500_000 // SHRINK
PROSE_ROWS = 400_000 // SHRINK
READINGS_ROWS = 3_000_000 // SHRINK
KNOWN_FILES = 100_000 // SHRINK
SMALL_TABLES = 500 // SHRINK
SMALL_TABLE_ROWS = 1_000
MANY_ORDERS_ROWS = 10_000_000 // SHRINK
TPCH = DATA / "tpch"

System = Literal["postgres", "mariadb"]
# A peer's work, given the source and the output. A job that writes nothing returns the rows it read.
Job = Callable[[Path, Path], int | None]

ENGINES = ("polars", "duckdb", "datafusion")

Q1 = tpch.queries()[0].replace("from lineitem", "from {source}")
TOTALS = "select o_orderstatus, sum(o_totalprice) as total from {source} group by o_orderstatus order by o_orderstatus"


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    source: Path
    rows: int
    columns: int
    peers: tuple[str, ...]
    # The source is put into this many PostgreSQL tables beforehand, and the tools copy those. `rows` is for each.
    copied_tables: int = 0
    # The tools load a table of this system, and not a lake.
    warehouse: System | None = None
    # Slow peers sit out the rounds after this one.
    peer_rounds: int | None = None
    # The tools answer this and load nothing. `rows` and `columns` are those of the answer.
    query: str | None = None
    # Driftline has run the query once before.
    is_cached: bool = False
    # The tools answer all of TPC-H, from the source's files or from lake tables that Driftline has made of them.
    tpch_from: Literal["csv", "lake"] | None = None
    # The source is merged into a table that each tool has made of this. `rows` are those afterwards.
    merged_into: Path | None = None

    @property
    def writes_files(self) -> bool:
        return not (self.warehouse or self.query or self.tpch_from)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("lineitem", "`lineitem` at scale 1, CSV", LINEITEM, LINEITEM_ROWS, 16, ENGINES),
        Workload("drift", "`orders` in 2,000 CSV files, four layouts", DATA / "drift", ORDERS_ROWS, 9, ENGINES),
        Workload("jsonl", "`orders` as JSON Lines", DATA / "orders.jsonl", ORDERS_ROWS, 9, ENGINES),
        Workload("gzip", "`orders` as gzipped CSV", DATA / "orders.csv.gz", ORDERS_ROWS, 9, ("polars", "duckdb")),
        Workload("sparse", "300 sparse columns, CSV", DATA / "sparse.csv", SPARSE_ROWS, 300, ENGINES),
        # DataFusion fails to infer this one's schema, even with `newlines_in_values`.
        Workload("prose", "Long quoted text, CSV", DATA / "prose.csv", PROSE_ROWS, 4, ("polars", "duckdb")),
        Workload("readings", "Floats and timestamps, CSV", DATA / "readings.csv", READINGS_ROWS, 8, ENGINES),
        Workload("q1", "TPC-H Q1 from the CSV", LINEITEM, 4, 10, ENGINES, query=Q1),
        Workload("q1-cached", "The same, with a cached profile", LINEITEM, 4, 10, ENGINES, query=Q1, is_cached=True),
        Workload("ten-rows", "A query on ten rows, start to exit", DATA / "ten.csv", 2, 2, ("cli",), query=TOTALS),
        Workload("tpch-csv", "All 22 TPC-H queries, from CSV", TPCH, 22, 0, ("duckdb",), tpch_from="csv"),
        Workload("tpch-lake", "All 22 TPC-H queries, from a lake", TPCH, 22, 0, ("duckdb",), tpch_from="lake"),
        Workload("xlsx", "300,000 `orders` in a workbook", DATA / "orders.xlsx", WORKBOOK_ROWS, 9, ("polars",)),
        Workload(
            "merge",
            "Merging 1% of `orders`",
            DATA / "updated-orders.csv",
            ORDERS_ROWS,
            9,
            ("delta-rs",),
            merged_into=DATA / "orders.csv",
        ),
        Workload(
            "merge-one",
            "Merging one row into 10 million `orders`",
            DATA / "updated-order.csv",
            MANY_ORDERS_ROWS,
            9,
            ("delta-rs",),
            merged_into=DATA / "many-orders.csv",
        ),
        Workload(
            "postgres",
            "`lineitem` at scale 1, PostgreSQL to a lake",
            LINEITEM,
            LINEITEM_ROWS,
            16,
            ("adbc", "connectorx"),
            copied_tables=1,
        ),
        Workload(
            "tables",
            "500 tables of 1,000 `orders`, PostgreSQL to a lake",
            DATA / "orders.csv",
            SMALL_TABLE_ROWS,
            9,
            ("dlt",),
            copied_tables=SMALL_TABLES,
            peer_rounds=2,
        ),
        Workload(
            "into-postgres",
            "`lineitem` at scale 1, CSV into PostgreSQL",
            LINEITEM,
            LINEITEM_ROWS,
            16,
            ("psql",),
            warehouse="postgres",
        ),
        Workload(
            "into-mariadb",
            "`lineitem` at scale 1, CSV into MariaDB",
            LINEITEM,
            LINEITEM_ROWS,
            16,
            ("load-data",),
            warehouse="mariadb",
        ),
    )
}

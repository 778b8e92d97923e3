"""What is loaded, and by which peers."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# A trial has a hundredth of the data. It shows that everything runs, and its figures mean nothing.
TRIAL = bool(os.environ.get("DRIFTLINE_BENCH_TRIAL"))
SHRINK = 100 if TRIAL else 1

HERE = Path(__file__).resolve().parent
DATA = HERE / "data" / "trial" if TRIAL else HERE / "data"

LINEITEM = DATA / "lineitem.csv"
LINEITEM_ROWS = 60_175 if TRIAL else 6_001_215
ORDERS_ROWS = 1_500_000 // SHRINK
WORKBOOK_ROWS = 500_000 // SHRINK
DRIFTING_FILES = 2_000 // SHRINK
SPARSE_ROWS = 500_000 // SHRINK
PROSE_ROWS = 400_000 // SHRINK
READINGS_ROWS = 3_000_000 // SHRINK
KNOWN_FILES = 100_000 // SHRINK
SMALL_TABLES = 500 // SHRINK
SMALL_TABLE_ROWS = 1_000
GROUPED = "`orders` in 2,000 CSV files, grouped by header for the peers"

System = Literal["postgres", "mariadb"]
# A peer's work, given the source and the output. A job that writes nothing returns the rows it read.
Job = Callable[[Path, Path], int | None]

ENGINES = ("polars", "duckdb", "datafusion")

Q1 = """
select l_returnflag, l_linestatus, sum(l_quantity) as sum_qty, sum(l_extendedprice) as sum_base_price,
    sum(l_extendedprice * (1 - l_discount)) as sum_disc_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as sum_charge,
    avg(l_quantity) as avg_qty, avg(l_extendedprice) as avg_price, avg(l_discount) as avg_disc, count(*) as count_order
from {source} where l_shipdate <= date '1998-09-02'
group by l_returnflag, l_linestatus order by l_returnflag, l_linestatus
"""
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


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("lineitem", "`lineitem` at scale 1, CSV", LINEITEM, LINEITEM_ROWS, 16, ENGINES),
        # DuckDB's `union_by_name` takes about a minute here, and DataFusion matches CSV columns by position.
        Workload("drift", "`orders` in 2,000 CSV files, four layouts", DATA / "drift", ORDERS_ROWS, 9, ("polars",)),
        Workload("grouped", GROUPED, DATA / "drift", ORDERS_ROWS, 9, ENGINES),
        Workload("jsonl", "`orders` as JSON Lines", DATA / "orders.jsonl", ORDERS_ROWS, 9, ENGINES),
        Workload("sparse", "300 sparse columns, CSV", DATA / "sparse.csv", SPARSE_ROWS, 300, ENGINES),
        # DataFusion fails to infer this one's schema, even with `newlines_in_values`.
        Workload("prose", "Long quoted text, CSV", DATA / "prose.csv", PROSE_ROWS, 4, ("polars", "duckdb")),
        Workload("readings", "Floats and timestamps, CSV", DATA / "readings.csv", READINGS_ROWS, 8, ENGINES),
        Workload("q1", "TPC-H Q1 from the CSV", LINEITEM, 4, 10, ENGINES, query=Q1),
        Workload("q1-cached", "The same, with a cached profile", LINEITEM, 4, 10, ENGINES, query=Q1, is_cached=True),
        Workload("ten-rows", "A query on ten rows, start to exit", DATA / "ten.csv", 2, 2, ("cli",), query=TOTALS),
        Workload(
            "xlsx", "500,000 `orders` in a workbook", DATA / "orders.xlsx", WORKBOOK_ROWS, 9, ("polars", "calamine")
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

"""Makes what is missing of a workload's source, or one source by its name: `generate.py NAME`."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import xlsxwriter

import databases
import shapes
import tpch
from workloads import (
    DATA,
    DRIFTING_FILES,
    KNOWN_FILES,
    LINEITEM,
    MANY_ORDERS_ROWS,
    ORDERS_ROWS,
    SHRINK,
    WORKBOOK_ROWS,
    WORKLOADS,
    Workload,
)

Order = dict[str, str]

ORDERS = DATA / "orders.csv"

NUMBERS: dict[str, Callable[[str], float]] = {
    "o_orderkey": int,
    "o_custkey": int,
    "o_totalprice": float,
    "o_shippriority": int,
}

FIRST = ["o_orderkey", "o_custkey", "o_orderstatus", "o_totalprice", "o_orderdate", "o_shippriority", "o_comment"]
ADDED = [*FIRST, "o_orderpriority", "o_clerk"]
DROPPED_AND_REORDERED = sorted(name for name in ADDED if name != "o_shippriority")
RESPELLED = [name.upper() for name in ADDED]
LAYOUTS = (FIRST, ADDED, DROPPED_AND_REORDERED, RESPELLED)


def tpch_table(table: str, folder: Path) -> Path:
    program = Path(sys.executable).with_name("tpchgen-cli")
    options = [f"--scale-factor={1 / SHRINK}", f"--tables={table}", f"--output-dir={folder}"]
    subprocess.run([program, "csv", *options], check=True)
    return folder / f"{table}.csv"


def orders() -> Iterator[Order]:
    with make_source(ORDERS).open(newline="") as file:
        yield from csv.DictReader(file)


def typed(order: Order) -> dict[str, object]:
    return {name: NUMBERS[name](text) if name in NUMBERS else text for name, text in order.items()}


def make_csv(path: Path) -> None:
    tpch_table(path.stem, path.parent)


def make_tpch(path: Path) -> None:
    path.mkdir()
    for table in tpch.TABLES:
        (path / f"{table}.csv").hardlink_to(make_source(DATA / f"{table}.csv"))


def make_gzip(path: Path) -> None:
    """One stream, at the level that `gzip` takes by default."""
    with make_source(ORDERS).open("rb") as original, gzip.open(path, "wb", compresslevel=6) as file:
        shutil.copyfileobj(original, file)


def make_many_orders(path: Path) -> None:
    """`orders` over and over, with keys that count up from 1."""
    header, *rows = make_source(ORDERS).read_bytes().splitlines(keepends=True)
    rests = cycle([row.partition(b",")[2] for row in rows])
    with path.open("wb") as file:
        file.write(header)
        file.writelines(b"%d,%s" % (key, rest) for key, rest in enumerate(islice(rests, MANY_ORDERS_ROWS), start=1))


def write_changed(path: Path, rows: Iterable[Order]) -> None:
    changed = [order | {"o_orderstatus": "X"} for order in rows]
    shapes.write(path, list(changed[0]), (order.values() for order in changed))


def make_updated_orders(path: Path) -> None:
    """They are spread evenly, so no stored row group is spared."""
    write_changed(path, islice(orders(), 0, None, 100))


def make_updated_order(path: Path) -> None:
    write_changed(path, [next(orders()) | {"o_orderkey": str(MANY_ORDERS_ROWS // 3)}])


def make_drift(path: Path) -> None:
    """Each layout lasts for a quarter of the files, as a supplier's would."""
    path.mkdir()
    rows = orders()
    for number in range(DRIFTING_FILES):
        header = LAYOUTS[number * len(LAYOUTS) // DRIFTING_FILES]
        names = [name.lower() for name in header]
        with (path / f"orders-{number:04}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            writer.writerows([order[name] for name in names] for order in islice(rows, ORDERS_ROWS // DRIFTING_FILES))


def make_tenfold_drift(path: Path) -> None:
    """Each copy of a file starts on another row, or it would be skipped as a duplicate."""
    path.mkdir()
    for original in make_source(DATA / "drift").iterdir():
        header, *rows = original.read_bytes().splitlines(keepends=True)
        for copy in range(10):
            (path / f"{original.stem}-{copy}.csv").write_bytes(b"".join([header, *rows[copy:], *rows[:copy]]))


def make_tenfold_lineitem(path: Path) -> None:
    with make_source(LINEITEM).open("rb") as original, path.open("wb") as file:
        header = original.readline()
        file.write(header)
        for _ in range(10):
            original.seek(len(header))
            shutil.copyfileobj(original, file)


def make_known(path: Path) -> None:
    """A thousand files to a folder."""
    for number in range(KNOWN_FILES):
        folder = path / f"{number // 1000:03}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"drop-{number:06}.csv").write_text(f"id,amount\n{number},{number % 997}.50\n")


def make_ten(path: Path) -> None:
    with make_source(ORDERS).open() as file:
        path.write_text("".join(islice(file, 11)))


def make_jsonl(path: Path) -> None:
    encoder = json.JSONEncoder(separators=(",", ":"))
    with path.open("w") as file:
        file.writelines(encoder.encode(typed(order)) + "\n" for order in orders())


def make_xlsx(path: Path) -> None:
    """Has shared strings and cells formatted as dates, as Excel saves them."""
    options = {"default_date_format": "yyyy-mm-dd", "strings_to_urls": False, "strings_to_formulas": False}
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet("orders")
        for row, order in enumerate(islice(orders(), WORKBOOK_ROWS), start=1):
            if row == 1:
                sheet.write_row(0, 0, list(order))
            cells = typed(order) | {"o_orderdate": date.fromisoformat(order["o_orderdate"])}
            sheet.write_row(row, 0, cells.values())


MAKERS = {
    **{f"{table}.csv": make_csv for table in tpch.TABLES},
    "tpch": make_tpch,
    "orders.csv.gz": make_gzip,
    "many-orders.csv": make_many_orders,
    "updated-orders.csv": make_updated_orders,
    "updated-order.csv": make_updated_order,
    "drift": make_drift,
    "orders.jsonl": make_jsonl,
    "orders.xlsx": make_xlsx,
    "sparse.csv": shapes.make_sparse,
    "prose.csv": shapes.make_prose,
    "readings.csv": shapes.make_readings,
    "ten.csv": make_ten,
    "drift-tenfold": make_tenfold_drift,
    "lineitem-tenfold.csv": make_tenfold_lineitem,
    "known-files": make_known,
}


def make_source(source: Path) -> Path:
    if source.exists():
        return source
    DATA.mkdir(parents=True, exist_ok=True)
    # An interrupted run must not leave half a source under its final name.
    with TemporaryDirectory(dir=DATA) as scratch:
        unfinished = Path(scratch) / source.name
        MAKERS[source.name](unfinished)
        return unfinished.rename(source)


def make_tables(workload: Workload) -> None:
    """Each table has a primary key, and is vacuumed so that no reader pays for marking its rows visible."""
    columns, key = databases.TABLES[workload.source.stem]
    unfinished = databases.Database("postgres", "unfinished")
    unfinished.recreate()
    with workload.source.open() as lines, unfinished.shell() as shell:
        next(lines)
        for table in databases.copied_tables(workload):
            shell.write(f"create table {table} ({columns}); copy {table} from stdin (format csv);\n")
            shell.writelines(islice(lines, workload.rows))
            shell.write(f"\\.\nalter table {table} add primary key ({key});\n")
        shell.write("vacuum (freeze, analyze); checkpoint;\n")
    unfinished.server.run(f"alter database unfinished rename to {databases.source(workload).name}")


def main(name: str) -> None:
    workload = WORKLOADS.get(name)
    make_source(workload.source if workload else DATA / name)
    if workload and workload.merged_into:
        make_source(workload.merged_into)
    if workload and workload.copied_tables and not databases.source(workload).exists():
        make_tables(workload)


if __name__ == "__main__":
    main(sys.argv[1])

"""What it costs to keep a copy of PostgreSQL true, against Debezium and against copying it again."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import databases
import measure
from databases import Database
from growth import Comparison, Side
from measure import Finished
from workloads import SHRINK, WORKLOADS

CHANGES = 500_000 // SHRINK
LOGGED_ROWS = 2 * CHANGES
LARGE_ROWS = 10_000_000 // SHRINK
LOGGED = Database("postgres", "logged")
LARGE = Database("postgres", "large")
# Rows in the columns of TPC-H's `orders`, for the keys in `n`.
ORDER = """n, n * 7919 % 150000, substr('OFP', (n % 3)::int + 1, 1), n * 104729 % 50000000 / 100.0,
    date '1992-01-01' + (n * 31 % 2400)::int, n % 5 || '-PRIORITY', 'Clerk#' || lpad((n % 1000)::text, 9, '0'), 0,
    md5(n::text) || ' packages'"""


def insert(first: int | str, last: int | str) -> str:
    return f"insert into orders select {ORDER} from generate_series(({first})::bigint, {last}) n;"


def fill(database: Database, rows: int) -> None:
    columns, key = databases.TABLES["orders"]
    database.recreate()
    database.run(f"""create table orders ({columns}); {insert(1, rows)} alter table orders add primary key ({key});
        vacuum (freeze, analyze) orders; checkpoint""")


def copy(binary: Path, database: Database, folder: Path, *flags: str) -> Finished:
    os.sync()
    return measure.driftline(binary, folder, "copy", database.url, folder / "lake", "--json", "--quiet", *flags)


def verify(binary: Path, database: Database, folder: Path) -> Finished:
    """It ends the benchmark if the two differ."""
    return measure.driftline(binary, folder, "verify", database.url, folder / "lake", "--quiet")


def full_copy(database: Database) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        with TemporaryDirectory(dir=folder) as scratch:
            return copy(binary, database, Path(scratch))

    return side


def merge_changes(binary: Path, folder: Path) -> Finished:
    """Three fifths are updates, a fifth inserts and a fifth deletes, in transactions of a thousand."""
    fill(LOGGED, LOGGED_ROWS)
    LOGGED.run("create publication peer for table orders")
    with TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        copy(binary, LOGGED, scratch, "--changes")
        LOGGED.run("select pg_create_logical_replication_slot('peer', 'pgoutput')")
        with LOGGED.shell() as shell:
            for number in range(CHANGES // 1000):
                within = f"o_orderkey between {number * 2000 + 1} and {(number + 1) * 2000} and o_orderkey % 10"
                shell.write(f"""begin; update orders set o_totalprice = o_totalprice + 1 where {within} in (1, 4, 7);
                    delete from orders where {within} = 0;
                    {insert(LOGGED_ROWS + number * 200 + 1, LOGGED_ROWS + (number + 1) * 200)} commit;\n""")
        finished = copy(binary, LOGGED, scratch, "--changes")
        verify(binary, LOGGED, scratch)
        copy(binary, LOGGED, scratch, "--stop-changes")
    return finished


def read_with_debezium(_binary: Path, _folder: Path) -> Finished:
    """The changes that `merge_changes` has just made."""
    finished = measure.script("debezium.py", LOGGED.port, LOGGED.name, str(CHANGES))
    return replace(finished, seconds=float(finished.stdout.splitlines()[-1]))


def follow_cursor(span: int) -> Side:
    """800 updates and 100 deletes are spread over so many of the last rows, and 100 inserts come after those."""

    def side(binary: Path, folder: Path) -> Finished:
        if not (folder / "lake").exists():
            fill(LARGE, LARGE_ROWS)
            copy(binary, LARGE, folder, "--cursor")
        last = int(LARGE.run("select max(o_orderkey) from orders"))
        start = LARGE_ROWS - span + 1 + (last - LARGE_ROWS) // 100
        keys = f"select {start} + n * {span // 900} from generate_series"
        LARGE.run(f"""update orders set o_totalprice = o_totalprice + 1
            where o_orderkey in ({keys}(0, 899) n where n % 9 > 0);
            delete from orders where o_orderkey in ({keys}(0, 899, 9) n); {insert(last + 1, last + 100)}""")
        finished = copy(binary, LARGE, folder, "--cursor")
        changes = json.loads(finished.stdout)["tables"][0]["changes"]
        if changes != {"inserted": 100, "updated": 800, "superseded": 0, "removed": 100}:
            sys.exit(f"the cursor found {changes}")
        return finished

    return side


def find_nothing(binary: Path, folder: Path) -> Finished:
    """The slot goes at the end of each round, or it would hold the log of all later workloads."""
    database = databases.source(WORKLOADS["tables"])
    copy(binary, database, folder, "--changes")
    finished = copy(binary, database, folder, "--changes")
    copy(binary, database, folder, "--stop-changes")
    if json.loads(finished.stdout)["status"] != "unchanged":
        sys.exit("the log had changes")
    return finished


def verify_lineitem(binary: Path, folder: Path) -> Finished:
    database = databases.source(WORKLOADS["postgres"])
    if not (folder / "lake").exists():
        copy(binary, database, folder)
    return verify(binary, database, folder)


COMPARISONS = {
    "changes": Comparison(
        "500,000 changes merged into a million rows, against Debezium only reading them",
        "ten.csv",
        merge_changes,
        read_with_debezium,
    ),
    "cursor": Comparison(
        "1,000 changes spread over 10 million rows by `--cursor`, against a full copy",
        "ten.csv",
        follow_cursor(LARGE_ROWS),
        full_copy(LARGE),
    ),
    "cursor-recent": Comparison(
        "The same among the last 100,000 rows", "ten.csv", follow_cursor(100_000), full_copy(LARGE)
    ),
    "no-changes": Comparison(
        "Nothing new in 500 tables by `--changes`, against a full copy",
        "tables",
        find_nothing,
        full_copy(databases.source(WORKLOADS["tables"])),
    ),
    "verify": Comparison(
        "`verify` of `lineitem`, against a full copy",
        "postgres",
        verify_lineitem,
        full_copy(databases.source(WORKLOADS["postgres"])),
    ),
}

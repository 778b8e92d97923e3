"""Sets Driftline against itself, with more data, threads or rules, and against a bare listing."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
from awkward import SHAPES
from measure import Finished
from workloads import DATA, KNOWN_FILES, LINEITEM_ROWS, ORDERS_ROWS

# One timed run, given the program and a folder that lasts for all rounds.
Side = Callable[[Path, Path], Finished]

LINEITEM_TYPES = [
    ("int64", "orderkey partkey suppkey linenumber quantity"),
    ("decimal(18,2)", "extendedprice discount tax"),
    ("string", "returnflag linestatus"),
    ("date", "shipdate commitdate receiptdate"),
    ("string", "shipinstruct shipmode comment"),
]
CHECKS = {
    "l_quantity": "l_quantity > 0",
    "l_discount": "l_discount between 0 and 1",
    "l_returnflag": "l_returnflag in ('A', 'N', 'R')",
    "l_receiptdate": "l_receiptdate >= l_shipdate",
    "l_comment": "l_comment <> ''",
}
SPILL_CAP = 10**9
# A prime, so that `k` has each value once, in no order.
SCATTER = 1_000_003
# Each gives the count of the table's rows.
SPILLING = {
    "sort": "select count(*) from (select k, row_number() over (order by k) as n from {table}) where n = k + 1",
    "join": "select count(*) from {table} a join {table} b on a.k = b.i",
    "grouping": "select sum(n) from (select k, count(*) as n from {table} group by k)",
    "distinct count": "select least(count(distinct k), count(*)) from {table}",
}


@dataclass(frozen=True)
class Comparison:
    title: str
    # What `generate.py` must make.
    source: str
    measured: Side
    against: Side


def reported(finished: Finished, group: str, key: str, expected: int) -> Finished:
    found = json.loads(finished.stdout)[group][key]
    if found != expected:
        sys.exit(f"{group} {key}: {found}, not {expected}")
    return finished


def load(source: str, rows: int, *flags: str) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        with TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            os.sync()
            arguments = ["load", DATA / source, scratch / "table", "--json", "--quiet", *flags]
            return reported(measure.driftline(binary, scratch, *map(str, arguments)), "rows", "loaded", rows)

    return side


def load_known(binary: Path, folder: Path) -> Finished:
    arguments = ["load", str(DATA / "known-files"), str(folder / "table"), "--json", "--quiet"]
    if not (folder / "table").exists():
        measure.driftline(binary, folder, *arguments)
    return reported(measure.driftline(binary, folder, *arguments), "files", "skipped", KNOWN_FILES)


def list_known(_binary: Path, _folder: Path) -> Finished:
    return measure.execute(["find", DATA / "known-files", "-type", "f", "-fprintf", os.devnull, "%p %s %T@ %C@\n"])


def under_contract(checks: dict[str, str]) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        columns = [{"name": f"l_{name}", "type": kind} for kind, names in LINEITEM_TYPES for name in names.split()]
        columns = [
            column | ({"check": checks[column["name"]]} if column["name"] in checks else {}) for column in columns
        ]
        contract = folder / "contract.json"
        contract.write_text(json.dumps({"dataset": "lineitem", "columns": columns}))
        return load("lineitem.csv", LINEITEM_ROWS, "--contract", str(contract))(binary, folder)

    return side


def of_text(name: str, head: str, row: str, rows: int) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        # Written a row at a time, since this process must stay small.
        with (folder / name).open("w") as file:
            file.write(head)
            file.writelines(repeat(row, rows))
        return load(str(folder / name), rows)(binary, folder)

    return side


def wide(columns: int) -> Side:
    head, row = (",".join(f"{prefix}{column}" for column in range(columns)) + "\n" for prefix in ("c", ""))
    return of_text("wide.csv", head, row, 1000)


def long(mebibytes: float) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        return of_text("long.csv", "id,note\n", f'1,"{"a line," * int(mebibytes * 2**20 / 7)}"\n', 4)(binary, folder)

    return side


def deep(levels: int) -> Side:
    return of_text("deep.jsonl", "", '{"a": ' * levels + "1" + "}" * levels + "\n", 200_000)


def awkward(name: str, size: int) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        with TemporaryDirectory(dir=folder) as scratch:
            command = json.loads(measure.script("awkward.py", name, str(size), scratch).stdout)
            exit_codes = (0, 4) if SHAPES[name].may_be_refused else (0,)
            return measure.execute([binary, *command, "--no-cache"], exit_codes=exit_codes)

    return side


def tenfold(name: str) -> Comparison:
    size = SHAPES[name].size
    title = SHAPES[name].title.format(f"{10 * size:,}") + f", against {size:,}"
    return Comparison(title, "ten.csv", awkward(name, 10 * size), awkward(name, size))


def spilling(query: str, rows: int) -> Side:
    """Under a cap that the query's rows do not fit in, and with no flag."""

    def side(binary: Path, _folder: Path) -> Finished:
        table = f"(select i, i * {SCATTER} % {rows} as k from range({rows}) t(i))"
        sql = query.format(table=table)
        finished = measure.execute(["prlimit", f"--data={SPILL_CAP}", binary, "sql", sql, "--format", "csv"])
        if finished.stdout.split()[-1] != str(rows).encode():
            sys.exit(f"{sql} gave {finished.stdout.decode()}")
        return finished

    return side


def spills(name: str) -> Comparison:
    query = SPILLING[name]
    title = f"A {name} of 100 million rows in 1 GB, against 10 million"
    return Comparison(title, "ten.csv", spilling(query, 100_000_000), spilling(query, 10_000_000))


COMPARISONS = {
    "more-rows": Comparison(
        "`lineitem` ten times over, against once",
        "lineitem-tenfold.csv",
        load("lineitem-tenfold.csv", 10 * LINEITEM_ROWS),
        load("lineitem.csv", LINEITEM_ROWS),
    ),
    "more-files": Comparison(
        "20,000 files, against 2,000",
        "drift-tenfold",
        load("drift-tenfold", 10 * ORDERS_ROWS),
        load("drift", ORDERS_ROWS),
    ),
    "threads": Comparison(
        "`lineitem` on one thread, against two",
        "lineitem.csv",
        load("lineitem.csv", LINEITEM_ROWS, "--threads", "1"),
        load("lineitem.csv", LINEITEM_ROWS, "--threads", "2"),
    ),
    "contract": Comparison(
        "`lineitem` under a contract, against none",
        "lineitem.csv",
        under_contract({}),
        load("lineitem.csv", LINEITEM_ROWS),
    ),
    "checks": Comparison(
        "The same with five checks, against none", "lineitem.csv", under_contract(CHECKS), under_contract({})
    ),
    "most-columns": Comparison("10,000 columns, against 1,000", "ten.csv", wide(10_000), wide(1_000)),
    "longest-record": Comparison("Records of 31 MiB, against 3.1 MiB", "ten.csv", long(31), long(3.1)),
    "deepest": Comparison("JSON 40 levels deep, against 4", "ten.csv", deep(40), deep(4)),
    "nothing-new": Comparison(
        "Nothing new among 100,000 files, against `find` with sizes and times", "known-files", load_known, list_known
    ),
    **{name: tenfold(name) for name in SHAPES},
    **{f"spill-{name.replace(' ', '-')}": spills(name) for name in SPILLING},
}


def run_rounds(comparison: Comparison, binary: Path, rounds: int) -> tuple[list[Finished], list[Finished]]:
    measure.script("generate.py", comparison.source)
    with TemporaryDirectory(dir=DATA) as folder:
        # The first round brings the sources into the page cache.
        pairs = [
            [side(binary, Path(folder)) for side in (comparison.measured, comparison.against)]
            for _ in range(1 + rounds)
        ]
    return [pair[0] for pair in pairs[1:]], [pair[1] for pair in pairs[1:]]

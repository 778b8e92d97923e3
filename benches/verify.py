"""Checks what a run wrote, with a reader other than its writer: `verify.py WORKLOAD OUTPUT`."""

import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow.dataset
from deltalake import DeltaTable

import databases
import tpch
from peers import DUCKDB_SETTINGS
from workloads import DATA, WORKLOADS


def tables(path: Path) -> Iterator[tuple[Path, pyarrow.dataset.Dataset]]:
    if (path / "_delta_log").exists():
        yield path, DeltaTable(path).to_pyarrow_dataset()
    elif path.is_file() or any(path.glob("*.parquet")):
        yield path, pyarrow.dataset.dataset(path)
    else:
        for folder in path.glob("[!_.]*/"):
            yield from tables(folder)


def shape(dataset: pyarrow.dataset.Dataset) -> tuple[int, int]:
    columns = [column for column in dataset.schema.names if not column.startswith("_")]
    # Rows are counted by decoding a column, since a footer could claim any number.
    return sum(batch.num_rows for batch in dataset.to_batches(columns=columns[:1])), len(columns)


def check_tpch(source: Path, output: Path) -> None:
    """DuckDB's answers are worked out once, and kept with the data."""
    kept = DATA / "tpch-answers.pickle"
    with duckdb.connect(config=dict.fromkeys(DUCKDB_SETTINGS[:2], False)) as connection:
        if not kept.exists():
            for table in tpch.TABLES:
                connection.execute(f"create table stored_{table} as from '{source / table}.csv'")
            kept.write_bytes(pickle.dumps(tpch.answers(connection, {it: f"stored_{it}" for it in tpch.TABLES})))
        for number, expected in enumerate(pickle.loads(kept.read_bytes()), start=1):
            if not tpch.is_same(connection.execute(f"from '{tpch.answer_file(output, number)}'").fetchall(), expected):
                sys.exit(f"the answer to query {number} is not DuckDB's")


def main(name: str, output: Path) -> None:
    workload = WORKLOADS[name]
    if workload.tpch_from:
        return check_tpch(workload.source, output)
    if workload.warehouse:
        shapes = {workload.source.stem: databases.target(workload).shape(workload.source.stem)}
    else:
        shapes = {str(path): shape(dataset) for path, dataset in tables(output)}
    if len(shapes) != (expected := workload.copied_tables or 1):
        sys.exit(f"{output.name} has {len(shapes)} tables, not {expected}")
    for table, (rows, columns) in shapes.items():
        if (rows, columns) != (workload.rows, workload.columns):
            sys.exit(f"{table} has {rows} rows of {columns} columns, not {workload.rows} of {workload.columns}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
    # pyarrow's threads can still hold deltalake's Python file system when the interpreter ends, which aborts it.
    sys.stdout.flush()
    os._exit(0)

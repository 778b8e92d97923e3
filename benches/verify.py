"""Checks what a run wrote, with a reader other than its writer: `verify.py WORKLOAD OUTPUT`."""

import os
import sys
from pathlib import Path

import pyarrow.dataset
from deltalake import DeltaTable

from workloads import WORKLOADS


def main(name: str, output: Path) -> None:
    workload = WORKLOADS[name]
    dataset = DeltaTable(output).to_pyarrow_dataset() if output.is_dir() else pyarrow.dataset.dataset(output)
    columns = [column for column in dataset.schema.names if not column.startswith("_")]
    # Rows are counted by decoding a column, since a footer could claim any number.
    rows = sum(batch.num_rows for batch in dataset.to_batches(columns=columns[:1]))
    if (rows, len(columns)) != (workload.rows, workload.columns):
        sys.exit(f"{output.name} has {rows} rows of {len(columns)} columns, not {workload.rows} of {workload.columns}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
    # pyarrow's threads can still hold deltalake's Python file system when the interpreter ends, which aborts it.
    sys.stdout.flush()
    os._exit(0)

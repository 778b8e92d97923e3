"""Runs one peer on one workload: `peers.py PEER WORKLOAD OUTPUT`.

Prints its seconds as JSON, counted from after its imports. A peer infers its types from a sample,
may reorder rows, and writes one plain snappy Parquet file for each table.
"""

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from pathlib import Path

import database_peers
import tpch
from workloads import Q1, WORKLOADS, Job

DUCKDB_SETTINGS = ("autoinstall_known_extensions", "autoload_known_extensions", "preserve_insertion_order")


def files_by_header(folder: Path) -> list[list[str]]:
    """No peer does this itself, but each is faster with one scan for each header."""
    groups: dict[bytes, list[str]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            groups[file.readline()].append(str(path))
    return list(groups.values())


def polars_job(workload: str) -> Job:
    import fastexcel  # noqa: F401  # Polars would import it on the clock.
    import polars as pl

    def scan_csv(files: list[str]) -> pl.LazyFrame:
        # Without a schema, looking for dates is repeated in every file and takes most of the time.
        return pl.scan_csv(files, schema=pl.scan_csv(files[0], try_parse_dates=True).collect_schema())

    def scan(source: Path) -> pl.LazyFrame:
        match workload:
            case "drift":
                scans = [scan_csv(alike).rename(str.lower) for alike in files_by_header(source)]
                return pl.concat(scans, how="diagonal_relaxed")
            case "jsonl":
                return pl.scan_ndjson(source)
            case "xlsx":
                return pl.read_excel(source, engine="calamine").lazy()
            case _:
                return scan_csv([str(source)])

    def answer(source: Path, _output: Path) -> int:
        return (
            pl.SQLContext(lineitem=scan(source))
            .execute(Q1.format(source="lineitem"))
            .collect(engine="streaming")
            .height
        )

    if WORKLOADS[workload].query:
        return answer
    return lambda source, output: scan(source).sink_parquet(output, compression="snappy", maintain_order=False)


def duckdb_job(workload: str) -> Job:
    import duckdb

    def select_alike(connection: duckdb.DuckDBPyConnection, files: list[str]) -> str:
        first = connection.read_csv(files[0])
        columns = dict(zip(first.columns, map(str, first.types), strict=True))
        return f"SELECT * FROM read_csv({files}, auto_detect = false, header = true, columns = {columns})"

    def query(connection: duckdb.DuckDBPyConnection, source: Path) -> str:
        match workload:
            case "drift":
                return " UNION ALL BY NAME ".join(select_alike(connection, files) for files in files_by_header(source))
            case "jsonl":
                return f"SELECT * FROM read_ndjson('{source}')"
            case _:
                return f"SELECT * FROM read_csv('{source}')"

    def tpch_scans(connection: duckdb.DuckDBPyConnection, source: Path, output: Path, kind: str) -> dict[str, str]:
        """A file is sniffed once and not for each query, and a lake table is read without its log."""
        if kind == "csv":
            return {table: f"({select_alike(connection, [f'{source / table}.csv'])})" for table in tpch.TABLES}
        connection.execute("set parquet_metadata_cache = true")
        return {table: f"read_parquet('{output.with_name(table)}/*.parquet')" for table in tpch.TABLES}

    def job(source: Path, output: Path) -> int | None:
        with duckdb.connect(config=dict.fromkeys(DUCKDB_SETTINGS, False)) as connection:
            if tpch_from := WORKLOADS[workload].tpch_from:
                return len(tpch.answers(connection, tpch_scans(connection, source, output, tpch_from)))
            if WORKLOADS[workload].query:
                return len(connection.execute(Q1.format(source=f"read_csv('{source}')")).fetchall())
            connection.execute(f"COPY ({query(connection, source)}) TO '{output}' (FORMAT parquet, COMPRESSION snappy)")
            return None

    return job


def datafusion_job(workload: str) -> Job:
    from datafusion import DataFrame, SessionContext, col

    def lower_names(frame: DataFrame) -> DataFrame:
        return frame.select(*(col(f'"{name}"').alias(name.lower()) for name in frame.schema().names))

    def read(context: SessionContext, source: Path) -> DataFrame:
        match workload:
            case "drift":
                frames = (lower_names(context.read_csv(files)) for files in files_by_header(source))
                return reduce(DataFrame.union_by_name, frames)
            case "jsonl":
                return context.read_json(source, file_extension=source.suffix)
            case _:
                return context.read_csv(source)

    def answer(source: Path, _output: Path) -> int:
        context = SessionContext()
        context.register_csv("lineitem", source)
        return sum(batch.num_rows for batch in context.sql(Q1.format(source="lineitem")).collect())

    if WORKLOADS[workload].query:
        return answer
    return lambda source, output: read(SessionContext(), source).write_parquet(output, compression="snappy")


def delta_job(workload: str) -> Job:
    import polars as pl
    from deltalake import DeltaTable

    stored = WORKLOADS[workload].merged_into
    assert stored is not None
    rows = pl.read_csv(stored, try_parse_dates=True)
    table = Path(sys.argv[-1])
    rows.write_delta(table)
    os.sync()

    def job(source: Path, _output: Path) -> None:
        changes = pl.read_csv(source, schema=rows.schema).to_arrow()
        # Without `streamed_exec`, it skips the files whose keys lie outside those of the changes.
        merge = DeltaTable(table).merge(changes, "s.o_orderkey = t.o_orderkey", "s", "t", streamed_exec=False)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    return job


JOBS: dict[str, Callable[[str], Job]] = {
    "polars": polars_job,
    "duckdb": duckdb_job,
    "datafusion": datafusion_job,
    "delta-rs": delta_job,
    "adbc": database_peers.adbc_job,
    "connectorx": database_peers.connectorx_job,
    "dlt": database_peers.dlt_job,
    "floor": database_peers.floor_job,
    "psql": database_peers.psql_job,
    "load-data": database_peers.load_data_job,
}


def main(peer: str, workload: str, output: str) -> None:
    job = JOBS[peer](workload)
    start = time.perf_counter()
    rows = job(WORKLOADS[workload].source, Path(output))
    print(json.dumps({"seconds": time.perf_counter() - start, "rows": rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])

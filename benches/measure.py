"""Runs one tool once.

Linux counts a parent's peak memory into that of its children, so this process imports no engine
and reads no data: whatever is heavy runs as a script of its own.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import files
from pathlib import Path
from tempfile import TemporaryDirectory

import databases
import tpch
from workloads import DATA, HERE, Workload

DRIFTLINE = "driftline"
FLOOR = "floor"
DISK = "disk"
DUCKDB_CLI = "cli"
NO_TELEMETRY = {"DO_NOT_TRACK": "1"}
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_memory: int
    bytes_written: int


@dataclass(frozen=True)
class Finished:
    stdout: bytes
    seconds: float
    peak_memory: int
    processor_seconds: float


def execute(
    command: Sequence[str | Path], environment: dict[str, str] | None = None, exit_codes: Sequence[int] = (0,)
) -> Finished:
    variables = os.environ | NO_TELEMETRY | (environment or {})
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=variables) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exit_codes:
        sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{output.decode(errors='replace')}")
    return Finished(output, seconds, usage.ru_maxrss * MAXRSS_UNIT, usage.ru_utime + usage.ru_stime)


def script(name: str, *arguments: str | Path) -> Finished:
    return execute([sys.executable, HERE / name, *arguments])


def verified_size(workload: Workload, output: Path) -> int:
    script("verify.py", workload.name, output)
    if workload.warehouse:
        return databases.target(workload).size(workload.source.stem)
    return sum(path.stat().st_size for path in (output, *output.rglob("*")) if path.is_file())


def driftline(binary: Path, scratch: Path, *arguments: str | Path) -> Finished:
    return execute([binary, *arguments], {"XDG_CACHE_HOME": str(scratch / "cache")})


def run_query(tool: str, binary: Path | None, workload: Workload, scratch: Path) -> Run:
    """Both programs are timed from start to exit, and print CSV."""
    assert workload.query is not None
    query = workload.query.format(source=f"'{workload.source}'")
    if binary and tool == DRIFTLINE:
        for _ in range(2 if workload.is_cached else 1):
            finished = driftline(binary, scratch, "sql", query, "--format", "csv")
    else:
        finished = execute([duckdb_program(), "-init", os.devnull, "-csv", "-c", query])
    answer = [line for line in finished.stdout.splitlines() if line.count(b",") == workload.columns - 1]
    if len(answer) != 1 + workload.rows:
        sys.exit(f"{tool} answered:\n{finished.stdout.decode(errors='replace')}")
    return Run(finished.seconds, finished.peak_memory, 0)


def tpch_tables(binary: Path | None, workload: Workload, scratch: Path) -> dict[str, Path]:
    files = {table: workload.source / f"{table}.csv" for table in tpch.TABLES}
    if workload.tpch_from == "csv":
        return files
    if not binary:
        sys.exit("only Driftline makes the lake tables")
    for table, file in files.items():
        driftline(binary, scratch, "load", file, scratch / table)
    return {table: scratch / table for table in files}


def run_tpch(tool: str, binary: Path | None, workload: Workload, scratch: Path) -> Run:
    """One script holds all the queries. It starts with an empty cache, which its first queries fill."""
    tables = tpch_tables(binary, workload, scratch)
    if not binary or tool != DRIFTLINE:
        return run_peer(tool, workload, scratch)
    saves = (f"copy ({query}) to '{tpch.answer_file(scratch, n)}'" for n, query in enumerate(tpch.queries(), start=1))
    sources = [f"--source={table}={path}" for table, path in tables.items()]
    finished = driftline(binary, scratch, "sql", ";".join(saves), *sources)
    script("verify.py", workload.name, scratch)
    return Run(finished.seconds, finished.peak_memory, 0)


def duckdb_program() -> Path:
    """The program itself, and not the Python script that starts it."""
    return next(
        Path(str(file.locate())) for file in files("duckdb-cli") or [] if file.parts == ("duckdb_cli", "duckdb")
    )


def run_disk(workload: Workload, size: int, scratch: Path) -> Run:
    """Reads the source, and writes and syncs so many bytes, on one thread."""
    start = time.perf_counter()
    read_through(workload.source)
    with (scratch / "output").open("wb", buffering=0) as file:
        block = memoryview(bytes(1 << 20))
        file.writelines(block[: size - done] for done in range(0, size, len(block)))
        os.fsync(file.fileno())
    return Run(time.perf_counter() - start, 0, size)


def read_through(source: Path) -> None:
    block = bytearray(1 << 20)
    for path in source.iterdir() if source.is_dir() else [source]:
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


def run_driftline(binary: Path, workload: Workload, scratch: Path) -> Run:
    output = scratch / "table"
    arguments: list[str | Path] = ["load", workload.source, output]
    if workload.copied_tables:
        arguments = ["copy", databases.source(workload).url, output]
    elif workload.warehouse:
        target = databases.target(workload).url
        arguments = ["load", workload.source, target, "--table", workload.source.stem, "--no-audit"]
    elif workload.merged_into:
        contract = scratch / "contract.json"
        key = {"name": "o_orderkey", "type": "int64", "key": True}
        contract.write_text(json.dumps({"dataset": "orders", "columns": [key], "drift": {"max_new_columns": 8}}))
        driftline(binary, scratch, "load", workload.merged_into, output, "--contract", contract)
        os.sync()
        arguments += ["--contract", contract, "--mode", "merge"]
    finished = driftline(binary, scratch, *arguments)
    return Run(finished.seconds, finished.peak_memory, verified_size(workload, output))


def run_peer(peer: str, workload: Workload, scratch: Path) -> Run:
    output = scratch / f"{peer}.parquet"
    finished = script("peers.py", peer, workload.name, output)
    report = json.loads(finished.stdout.splitlines()[-1])
    expected = workload.rows * (workload.copied_tables or 1)
    if report["rows"] not in (None, expected):
        sys.exit(f"{peer} read {report['rows']} rows, not {expected}")
    return Run(report["seconds"], finished.peak_memory, 0 if report["rows"] else verified_size(workload, output))


def run(tool: str, binary: Path | None, workload: Workload, size: int = 0) -> Run:
    """`size` is how much the floor writes."""
    with databases.empty_target(workload), TemporaryDirectory(dir=DATA) as scratch:
        # So that no run waits for the disk to take what an earlier one left behind.
        os.sync()
        if tool == DISK:
            return run_disk(workload, size, Path(scratch))
        if workload.tpch_from:
            return run_tpch(tool, binary, workload, Path(scratch))
        if workload.query and tool in (DRIFTLINE, DUCKDB_CLI):
            return run_query(tool, binary, workload, Path(scratch))
        if binary and tool == DRIFTLINE:
            return run_driftline(binary, workload, Path(scratch))
        return run_peer(tool, workload, Path(scratch))

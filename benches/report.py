"""The results as Markdown."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import median

from measure import DISK, DRIFTLINE, DUCKDB_CLI, FLOOR, Finished, Run
from workloads import TRIAL, Workload

Results = dict[Workload, dict[str, list[Run]]]
Compared = dict[str, tuple[list[Finished], list[Finished]]]

TITLES = {
    DRIFTLINE: "**Driftline**",
    "polars": "Polars",
    "duckdb": "DuckDB",
    "datafusion": "DataFusion",
    "delta-rs": "delta-rs",
    "adbc": "ADBC",
    "connectorx": "ConnectorX",
    "dlt": "dlt, Arrow back end",
    "psql": "`psql \\copy`",
    "load-data": "`LOAD DATA LOCAL`",
    DUCKDB_CLI: "DuckDB's program",
    DISK: "Floor: read, write and sync",
    FLOOR: "Floor: binary `COPY` to `/dev/null`",
}
PACKAGES = (
    "polars",
    "duckdb",
    "datafusion",
    "deltalake",
    "fastexcel",
    "adbc-driver-postgresql",
    "connectorx",
    "dlt",
    "tpchgen-cli",
)
HEADER = ("Workload", "Tool", "Seconds", "Range", "Speed, fastest peer = 1", "Peak memory, MB", "Written, MB")
COMPARED_HEADER = ("Comparison", "Seconds", "Against, seconds", "Ratio", "Peak memory, MB")


def rows(workload: Workload, runs_by_tool: dict[str, list[Run]]) -> Iterator[tuple[str, ...]]:
    seconds = {tool: [run.seconds for run in runs] for tool, runs in runs_by_tool.items()}
    fastest_peer = min(median(seconds[peer]) for peer in workload.peers)
    for position, (tool, runs) in enumerate(runs_by_tool.items()):
        yield (
            workload.title if position == 0 else "",
            TITLES[tool],
            f"{median(seconds[tool]):.3g}",
            f"{min(seconds[tool]):.3g} to {max(seconds[tool]):.3g}",
            f"{fastest_peer / median(seconds[tool]):.2f}",
            "" if tool == DISK else f"{max(run.peak_memory for run in runs) / 1e6:.0f}",
            "" if workload.query or workload.tpch_from else f"{median(run.bytes_written for run in runs) / 1e6:.1f}",
        )


def compared_row(title: str, measured: list[Finished], against: list[Finished]) -> tuple[str, ...]:
    ours, theirs = (median(run.seconds for run in runs) for runs in (measured, against))
    memory = max(run.peak_memory for run in measured)
    return title, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}", f"{memory / 1e6:.0f}"


def table(header: tuple[str, ...], text_columns: int, body: list[tuple[str, ...]]) -> list[str]:
    rule = ("---",) * text_columns + ("---:",) * (len(header) - text_columns)
    return [*(f"| {' | '.join(row)} |" for row in [header, rule, *body]), ""] if body else []


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{next(models, platform.machine())}, {os.cpu_count()} logical cores, {memory / 1e9:.0f} GB, "
        f"{platform.system()} {platform.release()}"
    )


def markdown(results: Results, compared: Compared, rounds: int, programs: list[str]) -> str:
    versions = [*programs, *(f"{name} {version(name)}" for name in PACKAGES)]
    fewer = [
        f"- {TITLES[tool]} ran in the first {len(runs)} rounds only."
        for runs_by_tool in results.values()
        for tool, runs in runs_by_tool.items()
        if len(runs) < rounds
    ]
    return "\n".join(
        [
            *table(HEADER, 2, [row for workload, runs in results.items() for row in rows(workload, runs)]),
            *table(COMPARED_HEADER, 1, [compared_row(title, *runs) for title, runs in compared.items()]),
            f"- Rounds: {rounds}, alternating. Seconds are the median, and memory is the highest of any round.",
            *fewer,
            *(["- This was a trial, with a hundredth of the data."] if TRIAL else []),
            f"- Versions: {', '.join(versions)}, Python {platform.python_version()}.",
            f"- Machine: {machine()}.",
        ]
    )

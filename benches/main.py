"""Times Driftline and its peers on generated data, and prints a Markdown table."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import chart
import cluster
import databases
import feeds
import growth
import measure
import mirrors
import package
import report
from measure import DISK, DRIFTLINE, FLOOR, Run
from workloads import HERE, WORKLOADS, Workload

COMPARISONS = growth.COMPARISONS | mirrors.COMPARISONS | package.COMPARISONS | feeds.COMPARISONS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="how often each tool runs (default: 5)")
    parser.add_argument(
        "--only", action="append", choices=[*WORKLOADS, *COMPARISONS], help="run this workload alone; may be repeated"
    )
    parser.add_argument(
        "--binary", type=Path, help="the driftline program, with its wheel installed here (default: build both)"
    )
    parser.add_argument("--chart", type=Path, help="also draw the ratios into this SVG file")
    parser.add_argument("--peers-only", action="store_true", help="neither build nor run Driftline")
    parser.add_argument("--cluster", action="store_true", help="measure only what a cluster's coordinator does")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.binary and not arguments.binary.is_file():
        parser.error(f"there is no program at {arguments.binary}")
    return arguments


def build(with_cluster: bool) -> Path:
    command = ["cargo", "build", "--release", "--bin", DRIFTLINE, "--message-format=json-render-diagnostics"]
    command += ["--features", "cluster"] if with_cluster else []
    cargo = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, check=False)
    if cargo.returncode != 0:
        sys.exit(cargo.returncode)
    messages = map(json.loads, cargo.stdout.splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def run_rounds(workload: Workload, binary: Path | None, rounds: int) -> dict[str, list[Run]]:
    print(f"{workload.name}: preparing", file=sys.stderr)
    if workload.copied_tables or workload.warehouse:
        databases.start(workload.warehouse or "postgres")
    measure.script("generate.py", workload.name)
    if workload.copied_tables:
        # This brings the tables into the page cache.
        measure.run(FLOOR, binary, workload)
    else:
        measure.read_through(workload.source)

    tools = [*([DRIFTLINE] if binary else []), *workload.peers, *([FLOOR] if workload.copied_tables else [])]
    if binary and workload.writes_files and not (workload.copied_tables or workload.merged_into):
        tools.append(DISK)
    runs: dict[str, list[Run]] = {tool: [] for tool in tools}
    for number in range(rounds):
        first = number % len(tools)
        for tool in tools[first:] + tools[:first]:
            if tool in workload.peers and number >= (workload.peer_rounds or rounds):
                continue
            size = runs[DRIFTLINE][0].bytes_written if tool == DISK else 0
            runs[tool].append(measure.run(tool, binary, workload, size))
            print(f"{workload.name}, round {number + 1}: {tool} {runs[tool][-1].seconds:.2f} s", file=sys.stderr)
    return runs


def main() -> None:
    arguments = parse_arguments()
    binary = None if arguments.peers_only else (arguments.binary or build(arguments.cluster)).resolve()
    if binary and arguments.cluster:
        print(cluster.markdown(binary, arguments.rounds))
        return
    versions = [measure.execute([binary, "--version"]).stdout.decode().strip()] if binary else []
    names = arguments.only or [*WORKLOADS, *COMPARISONS]
    workloads = [WORKLOADS[name] for name in names if name in WORKLOADS]
    results = {workload: run_rounds(workload, binary, arguments.rounds) for workload in workloads}
    comparisons = [COMPARISONS[name] for name in names if name in COMPARISONS]
    if any(name in mirrors.COMPARISONS for name in names):
        databases.start("postgres")
    if not arguments.binary and binary and any(name in package.COMPARISONS for name in names):
        package.install()
    compared = {each.title: growth.run_rounds(each, binary, arguments.rounds) for each in comparisons if binary}
    print(report.markdown(results, compared, arguments.rounds, versions + databases.versions()))
    if arguments.chart and binary:
        arguments.chart.write_text(chart.svg(results))
    if databases.versions():
        print(f"The servers stay up with their data. To stop them: {databases.STOP}", file=sys.stderr)


if __name__ == "__main__":
    main()

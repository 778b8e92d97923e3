"""Times Driftline and its peers on generated data, and prints a Markdown table."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import measure
import report
from measure import DRIFTLINE, Run
from workloads import HERE, WORKLOADS, Workload


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="how often each tool runs (default: 5)")
    parser.add_argument("--only", action="append", choices=WORKLOADS, help="run this workload alone; may be repeated")
    parser.add_argument("--binary", type=Path, help="the driftline program (default: make a release build)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.binary and not arguments.binary.is_file():
        parser.error(f"there is no program at {arguments.binary}")
    return arguments


def build() -> Path:
    command = ["cargo", "build", "--release", "--bin", DRIFTLINE, "--message-format=json-render-diagnostics"]
    cargo = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, check=False)
    if cargo.returncode != 0:
        sys.exit(cargo.returncode)
    messages = map(json.loads, cargo.stdout.splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def warm_page_cache(source: Path) -> None:
    for path in source.iterdir() if source.is_dir() else [source]:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def run_rounds(workload: Workload, binary: Path, rounds: int) -> dict[str, list[Run]]:
    if not workload.source.exists():
        print(f"{workload.name}: generating", file=sys.stderr)
        measure.script("generate.py", workload.name)
    warm_page_cache(workload.source)

    tools = [DRIFTLINE, *workload.peers]
    runs: dict[str, list[Run]] = {tool: [] for tool in tools}
    for number in range(rounds):
        first = number % len(tools)
        for tool in tools[first:] + tools[:first]:
            runs[tool].append(measure.run(tool, binary, workload))
            print(f"{workload.name}, round {number + 1}: {tool} {runs[tool][-1].seconds:.2f} s", file=sys.stderr)
    return runs


def main() -> None:
    arguments = parse_arguments()
    binary = arguments.binary.resolve() if arguments.binary else build()
    version = measure.execute([binary, "--version"]).stdout.decode().strip()
    workloads = [WORKLOADS[name] for name in arguments.only or WORKLOADS]
    results = {workload: run_rounds(workload, binary, arguments.rounds) for workload in workloads}
    print(report.markdown(results, arguments.rounds, version))


if __name__ == "__main__":
    main()

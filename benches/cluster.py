"""What a file and a split cost the coordinator and the scheduler, on a cluster of two executors on loopback."""

import os
import random
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import growth
import measure
import report
from workloads import DATA, DRIFTING_FILES, LINEITEM, LINEITEM_ROWS, ORDERS_ROWS

HOST = "127.0.0.1"
SPLIT_BYTES = 2 << 20
HEADER = (
    "For each",
    "Coordinator, µs",
    "Coordinator, KB of memory",
    "Bytes of plan",
    "Scheduler, µs",
    "Scheduler, KB of memory",
)


@dataclass(frozen=True)
class Cost:
    coordinator_micros: float
    coordinator_kilobytes: float
    plan_bytes: float
    scheduler_micros: float
    scheduler_kilobytes: float


class Relay:
    """Stands before the scheduler, and counts what the coordinator sends it."""

    def __init__(self, port: int) -> None:
        self.listener, self.sent = socket.create_server((HOST, 0)), 0
        threading.Thread(target=self.accept, args=(port,), daemon=True).start()

    def accept(self, port: int) -> None:
        while True:
            caller, scheduler = self.listener.accept()[0], socket.create_connection((HOST, port))
            for ends in ((caller, scheduler, True), (scheduler, caller, False)):
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source: socket.socket, target: socket.socket, is_counted: bool) -> None:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(1 << 16):
                # Smaller messages only ask whether the job has ended.
                self.sent += len(data) if is_counted and len(data) > 256 else 0
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serving(binary: Path, cache: Path, *words: str) -> Iterator[tuple[int, int]]:
    """Gives the process's id and its port. An executor takes the next port too."""
    ports = random.sample(range(12_000, 32_000), 100)
    port = next(port for port in ports if not is_listening(port) and not is_listening(port + 1))
    command = [str(binary), "cluster", *words, "--listen", f"{HOST}:{port}"]
    with subprocess.Popen(command, env=os.environ | {"XDG_CACHE_HOME": str(cache)}) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise SystemExit(f"{binary} must be built with `--features cluster`")
                time.sleep(0.05)
            yield process.pid, port
        finally:
            process.kill()


def usage_of(pid: int) -> tuple[float, float]:
    """The processor time in microseconds, and the peak memory in kilobytes, of a process that still runs."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return sum(map(int, ticks)) * 1e6 / os.sysconf("SC_CLK_TCK"), int(peak) * 1.024


def cost_of(binary: Path, source: str, rows: int) -> Cost:
    with TemporaryDirectory(dir=DATA) as name, ExitStack() as processes:
        folder = Path(name)
        scheduler, port = processes.enter_context(serving(binary, folder, "scheduler"))
        for _ in range(2):
            processes.enter_context(serving(binary, folder, "executor", f"df://{HOST}:{port}", "--threads", "1"))
        relay = Relay(port)
        load = growth.load(source, rows, "--cluster", f"df://{HOST}:{relay.listener.getsockname()[1]}")(binary, folder)
        return Cost(load.processor_seconds * 1e6, load.peak_memory / 1e3, relay.sent, *usage_of(scheduler))


def cost_of_each(binary: Path, once: str, tenfold: str, rows: int, count: float, rounds: int) -> tuple[str, ...]:
    """What a load ten times as large costs more, for each of the pieces that it has more."""
    measure.script("generate.py", tenfold)
    costs = [[cost_of(binary, once, rows), cost_of(binary, tenfold, 10 * rows)] for _ in range(rounds)]
    more = [[many - few for few, many in zip(astuple(a), astuple(b), strict=True)] for a, b in costs]
    return tuple(f"{median(figures) / (9 * count):.1f}" for figures in zip(*more, strict=True))


def markdown(binary: Path, rounds: int) -> str:
    files = cost_of_each(binary, "drift", "drift-tenfold", ORDERS_ROWS, DRIFTING_FILES, rounds)
    measure.script("generate.py", LINEITEM.name)
    count = LINEITEM.stat().st_size / SPLIT_BYTES
    splits = cost_of_each(binary, LINEITEM.name, "lineitem-tenfold.csv", LINEITEM_ROWS, count, rounds)
    return "\n".join(report.table(HEADER, 1, [("File of nine columns", *files), ("Split of 2 MiB", *splits)]))

"""Threads, forks and signals."""

import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from conftest import python

import driftline

ENDLESS = "select i from range(1000000000000) t(i) where i < 3000000 or i % 7 = 8"
ENDLESS_SUM = f"select sum(i) from ({ENDLESS})"


def test_a_call_leaves_the_process_as_it_was():
    code = """
import os, threading, time
def state():
    status = open("/proc/self/status").read()
    signals, huge_pages = (status.split(name)[1].split()[0] for name in ("SigCgt:", "THP_enabled:"))
    return len(os.listdir("/proc/self/task")), int(signals, 16) & 0xFFFF, huge_pages
before = state()
import driftline, driftline._native
assert state() == before
driftline.load(driftline.sql("select 1 as a"), "lake")
driftline.sql("from range(1000000000000)")
while state() != before:
    time.sleep(0.01)
"""
    python(code)


def test_threads_load_side_by_side():
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda number: driftline.load(pa.table({"id": [number]}), "lake"), range(8)))
    assert sorted(report.load_id for report in reports) == list(range(1, 9))
    assert driftline.sql("select sum(id) as total from 'lake'").to_dicts() == [{"total": 28}]


def test_other_threads_run_while_it_works(postgres):
    address, psql = postgres
    psql("create table t (id int primary key); create view held as select 1 as id from pg_advisory_lock_shared(7)")
    holder = subprocess.Popen(["psql", "-qXAt", address], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    print("select 'held' from pg_advisory_lock(7);", file=holder.stdin, flush=True)
    assert holder.stdout.readline() == "held\n"
    # The query can only end once another thread has run.
    threading.Timer(0.5, holder.communicate).start()
    assert driftline.sql("from db.held", sources={"db": address}).to_dicts() == [{"id": 1}]


def test_a_forked_process_has_its_own_threads_and_connections(bucket):
    code = f"""
import os, sys, driftline
def load(number):
    assert driftline.load(query="select ? as id", params=[number], target="{bucket}/lake").status == "loaded"
load(1)
half_read = driftline.sql("from range(5000000)")
if os.fork() == 0:
    load(2)
    assert half_read.count() == 5000000
    sys.exit()
assert os.wait()[1] == 0
load(3)
print(half_read.count(), *driftline.sql("select sum(id) from '{bucket}/lake'").rows())
"""
    assert python(code).stdout == "5000000 (6,)\n"


def test_each_call_reads_the_environment_anew(bucket, monkeypatch):
    driftline.load(pa.table({"id": [1]}), f"{bucket}/lake")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(driftline.Failed):
        driftline.history(f"{bucket}/lake")


def interrupted(code, is_ready):
    """What it prints after Ctrl-C, once it shows that it can work on."""
    script = f"""
import driftline, pyarrow, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    try:
        print("begun", flush=True)
        {code}
    finally:
        time.sleep(0.1)
except KeyboardInterrupt:
    print("interrupted", *driftline.sql("select 1").rows())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "begun\n"
            while not is_ready():
                assert process.poll() is None
                time.sleep(0.002)
            process.send_signal(signal.SIGINT)
            return process.communicate(timeout=60)[0]
        finally:
            process.kill()


@pytest.mark.parametrize(
    "code",
    [
        f"driftline.sql('{ENDLESS_SUM}')",
        f"driftline.sql('{ENDLESS}').to_arrow()",
        f"driftline.sql('{ENDLESS}').count()",
        f"pyarrow.table(driftline.sql('{ENDLESS}'))",
        f"driftline.load(driftline.sql('{ENDLESS}'), 'lake')",
    ],
)
def test_ctrl_c_stops_a_query(code):
    assert interrupted(code, lambda: time.sleep(2) is None) == "interrupted (1,)\n"
    assert not Path("lake").exists()


def test_ctrl_c_leaves_nothing_of_a_load():
    driftline.load(pa.table({"id": [0], "text": ["a"]}), "lake")
    before = set(Path("lake").glob("*.*"))
    rows = "pyarrow.table({'id': range(100_000), 'text': [str(i) * 20 for i in range(100_000)]})"
    code = f"driftline.load(pyarrow.concat_tables([{rows}] * 200), 'lake')"
    assert interrupted(code, lambda: set(Path("lake").glob("*.*")) != before) == "interrupted (1,)\n"
    assert set(Path("lake").glob("*.*")) == before
    assert len(driftline.history("lake")) == 1


def test_the_command_exits_with_130_on_ctrl_c():
    words = [sys.executable, "-m", "driftline", "sql", f"select 'begun'; {ENDLESS_SUM}", "--format", "jsonl"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "begun" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130


def test_a_terminal_shows_progress():
    terminal, stderr = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", f"import driftline; driftline.sql('{ENDLESS_SUM}')"], stderr=stderr
    ) as process:
        os.close(stderr)
        shown = os.read(terminal, 100)
        process.kill()
    os.close(terminal)
    assert b"working, " in shown

"""The manual's Python runs as written, in a notebook and in Airflow too, and a browser shows users' text as text."""

import os
import re
import shutil
import subprocess
import sys
from html import escape

import nbclient
import nbformat
import pytest
from conftest import ROOT, python, write

import driftline

DAG_MARK = "# dags/"


def blocks(page):
    """Each block of Python, with the block of text that follows it."""
    return re.findall(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", (ROOT / page).read_text(), flags=re.DOTALL)


def steady(output):
    return re.sub(r"[\d.]+ s\)", "", output).split()


@pytest.mark.parametrize("page", ["README.md", "docs/guides/python.md"])
def test_a_pages_code_prints_what_it_shows(page):
    examples = [(code, shown) for code, shown in blocks(page) if not code.startswith(DAG_MARK)]
    assert examples
    printed = python("print('@@@')\n".join(code for code, _ in examples)).stdout.split("@@@\n")
    for (code, shown), output in zip(examples, printed, strict=True):
        assert not shown or steady(output) == steady(shown), f"{code}prints:\n{output}"


def test_the_notebook_shows_tables_and_the_picture():
    notebook = nbformat.read(ROOT / "docs/python.ipynb", as_version=4)
    slow = "import time\nwith driftline._progress.Progress(False) as bar:\n time.sleep(0.6)\n bar.show_rows(7)"
    notebook.cells.append(nbformat.v4.new_code_cell(slow))
    nbclient.execute(notebook, cwd=".", extra_arguments=["--Kernel.transport=ipc"])
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", {})]
    assert sum("<table" in page for page in pages) >= 5
    assert sum("<svg" in page for page in pages) == 1
    # The progress bar was drawn, and has gone.
    assert pages[-1] == ""


def test_the_airflow_task_loads_and_then_skips(scratch):
    ((code, _),) = [block for block in blocks("docs/guides/python.md") if block[0].startswith(DAG_MARK)]
    write("airflow/dags/customers.py", code.replace("/data", str(scratch)))
    shutil.copytree("testdata/customers/drops", "drops")
    shutil.copy("testdata/customers/contract.yaml", "customers.yaml")
    settings = {"AIRFLOW_HOME": str(scratch / "airflow"), "AIRFLOW__CORE__LOAD_EXAMPLES": "false", "DO_NOT_TRACK": "1"}

    def airflow(*words):
        run = subprocess.run(
            [sys.executable, "-m", "airflow", *words], env=os.environ | settings, capture_output=True, text=True
        )
        return run.returncode, run.stdout + run.stderr

    assert airflow("db", "migrate")[0] == 0
    code, log = airflow("dags", "test", "customers")
    assert (code, "Load 1: 8 rows from 3 files" in log) == (0, True), log
    code, log = airflow("dags", "test", "customers")
    assert (code, "skipped" in log.lower()) == (0, True), log
    assert [load.rows.loaded for load in driftline.history("lake/customers")] == [8]


def test_a_browser_takes_users_text_for_text(scratch):
    hostile = "<img src=x onerror=document.title=1><u>'$a$"
    write(f"drops/{hostile}.csv", f'id,"{hostile}"\n1,"{hostile}</style></td>"\n')
    write("drops/b.csv", "id\n2\n")
    options = {"names": "original", "quiet": True}
    shown = [
        driftline.sql("from 'drops'", **options),
        driftline.schema("drops", **options),
        driftline.load("drops", "lake", **options),
        driftline.contract.init("drops", **options),
    ]
    pieces = [value._repr_html_() for value in shown]
    assert all(escape("<img src=x", quote=False) in piece and "mathjax_ignore" in piece for piece in pieces)
    probe = "document.title = document.querySelectorAll('img, u').length + ' ' + getComputedStyle(own).fontSize"
    write("page.html", f"<!doctype html><meta charset=utf-8><h1 id=own>a</h1>{''.join(pieces)}<script>{probe}</script>")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]
    flags += ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={scratch}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    page = subprocess.run(["chromium", *flags, (scratch / "page.html").as_uri()], capture_output=True, text=True)
    # No element came of the text, and the picture's style left the page's own heading alone.
    assert "<title>0 32px</title>" in page.stdout, page.stderr

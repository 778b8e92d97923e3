"""Sets the Python package against Polars, and its command against the plain program."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
from growth import Comparison, Side
from measure import Finished
from workloads import HERE, LINEITEM, LINEITEM_ROWS

TIMED = "import time\n{before}\nstart = time.perf_counter()\n{timed}\nprint(time.perf_counter() - start)"


def install() -> None:
    """A release build, in the benchmark's own environment."""
    measure.execute([sys.executable, "-m", "pip", "install", "--force-reinstall", HERE.parent])


def timed(code: str, before: str = "") -> Side:
    def side(_binary: Path, folder: Path) -> Finished:
        with TemporaryDirectory(dir=folder) as cache:
            script = TIMED.format(before=before, timed=code)
            finished = measure.execute([sys.executable, "-c", script], {"XDG_CACHE_HOME": cache})
        return replace(finished, seconds=float(finished.stdout.splitlines()[-1]))

    return side


def frame(expression: str) -> Side:
    return timed(f"frame = {expression}\nassert frame.shape == ({LINEITEM_ROWS}, 16)", "import driftline, polars")


COMPARISONS = {
    "to-polars": Comparison(
        "`lineitem` from CSV by `to_polars()`, against `polars.read_csv` with dates parsed",
        "lineitem.csv",
        frame(f"driftline.sql('from ?', params=[{str(LINEITEM)!r}]).to_polars()"),
        frame(f"polars.read_csv({str(LINEITEM)!r}, try_parse_dates=True)"),
    ),
    "import": Comparison(
        "`import driftline` and its first function, against `import polars`",
        "ten.csv",
        timed("import driftline; driftline.sql"),
        timed("import polars"),
    ),
    "start-up": Comparison(
        "The wheel's command on `select 1`, against the plain program",
        "ten.csv",
        lambda _, folder: measure.driftline(Path(sys.executable).with_name("driftline"), folder, "sql", "select 1"),
        lambda binary, folder: measure.driftline(binary, folder, "sql", "select 1"),
    ),
}

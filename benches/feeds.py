"""Sets a run of many feeds that have nothing new against a run of one."""

import json
import sys
from pathlib import Path

import measure
from growth import Comparison, Side
from measure import Finished
from workloads import DATA


def nothing_new(count: int) -> Side:
    def side(binary: Path, folder: Path) -> Finished:
        project = folder / f"{count}.yaml"
        is_first = not project.exists()
        feeds = {f"f{n}": {"source": str(DATA / "ten.csv"), "target": f"lake-{count}/f{n}"} for n in range(count)}
        project.write_text(json.dumps({"defaults": {"state": "state"}, "feeds": feeds}))
        finished = measure.driftline(binary, folder, "run", "--project", project, "--json", "--quiet")
        if not is_first and json.loads(finished.stdout)["status"] != "unchanged":
            sys.exit(f"some feeds were not unchanged: {finished.stdout!r}")
        return finished

    return side


COMPARISONS = {
    "feeds": Comparison("200 feeds with nothing new, against one", "ten.csv", nothing_new(200), nothing_new(1))
}

"""PostgreSQL, as a referee. DuckDB has faults of its own, so a query on which the two differ proves nothing."""

import re
import subprocess

END = "<end>"
SETTINGS = ["set timezone = 'UTC'", "set jit = off", "set statement_timeout = '200ms'", "set search_path = pg_temp"]
SPELLINGS = {"t": "true", "f": "false", "": "(empty)"}


def answers(address: str, statements: list[str], queries: list[str]) -> list[list[str] | None]:
    """The rows of each query, or `None` where it fails. The tables are temporary."""
    setup = "".join(f"{sql};\n" for sql in SETTINGS + statements)
    script = (
        f"\\set ON_ERROR_STOP on\n{setup}analyze t1, t2, t3, single, nothing, early, late;\n\\unset ON_ERROR_STOP\n"
    )
    script += "".join(f"{sql};\n\\echo {END} :ERROR\n" for sql in queries)
    command = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "-F", "\t", "-P", "null=NULL", address]
    output = subprocess.run(command, input=script, capture_output=True, encoding="utf-8", check=True).stdout
    found: list[list[str] | None] = []
    rows: list[str] = []
    for line in output.split("\n"):
        if line.startswith(END):
            found.append(rows if line.endswith("false") else None)
            rows = []
        else:
            rows.append(line)
    return found


def plain(cell: str) -> str:
    """Without what the two spell differently."""
    try:
        return f"{float(cell) + 0.0:.9g}"
    except ValueError:
        cell = re.sub(r"(year|mon|day)(ths|th|s)?", r"\1", SPELLINGS.get(cell, cell))
        return cell.replace(" +", " ").replace(" (BC)", "").replace(" BC", "")


def agree(ours: list[str], theirs: list[str], is_ordered: bool) -> bool:
    first, second = ([[plain(cell) for cell in row.split("\t")] for row in rows] for rows in (ours, theirs))
    return first == second if is_ordered else sorted(first) == sorted(second)

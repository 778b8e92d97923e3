"""Writes DuckDB's answers into sqllogictest files.

usage: record.py FILE...

A record whose head is just `query` is filled in. One that has its letters is left as it is, since the dialect differs from
DuckDB on purpose in places.
"""

import sys
from pathlib import Path

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    peer = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    peer.sql("set timezone = 'UTC'")
    return peer


def spelled(text: str | None) -> str:
    if text is None:
        return "NULL"
    return text.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t") or "(empty)"


def answered(peer: duckdb.DuckDBPyConnection, sql: str) -> str:
    """The record of a query."""
    result = peer.sql(sql)
    letters = "".join("R" if "DOUBLE" in str(kind) or "FLOAT" in str(kind) else "T" for kind in result.types)
    rows = ["\t".join(map(spelled, row)) for row in result.select("columns(*)::varchar").fetchall()]
    is_ordered = len(rows) < 2 or "order by" in sql.lower().rsplit(")", 1)[-1]
    return "\n".join([f"query {letters}{'' if is_ordered else ' rowsort'}", sql, "----", *(rows if is_ordered else sorted(rows))])


def fill(path: Path) -> None:
    peer = connect()
    records = []
    for record in path.read_text().rstrip("\n").split("\n\n"):
        lines = record.split("\n")
        comments = [line for line in lines if line.startswith("#")]
        head, *rest = lines[len(comments) :] or [""]
        sql = "\n".join(rest)
        try:
            if head == "statement ok":
                peer.sql(sql)
            records.append("\n".join([*comments, answered(peer, sql)]) if head == "query" else record)
        except duckdb.Error as error:
            print(f"{path}: {sql}\n  {str(error).splitlines()[0]}", file=sys.stderr)
            records.append(record)
    path.write_text("\n\n".join(records) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        fill(Path(name))

"""Writes DuckDB's answers into sqllogictest files.

usage: record.py FILE...

A record whose head is just `query` is filled in. One that has its letters is left as it is, since the dialect
differs from DuckDB on purpose in places.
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


def lines_of(rows: list[tuple[str | None, ...]]) -> list[str]:
    return ["\t".join(map(spelled, row)) for row in rows]


def record_of(sql: str, letters: str, rows: list[str], is_ordered: bool) -> str:
    if is_ordered or len(rows) < 2:
        return "\n".join([f"query {letters}", sql, "----", *rows])
    return "\n".join([f"query {letters} rowsort", sql, "----", *sorted(rows)])


def answered(peer: duckdb.DuckDBPyConnection, sql: str) -> str:
    result = peer.sql(sql)
    letters = "".join("R" if "DOUBLE" in str(kind) or "FLOAT" in str(kind) else "T" for kind in result.types)
    rows = lines_of(result.select("columns(*)::varchar").fetchall())
    return record_of(sql, letters, rows, is_ordered="order by" in sql.lower().rsplit(")", 1)[-1])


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

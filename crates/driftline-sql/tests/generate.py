"""Writes sqllogictest files of random queries, with DuckDB's answers.

Each file has its own seed and tables. `DRIFTLINE_CASES=FOLDER cargo test --test dialect every_case` runs them.
"""

import argparse
from collections import Counter
from pathlib import Path
from random import Random

import duckdb
from generator import postgres, queries, tables
from record import connect, lines_of, record_of

QUERIES_PER_FILE = 250
# It makes joins sort and merge, and batches short.
TIGHT_MEMORY = 12 << 20
FAILED = "dropped, as DuckDB fails"
DISPUTED = "dropped, as PostgreSQL differs from DuckDB"


def write(folder: Path, seed: int, count: int, referee: str | None) -> Counter[str]:
    chance = Random(seed)
    is_tight = seed % 3 == 0
    statements = tables.statements(chance, large_rows=10_000 if seed % 20 == 1 else 600)
    drafts = [queries.statement(chance) for _ in range(count)]
    portable = [query.sql for query in drafts if query.is_portable]
    opinions = dict(zip(portable, postgres.answers(referee, statements, portable), strict=True)) if referee else {}
    peer = connect()
    for sql in statements:
        peer.execute(sql)
    records = ["control refusals allowed", *([f"control memory {TIGHT_MEMORY}"] if is_tight else [])]
    records += [f"statement ok\n{sql}" for sql in statements]
    counts = Counter({"generated": count})
    for query in drafts:
        opinion = opinions.get(query.sql)
        try:
            rows = lines_of(peer.execute(f"select columns(*)::varchar from ({query.sql})").fetchall())
        except duckdb.Error:
            counts[FAILED] += 1
            continue
        if opinion is not None and not postgres.agree(rows, opinion, query.is_ordered):
            counts[DISPUTED] += 1
            continue
        counts.update(["written"] if opinion is None else ["written", "confirmed by PostgreSQL"])
        comment = "" if opinion is None else "# PostgreSQL agrees.\n"
        records.append(comment + record_of(query.sql, query.letters, rows, query.is_ordered))
    (folder / f"{seed}.slt").write_text("\n\n".join(records) + "\n", encoding="utf-8")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="that of the first file; the others count on from it")
    parser.add_argument("--postgres", metavar="URL", help="a server to ask too, best with the collation C")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    for seed, done in enumerate(range(0, options.queries, QUERIES_PER_FILE), options.seed):
        counts += write(options.folder, seed, min(QUERIES_PER_FILE, options.queries - done), options.postgres)
    for what, count in counts.most_common():
        print(f"{count} {what}")


if __name__ == "__main__":
    main()

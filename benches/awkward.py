"""Small inputs whose cost could outgrow them. Each maker fills a folder for a size, and gives the command to run.

As a script, so that the process which measures stays small: awkward.py NAME SIZE FOLDER prints the command as JSON.
"""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

SOURCE = "source"


@dataclass(frozen=True)
class Shape:
    # With {} for the size.
    title: str
    size: int
    make: Callable[[Path, int], list[str]]
    # It may rightly be refused as bad data.
    may_be_refused: bool = False


def load(source: Path, *flags: str) -> list[str]:
    return ["load", str(source), str(source.with_name("table")), "--quiet", *flags]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def names(count: int) -> list[str]:
    return [f"field_{number}" for number in range(count)]


def write_wide(path: Path, columns: int, first: int = 0) -> None:
    write_lines(path, [",".join(names(columns)), ",".join([str(first), *["7"] * (columns - 1)])])


def clipped_quotes(source: Path, rows: int) -> list[str]:
    write_lines(source / "parts.csv", ["part,colour,shelf", *(f'{row}","red","top' for row in range(rows))])
    return load(source)


def drifting_keys(source: Path, files: int) -> list[str]:
    for file in range(files):
        details = dict.fromkeys((f"key_{file}_{key}" for key in range(20)), 7)
        write_lines(source / f"{file:05}.jsonl", [json.dumps({"part": file, "details": details})])
    return load(source)


def own_columns(source: Path, files: int) -> list[str]:
    for file in range(files):
        write_lines(source / f"{file:05}.csv", [f"part,width,depth,own_{file}", f"{file},4,5,6"])
    return load(source)


def narrow_and_wide(source: Path, rows: int) -> list[str]:
    write_wide(source / "wide.csv", 1000)
    write_lines(source / "narrow.csv", [",".join(names(2)), *["4,5"] * rows])
    return load(source)


def unlike_items(source: Path, items: int) -> list[str]:
    keys = names(1000)
    record = {"part": 1, "items": [{keys[item % len(keys)]: 7} for item in range(items)]}
    write_lines(source / "parts.jsonl", [json.dumps(record)])
    return load(source)


def wide_files(source: Path, files: int) -> list[str]:
    for file in range(files):
        write_wide(source / f"{file:05}.csv", 500, file)
    return load(source)


def repeated_text(source: Path, rows: int) -> list[str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    terms = pa.array(["t" * 300_000]).dictionary_encode().take([0] * rows)
    pq.write_table(pa.table([terms], names=["terms"]), source / "terms.parquet", store_schema=False)
    return ["sql", f"select sum(length(terms)) from '{source}'"]


def many_members(source: Path, members: int) -> list[str]:
    with ZipFile(source / "parts.zip", "w") as archive:
        for member in range(members):
            archive.writestr(f"part-{member}.csv", f"part,colour\n{member},red\n")
    return load(source)


def unique_column(source: Path, rows: int) -> list[str]:
    write_lines(source / "parts.csv", (f"serial-{row:09}-of-a-part" if row else "serial" for row in range(rows + 1)))
    contract = source.with_name("contract.json")
    contract.write_text(
        json.dumps({"dataset": "parts", "columns": [{"name": "serial", "type": "string", "unique": True}]})
    )
    return load(source, "--contract", str(contract))


def long_sum(source: Path, columns: int) -> list[str]:
    write_wide(source / "wide.csv", columns)
    return ["sql", f"select {' + '.join(names(columns))} as whole from '{source}'"]


def from_file(source: Path, query: str) -> list[str]:
    script = source.parent / "query.sql"
    script.write_text(query)
    return ["sql", "--file", str(script), "--format", "csv"]


def many_alternatives(source: Path, terms: int) -> list[str]:
    write_wide(source / "wide.csv", 50)
    columns = names(50)
    condition = " or ".join(f"{columns[term % 50]} = {term}" for term in range(terms))
    return from_file(source, f"select count(*) from '{source}' where {condition}")


def wide_select(source: Path, columns: int) -> list[str]:
    write_wide(source / "wide.csv", columns)
    return from_file(source, f"select {', '.join(names(columns))} from '{source}'")


SHAPES = {
    "clipped-quotes": Shape("{} rows that lack their outer quotes", 2000, clipped_quotes, may_be_refused=True),
    "drifting-keys": Shape("{} files, each with new nested keys", 10, drifting_keys),
    "own-columns": Shape("{} files, each with a column of its own", 200, own_columns),
    "narrow-and-wide": Shape("{} rows of two columns beside a file of 1,000", 100_000, narrow_and_wide),
    "unlike-items": Shape("A list of {} objects with unlike keys", 20_000, unlike_items, may_be_refused=True),
    "wide-files": Shape("{} files of 500 columns", 200, wide_files),
    "repeated-text": Shape("One long text in {} rows of Parquet", 1000, repeated_text),
    "many-members": Shape("A zip of {} members", 5000, many_members),
    "unique-column": Shape("{} values of a `unique` column", 1_000_000, unique_column),
    "long-sum": Shape("A sum across {} columns", 60, long_sum),
    "many-ors": Shape("A filter of {} `OR`s", 500, many_alternatives),
    "wide-select": Shape("A select of {} columns", 1000, wide_select),
}

if __name__ == "__main__":
    name, size, folder = sys.argv[1:]
    source_folder = Path(folder) / SOURCE
    source_folder.mkdir()
    print(json.dumps(SHAPES[name].make(source_folder, int(size))))

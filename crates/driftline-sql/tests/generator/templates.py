"""Reads the tables of forms in `forms/`.

A line such as `int date: greatest($same, $same)` gives the kinds that a form can have, and its SQL. There `$text` is
any expression of that kind, `$same` one of the form's own kind, and `$some` one of a kind that is chosen once for the
form. `any` is every kind that can be a key. A `!` before the colon marks a form that PostgreSQL lacks, or means
otherwise.
"""

from collections import defaultdict
from pathlib import Path

from .values import TYPES, WORDS

# By kind, and by whether they must be portable.
Forms = dict[tuple[str, bool], list[str]]


def read(*names: str) -> Forms:
    """A line such as `$part = 'year'|'month'` adds to the words that forms can name."""
    forms: Forms = defaultdict(list)
    for name in names:
        for line in (Path(__file__).parent / "forms" / f"{name}.txt").read_text(encoding="utf-8").splitlines():
            if line.startswith("$"):
                word, choices = line[1:].split(" = ", 1)
                WORDS[word] = choices
            elif line and not line.startswith("#"):
                head, sql = line.split(": ", 1)
                for kind in head.removesuffix("!").replace("any", " ".join(TYPES)).split():
                    forms[kind, False].append(sql)
                    if not head.endswith("!"):
                        forms[kind, True].append(sql)
    return forms


OPERATORS = read("operators")
FUNCTIONS = read("text", "numbers", "dates", "lists")
AGGREGATES = read("aggregates")
WINDOWS = read("windows")

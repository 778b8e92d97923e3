"""The kinds of value that queries have, and constants of each."""

from random import Random

# Equal values of these kinds are spelled alike, but for the sign of a zero, so any of them can stand for its group.
TYPES = {
    "int": "bigint",
    "dec": "decimal(9,2)",
    "float": "float8",
    "text": "text",
    "bool": "boolean",
    "date": "date",
    "ts": "timestamp",
    "tz": "timestamptz",
    "span": "interval",
    "time": "time",
    "ints": "bigint[]",
    "texts": "text[]",
    "pair": "struct(a bigint, b text)",
}
LISTS = ["ints", "texts"]
NESTED = [*LISTS, "pair"]
# A `real` may differ in its last digits, and a `length` is an interval that may equal one that is spelled otherwise.
# Neither is ever a key.
LOOSE = ["real", "length"]

# The floats have few bits, so that they add up to the same in any order.
SPELLINGS = {
    "int": "0|1|1|2|2|3|4|5|7|10|-1|-3|100",
    "dec": "0.00|1.00|2.00|0.50|1.50|2.50|-2.50|1.01|1.02|-0.05|99.99|1234.56",
    "float": "0|-0.0|1|2|0.5|1.5|2.5|-2.5|-1|0.125|100|1024.75|NaN|Infinity|-Infinity",
    "text": "|a|a|b|A|ab|abc|b a| a |a,b,c|1|2|-3|1.5|10%|a_c|é|Straße|日本"
    "|true|2024-02-29|a longer text than twelve bytes",
    "bool": "true|false",
    "date": "0001-01-01|1582-10-10|1900-02-28|1969-12-31|1970-01-01|2021-01-03|2023-12-31|2024-01-31|2024-02-29"
    "|2024-03-01|2024-03-31|2262-04-12|9999-12-31",
    "ts": "0001-01-01 00:00:00|1600-06-15 12:00:00|1969-12-31 23:59:59.999999|1970-01-01 00:00:00|2024-01-31 08:30:00"
    "|2024-02-29 00:00:00|2024-02-29 23:59:59.5|2024-03-01 00:00:00|2024-03-31 02:30:00|9999-12-31 23:59:59",
    "tz": "0001-01-02 00:00:00+00|1969-12-31 23:00:00-01|2024-02-29 00:00:00+00|2024-02-29 05:30:00+05:30"
    "|2024-03-01 01:00:00+02|2024-03-31 01:30:00+00|2024-10-27 00:30:00.25+00|9999-12-30 12:00:00+00",
    "span": "0 seconds|1 day|36 hours|-2 days|1 month|14 months|90 minutes|1 month 3 days|-1 month|0.5 seconds|3 days",
    "time": "00:00:00|08:30:00|12:00:00|12:00:00.25|23:59:59.999999",
    "length": "24 hours|30 days|1 day 12 hours|72 hours|33 days|-48 hours|1 year",
}

# What templates name besides the kinds.
WORDS = {
    "small": "0|1|1|2|3|5",
    "count": "1|2|3",
    "signed": "0|1|2|3|-1|-2|-5|10",
    "compare": "=|=|<>|<|<=|>|>=",
    "not": "|not",
    "fraction": "0|0.1|0.25|0.5|0.75|0.9|1",
    "pattern": "'a%'|'%b%'|'_'|'%'|''|'a_c'|'%a'|'_%_'|'A%'|'1%'|'%é%'|'__'",
}


def pair(number: str, text: str) -> str:
    return f"struct_pack(a := ({number})::bigint, b := {text})"


def constant(chance: Random, kind: str) -> str:
    if kind in LISTS:
        items = [nullable(chance, kind.removesuffix("s"), 0.15) for _ in range(chance.randrange(4))]
        return f"(array[{', '.join(items)}]::{TYPES[kind]})"
    if kind == "pair":
        return pair(nullable(chance, "int", 0.2), nullable(chance, "text", 0.2))
    if kind == "real":
        return chance.choice(["0.1e0", "1e10", "3.7e-3", "(-2.75e0)"])
    spelling = chance.choice(SPELLINGS[kind].split("|"))
    if kind in ("int", "dec", "bool"):
        return f"({spelling})" if spelling.startswith("-") else spelling
    if kind == "text":
        return f"'{spelling}'"
    return f"'{spelling}'::{TYPES.get(kind, 'interval')}"


def nullable(chance: Random, kind: str, share_of_nulls: float) -> str:
    if kind in TYPES and chance.random() < share_of_nulls:
        return f"null::{TYPES[kind]}"
    return constant(chance, kind)

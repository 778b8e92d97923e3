"""A parameter is a value, and never SQL."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from conftest import write

import driftline


def one(query, *params):
    ((value,),) = driftline.sql(query, params=params).rows()
    return value


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 0, -7, 2**63 - 1, -(2**63), 10**30, 0.1, -1e300, math.inf, b"", b"\0'"),
        *(Decimal("-0.010"), Decimal("0"), Decimal("1E+3"), Decimal("9" * 38)),
        *(date(1, 1, 1), time(1, 2, 3, 4), datetime(2031, 3, 4, 5, 6, 7, 8)),
        datetime(2031, 7, 1, tzinfo=ZoneInfo("Asia/Kolkata")),
        *(timedelta(days=400, microseconds=1), timedelta(microseconds=-1)),
        *([], [1, None], [["a'"]], {"it's": 1, "b": [date(2031, 1, 1)]}),
    ],
    ids=repr,
)
def test_a_value_comes_back_as_it_went(value):
    assert one("select ?", value) == value


def test_any_text_stays_text():
    pieces = [
        "'",
        "''",
        '"',
        "\\",
        "\\'",
        "--",
        "/*",
        "*/",
        ";",
        "?",
        "$1",
        "$$",
        "\n",
        "\r",
        "\0",
        "é",
        " or true",
        "e",
    ]
    chance = random.Random(1)
    texts = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(300)]
    assert list(next(driftline.sql("select " + ",".join("?" * len(texts)), params=texts).rows())) == texts


def test_other_libraries_values():
    assert one("select ?", np.array([1, 2])) == [1, 2]
    assert one("select ?", np.datetime64("2031-03-04T05:06:07", "ns")) == datetime(2031, 3, 4, 5, 6, 7)
    assert one("select ?", pd.Timestamp("2031-03-04", tz="UTC")) == datetime(2031, 3, 4, tzinfo=UTC)
    assert one("select ?", pd.NaT) is None
    assert one("select ?", pd.Series([1, None], dtype="Int64")) == [1, None]


def test_no_value_shows_in_a_header_or_an_error():
    assert driftline.sql("select md5(?), ? + 1", params=["hunter2", 1.5]).columns == ["md5(?)", "? + 1"]
    with pytest.raises(driftline.WrongCall, match=r"md5\(\?\)"):
        driftline.sql("select nothing, md5(?)", params=["hunter2"])
    assert driftline.sql("select sum(i * ?) as a, sum(i * ?) as b from range(3) t(i)", params=[1, 2]).to_dicts() == [
        {"a": 3, "b": 6}
    ]


def test_placeholders_stand_where_constants_do():
    write("it's.csv", "id,fee\n2,1.25\n1,2.50\n3,9\n")
    query = "select id, round(fee, $2) from $1 where id in $3 order by $2, id desc limit $4"
    rows = driftline.sql(query, params=[Path("it's.csv"), 1, (1, 2), 5]).rows()
    assert list(rows) == [(2, Decimal("1.3")), (1, Decimal("2.5"))]
    assert one("select 1-?", -1) == 2
    assert one("create view v as select ? as a; select a || '?' || ? from v -- ?", "x", "y") == "x?y"
    assert driftline.sql("select $a + $a as b", params={"a": 2, "unused": 1}).to_dicts() == [{"b": 4}]


@pytest.mark.parametrize(
    ("query", "params"),
    [
        ("select ?", None),
        ("select ?, ?", [1]),
        ("select '?'", [1]),
        ("select $a", {"b": 1}),
        ("select $0", [1]),
        ("select ?", "a"),
        ("select ?", [object()]),
        ("select ?", [10**38]),
        ("select ?", [Decimal("NaN")]),
        ("select ?", [pd.Timestamp("2031-01-01 00:00:00.000000001")]),
        ("select ?", [np.datetime64(1, "ns")]),
        ("select ?", [np.timedelta64(3, "M")]),
    ],
)
def test_what_does_not_fit_is_a_wrong_call(query, params):
    with pytest.raises(driftline.WrongCall):
        driftline.sql(query, params=params)

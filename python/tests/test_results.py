"""Rows on their way out."""

import random
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from conftest import python, write

import driftline

EVERY_TYPE = """
select 9007199254740993 as big, 1.10::decimal(12,2) as fee, 0.5::double as share, 'é' as word, true as flag,
    date '2031-03-04' as day, time '01:02:03.5' as clock, timestamp '2031-03-04 05:06:07.000008' as moment,
    timestamptz '2031-03-04 05:06:07+02' as instant, x'00ff' as bytes, [1, null] as items, {'a': ['b']} as record
union all by name select null::bigint as big
"""
VALUES = {
    "big": 9007199254740993,
    "fee": Decimal("1.10"),
    "share": 0.5,
    "word": "é",
    "flag": True,
    "day": date(2031, 3, 4),
    "clock": time(1, 2, 3, 500000),
    "moment": datetime(2031, 3, 4, 5, 6, 7, 8),
    "instant": datetime(2031, 3, 4, 3, 6, 7, tzinfo=UTC),
    "bytes": b"\0\xff",
    "items": [1, None],
    "record": {"a": ["b"]},
}
# About 130 MB, which is more than a result keeps.
LARGE_ROWS = 1_000_000
LARGE = f"select i, repeat('x', 120) as filler from range({LARGE_ROWS}) t(i)"


def through_duckdb(result):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return pa.table(connection.sql("from result")).to_pylist()


READERS = {
    "dicts": lambda result: result.to_dicts(),
    "polars": lambda result: result.to_polars().to_dicts(),
    "polars by the stream": lambda result: pl.DataFrame(result).to_dicts(),
    "pandas": lambda result: pa.table(result.to_pandas()).to_pylist(),
    "pyarrow": lambda result: result.to_arrow().to_pylist(),
    "pyarrow by the stream": lambda result: pa.table(result).to_pylist(),
    "duckdb": through_duckdb,
}


@pytest.mark.parametrize("reader", READERS)
def test_every_type_keeps_its_value(reader):
    rows = READERS[reader](driftline.sql(f"from ({EVERY_TYPE}) order by big"))
    assert rows == [VALUES, dict.fromkeys(VALUES)]


@pytest.mark.parametrize("reader", READERS)
def test_no_rows_and_repeated_names(reader):
    assert READERS[reader](driftline.sql("select 1 as a where false")) == []
    assert READERS[reader](driftline.sql("select 1 as a, 2 as a")) == [{"a": 1, "a_2": 2}]


def test_libraries_share_the_rows_memory():
    result = driftline.sql("select i from range(1000) t(i)")
    address = result.to_arrow()["i"].chunk(0).buffers()[1].address
    assert pa.table(result)["i"].chunk(0).buffers()[1].address == address
    assert result.to_polars()["i"].to_arrow().buffers()[1].address == address
    assert result.to_pandas()["i"].array.__arrow_array__().chunk(0).buffers()[1].address == address


def test_polars_gets_the_views_that_it_would_make_itself():
    chance = random.Random(1)
    for longest in (0, 3, 12, 13, 40):
        texts = ["".join(chance.choices("aé\0", k=chance.randint(0, longest))) for _ in range(500)]
        table = pa.table({"text": [None if chance.random() < 0.1 else text for text in texts]})
        result = driftline.sql("from t offset 3", sources={"t": table})
        pa.table(result._gather("polars")).validate(full=True)
        assert result.to_polars().equals(pl.DataFrame(table[3:]))


def test_intervals_are_durations_unless_they_count_months():
    days = driftline.sql("select interval '1 day 2 seconds' as gap")
    assert days.to_polars().item() == days.to_pandas().gap[0] == days.to_dicts()[0]["gap"] == timedelta(1, 2)
    months = driftline.sql("select interval '1 month' as gap")
    assert months.to_arrow()["gap"][0].as_py().months == 1
    with pytest.raises(driftline.WrongCall, match="`gap`"):
        months.to_polars()


def test_a_small_result_is_whole_when_it_is_returned():
    result = driftline.sql("select *, random() from read(?)", params=[write("a.csv", "id\n1\n")])
    write("a.csv", "id\n2\n3\n")
    assert [row[0] for row in result.rows()] == [1]
    assert result.to_dicts() == result.to_dicts()


def test_a_large_result_can_be_read_again_and_by_two_readers_at_once():
    result = driftline.sql(LARGE)
    assert "the first 20 rows" in repr(result)
    sums = [0, 0]
    for pair in zip(*(pa.RecordBatchReader.from_stream(result) for _ in sums), strict=True):
        sums = [total + pl.Series(batch["i"]).sum() for total, batch in zip(sums, pair, strict=True)]
    assert sums == [LARGE_ROWS * (LARGE_ROWS - 1) // 2] * 2
    assert result.count() == LARGE_ROWS
    assert result.to_polars()["i"].to_list() == list(range(LARGE_ROWS))


def test_gathering_keeps_a_files_order():
    pl.DataFrame({"id": range(600_000)}).with_columns(filler=pl.lit("x" * 80)).write_csv("a.csv")
    assert driftline.sql("from 'a.csv'", threads=4).to_polars()["id"].to_list() == list(range(600_000))


def test_a_query_that_is_run_again_must_have_the_same_columns():
    result = driftline.sql(f"select *, (from read(?)) as id from ({LARGE})", params=[write("a.csv", "id\n1\n")])
    assert result.count() == LARGE_ROWS
    write("a.csv", "id\nword\n")
    with pytest.raises(driftline.Failed) as caught:
        result.to_arrow()
    assert caught.value.code == "source_changed"


def test_streaming_holds_little_of_a_result():
    code = """
import driftline
result = driftline.sql("select repeat('x', 1000) || i from range(2000000) t(i)")
print(sum(batch.count() for batch in result.batches(10000)), open("/proc/self/status").read().split("VmHWM:")[1])
"""
    rows, peak_kilobytes = map(int, python(code).stdout.split()[:2])
    assert rows == 2_000_000
    assert peak_kilobytes < 800_000


def test_a_late_error_reaches_every_reader():
    query = f"select filler, 1 // (i - {LARGE_ROWS - 1}) from ({LARGE})"
    for read in (driftline.Result.to_polars, driftline.Result.count):
        with pytest.raises(driftline.Failed, match="zero"):
            read(driftline.sql(query))
    with pytest.raises(pa.ArrowException, match="zero"):
        pa.table(driftline.sql(query))


def test_a_script_gives_its_last_query(scratch):
    assert driftline.sql("create table t as select 1 as a; from t; select a + 1 as b from t").to_dicts() == [{"b": 2}]
    assert driftline.sql(scratch / write("q.sql", "select $x as x"), params={"x": 3}).to_dicts() == [{"x": 3}]
    assert driftline.sql("select 1 as a", output=scratch / "out.csv").to_dicts() == []
    assert (scratch / "out.csv").read_text() == "a\n1\n"


def test_the_package_needs_no_other(monkeypatch):
    code = (
        "import sys, driftline; print(driftline.sql('select 1.5'), driftline.sql('select 1').to_dicts(), *sys.modules)"
    )
    assert not {"pyarrow", "polars", "pandas", "numpy"} & set(python(code).stdout.split())
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ModuleNotFoundError, match="pip install polars"):
        driftline.sql("select 1").to_polars()

"""Frames as sources."""

import sqlite3
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import write
from deltalake import DeltaTable

import driftline

ROWS = [
    {
        "id": 1,
        "name": "a name that no view holds inline",
        "fee": Decimal("1.10"),
        "day": date(2031, 3, 4),
        "at": datetime(2031, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris")),
        "items": ["a", None],
        "record": {"a": 1},
    },
    {"id": 2, "name": None, "fee": None, "day": None, "at": None, "items": None, "record": None},
]
TABLE = pa.Table.from_pylist(ROWS)
FRAMES = {
    "pyarrow": lambda: TABLE,
    "reader": lambda: TABLE.to_reader(max_chunksize=1),
    "polars": lambda: pl.DataFrame(TABLE),
    "pandas": lambda: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "duckdb": lambda: duckdb.connect(config={"autoinstall_known_extensions": False}).from_arrow(TABLE),
    "result": lambda: driftline.sql("from t", sources={"t": TABLE}),
}
CONTRACT = {
    "dataset": "people",
    "columns": [{"name": "id", "type": "int64", "key": True}, {"name": "age", "type": "int16", "check": "age >= 0"}],
}


def stored(path, *columns):
    return DeltaTable(path).to_pyarrow_table(columns=list(columns)).sort_by(columns[0]).to_pylist()


@pytest.mark.parametrize("library", FRAMES)
def test_a_frame_is_queried_and_loaded_whole(library):
    query = "select a.* from t a join t b using (id) order by id"
    assert driftline.sql(query, sources={"t": FRAMES[library]()}).to_dicts() == ROWS
    assert driftline.load(FRAMES[library](), "lake").rows.loaded == 2
    assert stored("lake", *ROWS[0]) == ROWS


@pytest.mark.parametrize("library", FRAMES)
def test_the_same_rows_load_once_from_any_library(library):
    driftline.load(TABLE, "lake")
    assert driftline.load(FRAMES[library](), "lake", memory_limit="32MB").status == "unchanged"


def test_an_earlier_frame_is_refused_until_duplicates_says():
    first, second = (pa.table({"id": [number]}) for number in (1, 2))
    driftline.load(first, "lake")
    driftline.load(second, "lake")
    with pytest.raises(driftline.DataRefused, match='duplicates="load"'):
        driftline.load(first, "lake")
    driftline.load(first, "lake", duplicates="load")
    assert [row["id"] for row in stored("lake", "id")] == [1, 1, 2]


def test_a_querys_rows_load_once_under_any_memory_limit():
    query = "select i, md5(i::text) as digest from range($rows) t(i)"
    assert driftline.load(query=query, target="lake", params={"rows": 200_000}).rows.loaded == 200_000
    assert (
        driftline.load(query=query, target="lake", params={"rows": 200_000}, memory_limit="8MB").status == "unchanged"
    )


def test_a_frame_is_held_to_a_contract():
    frame = pl.DataFrame({"ID": [1, 2, 3], "Age": [30, -1, 70_000]})
    options = {"contract": CONTRACT, "max_reject_percent": 70, "drift": {"widened": "reject"}}
    assert driftline.check(frame, rows=True, **options).rows.rejected == 2
    assert driftline.load(frame, "lake", mode="merge", **options).rows.to_dict() == {
        "read": 3,
        "loaded": 1,
        "rejected": 2,
    }
    assert [row["row_number"] for row in driftline.rejects("lake").to_dicts()] == [2, 3]
    report = driftline.load(pd.DataFrame({"id": [1], "age": [31]}), "lake", contract=CONTRACT)
    assert (report.changes.updated, stored("lake", "id", "age")) == (1, [{"id": 1, "age": 31}])
    with pytest.raises(driftline.DriftRefused) as caught:
        driftline.check(frame.drop("Age"), contract=CONTRACT)
    assert (caught.value.report.drift[0].column, caught.value.file) == ("age", None)


def test_a_pandas_index_is_a_column_if_it_is_data():
    frame = pd.DataFrame({"id": [3, 1, 2, 7], "fee": [1.0, None, 2.0, 3.0]})

    def columns(frame):
        return driftline.sql("from t", sources={"t": frame}).columns

    assert columns(frame[frame.id != 2]) == ["id", "fee"]
    assert columns(frame.set_index("id")) == ["fee", "id"]
    assert columns(frame.rename_axis("row")) == ["id", "fee", "row"]
    months = pd.DataFrame({"month": pd.period_range("2031-03", periods=1, freq="M")})
    assert driftline.sql("from t", sources={"t": months}).to_dicts() == [{"month": date(2031, 3, 1)}]


def test_slices_categories_and_nulls():
    frame = pl.DataFrame({"kind": pl.Series(["a", "b", None, "a"], dtype=pl.Categorical), "nothing": [None] * 4})
    frame = frame.with_columns(empty=pl.Series([[]] * 4))
    frame = frame.with_columns(record=pl.struct(row=pl.int_range(4)), at=datetime(2031, 1, 1, tzinfo=UTC))[1:]
    assert driftline.sql("from t", sources={"t": frame}).to_dicts() == frame.to_dicts()


def test_a_stream_is_read_on_the_callers_thread_and_may_fail():
    cursor = sqlite3.connect(":memory:").execute("select 1 union all select 2")

    def batches(fails):
        yield from (pa.record_batch({"id": [number]}) for (number,) in cursor)
        if fails:
            raise OSError("the line went dead")

    schema = pa.schema({"id": pa.int64()})
    assert driftline.load(pa.RecordBatchReader.from_batches(schema, batches(False)), "lake").rows.loaded == 2
    with pytest.raises(driftline.Failed, match="the line went dead"):
        driftline.load(pa.RecordBatchReader.from_batches(schema, batches(True)), "lake")
    assert len(driftline.history("lake")) == 1


def test_a_frame_loads_into_a_warehouse_and_joins_its_tables(postgres):
    address, _ = postgres
    frame = pl.DataFrame({"id": [1, 2], "name": ["a", "b"]})
    assert [driftline.load(frame, address, table="people").status for _ in range(2)] == ["loaded", "unchanged"]
    query = "select name, fee from db.people join 'fees.csv' using (id)"
    write("fees.csv", "id,fee\n2,5\n")
    assert driftline.sql(query, sources={"db": address}).to_dicts() == [{"name": "b", "fee": 5}]


def test_what_is_no_frame_is_a_wrong_call():
    for source in ([{"id": 1}], {"id": [1]}, 7, pa.chunked_array([[1]]), pl.LazyFrame(), pd.DataFrame({"a": [1, "b"]})):
        with pytest.raises(driftline.WrongCall):
            driftline.load(source, "lake")


def test_a_slice_of_structs_within_structs():
    values = [None if row == 2 else {"a": row, "b": {"c": row}} for row in range(6)]
    table = pa.table({"x": values, "items": [[value] for value in values]})
    table = table.append_column("fixed", table["items"].cast(pa.list_(table["x"].type, 1)))
    for frame in (table.slice(1), table.slice(1).to_reader(2)):
        assert driftline.sql("from t", sources={"t": frame}).to_dicts() == table.slice(1).to_pylist()


def test_unloading_one_frame_never_takes_the_replayed_rows_of_another():
    def contract(nullable):
        columns = [{"name": "id", "type": "int64"}, {"name": "fee", "type": "int64", "nullable": nullable}]
        return {"dataset": "fees", "columns": columns, "rejects": {"max_percent": 60}}

    for first in (1, 3):
        driftline.load(pl.DataFrame({"id": [first, first + 1], "fee": [1, None]}), "lake", contract=contract(False))
    driftline.rejects("lake", replay=True, contract=contract(True))
    with pytest.raises(driftline.WrongCall, match="replayed their rejects together"):
        driftline.unload("lake", load=2)
    assert len(stored("lake", "id")) == 4


def test_a_range_index_is_not_lost():
    for start in (1, 4):
        frame = pd.DataFrame({"fee": [0, 0]}, index=pd.RangeIndex(start, start + 2, name="id"))
        frame.attrs["mean"] = float("nan")
        driftline.load(frame if start == 1 else pa.Table.from_pandas(frame), "lake")
    assert [row["id"] for row in stored("lake", "id")] == [1, 2, 4, 5]


def test_durations_are_not_ordered_as_text():
    sources = {"t": pd.DataFrame({"gap": pd.to_timedelta([90, 1000, 0, -2.5], unit="s")})}
    with pytest.raises(driftline.DataRefused, match="cast it to interval"):
        driftline.sql("select max(gap) from t", sources=sources)
    rows = driftline.sql("select gap::interval from t order by 1", sources=sources).rows()
    assert [gap.total_seconds() for (gap,) in rows] == [-2.5, 0, 90, 1000]


def test_columns_that_mean_more_than_their_storage():
    key = uuid.UUID(int=5)
    months = pd.Categorical(pd.period_range("2031-03", periods=1, freq="M"))
    result = driftline.sql(
        "from t where key = ?", params=[key], sources={"t": pd.DataFrame({"key": [key], "month": months})}
    )
    assert result.to_dicts() == [{"key": str(key), "month": date(2031, 3, 1)}]


def test_values_that_would_be_wrong_are_refused_by_name():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    values = ["'infinity'::date", "['-infinity'::timestamp]", f"{2**127 - 1}::hugeint"]
    for frame in [
        *(connection.sql(f"select {value} as odd") for value in values),
        pl.DataFrame({"odd": [uuid.uuid4()]}),
    ]:
        with pytest.raises(driftline.Error, match="`odd`"):
            driftline.load(frame, "lake")


def test_a_used_up_reader_is_not_taken_for_an_empty_one():
    reader = TABLE.to_reader()
    with pytest.raises(driftline.WrongCall):
        driftline.load(reader, "lake", partition_by="nothing")
    with pytest.raises(driftline.WrongCall, match="read already"):
        driftline.load(reader, "lake")


def test_ctrl_c_in_a_generator_stays_ctrl_c():
    def batches():
        yield from TABLE.to_batches()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        driftline.load(pa.RecordBatchReader.from_batches(TABLE.schema, batches()), "lake")


def test_a_result_does_not_follow_later_changes_to_its_frame():
    frame = pd.DataFrame({"id": [1, 2]})
    result = driftline.sql("from t", sources={"t": frame})
    frame.loc[0, "id"] = 99
    assert list(result.rows()) == [(1,), (2,)]

"""Each command as a function: its arguments, its reports and its errors."""

import inspect
import json
import logging
import pickle
import re
import runpy
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from conftest import ROOT, command, write

import driftline
from driftline._record import Record

DROPS = Path("testdata/customers/drops")
CONTRACT = Path("testdata/customers/contract.yaml")
# They say how a terminal is written to. `--cluster` and its kin are for `load`, `copy` and `sql`.
NOT_FOR_FUNCTIONS = {
    "help",
    "json",
    "log_format",
    "verbose",
    "max_rows",
    "cluster",
    "cluster_cert",
    "cluster_key",
    "cluster_ca",
}


def listed(heading, words):
    text = command(*words, "--help").stdout
    return re.findall(r"^  (\w+)", text.partition(heading)[2].split("\n\n")[0], flags=re.MULTILINE)


def test_python_has_every_command_and_flag_that_help_shows():
    names = [[name] for name in listed("Commands:", []) if name not in ("help", "contract", "cluster")]
    names += [["contract", name] for name in listed("Commands:", ["contract"]) if name != "help"]
    assert len(names) >= 20
    for words in names:
        owner = driftline.contract if words[0] == "contract" else driftline
        function = getattr(owner, words[-1].replace("import", "import_"))
        flags = re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", command(*words, "--help").stdout, flags=re.MULTILINE)
        wanted = {"sources" if flag == "source" else flag.replace("-", "_") for flag in flags} - NOT_FOR_FUNCTIONS
        wanted -= {"format"} if words[0] in ("sql", "rejects") else set()
        parameters = inspect.signature(function).parameters
        assert "threads" in wanted
        assert wanted <= set(parameters), words
        assert all(f"{name}: " in function.__doc__ for name in parameters)
        assert not re.search(r"--\w", function.__doc__)


def test_the_generated_functions_are_current():
    for path, text in runpy.run_path(str(ROOT / "python/generate.py"))["modules"]().items():
        assert path.read_text() == text, "run python python/generate.py"


def assert_every_key_is_an_attribute(record):
    for key, value in record.to_dict().items():
        attribute = getattr(record, "from_" if key == "from" else key)
        attribute = list(attribute.values()) if key == "feeds" and isinstance(attribute, dict) else attribute
        for nested in attribute if isinstance(attribute, list) else [attribute]:
            if isinstance(nested, Record):
                assert_every_key_is_an_attribute(nested)
            elif not isinstance(attribute, list | datetime):
                assert nested == value
    assert repr(record) and record._repr_html_()
    assert pickle.loads(pickle.dumps(record)) == record
    return record


@pytest.mark.filterwarnings("ignore::driftline.DriftlineWarning")
def test_a_lakes_life():
    checked = assert_every_key_is_an_attribute
    schema = checked(driftline.schema(DROPS, contract=CONTRACT))
    assert schema.to_dict() == json.loads(command("schema", DROPS, "--contract", CONTRACT, "--json").stdout)
    assert "CREATE TABLE" in checked(driftline.schema(DROPS, ddl="postgres")).statements[0]
    assert checked(driftline.check(DROPS, contract=CONTRACT)).status == "passed"

    report = checked(driftline.load(DROPS, Path("lake"), contract=CONTRACT))
    assert (report.rows.loaded, report.rows.rejected, report.drift[0].verdict) == (8, 1, "absorb")
    assert str(report).startswith("Load 1: 8 rows from 3 files")
    assert driftline.rejects("lake", summary=True).to_dicts()[0]["rejects"] == 1
    assert checked(driftline.rejects("lake", replay=True, contract=CONTRACT)).status == "unchanged"
    assert checked(driftline.migrate("lake", drop=["channel"])).migration[0].kind == "dropped"
    assert checked(driftline.unload("lake", file=DROPS / "2031-03-01.csv")).status == "unloaded"
    loads = [checked(load) for load in driftline.history("lake")]
    assert [load.status for load in loads] == ["loaded", "migrated", "unloaded"]
    assert abs(datetime.now(UTC) - loads[0].loaded_at) < timedelta(minutes=5)
    assert checked(driftline.vacuum("lake", retain=timedelta(0), dry_run=True)).tables[0].removed


@pytest.mark.filterwarnings("ignore::driftline.DriftlineWarning")
def test_a_contracts_life(capsys):
    checked = assert_every_key_is_an_attribute
    write("draft.yaml", checked(driftline.contract.init(DROPS / "2031-03-01.csv")).text)
    assert checked(driftline.contract.lint(["draft.yaml", CONTRACT])).status == "passed"
    assert checked(driftline.contract.accept(CONTRACT, DROPS, write=True)).written
    write("odcs.yaml", checked(driftline.contract.export(CONTRACT)).text)
    assert "channel" in checked(driftline.contract.import_("odcs.yaml")).text
    assert "columns" in driftline.contract.schema()["properties"]
    old, new = ({"dataset": "a", "columns": [{"name": name, "type": "date"}]} for name in "xy")
    with pytest.raises(driftline.DriftRefused) as caught:
        driftline.contract.diff(old, new, github=True)
    assert checked(caught.value.report).changes[0].breaking
    assert capsys.readouterr().out.startswith("::error")
    assert "vacuum" in driftline.completions("bash") and ".TH" in driftline.man()


@pytest.mark.filterwarnings("ignore::driftline.DriftlineWarning")
def test_feeds_are_drafted_run_and_watched():
    checked = assert_every_key_is_an_attribute
    project = Path("team/driftline.yaml")
    assert checked(driftline.init(DROPS, project=project)).feeds == ["drops"]
    assert checked(driftline.run(["drops"], project=project)).feeds["drops"].rows.loaded == 9
    assert checked(driftline.status(project=project)).feeds["drops"].last_rows_at <= datetime.now(UTC)


def test_a_database_is_copied_and_verified(postgres):
    address, psql = postgres
    psql("create table a (id int primary key); create table b (id int primary key); insert into a values (1)")
    copied = assert_every_key_is_an_attribute(driftline.copy(address, "lake", tables=["a"], cursor=True))
    assert [(table.table, table.rows.loaded) for table in copied.tables] == [("public.a", 1)]
    psql("insert into a values (2)")
    with pytest.raises(driftline.DataRefused) as caught:
        driftline.verify(address, "lake", tables="a")
    assert assert_every_key_is_an_attribute(caught.value.report).tables[0].keys == [{"id": 2}]
    with pytest.raises(driftline.WrongCall, match="empty list"):
        driftline.copy(address, "lake", tables=[])


def test_values_reach_the_engine_as_they_are(scratch):
    write("-a.csv", "x,y\t--b\n-\t1,5\n2\t3\n")
    options = {"delimiter": "\t", "header": True, "names": "original", "null_values": ["-", "1,5"]}
    assert driftline.sql("from t", sources={"t": "-a.csv"}, alias={"x,y": "z"}, **options).to_dicts() == [
        {"z": None, "--b": None},
        {"z": 2, "--b": 3},
    ]
    assert driftline.load("-a.csv", "~/lake", threads=1, memory_limit=10**8, **options).status == "loaded"
    assert (scratch / "home/lake/_delta_log").is_dir()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"date_order": "ymd"}, "'ymd' for 'date_order'"),
        ({"dry_run": "false"}, "dry_run takes True or False"),
        ({"threads": 0}, "threads"),
        ({"alias": "a=b"}, "alias takes a dict"),
        ({"sources": {"a": "b"}}, "query"),
        ({"query": "select 1"}, "either a source or a query"),
        ({"contract": {"dataset": "a", "colums": []}}, "colums"),
        ({"min_age": 5}, "min_age"),
    ],
)
def test_a_wrong_argument_is_named_as_python_spells_it(options, words):
    with pytest.raises(driftline.WrongCall) as caught:
        driftline.load(DROPS, "lake", **options)
    assert words in str(caught.value) and "--" not in str(caught.value)
    assert not Path("lake").exists()


def test_an_error_has_its_facts_and_survives_pickling():
    with pytest.raises(driftline.DataRefused) as caught:
        driftline.load(write("a.csv", "due\n04/05/2031\n"), "lake")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, driftline.Error) and error.exit_code == 4
    assert 'date_order="dmy"' in error.hint and "--" not in str(error) + error.report.error
    assert (error.report.status, error.report.error_code) == ("refused", error.code)


def test_a_query_that_skips_a_file_raises_with_the_other_rows():
    write("drops/a.csv", "id\n1\n")
    write("drops/b.parquet", "PAR1 and no more")
    with pytest.raises(driftline.DataRefused) as caught:
        driftline.sql("from 'drops'", on_bad_file="skip", quiet=True)
    assert caught.value.report.to_dicts() == [{"id": 1}]


def test_no_error_shows_a_password():
    address = "postgres://user:hunter2@127.0.0.1:1/db"
    for options in ({"mode": address}, {"table": "t"}):
        with pytest.raises(driftline.Error) as caught:
            driftline.load(address, "lake", **options)
        assert "hunter2" not in str(caught.value) + str(caught.value.report.to_dict())


def test_warnings_point_at_the_caller_and_steps_are_logged(caplog, capfd):
    write("a.csv", "id,fee\n1,2\n2,3\nTotal,5\n")
    with pytest.warns(driftline.DriftlineWarning) as warned:
        result = driftline.sql("from 'a.csv'")
    assert (warned[0].filename, [warned[0].message.code]) == (__file__, result.warning_codes)
    assert driftline.sql("from 'a.csv'", quiet=True).warnings == result.warnings == [str(warned[0].message)]
    assert not caplog.records
    with caplog.at_level(logging.INFO, "driftline"):
        driftline.load("a.csv", "lake", quiet=True)
    assert "selected" in caplog.text and "Load 1: 2 rows" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_the_command_is_the_program():
    assert command("--version").stdout.startswith(f"driftline {driftline.__version__}")
    assert command("sql", "from '-'", "--format", "csv", input="a\n1\n").stdout == "a\n1\n"
    assert [command(*words).returncode for words in (["sql", "from nothing"], ["nothing"])] == [2, 2]

//! What is around a query: a table's own settings, scripts that make and save tables, Arrow, and loads.

use driftline_testing::python;

use crate::support::{DATA, Run, Scratch, WRONG_CALL, each, numbered};

fn with_fees() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,bay,fee\n1,north,2.50\n2,south,3.00\n3,north,4.25\n");
    scratch
}

#[test]
fn each_table_has_its_own_settings() {
    let scratch = Scratch::new();
    scratch.write("uk.csv", "n,due\n1,04/05/2031\n");
    scratch.write("us.txt", "skipped\nn|due|code\n2|05/04/2031|none\n");
    let us =
        "read_csv('us.txt', date_order = 'mdy', delim = '|', skip = 1, nullstr = ['none', 'x'], union_by_name = true)";
    let query = format!("select due, uk.n, us.n, code from read('uk.csv', date_order => 'dmy') join {us} using (due)");
    assert_eq!(scratch.query(&query), ["2031-05-04,1,2,"]);
    assert_eq!(scratch.query("select typeof(n) from read('uk.csv', all_text => true)"), ["VARCHAR"]);
    let cases = [
        ("read('uk.csv', dateorder => 'dmy')", "did you mean `date_order`?"),
        ("read('uk.csv', date_order => 'ymd')", "--date-order"),
        ("read_csv('uk.csv', filename = true)", "_source_file"),
        ("read(['uk.csv', 'us.txt'])", "one file, folder or glob"),
    ];
    each(cases, |_, (table, said)| drop(scratch.sql(&format!("from {table}"), "").exits(WRONG_CALL).says(&[said])));
}

#[test]
fn a_script_makes_tables_and_files() {
    let scratch = with_fees();
    let script = "create table north as from 'a.csv' where bay = 'north';
        create or replace table north as select id, fee * 2 as twice from north;
        copy north to 'north.parquet';
        copy (from north order by id desc) to 'north.txt' (format csv, delimiter ';', header false);
        select sum(twice) from 'north.parquet'";
    assert_eq!(scratch.query(script), ["13.50"]);
    assert_eq!(scratch.read("north.txt"), "3;8.50\n1;5.00\n");
    scratch.sql("copy (select 1) to 'b.csv' (partition_by x)", "").exits(WRONG_CALL).says(&["partition_by"]);
    scratch.sql("copy (select 1 / 0) to 'b.csv'", "").exits(1);
    assert!(!scratch.path("b.csv").exists());
}

#[test]
fn a_table_that_is_made_of_text_in_doubt_is_in_doubt() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id,fee\n{}41,unknown\n", numbered("#,#", 40)));
    scratch.sql("create table t as select trim(fee) as f from 'a.csv'; select max(f) from t", "").exits(DATA);
}

#[test]
fn a_contracts_sql_makes_and_writes_nothing() {
    each(["copy (select 1) to \"out.csv\"", "create table t as select 1"], |scratch, sql| {
        let sql = sql.replace('"', "''");
        scratch.contract(
            "{name: id, type: int64}",
            &format!("controls: [{{name: c, actual: '{sql}', expected: select 1}}]"),
        );
        scratch.deliver("a.csv", "id\n1\n", "").exits(WRONG_CALL).says(&["only a query"]);
        assert!(!scratch.path("out.csv").exists());
    });
}

#[test]
fn arrow_is_printed_as_a_stream() {
    let scratch = with_fees();
    let printed =
        scratch.command("sql --format arrow").arg("select fee, interval 3 day from 'a.csv'").output().unwrap();
    assert!(printed.status.success());
    scratch.write("out.arrows", printed.stdout);
    let read =
        "import sys, pyarrow as pa; t = pa.ipc.open_stream(sys.argv[1]).read_all(); print(t.num_rows, *t.schema.types)";
    let found = python(read, &[scratch.path("out.arrows").to_str().unwrap()]);
    assert_eq!(found.trim(), "3 decimal128(18, 2) month_day_nano_interval");
}

#[test]
fn a_querys_rows_are_loaded_once() {
    let scratch = with_fees();
    scratch.write("q.sql", "create view fees as from t;\nselect bay, sum(fee) as total from fees group by all");
    scratch.write(
        "c.yaml",
        "dataset: d\ncolumns: [{name: bay, type: string}, {name: total, type: 'decimal(9,2)', check: total > 0}]",
    );
    let load = || scratch.run("load --query q.sql --source t=a.csv lake --contract c.yaml --json").succeeds();
    assert_eq!(load().rows(), [2, 2, 0]);
    assert_eq!(load().status(), "unchanged");
    assert_eq!(scratch.stored("bay, total"), ["north,6.75", "south,3.00"]);

    let mut failing = scratch.command("load lake --mode replace --query");
    Run::of(failing.arg("select bay, fee / (id - 3) as total from 'a.csv'").output().unwrap())
        .exits(1)
        .says(&["division"]);
    assert_eq!(scratch.stored("bay"), ["north", "south"]);
}

#[test]
fn what_does_not_fit_in_memory_spills_without_a_flag() {
    const ROWS: usize = 400_000;
    let scratch = Scratch::new();
    let long = format!("(select i, repeat('x', 800) || i as memo from range({ROWS}) t(i))");
    let query = format!("select count(distinct a.memo), count(b.memo) from {long} a join {long} b using (i)");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -d 1048576 && exec "$@" "#, "sh", env!("CARGO_BIN_EXE_driftline"), "sql", &query]);
    let done = shell.args(["--format", "csv", "--threads", "2"]).env("HOME", scratch.path(".home")).output().unwrap();
    assert_eq!(Run::of(done).succeeds().lines(), [format!("{ROWS},{ROWS}")]);
}

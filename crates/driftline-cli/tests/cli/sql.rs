//! Queries over files as they lie.

mod around;
mod headers;
mod joins;
mod meaning;
mod sums;

use std::io::{Read, Write};
use std::process::Stdio;

use driftline_testing::{TestDatabase, python};
use serde_json::json;

use crate::support::{DATA, Run, Scratch, WRONG_CALL, each, numbered};

const PARCELS: &str = "id,bay,fee\n1,\"A,1\",2.50\n2,,3\n";
const ALL: &str = "select * from 'a.csv'";

/// Under each set of flags, the query gives the rows that it does in PostgreSQL, in any order.
fn assert_as_in_postgres(scratch: &Scratch, postgres: &TestDatabase, query: &str, flags: &[&str]) {
    let mut expected = postgres.query(&format!("select btrim(q::text, '()') from ({query}) q"));
    expected.sort();
    for flags in flags {
        let mut rows = scratch.sql(query, flags).succeeds().lines();
        rows.sort();
        assert_eq!(rows, expected, "{query} {flags}");
    }
}

fn with_parcels() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.csv", PARCELS);
    scratch
}

#[test]
fn rows_are_printed_in_each_format() {
    let scratch = with_parcels();
    let print = |flags| scratch.sql(ALL, flags).succeeds();
    assert_eq!(print("--format csv").stdout, "id,bay,fee\n1,\"A,1\",2.50\n2,,3.00\n");
    assert_eq!(
        print("--format jsonl").stdout,
        "{\"id\":1,\"bay\":\"A,1\",\"fee\":2.50}\n{\"id\":2,\"bay\":null,\"fee\":3.00}\n"
    );
    let objects = json!([{"id": 1, "bay": "A,1", "fee": 2.5}, {"id": 2, "bay": null, "fee": 3.0}]);
    assert_eq!([print("--format json").json(), print("--json").json()], [objects.clone(), objects]);
    assert_eq!(print("--format markdown").stdout.replace(' ', "").lines().nth(2), Some("|1|A,1|2.50|"));
    let table = "   id  bay               fee\nint64  string  decimal(18,2)\n─────  ──────  ─────────────\n    1  A,1              2.50\n";
    assert!(print("").stdout.starts_with(table), "{}", print("").stdout);
}

#[test]
fn a_long_table_keeps_its_first_widths_and_cuts_no_value() {
    let scratch = Scratch::new();
    let long = "x".repeat(70_000);
    scratch.write("a.csv", format!("note,id\n{}{long},7\n", numbered("a|b,1", 3000)));
    let table = scratch.sql(ALL, "").succeeds().stdout;
    let rows = format!("{}{long}      7\n", numbered("a|b         1", 3000));
    assert!(table == format!("note       id\nstring  int64\n──────  ─────\n{rows}(3,001 rows)\n"));
    let markdown = scratch.sql(ALL, "--format markdown").succeeds().stdout;
    let rows = format!("{}| {long} |   7 |\n", numbered(r"| a\|b |   1 |", 3000));
    assert!(markdown == format!("| note |  id |\n| ---- | --: |\n{rows}"));
}

#[test]
fn saved_rows_read_back_the_same() {
    each(["out.parquet", "out.csv", "out.jsonl"], |scratch, name| {
        scratch.write("a.csv", PARCELS);
        scratch.save(name, ALL);
        assert_eq!(scratch.query(&format!("select * from '{name}'")), scratch.query(ALL));
    });
}

#[test]
fn a_query_that_fails_leaves_the_output_as_it_was() {
    let scratch = with_parcels();
    scratch.write("out.csv", "kept");
    scratch.sql("select 1 / (id - 2) from 'a.csv'", "-o out.csv").exits(1);
    assert_eq!(scratch.read("out.csv"), "kept");
    scratch.sql(ALL, "-o out.doc").exits(WRONG_CALL).says(&[".parquet"]);
}

#[test]
fn a_query_may_come_from_a_file_and_name_its_sources() {
    let scratch = with_parcels();
    scratch.write("total.sql", "-- All fees\nselect sum(fee) from parcels;\n");
    assert_eq!(scratch.run("sql -f total.sql --source parcels=a.csv --format csv").succeeds().lines(), ["5.50"]);
}

#[test]
fn a_query_that_starts_with_from_gives_every_column() {
    let scratch = with_parcels();
    assert_eq!(scratch.query("from 'a.csv'"), scratch.query(ALL));
}

#[test]
fn file_and_line_can_be_selected_but_are_not_part_of_a_star() {
    let scratch = with_parcels();
    scratch.write("b.csv", "id,van\n\n2,V\n");
    let cases = [
        ("select _source_file, _source_row from 'b.csv'", "b.csv,3"),
        ("select *, _source_row from 'b.csv'", "2,V,3"),
        ("select * from 'a.csv' where _source_row = 3", "2,,3.00"),
        ("select * from (select id, _source_row from 'b.csv')", "2,3"),
        ("with b as (select * from 'b.csv') select * from b", "2,V"),
        ("select * from 'a.csv' a join 'b.csv' b using (id)", "2,,3.00,V"),
        ("select * from 'a.csv' a natural join 'b.csv' b", "2,,3.00,V"),
        ("select b.*, a._source_file from 'a.csv' a join 'b.csv' b on a.id = b.id", "2,V,a.csv"),
        ("select *, b._source_row from 'a.csv' a join 'b.csv' b on a.id = b.id", "2,,3.00,2,V,3"),
        ("select distinct * from 'b.csv' union select 2, 'V'", "2,V"),
    ];
    each(cases, |_, (query, row)| assert_eq!(scratch.query(query), [row]));
}

#[test]
fn rows_and_their_order_do_not_depend_on_the_threads() {
    let scratch = Scratch::new();
    let memo = "x".repeat(60);
    scratch
        .write("drops/a.csv", format!("id,memo,kg\n{}0,x,0.5\n", numbered(&format!("#,\"{memo}\n9,\"\"\",1"), 80_000)));
    (10..30).for_each(|id| scratch.write(&format!("drops/b{id}.csv"), format!("kg,id\n1,{id}\n")));
    let expected = format!("id,kg\n{}0,0.5\n", numbered("#,1.0", 80_000));
    let expected = (10..30).fold(expected, |rows, id| format!("{rows}{id},1.0\n"));
    for threads in [1, 2, 5] {
        let query = scratch.sql("select id, kg from 'drops'", &format!("--format csv --no-cache --threads {threads}"));
        assert!(query.succeeds().stdout == expected, "with {threads} thread(s)");
    }
}

#[test]
fn which_rows_are_rejects_does_not_depend_on_the_columns_selected() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", "rejects: {max_percent: 50}");
    scratch.write("a.csv", "id,kg\n1,heavy\n2,20\n");
    for (selected, row) in [("count(*)", "1"), ("id", "2"), ("kg", "20")] {
        let query = scratch.sql(&format!("select {selected} from 'a.csv'"), "--contract contract.yaml --format csv");
        assert_eq!(query.succeeds().says(&["a.csv"]).lines(), [row]);
    }
}

#[test]
fn the_cache_follows_the_file_and_the_flags() {
    let scratch = Scratch::new();
    // A small file is not cached.
    let write = |value: &str| scratch.write("a.csv", format!("id,v\n{}", numbered(&format!("#,{value}"), 120_000)));
    let greatest = || scratch.query("select max(v) from 'a.csv'");
    write("1234");
    assert_eq!(greatest(), ["1234"]);
    write("1.25");
    assert_eq!(greatest(), ["1.25"]);
    assert_eq!(scratch.types("a.csv --header false"), ["column_1 string", "column_2 string"]);
    assert_eq!(greatest(), ["1.25"]);
    let entries = scratch.files(".cache");
    assert!(!entries.is_empty());
    entries.iter().for_each(|entry| std::fs::write(entry, "damaged").unwrap());
    assert_eq!(greatest(), ["1.25"]);
}

#[test]
fn a_bad_file_can_be_skipped() {
    let scratch = with_parcels();
    scratch.write("b.csv", b"id\n\xff\n");
    let query = |flags| scratch.sql("select id from '*.csv'", flags).exits(DATA).says(&["b.csv"]);
    assert_eq!(query("--format csv").stdout, "");
    assert_eq!(query("--format csv --on-bad-file skip").lines(), ["1", "2"]);
}

#[test]
fn standard_input_is_a_source() {
    let scratch = Scratch::new();
    let pipe = |words: &str, last: &str| {
        let mut child = scratch.command(words).arg(last).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(PARCELS.as_bytes()).unwrap();
        Run::of(child.wait_with_output().unwrap()).succeeds()
    };
    assert_eq!(pipe("sql --format csv", "select sum(fee) from '-'").lines(), ["5.50"]);
    pipe("load -", "lake");
    assert_eq!(scratch.stored("id"), ["1", "2"]);
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id\n{}", numbered("#", 100_000)));
    let mut child = scratch.command("sql --format csv").arg(ALL).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 3]).unwrap();
    assert_eq!(Run::of(child.wait_with_output().unwrap()).succeeds().stderr, "");
}

#[test]
fn filters_on_parquet_files_of_different_shapes_lose_no_row() {
    let scratch = Scratch::new();
    scratch.save(
        "drops/a.parquet",
        "select cast(column1 as int) as \"Parcel ID\", 9 as kg from (values (1), (2), (null))",
    );
    scratch.save("drops/b.parquet", "select 'V' as van, cast(10.5 as decimal(4,1)) as kg, 3000000000 as parcel_id");
    let cases = [
        ("parcel_id = 2", "1"),
        ("parcel_id > 2", "1"),
        ("parcel_id is null", "1"),
        ("van is null", "3"),
        ("van = 'V' or parcel_id = 1", "2"),
        ("kg < 9.5", "3"),
        ("kg between 10.1 and 10.9", "1"),
        ("_source_row = 2", "1"),
    ];
    each(cases, |_, (filter, count)| {
        assert_eq!(scratch.query(&format!("select count(*) from 'drops' where {filter}")), [count]);
    });
}

#[test]
fn a_column_answers_to_its_header_and_to_other_spellings() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "CustomerID,Fee (£),Fee ($)\n7,1,2\n");
    assert_eq!(scratch.query(r#"select customer_id, t."CustomerID" as again, "Fee ($)" from 'a.csv' t"#), ["7,7,2"]);
    assert_eq!(scratch.query("select customer_id from (select fee as customer_id from 'a.csv')"), ["1"]);
}

#[test]
fn integers_and_floats_from_typed_files_lose_no_row() {
    let scratch = Scratch::new();
    scratch.save("drops/a.parquet", "select 9007199254740993 as v");
    scratch.save("drops/b.parquet", "select cast(0.5 as double) as v");
    assert_eq!(scratch.query("select v from 'drops'"), ["9007199254740993", "0.5"]);
}

#[test]
fn a_workbook_holds_each_value_exactly_or_as_text() {
    let scratch = Scratch::new();
    let values = "'=1+1', '007', 12.50, 1234567890123456789, cast('NaN' as double), true, null, date '2031-03-01', \
                  date '1850-01-01', timestamp '2031-03-01 10:00:00', timestamp '2031-03-01 10:00:00.000001', 'a' || chr(1)";
    scratch.save("out.xlsx", &format!("select {values}"));
    let script =
        "import openpyxl, sys\nfor c in openpyxl.load_workbook(sys.argv[1]).active[2]: print(c.data_type, c.value)";
    let cells = python(script, &[scratch.path("out.xlsx").to_str().unwrap()]);
    let expected = [
        "s =1+1",
        "s 007",
        "n 12.5",
        "s 1234567890123456789",
        "s NaN",
        "b True",
        "n None",
        "d 2031-03-01 00:00:00",
        "s 1850-01-01",
        "d 2031-03-01 10:00:00",
        "s 2031-03-01T10:00:00.000001",
        "s a_x0001_",
    ];
    assert_eq!(cells.lines().collect::<Vec<_>>(), expected);
    scratch
        .sql("select repeat('x', 40000) as memo", "-o long.xlsx")
        .exits(WRONG_CALL)
        .says(&["row 1 of `memo`", ".csv"]);
    assert!(!scratch.path("long.xlsx").exists());
}

#[test]
fn a_fault_in_sql_is_pointed_at_with_the_nearest_name() {
    let cases = [
        ("select id, feee from 'a.csv'", "select id, feee from 'a.csv'\n             ^\nhint: did you mean `fee`?"),
        ("select * from parcles", "did you mean `parcels`?"),
        (
            "select 1;\nselect id\nfrom parcels wher id = 1",
            "line 3: expected the end of the statement, but found `id`\n  from parcels wher id = 1\n                    ^\nhint: is `wher` meant to be WHERE?",
        ),
        ("select id from", "select id from\n                ^"),
        ("select 'open", "not closed"),
        (r#"select * from "postgres://u:hunter2@127.0.0.1:1/d".t"#, "single quotes"),
        ("select /* it's */ 1 from 'postgres://u:hunter2@127.0.0.1:1/d' a b", "postgres://u"),
        ("select * from parcels a left join (select 7 as n) using (id)", "no column `id` on the right"),
        ("select * except (feee) from parcels a full join parcels b using (id)", "did you mean `fee`?"),
        ("select * from parcels a full join parcles b using (id)", "did you mean `parcels`?"),
        ("select * from 'postgres://u:hunter2@127.0.0.1:1/d'.t wher a b", "postgres://u"),
    ];
    each(cases, |scratch, (sql, said)| {
        scratch.write("a.csv", PARCELS);
        assert!(!scratch.sql(sql, "--source parcels=a.csv").exits(WRONG_CALL).says(&[said]).stderr.contains("hunter2"));
    });
}

#[test]
fn no_name_holds_a_password() {
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    database.execute("create table t as select 1 as id");
    let url = database.url_as("postgres", "hunter2");
    let counted = scratch.sql(&format!("select count(id) from '{url}'"), "--table t --format csv").succeeds();
    assert!(counted.lines() == ["1"] && !counted.stdout.contains("hunter2"), "{counted:?}");
    let listed = scratch.sql(
        "show tables",
        &format!("--source {url}?sslmode=disable --source day=1/a.csv --source ./day=1/a.csv --format csv"),
    );
    assert_eq!(listed.succeeds().lines(), [database.name(), "day", "a"]);
}

#[test]
fn integer_arithmetic_never_wraps() {
    let scratch = Scratch::new();
    scratch.save("a.parquet", "select cast(2000000000 as int) as n");
    for sql in [
        "select n * n * n from 'a.parquet'",
        "select 1 from 'a.parquet' where n * n + n * n + n * n < 0",
        "select 9223372036854775807 + 1",
        "select -(-n * n - 5223372036854775808) from 'a.parquet'",
    ] {
        scratch.sql(sql, "").exits(1).says(&["does not fit", "wider type"]);
    }
    assert_eq!(scratch.query("select n + n from 'a.parquet'"), ["4000000000"]);
    let sql =
        "select n - 1, count(*) + 1, row_number() over (order by n - 1) from 'a.parquet' group by n - 1 limit 1 + 1";
    assert_eq!(scratch.query(sql), ["1999999999,2,1"]);
    let sql = "select n + 1, -n, count(*) from 'a.parquet' group by rollup (n + 1, -n) order by 1, 2";
    assert_eq!(scratch.query(sql), ["2000000001,-2000000000,1", "2000000001,,1", ",,1"]);
}

#[test]
fn sorts_joins_and_groups_spill_under_a_memory_limit() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id,memo\n{}", numbered(&format!("#,#{}", "x".repeat(200)), 250_000)));
    let cases = [
        "select count(*) from (select memo from 'a.csv' group by memo)",
        "select count(a.memo || b.memo) from 'a.csv' a join 'a.csv' b using (id)",
        "select max(n) from (select row_number() over (order by memo desc) n from 'a.csv')",
    ];
    each(cases, |_, sql| {
        let mut query = scratch.command("sql --memory-limit 48MB --threads 2 --format csv");
        assert_eq!(Run::of(query.arg(sql).output().unwrap()).succeeds().lines(), ["250000"]);
        Run::of(query.env("TMPDIR", "absent").output().unwrap()).exits(1).says(&["TMPDIR"]);
    });
}

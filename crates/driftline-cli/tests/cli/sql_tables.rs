//! All that a query can read, and scripts.

use std::io::Write;
use std::process::Stdio;

use driftline_testing::TestDatabase;

use crate::support::{Run, Scratch, WRONG_CALL, each};

#[test]
fn one_query_joins_files_a_lake_and_two_databases() {
    let scratch = Scratch::new();
    let postgres = TestDatabase::postgres();
    let sqlite = TestDatabase::sqlite();
    postgres.execute("create schema crm; create table crm.\"Depots\" (id int, town text); insert into crm.\"Depots\" values (1, 'Hull')");
    sqlite.execute("create table vans (id integer, plate text); insert into vans values (1, 'V1'), (2, 'V2')");
    scratch.deliver("a.csv", "id,kg\n1,5\n", "").succeeds();
    scratch.write("fees.csv", "id,fee\n1,2.50\n");
    let sql = format!(
        "select depots.town, v.plate, kg, fee from pg.crm.depots join '{}'.vans v using (id) \
         join 'lake' l on l.id = v.id join fees f on f.id = v.id",
        sqlite.url()
    );
    let flags = format!("--source pg={} --source fees=fees.csv --format csv", postgres.url());
    assert_eq!(scratch.sql(&sql, &flags).succeeds().lines(), ["Hull,V1,5,2.50"]);
    scratch.sql("from pg.depot", &flags).exits(WRONG_CALL).says(&["did you mean `Depots`"]);
    scratch.sql("from pg", &flags).exits(WRONG_CALL).says(&["pg.TABLE"]);
}

#[test]
fn folders_become_typed_columns_and_prune_files() {
    let scratch = Scratch::new();
    scratch.write("drops/Day=2031-01-02/shop=007/id=9/a.csv", "id\n1\n");
    scratch.write("drops/Day=2031-01-03/shop=a%2Fb/a.csv", "id\n2\n");
    scratch.write("drops/Day=__HIVE_DEFAULT_PARTITION__/a.csv", "id\n3\n");
    assert_eq!(scratch.types("drops"), ["id int64", "day date", "shop string"]);
    assert_eq!(scratch.query("from 'drops'"), ["1,2031-01-02,007", "2,2031-01-03,a/b", "3,,"]);
    assert_eq!(scratch.query("select id from 'drops' where day is null or shop = '007'"), ["1", "3"]);
    let plan = scratch
        .query("explain analyze select id from 'drops' where day > '2031-01-02' and shop is not null")
        .join("\n");
    assert!(plan.contains("% (1/") && !plan.contains("% (1/3)"), "the filter should not meet all three rows: {plan}");
    assert_eq!(scratch.query("select id from 'drops' where day > '2031-01-02'"), ["2"]);
}

#[test]
fn a_lake_has_a_past_and_books() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n2,x\n", "--max-reject-percent 50").succeeds();
    scratch.deliver("b.csv", "id,depot\n2.5,LDS\n", "").succeeds();
    assert_eq!(scratch.query("select id from as_of('lake', 1)"), ["1"]);
    assert_eq!(scratch.query("select id, depot from as_of('lake', 2) order by id"), ["1.0,", "2.5,LDS"]);
    let joined = "select raw_line, rows_loaded from rejects('lake') join history('lake') h using (load_id)";
    assert_eq!(scratch.query(joined), ["\"2,x\",1"]);
    scratch.sql("from as_of('lake', 9)", "").exits(WRONG_CALL).says(&["load 9", "driftline history"]);
    scratch.sql("from as_of('lake')", "").exits(WRONG_CALL).says(&["as_of('lake/orders', 7)"]);
    let widened = scratch.files("lake").into_iter().filter(|file| file.to_str().unwrap().contains("lake/load-000001"));
    widened.for_each(|file| std::fs::remove_file(file).unwrap());
    scratch.sql("from as_of('lake', 1)", "").exits(WRONG_CALL).says(&["vacuumed"]);
}

#[test]
fn a_script_has_views_and_may_come_from_standard_input() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "Parcel ID,kg\n1,5\n2,50\n");
    let script = "create view heavy as select * from 'a.csv' where kg > 9; -- a;b\n\
                  create view n as select count(\"Parcel ID\") as n from heavy;\nfrom n;\nshow tables";
    let mut child = scratch.command("sql --format csv").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert_eq!(Run::of(child.wait_with_output().unwrap()).succeeds().stdout, "n\n1\nname\nheavy\nn\n");
    scratch.save("out.csv", "create view v as from 'a.csv'; create or replace view v as select 7 as n; from v;");
    assert_eq!(scratch.read("out.csv"), "n\n7\n");
}

#[test]
fn a_script_changes_no_source_and_no_view_reads_itself() {
    let cases = [
        "insert into 'out.csv' values (1)",
        "create view v as select 1; create view v as select 2",
        "create view v as select 1; create view w as from v; create or replace view v as from w",
        "create view v as select 1; drop view v; from v",
        "-- nothing",
    ];
    each(cases, |scratch, sql| {
        scratch.write("q.sql", sql);
        scratch.run("sql -f q.sql").exits(WRONG_CALL);
        assert!(!scratch.path("out.csv").exists());
    });
}

#[test]
fn columns_are_described_and_summarized() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", "{\"Kg\": 1.5, \"tags\": [\"a\"]}\n{\"Kg\": 2.5}\n");
    assert_eq!(scratch.query("describe 'a.jsonl'"), ["kg,\"decimal(18,1)\",true,Kg", "tags,list<string>,true,tags"]);
    assert_eq!(
        scratch.query("SUMMARIZE 'a.jsonl'"),
        ["kg,\"decimal(18,1)\",1.5,2.5,2.0,2,0,2", "tags,list<string>,,,,,1,2"]
    );
    assert_eq!(scratch.query("summarize select 1 as n where false"), ["n,int64,,,,0,0,0"]);
}

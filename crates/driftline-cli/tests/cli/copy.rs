//! `copy`: which tables it takes, where they go, and what it reports.

use std::fs;

use driftline_testing::{TestDatabase, delta_rows};
use serde_json::Value;

use crate::support::{DATA, DRIFT, Ended, Run, Scratch, WRONG_CALL, fields};

/// A database, and a folder in which to copy it to `lake`.
pub(crate) struct Copy {
    pub scratch: Scratch,
    pub database: TestDatabase,
}

impl Copy {
    pub(crate) fn of(database: TestDatabase, sql: &str) -> Self {
        database.execute(sql);
        Self { scratch: Scratch::new(), database }
    }

    #[track_caller]
    pub(crate) fn run(&self, flags: &str) -> Run {
        self.from(&self.database.url(), flags)
    }

    #[track_caller]
    pub(crate) fn from(&self, url: &str, flags: &str) -> Run {
        Run::of(
            self.scratch.command("copy").args([url, "lake", "--json"]).args(flags.split_whitespace()).output().unwrap(),
        )
    }

    /// These columns of a table below `lake`, in order of the first.
    #[track_caller]
    pub(crate) fn rows(&self, table: &str, columns: &str) -> Vec<String> {
        self.scratch.query(&format!("select {columns} from 'lake/{table}' order by 1"))
    }
}

impl Ended {
    /// These fields of each table's report.
    pub(crate) fn tables(&self, keys: &str) -> Vec<String> {
        self.json()["tables"].as_array().unwrap().iter().map(|table| fields(table, keys)).collect()
    }

    pub(crate) fn first_table(&self) -> Value {
        self.json()["tables"][0].clone()
    }
}

fn postgres(sql: &str) -> Copy {
    Copy::of(TestDatabase::postgres(), sql)
}

const SHOP: &str = r#"
    create schema "Sales Ops";
    create table orders (id int primary key, note text); insert into orders values (1, 'a'), (2, null);
    create table "Orders" as select 7 as id;
    create table "Sales Ops"."2031 Plan/Q1" ("Unit Price" numeric(6,2));
    create table tmp_load as select 1 as id;
    create view open_orders as select id from orders where note is null"#;

#[test]
fn every_table_gets_a_folder_of_its_own() {
    let copy = postgres(SHOP);
    let ended = copy.run("").succeeds();
    assert_eq!(ended.status(), "loaded");
    let targets =
        ["lake/sales_ops/_2031_plan_q1", "lake/public/orders_2", "lake/public/orders", "lake/public/tmp_load"];
    assert_eq!(ended.tables("target"), targets);
    let read = |table: &str, columns| delta_rows(copy.scratch.path(table).to_str().unwrap(), columns, &[]);
    assert_eq!(read("lake/public/orders", &["id", "note", "_load_id"]), ["1|a|1", "2|null|1"]);
    assert_eq!(copy.scratch.types("lake/sales_ops/_2031_plan_q1"), ["unit_price decimal(6,2)"]);
    copy.scratch.sql("select _source_file from 'lake/public/orders'", "").exits(WRONG_CALL);
}

#[test]
fn globs_choose_tables_and_views_must_be_named() {
    let copy = postgres(SHOP);
    let chosen = |flags: &str| copy.run(&format!("--dry-run {flags}")).succeeds().tables("table status");
    assert_eq!(chosen("--tables public.* --exclude TMP_*,*_none"), ["public.Orders passed", "public.orders passed"]);
    assert_eq!(
        chosen("--tables sales_ops.*,open_orders"),
        ["Sales Ops.2031 Plan/Q1 passed", "public.open_orders passed"]
    );
    copy.run("--tables open_*").exits(WRONG_CALL).says(&["view"]);
    copy.run("--tables tmp_lod").exits(WRONG_CALL).says(&["`tmp_lod`", "`tmp_load`"]);
    assert!(!copy.scratch.path("lake").exists());
}

#[test]
fn a_copy_replaces_rows_also_with_none() {
    let copy = postgres("create table t as select 1 as id");
    copy.run("").succeeds();
    copy.database.execute("update t set id = 2");
    copy.run("").succeeds();
    assert_eq!(copy.rows("public/t", "id, _load_id"), ["2,2"]);
    copy.database.execute("delete from t");
    copy.run("").succeeds();
    assert!(copy.rows("public/t", "id").is_empty());
}

#[test]
fn drift_gets_the_verdicts_of_files_and_holds_back_one_table() {
    let copy = postgres(
        "create table a (id int, code varchar(2), gone int); insert into a values (1, 'x', 5);
         create table b as select 1 as id",
    );
    copy.run("").succeeds();
    copy.database.execute(
        "alter table a alter id type bigint, alter code type varchar(9), drop gone, add paid date;
         alter table b alter id type boolean using true",
    );
    let ended = copy.run("").exits(DRIFT).says(&["public.b", "`id`", "changed=absorb"]);
    assert_eq!((ended.status(), ended.tables("status")), ("refused".into(), vec!["loaded".into(), "refused".into()]));
    let drift: Vec<_> =
        ended.first_table()["drift"].as_array().unwrap().iter().map(|d| fields(d, "kind column")).collect();
    assert_eq!(drift, ["removed gone", "added paid", "widened id", "widened code"]);
    assert_eq!(copy.rows("public/b", "id"), ["1"]);
    copy.run("--tables b --mode recreate").succeeds();
    assert_eq!(copy.rows("public/b", "id"), ["true"]);
}

#[test]
fn an_unconstrained_number_widens_only_when_its_values_do() {
    let copy = postgres("create table t (id int primary key, ratio numeric, at date); insert into t values (1, null)");
    let step = |value: &str| {
        copy.database.execute(&format!("insert into t select max(id) + 1, {value} from t"));
        let drift = copy.run("--cursor at").succeeds().first_table()["drift"].as_array().unwrap().len();
        (copy.scratch.types("lake/public/t")[1].clone(), drift)
    };
    step("null");
    assert_eq!(step("1.25"), ("ratio decimal(18,2)".into(), 0));
    assert_eq!(step("123456.5"), ("ratio decimal(18,2)".into(), 0));
    assert_eq!(step("0.00001"), ("ratio decimal(21,5)".into(), 1));
    assert_eq!(step("1e-25"), ("ratio decimal(38,25)".into(), 1));
    assert_eq!(copy.scratch.query("select sum(ratio) from 'lake/public/t'"), ["123457.7500100000000000000000001"]);
}

#[test]
fn a_table_follows_its_own_contract() {
    let copy = postgres(
        r#"create table people (id int primary key, "Tax No" text, region text, age int);
           insert into people values (1, 'A', 'n', 5), (2, 'B', 's', null), (3, 'C', 's', 7);
           create table log as select 1 as id"#,
    );
    let rules = |name: &str, keys: &str| copy.scratch.write(&format!("rules/{name}"), format!("dataset: d\n{keys}"));
    rules("public.people.yaml", "where: id > 1 -- not staff\nexclude_columns: [tax_no]\npartition_by: region");
    rules("public.log.yml", "mode: append");
    copy.run("--contracts rules").succeeds();
    assert_eq!(copy.scratch.types("lake/public/people"), ["id int32", "region string", "age int32"]);
    assert_eq!(copy.rows("public/people", "id"), ["2", "3"]);
    assert!(copy.scratch.path("lake/public/people/region=s").is_dir());

    assert_eq!(copy.run("--contracts rules").succeeds().tables("status"), ["unchanged", "loaded"]);
    copy.database.execute("update log set id = 2");
    rules("public.people.yaml", "columns: [{name: id, type: int32}, {name: age, type: int32, nullable: false}]");
    copy.run("--contracts rules").exits(DATA).says(&["public.people", "`age`"]);
    assert_eq!(copy.rows("public/log", "id"), ["1", "2"]);
    let rejects = copy.scratch.run("rejects lake/public/people --json").succeeds().json();
    assert_eq!(rejects[0]["raw_line"], r#"{"id":2,"Tax No":"B","region":"s","age":null}"#);
}

#[test]
fn a_control_may_read_some_rows_or_all_twice_and_a_dry_run_tries_none() {
    let copy = postgres("create table t as select generate_series(1, 50000) as id");
    let controls = "
        - {name: twice, actual: select (select max(id) from t) + (select min(id) from t), expected: select 50001}
        - {name: some, actual: select id * 0 from t limit 1, expected: select 0}";
    let columns = "columns: [{name: id, type: int32}]";
    copy.scratch.write("rules/public.t.yaml", format!("dataset: t\n{columns}\ncontrols:{controls}"));
    assert_eq!(copy.run("--contracts rules --dry-run").succeeds().status(), "passed");
    assert_eq!(copy.run("--contracts rules").succeeds().first_table()["rows"]["loaded"], 50000);
}

#[test]
fn a_slip_in_a_contract_lets_no_column_through() {
    let copy = postgres("create table people as select 1 as id, 'A' as tax_no");
    copy.scratch.write("rules/public.people.yaml", "dataset: d\nexclude_columns: [tax_nr]");
    copy.run("--contracts rules").exits(1).says(&["`tax_nr`", "`tax_no`"]);
    fs::rename(copy.scratch.path("rules/public.people.yaml"), copy.scratch.path("rules/people.yaml")).unwrap();
    copy.run("--contracts rules").exits(WRONG_CALL).says(&["public.people.yaml"]);
    copy.scratch.write("rules/people.yaml", "dataset: d\nexclude_column: [tax_no]");
    copy.run("--contracts rules").exits(WRONG_CALL).says(&["line 2", "`exclude_columns`"]);
    assert!(copy.scratch.files("lake/public").is_empty());
}

#[test]
fn queries_are_copied_in_place_of_tables() {
    let copy = postgres(SHOP);
    copy.scratch.write("sql/totals.sql", "-- all\nselect count(*) as \"Order Count\" from orders;\n");
    copy.scratch.write("sql/broken.sql", "select * from nowhere");
    copy.scratch.write("sql/README.md", "");
    let ended = copy.run("--queries sql").exits(1).says(&["broken", "nowhere"]);
    assert_eq!(ended.tables("table status"), ["broken failed", "totals loaded"]);
    assert_eq!(copy.rows("totals", "order_count"), ["2"]);
    let ended = copy.run("--queries sql --tables tmp_load --exclude broken").succeeds();
    assert_eq!(ended.tables("table"), ["public.tmp_load", "totals"]);
}

#[test]
fn plain_files_come_with_their_statements() {
    let copy = postgres(SHOP);
    let ended = copy.run("--tables public.tmp_load --format csv --no-header --no-audit").succeeds();
    assert!(ended.first_table()["statements"][0].as_str().unwrap().contains("CREATE EXTERNAL TABLE"));
    let is_csv = |file: &&std::path::PathBuf| file.extension().is_some_and(|extension| extension == "csv");
    let files = copy.scratch.files("lake/public/tmp_load");
    assert_eq!(files.iter().filter(is_csv).map(|file| fs::read_to_string(file).unwrap()).collect::<String>(), "1\n");
}

#[test]
fn the_summary_has_a_line_for_each_table() {
    let copy = Copy::of(TestDatabase::sqlite(), "create table a (id int); create table bb as select 1 as id");
    let printed = copy.scratch.run(&format!("copy {} lake", copy.database.url())).succeeds().stdout;
    assert!(printed.starts_with("main.a   0 rows\nmain.bb  1 row\nCopied 2 tables (1 row, "), "{printed}");
}

#[test]
fn wrong_calls_still_give_a_report() {
    let copy = Copy::of(TestDatabase::sqlite(), "create table t (id int)");
    assert_eq!(copy.from("drops", "").exits(WRONG_CALL).says(&["driftline load"]).status(), "failed");
    assert_eq!(copy.run("--tabels t").exits(WRONG_CALL).status(), "failed");
    copy.from("sqlite:${NO_SUCH_VARIABLE}", "").exits(WRONG_CALL).says(&["NO_SUCH_VARIABLE"]);
    copy.scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    copy.run("").exits(WRONG_CALL).says(&["one table"]);
}

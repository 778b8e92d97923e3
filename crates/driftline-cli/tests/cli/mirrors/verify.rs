//! `verify`.

use driftline_testing::TestDatabase;
use serde_json::json;

use super::filled;
use crate::copy::Copy;
use crate::support::DATA;

const TYPES: &str = r#"
    create table t (id int primary key, f float8, d numeric(9,2), j jsonb, at timestamptz, day date, s text, b bytea, ok boolean);
    insert into t values (1, 1.5, 2.25, '{"b": 1, "a": [2]}', '2031-01-02 03:04:05.678901Z', '2031-01-02', 'é', '\x00ff', true),
                         (2, '-0', null, null, null, null, '', null, null)"#;

#[test]
fn one_value_of_any_type_makes_a_difference_in_any_target() {
    let warehouses = [TestDatabase::postgres(), TestDatabase::mariadb(), TestDatabase::sqlite()];
    let folders = [("lake", ""), ("parquet", "--format parquet"), ("csv", "--format csv")]
        .map(|(name, flags)| (name.to_owned(), flags));
    let targets: Vec<_> = warehouses.iter().map(|warehouse| (warehouse.url(), "")).chain(folders).collect();
    let copy = Copy::of(TestDatabase::postgres(), TYPES);
    copy.database
        .execute("insert into t select g, f, d, j, at, day, s, b, ok from t, generate_series(3, 10) g where id = 1");
    for (target, flags) in &targets {
        copy.scratch.run(&format!("copy {} {target} {flags}", copy.database.url())).succeeds();
        assert_eq!(copy.verify(target, "").succeeds().status(), "same", "{target}");
    }
    let changes = [
        "f = 1.5000000001",
        "d = 2.26",
        r#"j = '{"b": 1}'"#,
        "at = at + '1 us'",
        "day = null",
        "s = 'É'",
        r"b = '\x00'",
        "ok = false",
    ];
    for (id, change) in (3..).zip(changes) {
        copy.database.execute(&format!("update t set {change} where id = {id}"));
    }
    for (target, _) in &targets {
        assert_eq!(copy.verify(target, "").exits(DATA).tables("missing extra different"), ["0 0 8"], "{target}");
    }
}

#[test]
fn it_names_keys_and_the_tables_that_one_side_lacks() {
    let copy = Copy::of(
        TestDatabase::postgres(),
        &format!("{}; create table old (id int); create table twice as values (1), (1)", filled(3)),
    );
    copy.run("").succeeds();
    copy.database.execute(
        "update t set v = 'new' where id = 1; update t set id = 4 where id = 2; drop table old; create table new (id int);
         insert into twice values (1)",
    );
    let ended = copy.verify("lake", "").exits(DATA);
    assert_eq!(ended.status(), "different");
    let expected = ["public.new source 0 0 0", "public.old target 0 0 0", "public.t 1 1 1", "public.twice 1 0 0"];
    assert_eq!(ended.tables("table only_in missing extra different"), expected);
    assert_eq!(ended.json()["tables"][2]["keys"], json!([{"id": 1}, {"id": 2}, {"id": 4}]));
}

#[test]
fn it_expects_what_a_contract_would_store() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(3));
    copy.scratch.write("rules/public.t.yaml", "dataset: t\nwhere: id > 1\nexclude_columns: v");
    copy.run("--contracts rules").succeeds();
    copy.verify("lake", "--contracts rules").succeeds();
    copy.verify("lake", "").exits(DATA);

    copy.scratch.write(
        "deleting/public.t.yaml",
        "dataset: t\ndelete_when: id = 2\ncolumns: [{name: id, type: int32, key: true}, {name: v, type: string}]",
    );
    copy.scratch.run(&format!("copy {} other --contracts deleting", copy.database.url())).succeeds();
    assert_eq!(copy.verify("other", "--contracts deleting").succeeds().tables("rows"), ["2"]);
}

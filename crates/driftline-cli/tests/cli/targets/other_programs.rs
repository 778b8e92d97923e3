//! Rows that another program takes out of a target, or brings back.

use driftline_testing::{TestDatabase, python};

use super::{Target, on_targets};
use crate::support::{DATA, numbered};

on_targets!(all [
    a_file_without_rows_is_refused_until_it_is_reloaded,
    only_rows_that_no_merge_overwrote_are_missed,
]);
on_targets!([on_lake = Target::lake(), on_postgres = Target::direct(TestDatabase::postgres())] [
    an_acceptance_is_remembered,
    a_file_that_had_no_rows_or_has_left_is_not_missed,
    an_emptied_table_is_noticed_without_audit_columns,
    a_repeated_replace_mends_the_table,
]);

fn with_delta(target: &Target, statement: &str) {
    let script = format!("import sys, deltalake\ntable = deltalake.DeltaTable(sys.argv[1])\n{statement}");
    python(&script, &[target.scratch.path("lake").to_str().unwrap()]);
}

fn delete(target: &Target, condition: &str) {
    match target.database {
        Some(_) => target.execute(&format!("delete from t where {condition}")),
        None => with_delta(target, &format!("table.delete('{condition}')")),
    }
}

fn ids(target: &Target) -> Vec<String> {
    target.query("select id from t order by id")
}

fn a_file_without_rows_is_refused_until_it_is_reloaded(target: &Target) {
    target.scratch.write("drops/a.csv", "id\n1\n2\n");
    target.deliver("b.csv", "id\n3\n", "").succeeds();
    delete(target, "id = 1");
    assert_eq!(target.load("").succeeds().status(), "unchanged");
    delete(target, "id = 3");
    for flags in ["--dry-run", ""] {
        let refused = target.deliver("c.csv", "id\n4\n", flags).exits(DATA).says(&["drops/b.csv", "--missing-rows"]);
        assert_eq!(refused.json()["error_code"], "missing_rows");
    }
    assert_eq!(target.load("--missing-rows reload").succeeds().files(), [2, 1]);
    assert_eq!(ids(target), ["2", "3", "4"]);
    assert_eq!(target.load("").succeeds().status(), "unchanged");
}

fn only_rows_that_no_merge_overwrote_are_missed(target: &Target) {
    target.scratch.contract("{name: id, type: int64, key: true}, {name: v, type: int64}", "mode: merge");
    target.scratch.write("drops/a.csv", "id,v\n1,1\n");
    target.deliver("b.csv", "id,v\n1,2\n2,2\n3,2\n", "").succeeds();
    target.deliver("c.csv", "id,v\n4,3\n5,3\n", "").succeeds();
    delete(target, "id = 3");
    target.deliver("d.csv", "id,v\n1,4\n2,4\n4,4\n", "").succeeds();
    delete(target, "id = 1");
    assert_eq!(target.load("").succeeds().status(), "unchanged");
    delete(target, "id = 5");
    assert!(!target.load("").exits(DATA).says(&["drops/c.csv"]).stderr.contains("b.csv"));
    target.load("--missing-rows reload").succeeds();
    assert_eq!(target.query("select id, v from t order by id"), ["2,4", "4,4", "5,3"]);
    assert_eq!(target.load("").succeeds().status(), "unchanged");
}

fn an_acceptance_is_remembered(target: &Target) {
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    delete(target, "id = 1");
    target.load("--missing-rows accept --dry-run").succeeds();
    target.load("").exits(DATA);
    assert_eq!(target.load("--missing-rows accept").succeeds().status(), "unchanged");
    target.deliver("b.csv", "id\n2\n", "").succeeds();
    delete(target, "id = 2");
    assert_eq!(target.load("").succeeds().status(), "unchanged");
    target.load("--missing-rows reload").succeeds();
    assert_eq!(ids(target), ["1", "2"]);
}

fn a_file_that_had_no_rows_or_has_left_is_not_missed(target: &Target) {
    target.scratch.contract("{name: id, type: int64}", "rejects: {max_percent: 100}");
    target.scratch.write("drops/a.csv", "id\nx\n");
    target.deliver("b.csv", "id\n1\n", "").succeeds();
    delete(target, "id = 1");
    target.deliver("c.csv", "id\n2\n", "--exclude b.csv").succeeds();
    target.load("").exits(DATA).says(&["rows of drops/b.csv"]);
}

fn an_emptied_table_is_noticed_without_audit_columns(target: &Target) {
    target.deliver("a.csv", "id\n1\n", "--no-audit").succeeds();
    delete(target, "id = 1");
    target.load("").exits(DATA).says(&["drops/a.csv"]);
    target.load("--missing-rows reload").succeeds();
    assert_eq!(ids(target), ["1"]);
}

fn a_repeated_replace_mends_the_table(target: &Target) {
    target.scratch.write("drops/a.csv", "id\n1\n");
    target.deliver("b.csv", "id\n2\n", "--mode replace").succeeds();
    delete(target, "id = 2");
    target.load("--mode replace").succeeds();
    assert_eq!(ids(target), ["1", "2"]);
}

#[test]
fn a_restore_of_unloaded_rows_is_undone() {
    let target = Target::lake();
    target.scratch.write("drops/a.csv", "id\n1\n");
    target.deliver("b.csv", "id\n2\n", "").succeeds();
    for flags in ["--exclude b.csv", ""] {
        target.run("unload", "--file drops/b.csv").succeeds();
        with_delta(&target, "table.restore(table.version() - 1)");
        target.load(flags).exits(DATA).says(&["brought back", "drops/b.csv"]);
        assert_eq!(target.load(&format!("{flags} --missing-rows reload")).succeeds().json()["changes"]["removed"], 1);
        target.load("").succeeds();
        assert_eq!(ids(&target), ["1", "2"]);
    }
}

#[test]
fn unloaded_rows_that_come_back_to_a_warehouse_are_taken_out_again() {
    let target = Target::direct(TestDatabase::sqlite());
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.execute("create table backup as select * from t");
    target.run("unload", "--load 1").succeeds();
    target.execute("insert into t select * from backup");
    target.load("").exits(DATA).says(&["brought back", "drops/a.csv"]);
    target.load("--missing-rows reload").succeeds();
    assert_eq!(target.query("select id, _load_id from t"), ["1,3"]);
}

fn counts_rows(target: &Target) -> bool {
    target.load("-v").succeeds().stderr.contains("counted the stored rows")
}

#[test]
fn a_lake_is_counted_only_after_another_program_has_written() {
    let target = Target::lake();
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.deliver("b.csv", "id\n2\n", "").succeeds();
    assert!(!counts_rows(&target));
    with_delta(&target, "table.optimize.compact()");
    assert!(counts_rows(&target) && !counts_rows(&target));
}

#[test]
fn a_large_postgres_table_is_counted_only_after_a_delete() {
    let target = Target::direct(TestDatabase::postgres());
    let rows = numbered(&format!("#,{}", "x".repeat(1000)), 9000);
    target.deliver("a.csv", &format!("id,note\n{rows}"), "").succeeds();
    assert!(counts_rows(&target));
    target.scratch.write("drops/b.csv", "id,note\n0,y\n");
    assert!(!counts_rows(&target) && !counts_rows(&target));
    target.execute("delete from t where id = 0; select pg_stat_force_next_flush()");
    target.load("").exits(DATA).says(&["drops/b.csv"]);
}

#[test]
fn a_cursor_fills_a_target_that_has_been_emptied() {
    let source = TestDatabase::postgres();
    source.execute("create table t (id int primary key, at date); insert into t values (1, '2020-01-01')");
    let target = Target::direct(TestDatabase::sqlite());
    for _ in 0..2 {
        target.run(&format!("load {}", source.url()), "--cursor at").succeeds();
        assert_eq!(ids(&target), ["1"]);
        delete(&target, "id = 1");
    }
}

//! Replacing and recreating a table, and the plain Parquet target.

use crate::support::{DATA, DRIFT, NONE, Scratch, WRONG_CALL, each};

#[test]
fn replace_swaps_the_rows_and_starts_the_ledger_afresh() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,bay\n1,A\n");
    scratch.deliver("b.csv", "id,bay\n2,B\n", "").succeeds();
    scratch.write("drops/a.csv", "id\n3\n");
    scratch.run("load drops/a.csv lake --mode replace").succeeds();
    assert_eq!(scratch.stored("id, bay"), ["3,"]);
    assert_eq!(scratch.load("").succeeds().files(), [1, 1]);
    assert_eq!(scratch.load("--mode replace").succeeds().files(), [2, 0]);
    assert_eq!(scratch.stored("id, _load_id"), ["3,4", "2,4"]);
}

#[test]
fn only_recreate_starts_the_schema_afresh() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,bay\n1,A\n", "").succeeds();
    scratch.deliver("a.csv", "id,kg\nP1,4\n", "--mode replace").exits(DRIFT);
    scratch.load("--mode recreate").succeeds();
    assert_eq!(scratch.types("lake"), ["id string", "kg int64"]);
    assert_eq!(scratch.stored("id, kg"), ["P1,4"]);
}

#[test]
fn a_filled_table_is_emptied_only_on_request() {
    each(["replace", "recreate"], |scratch, mode| {
        scratch.deliver("a.csv", "id\n1\n", "").succeeds();
        scratch.deliver("a.csv", "id\n", &format!("--mode {mode}")).exits(DATA).says(&["--allow-empty"]);
        assert_eq!(scratch.stored("id"), ["1"]);
        scratch.load(&format!("--mode {mode} --allow-empty")).succeeds();
        assert_eq!(scratch.stored("id"), NONE);
    });
}

#[test]
fn a_bad_file_always_refuses_a_replacement() {
    each(["replace", "recreate"], |scratch, mode| {
        scratch.deliver("a.csv", "id\n1\n", "").succeeds();
        scratch.write("drops/b.csv", b"id\n\xff\n");
        scratch.deliver("a.csv", "id\n2\n", &format!("--mode {mode} --on-bad-file skip")).exits(DATA);
        assert_eq!(scratch.stored("id"), ["1"]);
    });
}

#[test]
fn a_curated_table_is_never_recreated() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}", "layer: curated");
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    scratch.load("--mode recreate").exits(WRONG_CALL).says(&["curated"]);
}

#[test]
fn a_table_remembers_that_it_is_curated() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}", "layer: curated");
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    scratch.run("load drops lake --mode recreate").exits(WRONG_CALL).says(&["curated"]);
}

#[test]
fn a_plain_file_is_replaced_whole_and_has_no_ledger() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id\n1\n");
    scratch.run("load drops out/all.parquet --no-audit").succeeds();
    scratch.write("drops/b.csv", "id,bay\n2,B\n");
    assert_eq!(scratch.run("load drops out/all.parquet --no-audit --json").succeeds().files(), [2, 0]);
    assert_eq!(scratch.query("select * from 'out/all.parquet'"), ["1,", "2,B"]);
    assert_eq!(scratch.files("out"), [scratch.path("out/all.parquet")]);
}

#[test]
fn a_plain_file_survives_a_refusal_and_keeps_its_rejects_beside_it() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,kg\n1,10\n");
    scratch.run("load a.csv all.parquet").succeeds();
    scratch.write("a.csv", "id,kg\n2,20\n3,30\n4,40,spare\n");
    scratch.run("load a.csv all.parquet").exits(DATA);
    assert_eq!(scratch.query("select id from 'all.parquet'"), ["1"]);
    assert!(scratch.read("all.parquet.refused.rejects.jsonl").contains("\"raw_line\":\"4,40,spare\""));
    assert_eq!(scratch.run("rejects all.parquet --format csv").succeeds().lines().len(), 1);
    scratch.write("a.csv", "id,kg\n2,20\n");
    scratch.run("load a.csv all.parquet").succeeds();
    assert_eq!(scratch.run("rejects all.parquet --format csv").succeeds().lines(), NONE);
}

#[test]
fn a_lake_table_is_a_source_too() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,fee\n1,2.50\n", "").succeeds();
    scratch.deliver("a.csv", "id,fee\n2,3.50\n", "--mode replace").succeeds();
    scratch.run("load lake all.parquet").succeeds();
    assert_eq!(scratch.query("select id, fee from 'all.parquet'"), ["2,3.50"]);
    assert_eq!(scratch.types("all.parquet"), ["id int64", "fee decimal(18,2)"]);
}

//! Files that take rows out: snapshots, and rows that are deletes.

use super::{Target, on_targets};
use crate::support::{DATA, fields, numbered};

const KEYED: &str = "{name: id, type: int64, key: true}, {name: tier, type: int64, nullable: false}";
const ROWS: &str = "select id, tier from t order by id";

on_targets!(all [
    a_snapshot_deletes_the_keys_that_it_lacks,
    a_snapshot_that_lacks_most_keys_is_refused,
    a_row_can_be_a_delete,
    an_older_row_does_not_undo_a_delete,
    a_key_that_comes_back_has_none_of_its_old_values,
]);

fn a_snapshot_deletes_the_keys_that_it_lacks(target: &Target) {
    target.scratch.contract(KEYED, "rejects: {max_percent: 100}");
    target.deliver("1.csv", "id,tier\n1,1\n2,1\n3,1\n", "--mode snapshot").succeeds();
    let ended = target.deliver("3.csv", "id,tier\n2,5\n3,bad\n4,1\n", "").succeeds();
    assert_eq!(fields(&ended.json()["changes"], "inserted updated removed"), "1 1 1");
    assert_eq!(target.query(ROWS), ["2,5", "3,1", "4,1"], "a reject's key is not lacking");
    target.deliver("2.csv", "id,tier\n9,9\n", "").exits(DATA).says(&["2.csv", "3.csv"]);
}

fn a_snapshot_that_lacks_most_keys_is_refused(target: &Target) {
    target.scratch.contract(KEYED, "mode: snapshot");
    target.deliver("1.csv", &format!("id,tier\n{}", numbered("#,1", 100)), "").succeeds();
    target.deliver("2.csv", &format!("id,tier\n{}", numbered("#,2", 49)), "").exits(DATA).says(&["2.csv", "51 of"]);
    target.load("--max-removed-percent 51 --deletes mark").succeeds();
    assert_eq!(target.query("select count(*), count(_deleted_at), max(tier) from t"), ["100,51,2"]);
}

fn a_row_can_be_a_delete(target: &Target) {
    target.scratch.contract(
        &format!("{KEYED}, {{name: op, type: string}}"),
        "mode: merge\ndelete_when: op = 'D'\nrejects: {max_percent: 100}",
    );
    target.deliver("1.csv", "id,tier,op\n1,1,I\n2,1,I\n3,1,I\n", "").succeeds();
    let ended = target.deliver("2.csv", "id,tier,op\n1,,D\n2,,D\n2,7,I\n3,,U\n4,1,I\n4,,D\n5,,D\n", "").succeeds();
    assert_eq!(ended.rows(), [7, 6, 1]);
    assert_eq!(target.query(ROWS), ["2,7", "3,1"]);
}

fn an_older_row_does_not_undo_a_delete(target: &Target) {
    target.scratch.contract(
        &format!("{KEYED}, {{name: seq, type: int64}}"),
        "mode: merge\nmerge_order: seq\ndelete_when: tier is null",
    );
    target.deliver("1.csv", "id,tier,seq\n1,1,1\n1,,5\n2,,5\n", "").succeeds();
    target.deliver("2.csv", "id,tier,seq\n1,2,4\n2,2,6\n", "").succeeds();
    assert_eq!(target.query(ROWS), ["2,2"]);
}

#[test]
fn an_old_snapshot_that_is_moved_is_not_the_latest() {
    let target = Target::lake();
    target.scratch.contract(KEYED, "mode: snapshot");
    for (name, id) in [("1.csv", 1), ("2.csv", 2), ("3.csv", 1), ("4.csv", 4)] {
        target.deliver(name, &format!("id,tier\n{id},1\n"), "").succeeds();
        assert_eq!(target.query(ROWS), [format!("{id},1")]);
    }
    std::fs::rename(target.scratch.path("drops/2.csv"), target.scratch.path("drops/old.csv")).unwrap();
    target.load("").exits(DATA).says(&["old.csv", "--duplicates"]);
}

#[test]
fn kept_rows_are_not_lost_to_a_late_or_withdrawn_snapshot() {
    for (name, flags) in [("1.csv", "--merge-order _source_file"), ("3.csv", "--restated replace")] {
        let target = Target::lake();
        target.scratch.contract(KEYED, "mode: snapshot\ndeletes: keep");
        target.deliver("2.csv", "id,tier\n1,1\n", "").succeeds();
        target.deliver("3.csv", "id,tier\n1,2\n", "").succeeds();
        target.deliver(name, "id,tier\n5,5\n", flags).exits(DATA).says(&[name, "--mode replace"]);
    }
}

#[test]
fn a_row_that_comes_after_its_delete_is_marked() {
    let target = Target::lake();
    target.scratch.contract(
        &format!("{KEYED}, {{name: seq, type: int64}}"),
        "merge_order: seq\ndelete_when: tier is null\ndeletes: mark",
    );
    target.deliver("1.csv", "id,tier,seq\n1,,5\n2,2,1\n", "").succeeds();
    target.deliver("2.csv", "id,tier,seq\n1,7,4\n", "").succeeds();
    assert_eq!(target.query("select id, tier from t where _deleted_at is not null"), ["1,7"]);
    target.scratch.run("load drops lake --mode replace").exits(crate::support::WRONG_CALL).says(&["--contract"]);
}

const NOTED: &str =
    "{name: id, type: int64, key: true}, {name: seq, type: int64}, {name: note, type: string, optional: true}";

fn a_key_that_comes_back_has_none_of_its_old_values(target: &Target) {
    target.scratch.contract(NOTED, "delete_when: seq < 0");
    target.deliver("1.csv", "id,seq,note\n1,1,old\n2,1,kept\n", "").succeeds();
    target.deliver("2.csv", "id,seq\n1,-1\n1,2\n2,2\n", "").succeeds();
    assert_eq!(target.query("select id, seq, note from t order by id"), ["1,2,", "2,2,kept"]);
}

#[test]
fn a_late_file_is_refused_where_a_lacking_column_would_decide() {
    let full = "id,seq,note\n1,1,a\n";
    let lacking = "id,seq\n1,2\n";
    let cases = [
        ("delete_when: seq < 0\nmerge_order: seq", "", full, lacking),
        ("delete_when: seq < 0\nmerge_order: seq", "", lacking, full),
        ("mode: snapshot", "--merge-order _source_file", lacking, full),
    ];
    for (keys, flags, later, late) in cases {
        let target = Target::lake();
        target.scratch.contract(NOTED, keys);
        target.deliver("2.csv", later, flags).succeeds();
        target.deliver("1.csv", late, flags).exits(DATA).says(&["1.csv", "2.csv", "--mode replace"]);
    }
}

//! What a report says of the table's rows, and of each file.

use serde_json::Value;

use super::{Target, on_targets};
use crate::support::{DATA, fields};

on_targets!(all [
    appends_restatements_replaces_and_unloads_are_counted,
    a_merge_counts_each_row_once,
    a_restated_merge_counts_what_left,
]);
on_targets!([on_lake = Target::lake(), on_sqlite = Target::direct(driftline_testing::TestDatabase::sqlite())] [
    each_new_file_has_an_outcome,
]);

const KEYED: &str =
    "{name: id, type: int64, key: true}, {name: v, type: int64}, {name: w, type: int64, optional: true}";

fn changes(report: &Value) -> String {
    fields(&report["changes"], "inserted updated superseded removed")
}

fn last_load(target: &Target) -> Value {
    target.run("history", "--json").succeeds().json().as_array().unwrap().last().unwrap().clone()
}

/// A dry run, the load and the history all say the same.
#[track_caller]
fn load(target: &Target, flags: &str) -> String {
    let foreseen = target.load(&format!("{flags} --dry-run")).succeeds().json();
    let report = target.load(flags).succeeds().json();
    for (what, other) in [("the dry run", foreseen), ("the history", last_load(target))] {
        assert_eq!((changes(&other), &other["sources"]), (changes(&report), &report["sources"]), "{what}");
    }
    changes(&report)
}

fn appends_restatements_replaces_and_unloads_are_counted(target: &Target) {
    target.scratch.write("drops/a.csv", "id\n1\n2\n");
    target.scratch.write("drops/b.csv", "id\n3\n4\n5\n");
    assert_eq!(load(target, ""), "5 0 0 0");
    target.scratch.write("drops/a.csv", "id\n6\n");
    assert_eq!(load(target, "--restated replace"), "1 0 0 2");
    assert_eq!(changes(&target.run("unload", "--file drops/b.csv --json").succeeds().json()), "0 0 0 3");
    assert_eq!(load(target, "--mode replace"), "4 0 0 1");
}

fn a_merge_counts_each_row_once(target: &Target) {
    target.scratch.contract(KEYED, "mode: merge\nmerge_order: v");
    target.scratch.write("drops/a.csv", "id,v\n1,5\n2,5\n2,6\n");
    assert_eq!(load(target, ""), "2 0 1 0");
    // A warehouse merges these one after the other, since their columns differ.
    target.scratch.write("drops/b.csv", "id,v\n1,6\n2,1\n3,1\n");
    target.scratch.write("drops/c.csv", "id,v,w\n1,7,0\n3,2,0\n4,1,0\n");
    assert_eq!(load(target, ""), "2 1 3 0");
    target.scratch.write("drops/d.csv", "id,v\n4,2\n4,3\n");
    assert!(target.run("load drops", "+").succeeds().stdout.contains("1 updated, 1 superseded"));
}

fn a_restated_merge_counts_what_left(target: &Target) {
    target.scratch.contract(KEYED, "mode: merge");
    target.deliver("a.csv", "id,v\n1,1\n2,1\n3,1\n", "").succeeds();
    target.scratch.write("drops/a.csv", "id,v\n1,2\n4,2\n");
    assert_eq!(load(target, "--restated replace"), "1 1 0 2");
}

fn outcomes(report: &Value) -> Vec<String> {
    report["sources"].as_array().unwrap().iter().map(|source| fields(source, "path outcome")).collect()
}

fn each_new_file_has_an_outcome(target: &Target) {
    target.scratch.contract("{name: id, type: int64}", "");
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.scratch.write("drops/b.csv", "id\n2\n");
    assert_eq!(outcomes(&target.load("--min-age 1h --exclude a.csv").succeeds().json()), ["drops/b.csv waiting"]);

    target.scratch.write("drops/a (1).csv", "id\n1\n");
    let refused = target.deliver("c.csv", "id\nx\n", "").exits(DATA).json();
    assert_eq!(outcomes(&refused), ["drops/a (1).csv duplicate", "drops/b.csv refused", "drops/c.csv refused"]);
    assert_eq!((changes(&refused), outcomes(&last_load(target))), ("0 0 0 0".into(), outcomes(&refused)));

    let partly = target.load("--on-bad-file skip").exits(DATA).json();
    assert_eq!(outcomes(&partly), ["drops/a (1).csv duplicate", "drops/b.csv loaded", "drops/c.csv refused"]);
    assert_eq!(outcomes(&last_load(target)), outcomes(&partly));
}

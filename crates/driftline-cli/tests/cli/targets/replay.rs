//! Replay and unload.

use super::{Target, on_targets};
use crate::support::{DATA, WRONG_CALL, numbered};

on_targets!(all [
    a_replay_loads_each_mended_row_once_and_keeps_the_rest,
    rejects_of_a_refused_file_are_not_replayed,
    an_unloaded_file_takes_its_rejects_along_and_can_come_back,
    a_whole_load_is_unloaded,
]);

const LENIENT: &str = "rejects: {max_percent: 100}";

fn agree(target: &Target, check: &str, more: &str) {
    target.scratch.contract(&format!("{{name: id, type: int64}}, {{name: weight, type: int64, check: {check}}}"), more);
}

fn a_replay_loads_each_mended_row_once_and_keeps_the_rest(target: &Target) {
    agree(target, "weight < 10", LENIENT);
    target.deliver("a.csv", "Weight;ID\n5;1\n50;2\n500;3\nheavy;4\n", "").succeeds();
    target.deliver("b.jsonl", "{\"id\": 5, \"weight\": 60}\n", "").succeeds();
    assert_eq!(target.listed("rejects --load 2", "source_file"), ["drops/b.jsonl"]);
    assert_eq!(target.listed("rejects --summary", "rejects source_file first_row")[0], "2 drops/a.csv 3");

    agree(target, "weight < 100", LENIENT);
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows(), [4, 2, 2]);
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows()[1], 0);
    let rows = target.query("select id, weight, _source_file, _source_row from t order by id");
    assert_eq!(rows, ["1,5,drops/a.csv,2", "2,50,drops/a.csv,3", "5,60,drops/b.jsonl,1"]);
    assert_eq!(target.listed("rejects", "raw_line"), ["500;3", "heavy;4"]);
    assert_eq!(target.load("").succeeds().status(), "unchanged");
}

fn rejects_of_a_refused_file_are_not_replayed(target: &Target) {
    agree(target, "weight < 10", "");
    target.deliver("a.csv", "id,weight\n1,5\n", "").succeeds();
    target.deliver("b.csv", "id,weight\n2,50\n", "").exits(DATA);
    assert_eq!(target.listed("rejects", "raw_line"), ["2,50"]);
    agree(target, "weight < 100", "");
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows(), [0, 0, 0]);
    target.load("").succeeds();
    assert_eq!(target.query("select id from t order by id"), ["1", "2"]);
}

fn an_unloaded_file_takes_its_rejects_along_and_can_come_back(target: &Target) {
    agree(target, "weight < 10", LENIENT);
    target.scratch.write("drops/a.csv", "id,weight\n1,5\n");
    target.deliver("b.csv", "id,weight\n2,5\n3,50\n4,500\n", "").succeeds();
    agree(target, "weight < 100", LENIENT);
    target.run("rejects", "--replay +").succeeds();

    target.run("unload", "--file drops/c.csv").exits(WRONG_CALL);
    target.run("unload", "--file ./drops/b.csv").succeeds();
    assert_eq!((target.query("select id from t"), target.listed("rejects", "row_number").len()), (vec!["1".into()], 0));
    assert_eq!(target.listed("history", "status").last().unwrap(), "unloaded");
    assert_eq!(target.load("").succeeds().rows(), [3, 2, 1]);
}

fn a_whole_load_is_unloaded(target: &Target) {
    target.deliver("a.csv", &format!("id\n{}", numbered("#", 3)), "").succeeds();
    target.deliver("b.csv", "id,depot\n4,LDS\n", "").succeeds();
    assert_eq!(target.listed("history --column Depot", "load_id loaded_files"), [r#"2 ["drops/b.csv"]"#]);
    target.run("unload", "--load 1").succeeds();
    assert_eq!(target.query("select id from t"), ["4"]);
    assert_eq!(target.load("").succeeds().files(), [1, 1]);
}

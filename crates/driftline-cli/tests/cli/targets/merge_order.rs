//! A merged table holds what one load of its standing files would give, in whatever order they came and went.

use super::{Target, on_targets};
use crate::support::{DATA, DRIFT, Run};

on_targets!(all [
    a_late_file_is_refused_until_an_order_is_given,
    a_price_can_go_back_to_an_earlier_one,
    undoing_brings_back_what_was_overwritten,
    undoing_brings_back_what_lost,
    undoing_is_refused_where_kept_values_depend_on_the_file,
    a_replayed_row_keeps_its_place,
    rules_see_the_merged_row,
    a_table_remembers_its_mode_its_key_and_its_dataset,
]);

const KEYED: &str = "{name: id, type: int64, key: true}, {name: tier, type: int64}";

#[track_caller]
fn merge(target: &Target, name: &str, rows: &str, flags: &str) -> Run {
    target.deliver(&format!("{name}.csv"), &format!("id,tier\n{rows}"), &format!("--mode merge {flags}"))
}

#[track_caller]
fn tiers(target: &Target) -> Vec<String> {
    target.query("select id, tier from t order by id")
}

fn a_late_file_is_refused_until_an_order_is_given(target: &Target) {
    target.scratch.contract(KEYED, "");
    merge(target, "5", "1,5\n", "").succeeds();
    merge(target, "1", "9,1\n", "").succeeds();
    merge(target, "2", "1,2\n2,2\n", "").exits(DATA).says(&["drops/2.csv", "drops/5.csv", "--merge-order"]);
    assert_eq!(target.load("--merge-order _source_file").succeeds().rows(), [2, 2, 0]);
    assert_eq!(tiers(target), ["1,5", "2,2", "9,1"]);
    merge(target, "3", "1,3\n2,3\n", "").succeeds();
    assert_eq!(tiers(target), ["1,5", "2,3", "9,1"]);
    merge(target, "4", "1,4\n", "--merge-order _load_id").succeeds();
    assert_eq!(tiers(target), ["1,4", "2,3", "9,1"]);
}

fn a_price_can_go_back_to_an_earlier_one(target: &Target) {
    target.scratch.contract(KEYED, "");
    merge(target, "z", "1,7\n", "").succeeds();
    merge(target, "prices", "2,1\n", "").succeeds();
    for tier in [10, 5, 10] {
        merge(target, "prices", &format!("1,{tier}\n"), "--restated append").succeeds();
        assert_eq!(tiers(target), [format!("1,{tier}"), "2,1".into()]);
    }
    assert_eq!(target.load("--restated append").succeeds().status(), "unchanged");
}

fn undoing_brings_back_what_was_overwritten(target: &Target) {
    target.scratch.contract(KEYED, "");
    merge(target, "a", "1,1\n2,1\n3,1\n", "").succeeds();
    merge(target, "b", "1,2\n2,2\n3,2\n4,2\n", "").succeeds();
    merge(target, "c", "3,3\n", "").succeeds();
    merge(target, "b", "2,22\n3,22\n", "--restated replace").succeeds();
    assert_eq!(tiers(target), ["1,1", "2,22", "3,3"]);
    target.run("unload", "--file drops/b.csv").succeeds();
    let rows = target.query("select id, tier, _load_id, _source_file, _source_row from t order by id");
    assert_eq!(rows, ["1,1,1,drops/a.csv,2", "2,1,1,drops/a.csv,3", "3,3,3,drops/c.csv,2"]);
}

fn undoing_brings_back_what_lost(target: &Target) {
    target.scratch.contract(KEYED, "merge_order: tier");
    merge(target, "a", "1,9\n", "").succeeds();
    merge(target, "b", "1,5\n1,4\n", "").succeeds();
    std::fs::rename(target.scratch.path("drops/b.csv"), target.scratch.path("b.csv")).unwrap();
    target.run("unload", "--file drops/a.csv").exits(DATA).says(&["drops/b.csv", "gone"]);
    assert_eq!(tiers(target), ["1,9"]);
    std::fs::rename(target.scratch.path("b.csv"), target.scratch.path("drops/b.csv")).unwrap();
    target.run("unload", "--file drops/a.csv").succeeds();
    assert_eq!(tiers(target), ["1,5"]);
}

fn undoing_is_refused_where_kept_values_depend_on_the_file(target: &Target) {
    target.scratch.contract(&format!("{KEYED}, {{name: price, type: int64, optional: true}}"), "merge_order: tier");
    merge(target, "a", "1,5\n", "").succeeds();
    target.deliver("b.csv", "id,tier,price\n1,4,40\n", "").succeeds();
    merge(target, "c", "1,6\n", "").succeeds();
    target.run("unload", "--file drops/a.csv").exits(DATA).says(&["drops/c.csv", "`price`"]);
    for name in ["c", "a"] {
        target.run("unload", &format!("--file drops/{name}.csv")).succeeds();
    }
    assert_eq!(target.query("select id, tier, price from t"), ["1,4,40"]);
}

fn a_replayed_row_keeps_its_place(target: &Target) {
    let strict = "{name: id, type: int64, key: true}, {name: tier, type: int64, check: tier < 5}";
    target.scratch.contract(strict, "rejects: {max_percent: 100}");
    merge(target, "a", "1,9\n2,9\n2,1\n3,1\n3,9\n", "").succeeds();
    merge(target, "b", "1,2\n", "").succeeds();
    target.scratch.contract(KEYED, "");
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows(), [3, 3, 0]);
    assert_eq!(tiers(target), ["1,2", "2,1", "3,9"]);
}

fn rules_see_the_merged_row(target: &Target) {
    let columns =
        format!("{KEYED}, {{name: price, type: int64, optional: true, default: 0, check: price * tier < 100}}");
    target.scratch.contract(&columns, "derive: [{name: total, sql: tier * price}]\nrejects: {max_percent: 100}");
    target.deliver("a.csv", "id,tier,price\n1,2,10\n2,1,50\n", "--mode merge").succeeds();
    assert_eq!(merge(target, "b", "1,3\n2,3\n3,3\n", "").succeeds().rows(), [3, 2, 1]);
    assert_eq!(target.query("select id, tier, price, total from t order by id"), ["1,3,10,30", "2,1,50,50", "3,3,0,0"]);
}

fn a_table_remembers_its_mode_its_key_and_its_dataset(target: &Target) {
    target.scratch.contract(KEYED, "merge_order: tier");
    merge(target, "a", "1,5\n2,5\n", "").succeeds();
    target.scratch.write("drops/b.csv", "id,tier\n1,6\n2,4\n");
    target.run("load drops", "").succeeds();
    assert_eq!(tiers(target), ["1,6", "2,5"]);

    let other = target.scratch.read("contract.yaml").replace("dataset: ", "dataset: other_");
    target.scratch.write("contract.yaml", other);
    merge(target, "c", "3,3\n", "").exits(DRIFT).says(&["other_"]);
    target.scratch.contract("{name: id, type: int64}, {name: tier, type: int64, key: true}", "");
    target.load("").exits(DRIFT).says(&["`id`", "`tier`"]);
}

//! Content that comes again: at its path, on standard input, or in a replace.

use super::{Target, on_targets};
use crate::support::DATA;

on_targets!(all [
    a_restatement_swaps_only_the_last_content,
    only_the_last_result_of_a_query_is_unchanged,
    a_replace_takes_all_its_files_and_only_once,
]);

fn a_restatement_swaps_only_the_last_content(target: &Target) {
    for (day, how) in [(1, "append"), (2, "append"), (3, "append"), (33, "replace")] {
        target.deliver("export.csv", &format!("n\n{day}\n"), &format!("--restated {how}")).succeeds();
    }
    assert_eq!(target.query("select n from t order by n"), ["1", "2", "33"]);
    target.deliver("export.csv", "n\n1\n", "").exits(DATA).says(&["--restated"]);
}

fn only_the_last_result_of_a_query_is_unchanged(target: &Target) {
    let load = |value: u32, flags: &str| {
        target.scratch.write("rows.sql", format!("select {value} as n"));
        target.run("load --query rows.sql", &format!("--json {flags}"))
    };
    let statuses = [10, 10, 5].map(|value| load(value, "").succeeds().status());
    assert_eq!(statuses, ["loaded", "unchanged", "loaded"]);
    load(10, "").exits(DATA).says(&["--duplicates"]);
    assert_eq!(load(10, "--duplicates skip").succeeds().status(), "unchanged");
    load(10, "--duplicates load").succeeds();
    assert_eq!(load(10, "--duplicates load").succeeds().status(), "unchanged");
    assert_eq!(target.query("select n from t order by n"), ["5", "10", "10"]);
}

fn a_replace_takes_all_its_files_and_only_once(target: &Target) {
    target.scratch.write("drops/north.csv", "n\n1\n");
    target.deliver("south.csv", "n\n2\n", "--mode replace").succeeds();
    assert_eq!(target.load("--mode replace").succeeds().status(), "unchanged");
    assert_eq!(target.load("--mode replace --row-hash").succeeds().status(), "loaded");

    target.scratch.write("drops/north.csv", "n\n3\n");
    let north = std::fs::File::options().write(true).open(target.scratch.path("drops/north.csv")).unwrap();
    north.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(target.load("--mode replace --min-age 1h").succeeds().status(), "unchanged");
    assert_eq!(target.query("select n from t order by n"), ["1", "2"]);
    target.load("--mode replace").succeeds();
    assert_eq!(target.query("select n from t order by n"), ["2", "3"]);
}

#[test]
fn a_merge_of_the_first_release_is_undone() {
    let target = Target::lake();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/stored/merged-1/lake");
    driftline_testing::copy_folder(std::path::Path::new(sample), &target.scratch.path("lake"));
    target.run("unload", "--load 3").succeeds();
    assert_eq!(target.query("select id, price from t order by id"), ["1,5", "2,20", "3,30"]);
}

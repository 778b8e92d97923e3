//! Rejects that were stored without codes.

use std::fs;
use std::path::Path;

use driftline_testing::{TestDatabase, copy_folder};

use crate::support::Scratch;
use crate::targets::{Target, on_targets};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/stored");

on_targets!([lake = Target::lake(), sqlite = Target::direct(TestDatabase::sqlite())][they_get_codes_and_are_replayed]);

fn they_get_codes_and_are_replayed(target: &Target) {
    let sample = Path::new(STORED).join("rejects-1");
    match target.database {
        Some(_) => target.execute(&fs::read_to_string(sample.join("warehouse.sql")).unwrap()),
        None => copy_folder(&sample.join("lake"), &target.scratch.path("lake")),
    }
    let rejects = || target.listed("rejects", "raw_line reason_code");
    assert_eq!(
        rejects(),
        [
            "2;50 check_failed",
            "3;heavy invalid_value",
            "4; missing_value",
            "1;6 not_unique",
            "5;7;spare wrong_field_count",
            "6;\"8 broken_quote",
        ]
    );

    target.scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", "rejects: {max_percent: 100}");
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows(), [6, 3, 3]);
    assert_eq!(target.query("select id, kg from t order by _source_row"), ["1,5", "2,50", "4,", "1,6", "7,9"]);
    assert_eq!(rejects(), ["3;heavy invalid_value", "5;7;spare wrong_field_count", "6;\"8 broken_quote"]);
}

/// That ledger does not say how its files were read.
#[test]
fn those_of_the_first_format_are_kept_with_a_warning() {
    let scratch = Scratch::new();
    copy_folder(&Path::new(STORED).join("format-1/customers"), &scratch.path("lake"));
    let replay = format!("rejects lake --replay --contract {STORED}/format-1/customers.yaml --json");
    let ended = scratch.run(&replay).succeeds().says(&["`driftline unload --file`"]);
    assert_eq!(ended.json()["warning_codes"][0], "not_replayable");
    assert_eq!(scratch.rejects("column_name reason_code"), ["joined invalid_value"]);
}

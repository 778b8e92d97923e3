//! The dialect's cases, which are `sqllogictest` files in `cases/`.
#![cfg(test)]

mod errors;
mod foreign;
mod generated;
mod join_order;
mod manual;
mod records;

use std::path::{Path, PathBuf};

/// `DRIFTLINE_CASES` names one file or folder to run in their place.
#[test]
fn every_case_has_its_recorded_answer() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dialect/cases");
    records::run(&std::env::var_os("DRIFTLINE_CASES").map_or(own, PathBuf::from)).check();
}

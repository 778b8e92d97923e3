//! The dialect's cases, which are `sqllogictest` files in `cases/`.

mod records;

use std::path::{Path, PathBuf};

/// `DRIFTLINE_CASES` names one file or folder to run in their place.
#[test]
fn every_case_has_its_recorded_answer() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dialect/cases");
    let chosen = std::env::var_os("DRIFTLINE_CASES").map_or(own, PathBuf::from);
    let mut files: Vec<PathBuf> = match chosen.read_dir() {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![chosen],
    };
    files.retain(|file| file.extension().is_some_and(|extension| extension == "slt"));
    files.sort();
    assert!(!files.is_empty());
    let failures: Vec<String> = files.iter().flat_map(|file| records::run_file(file)).collect();
    assert!(failures.is_empty(), "{}\n\n{} cases failed", failures.join("\n\n"), failures.len());
}

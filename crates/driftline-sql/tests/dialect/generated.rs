//! Random queries, against DuckDB's answers. `tests/generate.py` writes any number of others.

use driftline_testing::{effort, fakesnow_python};

use crate::records;

/// Enough for a file with a limit on memory, and one without.
const QUERIES: u64 = 350;
const SEED: &str = "2";
const RUN_GENERATOR: &str = "
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv.pop(1))
import generate
generate.main()
";

#[test]
fn random_queries_have_duckdbs_answers() {
    let folder = tempfile::tempdir().unwrap();
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
    let count = QUERIES * effort();
    // That is the environment which has DuckDB.
    fakesnow_python(
        RUN_GENERATOR,
        &[tests, folder.path().to_str().unwrap(), "--seed", SEED, "--queries", &count.to_string()],
    );
    let tally = records::run(folder.path());
    tally.check();
    assert!(tally.agreed as u64 > count * 9 / 10, "only {} were compared", tally.agreed);
}

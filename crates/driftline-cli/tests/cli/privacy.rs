//! What Driftline keeps in the user's home is that user's alone.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use driftline_testing::AlertSink;

use crate::support::{Scratch, numbered};

#[track_caller]
fn assert_private(scratch: &Scratch, folder: &str) {
    let files = scratch.files(folder);
    assert!(!files.is_empty(), "{folder}");
    let root = scratch.path(folder);
    for path in files.iter().flat_map(|file| file.ancestors()).filter(|path| path.starts_with(&root)) {
        let expected = if path.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, expected, "{path:?}");
    }
}

#[test]
fn the_cache_and_the_alerts_are_private() {
    let scratch = Scratch::new();
    let sink = AlertSink::start(&scratch.path("sink"));
    scratch.contract("{name: id, type: int64}", &format!("alerts: ['http://127.0.0.1:{}/']", sink.http));
    scratch.write("drops/a.csv", format!("id,tax_no\n{}", numbered("#,QQ123456C", 80_000)));
    scratch.query("select count(*) from 'drops'");
    for flags in ["", "--state state"] {
        scratch.run(&format!("check drops --contract contract.yaml {flags}")).succeeds();
    }
    for folder in [".cache/driftline", ".state/driftline", "state/alerts"] {
        assert_private(&scratch, folder);
    }
}

#[test]
fn open_folders_are_closed_by_any_command() {
    let scratch = Scratch::new();
    for file in [".cache/driftline/profiles/a.json", ".state/driftline/history", ".state/driftline/alerts/a.json"] {
        scratch.write(file, "");
        for path in scratch.path(file).ancestors().take(file.split('/').count() - 1) {
            fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { 0o755 } else { 0o644 })).unwrap();
        }
    }
    scratch.query("select 1");
    assert_private(&scratch, ".cache/driftline");
    assert_private(&scratch, ".state/driftline");
}

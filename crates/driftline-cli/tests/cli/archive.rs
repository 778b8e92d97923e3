//! `--archive` and `--source-name`.

use std::io::Write;
use std::process::Stdio;

use driftline_testing::TestDatabase;

use crate::support::{DATA, Run, Scratch, WRONG_CALL, each};

const ARCHIVE: &str = "--archive done";

/// The paths below `drops`.
fn files(scratch: &Scratch) -> Vec<String> {
    let below = |file: std::path::PathBuf| file.strip_prefix(scratch.path("drops")).unwrap().display().to_string();
    scratch.files("drops").into_iter().map(below).collect()
}

#[test]
fn a_moved_files_name_is_free_and_nothing_is_moved_over_another() {
    let scratch = Scratch::new();
    scratch.write("drops/day=1/b.csv", "id\n9\n");
    for id in 1..=3 {
        assert_eq!(scratch.deliver("a.csv", &format!("id\n{id}\n"), ARCHIVE).succeeds().status(), "loaded");
    }
    assert_eq!(scratch.stored("id"), ["1", "9", "2", "3"]);
    let files = files(&scratch);
    assert!(files.len() == 4 && files.iter().all(|file| file.starts_with("done/")), "{files:?}");
    assert_eq!(
        (scratch.read("drops/done/a.csv"), scratch.read("drops/done/day=1/b.csv")),
        ("id\n1\n".into(), "id\n9\n".into())
    );
    assert_eq!(scratch.load(ARCHIVE).succeeds().status(), "unchanged");
}

#[test]
fn content_that_comes_again_never_loads_twice_unasked() {
    let scratch = Scratch::new();
    for (name, id) in [("a.csv", 1), ("a.csv", 2), ("b.csv", 3)] {
        scratch.deliver(name, &format!("id\n{id}\n"), ARCHIVE).succeeds();
    }
    assert_eq!(scratch.deliver("a.csv", "id\n2\n", ARCHIVE).succeeds().status(), "unchanged");
    for id in [1, 3] {
        scratch.deliver("a.csv", &format!("id\n{id}\n"), ARCHIVE).exits(DATA).says(&["--duplicates"]);
        scratch.load("--archive done --duplicates skip").succeeds();
        assert!(!scratch.path("drops/a.csv").exists());
    }
    // A standing answer for restated files does not make a new file replace a moved one.
    scratch.deliver("a.csv", "id\n4\n", "--archive done --restated replace").succeeds();
    assert_eq!(scratch.stored("id"), ["1", "2", "3", "4"]);
}

#[test]
fn the_next_load_moves_what_a_killed_one_left() {
    let sqlite = TestDatabase::sqlite();
    each(["lake".into(), format!("{} --table t", sqlite.url())], |scratch, target| {
        let load = |flags: &str| scratch.run(&format!("load drops/*.csv {target} --json {flags}"));
        scratch.write("drops/a.csv", "id\n1\n");
        load("").succeeds();
        assert_eq!(load(ARCHIVE).succeeds().status(), "unchanged");
        assert_eq!(files(scratch), ["done/a.csv"]);
        assert_eq!(load(ARCHIVE).succeeds().status(), "unchanged");
        scratch.write("drops/a.csv", "id\n2\n");
        assert_eq!(load(ARCHIVE).succeeds().rows(), [1, 1, 0]);
    });
}

#[test]
fn only_what_is_committed_is_moved() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id\n1\n");
    scratch.write("drops/b.parquet", "PAR1 and no more");
    scratch.write("drops/c.csv", "");
    scratch.load(ARCHIVE).exits(DATA);
    scratch.load("--archive done --on-bad-file skip --dry-run").exits(DATA);
    assert_eq!(files(&scratch), ["a.csv", "b.parquet", "c.csv"]);
    scratch.load("--archive done --on-bad-file skip").exits(DATA);
    assert_eq!(files(&scratch), ["b.parquet", "c.csv", "done/a.csv"]);
}

#[test]
fn a_file_that_could_not_be_moved_keeps_its_name() {
    let scratch = Scratch::new();
    scratch.write("in-the-way", "");
    let ended = scratch.deliver("a.csv", "id\n1\n", "--archive ../in-the-way").succeeds();
    assert_eq!(ended.json()["warning_codes"][0], "not_archived");
    scratch.deliver("a.csv", "id\n2\n", "--archive ../in-the-way").exits(DATA).says(&["--restated"]);
}

#[test]
fn a_replaced_table_is_not_emptied_once_its_files_have_gone() {
    let scratch = Scratch::new();
    for id in ["1", "2"] {
        scratch.deliver("a.csv", &format!("id\n{id}\n"), "--archive done --mode replace").succeeds();
        assert_eq!(scratch.load("--archive done --mode replace").succeeds().status(), "unchanged");
        assert_eq!(scratch.stored("id"), [id]);
    }
}

#[test]
fn an_archive_that_makes_no_sense_is_a_wrong_call() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    for words in [
        "drops other --archive .",
        "drops other --archive ..",
        "lake other --archive done",
        "drops all.parquet --archive done",
    ] {
        scratch.run(&format!("load {words}")).exits(WRONG_CALL).says(&["--archive"]);
    }
    assert_eq!(files(&scratch), ["a.csv"]);
}

#[test]
fn standard_input_is_compared_with_the_last_under_its_name() {
    let scratch = Scratch::new();
    let pipe = |name: &str, id: u8| {
        let words = format!("load - lake --json --source-name {name}");
        let mut process = scratch.command(&words).stdin(Stdio::piped()).spawn().unwrap();
        write!(process.stdin.take().unwrap(), "id\n{id}\n").unwrap();
        Run::of(process.wait_with_output().unwrap()).succeeds().status()
    };
    let statuses = [("north", 1), ("north:east", 2), ("north", 1), ("north", 3)].map(|(name, id)| pipe(name, id));
    assert_eq!(statuses, ["loaded", "loaded", "unchanged", "loaded"]);
    assert_eq!(scratch.query("select _source_file from 'lake' order by id"), ["north", "north:east", "north"]);
}

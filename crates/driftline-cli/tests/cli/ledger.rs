//! Each file is loaded exactly once.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::support::{DATA, DRIFT, Scratch, WRONG_CALL, each};

fn set_modified(scratch: &Scratch, name: &str, time: SystemTime) {
    File::options().write(true).open(scratch.path(name)).unwrap().set_modified(time).unwrap();
}

fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000)
}

#[test]
fn a_loaded_file_is_skipped_however_its_path_is_spelled() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    let mut spellings = vec!["./drops/", "drops/a.csv", "drops/../drops/*.csv"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("drops", scratch.path("link")).unwrap();
        spellings.push("link");
    }
    for source in spellings {
        let load = scratch.run(&format!("load {source} lake --json --duplicates load")).succeeds();
        assert_eq!((load.status().as_str(), load.files()), ("unchanged", [0, 1]), "{source}");
    }
}

#[test]
fn a_touched_file_is_not_new() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    set_modified(&scratch, "drops/a.csv", long_ago());
    assert_eq!(scratch.load("").succeeds().status(), "unchanged");
    assert_eq!(scratch.load("--no-cache").succeeds().status(), "unchanged");
}

#[test]
fn new_content_is_noticed_behind_the_same_size_and_time() {
    let scratch = Scratch::new();
    for (text, code) in [("id\n1\n", 0), ("id\n2\n", DATA)] {
        scratch.write("drops/a.csv", text);
        set_modified(&scratch, "drops/a.csv", long_ago());
        scratch.load("").exits(code);
    }
}

#[test]
fn a_restated_file_waits_for_a_choice() {
    each([("replace", "2|7|8"), ("append", "1|2|7|8")], |scratch, (choice, rows)| {
        scratch.write("drops/a.csv", "id\n1\n");
        scratch.deliver("b.csv", "id\n2\n", "").succeeds();
        scratch.deliver("a.csv", "id\n7\n8\n", "").exits(DATA).says(&[
            "a.csv",
            "--restated replace",
            "--restated append",
        ]);
        scratch.load(&format!("--restated {choice}")).succeeds();
        assert_eq!(scratch.load("").succeeds().status(), "unchanged");
        assert_eq!(scratch.stored("id").join("|"), rows);
    });
}

#[test]
fn restating_finds_the_rows_that_another_spelling_loaded() {
    let scratch = Scratch::new();
    scratch.write("drops/old/a.csv", "id\n5\n");
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    scratch.write("drops/a.csv", "id\n2.5\n");
    scratch.run("load ./drops/../drops/a.csv lake --restated replace").succeeds();
    assert_eq!(scratch.stored("id"), ["5.0", "2.5"]);
}

#[test]
fn restating_leaves_a_namesake_from_another_folder_alone() {
    let scratch = Scratch::new();
    let load_from = |folder: &str, text: &str| {
        scratch.write(&format!("{folder}/a.csv"), text);
        let mut load = scratch.command("load a.csv ../lake --restated replace");
        assert!(load.current_dir(scratch.path(folder)).output().unwrap().status.success());
    };
    load_from("north", "id\n1\n");
    load_from("south", "id\n2\n");
    load_from("north", "id\n3\n");
    assert_eq!(scratch.stored("id"), ["2", "3"]);
}

#[test]
fn replacing_a_restated_file_needs_the_audit_columns() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "--no-audit").succeeds();
    scratch.write("drops/a.csv", "id\n2\n");
    scratch.load("--restated replace").exits(WRONG_CALL).says(&["audit"]);
    assert_eq!(scratch.query("select * from 'lake'"), ["1"]);
}

#[test]
fn known_content_under_a_new_path_is_skipped_or_loaded_as_asked() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id\n1\n");
    assert_eq!(
        scratch.deliver("b.csv", "id\n1\n", "--duplicates skip").succeeds().says(&["a.csv", "b.csv"]).files(),
        [1, 1]
    );
    fs::rename(scratch.path("drops/a.csv"), scratch.path("drops/moved.csv")).unwrap();
    assert_eq!(scratch.load("--duplicates skip").succeeds().says(&["a.csv", "moved.csv"]).status(), "unchanged");
    scratch.load("--duplicates load").succeeds();
    assert_eq!(scratch.stored("id"), ["1"; 3]);
}

#[test]
fn a_folder_is_taken_in_path_order_without_its_litter() {
    let scratch = Scratch::new();
    let litter =
        [".hidden.csv", ".git/a.csv", "a.csv.part", "a.filepart", "a.tmp", "_SUCCESS", "~$a.xlsx", "Thumbs.db"];
    for (id, name) in ["z.csv", "m/n.csv", "a.csv", "draft.csv"].iter().chain(&litter).enumerate() {
        scratch.write(&format!("drops/{name}"), format!("id\n{id}\n"));
    }
    assert_eq!(scratch.load("--exclude draft*").succeeds().files()[0], 3);
    assert_eq!(
        scratch.sql("select id from 'drops'", "--exclude draft* --format csv").succeeds().lines(),
        ["2", "1", "0"]
    );
}

#[test]
fn young_files_wait_and_silence_can_be_an_error() {
    let scratch = Scratch::new();
    assert_eq!(scratch.load("").succeeds().status(), "unchanged");
    scratch.load("--require-new").exits(DATA);
    scratch.deliver("a.csv", "id\n1\n", "--min-age 1d --require-new").exits(DATA);
    set_modified(&scratch, "drops/a.csv", long_ago());
    scratch.deliver("b.csv", "id\n2\n", "--min-age 1d --require-new").succeeds();
    assert_eq!(scratch.stored("id"), ["1"]);
}

#[test]
fn a_skipped_bad_file_leaves_no_trace_and_is_tried_again() {
    let cases: [(&[u8], _); 4] = [
        (b"id,kg,van\n2,heavy,V\n", DRIFT),
        (b"id,kg,van\n2,2.5,V\n3,1,V\n4,1,V,spare\n", DATA),
        (b"id,kg,van\n2,2.5,03/04/2032\n", DATA),
        (b"id,kg,van\n2,2.5,\xff\n", DATA),
    ];
    each(cases, |scratch, (bad, code)| {
        scratch.deliver("a.csv", "id,kg\n1,10\n", "").succeeds();
        scratch.write("drops/b.csv", bad);
        let load = scratch.deliver("c.csv", "id,kg\n3,30\n", "--on-bad-file skip").exits(code).says(&["b.csv"]);
        assert_eq!((load.status().as_str(), load.files()), ("refused", [1, 2]));
        assert_eq!(scratch.types("lake"), ["id int64", "kg int64"]);
        scratch.deliver("b.csv", "id,kg\n2,20\n", "").succeeds();
        assert_eq!(scratch.stored("id"), ["1", "3", "2"]);
    });
}

#[test]
fn a_dry_run_judges_everything_and_leaves_nothing() {
    let scratch = Scratch::new();
    let dry = scratch.deliver("a.csv", "id,kg\n1,10\n", "--dry-run").succeeds();
    assert_eq!((dry.status().as_str(), dry.rows()), ("passed", [1, 1, 0]));
    assert!(!scratch.path("lake").exists());
    scratch.load("").succeeds();
    let before = scratch.files("lake");
    assert_eq!(scratch.deliver("b.csv", "id,kg\n2,2.5\n", "--dry-run").succeeds().drift(), ["widened kg absorb"]);
    scratch.deliver("b.csv", "id,kg\n2,1\n3,1\n4,1,spare\n", "--dry-run").exits(DATA);
    assert_eq!(scratch.files("lake"), before);
}

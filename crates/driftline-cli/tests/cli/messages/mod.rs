//! The wording, exit codes and codes of everyday refusals, wrong calls and warnings.
//!
//! Each `.cases` file has a snapshot beside it. After a change of wording, run these tests with `INSTA_UPDATE=always` and
//! read the difference. A case is a title and its steps, and has a folder of its own:
//!
//! ```text
//! # The title
//! file NAME TEXT      writes a file; \n is a line end, and \xff that byte
//! sqlite SQL          runs in shop.db
//! given WORDS         runs the program, which must succeed
//! show WORDS          runs it, and puts what it says in the snapshot
//! ```
//!
//! Text in double quotes at the end of the words is one argument.

use std::process::Command;

use driftline_testing::python;
use serde_json::Value;

use crate::support::{Run, Scratch};

macro_rules! snapshots {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            assert_snapshot(stringify!($name), include_str!(concat!(stringify!($name), ".cases")));
        }
    )+};
}

snapshots!(files, contracts, sql, loads, copies);

fn assert_snapshot(name: &str, cases: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(".");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.add_filter(r"/[^\s:]*/driftline[A-Za-z0-9]{6}\b", "[FOLDER]");
    settings.add_filter(r"\d+\.\d\d s\)", "[TIME])");
    settings.add_filter(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  ", "[DATE AND TIME]      ");
    settings.add_filter(r"\d+\.\d kB", "[SIZE]");
    let transcripts: Vec<String> = cases.split("\n\n").map(transcript).collect();
    settings.bind(|| insta::assert_snapshot!(name, transcripts.join("\n")));
}

/// The steps are taken twice, in two folders: as a person would, and as a script would.
fn transcript(case: &str) -> String {
    let [person, script] = [Scratch::new(), Scratch::new()];
    let mut text = String::new();
    for line in case.lines() {
        match line.split_once(' ').unwrap() {
            ("#", _) => text += &format!("{line}\n"),
            ("show", words) => {
                let run = Run::of(command(&person, words).output().unwrap());
                let code = run.code();
                let ended = run.exits(code);
                text += &format!("$ driftline {words}\n--- exit {code}; {}\n", codes(&script, words, code));
                for (stream, said) in [("stdout", ended.stdout), ("stderr", ended.stderr)] {
                    if !said.is_empty() {
                        text += &format!("--- {stream}\n{said}");
                    }
                }
            }
            (step, rest) => [&person, &script].into_iter().for_each(|scratch| prepare(scratch, step, rest)),
        }
    }
    assert!(text.contains("$ driftline"), "this case shows nothing: {case}");
    text
}

fn prepare(scratch: &Scratch, step: &str, rest: &str) {
    match step {
        "file" => {
            let (name, text) = rest.split_once(' ').unwrap();
            let text = text.replace(r"\n", "\n");
            scratch.write(name, text.split(r"\xff").map(str::as_bytes).collect::<Vec<_>>().join(&0xff));
        }
        "sqlite" => {
            let script = "import sqlite3, sys\nsqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
            python(script, &[scratch.path("shop.db").to_str().unwrap(), rest]);
        }
        "given" => drop(Run::of(command(scratch, rest).output().unwrap()).succeeds()),
        _ => panic!("`{step}` is no step"),
    }
}

fn command(scratch: &Scratch, words: &str) -> Command {
    let (words, quoted) = words.split_once('"').unwrap_or((words, ""));
    let mut command = scratch.command(words);
    command.args(quoted.strip_suffix('"'));
    command
}

/// The codes on standard error, with which those of any report must agree.
fn codes(scratch: &Scratch, words: &str, code: i32) -> String {
    let mut command = command(scratch, words);
    let ended = Run::of(command.args(["--json", "--log-format", "json"]).output().unwrap()).exits(code);
    let log = ended.log();
    let at_level = |level: &str| -> Vec<&str> {
        let lines = log.iter().filter(|line| line["level"] == level);
        lines.map(|line| line["code"].as_str().unwrap_or_else(|| panic!("no code in {line}"))).collect()
    };
    let errors = at_level("ERROR");
    let warnings = at_level("WARN");
    assert_eq!(errors.is_empty(), code == 0, "{ended:?}");

    if ["load ", "check ", "copy ", "unload "].iter().any(|name| words.starts_with(name)) || words.contains("--replay")
    {
        let report = ended.json();
        assert_eq!(report["error_code"].as_str(), errors.last().copied(), "{ended:?}");
        let parts = [&report].into_iter().chain(report["tables"].as_array().into_iter().flatten());
        let reported: Vec<Value> = parts.flat_map(|part| part["warning_codes"].as_array().unwrap().clone()).collect();
        assert_eq!(reported, warnings, "{ended:?}");
    }
    format!("errors: [{}]; warnings: [{}]", errors.join(", "), warnings.join(", "))
}

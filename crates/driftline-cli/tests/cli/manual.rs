//! The manual's commands run as written.

use std::path::Path;
use std::process::Command;

use crate::support::{Run, Scratch, each};

/// Without the times that a load reports.
fn steady(line: &str) -> String {
    let words =
        line.split_whitespace().filter(|word| !word.contains(['.', '-', ':']) || word.contains(char::is_alphabetic));
    words.collect::<Vec<_>>().join(" ")
}

/// Runs each `sh` block, and looks in its output for the lines of a `text` block that follows.
#[test]
fn the_walk_through_does_what_it_says() {
    let (scratch, mut printed, mut compared) = (Scratch::new(), String::new(), 0);
    let program = Path::new(env!("CARGO_BIN_EXE_driftline")).parent().unwrap();
    for block in include_str!("../../../../docs/walk-through.md").split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => {
                let mut shell = Command::new("bash");
                shell.args(["-c", &format!("exec 2>&1\n{script}\ntrue")]).current_dir(scratch.path(""));
                shell.env("PATH", format!("{}:/usr/bin:/bin", program.display())).env("HOME", scratch.path(".home"));
                printed = Run::of(shell.output().unwrap()).succeeds().stdout;
            }
            (_, expected) => {
                for line in expected.lines() {
                    assert!(printed.lines().any(|it| steady(it) == steady(line)), "`{line}` is not in:\n{printed}");
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 10);
}

/// Each `sql` block prints the `text` block that follows it.
#[test]
fn the_guide_to_sql_shows_what_its_queries_give() {
    let scratch = Scratch::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/shop").read_dir().unwrap() {
        let entry = entry.unwrap();
        scratch.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    let blocks: Vec<&str> = include_str!("../../../../docs/sql.md").split("```").skip(1).step_by(2).collect();
    let examples: Vec<_> = blocks
        .windows(2)
        .filter_map(|pair| pair[0].strip_prefix("sql\n").zip(pair[1].strip_prefix("text\n")))
        .collect();
    assert!(examples.len() > 5);
    for (query, expected) in examples {
        let printed = scratch.command("sql").arg(query.trim()).output().unwrap();
        assert_eq!(String::from_utf8([printed.stdout, printed.stderr].concat()).unwrap(), expected);
    }
}

/// Each file's comments give the commands that prepare it after `$`, and its answer after `>`.
#[test]
fn the_worked_queries_give_their_answers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let queries: Vec<_> = std::fs::read_dir(root.join("queries")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(queries.len() >= 5);
    each(queries, |scratch, query| {
        assert!(
            Command::new("cp")
                .arg("-R")
                .args([root.join("testdata"), root.join("queries"), scratch.path("")])
                .status()
                .unwrap()
                .success()
        );
        let text = std::fs::read_to_string(query).unwrap();
        let after = |mark: &'static str| text.lines().filter_map(move |line| line.strip_prefix(mark));
        let last = after("-- $ driftline ").map(|words| scratch.run(words).succeeds()).reduce(|_, next| next);
        assert_eq!(last.unwrap().stdout.lines().collect::<Vec<_>>(), after("-- > ").collect::<Vec<_>>());
    });
}

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    let scratch = Scratch::new();
    scratch.run("man pages").succeeds();
    let completions = scratch.run("completions bash").succeeds().stdout;
    let pages = scratch.files("pages");
    assert!(pages.len() > 15);
    for page in pages {
        let words = page.file_stem().unwrap().to_str().unwrap().trim_start_matches("driftline").replace('-', " ");
        assert!(scratch.run(&format!("{words} --help")).succeeds().stdout.contains("Example"), "{words}");
        assert!(words.split_whitespace().all(|word| completions.contains(word)));
    }
}

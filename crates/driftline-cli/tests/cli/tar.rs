//! Archives that the `tar` program wrote.

use std::fs;
use std::process::Command;

use crate::support::{DATA, Scratch, each, numbered};

fn tar(scratch: &Scratch, words: &str) {
    assert!(Command::new("tar").args(words.split(' ')).current_dir(scratch.path("")).status().unwrap().success());
}

fn members(scratch: &Scratch) {
    scratch.write("in/b.csv", "id\n2\n");
    scratch.write(&format!("in/{}/a.jsonl", "long".repeat(40)), "{\"id\": 1}\n");
    scratch.write("in/README.md", "id\n4\n");
    scratch.write("in/._b.csv", "id\n8\n");
}

#[test]
fn each_kind_gives_its_data_and_loads_once() {
    each(["gnu -cf drops/a.tar", "pax -czf drops/a.tar.gz", "gnu -czf drops/a.tgz"], |scratch, words| {
        members(scratch);
        tar(scratch, &format!("--format {words} in"));
        assert_eq!(scratch.load("").succeeds().says(&["README.md"]).rows(), [2, 2, 0]);
        assert_eq!(scratch.query("select id from 'lake' where _source_file like 'drops/a.t%/in/b.csv'"), ["2"]);
        // Its members' order and times make no difference.
        tar(scratch, &format!("--mtime 2031-01-01 --sort name --format {words} in"));
        assert_eq!(scratch.load("").succeeds().status(), "unchanged");
    });
}

#[test]
fn one_that_is_cut_off_doubled_or_ambiguous_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id\n{}", numbered("#", 200)));
    scratch.write("b.csv", "id\n2\n");
    tar(&scratch, "--format gnu -cf whole.tar a.csv b.csv");
    let whole = fs::read(scratch.path("whole.tar")).unwrap();
    for length in [300, 512, 900, 1536, 1600, 2048, 2560] {
        scratch.write("drops/a.tar", &whole[..length]);
        scratch.load("").exits(DATA).says(&["cut off"]);
    }
    scratch.write("drops/a.tar", whole.repeat(2));
    scratch.load("").exits(DATA).says(&["more follows"]);
    tar(&scratch, "--hard-dereference -cf drops/a.tar b.csv b.csv");
    scratch.load("").exits(DATA).says(&["same name"]);
}

#[test]
fn text_that_has_its_mark_is_text() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", format!("word\n{}mustard\n", "x".repeat(251)));
    assert_eq!(scratch.load("").succeeds().rows(), [1, 1, 0]);
}

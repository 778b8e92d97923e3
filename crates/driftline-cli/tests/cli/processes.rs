//! Commands that are interrupted.
#![cfg(unix)]

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Run, Scratch, each, numbered, signal, wait_until};

#[test]
fn ctrl_c_leaves_the_target_as_it_was() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    let mut loader = scratch.command("load - lake").stdin(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the load has begun; the pipe stays open, so it cannot end.
    let mut input = loader.stdin.take().unwrap();
    input.write_all(format!("id\n{}", numbered("#", 300_000)).as_bytes()).unwrap();
    signal(&loader, "INT");
    // Only so that a loader that ignores the signal fails the test and does not hang it.
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(30));
        drop(input);
    });
    Run::of(loader.wait_with_output().unwrap()).exits(130);
    assert_eq!(scratch.stored("id"), ["1"]);
}

#[test]
fn a_load_stopped_while_writing_commits_nothing() {
    each(["INT", "KILL"], |scratch, name| {
        scratch.deliver("a.csv", "id,shop\n0,0\n", "--partition-by shop").succeeds();
        // A file for each row leaves time for a signal between the first and the last.
        scratch.write("drops/b.csv", format!("id,shop\n{}", numbered("#.5,#", 1000)));
        let data_files =
            || scratch.files("lake").iter().filter(|path| path.to_str().unwrap().contains("shop=")).count();
        let mut loader = scratch.command("load drops lake").spawn().unwrap();
        wait_until(&mut loader, || data_files() > 3);
        signal(&loader, name);
        let output = loader.wait_with_output().unwrap();
        if name == "KILL" {
            assert_eq!(output.status.signal(), Some(9));
        } else {
            Run::of(output).exits(130);
            assert_eq!(data_files(), 1, "it removes what it wrote");
        }
        assert_eq!(scratch.stored("id"), ["0"]);
        scratch.load("").succeeds();
        assert_eq!(scratch.query("select count(distinct id), count(*) from 'lake'"), ["1001,1001"]);
    });
}

/// Most of such a script's time is spent outside the engine's operations.
#[test]
fn a_signal_stops_a_script_of_short_statements() {
    let scratch = Scratch::new();
    let views = numbered("create or replace view v as select #;", 20_000);
    scratch.write("script.sql", format!("select 1; {views} copy v to 'last.csv'"));
    let mut script = scratch.command("sql -f script.sql").spawn().unwrap();
    script.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(&script, "TERM");
    Run::of(script.wait_with_output().unwrap()).exits(143).says(&["interrupted"]);
    assert!(!scratch.path("last.csv").exists());
}

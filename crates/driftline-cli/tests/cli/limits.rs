//! Each stated limit, from both sides, under a cap on memory and on processor time.

use std::process::Command;

use crate::support::{DATA, Run, Scratch, each};

#[track_caller]
fn load_capped(scratch: &Scratch, name: &str, content: impl AsRef<[u8]>) -> Run {
    scratch.write(name, content);
    let load = scratch.command("load --threads 2");
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 1048576 && ulimit -t 120 && exec "$@" "#, "sh"]).arg(load.get_program());
    shell.args(load.get_args()).args([name, &format!("{name}.lake")]).current_dir(scratch.path(""));
    shell.envs(load.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // The allocator would set aside more than the cap at its start.
    Run::of(shell.env("MIMALLOC_ARENA_RESERVE", "32MiB").output().unwrap())
}

fn columns(count: usize) -> String {
    let line = |prefix: &str| (0..count).map(|column| format!("{prefix}{column}")).collect::<Vec<_>>().join(",");
    format!("{}\n{}\n", line("c"), line(""))
}

fn keys(count: usize) -> String {
    (0..count).map(|key| format!("{{\"c{key}\": 1}}\n")).collect()
}

fn members(count: usize) -> String {
    format!("{{{}}}\n", (0..count).map(|key| format!("\"c{key}\": 1")).collect::<Vec<_>>().join(", "))
}

fn levels(count: usize) -> String {
    format!("{}1{}\n", "{\"a\": ".repeat(count), "}".repeat(count))
}

fn field_of(mebibytes: usize) -> String {
    format!("id,note\n1,{}\n", "x".repeat(mebibytes << 20))
}

fn member_of(mebibytes: usize) -> String {
    format!("{{\"note\": \"{}\"}}\n", "x".repeat(mebibytes << 20))
}

#[test]
fn input_just_within_a_limit_loads_and_input_past_it_is_refused_by_name() {
    type Maker = fn(usize) -> String;
    let limits: [(&str, Maker, usize, &[usize], &str); 6] = [
        ("csv", columns, 10_000, &[10_001, 1_000_000], "10000"),
        ("jsonl", keys, 1000, &[10_001, 1_000_000], "10000"),
        ("jsonl", members, 10_000, &[10_001, 1_000_000], "10000"),
        ("jsonl", levels, 40, &[102, 1_000_000], "100 levels"),
        ("csv", field_of, 31, &[33], "32 MiB"),
        ("jsonl", member_of, 31, &[33], "32 MiB"),
    ];
    each(limits, |scratch, (format, make, within, past, limit)| {
        load_capped(scratch, &format!("within.{format}"), make(within)).succeeds();
        for size in past {
            let name = format!("past.{format}");
            load_capped(scratch, &name, make(*size)).exits(DATA).says(&[&name, "limit", limit]);
        }
    });
}

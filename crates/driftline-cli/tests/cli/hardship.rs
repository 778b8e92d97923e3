//! Signals, long SQL, a temporary folder that cannot be used, and syncs that fail.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::support::{DATA, Run, Scratch, WRONG_CALL, each, numbered, signal};

/// The program, run by another.
fn under(wrapper: &[&str], scratch: &Scratch, words: &str) -> Command {
    let program = scratch.command(words);
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(program.get_program()).args(program.get_args()).current_dir(scratch.path(""));
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Writes more than a pipe holds, so the load has begun. It cannot end while the pipe is open.
fn begun(mut load: Command) -> Child {
    let mut loader = load.stdin(Stdio::piped()).spawn().unwrap();
    loader.stdin.as_mut().unwrap().write_all(format!("id\n{}", numbered("#", 50_000)).as_bytes()).unwrap();
    loader
}

#[test]
fn each_signal_stops_a_load_with_its_code_and_a_report() {
    each([("INT", 130), ("TERM", 143), ("HUP", 129)], |scratch, (name, code)| {
        let mut loader = begun(under(&["env", "--default-signal"], scratch, "load - lake --json"));
        let _open = loader.stdin.take();
        signal(&loader, name);
        assert_eq!(Run::of(loader.wait_with_output().unwrap()).exits(code).status(), "failed");
        assert!(scratch.files("lake").is_empty());
    });
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let scratch = Scratch::new();
    let loader = begun(under(&["nohup"], &scratch, "load - lake --json"));
    signal(&loader, "HUP");
    assert_eq!(Run::of(loader.wait_with_output().unwrap()).succeeds().rows()[1], 50_000);
}

#[test]
fn a_signal_ends_the_wait_for_a_silent_server() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id\n1\n");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let words = format!("load drops postgres://nobody@{}/none --table t --json", server.local_addr().unwrap());
    let loader = scratch.command(&words).spawn().unwrap();
    let _connection = server.accept().unwrap();
    signal(&loader, "TERM");
    assert_eq!(Run::of(loader.wait_with_output().unwrap()).exits(143).status(), "failed");
}

#[test]
fn a_signal_ends_a_query_whose_reader_has_stalled() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", format!("id\n{}", numbered("#", 100_000)));
    let mut query = scratch.command("sql --format csv").arg("select * from 'drops'").spawn().unwrap();
    let mut output = query.stdout.take().unwrap();
    output.read_exact(&mut [0; 100]).unwrap();
    signal(&query, "TERM");
    assert_eq!(query.wait().unwrap().code(), Some(143));
}

fn chain(term: &str, joint: &str, count: usize) -> String {
    numbered(term, count).lines().collect::<Vec<_>>().join(joint)
}

/// Each is the one before it, twice.
fn doubling_aliases(count: usize) -> String {
    (1..=count).map(|number| format!("a{0} + a{0} as a{number}", number - 1)).collect::<Vec<_>>().join(", ")
}

fn run_long(scratch: &Scratch, query: &str) -> Run {
    scratch.write("drops/a.csv", "n\n3\n-3\n");
    scratch.write("long.sql", query);
    scratch.run("sql -f long.sql --format csv --source t=drops")
}

#[test]
fn long_sql_within_the_limits_is_answered() {
    let scratch = Scratch::new();
    for (query, answer) in [
        (format!("select n from t where {}", chain("n = #", " or ", 3000)), "3"),
        (format!("select n from t where {} or n is distinct from 3 or n = 0", chain("n = 10#", " or ", 99)), "-3"),
        (format!("select {} as s from t where n = 3", chain("n", " + ", 1000)), "3000"),
        (format!("select n from t where {}", chain("n <> 3#", " and ", 2000) + " and n > 0"), "3"),
        (format!("select n{} from t where n = 3", "::text::int".repeat(490)), "3"),
        (format!("select max(n) from {}t{}", "(select n + 1 as n from ".repeat(99), ")".repeat(99)), "102"),
        (format!("select count(*) from ({})", chain("select #", " union all ", 990)), "990"),
        (format!("select a40 from (select n as a0, {} from t) where a0 = 3", doubling_aliases(40)), "3298534883328"),
        ("select n - 1 - n - 4 + 10 + n * n * 2 from t where n = 3".into(), "23"),
        (format!("select case {} end from t where n = 3", chain("when n = # then -#", " ", 1000)), "-3"),
        (format!("select count(*) from (values {})", chain("(-#, null)", ", ", 100)), "100"),
    ] {
        assert_eq!(run_long(&scratch, &query).succeeds().lines(), [answer]);
    }
}

#[test]
fn sql_past_a_limit_is_a_wrong_call() {
    let scratch = Scratch::new();
    for (query, limit) in [
        (format!("select 1 from {}t{}", "(from ".repeat(101), ")".repeat(101)), "100"),
        (format!("select {} from t", chain("n", " + ", 1002)), "1000"),
        (format!("select n{} from t", "::int".repeat(5000)), "1000"),
        (chain("select #, 1", " union all ", 1001), "1000"),
        (format!("select 1 from {}", chain("t as t#", ", ", 1001)), "1000"),
        (format!("select {}1{}", "(".repeat(5000), ")".repeat(5000)), "1000"),
        (format!("select {}1{}", "case when true then ".repeat(2000), " end".repeat(2000)), "1000"),
    ] {
        run_long(&scratch, &query).exits(WRONG_CALL).says(&[&format!("limit of {limit}")]);
    }
}

#[test]
fn a_contracts_sql_has_the_same_limits() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "n\n3\n");
    scratch.contract(&format!("{{name: n, type: int64, check: '{} > 0'}}", chain("n", " + ", 5000)), "");
    scratch.load("").exits(WRONG_CALL).says(&["contract.yaml", "limit of 1000"]);
    scratch.contract(&format!("{{name: n, type: int64, check: '{}'}}", chain("n = #", " or ", 2000)), "");
    assert_eq!(scratch.load("").succeeds().rows(), [1, 1, 0]);
}

#[test]
fn a_temporary_folder_that_is_full_or_missing_is_named() {
    let full = r#"mkdir -p temp && mount -t tmpfs -o size=4k tmpfs temp && exec "$@" "#;
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id,note\n{}", numbered("#,a note of some length for row #", 100_000)));
    scratch.write("sheet.sql", "select * from 'a.csv' limit 2000");
    scratch.write("sort.sql", "select * from 'a.csv' order by note");
    for wrapper in [&["env"][..], &["unshare", "--map-root-user", "--mount", "sh", "-c", full, "sh"]] {
        for words in ["sql -f sheet.sql -o out.xlsx", "sql -f sort.sql -o out.csv --memory-limit 4MB", "load - lake"] {
            let mut command = under(wrapper, &scratch, words);
            command.env("TMPDIR", "temp").stdin(std::fs::File::open(scratch.path("a.csv")).unwrap());
            Run::of(command.output().unwrap()).exits(1).says(&["TMPDIR"]);
        }
    }
    assert!(["out.xlsx", "out.csv", "lake"].iter().all(|name| !scratch.path(name).exists()));
}

/// Each with the name of its rejects.
const PLAIN_TARGETS: [(&str, &str); 2] =
    [("out --format parquet", "out.rejects.jsonl"), ("out.parquet", "out.parquet.rejects.jsonl")];

/// `a.csv` and `b.csv` have a reject each, and `c.csv` has none.
fn write_three(scratch: &Scratch) {
    for name in ["a", "b", "c"] {
        let reject = if name == "c" { String::new() } else { format!("{name},1,surplus\n") };
        scratch.write(&format!("{name}.csv"), format!("file,n\n{}{reject}", numbered(&format!("{name},#"), 200)));
    }
}

#[track_caller]
fn assert_rejects_match_rows(scratch: &Scratch, (target, rejects): (&str, &str)) {
    let place = target.split(' ').next().unwrap();
    let [file] = scratch.query(&format!("select distinct file from '{place}'")).try_into().unwrap();
    let kept = std::fs::read_to_string(scratch.path(rejects)).ok();
    assert_eq!(kept.map(|kept| kept.contains(&format!("{file},1,surplus"))), (file != "c").then_some(true), "{file}");
}

#[test]
fn racing_loads_leave_the_rejects_of_the_rows() {
    each(PLAIN_TARGETS, |scratch, target| {
        write_three(scratch);
        for _ in 0..8 * driftline_testing::effort() {
            let start = |name| scratch.command(&format!("load {name}.csv {}", target.0)).spawn().unwrap();
            let ended = ["a", "b", "c"].map(start).map(|load| Run::of(load.wait_with_output().unwrap()).code());
            assert!(ended.contains(&0) && ended.iter().all(|code| *code <= 1), "{ended:?}");
            assert_rejects_match_rows(scratch, target);
        }
    });
}

#[test]
fn a_refused_load_leaves_the_rejects_of_the_rows() {
    each(PLAIN_TARGETS, |scratch, target| {
        write_three(scratch);
        let listed = || scratch.run(&format!("rejects {} --format csv", target.1.replace(".rejects.jsonl", "")));
        scratch.run(&format!("load a.csv {}", target.0)).succeeds();
        scratch.run(&format!("load b.csv {} --max-reject-percent 0", target.0)).exits(DATA);
        assert_rejects_match_rows(scratch, target);
        assert_eq!(listed().succeeds().lines().len(), 2);
        scratch.run(&format!("load c.csv {}", target.0)).succeeds();
        assert_eq!(listed().succeeds().lines().len(), 0);
    });
}

#[test]
fn a_failed_sync_of_the_log_is_no_success() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    scratch.write("drops/b.csv", "id\n2\n");
    let log = scratch.path("lake/_delta_log").display().to_string();
    let strace = ["strace", "-f", "-o", "trace", "-P", &log, "-e", "trace=fsync", "-e", "inject=fsync:error=EIO"];
    let load = Run::of(under(&strace, &scratch, "load drops lake").output().unwrap());
    load.exits(1).says(&["Input/output error", "may have landed"]);
    scratch.load("").succeeds();
    assert_eq!(scratch.stored("id"), ["1", "2"]);
}

#[test]
fn a_failed_sync_leaves_the_rejects_of_the_rows() {
    let cases = PLAIN_TARGETS.into_iter().flat_map(|target| ["b", "c"].map(|name| (target, name)));
    each(cases, |scratch, (target, name)| {
        write_three(scratch);
        // This sync and all later ones of its thread fail.
        let mut failures = 0;
        for first in 1.. {
            scratch.run(&format!("load a.csv {}", target.0)).succeeds();
            let fault = format!("inject=fsync:error=EIO:when={first}+");
            let strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=fsync", "-e", &fault];
            let load = under(&strace, scratch, &format!("load {name}.csv {}", target.0)).output().unwrap();
            let load = Run::of(load);
            assert_rejects_match_rows(scratch, target);
            if !scratch.read("trace").contains("INJECTED") {
                load.succeeds();
                break;
            }
            if load.code() != 0 {
                load.exits(1).says(&["Input/output error"]);
                failures += 1;
            }
        }
        assert!(failures > 0, "no failed sync failed the load");
    });
}

#[test]
fn small_files_with_columns_of_their_own_keep_their_rows_apart() {
    let scratch = Scratch::new();
    let rows_in = |file: usize| if file % 7 == 3 { 300 } else { 1 + file % 3 };
    for file in 0..20 {
        let rows = numbered(&format!("#,{file}"), rows_in(file));
        scratch.write(&format!("drops/{file:02}.csv"), format!("n,own_{}\n{rows}", file % 5));
    }
    let expected = (0..20).flat_map(|file| {
        let own = (0..5).map(|column| if column == file % 5 { file.to_string() } else { String::new() });
        let own = own.collect::<Vec<_>>().join(",");
        (1..=rows_in(file)).map(move |n| format!("drops/{file:02}.csv,{},{n},{own}", n + 1))
    });
    let expected: Vec<String> = expected.collect();
    let columns = "_source_file, _source_row, n, own_0, own_1, own_2, own_3, own_4";
    assert_eq!(
        scratch
            .sql(&format!("select {columns} from 'drops'"), "--format csv --drift renamed=absorb")
            .succeeds()
            .lines(),
        expected
    );
    scratch.load("--drift renamed=absorb").succeeds();
    assert_eq!(scratch.stored(columns), expected);
}

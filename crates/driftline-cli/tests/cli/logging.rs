//! `-v`, `DRIFTLINE_LOG` and `--log-format json`.

use driftline_testing::{Bucket, TestDatabase, on_terminal};

use crate::support::{DATA, Ended, Run, Scratch, WRONG_CALL, fields, numbered};

fn with_a_file() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,fee\n1,£2.50\n");
    scratch
}

#[track_caller]
fn filtered(scratch: &Scratch, filter: &str, words: &str) -> Run {
    Run::of(scratch.command(words).env("DRIFTLINE_LOG", filter).output().unwrap())
}

/// The level and the crate of each kind of event, leaving out the program's own messages.
fn events(ended: &Ended) -> Vec<String> {
    let log = ended.log();
    let crate_of = |line: &serde_json::Value| Some(line["target"].as_str()?.split("::").next()?.to_owned());
    let mut kinds: Vec<_> =
        log.iter().filter_map(|it| Some(format!("{} {}", fields(it, "level"), crate_of(it)?))).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}

#[test]
fn the_log_is_off_until_it_is_asked_for() {
    let scratch = with_a_file();
    assert_eq!(scratch.run("load drops silent --quiet").succeeds().stderr, "");
    let logged = scratch.run("load drops lake --quiet --json -v").succeeds().says(&[" INFO load"]);
    assert!(!logged.stderr.contains("DEBUG") && !logged.stderr.contains('\x1b'), "{logged:?}");
    assert_eq!(logged.rows(), [1, 1, 0]);
}

#[test]
fn only_a_filter_lets_other_libraries_log() {
    let scratch = with_a_file();
    let load = "load drops lake --mode replace --log-format json";
    let own = events(&scratch.run(&format!("{load} -vv")).succeeds());
    assert!(own.iter().any(|kind| kind.starts_with("DEBUG")), "{own:?}");
    assert!(own.iter().all(|kind| kind.contains(" driftline")), "{own:?}");

    let all = events(&filtered(&scratch, "debug", load).succeeds());
    assert!(all.iter().any(|kind| !kind.contains(" driftline")), "{all:?}");
    assert_eq!(events(&filtered(&scratch, "driftline::=info", load).succeeds()), ["INFO driftline"]);
    filtered(&scratch, "driftline=loud", load).exits(WRONG_CALL).says(&["DRIFTLINE_LOG"]);
}

#[test]
fn in_json_every_line_is_an_object_whatever_the_filter() {
    let scratch = with_a_file();
    let loaded = scratch.run("load drops lake -v --log-format json").succeeds().log();
    assert!(loaded.iter().all(|line| ["timestamp", "level", "message"].iter().all(|key| line[key].is_string())));
    assert!(loaded.iter().any(|line| line["spans"][0]["name"] == "load"), "{loaded:?}");
    assert!(loaded.iter().any(|line| fields(line, "level code") == "WARN values_assumed"), "{loaded:?}");

    scratch.write("drops/b\u{9b}.csv", b"id,fee\n2,\xff\n");
    let refused = filtered(&scratch, "off", "schema drops/b\u{9b}.csv --log-format json").exits(DATA);
    let error = refused.log().pop().unwrap();
    assert!(error["level"] == "ERROR" && error["code"].is_string(), "{error}");
    assert!(fields(&error, "message").contains("b\u{9b}.csv") && !refused.stderr.contains('\u{9b}'), "{refused:?}");
    assert!(refused.stderr.contains("--encoding"), "{refused:?}");

    let told = scratch.run("schema drops/a.csv --html page.html --log-format json").succeeds().log();
    assert_eq!(fields(told.last().unwrap(), "level message"), "INFO The report is in page.html");
    let unparsed = scratch.run("load --log-format=json --tabel").exits(WRONG_CALL).log();
    assert_eq!(fields(&unparsed[0], "level code"), "ERROR invalid_option");
}

#[test]
fn no_password_reaches_the_log() {
    const PASSWORD: &str = "s3cret-word";
    let bucket = Bucket::s3();
    for database in [TestDatabase::postgres(), TestDatabase::mariadb()] {
        let scratch = with_a_file();
        let user = database.user(PASSWORD);
        let is_postgres = database.url().starts_with("postgres");
        let everything = if is_postgres { "schema public".into() } else { format!("{}.*", database.name()) };
        database.execute(&format!("grant all on {everything} to {user}"));
        let url = database.url_as(&user, PASSWORD);
        let wrong = database.url_as(&user, "not-the-s3cret");
        let login = database.odbc().replace("Uid=postgres", "").replace("Uid=root", "");
        let odbc = format!("{login};Uid={user};Pwd={PASSWORD}");
        let lake = format!("{}/{}", bucket.url(), database.name());
        let query = format!("select id from '{url}'.t");
        let calls: [(&[&str], i32); 6] = [
            (&["load", "drops", &url, "--table", "t"], 0),
            (&["load", "drops", &odbc, "--table", "u"], 0),
            (&["load", &url, "lake", "--table", "t"], 0),
            (&["copy", &url, &lake, "--tables", "t"], 0),
            (&["load", "twin", "--query", &query], 0),
            (&["copy", &wrong, "other"], 1),
        ];
        for (words, code) in calls {
            let mut command = scratch.command("-vv");
            let ended = Run::of(command.args(words).envs(bucket.environment()).output().unwrap()).exits(code);
            assert!(code != 0 || ended.stderr.contains(" INFO "), "{ended:?}");
            assert!(!ended.stderr.contains("s3cret") && !ended.stderr.contains("testsecret"), "{ended:?}");
        }
    }
}

#[test]
fn the_progress_bar_leaves_no_trace_among_the_logs_lines() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id,shop\n{}", numbered("#,#", 400)));
    // A folder for each row takes a while.
    let load = |flags: &str| scratch.command(&format!("load a.csv lake --mode replace --partition-by shop -v {flags}"));
    let on_screen = |flags: &str| on_terminal(&load(flags), 400, &[("", r"Load \d: .*s\)")]).remove(0);

    let screen = on_screen("");
    let (_, after_the_bar) = screen.raw.split_once(" left").expect("the bar is drawn");
    assert!(after_the_bar.contains(" INFO "), "{after_the_bar}");
    let is_whole = |line: &str| line.starts_with("Load 1") || (line.starts_with("20") && !line.ends_with(" left"));
    assert!(screen.text.lines().all(is_whole), "{}", screen.text);

    std::fs::remove_dir_all(scratch.path("lake")).unwrap();
    assert!(!on_screen("--log-format json").raw.contains('\x1b'));
    assert!(!Run::of(load("").output().unwrap()).succeeds().stderr.contains(['\r', '\x1b']));
}

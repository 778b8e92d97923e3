//! Alerts that meet redirects, outages and bad recipients, and those that tell of failures.

use std::fs;

use driftline_testing::{AlertSink, TestDatabase, certificates};

use crate::support::{Run, Scratch, WRONG_CALL, each};

const COLUMNS: &str = "{name: id, type: int64}";
const DRIFTED: &str = "id,depot\n1,x\n";
const LOAD: &str = "load drops lake --contract contract.yaml";
const UNSENT: &str = "could not be sent";

/// With a contract whose alerts may name `{http}` and `{https}`.
fn start(scratch: &Scratch, alerts: &str) -> AlertSink {
    let sink = AlertSink::start(&scratch.path("sink"));
    scratch.contract(COLUMNS, &format!("alerts: [{}]", at(&sink, alerts)));
    scratch.write("drops/a.csv", DRIFTED);
    sink
}

fn at(sink: &AlertSink, text: &str) -> String {
    let text = text.replace("{http}", &format!("http://localhost:{}", sink.http));
    text.replace("{https}", &format!("https://localhost:{}", sink.https))
}

fn run(scratch: &Scratch, words: &str, smtp_url: &str) -> Run {
    let mut command = scratch.command(words);
    command.env("DRIFTLINE_SMTP_URL", smtp_url).env("SSL_CERT_FILE", certificates().join("ca.crt"));
    Run::of(command.output().unwrap())
}

fn texts(sink: &AlertSink) -> Vec<String> {
    sink.take().iter().map(|sent| sent["text"].as_str().unwrap_or_else(|| panic!("{sent}")).to_owned()).collect()
}

#[track_caller]
fn told_once(sink: &AlertSink, words: &[&str]) -> String {
    let [text] = <[String; 1]>::try_from(texts(sink)).unwrap();
    assert!(words.iter().all(|word| text.contains(word)), "{words:?}: {text}");
    text
}

#[test]
fn an_alert_is_posted_again_where_it_is_redirected() {
    let hooks = ["{http}/301?/hook", "{http}/302?{https}/hook", "{https}/303?/hook", "{https}/308?/307?/hook"];
    each(hooks, |scratch, hook| {
        let sink = start(scratch, &format!("'{hook}'"));
        assert!(!run(scratch, LOAD, "").succeeds().stderr.contains(UNSENT));
        told_once(&sink, &["`depot`"]);
    });
}

#[test]
fn an_alert_follows_no_redirect_to_plain_http() {
    let scratch = Scratch::new();
    let sink = start(&scratch, "'{https}/307?{http}/hook'");
    run(&scratch, LOAD, "").succeeds().says(&[UNSENT, "plain HTTP"]);
    assert!(sink.take().is_empty());

    scratch.contract(COLUMNS, &at(&sink, "alerts: ['{https}/hook']"));
    run(&scratch, LOAD, "").succeeds();
    told_once(&sink, &["`depot`"]);
}

#[test]
fn one_failure_is_tried_again_at_once() {
    let scratch = Scratch::new();
    let sink = start(&scratch, "'{http}/flaky'");
    assert!(!scratch.run(LOAD).succeeds().stderr.contains(UNSENT));
    told_once(&sink, &["`depot`"]);
}

#[test]
fn what_was_not_sent_is_owed_even_by_a_run_with_nothing_new() {
    let scratch = Scratch::new();
    let sink = start(&scratch, "'{http}/hook'");
    scratch.write("sink.down", "");
    for _ in 0..2 {
        scratch.run(LOAD).succeeds().says(&[UNSENT]);
    }
    fs::remove_file(scratch.path("sink.down")).unwrap();
    assert_eq!(scratch.load("").succeeds().status(), "unchanged");
    told_once(&sink, &["drift absorbed", "`depot`"]);
    scratch.run(LOAD).succeeds();
    assert!(sink.take().is_empty());
}

#[test]
fn a_bad_recipient_holds_back_no_other() {
    let scratch = Scratch::new();
    let sink = start(&scratch, "'mailto:gone@example.com,depot@example.com'");
    let url = format!("smtp://127.0.0.1:{}", sink.smtp);
    for expected in [vec![r#"["depot@example.com"]"#], vec![]] {
        run(&scratch, LOAD, &url).succeeds().says(&["gone@example.com could not be sent"]);
        assert_eq!(sink.take().iter().map(|mail| mail["to"].to_string()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn no_spelling_of_the_url_sends_a_password_in_the_clear() {
    each(["starttls=true", "timeout=5", "tls=opportunistic", "TLS=required"], |scratch, query| {
        let sink = start(scratch, "'mailto:depot@example.com'");
        let url = |port: u16| format!("smtp://robot:letmein@localhost:{port}?{query}");
        run(scratch, LOAD, &url(sink.smtp)).succeeds().says(&[UNSENT]);
        assert!(sink.take().is_empty());
        run(scratch, LOAD, &url(sink.starttls)).succeeds();
        assert_eq!(sink.take()[0]["tls"], true);
    });
}

#[test]
fn a_failure_is_told_once_and_again_if_it_comes_back() {
    each(["load day lake", "check day"], |scratch, words| {
        let sink = start(scratch, "'{http}/hook'");
        let words = format!("{words} --contract contract.yaml");
        for _ in 0..2 {
            for _ in 0..2 {
                scratch.run(&words).exits(WRONG_CALL);
            }
            told_once(&sink, &["parcels: failed", "exit code 2", "not_found"]);
            scratch.write("day/a.csv", "id\n1\n");
            scratch.run(&words).succeeds();
            fs::remove_dir_all(scratch.path("day")).unwrap();
        }
        scratch.run("load night lake --contract contract.yaml --dry-run").exits(WRONG_CALL);
        assert!(sink.take().is_empty());
    });
}

#[test]
fn a_broken_contract_or_call_is_told_to_the_alerts_that_can_be_read() {
    let cases = [
        ("colums: []", "", ""),
        ("derive: [{name: b, sql: nobody}]", "", ""),
        ("drift: {added: [", "", ""),
        ("", ", '${NO_SUCH_HOOK}'", ""),
        ("", "", "--no-such-flag"),
    ];
    each(cases, |scratch, (keys, more_alerts, flags)| {
        let sink = start(scratch, "");
        scratch.contract(COLUMNS, &at(&sink, &format!("alerts: ['{{http}}/hook'{more_alerts}]\n{keys}")));
        for _ in 0..2 {
            scratch.run(&format!("{LOAD} {flags}")).exits(WRONG_CALL);
        }
        told_once(&sink, &["parcels: failed", "depot@example.com"]);
    });
}

#[test]
fn a_login_that_fails_is_told_without_its_password() {
    let scratch = Scratch::new();
    let sink = start(&scratch, "'{http}/hook'");
    let database = TestDatabase::postgres();
    let url = database.url_as(&database.user("hush"), "hunter2");
    scratch.write("contracts/public.parcels.yaml", scratch.read("contract.yaml"));
    let load = format!("load drops {url} --table parcels --contract contract.yaml");
    for words in [load, format!("copy {url} lake --contracts contracts")] {
        for _ in 0..2 {
            scratch.run(&words).exits(1);
        }
        assert!(!told_once(&sink, &["parcels: failed", "exit code 1", "postgres://"]).contains("hunter2"));
    }
}

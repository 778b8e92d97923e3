//! `driftline.yaml`, with `run`, `status` and `init`.

use std::fs;
use std::time::Duration;

use driftline_testing::{AlertSink, TestDatabase, in_browser};

use crate::support::{DATA, DRIFT, Run, Scratch, WRONG_CALL, each};

const PROJECT: &str = r#"vars: {lake: lake}
envs: {prod: {lake: prod}}
feeds:
  bank: {source: in/bank, target: "${lake}/bank", archive: done}
  shop:
    source: in/shop
    target: ${lake}/shop
  both: {query: both.sql, target: "${lake}/both", mode: replace, after: [bank, shop]}
"#;

fn project(scratch: &Scratch, folder: &str, text: &str) {
    scratch.write(&format!("{folder}/driftline.yaml"), text);
    scratch.write(&format!("{folder}/both.sql"), "select sum(bank.n + shop.n + fee) as n from bank, shop, 'fees.csv'");
    scratch.write(&format!("{folder}/fees.csv"), "fee\n300\n");
    scratch.write(&format!("{folder}/in/bank/a.csv"), "n\n1\n");
    scratch.write(&format!("{folder}/in/shop/a.csv"), "n\n20\n");
}

/// Each feed's status, in the file's order.
#[track_caller]
fn states(scratch: &Scratch, words: &str, code: i32) -> String {
    let object = scratch.run(&format!("{words} --json")).exits(code).json();
    let feeds = object["feeds"].as_object().unwrap().values();
    feeds.map(|feed| feed["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn paths_are_relative_to_the_file_wherever_it_is_run_from() {
    let scratch = Scratch::new();
    project(&scratch, "team", PROJECT);
    let flags = "--project team/driftline.yaml --env prod";
    assert_eq!(states(&scratch, &format!("run {flags} --dry-run"), 0), "passed passed skipped");
    assert_eq!(states(&scratch, &format!("status {flags}"), 0), "new new new");
    assert_eq!(states(&scratch, &format!("run {flags}"), 0), "loaded loaded loaded");
    assert_eq!(scratch.query("select n from 'team/prod/both'"), ["321"]);
    assert!(scratch.path("team/in/bank/done/a.csv").exists());

    let inside = scratch.command("run --env prod --json").current_dir(scratch.path("team")).output().unwrap();
    assert_eq!(Run::of(inside).succeeds().status(), "unchanged");
    assert_eq!(states(&scratch, &format!("status {flags}"), 0), "ok ok ok");
    assert_eq!(states(&scratch, "status --project team/driftline.yaml", 0), "new new new");
}

#[test]
fn a_refused_feed_holds_back_only_what_follows_it() {
    let scratch = Scratch::new();
    project(&scratch, ".", PROJECT);
    scratch.run("run").succeeds();
    scratch.write("in/shop/a.csv", "n\n21\n");
    scratch.write("in/bank/b.csv", "n\n2\n");
    assert_eq!(states(&scratch, "run", DATA), "loaded refused skipped");
    scratch.run("run shop").exits(DATA).says(&["shop: ", "`restated: replace`"]);
    assert_eq!(states(&scratch, "run both", 0), "loaded");
    assert_eq!(states(&scratch, "status", DATA), "ok refused ok");

    // Another machine has only the targets to go by.
    fs::rename(scratch.path(".state"), scratch.path("kept")).unwrap();
    assert_eq!(states(&scratch, "status", DATA), "ok refused ok");
    fs::rename(scratch.path("kept"), scratch.path(".state")).unwrap();
    scratch.run("load in/shop lake/shop --restated replace").succeeds();
    assert_eq!(states(&scratch, "status", 0), "ok ok ok");
}

#[test]
fn a_failure_is_remembered_and_told_once() {
    let scratch = Scratch::new();
    let sink = AlertSink::start(&scratch.path("sink"));
    project(&scratch, ".", &format!("alerts: ['http://127.0.0.1:{}/hook']\n{PROJECT}", sink.http));
    for _ in 0..2 {
        fs::rename(scratch.path("in/shop"), scratch.path("away")).unwrap();
        (0..2).for_each(|_| assert!(states(&scratch, "run", 1).ends_with("failed skipped")));
        assert!(scratch.run("status").exits(DATA).stdout.contains("no such file or folder"));
        let [alert] = &sink.take()[..] else { panic!("one alert") };
        assert!(alert["text"].as_str().unwrap().contains("shop: failed"), "{alert}");
        fs::rename(scratch.path("away"), scratch.path("in/shop")).unwrap();
        scratch.run("run").succeeds();
        assert_eq!(states(&scratch, "status", 0), "ok ok ok");
    }
}

#[test]
fn a_feed_that_goes_quiet_is_late_and_told_once() {
    let scratch = Scratch::new();
    let sink = AlertSink::start(&scratch.path("sink"));
    let expecting = |time: &str| {
        let feed =
            format!("{{source: drops, target: lake, expect: {time}, alerts: 'http://127.0.0.1:{}/hook'}}", sink.http);
        scratch.write("driftline.yaml", format!("feeds: {{bank: {feed}}}"));
    };
    expecting("1h");
    scratch.write("drops/a.csv", "n\n1\n");
    scratch.run("run").succeeds();
    assert_eq!(states(&scratch, "status", 0), "ok");

    expecting("1ms");
    std::thread::sleep(Duration::from_millis(2));
    // A file with no rows is no sign of life.
    scratch.write("drops/b.csv", "n\n");
    scratch.run("run").succeeds().says(&["bank: no new rows since"]);
    assert_eq!(states(&scratch, "status", DATA), "late");
    let [alert] = &sink.take()[..] else { panic!("one alert") };
    assert!(alert["text"].as_str().unwrap().contains("bank: late"), "{alert}");
}

#[test]
fn a_slip_is_named_with_its_line_before_anything_runs() {
    let slips = [
        ("archive", "archve", "line 4: unknown key `archve`|did you mean `archive`?"),
        ("envs", "env", "line 2|`envs`"),
        ("${lake}/shop", "${lak}/shop", "line 7|`lake`"),
        ("    target: ${lake}/shop\n", "", "line 5|no `target`"),
        ("    source: in/shop\n", "    source: in/shop\n    date_order: ymd\n", "line 7|`date_order`"),
        ("    source: in/shop\n", "    source: in/shop\n    changes: true\n", "line 7|`changes` is not for"),
        ("    source: in/shop\n", "    source: in/shop\n    no_audit: maybe\n", "line 7"),
        ("    source: in/shop\n", "    source: in/shop\n    after: both\n", "line 7|circle"),
        ("[bank, shop]", "[bank, shp]", "line 8|`shop`"),
        ("archive: done", "expect: soon", "line 4|cron"),
        ("archive: done", "expect: '0 6 * * *', time_zone: Europe/Londn", "line 4|Europe/London"),
        ("{lake: lake}", "{lake: '${lake}'}", "made of itself"),
        ("  both:", "  bank:", "line 8"),
    ];
    each(slips, |scratch, (right, wrong, words)| {
        project(scratch, ".", &PROJECT.replace(right, wrong));
        for command in ["run bank", "status"] {
            scratch
                .run(command)
                .exits(WRONG_CALL)
                .says(&["driftline.yaml"])
                .says(&words.split('|').collect::<Vec<_>>());
        }
        assert!(!scratch.path("lake").exists());
    });
}

#[test]
fn keys_are_flags_and_their_values_stay_as_written() {
    let scratch = Scratch::new();
    let defaults = "defaults: {null_values: [no, 007, 'a,b'], drift: {added: fail}, changes: true}";
    scratch
        .write("driftline.yaml", format!("{defaults}\nfeeds: {{a: {{source: drops, target: lake, delimiter: ';'}}}}"));
    scratch.write("drops/a.csv", "id;word\n1;no\n2;007\n3;a,b\n4;a\n");
    scratch.run("run").succeeds();
    assert_eq!(scratch.query("select count(word) from 'lake'"), ["1"]);
    scratch.write("drops/b.csv", "id;word;more\n5;a;b\n");
    scratch.run("run").exits(DRIFT);
}

#[test]
fn copies_and_warehouses_are_feeds_and_tables() {
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    database.execute("create table orders (id int primary key); insert into orders values (4)");
    let text = r#"feeds:
  shop: {copy: "${SHOP}", target: lake/shop, cursor: true, expect: 1h}
  kept: {copy: "${SHOP}", target: "sqlite:kept.db"}
  bank: {source: in/bank, target: "sqlite:bank.db", table: fees}
  both: {query: "select id + n as n from shop.orders, bank", target: lake/both, after: [shop, bank]}
"#;
    project(&scratch, "team", text);
    let status = "status --project team/driftline.yaml";
    assert_eq!(states(&scratch, status, 0), "new new new new");
    Run::of(scratch.command("run --project team/driftline.yaml").env("SHOP", database.url()).output().unwrap())
        .succeeds();
    assert_eq!(scratch.query("select n from 'team/lake/both'"), ["5"]);
    assert_eq!(states(&scratch, status, 0), "ok ok ok ok");
}

#[test]
fn two_runs_at_once_load_and_move_each_file_once() {
    let scratch = Scratch::new();
    project(&scratch, ".", PROJECT);
    let runs = [(); 2].map(|()| scratch.command("run").spawn().unwrap());
    runs.into_iter().for_each(|run| drop(Run::of(run.wait_with_output().unwrap()).succeeds()));
    assert_eq!(scratch.query("select n from 'lake/both'"), ["321"]);
    assert_eq!(scratch.files("in/bank"), [scratch.path("in/bank/done/a.csv")]);
}

#[test]
fn what_init_drafts_runs() {
    let scratch = Scratch::new();
    for name in ["Bank Feed/a.csv", "orders_2031-03-01.csv", "orders_2031-03-02.csv", "orders_old.csv"] {
        scratch.write(&format!("drops/{name}"), format!("id,file\n1,{name}\n"));
    }
    assert_eq!(
        scratch.run("init drops --json").succeeds().json()["feeds"],
        serde_json::json!(["bank_feed", "orders", "orders_old"])
    );
    assert_eq!(states(&scratch, "run", 0), "loaded loaded loaded");
    assert_eq!(scratch.query("select count(*) from 'lake/orders'"), ["2"]);
    scratch.run("init drops").exits(WRONG_CALL).says(&["exists already"]);
}

#[test]
fn the_page_shows_each_feed_and_keeps_text_as_text() {
    let scratch = Scratch::new();
    project(&scratch, ".", &PROJECT.replace("shop", "<u>shop"));
    scratch.write("in/<u>shop/a.csv", "n\n20\n");
    scratch.run("run bank <u>shop").succeeds();
    scratch.write("in/<u>shop/a.csv", "n\n21\n");
    scratch.write("in/bank/<u>b.csv", "n,more\n2,x\n");
    scratch.run("run").exits(DATA);
    scratch.run("status --html page.html").exits(DATA);
    let page = in_browser(&scratch.path("page.html"));
    for words in ["&lt;u&gt;shop", "1 refused", "restated: replace", "more added", "<rect"] {
        assert!(page.contains(words), "{words}: {page}");
    }
    assert!(!page.contains("<u>") && !page.contains("<script"));
}

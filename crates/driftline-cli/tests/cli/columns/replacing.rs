//! Widening by way of a new column, where each statement commits by itself. fakesnow stands in for all such systems.

use std::io::{BufRead, BufReader, Read, Write, copy};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use driftline_testing::TestDatabase;
use serde_json::{Value, json};

use super::WIDEN;
use crate::support::{DRIFT, Run};
use crate::targets::Target;

/// Loads through a relay, which answers a statement itself where `answer` gives something for it.
fn load_through(target: &Target, flags: &str, answer: impl Fn(&str) -> Option<Value> + Send + Sync + 'static) -> Run {
    let database = target.database.as_ref().unwrap();
    let port = database.port();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = database.url().replace(&format!(":{port}/"), &format!(":{}/", listener.local_addr().unwrap().port()));
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            thread::spawn(move || relay(client, port, &*answer));
        }
    });
    target.scratch.run(&format!("load drops {url} --table t {WIDEN} {flags}"))
}

/// One request, after which the connection is closed.
fn relay(mut client: TcpStream, port: u16, answer: &dyn Fn(&str) -> Option<Value>) -> std::io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    if let Some(own) = request["sqlText"].as_str().and_then(answer) {
        return write!(client, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{own}");
    }
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    write!(server, "{}\r\nconnection: close\r\n\r\n", head.trim_end())?;
    server.write_all(&body)?;
    copy(&mut server, &mut client).map(drop)
}

/// A table whose whole numbers are about to get places.
fn outgrown() -> Target {
    let target = Target::direct(TestDatabase::snowflake());
    target.deliver("a.csv", "id,n\n1,10\n2,\n", "").succeeds();
    target.scratch.write("drops/b.csv", "id,n\n3,1.5\n");
    target
}

#[track_caller]
fn is_whole(target: &Target, rows: &[&str]) {
    assert_eq!(target.query("select id, n from t order by 1"), rows);
    let columns = "select count(*) from information_schema.columns where table_name = 'T'";
    assert_eq!(target.query(columns), ["6"]);
}

/// Fails each statement of the table's from the one with this number on.
fn failing_from(first: usize) -> impl Fn(&str) -> Option<Value> {
    let seen = AtomicUsize::new(0);
    move |sql| {
        let is_change = sql.starts_with("ALTER TABLE") || (sql.starts_with("UPDATE") && sql.contains("\"T\" SET"));
        let count = seen.fetch_add(usize::from(is_change), Ordering::Relaxed) + usize::from(is_change);
        (count > first).then(|| json!({"success": false, "code": "000603", "message": "internal error"}))
    }
}

#[test]
fn a_change_that_fails_at_any_statement_is_finished_by_the_next_load() {
    for statement in 0..6 {
        let target = outgrown();
        load_through(&target, "", failing_from(statement)).exits(1);
        assert_eq!(target.load("--dry-run").succeeds().rows(), [1, 1, 0]);
        // So does the repair.
        load_through(&target, "", failing_from(usize::from(statement < 5))).exits(1);
        target.load("").succeeds();
        is_whole(&target, &["1,10.0", "2,", "3,1.5"]);
    }
}

#[test]
fn a_spare_column_with_a_plain_name_is_repaired() {
    let spare = "N_DF1311D6";
    let steps = [
        format!("alter table t add column {spare} number(38,1)"),
        format!("update t set {spare} = n"),
        "alter table t drop column n".into(),
        "alter table t add column n number(18,1); insert into t (id, n) values (0, 0.5)".into(),
    ];
    for done in 1..=steps.len() {
        let target = outgrown();
        target.execute(&steps[..done].join("; "));
        target.load("").succeeds();
        is_whole(&target, &["0,0.5", "1,10.0", "2,", "3,1.5"][usize::from(done < steps.len())..]);
    }
}

#[test]
fn a_column_with_a_policy_a_tag_or_a_key_is_not_replaced() {
    let table = "create or replace TABLE T (\n\tN NUMBER(19,0)\n)";
    let target = outgrown();
    for (ddl, asked, why) in [
        (format!("{table} WITH ROW ACCESS POLICY unknown_policy"), "get_ddl", "row access policy"),
        (table.into(), "policy_references", "a policy"),
        (table.into(), "tag_references", "a tag"),
    ] {
        for flags in ["--dry-run", ""] {
            let ddl = ddl.clone();
            let answer = move |sql: &str| {
                let rows = if sql.contains("get_ddl") || sql.contains(asked) { json!([[ddl]]) } else { json!([]) };
                let is_own = sql.contains("get_ddl") || sql.contains("_references");
                is_own.then(|| json!({"success": true, "data": {"rowset": rows}}))
            };
            load_through(&target, flags, answer).exits(DRIFT).says(&["`N`", why]);
        }
    }
    let keyed = Target::direct(TestDatabase::snowflake());
    keyed.execute("create table t (n number(9,0) primary key)");
    keyed.deliver("a.csv", "n\n1.5\n", WIDEN).exits(DRIFT).says(&["primary key"]);
}

/// PostgreSQL stands in for Redshift's catalogue.
#[test]
fn redshift_replaces_a_column_in_one_transaction_unless_a_view_has_it() {
    let target = Target::direct(TestDatabase::postgres());
    target.execute("create table t (n int); comment on column t.n is 'kept'; insert into t values (7)");
    target.scratch.write("drops/a.csv", "n\n5000000000\n");
    let url = target.database.as_ref().unwrap().url().replace("postgres://", "redshift://");
    let dry_run = || target.scratch.run(&format!("load drops {url} --table t {WIDEN} --dry-run --json"));
    let planned = dry_run().succeeds().json();
    target.execute("create view v as select n from t");
    dry_run().exits(DRIFT).says(&["a view"]);
    target.execute(&format!("drop view v; {}", planned["statements"][0].as_str().unwrap()));
    assert_eq!(target.query("select n, pg_typeof(n), col_description('t'::regclass, 2) from t"), ["7,bigint,kept"]);
}

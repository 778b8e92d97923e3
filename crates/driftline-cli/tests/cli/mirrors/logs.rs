//! What `--changes` asks of a server, and what it does when the log fails it.

use driftline_testing::{OwnServer, TestDatabase};

use super::filled;
use crate::copy::Copy;
use crate::support::{DRIFT, WRONG_CALL};

const SLOTS: &str = "from pg_replication_slots where database = current_database()";

#[test]
fn a_lost_slot_is_made_again_and_stopping_leaves_nothing() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(3));
    copy.run("--changes --dry-run").succeeds();
    assert_eq!(copy.database.query(&format!("select count(*) {SLOTS}")), ["0"]);
    let log = copy.run("--changes").succeeds().json()["log"].clone();
    assert_eq!(copy.database.query(&format!("select slot_name {SLOTS}")), [log["slot"].as_str().unwrap()]);
    assert!(log["held_bytes"].is_u64());

    copy.keeps_up(
        &format!("delete from t where id = 1; select pg_drop_replication_slot(slot_name) {SLOTS}"),
        "--changes",
    )
    .says(&["afresh"]);
    assert_eq!(copy.keeps_up("update t set v = 'new' where id = 2", "--changes").rows_read(), 1);
    assert_eq!(copy.run("--stop-changes").succeeds().status(), "stopped");
    assert_eq!(
        copy.database.query(&format!("select count(*) {SLOTS} union all select count(*) from pg_publication")),
        ["0", "0"]
    );
}

#[test]
fn a_purged_log_is_made_up_for_and_a_wrong_setting_is_named() {
    let server = OwnServer::start("mariadb");
    let copy = Copy::of(TestDatabase::mariadb_on(server.port()), &filled(3));
    copy.run("--changes").succeeds();
    assert_eq!(
        copy.keeps_up("flush logs; update t set v = 'new' where id = 1; flush logs", "--changes").rows_read(),
        1
    );
    copy.keeps_up("delete from t where id = 1; reset master", "--changes").says(&["afresh"]);
    copy.keeps_up("set binlog_format = STATEMENT; delete from t where id = 2", "--changes");
    copy.keeps_up("set binlog_row_image = MINIMAL; update t set v = 'least' where id = 3", "--changes");
    copy.keeps_up(
        "set binlog_format = STATEMENT; set statement max_statement_time = 9 for update t set v = 'in'",
        "--changes",
    );
    copy.after("set global binlog_format = MIXED", "--changes").exits(WRONG_CALL).says(&["binlog_format"]);
}

#[test]
fn only_servers_have_a_log() {
    Copy::of(TestDatabase::sqlite(), &filled(1)).run("--changes").exits(WRONG_CALL).says(&["--cursor"]);
}

#[test]
fn a_login_that_may_not_replicate_is_told_so() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(1));
    let user = copy.database.user("secret");
    copy.from(&copy.database.url_as(&user, "secret"), "--changes").exits(WRONG_CALL).says(&["REPLICATION"]);
}

#[test]
fn a_refused_table_is_left_behind_and_catches_up() {
    let copy = Copy::of(TestDatabase::postgres(), &format!("{}; create table other (id int primary key)", filled(3)));
    copy.run("--changes").succeeds();
    let before = copy.database.query("alter table t add tier int; delete from t where id = 1; insert into other values (1); select pg_current_wal_lsn()");
    copy.run("--changes --drift added=fail").exits(DRIFT);
    assert_eq!(copy.mirrored("other", "id"), ["1"]);
    assert_eq!(copy.database.query(&format!("select confirmed_flush_lsn >= '{}' {SLOTS}", before[0])), ["t"]);
    copy.keeps_up("select 1", "--changes");
}

#[test]
fn what_postgres_does_not_log_is_found_all_the_same() {
    for table in [
        "create unlogged table t (id int primary key, v text)",
        "create table t (id int, v text)",
        "create table t (id int primary key, v text); alter table t replica identity nothing",
        "create table t (id int primary key, v text); alter table t replica identity full",
        "create table t (id int primary key deferrable, v text)",
        "create table t (id int primary key, v text) partition by range (id);
         create table low partition of t for values from (0) to (5); create table high partition of t default",
    ] {
        let copy = Copy::of(TestDatabase::postgres(), table);
        copy.keeps_up("insert into t values (1, 'a'), (2, 'b'), (3, 'c')", "--changes");
        copy.keeps_up(
            "update t set id = 9 where id = 1; update t set v = 'z' where id = 2; delete from t where id = 3",
            "--changes",
        );
    }
}

#[test]
fn a_transaction_that_commits_late_is_not_missed() {
    for database in [TestDatabase::postgres(), TestDatabase::mariadb()] {
        let copy = Copy::of(database, &filled(3));
        copy.run("--changes").succeeds();
        let slow = copy.database.session();
        slow.execute("begin; delete from t where id = 1");
        copy.keeps_up("begin; delete from t where id = 2; rollback; insert into t values (4, 'quick')", "--changes");
        slow.execute("commit");
        copy.keeps_up("select 1", "--changes");
    }
}

#[test]
fn a_history_has_the_versions_between_two_runs() {
    for database in [TestDatabase::postgres(), TestDatabase::mariadb()] {
        let copy = Copy::of(database, &filled(1));
        copy.run("--changes --history").succeeds();
        for change in ["update t set v = 'second'", "delete from t", "insert into t values (1, 'third')"] {
            copy.database.execute(change);
            // MySQL's log has whole seconds.
            std::thread::sleep(std::time::Duration::from_millis(1100));
        }
        copy.run("--changes").succeeds();
        let spans = format!(
            "select v, _valid_to = lead(_valid_from) over (order by _valid_from) from 'lake/{}/t' order by _valid_from",
            copy.schema()
        );
        assert_eq!(copy.scratch.query(&spans), ["old,true", "second,false", "third,"]);
    }
}

#[test]
fn a_target_that_was_removed_is_filled_again() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(3));
    copy.run("--changes").succeeds();
    std::fs::remove_dir_all(copy.scratch.path("lake/public/t")).unwrap();
    copy.keeps_up("select 1", "--changes");
}

#[cfg(unix)]
#[test]
fn following_goes_on_until_a_signal() {
    use crate::support::{Run, signal, wait_until};

    for database in [TestDatabase::postgres(), TestDatabase::mariadb()] {
        let copy = Copy::of(database, &filled(3));
        let mut process =
            copy.scratch.command(&format!("copy {} lake --changes --follow", copy.database.url())).spawn().unwrap();
        let has_version = |version: u32| {
            copy.scratch.path(&format!("lake/{}/t/_delta_log/{version:020}.json", copy.schema())).exists()
        };
        wait_until(&mut process, || has_version(0));
        copy.database.execute("delete from t where id = 2");
        wait_until(&mut process, || has_version(1));
        signal(&process, "TERM");
        Run::of(process.wait_with_output().unwrap()).succeeds();
        assert_eq!(copy.mirrored("t", "id"), ["1", "3"]);
    }
}

#[test]
fn a_first_run_that_fails_leaves_no_slot() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(1));
    copy.run("--changes --tables nosuch").exits(WRONG_CALL);
    assert_eq!(copy.database.query(&format!("select count(*) {SLOTS}")), ["0"]);
}

#[test]
fn a_cascade_from_another_database_is_found() {
    let other = TestDatabase::mariadb();
    other.execute(
        "create table top (id int primary key); insert into top values (1), (2);
         create table middle (id int primary key references top (id) on delete cascade); insert into middle values (1), (2)",
    );
    let key = format!("alter table t add foreign key (id) references {}.middle (id) on delete cascade", other.name());
    let copy = Copy::of(TestDatabase::mariadb(), &format!("{}; {key}", filled(2)));
    copy.run("--changes").succeeds();
    copy.keeps_up(&format!("delete from {}.top where id = 1", other.name()), "--changes");
    assert_eq!(copy.mirrored("t", "id"), ["2"]);
}

#[test]
fn versions_keep_a_large_value_that_the_log_leaves_out() {
    let large = |count: u32| format!("(select string_agg(md5(g::text), '') from generate_series(1, {count}) g)");
    let table = "create table t (v text, id int primary key, body text not null, tags int[], j jsonb)";
    let copy = Copy::of(
        TestDatabase::postgres(),
        &format!("{table}; insert into t values ('a', 1, {}, '{{1}}', 'true')", large(500)),
    );
    copy.run("--changes --history").succeeds();
    let versions = |changes: &[&str]| {
        changes.iter().for_each(|change| copy.database.execute(&format!("update t set {change}")));
        (copy.run("--changes").succeeds().stderr, copy.mirrored("t", "v, length(body)"))
    };
    let (warnings, rows) = versions(&["v = 'b'", "v = 'c'", "v = 'd'"]);
    assert_eq!((warnings.as_str(), rows.join(" ").as_str()), ("", "a,16000 b,16000 c,16000 d,16000"));

    let (warnings, rows) = versions(&["v = 'e'", &format!("v = 'f', body = {}", large(600)), "v = 'g'", "v = 'h'"]);
    assert!(warnings.contains("REPLICA IDENTITY FULL"), "{warnings}");
    assert_eq!(rows[4..], ["f,19200", "g,19200", "h,19200"]);
}

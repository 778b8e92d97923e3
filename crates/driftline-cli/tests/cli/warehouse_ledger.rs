//! Driftline's own tables on servers that ask more of a table, and commits whose answer is lost.

use driftline_testing::{Loss, OwnServer, Proxy, TestDatabase};

use crate::support::{DATA, Scratch};
use crate::targets::Target;

const KEYED: &str = "{name: id, type: int64, key: true}, {name: v, type: int64}";

/// A refused file leaves rejects, which the mended one's load deletes.
fn refuse_and_mend(target: &Target) {
    target.deliver("a.csv", "id,v\n1,1\n2,x\n3,y\n", "").exits(DATA);
    assert_eq!(target.listed("rejects", "raw_line"), ["2,x", "3,y"]);
    target.deliver("a.csv", "id,v\n1,1\n2,2\n", "").succeeds();
    assert_eq!(target.query("select count(*) from _driftline_rejects"), ["0"]);
}

#[test]
fn a_server_that_wants_primary_keys_is_loaded() {
    let server = OwnServer::start("mariadb");
    let target = Target::direct(TestDatabase::mariadb_on(server.port()));
    target.execute("set global innodb_force_primary_key = 1");
    target.scratch.contract(KEYED, "mode: merge");
    refuse_and_mend(&target);
    target.deliver("b.csv", "id,v\n2,3\n", "").succeeds();
    assert_eq!(target.query("select v from t order by id"), ["1", "3"]);
}

#[test]
fn a_database_that_publishes_all_its_tables_is_loaded() {
    for has_format_1_rejects in [false, true] {
        let target = Target::direct(TestDatabase::postgres());
        if has_format_1_rejects {
            target.deliver("a.csv", "id\n1\n", "--table other").succeeds();
            target.execute("alter table _driftline_rejects drop column reject_number");
        }
        target.execute("set client_min_messages = error; create publication everything for all tables");
        target.scratch.contract(KEYED, "");
        refuse_and_mend(&target);
        target.deliver("a.csv", "id,v\n5,5\n", "--mode replace").succeeds();
        assert_eq!(target.query("select id from t"), ["5"]);
    }
}

/// MariaDB's `TEXT` holds 65,535 bytes, as Redshift's longest text does.
#[test]
fn a_record_that_is_longer_than_its_column_is_kept_in_parts() {
    let target = Target::direct(TestDatabase::mariadb());
    target.deliver("a.csv", "id\n0\n", "").succeeds();
    target.execute("alter table _driftline_loads modify record text; alter table _driftline_state modify content text");
    for id in 1..=600 {
        target.scratch.write(&format!("drops/Ünïcödé {id}.csv"), format!("id\n{id}\n"));
    }
    assert_eq!(target.load("").succeeds().files(), [600, 1]);
    assert!(target.query("select record from _driftline_loads where load_id = 2")[0].contains(r#""parts""#));
    assert_eq!(target.load("").succeeds().status(), "unchanged");
    assert_eq!(target.listed("history", "load_id"), ["1", "2"]);

    target.execute("delete from _driftline_state where kind = '2+1'");
    target.load("").exits(1).says(&["damaged"]);
}

#[test]
fn the_second_stored_format_opens_and_takes_more() {
    let target = Target::direct(TestDatabase::sqlite());
    target.execute(include_str!("../../../../testdata/stored/warehouse-2.sql"));
    assert_eq!(target.listed("rejects", "load_id raw_line"), ["2 x"]);
    target.deliver("c.csv", "id\n3\n", "").succeeds();
    assert_eq!(target.listed("history", "load_id status"), ["1 loaded", "2 loaded", "3 loaded"]);
}

#[test]
fn the_report_says_what_became_of_a_commit_that_gave_no_answer() {
    let cases = [(Loss::Answer, 0, 2, "2"), (Loss::Request, 1, 0, "0"), (Loss::AnswerAndServer, 1, 2, "2")];
    for (loss, code, reported, stored) in cases {
        for (database, plain) in
            [(TestDatabase::postgres(), "sslmode=disable"), (TestDatabase::mariadb(), "ssl-mode=DISABLED")]
        {
            let scratch = Scratch::new();
            let proxy = Proxy::to(database.port());
            database.execute("create table t (id bigint)");
            scratch.write("drops/a.csv", "id\n1\n2\n");
            proxy.cut_at(&[r#""rows_read""#, "commit"], loss);
            let url = database.url().replace(&format!(":{}/", database.port()), &format!(":{}/", proxy.port()));
            let ended = scratch.run(&format!("load drops {url}?{plain} --table t --json")).exits(code);
            assert!(proxy.has_cut());
            assert_eq!(ended.rows()[1], reported, "{loss:?}");
            assert_eq!(ended.stderr.contains("is not known"), loss == Loss::AnswerAndServer, "{ended:?}");
            assert_eq!(database.query("select count(*) from t"), [stored]);

            scratch.run(&format!("load drops {} --table t", database.url())).succeeds();
            assert_eq!(database.query("select count(*) from t"), ["2"]);
        }
    }
}

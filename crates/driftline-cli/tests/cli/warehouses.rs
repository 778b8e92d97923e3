//! What only a warehouse has: other people's tables, constraints, limits, grants and lost connections.

use driftline_testing::{Proxy, TestDatabase, fakesnow_python};

use crate::support::{DATA, DRIFT, Run, Scratch, WRONG_CALL, numbered, wait_until};
use crate::targets::{Target, on_targets};

on_targets!(servers [
    someone_elses_table_loads_by_name, a_broken_constraint_leaves_the_rows, a_curated_table_is_never_altered,
    a_dropped_table_starts_afresh, printed_ddl_takes_the_load, a_replace_keeps_views,
]);

fn someone_elses_table_loads_by_name(target: &Target) {
    target.execute("create table t (CUST_NO bigint, Code varchar(4), origin varchar(8) default 'feed' not null)");
    target.deliver("a.csv", "code,CustNo\nAB,1\n", "").succeeds();
    target.deliver("b.csv", "code,CustNo,van\nAB,2,V\n", "").exits(DRIFT).says(&["van"]);
    target.deliver("b.csv", "code,CustNo\nABCDE,2\n", "").exits(DRIFT).says(&["code"]);
    target.scratch.contract("{name: id, type: int64, db_name: CUST_NO}, {name: code, type: string(4)}", "");
    target.deliver("b.csv", "id,code\n2,ABCDE\n", "").succeeds();
    assert_eq!(target.query("select cust_no, code, origin from t order by 1"), ["1,AB,feed", "2,ABCDE,feed"]);
}

fn a_broken_constraint_leaves_the_rows(target: &Target) {
    target.execute("create table t (id bigint primary key); insert into t values (7)");
    target.deliver("a.csv", &format!("id\n{}", numbered("#", 20)), "").exits(1);
    assert_eq!(target.query("select id from t"), ["7"]);
    target.execute("delete from t");
    assert_eq!(target.load("").succeeds().rows(), [20, 20, 0]);
}

fn a_curated_table_is_never_altered(target: &Target) {
    target.scratch.contract("{name: id, type: int64}", "layer: curated");
    target.deliver("a.csv", "id\n1\n", "--no-audit").succeeds();
    target.scratch.contract("{name: id, type: int64}, {name: van, type: int64}", "layer: curated");
    target.deliver("b.csv", "id,van\n2,3\n", "").exits(DRIFT).says(&["ALTER TABLE"]);
    target.load("--mode recreate").exits(WRONG_CALL);
    target.execute("alter table t add column van bigint");
    target.load("").succeeds();
    assert_eq!(target.query("select * from t order by 1"), ["1,", "2,3"]);
}

fn a_dropped_table_starts_afresh(target: &Target) {
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.execute("delete from t");
    target.load("").exits(DATA).says(&["--missing-rows"]);
    target.execute("drop table t");
    assert_eq!(target.load("").succeeds().rows(), [1, 1, 0]);
    assert_eq!(target.load("").succeeds().status(), "unchanged");
}

fn printed_ddl_takes_the_load(target: &Target) {
    let columns = "{name: fee, type: 'decimal(9,2)'}, {name: at, type: timestamptz}, {name: paid, type: boolean}, {name: doc, type: json}";
    target.scratch.contract(columns, "");
    target.scratch.write("drops/a.csv", "fee,at,paid,doc\n1.50,2032-01-01T10:00:00+02:00,true,[1]\n");
    let url = target.database.as_ref().unwrap().url();
    let ddl = format!("schema drops --contract contract.yaml --table t --ddl {}", url.split(':').next().unwrap());
    target.execute(&target.scratch.run(&ddl).succeeds().stdout);
    let loaded = target.load("").succeeds();
    assert!(loaded.drift().is_empty() && loaded.json()["statements"].is_null(), "{loaded:?}");
    assert_eq!(target.query("select fee, doc from t where paid"), ["1.50,[1]"]);
}

fn a_replace_keeps_views(target: &Target) {
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.execute("create view v as select id from t");
    target.deliver("a.csv", "id,van\n2,V\n", "--mode replace --drift added=absorb").succeeds();
    assert_eq!(target.query("select id from v"), ["2"]);
}

#[test]
fn a_value_that_the_warehouse_would_change_is_a_reject() {
    let cases = [
        (TestDatabase::postgres(), "text", "a\0b", "NUL"),
        (TestDatabase::postgres(), "timestamp(0)", "2032-01-01 10:00:00.5", "rounded"),
        (TestDatabase::mariadb(), "tinyint unsigned", "256", "range"),
        (TestDatabase::mariadb(), "enum('a','b')", "c", "labels"),
        (TestDatabase::mariadb(), "double", "inf", "inf"),
        (TestDatabase::sqlite(), "real", "NaN", "NaN"),
    ];
    for (database, ty, value, reason) in cases {
        let target = Target::direct(database);
        target.execute(&format!("create table t (id int, v {ty})"));
        let loaded = target.deliver("a.csv", &format!("id,v\n1,\n2,{value}\n"), "--max-reject-percent 50").succeeds();
        assert_eq!(loaded.rows(), [2, 1, 1], "{ty}");
        assert!(target.listed("rejects", "reason")[0].contains(reason), "{ty}");
    }
}

#[test]
fn an_item_that_an_array_would_change_is_a_reject() {
    let target = Target::direct(TestDatabase::postgres());
    target.execute("create table t (id int, at timestamp(0)[], tags text[])");
    let rows = r#"{"id": 1, "at": ["2032-01-01T10:00:00"], "tags": ["a", "b"]}
        {"id": 2, "at": [], "tags": ["c", "\u0000"]}
        {"id": 3, "at": ["2032-01-01T10:00:00.5", "2032-01-01T10:00:00.6"]}
        {"id": 4, "tags": ["d"]}"#;
    assert_eq!(target.deliver("a.jsonl", rows, "--max-reject-percent 50").succeeds().rows(), [4, 2, 2]);
    assert_eq!(target.query("select id from t order by 1"), ["1", "4"]);
}

#[test]
fn sizes_that_an_odbc_driver_does_not_tell_still_hold() {
    for (ty, kept, rounded) in [
        ("time(0)", "10:00:00", "10:00:00.5"),
        ("numeric(5,-2)", "100", "123"),
        ("numeric(50,2)", "1.23", "1.234"),
        ("numeric(28,6)", "0.123456", "0.1234567"),
    ] {
        let target = Target::through_odbc(TestDatabase::postgres());
        target.execute(&format!("create table t (v {ty})"));
        let loaded = target
            .deliver("a.csv", &format!("v\n{kept}\n{rounded}\n"), "--max-reject-percent 50 --drift widened=reject")
            .succeeds();
        assert_eq!((loaded.rows(), target.query("select v from t")), ([2, 1, 1], vec![kept.into()]), "{ty}");
    }
}

#[test]
fn a_decimal_becomes_a_float_only_if_its_values_survive() {
    let target = Target::direct(TestDatabase::postgres());
    target.execute("create table t (v numeric(20,2)); insert into t values (1234567890123456.78)");
    target.deliver("a.csv", "v\n1e-30\n", "--drift widened=absorb --dry-run").exits(DRIFT).says(&["stored values"]);
    target.load("--drift widened=absorb").exits(DRIFT).says(&["stored values"]);
    target.execute("update t set v = 0.5");
    target.load("--drift widened=absorb").succeeds();
}

#[test]
fn decimals_that_are_kept_as_text_are_merged_as_numbers() {
    let pairs = [
        ("9.5", "10.25"),
        ("-10", "-9.5"),
        ("-2", "-1"),
        ("-0.5", "0"),
        ("0.5", "5"),
        ("100", "100.000000000000000000001"),
    ];
    for database in [TestDatabase::sqlite(), TestDatabase::mariadb()] {
        let target = Target::direct(database);
        let columns =
            "{name: id, type: string, key: true}, {name: v, type: 'decimal(38,32)'}, {name: side, type: string}";
        target.scratch.contract(columns, "merge_order: v\nmode: merge");
        let [mut first, mut second] = ["id,v,side\n"; 2].map(String::from);
        for (at, (less, more)) in pairs.iter().enumerate() {
            first += &format!("a{at},{more},more\na{at},{less},less\nb{at},{less},less\nc{at},{less},less\n");
            second += &format!("a{at},{less},less\nb{at},{more},more\nc{at},{less},more\n");
        }
        target.deliver("a.csv", &first, "").succeeds();
        target.deliver("b.csv", &second, "").succeeds();
        assert_eq!(target.query("select side, count(*) from t group by 1"), ["more,18"]);
    }
}

#[test]
fn a_decimal_key_in_sqlite_still_matches_after_it_has_gained_places() {
    let target = Target::direct(TestDatabase::sqlite());
    target.scratch.contract("{name: id, type: 'decimal(9,0)', key: true}, {name: v, type: int64}", "mode: merge");
    target.deliver("a.csv", "id,v\n10,1\n-3,1\n", "").succeeds();
    target.deliver("b.csv", "id,v\n10,2\n1.5,2\n", "").succeeds();
    target.deliver("c.csv", "id,v\n1.5,3\n2.125,3\n", "").succeeds();
    assert_eq!(target.query("select id, v from t order by 1"), ["-3.000,1", "1.500,3", "10.000,2", "2.125,3"]);
}

#[test]
fn a_new_table_keeps_its_ledger_in_its_own_schema() {
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    scratch.write("drops/a.csv", "id\n1\n");
    scratch.run(&format!("load drops {} --table other", database.url())).succeeds();
    database.execute(&format!("create schema stg; alter database {} set search_path = stg, public", database.name()));
    let load = || scratch.run(&format!("load drops {} --table t --json", database.url())).succeeds().status();
    assert_eq!([load(), load()], ["loaded", "unchanged"]);
    assert_eq!(database.query("select count(*) from stg.t"), ["1"]);
}

#[test]
fn widening_in_mysql_keeps_what_the_column_was_declared_with() {
    let target = Target::direct(TestDatabase::mariadb());
    target.execute("create table t (id int auto_increment primary key, code varchar(2) collate utf8mb4_bin not null default 'x' comment 'c' check (code <> 'no'))");
    target.deliver("a.csv", "id,code\n5000000000,ABC\n", "--drift widened=absorb").succeeds();
    let declared = target.query("show create table t").concat();
    assert!(declared.contains("bigint(20) NOT NULL AUTO_INCREMENT"), "{declared}");
    assert!(declared.contains("utf8mb4_bin NOT NULL DEFAULT 'x' COMMENT 'c' CHECK (`code` <> 'no')"), "{declared}");
}

#[test]
fn a_recreate_that_was_cut_short_after_its_commit_is_completed() {
    let target = Target::direct(TestDatabase::mariadb());
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.deliver("a.csv", "id\nx\n", "--mode recreate").succeeds();
    target.execute("rename table t to t_driftline_new; create table t (id bigint)");
    assert_eq!(target.load("").succeeds().status(), "unchanged");
    assert_eq!(target.query("select id from t"), ["x"]);
}

#[test]
fn a_lost_connection_or_a_missing_privilege_leaves_the_rows() {
    // A lock on the ledger holds the load up after its rows have gone in.
    let systems = [
        (
            TestDatabase::postgres(),
            "begin; lock table _driftline_loads in share mode",
            "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
        ),
        (
            TestDatabase::mariadb(),
            "lock tables _driftline_loads read",
            "select count(*) from information_schema.processlist where db = database() and state like '%lock%'",
        ),
    ];
    for (database, lock, waiting) in systems {
        let scratch = Scratch::new();
        let proxy = Proxy::to(database.port());
        let load = |url: &str| scratch.run(&format!("load drops {url} --table t"));
        scratch.write("drops/a.csv", "id\n0\n");
        load(&database.url()).succeeds();
        scratch.write("drops/b.csv", format!("id,at\n{}", numbered("#,2032-01-01T10:00:00Z", 50_000)));
        let failed = load(&database.url_as(&database.user("hush-hush"), "hush-hush")).exits(1).says(&["GRANT"]);
        assert!(!failed.stderr.contains("hush"), "{failed:?}");
        let blocker = database.session();
        blocker.execute(lock);
        let url = database.url().replace(&database.port().to_string(), &proxy.port().to_string());
        let mut loader = scratch.command(&format!("load drops {url} --table t")).spawn().unwrap();
        wait_until(&mut loader, || database.query(waiting) != ["0"]);
        proxy.cut_all();
        Run::of(loader.wait_with_output().unwrap()).exits(1).says(&["lost"]);
        drop(blocker);
        assert_eq!(database.query("select count(*) from t"), ["1"]);
        load(&database.url()).succeeds();
        assert_eq!(database.query("select count(*), count(at) from t"), ["50001|50000"]);
    }
}

#[test]
fn a_database_is_copied_to_another() {
    let source = TestDatabase::postgres();
    source.execute(
        "create schema ops; create table ops.vans (plate text); create table fees (id int primary key, fee numeric(5,2), tags text[], at timestamp);
         insert into fees values (1, 1.5, '{a}', '2031-01-01'); insert into ops.vans values ('V')",
    );
    for (target, vans) in [
        (TestDatabase::postgres(), "ops.vans"),
        (TestDatabase::mariadb(), "ops_vans"),
        (TestDatabase::sqlite(), "ops_vans"),
    ] {
        let copy = || Scratch::new().run(&format!("copy {} {} --cursor at", source.url(), target.url())).succeeds();
        source.execute("delete from fees where id > 1");
        copy();
        source.execute("update fees set fee = 2.25; insert into fees values (2, 3, null, null)");
        copy();
        assert_eq!(target.query("select id, fee from fees order by 1"), ["1|2.25", "2|3.00"]);
        assert_eq!(target.query(&format!("select plate from {vans}")), ["V"]);
    }
}

#[test]
fn the_stored_format_opens_and_takes_more() {
    let target = Target::direct(TestDatabase::sqlite());
    target.execute(include_str!("../../../../testdata/stored/warehouse-1.sql"));
    assert_eq!(target.listed("rejects", "load_id raw_line"), ["1 x,AB"]);
    assert_eq!(target.deliver("b.csv", "Parcel ID,fee\n2,2.50\n", "").succeeds().drift(), [""; 0]);
    assert_eq!(target.listed("history", "load_id status"), ["1 loaded", "2 loaded"]);
    target.execute(r#"update _driftline_state set content = replace(content, '"format":1', '"format":99')"#);
    target.load("").exits(WRONG_CALL).says(&["format 99"]);
}

/// fakesnow checks no login, so a listener of the test's own takes the request, and PyJWT checks its token.
#[test]
fn a_key_pair_login_sends_a_token_that_verifies() {
    const CHECK: &str = r#"
import base64, hashlib, http.server, json, subprocess, sys, jwt
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import rsa
key, (program, folder) = rsa.generate_private_key(65537, 2048), sys.argv[1:]
open(f"{folder}/key.p8", "wb").write(key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.BestAvailableEncryption(b"hush")))
class Login(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        data = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"]
        claims = jwt.decode(data["TOKEN"], key.public_key(), ["RS256"])
        public = key.public_key().public_bytes(s.Encoding.DER, s.PublicFormat.SubjectPublicKeyInfo)
        print(data["AUTHENTICATOR"], claims["iss"].replace(base64.b64encode(hashlib.sha256(public).digest()).decode(), "KEY"))
        self.send_error(403)
server = http.server.HTTPServer(("127.0.0.1", 0), Login)
server.timeout = 30
options = f"protocol=http&account=acme-one&private_key_file={folder}/key.p8&private_key_passphrase=hush"
client = subprocess.Popen([program, "history", f"snowflake://ann@127.0.0.1:{server.server_port}/d?{options}", "--table", "t"])
server.handle_request()
client.wait()"#;
    let scratch = Scratch::new();
    let printed = fakesnow_python(CHECK, &[env!("CARGO_BIN_EXE_driftline"), scratch.path("drops").to_str().unwrap()]);
    assert_eq!(printed.trim(), "SNOWFLAKE_JWT ACME-ONE.ANN.SHA256:KEY");
}

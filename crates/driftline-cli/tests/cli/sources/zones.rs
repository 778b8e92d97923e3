//! The database's own time zone and styles, and instants in the hour that comes twice.

use driftline_testing::{OwnServer, TestDatabase};

use crate::copy::Copy;

/// In New York, the second and third are both 01:30, and the fourth is 01:10.
const INSTANTS: [&str; 5] = [
    "2021-07-01T12:00:00Z",
    "2021-11-07T05:30:00Z",
    "2021-11-07T06:30:00Z",
    "2021-11-07T06:10:00.250Z",
    "2021-12-01T03:00:00Z",
];
const SECONDS: [&str; 5] = ["1625140800.000", "1636263000.000", "1636266600.000", "1636265400.250", "1638327600.000"];

fn postgres(sql: &str) -> Copy {
    let database = TestDatabase::postgres();
    for setting in ["timezone = 'America/New_York'", "datestyle = 'SQL, DMY'", "standard_conforming_strings = off"] {
        database.execute(&format!("alter database {} set {setting}", database.name()));
    }
    Copy::of(database, sql)
}

/// Loads, merges and follows [`INSTANTS`] in `t (id, at, made)`. `seconds` gives those of `at` since 1970.
fn instants_travel_exactly(copy: &Copy, seconds: &str) {
    let url = copy.database.url();
    let stored = || copy.database.query(&format!("select {seconds} from t order by id"));
    let merge = |rows: &str| copy.merge_into(&url, rows, "{name: at, type: timestamptz}", "merge_order: at").succeeds();
    let rows: String = INSTANTS.iter().enumerate().map(|(id, at)| format!("{id},{at}\n")).collect();
    copy.scratch.write("first.csv", format!("id,at\n{rows}"));
    copy.scratch.run(&format!("load first.csv {url} --table t")).succeeds();
    assert_eq!(stored(), SECONDS);

    // By the local time, each would go the other way.
    merge(&format!("id,at\n1,{}\n3,{}\n5,{}\n5,{}\n", INSTANTS[3], INSTANTS[1], INSTANTS[3], INSTANTS[1]));
    assert_eq!(stored(), [0, 3, 2, 3, 4, 3].map(|at| SECONDS[at]));
    let late = "select count(*) from t where made between localtimestamp - interval '10' minute and localtimestamp";
    assert_eq!(copy.database.query(late), ["6"]);

    copy.database.execute("delete from t where id > 2");
    copy.run("--tables t --cursor at").succeeds();
    merge("id,at\n6,2021-11-07T06:20:00Z\n7,2021-11-07T05:50:00Z\n");
    copy.run("--tables t --cursor at --look-back 1h").succeeds();
    let folder = copy.run("--tables t --cursor at").succeeds().first_table()["target"].as_str().unwrap().to_owned();
    let copied = copy.scratch.query(&format!("select at from '{folder}' order by id"));
    let added = ["2021-11-07T06:20:00Z", "2021-11-07T05:50:00Z"];
    assert_eq!(copied, [INSTANTS[0], INSTANTS[3], INSTANTS[2], added[0], added[1]]);
}

#[test]
fn postgres_takes_and_gives_instants_exactly() {
    let copy = postgres("create table t (id bigint primary key, at timestamptz, made timestamp default now())");
    instants_travel_exactly(&copy, "extract(epoch from at)::numeric(13,3)");
}

#[test]
fn postgres_runs_users_sql_as_its_users_do_and_prints_as_any_server() {
    let copy = postgres(
        "create table t as select 1 as id, at, tstzrange(at, null) as during, interval '1 day' as span
             from (values (timestamptz '2031-01-31 22:00-05')) as one (at);
         create view v as select during, at::date as day, at::date::text as written, span, span::text as said from t;
         create table filtered as table t",
    );
    copy.scratch.write("queries/q.sql", r"select '01/02/2031'::date as day, 'it\'s' as word");
    copy.scratch.write("rules/public.filtered.yaml", "dataset: t\nwhere: at::date = '31/01/2031'");
    copy.run("--tables t,v,filtered --queries queries --contracts rules").succeeds();
    for table in ["t", "v", "filtered"] {
        assert_eq!(copy.rows(&format!("public/{table}"), "during, span"), [r#""[""2031-02-01 03:00:00+00"",)",P1D"#]);
    }
    assert_eq!(copy.rows("public/v", "day, written, said"), ["2031-01-31,31/01/2031,1 day"]);
    assert_eq!(copy.rows("q", "day, word"), ["2031-02-01,it's"]);
}

#[test]
fn a_postgres_cursor_on_a_view_goes_by_instants() {
    let copy =
        postgres("create table t as select 1 as id, timestamptz '2021-07-01 12:00Z' as at; create view v as table t");
    copy.scratch.write(
        "rules/public.v.yaml",
        "dataset: v\ncursor: at\ndeletes: keep\ncolumns: [{name: id, type: int32, key: true}]",
    );
    copy.run("--tables v --contracts rules").succeeds();
    copy.database.execute("insert into t values (2, '2021-07-01 11:50Z'), (3, '2021-07-01 11:40Z')");
    copy.run("--tables v --contracts rules").succeeds();
    assert_eq!(copy.rows("public/v", "id"), ["1", "2"]);
}

fn mysql_keeps_its_zone(server: &'static str) {
    let server = OwnServer::start(server);
    let copy = Copy::of(
        TestDatabase::mariadb_on(server.port()),
        "insert into mysql.time_zone values (1, 'N'); insert into mysql.time_zone_name values ('Eastern', 1);
         insert into mysql.time_zone_transition_type values (1, 0, -18000, 0, 'EST'), (1, 1, -14400, 1, 'EDT');
         insert into mysql.time_zone_transition values (1, 1615705200, 1), (1, 1636264800, 0);
         set global time_zone = 'Eastern';
         create table t (id bigint primary key, at timestamp(3) null, made datetime default current_timestamp);
         create view v as select at, date(at - interval 10 hour) as day from t where id in (0, 2)",
    );
    instants_travel_exactly(&copy, "unix_timestamp(at)");
    copy.scratch.write("queries/q.sql", "select at from t where id = 2");
    copy.run("--tables v --queries queries").succeeds();
    let days = copy.rows(&format!("{}/v", copy.database.name()), "at, day");
    assert_eq!(days, ["2021-07-01T12:00:00Z,2021-06-30", "2021-11-07T06:30:00Z,2021-11-06"]);
    assert_eq!(copy.rows("q", "at"), [INSTANTS[2]]);

    copy.database.execute("create table by_odbc (id bigint, at timestamp(3) null)");
    let mut load = copy.scratch.command("load first.csv --table by_odbc");
    assert!(load.arg(copy.database.odbc()).output().unwrap().status.success());
    assert_eq!(copy.database.query("select unix_timestamp(at) from by_odbc order by id"), SECONDS);
    copy.from(&copy.database.odbc(), "--tables by_odbc").succeeds();
    assert_eq!(
        copy.scratch.query(&format!("select at from 'lake/{}/by_odbc' order by id", copy.database.name())),
        INSTANTS
    );

    copy.database.execute("create table keyed (at timestamp primary key, n bigint)");
    copy.scratch.contract("{name: at, type: timestamptz, key: true}, {name: n, type: int64}", "");
    for (n, at) in [1, 2, 1, 2].map(|at| INSTANTS[at]).into_iter().enumerate() {
        copy.scratch.write(&format!("keys/{n}.csv"), format!("at,n\n{at},{n}\n"));
        let flags = "--table keyed --contract contract.yaml --mode merge";
        copy.scratch.run(&format!("load keys {} {flags}", copy.database.url())).succeeds();
    }
    assert_eq!(
        copy.database.query("select unix_timestamp(at), n from keyed order by n"),
        ["1636263000|2", "1636266600|3"]
    );

    // A default fills a null, and leaves a stored value as it is.
    let with_default = "{name: at, type: timestamptz, optional: true, default: '2030-01-01T00:00:00Z'}";
    copy.database.execute("insert into t (id) values (8)");
    copy.merge_into(&copy.database.url(), "id\n2\n8\n", with_default, "merge_order: _load_id").succeeds();
    let filled = copy.database.query("select unix_timestamp(at) from t where id in (2, 8) order by id");
    assert_eq!(filled, [SECONDS[2], "1893456000.000"]);
}

#[test]
fn mariadb_keeps_its_zone() {
    mysql_keeps_its_zone("mariadb");
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn mysql8_keeps_its_zone() {
    mysql_keeps_its_zone("mysql8");
}

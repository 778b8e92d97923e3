//! PostgreSQL: its types, snapshots, changes and logins.

use driftline_core::ErrorCode;
use driftline_db::{Relation, Selection, SharedScan, Since};
use driftline_testing::{Proxy, TestDatabase, certificates};
use futures::TryStreamExt;

use crate::support::{connect, everything, open, read, read_table};

#[tokio::test]
async fn each_type_keeps_its_value() {
    let cases = [
        ("'-9223372036854775808'::int8", "int64", "-9223372036854775808"),
        ("4000000000::oid", "int64", "4000000000"),
        ("(-0.001)::numeric(7,3)", "decimal(7,3)", "-0.001"),
        ("12300::numeric(3,-2)", "decimal(5,0)", "12300"),
        ("0.7142857142857142857142857::numeric", "decimal(25,25)", "0.7142857142857142857142857"),
        ("1e40::numeric", "string", r#""10000000000000000000000000000000000000000""#),
        ("'12.34'::money", "decimal(19,2)", "12.34"),
        ("'a'::char(3)", "string(3)", r#""a  ""#),
        ("'2031-01-01 00:00+05:30'::timestamptz", "timestamptz", r#""2030-12-31T18:30:00Z""#),
        ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "string", r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#),
        ("'live'::stage", "string", r#""live""#),
        ("'{draft,null}'::stage[]", "list<string>", r#"["draft",null]"#),
        ("'{{1,2},{3,4}}'::int[]", "string", r#""{{1,2},{3,4}}""#),
        ("7::rank", "int16", "7"),
        ("'[1,5)'::int4range", "string", r#""[1,5)""#),
        ("'10.0.0.1'::inet", "string", r#""10.0.0.1""#),
        ("'NaN'::numeric(5,2)", "decimal(5,2)", "null"),
        ("'infinity'::date", "date", r#""9999-12-31""#),
        ("'24:00'::time", "time", r#""23:59:59.999999""#),
    ];
    let database = TestDatabase::postgres();
    let list: Vec<_> = cases.iter().enumerate().map(|(at, (sql, ..))| format!("{sql} as c{at}")).collect();
    database.execute(&format!(
        "create type stage as enum ('draft', 'live'); create domain rank as int2; create table t as select {}",
        list.join(", ")
    ));
    let found = read_table(&database.url(), "t").await.unwrap();
    assert_eq!(found.types(), cases.map(|(_, ty, _)| ty));
    assert_eq!(found.rows, [cases.map(|(.., value)| value).join("|")]);
    assert_eq!(found.special_values.len(), 3);
}

#[tokio::test]
async fn a_large_table_is_split_and_each_row_comes_once() {
    let database = TestDatabase::postgres();
    database.execute("create table t with (fillfactor = 10) as select g as id from generate_series(1, 300000) g");
    let found = read_table(&database.url(), "t").await.unwrap();
    let mut ids: Vec<u32> = found.rows.iter().map(|row| row.parse().unwrap()).collect();
    ids.sort_unstable();
    assert!(found.splits > 1 && ids.into_iter().eq(1..=300_000), "{} split(s)", found.splits);
}

#[tokio::test]
async fn a_shared_scan_is_read_under_the_same_snapshot() {
    let database = TestDatabase::postgres();
    database.execute("create table t as select generate_series(1, 3) as id");
    let table = open(&connect(&database.url()).await.unwrap(), "t").await.unwrap();
    let scan = table.scan(&everything(&table)).await.unwrap();
    let sent = serde_json::to_string(&scan.share().unwrap()).unwrap();
    database.execute("insert into t values (4)");
    let shared: SharedScan = serde_json::from_str(&sent).unwrap();
    let chunks = shared.read(0).await.unwrap();
    let sizes: Vec<usize> = chunks.map_ok(|chunk| chunk.columns[0].len()).try_collect().await.unwrap();
    assert_eq!(sizes, [3]);
}

#[tokio::test]
async fn partitions_come_once_as_their_parent() {
    let database = TestDatabase::postgres();
    database.execute(
        "create table t (id int, note text) partition by range (id); create table low partition of t for values from (0) to (5);
         create table high (note text, id int); alter table t attach partition high default; insert into t values (1, 'a'), (9, 'b')",
    );
    assert_eq!(connect(&database.url()).await.unwrap().tables().await.unwrap().len(), 1);
    let mut rows = read_table(&database.url(), "t").await.unwrap().rows;
    rows.sort();
    assert_eq!(rows, [r#"1|"a""#, r#"9|"b""#]);
}

#[tokio::test]
async fn a_transaction_that_commits_late_is_found() {
    let database = TestDatabase::postgres();
    database.execute("create table t (id int); insert into t values (1)");
    let slow = database.session();
    slow.execute("begin; insert into t values (2)");
    database.execute("insert into t values (3)");
    let first = read_table(&database.url(), "t").await.unwrap();
    assert_eq!(first.rows, ["1", "3"]);
    slow.execute("commit");
    let table = open(&connect(&database.url()).await.unwrap(), "t").await.unwrap();
    let since = Selection { since: first.position.map(Since::Position), ..everything(&table) };
    assert!(read(&table, &since).await.unwrap().rows.contains(&"2".into()));
}

#[tokio::test]
async fn a_table_emptied_or_dropped_since_the_snapshot_is_an_error() {
    for change in ["truncate t", "drop table t", "drop table t; create table t (id int)"] {
        let database = TestDatabase::postgres();
        database.execute("create table t as select 1 as id");
        let source = connect(&database.url()).await.unwrap();
        source.tables().await.unwrap();
        database.execute(change);
        let outcome = async {
            let table = open(&source, "t").await?;
            read(&table, &everything(&table)).await
        };
        let error = outcome.await.unwrap_err();
        assert!(error.code() == ErrorCode::SourceChanged && error.hint().is_some(), "{change}: {error}");
    }
}

#[tokio::test]
async fn a_query_of_a_table_swapped_since_the_snapshot_is_an_error() {
    let database = TestDatabase::postgres();
    database.execute("create table t as select 1 as id; create table t_new (like t)");
    let source = connect(&database.url()).await.unwrap();
    database.execute("insert into t_new table t; alter table t rename to t_old; alter table t_new rename to t");
    let query = source.open(&Relation::Query("table t".into())).await.unwrap();
    let error = read(&query, &everything(&query)).await.unwrap_err();
    assert!(error.to_string().contains("t_new was renamed during the copy"), "{error}");
}

#[tokio::test]
async fn a_connection_lost_midway_is_transient() {
    let database = TestDatabase::postgres();
    database.execute("create table t as select g as id from generate_series(1, 200000) g");
    let proxy = Proxy::to(database.port());
    let url = database.url().replace(&database.port().to_string(), &proxy.port().to_string());
    let table = open(&connect(&url).await.unwrap(), "t").await.unwrap();
    proxy.cut_after(300_000);
    let error = read(&table, &everything(&table)).await.unwrap_err();
    assert!(error.is_transient() && error.code() == ErrorCode::ConnectionFailed, "{error}");
}

#[tokio::test]
async fn logins_and_privileges_get_their_remedies() {
    let database = TestDatabase::postgres();
    database.execute("create table t as select 1 as id");
    let user = database.user("p@ss/word");
    let wrong = connect(&database.url_as(&user, "hush-hush")).await.unwrap_err();
    assert_eq!((wrong.code(), wrong.fields()["sqlstate"].as_str()), (ErrorCode::AccessDenied, "28P01"));
    let wrong = wrong.with_remedy();
    assert!(wrong.contains("password") && !wrong.contains("hush"), "{wrong}");
    let denied = read_table(&database.url_as(&user, "p@ss/word"), "t").await.unwrap_err();
    assert_eq!((denied.code(), denied.fields()["sqlstate"].as_str()), (ErrorCode::AccessDenied, "42501"));
    assert!(denied.with_remedy().contains("GRANT"), "{denied}");
}

#[tokio::test]
async fn certificates_are_checked_as_sslmode_says() {
    let database = TestDatabase::postgres();
    for (host, mode, authority, connects) in [
        ("localhost", "verify-full", "ca.crt", true),
        ("127.0.0.1", "verify-full", "ca.crt", false),
        ("127.0.0.1", "verify-ca", "ca.crt", true),
        ("localhost", "verify-ca", "other-ca.crt", false),
    ] {
        let options = format!("?sslmode={mode}&sslrootcert={}", certificates().join(authority).display());
        let url = database.url().replace("127.0.0.1", host) + &options;
        match connect(&url).await {
            Ok(_) => assert!(connects, "{url}"),
            Err(error) => assert!(!connects && error.to_string().contains("TLS with"), "{url}: {error}"),
        }
    }
}

//! One moment for all tables, splits, and faults in the middle of a copy.

use driftline_core::ErrorCode;
use driftline_db::Chunk;
use driftline_testing::{Proxy, TestDatabase};
use futures::TryStreamExt;

use super::numbers;
use crate::support::{connect, everything, open, read};

on_both_servers!(
    a_large_table_is_split_under_one_moment,
    a_login_that_cannot_lock_reads_one_moment,
    an_open_transaction_is_neither_seen_nor_harmed,
    a_table_without_transactions_gets_a_warning,
    a_dropped_table_is_named_and_stops_no_other,
    a_lost_connection_is_transient,
);

async fn a_large_table_is_split_under_one_moment(db: TestDatabase) {
    db.execute(&format!(
        "create table t (id bigint unsigned primary key, body text);
         insert into t select 18446744073709551615 - n * n, repeat('x', 7000) from {}; analyze table t",
        numbers(3000)
    ));
    let table = open(&connect(&db.url()).await.unwrap(), "t").await.unwrap();
    let scan = table.scan(&everything(&table)).await.unwrap();
    db.execute("delete from t where id % 7 = 0; insert into t values (0, '')");
    assert!(scan.splits().len() > 1);
    // The streams are open together, so each has another connection.
    let mut streams = Vec::new();
    let mut sizes = Vec::new();
    for split in scan.splits() {
        streams.push(scan.read(&split).await.unwrap());
    }
    for stream in streams {
        sizes.extend(stream.map_ok(|chunk| chunk.columns[0].len()).try_collect::<Vec<_>>().await.unwrap());
    }
    assert_eq!(sizes.iter().sum::<usize>(), 3000);
    assert!(sizes.iter().all(|rows| (rows - 1) * 7000 < Chunk::BYTES));
}

async fn a_login_that_cannot_lock_reads_one_moment(db: TestDatabase) {
    let user = db.user("hush");
    db.execute(&format!("create table a (n int); create table b (n int); grant select on {}.* to {user}", db.name()));
    let source = connect(&db.url_as(&user, "hush")).await.unwrap();
    for name in ["a", "b", "a"] {
        let table = open(&source, name).await.unwrap();
        assert!(read(&table, &everything(&table)).await.unwrap().rows.is_empty());
        db.execute("insert into a values (1); insert into b values (1)");
    }
    assert!(source.warnings().is_empty());
}

async fn an_open_transaction_is_neither_seen_nor_harmed(db: TestDatabase) {
    db.execute("create table a (n int); create table b (n int); insert into b values (1)");
    let writer = db.session();
    writer.execute("begin; insert into b values (2)");
    let table = open(&connect(&db.url()).await.unwrap(), "b").await.unwrap();
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, ["1"]);
    writer.execute("insert into a values (2); commit");
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, ["1"]);
    assert_eq!(db.query("select count(*) from a, b"), ["2"]);
}

async fn a_table_without_transactions_gets_a_warning(db: TestDatabase) {
    db.execute("create table t (n int) engine = MyISAM; insert into t values (1)");
    let source = connect(&db.url()).await.unwrap();
    let table = open(&source, "t").await.unwrap();
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, ["1"]);
    assert!(source.warnings()[0].text.contains("`t` is stored by MyISAM, which has no transactions"));
}

async fn a_dropped_table_is_named_and_stops_no_other(db: TestDatabase) {
    db.execute("create table kept (n int); create table gone (n int); create table emptied select 1 as n");
    let source = connect(&db.url()).await.unwrap();
    let kept = open(&source, "kept").await.unwrap();
    let gone = open(&source, "gone").await.unwrap();
    let emptied = open(&source, "emptied").await.unwrap();
    read(&kept, &everything(&kept)).await.unwrap();
    db.execute("drop table gone; truncate emptied; insert into kept values (1)");
    for table in [gone, emptied] {
        let error = read(&table, &everything(&table)).await.unwrap_err();
        assert!(error.to_string().contains("dropped or altered during the copy"), "{error}");
        assert_eq!(error.code(), ErrorCode::SourceChanged);
    }
    assert!(read(&kept, &everything(&kept)).await.unwrap().rows.is_empty());
    assert!(source.warnings().is_empty());
}

async fn a_lost_connection_is_transient(db: TestDatabase) {
    db.execute(&format!("create table t select n, repeat('x', 100) as body from {}", numbers(5000)));
    let proxy = Proxy::to(db.port());
    let url = db.url().replace(&format!(":{}/", db.port()), &format!(":{}/", proxy.port()));
    let source = connect(&url).await.unwrap();
    let table = open(&source, "t").await.unwrap();
    proxy.cut_after(200_000);
    let error = read(&table, &everything(&table)).await.unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("the connection was lost"), "{error}");
    proxy.cut_all();
    let table = open(&source, "t").await.unwrap();
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows.len(), 5000);
    assert!(source.warnings()[0].text.contains("of a later moment"));
}

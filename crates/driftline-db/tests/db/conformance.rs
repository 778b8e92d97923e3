//! What every source must do, directly and through ODBC.

use driftline_db::{CursorValue, Relation, Selection, Since};
use driftline_testing::TestDatabase;

use crate::support::{connect, everything, open, read};

const FEES: &str = "create table fees (id int not null primary key, code varchar(8) default 'it''s', due date);
    insert into fees values (1, 'a', '2031-01-01'), (2, '', '2031-01-02'), (3, null, null);
    create table fees_x (other int); create table feesyx (unrelated int); create view paid as select id from fees";

async fn the_catalogue_is_read(database: &TestDatabase, url: &str) {
    database.execute(FEES);
    let source = connect(url).await.unwrap();
    let mut listed: Vec<_> =
        source.tables().await.unwrap().into_iter().map(|table| (table.name, table.is_view)).collect();
    listed.sort();
    assert_eq!(
        listed,
        [("fees".into(), false), ("fees_x".into(), false), ("feesyx".into(), false), ("paid".into(), true)]
    );
    let fees = open(&source, "fees").await.unwrap();
    let facts: Vec<_> =
        fees.columns().iter().map(|it| (it.name.as_str(), it.key, it.nullable, it.default.as_deref())).collect();
    assert_eq!(facts, [("id", true, false, None), ("code", false, true, Some("it's")), ("due", false, true, None)]);
    let empty = open(&source, "fees_x").await.unwrap();
    let found = read(&empty, &everything(&empty)).await.unwrap();
    assert_eq!((found.columns.len(), found.rows.len()), (1, 0));
}

async fn a_selection_takes_its_columns_and_rows(database: &TestDatabase, url: &str) {
    database.execute(FEES);
    let fees = open(&connect(url).await.unwrap(), "fees").await.unwrap();
    let selection =
        Selection { columns: vec![0, 1], filter: Some("id > 1 -- not the first".into()), ..Selection::default() };
    assert_eq!(read(&fees, &selection).await.unwrap().rows, [r#"2|"""#, "3|null"]);
    let since = Some(Since::Value { column: 2, least: CursorValue::Date("2031-01-02".parse().unwrap()) });
    let rows = read(&fees, &Selection { columns: vec![0], since, ..Selection::default() }).await.unwrap().rows;
    assert!(rows.ends_with(&["2".into(), "3".into()]), "{rows:?}");
}

async fn a_bad_query_harms_nothing(database: &TestDatabase, url: &str) {
    database.execute(FEES);
    let source = connect(url).await.unwrap();
    for query in ["delete from fees", "select 1; delete from fees", "select * from nowhere"] {
        let outcome = async {
            let table = source.open(&Relation::Query(query.into())).await?;
            read(&table, &everything(&table)).await
        };
        outcome.await.unwrap_err();
    }
    let fees = open(&source, "fees").await.unwrap();
    assert_eq!(read(&fees, &everything(&fees)).await.unwrap().rows.len(), 3);
    assert_eq!(source.warnings(), []);
}

async fn tables_are_of_one_moment(database: &TestDatabase, url: &str) {
    database.execute(if url.to_lowercase().contains("sqlite") { "pragma journal_mode = wal" } else { "select 1" });
    database.execute(FEES);
    let source = connect(url).await.unwrap();
    let fees = open(&source, "fees").await.unwrap();
    let other = open(&source, "fees_x").await.unwrap();
    read(&fees, &everything(&fees)).await.unwrap();
    database.execute("insert into fees_x values (1)");
    assert_eq!(read(&other, &everything(&other)).await.unwrap().rows.len(), 0);
}

macro_rules! conformance {
    ($($(#[$attribute:meta])* $name:ident: $system:ident, $address:ident;)+) => {$(
        mod $name {
            conformance!(@cases [$(#[$attribute])*] $system $address
                the_catalogue_is_read a_selection_takes_its_columns_and_rows a_bad_query_harms_nothing tables_are_of_one_moment);
        }
    )+};
    (@cases $attributes:tt $system:ident $address:ident $($case:ident)+) => {
        $(conformance!(@case $attributes $system $address $case);)+
    };
    (@case [$(#[$attribute:meta])*] $system:ident $address:ident $case:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $case() {
            let database = super::TestDatabase::$system();
            super::$case(&database, &database.$address()).await;
        }
    };
}

conformance! {
    postgres: postgres, url;
    mariadb: mariadb, url;
    #[ignore = "needs scripts/test --heavy"]
    mysql8: mysql8, url;
    sqlite: sqlite, url;
    #[cfg_attr(not(feature = "odbc"), ignore = "needs the feature `odbc`")]
    postgres_odbc: postgres, odbc;
    #[cfg_attr(not(feature = "odbc"), ignore = "needs the feature `odbc`")]
    mariadb_odbc: mariadb, odbc;
    #[cfg_attr(not(feature = "odbc"), ignore = "needs the feature `odbc`")]
    sqlite_odbc: sqlite, odbc;
}

//! MySQL and MariaDB: the catalogue, queries and cursors.

use driftline_db::{CursorValue, Relation, Selection, Since};
use driftline_testing::TestDatabase;

use crate::support::{connect, everything, open, read, read_table};

/// Makes each `async fn(TestDatabase)` a test on MariaDB, and a heavy one on MySQL 8.
macro_rules! on_both_servers {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn mariadb() {
                super::$test(driftline_testing::TestDatabase::mariadb()).await;
            }

            #[tokio::test]
            #[ignore = "needs scripts/test --heavy"]
            async fn heavy_mysql8() {
                super::$test(driftline_testing::TestDatabase::mysql8()).await;
            }
        }
    )+};
}

mod logins;
mod snapshots;
mod swaps;
mod types;

on_both_servers!(the_catalogue_is_read, a_query_is_one_select, a_cursor_misses_no_row_that_comes_out_as_null);

/// A table of `count` rows, whose one column `n` counts from 0.
pub(crate) fn numbers(count: u32) -> String {
    let thousand = "with recursive s (i) as (select 0 union all select i + 1 from s where i < 999)";
    format!(
        "({thousand} select 1000 * a.i + b.i as n from s a, s b where a.i <= {count} div 1000 having n < {count}) numbers"
    )
}

async fn the_catalogue_is_read(db: TestDatabase) {
    db.execute(
        r"create table `a ``b` (id int, part char(2), code varchar(8) not null default 'it''s\\' comment 'Größe',
              n int default -1, twice int as (n * 2), word varchar(4) default 'NULL', hidden int invisible default 7,
              primary key (part, id));
          create view v as select code, n + 1 as next from `a ``b`;
          insert into `a ``b` (id, part) values (1, 'x')",
    );
    let source = connect(&db.url()).await.unwrap();
    let listed: Vec<_> = source.tables().await.unwrap().iter().map(|it| format!("{it} {}", it.is_view)).collect();
    assert_eq!(listed, [format!("{}.a `b false", db.name()), format!("{}.v true", db.name())]);
    assert_eq!(source.search_path(), [db.name()]);
    let other_spelling = db.url().replace("mysql://", "mariadb://").replace("127.0.0.1", "localhost");
    assert_eq!(connect(&other_spelling).await.unwrap().identity(), source.identity());

    let table = open(&source, "a `b").await.unwrap();
    let facts = table.columns().iter().map(|it| {
        let default = it.default.as_deref().unwrap_or("-");
        let comment = it.comment.as_deref().unwrap_or("-");
        format!("{} {} {} {} {default} {comment}", it.name, it.ty, it.key, it.nullable)
    });
    let expected = [
        "id int32 true false - -",
        "part string(2) true false - -",
        r"code string(8) false false it's\ Größe",
        "n int32 false true -1 -",
        "twice int32 false true - -",
        "word string(4) false true NULL -",
        "hidden int32 false true 7 -",
    ];
    assert_eq!(facts.collect::<Vec<_>>(), expected);
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, [r#"1|"x"|"it's\\"|-1|-2|"NULL"|7"#]);
    assert_eq!(read_table(&db.url(), "v").await.unwrap().rows, [r#""it's\\"|0"#]);
}

async fn a_query_is_one_select(db: TestDatabase) {
    db.execute("create table t (n int, code varchar(3)); insert into t values (1, 'a'), (2, 'b'), (3, null)");
    let source = connect(&db.url()).await.unwrap();
    let query =
        "# it's a report;\nwith u as (select * from t) select n, n / 2 as N, code, ';\\'' x from u /* ; */; -- end";
    let table = source.open(&Relation::Query(query.into())).await.unwrap();
    let selection = Selection { filter: Some("n > 1 -- not the first".into()), ..everything(&table) };
    let found = read(&table, &selection).await.unwrap();
    assert_eq!(found.columns.iter().map(|column| &column.name).collect::<Vec<_>>(), ["n", "N", "code", "x"]);
    assert_eq!(found.types(), ["int32", "decimal(14,4)", "string(3)", "string"]);
    assert_eq!(found.rows, [r#"2|1.0000|"b"|";'""#, r#"3|1.5000|null|";'""#]);

    let selection = Selection { filter: Some("m > 1".into()), ..everything(&table) };
    let error = read(&table, &selection).await.unwrap_err().to_string();
    assert!(error.contains("Unknown column 'm'") && !error.contains("altered"), "{error}");
    for (query, cause) in [
        ("select 1; select 2", "several statements"),
        ("delete from t", "not a SELECT"),
        ("select * from t for update", "would write or lock"),
        ("select max(n) from t into @most", "would write or lock"),
        ("select * from t where n = ?", "has parameters"),
        ("select m from t", "Unknown column 'm'"),
    ] {
        let outcome = async {
            let table = source.open(&Relation::Query(query.into())).await?;
            read(&table, &everything(&table)).await
        };
        let error = outcome.await.unwrap_err();
        assert!(error.to_string().contains(cause), "{query}: {error}");
    }
}

async fn a_cursor_misses_no_row_that_comes_out_as_null(db: TestDatabase) {
    db.execute(
        "set sql_mode = 'ALLOW_INVALID_DATES';
         create table t (id int primary key, at datetime(6), stamp timestamp null, ratio float);
         insert into t values (1, '2031-07-01 11:59:59', '2031-07-01 11:59:59', 0.1),
             (2, '2031-07-01 12:00:00.000400', '2031-07-01 12:00:00', 0.7), (3, '0000-00-00', '0000-00-00', 7),
             (4, '2020-02-31', null, null), (5, null, '2020-01-01', 0.69), (6, '2020-00-01', '2032-01-01', -1)",
    );
    let table = open(&connect(&db.url()).await.unwrap(), "t").await.unwrap();
    let ids = async |column, least| {
        let selection =
            Selection { columns: vec![0], since: Some(Since::Value { column, least }), ..Selection::default() };
        read(&table, &selection).await.unwrap().rows.join(" ")
    };
    assert_eq!(ids(1, CursorValue::Timestamp("2031-07-01T12:00:00.000400".parse().unwrap())).await, "2 3 4 5 6");
    assert_eq!(ids(2, CursorValue::Instant("2031-07-01T12:00:00Z".parse().unwrap())).await, "2 3 4 6");
    assert_eq!(ids(3, CursorValue::Number("0.7".into())).await, "2 3 4");
    assert_eq!(ids(0, CursorValue::Number("5".into())).await, "5 6");
}

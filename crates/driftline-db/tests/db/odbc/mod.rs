//! Through the PostgreSQL, MariaDB and SQLite drivers.

mod db2;
mod defaults;

use driftline_core::ErrorCode;
use driftline_db::{Relation, Replacement};
use driftline_testing::TestDatabase;

use crate::support::{connect, everything, read, read_table};

#[tokio::test]
async fn postgres_gives_the_values_of_the_direct_reader() {
    let database = TestDatabase::postgres();
    database.execute(
        r#"create table bounded (a bool, b int2, c int4, d int8, e real, f float8, g numeric(12,3), h varchar(3), i date,
             j timestamp, k timestamptz, l time);
           insert into bounded values (true, -32768, 7, 9223372036854775807, 1.1, 0.30000000000000004, -0.125, 'é👍x',
             '0001-01-01', '2031-03-30 02:30:00.000001', '2031-01-01 00:00+05:30', '23:59:59.999999');
           insert into bounded default values;
           create table "Löng" as select *, repeat('é👍', 40000) "tëxt", repeat('v', 300)::varchar v, '\x00ff'::bytea bytes,
             0.7142857142857142857142857 ratio, '{"a": 1}'::json doc, gen_random_uuid() id from bounded"#,
    );
    for table in ["bounded", "Löng"] {
        let through = read_table(&database.odbc(), table).await.unwrap();
        let direct = read_table(&database.url(), table).await.unwrap();
        assert!(through.rows == direct.rows, "{:.600}\n{:.600}", through.rows[0], direct.rows[0]);
        assert_eq!(through.types(), direct.types());
    }
}

#[tokio::test]
async fn mariadb_gives_the_values_of_the_direct_reader() {
    let database = TestDatabase::mariadb();
    database.execute(
        "set sql_mode = ''; create table bounded (a tinyint(1), b int unsigned, c bigint unsigned, d float, e double, f decimal(12,3),
           g varchar(3), h date, i datetime(6), j timestamp(3) null, k time(6), l int(5) zerofill) charset utf8mb4;
         insert into bounded values (5, 4000000123, 18000000000000000007, 16777215, 0.30000000000000004e0, -0.125, 'Ø👍x',
           '0000-00-00', '2031-03-30 02:30:00.000001', '2031-01-01 00:00:00.5', '100:00:01', 42);
         create table long_values charset utf8mb4 as select *, repeat('Ú👍', 40000) body, x'00ff' bytes from bounded",
    );
    for table in ["bounded", "long_values"] {
        let through = read_table(&database.odbc(), table).await.unwrap();
        let direct = read_table(&database.url(), table).await.unwrap();
        assert!(through.rows == direct.rows, "{:.600}\n{:.600}", through.rows[0], direct.rows[0]);
        assert_eq!(through.types(), direct.types());
        assert_eq!(through.special_values.len(), 1);
    }
}

#[tokio::test]
async fn special_values_are_counted() {
    let database = TestDatabase::postgres();
    database.execute("create table t as select 'NaN'::numeric(5,2) a, 'infinity'::date b, '-infinity'::timestamp c, '0044-03-15 BC'::date d");
    let found = read_table(&database.odbc(), "t").await.unwrap();
    assert_eq!(found.rows, [r#"null|"9999-12-31"|"0001-01-01T00:00:00"|null"#]);
    let replacements: Vec<_> = found.special_values.iter().map(|special| special.replacement).collect();
    assert_eq!(
        replacements,
        [Replacement::Null, Replacement::StandIn("9999-12-31"), Replacement::StandIn("0001-01-01"), Replacement::Null]
    );
}

#[tokio::test]
async fn sqlite_values_need_not_match_their_types() {
    let database = TestDatabase::sqlite();
    database.execute(
        "create table t (n integer, big integer, code varchar(2), price numeric(10,2));
         insert into t values (1, 9007199254740993, 'longer', 0.99), ('many', 2, 'é', 12)",
    );
    let found = read_table(&database.odbc(), "t").await.unwrap();
    assert_eq!(found.rows, [r#""1"|9007199254740993|"longer"|0.99"#, r#""many"|2|"é"|12.00"#]);
    assert!(found.warnings[0].text.contains("`many`"), "{:?}", found.warnings);
}

#[tokio::test]
async fn sqlite_floats_and_text_come_whole() {
    let database = TestDatabase::sqlite();
    database.execute(
        "create table t (f real, n numeric, s text);
         insert into t values (0.1 + 0.2, 0.1 + 0.2, 'a' || char(0) || 'b'), (0.1, 0.1, 'c')",
    );
    let expected = [r#"0.30000000000000004|0.30000000000000004|"X'610062'""#, r#"0.1|0.10000000000000000|"c""#];
    assert_eq!(read_table(&database.odbc(), "t").await.unwrap().rows, expected);
    let query = Relation::Query("select f, n as f, s from t".into());
    let table = connect(&database.odbc()).await.unwrap().open(&query).await.unwrap();
    let rows = read(&table, &everything(&table)).await.unwrap().rows;
    assert!(rows[0] == expected[0] && rows[1].starts_with("0.1|0.1"), "{rows:?}");
}

#[tokio::test]
async fn a_query_does_not_lose_the_era_of_a_date() {
    let database = TestDatabase::postgres();
    let query = Relation::Query("select date '0044-03-15 BC', date '2031-03-15'".into());
    let table = connect(&database.odbc()).await.unwrap().open(&query).await.unwrap();
    let found = read(&table, &everything(&table)).await.unwrap();
    assert_eq!((found.rows, found.special_values.len()), (vec![r#"null|"2031-03-15""#.into()], 1));
}

#[tokio::test]
async fn a_query_is_run_as_written() {
    let database = TestDatabase::postgres();
    let query = Relation::Query("with n as (select 2.50 a, 'x' b) select * from n; -- done".into());
    let table = connect(&database.odbc()).await.unwrap().open(&query).await.unwrap();
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, [r#"2.50|"x""#]);
}

#[tokio::test]
async fn a_missing_driver_and_a_wrong_password_are_named() {
    let error = connect("odbc:Driver={No Such};Pwd=hush-hush").await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::ConnectionFailed);
    let error = error.with_remedy();
    assert!(error.contains("install the database's ODBC driver") && !error.contains("hush"), "{error}");
    let database = TestDatabase::postgres();
    let login = format!("Uid={};Pwd=hush-hush", database.user("other"));
    let error = connect(&database.odbc().replace("Uid=postgres", &login)).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::AccessDenied);
    assert!(std::error::Error::source(&error).is_none(), "the driver's own error may quote the password");
    let error = error.with_remedy();
    assert!(error.contains("check Uid and Pwd") && !error.contains("hush"), "{error}");
}

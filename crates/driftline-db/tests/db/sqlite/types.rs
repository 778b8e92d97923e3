//! A column's type, from what it declares and what it holds.

use arrow::array::AsArray;
use driftline_db::{Relation, Replacement};
use driftline_testing::TestDatabase;
use futures::TryStreamExt;

use super::database;
use crate::support::{Read, connect, everything, read_table};

/// A declared type and its values; then the type, the values and a part of the warning that come out.
const CASES: &[(&str, &str, &str, &str, &str)] = &[
    ("smallint", "(1), (null), (-9223372036854775808)", "int64", "1 null -9223372036854775808", ""),
    ("int", "(1), (2.5), ('n/a'), ('')", "string", r#""1" "2.5" "n/a" """#, "but holds `n/a`, so it is string"),
    ("int", "(1), (2.5)", "decimal(2,1)", "1.0 2.5", "but holds `2.5`"),
    ("real", "(1), (0.1), (9e999)", "float64", r#"1.0 0.1 "inf""#, ""),
    ("numeric(10,2)", "(1.98), (3), (-0.1)", "decimal(10,2)", "1.98 3.00 -0.10", ""),
    ("decimal(4,2)", "(1.005), (12345)", "decimal(8,3)", "1.005 12345.000", "more digits than its decimal(4,2)"),
    ("decimal(4,2)", "(0.1 + 0.2)", "decimal(19,17)", "0.30000000000000004", "more digits"),
    ("decimal(4,2)", "(1e300), (1)", "float64", "1e300 1.0", "more digits"),
    ("numeric", "(1), (20)", "int64", "1 20", ""),
    ("numeric", "(0.25), (20)", "decimal(4,2)", "0.25 20.00", ""),
    ("boolean", "(0), (1)", "boolean", "false true", ""),
    ("boolean", "(1), (-1)", "int64", "1 -1", "holds `-1`"),
    ("varchar(3)", "('äöü'), ('007')", "string(3)", r#""äöü" "007""#, ""),
    ("varchar(3)", "('a'), ('abcd')", "string", r#""a" "abcd""#, "holds `abcd`"),
    ("date", "('2031-03-04'), ('2031-03-05 00:00:00')", "date", r#""2031-03-04" "2031-03-05""#, ""),
    ("date", "('2031-03-04T05:06')", "timestamp", r#""2031-03-04T05:06:00""#, "holds `2031-03-04T05:06`"),
    ("date", "('2031-03-04'), ('2031-02-30')", "string", r#""2031-03-04" "2031-02-30""#, "holds `2031-02-30`"),
    ("date", "('04/03/2031')", "string", r#""04/03/2031""#, "holds `04/03/2031`"),
    ("datetime", "('1969-12-31 23:59:59.1234560')", "timestamp", r#""1969-12-31T23:59:59.123456""#, ""),
    ("datetime", "('2031-03-04 05:06:07.1234567')", "string", r#""2031-03-04 05:06:07.1234567""#, "holds"),
    ("timestamp", "('2031-03-04T05:06:07+05:30')", "timestamptz", r#""2031-03-03T23:36:07Z""#, ""),
    ("timestamp", "('2031-03-04'), ('2031-03-04 05:06Z')", "string", r#""2031-03-04" "2031-03-04 05:06Z""#, "05:06Z"),
    ("timestamp", "(1930000000)", "int64", "1930000000", "holds `1930000000`"),
    ("datetime", "(2462929.5)", "float64", "2462929.5", "holds `2462929.5`"),
    ("time", "('05:06'), ('23:59:59.5')", "time", r#""05:06:00" "23:59:59.500""#, ""),
    ("time", "('25:00:00')", "string", r#""25:00:00""#, "holds `25:00:00`"),
    ("json", "('[1]'), ('12')", "json", r#""[1]" "12""#, ""),
    ("json", "('[1]'), ('{')", "string", r#""[1]" "{""#, "holds `{`"),
    ("blob", "(x'00ff'), ('a'), (x'')", "binary", r#""00ff" "61" """#, ""),
    ("", "(1), (2.5)", "float64", "1.0 2.5", ""),
    ("", "(9007199254740993), (2.5)", "decimal(17,1)", "9007199254740993.0 2.5", ""),
    ("", "(9007199254740993), (1e-300)", "string", r#""9007199254740993" "1e-300""#, "mixes kinds"),
    ("", "(x'00')", "binary", r#""00""#, ""),
    ("", "('2031-03-04'), ('12')", "string", r#""2031-03-04" "12""#, ""),
    ("", "(1), ('a')", "string", r#""1" "a""#, "mixes kinds of value, first at `a`"),
];

fn table_sql(name: &str, declared: &str, values: &str) -> String {
    format!("create table {name} (c {declared}); insert into {name} values {values};")
}

async fn read_values(declared: &str, values: &str) -> Read {
    read_table(&database(&table_sql("t", declared, values)).url(), "t").await.unwrap()
}

#[tokio::test]
async fn every_value_has_a_say() {
    let tables = CASES.iter().enumerate().map(|(at, case)| table_sql(&format!("t{at}"), case.0, case.1));
    let db = database(&format!("begin; {} commit", tables.collect::<String>()));
    for (at, (declared, values, ty, rows, warning)) in CASES.iter().enumerate() {
        let found = read_table(&db.url(), &format!("t{at}")).await.unwrap();
        assert_eq!([found.types().concat(), found.rows.join(" ")], [*ty, *rows], "{declared} {values}");
        let warned: String = found.warnings.iter().map(ToString::to_string).collect();
        assert!(warned.contains(warning) && warned.is_empty() == warning.is_empty(), "{declared} {values}: {warned}");
    }
}

#[tokio::test]
async fn a_column_of_nulls_is_untyped() {
    let found = read_values("numeric(5,2)", "(null)").await;
    assert_eq!((found.types().concat().as_str(), found.columns[0].annotations.untyped), ("decimal(5,2)", true));
}

#[tokio::test]
async fn special_values_are_counted() {
    let found = read_values("text", "('a'), (x'6869'), (x'0001'), (cast(x'e9' as text))").await;
    assert_eq!(found.rows, [r#""a""#, r#""hi""#, r#""X'0001'""#, r#""X'E9'""#]);
    let counts: Vec<_> = found.special_values.iter().map(|special| (special.what, special.count)).collect();
    assert_eq!(counts, [("stored as a blob", 1), ("with bytes that are not text", 2)]);

    let found = read_values("decimal(5,2)", "(9e999), (1.5)").await;
    assert_eq!((found.rows.join(" ").as_str(), found.special_values[0].replacement), ("null 1.50", Replacement::Null));
}

#[tokio::test]
async fn every_amount_in_cents_is_exact() {
    let db = database(
        "create table t (amount numeric(10,2));
         with recursive n(i) as (select -9999 union all select i + 1 from n where i < 9999)
         insert into t select i / 100.0 from n",
    );
    let found = read_table(&db.url(), "t").await.unwrap();
    assert_eq!(found.types(), ["decimal(10,2)"]);
    assert_eq!(found.rows, db.query("select printf('%.2f', amount) from t"));
}

#[tokio::test]
async fn a_value_that_was_not_measured_comes_as_text() {
    let db = TestDatabase::sqlite();
    // Of 64 columns, some get a number when measured and text when read.
    let query = format!("select {}", ["iif(random() > 0, 1, 'x')"; 64].join(", "));
    let table = connect(&db.url()).await.unwrap().open(&Relation::Query(query)).await.unwrap();
    let scan = table.scan(&everything(&table)).await.unwrap();
    let mut seen_text = false;
    for _ in 0..8 {
        let chunk = scan.read(&scan.splits()[0]).await.unwrap().try_next().await.unwrap().unwrap();
        for (array, column) in chunk.columns.iter().zip(scan.columns()) {
            assert_eq!(array.null_count(), 0);
            seen_text |= column.ty.is_integer() && array.as_string_opt::<i32>().is_some_and(|it| it.value(0) == "x");
        }
    }
    assert!(seen_text);
}

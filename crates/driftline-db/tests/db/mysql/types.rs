//! What each of MySQL's types becomes.

use driftline_core::WarningCode;
use driftline_db::{Relation, Replacement};
use driftline_testing::TestDatabase;

use crate::support::{connect, everything, read, read_table};

on_both_servers!(each_type_keeps_its_extremes, special_values_are_counted, values_settle_times_and_wide_decimals);

/// The declared type, a value in SQL, Driftline's type, and the value as JSON.
const CASES: &[(&str, &str, &str, &str)] = &[
    ("tinyint(1)", "-128", "int16", "-128"),
    ("tinyint unsigned", "255", "int16", "255"),
    ("smallint unsigned", "65535", "int32", "65535"),
    ("mediumint", "-8388608", "int32", "-8388608"),
    ("mediumint unsigned", "16777215", "int32", "16777215"),
    ("int(6) unsigned zerofill", "4294967295", "int64", "4294967295"),
    ("bigint", "-9223372036854775808", "int64", "-9223372036854775808"),
    ("bigint unsigned", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
    ("year", "2155", "int16", "2155"),
    ("bit(1)", "1", "boolean", "true"),
    ("bit(9)", "b'100000001'", "int64", "257"),
    ("bit(64)", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
    ("decimal(38,30)", "-0.000000000000000000000000000001", "decimal(38,30)", "-0.000000000000000000000000000001"),
    ("decimal(6,2) zerofill", "1.5", "decimal(6,2)", "1.50"),
    ("float", "1.2345678", "float32", "1.2345678"),
    ("double", "0.30000000000000004", "float64", "0.30000000000000004"),
    ("date", "'0001-01-01'", "date", r#""0001-01-01""#),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "timestamp", r#""9999-12-31T23:59:59.999999""#),
    ("timestamp(6) null", "'2031-03-04 05:06:07.000008'", "timestamptz", r#""2031-03-04T03:06:07.000008Z""#),
    ("time(6)", "'23:59:59.999999'", "time", r#""23:59:59.999999""#),
    ("char(3)", "'a😀'", "string(3)", r#""a😀""#),
    ("varchar(4) character set latin1", "'é€ '", "string(4)", r#""é€ ""#),
    ("text character set sjis", "'日本?'", "string", r#""日本?""#),
    ("enum('a', 'b''c')", "2", "string", r#""b'c""#),
    ("set('x', 'y', 'z')", "'z,x'", "string", r#""x,z""#),
    ("json", r#"'{"a": [1, null]}'"#, "json", r#""{\"a\": [1, null]}""#),
    ("binary(3)", "x'00ff'", "binary", r#""00ff00""#),
    ("longblob", "''", "binary", r#""""#),
    ("point", "point(1.5, -2)", "string", r#""POINT(1.5 -2)""#),
    ("geometry", "st_geomfromtext('POINT(3 4)', 3857)", "string", r#""SRID=3857;POINT(3 4)""#),
];

async fn each_type_keeps_its_extremes(db: TestDatabase) {
    let columns: Vec<_> = CASES.iter().enumerate().map(|(at, case)| format!("c{at} {}", case.0)).collect();
    let values: Vec<_> = CASES.iter().map(|case| case.1).collect();
    db.execute(&format!(
        "set time_zone = '+02:00'; create table t ({}); insert into t values ({}); insert into t values ()",
        columns.join(", "),
        values.join(", ")
    ));
    let found = read_table(&db.url(), "t").await.unwrap();
    assert_eq!(found.types(), CASES.iter().map(|case| case.2).collect::<Vec<_>>());
    assert_eq!(found.rows[0].split('|').collect::<Vec<_>>(), CASES.iter().map(|case| case.3).collect::<Vec<_>>());
    assert_eq!(found.rows[1], vec!["null"; CASES.len()].join("|"));
    assert_eq!((found.special_values, found.warnings), (vec![], vec![]));

    // A query's types come from the protocol, where MariaDB's JSON is text.
    let query = connect(&db.url()).await.unwrap().open(&Relation::Query("select * from t".into())).await.unwrap();
    let queried = read(&query, &everything(&query)).await.unwrap();
    for ((ty, value), case) in queried.types().iter().zip(queried.rows[0].split('|')).zip(CASES) {
        assert!(case.0 == "json" || (ty.as_str(), value) == (case.2, case.3), "{case:?}: {ty} {value}");
    }
}

async fn special_values_are_counted(db: TestDatabase) {
    db.execute(
        "set sql_mode = 'ALLOW_INVALID_DATES';
         create table t (day date not null, at datetime, word varchar(2) character set cp1250);
         insert into t values ('0000-00-00', '2031-02-31 01:00:00', x'4181'), ('0000-00-00', '2031-00-05', '?'),
             ('2031-02-28', '0000-00-00', null)",
    );
    let found = read_table(&db.url(), "t").await.unwrap();
    assert_eq!(found.rows, [r#"null|null|"A?""#, r#"null|null|"?""#, r#""2031-02-28"|null|null"#]);
    let counts: Vec<_> = found.special_values.iter().map(|it| (it.column, it.what, it.replacement, it.count)).collect();
    let expected = [
        (0, "with a zero date", Replacement::Null, 2),
        (1, "with a partial or impossible date", Replacement::Null, 2),
        (2, "with bytes that are no character", Replacement::StandIn("text with ? in their place"), 1),
        (1, "with a zero date", Replacement::Null, 1),
    ];
    assert_eq!(counts, expected);
}

async fn values_settle_times_and_wide_decimals(db: TestDatabase) {
    let huge = "9".repeat(40);
    db.execute(&format!(
        "create table t (span time, back time(1), none time, fee decimal(65,30), vast decimal(65,0));
         insert into t values ('838:59:59', '-00:00:00.5', null, -120.25, {huge}), ('01:00', '02:00', null, 0.125, 10)"
    ));
    let found = read_table(&db.url(), "t").await.unwrap();
    assert_eq!(found.types(), ["string", "string", "time", "decimal(6,3)", "string"]);
    let first = format!(r#""838:59:59"|"-00:00:00.5"|null|-120.250|"{huge}""#);
    assert_eq!(found.rows, [&first, r#""01:00:00"|"02:00:00.0"|null|0.125|"10""#]);
    assert!(found.columns[2].annotations.untyped);
    let codes: Vec<_> = found.warnings.iter().map(|warning| warning.code).collect();
    assert_eq!(codes, [WarningCode::TypeFromValues; 3]);
    assert_eq!(found.warnings[0].text, "column `span` holds `838:59:59`, which is no time of day, so it is string");
}

//! The text of a database's values that their columns cannot hold.

use driftline_testing::TestDatabase;

use crate::support::{Run, Scratch};
use crate::targets::{Target, on_targets};

on_targets!(all[the_column_comes_when_needed_and_follows_its_row]);

/// That of each row of `t`.
fn rescued(address: &str) -> Vec<String> {
    let scratch = Scratch::new();
    Run::of(scratch.command("load --table t").args([address, "lake"]).output().unwrap()).succeeds();
    let rows = scratch.sql("select _rescued::text as kept from 'lake' order by id", "--json").succeeds().json();
    rows.as_array().unwrap().iter().map(|row| row["kept"].as_str().unwrap_or_default().into()).collect()
}

#[test]
fn postgres_values_are_spelled_as_the_server_does() {
    let database = TestDatabase::postgres();
    database.execute(
        r#"create table t (id int, "Net Fee" numeric(7,3), due date, at timestamp, seen timestamptz, ends time, fees numeric[]);
           insert into t (id) select generate_series(-9000, 0);
           insert into t values (1, 'NaN', 'infinity', '-infinity', null, '24:00', '{1.50,NULL,NaN,-12000.0001}'),
               (2, 1, '0044-03-15 BC', '12000-02-29 01:02:03.5', '10000-01-01 05:00+00', null, null)"#,
    );
    let kept = rescued(&database.url());
    assert!(kept[..9001].iter().all(String::is_empty));
    assert_eq!(
        kept[9001..],
        [
            r#"{"net_fee":"NaN","due":"infinity","at":"-infinity","ends":"24:00:00","fees":"{1.50,NULL,NaN,-12000.0001}"}"#,
            r#"{"due":"0044-03-15 BC","at":"12000-02-29 01:02:03.5","seen":"10000-01-01 05:00:00+00"}"#,
        ]
    );
    assert!(rescued(&database.odbc())[9001].starts_with(r#"{"net_fee":"NaN","due":"infinity""#));
}

#[test]
fn mysql_and_sqlite_values_are_kept() {
    let mysql = TestDatabase::mariadb();
    mysql.execute(
        "set sql_mode = ''; create table t (id int, due date, at timestamp null, note varchar(3) charset cp1251);
         insert into t values (1, '2031-01-02', null, 'a'), (2, '0000-00-00', '0000-00-00', null), (3, '2031-02-00', null, x'98')",
    );
    let zeros = r#"{"due":"0000-00-00","at":"0000-00-00 00:00:00"}"#;
    assert_eq!(rescued(&mysql.url()), ["", zeros, r#"{"due":"2031-02-00","note":"X'98'"}"#]);
    assert!(rescued(&mysql.odbc())[1].starts_with(r#"{"due":"0000-00-00""#));

    let sqlite = TestDatabase::sqlite();
    sqlite.execute("create table t (id integer, fee numeric(5,2)); insert into t values (1, 1.5), (2, -9e999)");
    assert_eq!(rescued(&sqlite.url()), ["", r#"{"fee":"-Inf"}"#]);
}

fn the_column_comes_when_needed_and_follows_its_row(target: &Target) {
    let source = TestDatabase::postgres();
    source.execute("create table t (id bigint primary key, fee numeric(5,2)); insert into t values (1, 1), (2, 2)");
    let columns = r#"{name: id, type: int64, key: true}, {name: fee, type: "decimal(5,2)"}"#;
    target.scratch.contract(columns, "mode: merge\nlayer: curated");
    let load = || target.run(&format!("load {}", source.url()), "+ --json --no-audit --table t").succeeds();
    load();
    assert_eq!(target.query("select * from t order by id"), ["1,1.00", "2,2.00"]);
    for id in [1, 2] {
        source.execute(&format!("update t set fee = case id when {id} then 'NaN'::numeric else 3 end"));
        assert!(load().drift().is_empty());
        assert_eq!(target.query("select id from t where _rescued is not null"), [id.to_string()]);
    }
    target.deliver("a.csv", "id,fee\n2,4.00\n", "").succeeds();
    assert!(target.query("select id from t where _rescued is not null").is_empty());
}

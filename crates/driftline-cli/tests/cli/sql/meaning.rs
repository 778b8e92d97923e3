//! Queries to which DataFusion alone gives a wrong answer.

use driftline_testing::TestDatabase;

use super::assert_as_in_postgres;
use crate::support::{Scratch, WRONG_CALL, each};

const SOURCES: &str = "--source a=a.csv --source b=b.csv --format csv";
const A: [&str; 6] = ["1,1,10,1.25", "2,1,10,2.55", "3,2,,", "4,2,7,1.00", "5,,8,0.05", "6,4,,1.25"];
const B: [&str; 5] = ["1,1,10", "2,1,", "3,4,7", "4,,7", "5,2,9"];

fn with_nulls_and_repeats() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("id,g,n,fee\n{}\n", A.join("\n")));
    scratch.write("b.csv", format!("k,g,n\n{}\n", B.join("\n")));
    scratch
}

#[test]
fn answers_are_those_of_postgres() {
    let scratch = with_nulls_and_repeats();
    let postgres = TestDatabase::postgres();
    for (table, rows) in [("a (id, g, n, fee)", &A[..]), ("b (k, g, n)", &B)] {
        let cells =
            |row: &&str| row.split(',').map(|it| if it.is_empty() { "null" } else { it }).collect::<Vec<_>>().join(",");
        let values: Vec<String> = rows.iter().map(|row| format!("({})", cells(row))).collect();
        postgres.execute(&format!("create table {table} as values {}", values.join(",")));
    }
    let conditions = [
        "n not in (select n from b) or id = 1",
        "n not in (select n from b where n is not null) or id = 1",
        "n not in (select n from b where k > 9) or id = 1",
        "n not in (select n from b where b.g = a.g)",
        "not (n in (select n from b where b.g = a.g) or id = 1)",
        "(n in (select n from b)) is null",
        "(n in (select n + 1 from b where k > 2)) is not false",
        "n in (select n from b) or id = 3",
        "n not in (select n from b where k > 2) and id > 1",
        "not (g in (select max(g) from b) or id = 1)",
        "n not in (select n from b where b.g > a.g) or id = 1",
        "n not in (select max(n) from b where b.g = a.g)",
        "n not in (select max(n) from b where b.k = a.id + 3)",
        "g - 1 in (select count(*) from b where b.k = a.n)",
        "g not in (select count(*) from b where b.g = a.g having count(*) < 2) or id = 9",
        "exists (select 1 from b where b.g = a.g having max(n) >= a.n and count(*) < count(n) + 5)",
        "fee >= all (select fee from a)",
        "n = any (select n from a where id = 4)",
        "n > all (select n from b where k > 2) or id = 3",
        "3 not in (select g from b)",
        "not (3 in (select g from b))",
        "3 not in (select g from b where k < 4)",
        "g <> all (select count(*) from b where b.g = a.g)",
        "g > any (select count(*) from b where b.g = a.g having count(*) < 2)",
        "g in (select g from b where k = 1 union select 4) or id = 3",
        "exists (select count(*) from b where b.k = a.n)",
        "exists (select 1 from b where b.g = a.g having count(*) < 2)",
        "not exists (select 1 from b where b.g = a.g having max(n) > 8)",
        "date '2031-01-01' + '2 hours'::interval > date '2031-01-01'",
        "date '2031-01-01' + (g || ' days')::interval = date '2031-01-02'",
        "n is distinct from 10 and id > 3",
        "id > 1 and n is not distinct from 10 or id = 6 and g is distinct from 1 or id = 1",
        "not (id > 3) is distinct from true and g = 2 or n = 8",
        "(id > 3) is distinct from (g = 2 and n = 7)",
        "cast(fee as int) = 1",
        "exists (select 1 from (select count(*) as c from b where k = id) t where c = 0)",
        "exists (select 1 from b where b.g = a.g offset 1)",
        "2 in (select rank() over (order by k) from b where b.g = a.g)",
        "exists (select 1 from b x left join (select * from b where k = id) t on true where t.k is null)",
        "cast(fee as decimal(18,1)) in (2.6, 1.3, 7, 8)",
        "date '2031-01-01' + interval '36 hours' = timestamp '2031-01-02 12:00:00'",
        "interval '-1 second' + date '2031-01-01' < date '2031-01-01'",
    ];
    let others = [
        "select n from a intersect all select n from b",
        "select n from a except all select n from b",
        "select n from b except all select n from a except all select 9",
        "select g, n from a except all select g, n from a where id in (1, 3)",
        "select fee from a except all select 1.25 union all select fee from a intersect all select g from b",
        "select n from a except select n from b",
        "select g from a group by g having max(n) in (select max(n) from a)",
        "select g from a group by g having sum(n) >= all (select sum(n) from a where n > 0 group by g)",
        "select distinct fee * 2 from a order by fee * 2 limit 2",
        "select row_number() over (order by id), c from a left join lateral (select count(*) c from b where k = id) t on true",
        "select count(*) from a where n in (select n from a except all select n from b)",
        "select id, k from a join b on a.g = b.g and (a.n not in (select n from b where k > 2) or id = 1)",
        "select id, k from a join b on a.g = b.g and (a.n not in (select n from b where k > 2) or k = 1)",
        "select id, k from a join b on a.g = b.g and a.n in (select max(n) from b x where x.g = a.g)",
        "select id, k from a left join b on a.g = b.g and (b.n not in (select n from a where id > 3) or k = 1)",
        "select id, k from a left join b on a.g = b.g and b.n in (select n from a where id > 3)",
        "select id, k from a left join b on a.n is not distinct from b.n and id > k",
    ];
    let queries =
        conditions.map(|it| format!("select id from a where {it}")).into_iter().chain(others.map(String::from));
    for query in queries {
        assert_as_in_postgres(&scratch, &postgres, &query, &[SOURCES, &format!("{SOURCES} --memory-limit 100MB")]);
    }
}

#[test]
fn a_date_and_an_interval_make_a_timestamp_and_a_failed_cast_is_null() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "n\n1\n9000000000\n");
    let hours = "select date '2031-01-31' - (n || ' hours')::interval from 'a.csv' where n = 1";
    assert_eq!(scratch.query(hours), ["2031-01-30T23:00:00"]);
    assert_eq!(scratch.query("select n from 'a.csv' where try_cast(n as int) > 0"), ["1"]);
}

#[test]
fn no_name_of_a_users_is_taken_for_a_subquerys_column() {
    let scratch = with_nulls_and_repeats();
    for (test, ids) in [("> all", &["1", "2", "5"][..]), ("in", &["4"])] {
        let outer = "select id from (select id, n as candidate from a)";
        let query = format!("{outer} where candidate {test} (select n from b where n < 9) order by id");
        assert_eq!(scratch.sql(&query, SOURCES).succeeds().lines(), ids);
    }
}

#[test]
fn a_clause_that_would_be_passed_over_is_refused() {
    let scratch = with_nulls_and_repeats();
    let cases = [
        ("select * from a tablesample (10 percent) repeatable (1)", "a seed"),
        ("select g, count(*) from a group by g with rollup", "ROLLUP (a, b)"),
        ("select * from a prewhere id = 1", "PREWHERE"),
        ("select * from a connect by id = g", "RECURSIVE"),
        ("select * from a order by g collate nocase", "lower("),
        ("select * from a left join b on a.n in (select n from b x where x.k = b.k)", "move it to WHERE"),
    ];
    each(cases, |_, (sql, said)| drop(scratch.sql(sql, SOURCES).exits(WRONG_CALL).says(&[said])));
}

#[test]
fn a_contracts_check_means_the_same() {
    let scratch = with_nulls_and_repeats();
    let check = "cast(fee as int) is distinct from 0 and cast(fee as int) = 1";
    let fee = format!("{{name: fee, type: 'decimal(9,2)', check: '{check}'}}");
    scratch.write("c.yaml", format!("dataset: a\nversion: 1\ncolumns: [{fee}]\nrejects: {{max_percent: 50}}\n"));
    assert_eq!(
        scratch.sql("select id from 'a.csv'", "--contract c.yaml --format csv").succeeds().lines(),
        ["1", "3", "4", "6"]
    );
}

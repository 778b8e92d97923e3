//! A sum is exact, or an error.

use crate::support::{Scratch, each};

/// `n` and `d` pass the range of their types in the first two rows, and come back in the third.
fn with_extremes() -> Scratch {
    let scratch = Scratch::new();
    let n = i64::MAX - 1;
    let d = "9".repeat(38);
    scratch.write("a.csv", format!("id,g,n,d\n1,1,{n},{d}\n2,1,{},{d}\n3,2,-{n},-{d}\n4,3,,\n", n + 1));
    scratch
}

#[test]
fn a_sum_that_does_not_fit_is_an_error() {
    let scratch = with_extremes();
    let cases = [
        "select sum(n) from t where g = 1",
        "select sum(n) from t group by g",
        "select sum(distinct n) from t where g = 1",
        "select sum(distinct n) over (order by id rows 1 preceding) from t",
        "select sum(n) filter (where g = 1) from t",
        "select sum(n) over (order by id) from t",
        "select sum(n) over (order by id rows 1 preceding) from t",
        "select g from t group by g having sum(n) < 0 and g + 1 > 0 and cast(sum(n) as text) <> ''",
        "select (select sum(n) from t where g = 1)",
        "select sum(d) from t group by g",
        "select sum(d) over (partition by g) from t",
        "select d + 1 from t",
    ];
    each(cases, |_, sql| drop(scratch.sql(sql, "--source t=a.csv").exits(1).says(&["wider type"])));
}

#[test]
fn a_sum_that_fits_is_exact_and_keeps_its_type() {
    let scratch = with_extremes();
    let d = "9".repeat(38);
    let halves = format!("{0} 0 -{0}", i64::MAX / 2);
    let cases = [
        ("select sum(n), sum(d), sum(distinct g), sum(1) from t", &*format!("{},{d},6,4", i64::MAX)),
        ("select arrow_typeof(sum(n)), arrow_typeof(sum(d)) from t", "Int64,\"Decimal128(38, 0)\""),
        ("select g, sum(n) from t where g > 2 group by g", "3,"),
        ("select sum(id), count(*) from t where g > 9", ",0"),
        ("select g, sum(id + 1) from t group by g having sum(id + 1) > 4 and g > 1", "3,5"),
        ("select g, grouping(g), sum(id) from t group by rollup (g) order by g", "1,0,3 2,0,3 3,0,4 ,1,10"),
        ("select sum(sum(id)) over (order by g) from t group by g order by g", "3 6 10"),
        ("select sum(id) over (order by id), sum(id) over (partition by g) from t order by id", "1,3 3,3 6,3 10,4"),
        ("select sum(distinct g) over (order by id rows 1 preceding), sum(id) over () from t", "1,10 1,10 3,10 5,10"),
        ("select sum(distinct n // 2) over (order by id rows 1 preceding) from t where id > 1", &halves),
        ("select sum(distinct g), sum(distinct id * 1.5), count(distinct d) from t", "6,15.0,2"),
        ("select sum(id) filter (where n > 0), sum(distinct id) from t group by g order by g", "3,3 ,3 ,4"),
        (
            "select sum(d) over (order by id rows between 1 following and 1 following) is null from t",
            "false false true true",
        ),
        ("select sum(r) from (select row_number() over () r from t)", "10"),
        ("select id from t a where id < (select sum(id) from t where g = a.g) order by id", "1 2"),
        ("select (select sum(id) from t where g = a.g having sum(id) > 3) from t a order by id", "   4"),
        ("select (select count(*) + coalesce(sum(id), 7) from t where g = a.id) from t a order by id", "5 4 5 7"),
        ("create view v as select sum(id) s from t; select sum(s) from v where s = 10", "10"),
        ("select avg(timestamp '2200-01-01' - timestamp '2000-01-01') from t", "73049 days"),
    ];
    let query = |sql| scratch.sql(sql, "--source t=a.csv --format csv").succeeds();
    each(cases, |_, (sql, rows)| assert_eq!(query(sql).lines().join(" "), rows));
    assert_eq!(query("select sum(id) from t").stdout, "sum(id)\n10\n");
}

//! A query gets no wrong number from a row that it cannot read, or from a column that is text by accident.

use crate::support::{DATA, Scratch, numbered};

fn with_a_spoiled_fee() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", format!("id,fee\n{}41,unknown\n", numbered("#,#", 40)));
    scratch
}

#[test]
fn a_query_leaves_no_row_out_unless_it_may() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", format!("id,fee\n{}301,2,500\n", numbered("#,2", 300)));
    let total = "select sum(fee) from 'drops'";
    scratch.sql(total, "").exits(DATA).says(&["a.csv", "line 302", "--max-reject-percent"]);
    assert_eq!(scratch.sql(total, "--format csv --max-reject-percent 1").succeeds().lines(), ["600"]);

    scratch.contract("{name: id, type: int64}, {name: fee, type: int64}", "");
    assert_eq!(scratch.sql(total, "--format csv --contract contract.yaml").succeeds().lines(), ["600"]);
    scratch.write("drops/b.csv", "id,fee\n1,2\n2,free\n");
    scratch.sql(total, "--contract contract.yaml").exits(DATA).says(&["b.csv", "more than 1%"]);
}

#[test]
fn a_spoiled_column_is_not_summed_ordered_or_compared() {
    let scratch = with_a_spoiled_fee();
    scratch.load("").succeeds();
    let queries = [
        "select sum(fee) from T",
        "select avg(fee), upper(fee) from T group by 2",
        "select max(trim(coalesce(fee, '0'))) from T",
        "select fee * 2 from T",
        "select round(fee) from T",
        "select id from T order by fee",
        "select id from T where fee between '1' and '5'",
        "select count(*) filter (where fee > '5') from T",
        "select greatest(fee, '5') from T",
        "select rank() over (order by fee) from T",
        "select min(f) from (select case when id > 1 then fee end as f from T union all select '1')",
        "select id from T a where exists (select 1 from T b where b.id = a.id and a.fee < '3')",
        "create view v as select id, fee from T; select sum(fee) from v",
    ];
    for query in queries {
        for table in ["'drops'", "'lake'"] {
            scratch.sql(&query.replace('T', table), "").exits(DATA).says(&[
                "`fee`",
                "`unknown`",
                "line 42",
                "try_cast",
            ]);
        }
    }
}

#[test]
fn a_spoiled_column_is_shown_counted_matched_and_cast() {
    let scratch = with_a_spoiled_fee();
    let cases = [
        ("select fee from 'drops' where id = 41", "unknown"),
        ("select count(distinct fee) from 'drops'", "41"),
        ("select count(*) from (select fee from 'drops' group by fee)", "41"),
        ("select id from 'drops' where fee = 'unknown' or fee in ('x') or fee like 'y%'", "41"),
        ("select max(length(fee)) from 'drops'", "7"),
        ("select sum(try_cast(fee as int)) from 'drops'", "820"),
        ("select max(cast(fee as text)) from 'drops'", "unknown"),
    ];
    for (query, expected) in cases {
        assert_eq!(scratch.query(query), [expected], "{query}");
    }
    assert!(scratch.query("summarize 'drops'")[1].starts_with("fee,string,,,"));
}

#[test]
fn an_unsettled_column_names_the_flag_that_settles_it() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id;due;mass\n1;03/04/2031;1.250\n2;01/12/2031;2.500\n");
    scratch.sql("select min(due) from 'drops'", "").exits(DATA).says(&["`due`", "03/04/2031", "--date-order"]);
    scratch.sql("select abs(mass) from 'drops'", "").exits(DATA).says(&["`mass`", "1.250", "--decimal-mark"]);
    assert_eq!(
        scratch.sql("select min(due) from 'drops'", "--format csv --date-order dmy").succeeds().lines(),
        ["2031-04-03"]
    );
}

#[test]
fn a_query_is_warned_only_of_the_columns_that_it_uses() {
    let scratch = Scratch::new();
    for name in ["a", "b"] {
        scratch.write(&format!("drops/{name}.csv"), "id,fee\n1,£4.00\n2,£5.00\n");
    }
    assert_eq!(scratch.sql("select sum(id) from (select * from 'drops')", "").succeeds().stderr, "");
    for query in ["select * from 'drops'", "select id from 'drops' where fee > 4"] {
        assert_eq!(scratch.sql(query, "").succeeds().stderr.matches("currency").count(), 1);
    }
}

#[test]
fn one_stray_value_does_not_turn_thousands_into_fractions() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", format!("id,fee\n{}9,\"12,50\"\n", numbered("#,\"#,500\"", 8)));
    scratch.sql("select sum(fee) from 'drops'", "").exits(DATA).says(&["`12,50`", "--decimal-mark"]);
    scratch.write("drops/a.csv", format!("rate;fee\n{}0,5;12,50\n", numbered("0,5;#,500", 8)));
    assert_eq!(scratch.query("select sum(fee) from 'drops'"), ["52.500"]);
}

#[test]
fn a_sum_of_plain_text_is_a_wrong_call() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,town\n1,Ely\n");
    let refused = scratch
        .sql("select sum(town) from 'drops'", "")
        .exits(crate::support::WRONG_CALL)
        .says(&["`sum` does not take (string)"]);
    assert!(!refused.stderr.contains("bug"), "{}", refused.stderr);
}

//! Queries that name columns and keys as their files do, or lean on the order of the files' rows.

use crate::support::{DATA, DRIFT, Scratch, WRONG_CALL, numbered};

fn assert_answers(scratch: &Scratch, cases: &[(&str, &str)]) {
    for (query, rows) in cases {
        assert_eq!(scratch.query(query).join(" "), *rows, "{query}");
    }
}

#[test]
fn a_header_comes_before_another_columns_name() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "Margin %,Margin,id,id\n6,5,1,2\n");
    assert_answers(&scratch, &[(r#"select "Margin", "Margin %", id, id_2 from a.csv"#, "5,6,1,2")]);
    scratch.sql("select margin from 'a.csv'", "").exits(WRONG_CALL).says(&[r#""Margin %" or margin_2"#]);
    scratch.sql("select column1 from read('a.csv', header => false)", "").exits(WRONG_CALL).says(&["column_1"]);
}

#[test]
fn names_that_are_matched_as_text_go_by_headers_too() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "Order ID,Jan 2031,Feb 2031\n1,2,3\n2,5,\n");
    let cases = [
        (r#"select count(order_id) from (from 'a.csv' union all by name select 3 as "Order ID")"#, "3"),
        (r#"select count(*) from 'a.csv' natural join (select 1 as "Order ID")"#, "1"),
        (r#"select "Order ID" from 'a.csv' where exists (from (select 1 order_id) where order_id = "Order ID")"#, "1"),
        ("select columns(lambda c: c <> 'Order ID') from 'a.csv' limit 1", "2,3"),
        ("select * not like '%ID', columns('jan_') from 'a.csv' limit 1", "2,3,2"),
        (r#"unpivot 'a.csv' on "Jan 2031", columns('Feb')"#, "1,Jan 2031,2 1,Feb 2031,3 2,Jan 2031,5"),
    ];
    assert_answers(&scratch, &cases);
}

#[test]
fn a_nested_key_answers_to_its_spelling_in_the_file() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", r#"{"m": {"Unit Price": 2, "userId": 3}, "n": {"C": 5, "C++": 6, "p": 7, "P": 8}}"#);
    let cases = [
        (r#"select m."Unit Price", m['userId'], m ->> 'userId', m::json ->> '$.userId' from 'a.jsonl'"#, "2,3,3,3"),
        ("select m = {'Unit Price': 2, 'userId': 3} from 'a.jsonl'", "true"),
        (r#"select (m::struct("Unit Price" int))['Unit Price'] from 'a.jsonl'"#, "2"),
        ("select n['C'], n['C++'], n ->> 'C++', n::json ->> '/C++' from 'a.jsonl'", "5,6,6,6"),
    ];
    assert_answers(&scratch, &cases);
    scratch.sql("select n['P'] from 'a.jsonl'", "").exits(WRONG_CALL).says(&["p or p_2"]);
    scratch.sql("select n ->> 'P' from 'a.jsonl'", "").exits(WRONG_CALL).says(&["p or p_2"]);
    scratch.sql("select m['Unit Price %'] from 'a.jsonl'", "").exits(WRONG_CALL).says(&["no field"]);
}

#[test]
fn the_first_row_is_the_first_in_the_file() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("k,v\n{}", (0..60).map(|v| format!("{},{v}\n", v % 3)).collect::<String>()));
    let cases = [
        ("select distinct on (k) v from 'a.csv' order by k", "0 1 2"),
        ("select distinct on (k) v from (from 'a.csv' order by v desc) order by k", "57 58 59"),
        ("select v from 'a.csv' qualify row_number() over (partition by k) = 1 order by v", "0 1 2"),
        ("select rank() over (order by v desc), row_number() over () from 'a.csv' order by v limit 2", "60,1 59,2"),
    ];
    assert_answers(&scratch, &cases);
}

#[test]
fn a_recursion_walks_a_file() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,boss\n1,\n2,1\n3,2\n");
    let query = "with recursive chain as (select id, 0 as level from 'a.csv' where boss is null
        union all select e.id, level + 1 from 'a.csv' e join chain on e.boss = chain.id) from chain order by id";
    assert_answers(&scratch, &[(query, "1,0 2,1 3,2")]);
}

#[test]
fn a_column_without_a_value_goes_with_any_type() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,fee\n1,\n2,\n");
    assert_answers(&scratch, &[("select sum(fee), sum(coalesce(fee, 0) + 1), max(upper(fee)) from 'a.csv'", ",2,")]);
}

#[test]
fn what_is_refused_of_files_is_refused_of_a_table_that_is_made_of_them() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,amount\n1,10\n");
    scratch.write("drops/b.csv", "id,amount_gbp\n2,30\n");
    scratch.sql("create table t as from 'drops'; select sum(amount) from t", "").exits(DRIFT);
    scratch.write("all.sql", "from 'drops'");
    scratch.run("load --query all.sql lake").succeeds();
    scratch.sql("select sum(amount) from 'lake'", "").exits(DRIFT);

    scratch.write("days.csv", format!("id,day\n{}", numbered("#,0#/06/2031", 9)));
    scratch.sql("select count(*) from 'days.csv' where day = '2031-02-06'", "").exits(DATA).says(&["--date-order"]);
}

#[test]
fn a_quotient_is_rounded_to_the_decimal_that_is_declared_for_it() {
    let scratch = Scratch::new();
    scratch.contract("{name: n, type: int64}", "derive: [{name: third, sql: n / 3, type: 'decimal(9,4)'}]");
    scratch.deliver("a.csv", "n\n2\n", "").succeeds();
    assert_eq!(scratch.stored("third"), ["0.6667"]);
}

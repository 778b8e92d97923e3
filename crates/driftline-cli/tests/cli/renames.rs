//! Columns that have another name in some files, and headers that only look alike.

use crate::support::{DATA, DRIFT, Scratch, each, numbered};

const TOTAL: &str = "select sum(fee) from 'drops'";

fn with_files(scratch: &Scratch, files: &[&str]) {
    for (at, content) in files.iter().enumerate() {
        scratch.write(&format!("drops/{}.csv", at + 1), content);
    }
}

fn fees_under_two_names() -> Scratch {
    let scratch = Scratch::new();
    with_files(&scratch, &["payer,Fee,town\nAda,1.50,Ely\n", "payer,Net Fee,town\nBo,20.25,Rye\n"]);
    scratch
}

#[test]
fn a_query_that_would_miss_a_renamed_column_is_refused() {
    let scratch = fees_under_two_names();
    let queries = [
        TOTAL,
        "select fee from 'drops'",
        "select * from 'drops' where fee > 1",
        "select payer from 'drops' order by \"Fee\"",
        "select sum(x) from 'drops' as t(a, x, b, c)",
        "create view v as select * from 'drops'; select max(fee) from v",
        "with t as (select fee as f from 'drops') select (select sum(f) from t)",
        "select count(*) from 'drops' a join 'drops' b using (fee)",
    ];
    for query in queries {
        scratch.sql(query, "").exits(DRIFT).says(&["drops/2.csv", "--alias net_fee=fee", "renamed=absorb"]);
    }
}

#[test]
fn a_query_that_needs_neither_name_or_has_both_runs() {
    let scratch = fees_under_two_names();
    assert_eq!(scratch.query("select * from 'drops'"), ["Ada,1.50,Ely,", "Bo,,Rye,20.25"]);
    assert_eq!(scratch.query("select count(town) from (select * from 'drops')"), ["2"]);
    assert_eq!(scratch.query("select sum(coalesce(fee, \"Net Fee\")) from 'drops'"), ["21.75"]);
    let sum = |flags: &str| scratch.sql(TOTAL, &format!("--format csv {flags}")).succeeds().lines();
    assert_eq!(sum("--alias net_fee=fee"), ["21.75"]);
    assert_eq!(sum("--alias NetFee=Fee"), ["21.75"]);
    assert_eq!(sum("--drift renamed=absorb"), ["1.50"]);
}

#[test]
fn what_looks_like_a_rename() {
    let cases: [(&[&str], bool); 11] = [
        (&["id,fee\n1,5\n", "id,charge\n2,7\n"], true),
        (&["id,fee,payer\n1,5,Ada\n", "id,charge,client\n2,7,Bo\n"], true),
        (&["id,fee\n1,5\n", "id,tax,fees,tip\n2,1,7,1\n"], true),
        (&["id,fee\n1,5\n", "id,charge,tip\n2,7,1\n", "id,charge\n3,7\n"], true),
        (&["id,fee\n1,5\n", "ref,id,net_fee_gbp\n9,2,7\n"], true),
        (&["id,fee\n1,5\n", "id,charge\n2,7\n3,waived\n4,9\n"], true),
        (&["id,fee\n1,5\n", "id,note\n2,late\n3,torn\n4,9\n"], false),
        (&["id,fee\n1,5\n", "id,note\n2,late\n"], false),
        (&["id,fee\n1,5\n", "id,net_fee\n2,7\n", "id,fee,net_fee\n3,0,7\n"], false),
        (&["id,fee,tip\n1,5,1\n", "id,weight,height\n2,7,9\n"], false),
        (&["id,Fee (£)\n1,5\n", "id,Fee (€)\n2,7\n"], false),
    ];
    each(cases, |scratch, (files, is_rename)| {
        with_files(scratch, files);
        scratch.sql(TOTAL, "").exits(if is_rename { DRIFT } else { 0 });
    });
}

#[test]
fn a_target_remembers_an_alias() {
    let scratch = fees_under_two_names();
    scratch.load("--alias net_fee=fee").succeeds();
    scratch.deliver("3.csv", "payer,NET FEE,town\nCy,300,Ely\n", "").succeeds();
    scratch.deliver("4.csv", "payer,cost,town\nDi,4,Ely\n", "--alias fee=cost").succeeds();
    scratch.deliver("5.csv", "payer,net_fee,town\nEd,5,Ely\n", "").succeeds();
    assert_eq!(scratch.stored("fee"), ["1.50", "20.25", "300.00", "4.00", "5.00"]);
    assert_eq!(scratch.types("lake").len(), 3);
}

#[test]
fn an_alias_never_puts_two_values_in_one_place() {
    let scratch = Scratch::new();
    with_files(&scratch, &["id,fee,net_fee\n1,5,4\n"]);
    scratch.sql(TOTAL, "--alias net_fee=fee").exits(DRIFT).says(&["both", "net_fee"]);
    scratch.load("").succeeds();
    scratch.deliver("2.csv", "id,net_fee\n2,6\n", "--alias net_fee=fee").exits(DRIFT).says(&["two columns"]);
}

#[test]
fn a_table_remembers_the_names_that_a_column_has_had() {
    let scratch = Scratch::new();
    scratch.deliver("1.csv", "id,town,fee\n1,Ely,5\n", "").succeeds();
    scratch.deliver("2.csv", "id,town,charge\n2,Ely,7\n", "").succeeds();
    scratch.sql("select sum(fee) from 'lake'", "").exits(DRIFT).says(&["coalesce(fee, charge)"]);
    scratch.deliver("3.csv", "id,town,price\n3,Ely,9\n", "").succeeds();
    scratch.sql("select sum(coalesce(fee, charge)) from 'lake'", "").exits(DRIFT).says(&["price"]);
    assert_eq!(scratch.query("select sum(coalesce(fee, charge, price)) from 'lake'"), ["21"]);
    scratch.deliver("4.csv", "id,town,fee,charge,price\n4,Ely,1,2,3\n", "").succeeds();
    assert_eq!(scratch.query("select sum(fee) from 'lake'"), ["6"]);
}

#[test]
fn headers_that_differ_by_a_sign_are_two_columns() {
    each([("Goals>1.5", "Goals<1.5"), ("Age 60", "Age 60+"), ("Cost ¥", "Cost ₩")], |scratch, (one, other)| {
        with_files(scratch, &[&format!("id,{one}\n1,10\n"), &format!("id,{other}\n2,200\n")]);
        assert_eq!(scratch.query(&format!("select sum(\"{one}\") from 'drops'")), ["10"]);
        scratch.load("").succeeds();
        scratch.deliver("3.csv", &format!("{other},id,{one}\n3000,3,40000\n"), "").succeeds();
        assert_eq!(scratch.query(&format!("select sum(\"{one}\"), sum(\"{other}\") from 'lake'")), ["40010,3200"]);
    });
}

#[test]
fn a_column_keeps_the_first_unit_that_it_is_given() {
    let scratch = Scratch::new();
    for (name, content) in
        [("1", "id,a,Fee\n1,1,1\n"), ("2", "id,a,Fee (£)\n2,1,20\n"), ("3", "id,a,Fee (€)\n3,1,300\n")]
    {
        scratch.deliver(&format!("{name}.csv"), content, "").succeeds();
    }
    for table in ["drops", "lake"] {
        assert_eq!(scratch.query(&format!("select sum(fee), sum(fee_2) from '{table}'")), ["21,300"]);
    }
}

#[test]
fn the_limit_on_columns_counts_the_fields_of_all_files() {
    let scratch = Scratch::new();
    for file in 1..=3 {
        let fields = numbered(&format!("\"f{file}k#\":1,"), 3400).replace('\n', "");
        scratch.write(&format!("drops/{file}.jsonl"), format!("{{\"id\":1,\"tags\":{{{fields}\"end\":0}}}}\n"));
    }
    scratch.load("").exits(DATA).says(&["3.jsonl", "10,000"]);
}

#[test]
fn a_nested_key_that_two_files_would_name_differently_is_refused() {
    let scratch = Scratch::new();
    scratch.write("drops/a.jsonl", r#"{"tick": {"last": [{"p": 1, "P": 20}]}}"#);
    scratch.write("drops/b.jsonl", r#"{"tick": {"last": [{"p": 2}]}}"#);
    assert_eq!(scratch.query("select count(tick) from 'drops'"), ["2"]);
    scratch.write("drops/c.jsonl", r#"{"tick": {"last": [{"P": 30}]}}"#);
    scratch.sql("select tick from 'drops'", "").exits(DATA).says(&["c.jsonl", "`P`", "`p_2`", "a.jsonl", "`json`"]);
    scratch.contract("{name: tick, type: json}", "");
    scratch.load("").succeeds();
}

//! Which columns of text are in doubt, and for how long.

use crate::support::{DATA, Scratch, each, numbered};

const GREATEST: &str = "select max(v) from 'drops'";
const GREATEST_STORED: &str = "select max(v) from 'lake'";

/// Thirty of the usual value, in which `#` counts, and then the other.
fn column(usual: &str, other: &str) -> String {
    format!("id;v\n{}31;{other}\n", numbered(&format!("#;{usual}"), 30))
}

#[test]
fn text_that_would_sort_wrongly_is_not_ordered() {
    let long = "9".repeat(45);
    let cases = [
        ("#", "12 kg", "try_cast(v as bigint)"),
        ("#.5", "#DIV/0!", "try_cast(v as decimal(38,1))"),
        ("#e3", "<5", "try_cast(v as double)"),
        ("#,5", "pending", "--null-values 'pending'"),
        ("2031-03-04", "Q3-2031", "try_cast(v as date)"),
        ("#/03/2031", "soon", "--null-values 'soon'"),
        ("13/03/2031", "03/14/2031", "--date-order"),
        ("2031-03-04 10:00", "2031-03-04 10:00Z", "offset"),
        ("9:30", "noon", "try_cast(v as time)"),
        ("#.5", "2,5", "--decimal-mark"),
        ("£#", "$4", "currencies"),
        ("#%", "4.5 %", "percent"),
        ("#", &long, "more digits"),
    ];
    each(cases, |scratch, (usual, other, words)| {
        scratch.deliver("a.csv", &column(usual, other), "").succeeds();
        for query in [GREATEST, GREATEST_STORED] {
            scratch.sql(query, "").exits(DATA).says(&["`v`", "a.csv", words]);
        }
    });
}

#[test]
fn each_type_that_a_refusal_names_can_be_cast_to() {
    let casts = ["bigint", "double", "decimal(38,1)", "date", "time", "timestamp", "timestamptz", "boolean"];
    let casts = casts.map(|ty| format!("count(try_cast('not a {ty}' as {ty}))"));
    assert_eq!(Scratch::new().query(&format!("select {}", casts.join(" + "))), ["0"]);
}

#[test]
fn codes_are_plain_text() {
    let cases =
        [("#", "C17"), ("#", "17b"), ("#", "017"), ("+44#", "none"), ("10.110.120.130", "10.0.0.1"), ("x", "4")];
    each(cases, |scratch, (usual, other)| {
        scratch.write("drops/a.csv", column(usual, other));
        scratch.sql(GREATEST, "").succeeds();
    });
}

#[test]
fn one_value_in_twenty_is_more_than_a_few() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", format!("id,v\n{}20,none\n", numbered("#,#", 19)));
    assert_eq!(scratch.query(GREATEST), ["none"]);
    scratch.write("drops/b.csv", "id,v\n21,21\n");
    scratch.sql(GREATEST, "").exits(DATA).says(&["`none`"]);
}

#[test]
fn a_number_that_other_files_make_text_is_in_doubt() {
    let scratch = Scratch::new();
    scratch.save("drops/a.parquet", "select 10 as v");
    scratch.save("drops/b.parquet", "select '9' as v");
    scratch.sql(GREATEST, "").exits(DATA).says(&["a.parquet", "b.parquet", "try_cast(v as bigint)"]);
}

#[test]
fn a_stored_number_that_becomes_text_is_in_doubt() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,v\n1,10\n2,9\n", "").succeeds();
    scratch.deliver("b.csv", "id,v\n3,none\n", "--drift changed=absorb").succeeds();
    scratch.deliver("c.csv", "id,v\n4,8\n", "").succeeds();
    scratch.sql(GREATEST_STORED, "").exits(DATA).says(&["`none`", "b.csv", "try_cast"]);
}

#[test]
fn a_doubt_ends_with_its_rows_or_when_text_is_asked_for() {
    each([("--mode replace", "word"), ("--all-text", "4")], |scratch, (flags, value)| {
        scratch.deliver("a.csv", &column("#", "none"), "").succeeds();
        std::fs::remove_file(scratch.path("drops/a.csv")).unwrap();
        scratch.deliver("b.csv", &format!("id;v\n1;{value}\n"), flags).succeeds();
        scratch.sql(GREATEST_STORED, "").succeeds();
    });
}

#[test]
fn numbers_that_replace_a_spoiled_column_are_still_not_ordered_as_text() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", &column("#", "none"), "").succeeds();
    scratch.deliver("a.csv", &column("#", "100"), "--mode replace").succeeds();
    let refusal = scratch.sql(GREATEST_STORED, "").exits(DATA).says(&["migrate --contract"]);
    assert!(!refusal.stderr.contains("none"));
}

#[test]
fn markers_that_came_first_spoil_the_numbers_that_follow() {
    each([("10", true), ("ZA", false)], |scratch, (value, is_in_doubt)| {
        scratch.deliver("a.csv", "id,v\n1,NA\n", "").succeeds();
        scratch.deliver("b.csv", "id,v\n2,\n", "").succeeds();
        assert_eq!(scratch.query(GREATEST_STORED), ["NA"]);
        scratch.deliver("c.csv", &format!("id,v\n3,{value}\n"), "").succeeds();
        scratch.sql(GREATEST_STORED, "").exits(if is_in_doubt { DATA } else { 0 });
    });
}

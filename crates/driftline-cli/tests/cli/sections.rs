//! Files with a header, a body and a footer, and their control totals.

use crate::support::{Scratch, each};

const CONTRACT: &str = include_str!("../../../../testdata/payments/contract.yaml");
const UNDER_CONTRACT: &str = "--contract payments.yaml";

fn batch(number: u32, body: &str, footer: &str) -> String {
    format!("Batch,{number}\n\nReference,Payee,Due,Amount\n{body}\n{footer}")
}

fn sound(number: u32) -> String {
    batch(number, "A,Paper,03/02/2031,10.25\nB,Freight,04/02/2031,5.50\n", "END,2,15.75\n")
}

fn with_contract(scratch: &Scratch) -> &Scratch {
    scratch.write("payments.yaml", CONTRACT);
    scratch
}

#[test]
fn sections_load_together_and_join_on_their_load_and_file() {
    let scratch = Scratch::new();
    for number in [1, 2] {
        with_contract(&scratch).write(&format!("drops/{number}.csv"), sound(number));
        scratch.load(UNDER_CONTRACT).succeeds();
    }
    let joined = "select value, _load_id, sum(amount) from 'lake/header' join 'lake/body' using (_load_id, _source_file) \
                  group by 1, 2 order by 1";
    assert_eq!(scratch.query(joined), ["1,1,15.75", "2,2,15.75"]);
}

#[test]
fn a_failed_control_shows_both_sides_and_commits_nothing() {
    let row = "A,Paper,03/02/2031,10.25\n";
    let cases = [
        ("END,1,99.75\n", ["`total`", "actual is 10.25", "expected is 99.75"]),
        ("END,7,10.25\n", ["`row count`", "actual is 1", "expected is 7"]),
        ("END,1,\n", ["`total`", "actual is 10.25", "expected is null"]),
        ("END,1,10.25\nEND,1,10.25\n", ["`total`", "actual is 10.25", "more than one row"]),
    ];
    each(cases, |scratch, (footer, words)| {
        with_contract(scratch).write("drops/good.csv", sound(1));
        scratch.write("drops/short.csv", batch(2, row, footer));
        scratch.load(UNDER_CONTRACT).exits(4).says(&words).says(&["short.csv", "treasury@example.com"]);
        assert!(!scratch.path("lake/body/_delta_log").exists());
        scratch.run(&format!("check drops --rows {UNDER_CONTRACT}")).exits(4).says(&words);

        scratch.load(&format!("{UNDER_CONTRACT} --on-bad-file skip")).exits(4);
        assert_eq!(scratch.query("select value from 'lake/header'"), ["1"]);
    });
}

#[test]
fn each_section_is_a_table_in_sql() {
    let scratch = Scratch::new();
    with_contract(&scratch).write("drops/1.csv", sound(1));
    let flags = format!("{UNDER_CONTRACT} --source runs=drops --format csv");
    let query = "select max(b._source_row) as last, sum(amount) = max(total) as agree from body b, runs_footer";
    assert_eq!(scratch.sql(query, &flags).succeeds().stdout, "last,agree\n5,true\n");
    scratch.sql("select * from 'drops'", UNDER_CONTRACT).exits(2).says(&["--source", "`header`"]);
}

#[test]
fn a_control_is_checked_before_any_data_and_sees_no_other_file() {
    each(["select count(*) from 'secret.csv'", "select count(nothing) from body", "select 1, 2"], |scratch, query| {
        scratch.write("secret.csv", "word\nx\n");
        scratch.write("payments.yaml", CONTRACT.replace("select count(*) from body", query));
        scratch.load(UNDER_CONTRACT).exits(2).says(&["payments.yaml, line", "`row count`"]);
    });
}

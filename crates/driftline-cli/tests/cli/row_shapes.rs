//! Rows that are short, long, broken or cut off, and lines that are not rows at all.

use crate::support::{DATA, Scratch, each, numbered};

const TOLERANT: &str = "--max-reject-percent 100";

fn around(line: &str) -> String {
    format!("id,bay,kg\n1,A,10\n2,B,20\n{line}\n4,D,45\n5,E,50\n")
}

#[test]
fn a_bad_row_costs_only_itself() {
    let cases = [
        ("3,C,30,spare", ""),
        ("3,\"C,30", ""),
        ("3,\"C\"x,30", ""),
        ("C,30", ""),
        ("C,30", "--all-text"),
        ("3,C", "--short-rows reject"),
    ];
    each(cases, |scratch, (line, flags)| {
        let load = scratch.deliver("a.csv", &around(line), &format!("{TOLERANT} {flags}")).succeeds();
        assert_eq!(load.rows(), [5, 4, 1]);
        assert_eq!(scratch.stored("id, kg"), ["1,10", "2,20", "4,45", "5,50"]);
        assert_eq!(scratch.rejects("row_number raw_line"), [format!("4 {line}")]);
    });
}

#[test]
fn a_short_row_that_fits_is_padded_with_a_warning() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", &around("3,C"), "").succeeds().says(&["warning", "a.csv"]);
    assert_eq!(scratch.stored("id, bay, kg")[2], "3,C,");
}

#[test]
fn under_a_contract_a_short_row_is_padded_only_on_request() {
    each([("", [5, 4, 1]), ("read: {short_rows: pad}", [5, 5, 0])], |scratch, (read, rows)| {
        scratch.contract("{name: id, type: int64}, {name: bay, type: string}, {name: kg, type: int64}", read);
        assert_eq!(scratch.deliver("a.csv", &around("3,C"), TOLERANT).succeeds().rows(), rows);
    });
}

#[test]
fn a_last_line_that_is_cut_off_is_a_reject() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,bay,kg\n1,A,10\n2,B,20\n3,C", TOLERANT).succeeds();
    assert_eq!(scratch.rejects("row_number raw_line"), ["4 3,C"]);
}

#[test]
fn a_missing_final_line_end_is_news_only_if_the_feed_always_had_one() {
    each([("\n", true), ("", false)], |scratch, (line_end, warns)| {
        scratch.deliver("a.csv", &format!("id,kg\n1,10{line_end}"), "").succeeds();
        assert_eq!(scratch.deliver("b.csv", "id,kg\n2,2", "").succeeds().stderr.contains("b.csv"), warns);
    });
}

#[test]
fn a_file_that_breaks_its_feeds_habit_of_a_final_line_end_is_refused() {
    let scratch = Scratch::new();
    for id in 1..=3 {
        scratch.write(&format!("drops/{id}.csv"), format!("id,kg\n{id},1234\n"));
    }
    scratch.load("").succeeds();
    scratch.deliver("4.csv", "id,kg\n4,12", "").exits(4).says(&["4.csv", "cut off", "--allow-unended"]);
    assert_eq!(scratch.load("--allow-unended").succeeds().rows(), [1, 1, 0]);
    assert_eq!(scratch.deliver("5.csv", "id,kg\n5,12", "").succeeds().rows(), [1, 1, 0]);
}

#[test]
fn untidy_files_give_the_same_rows_as_a_clean_one() {
    let cases = [
        "id,size\r\n1,3in\r\n2,5in\r\n",
        "id,size\r1,3in\r2,5in\r",
        "id,size\n\n1,3in\n,\n2,5in\n\n\n",
        "id|size\n1|3in\n2|5in",
        "sep=;\nid;size\n1;3in\n2;5in\n",
        "\"id\",\"size\"\n\"1\",\"3in\"\n\"2\",\"5in\"\n",
        "id,size\n1,3in\nid,size\n2,5in\n",
    ];
    each(cases, |scratch, text| {
        assert_eq!(scratch.deliver("a.csv", text, "").succeeds().rows(), [2, 2, 0]);
        assert_eq!(scratch.stored("id + 1, size"), ["2,3in", "3,5in"]);
    });
}

#[test]
fn a_quote_inside_an_unquoted_value_is_text() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,size\n1,3\" tube\n2,5\" tube\n", "").succeeds();
    assert_eq!(scratch.stored("replace(size, '\"', 'in')"), ["3in tube", "5in tube"]);
}

#[test]
fn titles_and_totals_are_set_aside_and_quoted() {
    let scratch = Scratch::new();
    let load = scratch.deliver("a.csv", "Weekly weights\n\nbay,kg,fee\nA,10,1.5\nB,25,2.0\nTotal,35,3.5\n", "");
    assert_eq!(load.succeeds().says(&["Weekly weights", "Total,35,3.5"]).rows(), [2, 2, 0]);
    assert_eq!(scratch.stored("bay, _source_row"), ["A,4", "B,5"]);
}

#[test]
fn a_last_row_is_a_total_only_on_good_evidence() {
    let cases = [
        (5, ",15", "", 5),
        (4, ",10", "", 5),
        (5, "F,15", "", 6),
        (5, "Total,19", "", 6),
        (5, "Total,15", "--totals keep", 6),
    ];
    each(cases, |scratch, (above, last, flags, rows)| {
        let text = format!("bay,kg\n{}{last}\n", numbered("B#,#", above));
        assert_eq!(scratch.deliver("a.csv", &text, flags).succeeds().rows(), [rows, rows, 0]);
    });
}

#[test]
fn sql_leaves_rejects_out_only_up_to_a_stated_threshold() {
    let scratch = Scratch::new();
    scratch.write("a.csv", around("3,C,30,spare"));
    let query = "select count(*) from 'a.csv'";
    scratch.sql(query, "--max-reject-percent 19").exits(DATA);
    assert_eq!(scratch.sql(query, "--format csv --max-reject-percent 20").succeeds().says(&["a.csv"]).lines(), ["4"]);
}

#[test]
fn the_rows_of_a_second_table_are_rejects_of_a_query() {
    let scratch = Scratch::new();
    let text = "bay,kg\nA,6\nB,9\nTotal,15\n\nvan,driver,miles\n1,Bo,40\n";
    scratch.deliver("a.csv", text, TOLERANT).exits(DATA).says(&["line 6", "another table", "--skip"]);
    let query = "select sum(kg) from 'drops'";
    scratch.sql(query, "").exits(DATA).says(&["another table", "--max-reject-percent"]);
    assert_eq!(scratch.sql(query, "--format csv --max-reject-percent 50").succeeds().lines(), ["15"]);
}

#[test]
fn an_encoding_is_not_shown_as_guessed() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "bay,kg\nA,6\n");
    let shown = scratch.run("schema a.csv").succeeds().stdout;
    let line = shown.lines().find(|line| line.contains("encoding")).unwrap();
    assert!(line.contains("by default") && !line.contains("guessed"), "{line}");
}

#[test]
fn the_widest_output_reads_back() {
    let scratch = Scratch::new();
    let names: Vec<String> = (0..10_000).map(|column| format!("c{column}")).collect();
    scratch.write("a.csv", format!("{}\n{}7\n", names.join(","), "1,".repeat(9_999)));
    scratch.run("load a.csv a.parquet").succeeds();
    scratch.sql("select * from 'a.parquet'", "-o b.csv").succeeds();
    assert_eq!(scratch.sql("select c9999 from 'b.csv'", "--format csv").succeeds().lines(), ["7"]);
}

//! Rejects, their threshold, and how long they are kept.

use crate::support::{DATA, NONE, Scratch, each, numbered};

fn under_contract(scratch: &Scratch, keys: &str) {
    scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", keys);
}

fn file(good: usize, bad: usize) -> String {
    format!("id,kg\n{}{}", numbered("#,5", good), numbered("#,heavy", bad))
}

#[test]
fn a_file_is_refused_only_when_its_rejects_exceed_the_threshold() {
    let cases = [
        (99, 1, "", "", 0),
        (98, 1, "", "", DATA),
        (9, 1, "rejects: {max_percent: 10}", "", 0),
        (9, 1, "rejects: {max_percent: 10}", "--max-reject-percent 9.9", DATA),
        (999, 1, "", "--max-reject-percent 0", DATA),
        (0, 2, "", "--max-reject-percent 100", 0),
    ];
    each(cases, |scratch, (good, bad, keys, flags, code)| {
        under_contract(scratch, keys);
        let [read, loaded, rejected] = scratch.deliver("a.csv", &file(good, bad), flags).exits(code).rows();
        let kept = if code == 0 { good } else { 0 };
        assert_eq!([read, loaded, rejected], [kept + bad, kept, bad].map(|count| count as u64));
        assert_eq!(scratch.has_table(), code == 0);
        assert_eq!(scratch.rejects("raw_line").len(), bad);
    });
}

#[test]
fn a_reject_says_where_it_came_from_and_why() {
    let scratch = Scratch::new();
    under_contract(&scratch, "rejects: {max_percent: 50}");
    scratch.deliver("a.csv", "id,kg\r\n1,5\r\n\r\n 2 ,\"very\r\nheavy\"\r\n", "").succeeds();
    scratch.deliver("b.csv", &file(1, 1), "--job nightly").succeeds();
    let header = "job,load_id,loaded_at,source_file,row_number,raw_line,column_name,reason,reason_code\n";
    assert!(scratch.run("rejects lake --format csv").succeeds().stdout.starts_with(header));
    assert_eq!(
        scratch.rejects("job load_id source_file row_number column_name raw_line"),
        ["parcels 1 drops/a.csv 4 kg  2 ,\"very\r\nheavy\"", "nightly 2 drops/b.csv 3 kg 1,heavy"]
    );
    assert!(scratch.rejects("reason")[1].contains("int64"));
    assert_eq!(scratch.rejects("reason_code"), ["invalid_value"; 2]);
}

#[test]
fn a_row_with_two_bad_values_is_one_reject() {
    let scratch = Scratch::new();
    under_contract(&scratch, "rejects: {max_percent: 50}");
    assert_eq!(scratch.deliver("a.csv", "id,kg\n1,5\nx,y\n", "").succeeds().rows(), [2, 1, 1]);
    assert_eq!(scratch.rejects("raw_line"), ["x,y"]);
}

#[test]
fn another_try_supersedes_the_rejects_of_a_refused_file() {
    let scratch = Scratch::new();
    under_contract(&scratch, "");
    scratch.deliver("a.csv", &file(2, 2), "").exits(DATA);
    scratch.load("").exits(DATA);
    assert_eq!(scratch.rejects("row_number"), ["4", "5"]);
    scratch.deliver("a.csv", &file(2, 1), "").exits(DATA);
    assert_eq!(scratch.rejects("row_number"), ["4"]);
    scratch.deliver("a.csv", &file(3, 0), "").succeeds();
    assert_eq!(scratch.rejects("row_number"), NONE);
}

#[test]
fn restating_a_file_retires_only_its_own_rejects() {
    let scratch = Scratch::new();
    under_contract(&scratch, "rejects: {max_percent: 50}");
    scratch.write("drops/a.csv", file(2, 1));
    scratch.deliver("b.csv", &file(3, 1), "").succeeds();
    scratch.deliver("a.csv", &file(4, 0), "--restated replace").succeeds();
    assert_eq!(scratch.rejects("source_file"), ["drops/b.csv"]);
}

#[test]
fn the_rejects_of_a_file_that_was_held_back_are_kept_once() {
    let scratch = Scratch::new();
    under_contract(&scratch, "");
    scratch.write("drops/a.csv", file(500, 1));
    scratch.deliver("b.csv", &file(1, 1), "").exits(DATA).says(&["b.csv", "--max-reject-percent"]);
    assert!(!scratch.has_table());
    scratch.deliver("b.csv", &file(2, 0), "").succeeds();
    assert_eq!(scratch.rejects("source_file row_number"), ["drops/a.csv 502"]);
}

#[test]
fn a_bad_line_of_json_is_a_reject() {
    let scratch = Scratch::new();
    scratch.deliver("a.jsonl", "{\"id\":1}\n{\"id\":\n{\"id\":3}\n", "--max-reject-percent 50").succeeds();
    assert_eq!(scratch.stored("id, _source_row"), ["1,1", "3,3"]);
    assert_eq!(scratch.rejects("job row_number raw_line"), ["lake 2 {\"id\":"]);
}

//! A contract's `check`, `unique` and `derive`.

use crate::support::{DRIFT, Scratch, WRONG_CALL, each, numbered};

const LENIENT: &str = "rejects: {max_percent: 100}";

#[test]
fn a_false_check_rejects_its_row_in_any_format_and_a_null_passes() {
    let jsonl = "{\"low\":1,\"high\":2}\n{\"low\":5,\"high\":3}\n{\"low\":7}\n";
    each([("a.csv", "low,high\n1,2\n5,3\n7,\n"), ("a.jsonl", jsonl), ("a.parquet", "")], |scratch, (name, text)| {
        scratch.write(&format!("drops/{name}"), text);
        if text.is_empty() {
            scratch.save("drops/a.parquet", "select * from (values (1, 2), (5, 3), (7, null)) t(low, high)");
        }
        scratch.contract("{name: low, type: int64}, {name: high, type: int64, check: high >= low}", LENIENT);
        assert_eq!(scratch.load("").succeeds().rows(), [3, 2, 1]);
        assert_eq!(scratch.stored("low"), ["1", "7"]);
        let [reject] = &scratch.rejects("column_name reason raw_line")[..] else { panic!("one reject") };
        assert!(reject.starts_with("high") && reject.contains("high >= low") && reject.contains('5'), "{reject}");
        let counted = scratch.sql("select count(*) from 'drops'", "--contract contract.yaml --format csv");
        assert_eq!(counted.succeeds().lines(), ["2"]);
    });
}

#[test]
fn the_first_row_of_a_unique_value_stays_whatever_the_threads() {
    each([1, 4], |scratch, threads| {
        scratch.contract("{name: id, type: int64, unique: true}, {name: file, type: string}", LENIENT);
        scratch.write("drops/a.csv", format!("id,file\n{},a\n,a\n", numbered("#,a", 3000)));
        let ended = scratch.deliver("b.csv", "id,file\n17,b\n3001,b\n3001,b\n", &format!("--threads {threads}"));
        assert_eq!(ended.succeeds().rows(), [3005, 3003, 2]);
        assert_eq!(scratch.rejects("source_file row_number"), ["drops/b.csv 2", "drops/b.csv 4"]);
    });
}

#[test]
fn a_row_rejected_for_another_reason_does_not_use_up_its_value() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64, unique: true}, {name: weight, type: int64, check: weight > 0}", LENIENT);
    scratch.deliver("a.csv", "id,weight\n1,0\n1,x\n1,5\n1,6\n", "").succeeds();
    assert_eq!(scratch.stored("weight"), ["5"]);

    // Here no line tells the rows apart.
    let rows = r#"[{"id": 2, "weight": 0}, {"id": 2, "weight": "x"}, {"id": 2, "weight": 7}, {"id": 2, "weight": 8}]"#;
    scratch.deliver("b.json", rows, "").succeeds();
    assert_eq!(scratch.stored("weight"), ["5", "7"]);
}

#[test]
fn a_derived_value_that_would_wrap_around_rejects_its_row() {
    each(["-n", "n - 1", "n * 2"], |scratch, sql| {
        scratch.contract("{name: n, type: int64}", &format!("{LENIENT}\nderive: [{{name: d, sql: '{sql}'}}]"));
        assert_eq!(scratch.deliver("a.csv", &format!("n\n3\n{}\n", i64::MIN), "").succeeds().rows(), [2, 1, 1]);
    });
}

#[test]
fn derived_columns_follow_defaults_and_a_failure_rejects_only_its_row() {
    let scratch = Scratch::new();
    let derive = "derive: [{name: each, sql: 100 // parts}, {name: huge, sql: parts * 4000000000000000000}]";
    scratch
        .contract("{name: id, type: int64}, {name: parts, type: int64, default: 2}", &format!("{derive}\n{LENIENT}"));
    scratch.deliver("a.csv", "id,parts\n1,1\n2,0\n3,\n4,3\n", "").succeeds();
    assert_eq!(scratch.stored("id, \"each\""), ["1,100", "3,50"]);
    assert_eq!(scratch.rejects("row_number column_name"), ["3 each", "5 huge"]);
    scratch.deliver("b.csv", "id,parts,each\n1,1,1\n", "").exits(DRIFT).says(&["derives"]);
}

#[test]
fn sql_that_is_wrong_or_reaches_out_is_refused_with_its_line() {
    each(["wieght > 0", "weight >", "weight + 1", "weight in (select 1 from ''secret.csv'')"], |scratch, check| {
        scratch.write("secret.csv", "a\n1\n");
        scratch.contract(&format!("{{name: weight, type: int64, check: '{check}'}}"), "");
        scratch.run("contract lint contract.yaml").exits(WRONG_CALL).says(&["contract.yaml, line 4"]);
        scratch.deliver("a.csv", "weight\n1\n", "").exits(WRONG_CALL);
    });
}

#[test]
fn either_branch_has_a_schema_without_its_rows_being_read() {
    let scratch = Scratch::new();
    scratch.contract("{name: email, type: string}", "derive: [{name: size, sql: 'cast(length(email) as bigint)'}]");
    scratch.write("drops/a.csv", "email\na@b\n\"never closed\n");
    assert_eq!(scratch.types("drops --contract contract.yaml --branch main"), ["email string", "size int64"]);
    assert!(scratch.types("drops --contract contract.yaml --branch reject").contains(&"raw_line string".into()));
}

#[test]
fn rules_hold_in_a_query_of_a_file_that_has_audit_columns_of_its_own() {
    let scratch = Scratch::new();
    let control = "controls: [{name: rows, actual: select count(*) from parcels, expected: select 1}]";
    scratch.contract("{name: id, type: int64, unique: true}", control);
    scratch.write("drops/a.csv", "id,_source_file\n1,x.csv\n1,y.csv\n");
    let flags = "--contract contract.yaml --format csv --max-reject-percent 50";
    assert_eq!(scratch.sql("from 'drops'", flags).succeeds().lines(), ["1,x.csv"]);
}

//! An existing table grows wider, and keeps every stored value.

use crate::support::{DRIFT, NONE, Scratch, each};

#[test]
fn each_delivery_widens_the_column_and_keeps_its_values() {
    let cases: [(&[_], _, _); 8] = [
        (&["4", "2.5", "0.125"], "decimal(38,3)", "4.000|2.500|0.125"),
        (&["9223372036854775807", "0.5"], "decimal(38,1)", "9223372036854775807.0|0.5"),
        (&["4", "9223372036854775808"], "decimal(38,0)", "4|9223372036854775808"),
        (&["4", "0.1", "2.5e-3"], "float64", "4.0|0.1|0.0025"),
        (&["2032-03-04", "2032-03-04 05:06:07"], "timestamp", "2032-03-04T00:00:00|2032-03-04T05:06:07"),
        (&["", "", "2032-03-04"], "date", "||2032-03-04"),
        (&["", "4", "2.5"], "decimal(38,1)", "|4.0|2.5"),
        (&["9007199254740993", "2.5e-3"], "decimal(38,4)", "9007199254740993.0000|0.0025"),
    ];
    each(cases, |scratch, (deliveries, ty, values)| {
        for (id, value) in deliveries.iter().enumerate() {
            scratch.deliver(&format!("{id}.csv"), &format!("id,v\n{id},{value}\n"), "").succeeds();
        }
        assert_eq!(scratch.types("lake")[1], format!("v {ty}"));
        assert_eq!(scratch.stored("v").join("|"), values);
    });
}

#[test]
fn no_type_is_taken_that_would_change_a_value() {
    let cases = [
        ("9007199254740993", "NaN"),
        ("2.5e-3", "9007199254740993"),
        ("2032-03-04T05:06:07", "2032-03-04T05:06:07+02:00"),
        ("true", "7"),
    ];
    each(cases, |scratch, (first, second)| {
        scratch.deliver("a.csv", &format!("id,v\n1,{first}\n"), "").succeeds();
        let before = scratch.stored("*");
        let load = scratch.deliver("b.csv", &format!("id,v\n2,{second}\n"), "");
        assert_eq!(load.exits(DRIFT).drift(), ["changed v fail"]);
        assert_eq!(scratch.stored("*"), before);
    });
}

#[test]
fn widening_keeps_the_audit_columns_and_the_ledger() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,v\n1,4\n", "").succeeds();
    let audit = "_load_id, _loaded_at, _source_file, _source_row";
    let before = scratch.stored(audit);
    scratch.deliver("b.csv", "id,v\n2,2.5\n", "").succeeds();
    assert_eq!(scratch.stored(audit)[..1], before);
    assert_eq!(scratch.load("").succeeds().files(), [0, 2]);
}

#[test]
fn a_wider_contract_widens_the_target() {
    let cases = [
        ("int16", "int64", "int64"),
        ("string(2)", "string(9)", "string(9)"),
        ("int32", "decimal(14,2)", "decimal(14,2)"),
    ];
    each(cases, |scratch, (first, second, ty)| {
        for (name, declared, value) in [("a.csv", first, 4), ("b.csv", second, 5)] {
            scratch.contract(&format!("{{name: v, type: '{declared}'}}"), "layer: curated");
            scratch.deliver(name, &format!("v\n{value}\n"), "").succeeds();
        }
        assert_eq!(scratch.types("lake"), [format!("v {ty}")]);
        assert_eq!(scratch.stored("cast(v as int)"), ["4", "5"]);
    });
}

#[test]
fn a_contract_of_another_kind_does_not_rewrite_the_target() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,v\n1,0071\n", "").succeeds();
    scratch.contract("{name: id, type: int64}, {name: v, type: int64}", "");
    assert_eq!(scratch.deliver("b.csv", "id,v\n2,5\n", "").exits(DRIFT).drift(), ["changed v fail"]);
    assert_eq!(scratch.stored("v"), ["0071"]);
}

#[test]
fn what_was_absorbed_once_is_no_news() {
    let scratch = Scratch::new();
    scratch.contract("{name: bay, type: string(2)}", "");
    let first = scratch.deliver("a.csv", "bay,van\nÅÅÅÅ,V\n", "").succeeds();
    assert_eq!(first.drift_with("kind from to"), ["added", "widened string(2) string(4)"]);
    assert_eq!(scratch.deliver("b.csv", "bay,van\nBBB,W\n", "").succeeds().drift(), NONE);
}

#[test]
fn nested_values_widen_too() {
    let scratch = Scratch::new();
    scratch.deliver("a.jsonl", "{\"size\":{\"w\":1},\"stops\":[1]}\n", "").succeeds();
    scratch.deliver("b.jsonl", "{\"size\":{\"h\":\"x\",\"w\":2.5},\"stops\":[2.5]}\n", "").succeeds();
    assert_eq!(scratch.stored("size['w'], size['h'], stops[1]"), ["1.0,,1.0", "2.5,x,2.5"]);
}

#[test]
fn a_decimal_without_a_size_grows_only_when_its_values_need_it() {
    let scratch = Scratch::new();
    scratch.contract("{name: v, type: id_BigDecimal}", "");
    scratch.deliver("a.csv", "v\n1.5\n", "").succeeds();
    assert_eq!(scratch.deliver("b.csv", "v\n1.125\n", "").succeeds().drift(), ["widened v absorb"]);
    assert_eq!(scratch.deliver("c.csv", "v\n7\n", "").succeeds().drift(), NONE);
    assert_eq!(scratch.stored("v"), ["1.500", "1.125", "7.000"]);
}

#[test]
fn a_nested_part_that_has_held_only_nulls_takes_the_first_type_that_arrives() {
    let scratch = Scratch::new();
    scratch.deliver("a.jsonl", r#"{"id":1,"parts":[],"at":{"bay":2,"since":null}}"#, "").succeeds();
    scratch.deliver("b.jsonl", r#"{"id":2,"parts":[{"n":7}],"at":{"bay":3,"since":"2031-01-02"}}"#, "").succeeds();
    assert_eq!(scratch.types("lake")[1..], ["parts list<struct<n: int64>>", "at struct<bay: int64, since: date>"]);
    assert_eq!(scratch.stored("parts[1]['n'], at['bay'], at['since']"), [",2,", "7,3,2031-01-02"]);
}

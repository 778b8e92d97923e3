//! What a contract says of columns and values.

use serde_json::json;

use crate::support::{DATA, DRIFT, NONE, Scratch, WRONG_CALL, each, fields};

#[test]
fn text_is_read_as_the_contract_says() {
    let cases = [
        ("type: int32", "0071", "int32", "71"),
        ("type: string", "1.50", "string", "1.50"),
        ("type: boolean", "no", "boolean", "false"),
        ("type: BIGINT", "7", "int64", "7"),
        ("type: varchar(9)", "NA", "string(9)", "NA"),
        ("type: 'numeric(6,2)'", "1.500", "decimal(6,2)", "1.50"),
        ("type: float32", "0.1", "float32", "0.1"),
        ("type: timestamp", "2032-03-04", "timestamp", "2032-03-04T00:00:00"),
        ("type: date, pattern: yyyyMMdd", "20320304", "date", "2032-03-04"),
        ("type: date, pattern: MM/dd/yyyy", "03/04/2032", "date", "2032-03-04"),
        ("type: int64, nullable: false, default: 9", "", "int64", "9"),
    ];
    each(cases, |scratch, (rule, text, ty, value)| {
        scratch.contract(&format!("{{name: id, type: int64}}, {{name: v, {rule}}}"), "");
        assert_eq!(scratch.deliver("a.csv", &format!("id,v\n1,{text}\n"), "").succeeds().drift(), NONE);
        assert_eq!(scratch.types("lake")[1], format!("v {ty}"));
        assert_eq!(scratch.stored("v"), [value]);
    });
}

#[test]
fn a_value_of_another_kind_is_a_reject_and_not_drift() {
    let cases = [
        ("type: int64", "4", "2.75"),
        ("type: int16", "4", "70000.5"),
        ("type: int64", "4", "9223372036854775808"),
        ("type: int64, nullable: false", "4", ""),
        ("type: int64, nullable: false", "4", "N/A"),
        ("type: int64, default: 0", "4", "abc"),
        ("type: boolean", "true", "maybe"),
        ("type: float64", "1.5", "9007199254740993"),
        ("type: date", "2032-03-04", "2032-03-04 05:06:07"),
        ("type: date, pattern: dd/MM/yyyy", "03/04/2032", "04/13/2032"),
        ("type: timestamp", "2032-03-04 05:06:07", "2032-03-04T05:06:07+02:00"),
        ("type: json", "[1]", "[1"),
    ];
    each(cases, |scratch, (rule, good, bad)| {
        scratch.contract(&format!("{{name: id, type: int64}}, {{name: v, {rule}}}"), "rejects: {max_percent: 50}");
        let load = scratch.deliver("a.csv", &format!("id,v\n1,{good}\n2,{bad}\n"), "").succeeds();
        assert_eq!((load.rows(), load.drift()), ([2, 1, 1], vec![]));
        assert_eq!(scratch.rejects("row_number column_name raw_line"), [format!("3 v 2,{bad}")]);
    });
}

#[test]
fn which_columns_may_be_missing() {
    let cases = [
        ("optional: true", Some("")),
        ("optional: true, default: none", Some("none")),
        ("deprecated_until: 2001-01-01", Some("")),
        ("deprecated_until: 2999-01-01", None),
        ("default: none", None),
    ];
    each(cases, |scratch, (rule, value)| {
        scratch.contract(&format!("{{name: id, type: int64}}, {{name: v, type: string, {rule}}}"), "");
        let load = scratch.deliver("a.csv", "id\n1\n", "");
        if let Some(value) = value {
            assert_eq!(load.succeeds().drift(), NONE);
            assert_eq!(scratch.stored("v"), [value]);
        } else {
            assert_eq!(load.exits(DRIFT).drift(), ["removed v fail"]);
        }
    });
}

#[test]
fn a_key_rejects_no_repeat() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64, key: true}", "");
    assert_eq!(scratch.deliver("a.csv", "id\n1\n1\n", "").succeeds().rows(), [2, 2, 0]);
}

#[test]
fn the_first_read_entry_that_matches_a_file_applies() {
    let scratch = Scratch::new();
    let read = "read: [{files: 'us_*', date_order: mdy}, {files: '*.csv', date_order: dmy}]";
    scratch.contract("{name: id, type: int64}, {name: due, type: date}", read);
    scratch.write("drops/uk_1.csv", "id,due\n1,03/04/2032\n");
    scratch.deliver("us_1.csv", "id,due\n2,03/04/2032\n", "").succeeds();
    assert_eq!(scratch.stored("due"), ["2032-04-03", "2032-03-04"]);
}

#[test]
fn the_sixteen_talend_types() {
    let columns = [
        (json!({"type": "id_Boolean"}), "true", "boolean"),
        (json!({"type": "id_Byte"}), "1", "int16"),
        (json!({"type": "id_Short"}), "1", "int16"),
        (json!({"type": "id_Integer"}), "1", "int32"),
        (json!({"type": "id_Long"}), "1", "int64"),
        (json!({"type": "id_Float"}), "1.5", "float32"),
        (json!({"type": "id_Double"}), "1.5", "float64"),
        (json!({"type": "id_BigDecimal", "length": 9, "precision": 3}), "1.5", "decimal(9,3)"),
        (json!({"type": "id_BigDecimal"}), "1.25", "decimal(18,2)"),
        (json!({"type": "id_Character"}), "x", "string(1)"),
        (json!({"type": "id_String", "length": 12}), "x", "string(12)"),
        (json!({"type": "id_Document"}), "<a/>", "string"),
        (json!({"type": "id_byte[]"}), "x", "binary"),
        (json!({"type": "id_Date"}), "2032-03-04", "timestamp"),
        (json!({"type": "id_List"}), "[1]", "json"),
        (json!({"type": "id_Object"}), "{}", "json"),
    ];
    let names: Vec<String> = (0..columns.len()).map(|position| format!("c{position}")).collect();
    let mut required: Vec<_> = columns.iter().map(|column| column.0.clone()).collect();
    required.iter_mut().zip(&names).for_each(|(rule, name)| rule["name"] = json!(name));
    required.push(json!({"name": "rest", "type": "id_Dynamic"}));
    let scratch = Scratch::new();
    scratch.write("short.json", json!({"dataset": "parcels", "version": 1, "required": required}).to_string());
    let text =
        format!("{},w,x,y,z\n{},1,2,3,4\n", names.join(","), columns.each_ref().map(|column| column.1).join(","));
    scratch.deliver("a.csv", &text, "--contract short.json").succeeds();

    let schema = scratch.run("schema lake --json").succeeds().json();
    for (position, (rule, _, ty)) in columns.iter().enumerate() {
        assert_eq!(fields(&schema["columns"][position], "talend_type type"), format!("{} {ty}", fields(rule, "type")));
    }
    assert_eq!(scratch.stored("w, z"), ["1,4"]);
}

#[test]
fn the_short_form_says_whether_new_columns_are_allowed() {
    each([(true, 0, "added bay absorb"), (false, DRIFT, "added bay fail")], |scratch, (allowed, code, drift)| {
        let required = json!([{"name": "id", "type": "id_Long", "nullable": false}]);
        let short = json!({"dataset": "parcels", "version": 1, "allowNewColumns": allowed, "required": required});
        scratch.write("short.json", short.to_string());
        assert_eq!(scratch.deliver("a.csv", "id,bay\n1,A\n", "--contract short.json").exits(code).drift(), [drift]);
    });
}

#[test]
fn an_invalid_contract_is_a_wrong_call() {
    let id = "{name: id, type: int64}";
    let cases: [(_, _, &[_]); 8] = [
        (id, "rejcts: {max_percent: 1}", &["line 5", "rejcts", "rejects"]),
        ("{name: id, type: int64, nulable: false}", "", &["line 4", "nullable"]),
        ("{name: id, type: intt64}", "", &["line 4", "intt64"]),
        ("{name: id, type: int64, default: many}", "", &["line 4", "many"]),
        ("{name: id, type: int64}, {name: ID, type: date}", "", &["line 4", "id"]),
        (id, "drift: {removed: ignore}", &["line 5", "ignore"]),
        (id, "rejects: {max_percent: 101}", &["line 5", "100"]),
        (id, "read: {delimiter: [", &["line"]),
    ];
    each(cases, |scratch, (columns, keys, words)| {
        scratch.contract(columns, keys);
        scratch.deliver("a.csv", "id\n1\n", "").exits(WRONG_CALL).says(&["contract.yaml"]).says(words);
        assert!(!scratch.path("lake").exists());
    });
}

#[test]
fn check_reads_rows_only_on_request() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", "");
    scratch.write("drops/a.csv", "id,kg\n1,4\n2,heavy\n");
    assert_eq!(scratch.run("check drops --contract contract.yaml --json").succeeds().status(), "passed");
    scratch.run("check drops --contract contract.yaml --rows").exits(DATA).says(&["a.csv", "line 3", "heavy"]);
}

#[test]
fn a_missing_column_is_refused_before_any_row_is_read() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", "");
    scratch.write("drops/a.csv", "id,kg\n1,4\n");
    assert_eq!(scratch.deliver("b.csv", "id\n2\n", "").exits(DRIFT).rows(), [0, 0, 0]);
}

use driftline_core::{DriftKind, ErrorKind, Verdict};

use crate::Contract;

fn with_columns(columns: &str) -> String {
    format!("dataset: d\nversion: 1\ncolumns:\n{columns}")
}

#[test]
fn talend_names_become_types() {
    let contract = Contract::parse(
        r#"{"dataset": "d", "version": 4, "allowNewColumns": false, "required": [
            {"name": "a", "type": "id_Byte"}, {"name": "b", "type": "id_BigDecimal", "length": 9, "precision": 2},
            {"name": "c", "type": "id_String", "length": 8}, {"name": "d", "type": "id_String", "length": -1},
            {"name": "e", "type": "id_byte[]"}, {"name": "f", "type": "id_Date", "pattern": "\"dd-MM-yyyy\""},
            {"name": "g", "type": "id_List"}, {"name": "h", "type": "id_Document", "length": 5},
            {"name": "rest", "type": "id_Dynamic"}]}"#,
        "c.json",
    )
    .unwrap();
    let types: Vec<String> = contract.types().map(ToString::to_string).collect();
    assert_eq!(types, ["int16", "decimal(9,2)", "string(8)", "string", "binary", "timestamp", "json", "string"]);
    assert_eq!(contract.columns[5].column.pattern.as_deref(), Some("dd-MM-yyyy"));
    assert_eq!(contract.columns[0].column.talend_type.as_deref(), Some("id_Byte"));
    assert_eq!(contract.verdicts, [(DriftKind::Added, Verdict::Fail)]);
    assert_eq!(contract.max_new_columns, None);
}

#[test]
fn the_first_matching_read_entry_applies() {
    let read = "read:\n  - {files: 'old_*', encoding: latin1}\n  - {delimiter: ';', sheet: 2}\n";
    let contract = Contract::parse(&(with_columns("  - {name: a, type: date}\n") + read), "c.yaml").unwrap();
    assert_eq!(contract.read_options("drops/old_a.csv").unwrap().encoding.as_deref(), Some("latin1"));
    assert_eq!(contract.read_options("old_drops/a.csv").unwrap().sheet.as_deref(), Some("2"));
}

#[test]
fn faults_give_their_line_and_a_remedy() {
    for (rest, line, words) in [
        ("  - {name: a, type: date}\ndrift: {max_new_colums: 3}\n", 5, "`max_new_columns`"),
        ("  - {name: a, type: date}\nread:\n  - {files: a, delimeter: x}\n", 6, "`delimiter`"),
        ("  - {name: a, type: date}\ndrift: {added: absorbe}\n", 5, "`absorb`"),
        ("  - {name: a, type: date}\ndrift: {removed: ignore}\n", 5, "absorb, fail"),
        ("  - {name: a, type: date}\nrejects: {max_percent: 101}\n", 5, "0 to 100"),
        ("  - name: a\n    type: timestmp\n", 5, "`timestamp`"),
        ("  - {name: a, type: id_Strng}\n", 4, "`id_String`"),
        ("  - {name: a, type: decimal(9,2)}\n", 4, "quote"),
        ("  - {name: a}\n", 4, "`type`"),
        ("  - {name: a, type: int64, default: many}\n", 4, "`many`"),
        ("  - {name: a, type: date, pattern: dd/mm/yyyy}\n", 4, "month"),
        ("  - {name: a, type: int64, pattern: yyyyMMdd}\n", 4, "int64"),
        ("  - {name: a, type: date}\n  - {name: b, type: date, aliases: [A]}\n", 5, "already stands"),
        ("  - {name: _load_id, type: int64}\n", 4, "aliases"),
    ] {
        let error = Contract::parse(&with_columns(rest), "c.yaml").unwrap_err();
        assert_eq!(
            (error.kind(), error.file(), error.line()),
            (ErrorKind::WrongCall, Some("c.yaml"), Some(line)),
            "{error}"
        );
        assert!(error.with_remedy().contains(words), "{}", error.with_remedy());
    }
}

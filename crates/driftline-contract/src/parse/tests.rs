use driftline_core::sections::{Extent, Fields};
use driftline_core::{DriftKind, ErrorCode, Verdict};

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
        ("  - {name: a, type: int64, start: 1, length: 2}\n", 4, "in a section"),
        ("  - {name: a, type: date}\nsections: [{name: s, columns: []}]\n", 5, "not both"),
        ("  - {name: _load_id, type: int64}\n", 4, "aliases"),
    ] {
        assert_fault(&with_columns(rest), line, words);
    }
}

#[track_caller]
fn assert_fault(text: &str, line: u64, words: &str) {
    let error = Contract::parse(text, "c.yaml").unwrap_err();
    assert_eq!(
        (error.code(), error.file(), error.line()),
        (ErrorCode::InvalidContract, Some("c.yaml"), Some(line)),
        "{error}"
    );
    assert!(error.with_remedy().contains(words), "{}", error.with_remedy());
}

/// One section to a line, from line 4. `COLUMNS` stands for a list of one.
fn with_sections(sections: &[&str]) -> String {
    let lines = sections.iter().map(|section| format!("  - {{{section}}}\n")).collect::<String>();
    format!("dataset: d\nowner: o\nsections:\n{}", lines.replace("COLUMNS", "columns: [{name: a, type: date}]"))
}

#[test]
fn sections_share_the_settings_of_the_whole() {
    let sections = with_sections(&[
        "name: head, until: {rows: 2}, header: false, COLUMNS",
        "name: notes, until: blank_row, table: remarks, COLUMNS",
        "name: body, until: {match: ^END}, parent: head, columns: [{name: a, type: string, start: 3, length: 4}]",
    ]);
    let controls = "controls:\n  - {name: n, actual: select 1, expected: select 2}\n";
    let contract = Contract::parse(&(sections + controls), "c.yaml").unwrap();
    let [head, notes, body] = &contract.sections[..] else { panic!("there are three sections") };
    assert_eq!((&head.rule.extent, head.rule.header), (&Extent::Rows(2), false));
    assert_eq!((notes.table.as_str(), notes.rule.header), ("remarks", true));
    assert_eq!((&body.rule.extent, body.rule.header), (&Extent::UntilMatch("^END".into()), false));
    assert!(matches!(&body.rule.fields, Fields::Fixed(columns) if (columns[0].offset, columns[0].length) == (2, 4)));
    assert_eq!(body.contract.types().map(ToString::to_string).collect::<Vec<_>>(), ["string", "int64"]);
    assert_eq!(body.contract.columns[1].column.name, "_parent_row");
    assert_eq!((body.contract.owner.as_deref(), contract.controls[0].line), (Some("o"), 8));
}

#[test]
fn faults_in_sections_give_their_line_and_a_remedy() {
    for (second, words) in [
        ("name: t, untill: blank_row, COLUMNS", "`until`"),
        ("name: t, until: blank_rows, COLUMNS", "`blank_row`"),
        ("name: t, until: {rows: 0}, COLUMNS", "1 or more"),
        ("name: t, until: {match: '('}, COLUMNS", "unclosed group"),
        ("name: t, match: a, COLUMNS", "every section"),
        ("name: t, match: a, until: blank_row, COLUMNS", "both"),
        ("name: S, COLUMNS", "two sections"),
        ("name: t, table: s, COLUMNS", "already loads"),
        ("name: t, table: ../t, COLUMNS", "folder"),
        ("name: t, parent: t, COLUMNS", "earlier section"),
        ("name: t, columns: []", "no column"),
        ("name: t, columns: [{name: a, type: date, start: 0, length: 8}]", "1 or more"),
        ("name: t, columns: [{name: a, type: date, start: 1, length: 8}, {name: b, type: date}]", "every column"),
        ("name: t, columns: [{name: a, type: int64, start: 1, length: 8, implied_scale: 2}]", "decimal"),
        ("name: t, columns: [{name: a, type: float64, implied_scale: 2}]", "`start`"),
    ] {
        assert_fault(&with_sections(&["name: s, until: blank_row, COLUMNS", second]), 5, words);
    }
    assert_fault(&with_sections(&["name: s, COLUMNS", "name: t, COLUMNS"]), 5, "never start");
}

//! The XML of an xlsx workbook. The input is a sheet, its shared strings, its styles and its defined table, a line each.
#![no_main]

use driftline_fuzz::{options, read_alike, zip};
use libfuzzer_sys::fuzz_target;

const WORKBOOK: &[u8] = br#"<workbook><sheets><sheet name="a" r:id="1"/></sheets></workbook>"#;
const TO_SHEET: &[u8] =
    br#"<Relationships><Relationship Id="1" Type="worksheet" Target="worksheets/a.xml"/></Relationships>"#;
const TO_TABLE: &[u8] = br#"<Relationships><Relationship Id="1" Type="table" Target="../table.xml"/></Relationships>"#;

fuzz_target!(|text: &[u8]| {
    let mut lines = text.splitn(4, |byte| *byte == b'\n');
    let mut next_part = || lines.next().unwrap_or_default();
    let book = zip(&[
        ("[Content_Types].xml", b"<Types/>"),
        ("xl/workbook.xml", WORKBOOK),
        ("xl/_rels/workbook.xml.rels", TO_SHEET),
        ("xl/worksheets/_rels/a.xml.rels", TO_TABLE),
        ("xl/worksheets/a.xml", next_part()),
        ("xl/sharedStrings.xml", next_part()),
        ("xl/styles.xml", next_part()),
        ("xl/table.xml", next_part()),
    ]);
    read_alike("a.xlsx", &book, &options(r#""merged": "fill""#), &[]);
});

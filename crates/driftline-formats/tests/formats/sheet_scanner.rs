//! The scanner of regular cells gives what the XML reader does, and what `calamine` does.

use std::io::Cursor;

use calamine::{Reader, Xlsx};
use driftline_formats::{Context, Scanner};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rust_xlsxwriter::Workbook;
use xxhash_rust::xxh3::xxh3_64;

use crate::containers::zip;
use crate::support::{Table, blob, options, run, tables};

const WORKBOOK: &str = r#"<workbook><sheets><sheet name="a" r:id="1"/></sheets></workbook>"#;
const LINKS: &str = r#"<Relationships><Relationship Id="1" Type="worksheet" Target="a.xml"/></Relationships>"#;
const STYLES: &str = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#;

const TEXTS: &[&str] = &[
    "<t>bay</t>",
    "<t> a text that is longer than a word or two </t>",
    "<t xml:space=\"preserve\"> kept </t>",
    "<t>Größe</t>",
    "<t>a_x000D_b</t>",
    "<t>a &amp; b</t>",
    "<t>a\r\nb</t>",
    "<t></t>",
    "<t/>",
    "<t><![CDATA[<c>]]></t>",
    "<r><t>two</t></r><r><t>runs</t></r>",
    "<t>said</t><rPh><t>so</t></rPh>",
    "<rPh><t>left open</t>",
];
/// `@` stands for the cell's name, and `#` for one of [`TEXTS`].
const CELLS: &[&str] = &[
    r#"<c r="@"><v>7</v></c>"#,
    r#"<c r="@"><v> -1.50 </v></c>"#,
    r#"<c r="@" s="1"><v>47000</v></c>"#,
    r#"<c r="@" s="0" t="s"><v>0</v></c>"#,
    r#"<c r="@" t="s" s="1"><v>1</v></c>"#,
    r#"<c r="@" t="s"><v>2</v></c>"#,
    r#"<c r="@" t="inlineStr"><is>#</is></c>"#,
    r#"<c r="@" t="str"><v>a_x000A_b</v></c>"#,
    r#"<c r="@" t="str"><v></v></c>"#,
    r#"<c r="@" t="b"><v>1</v></c>"#,
    r#"<c r="@" t="e"><v>N/A</v></c>"#,
    r#"<c r="@" t="d"><v>2031-03-09T00:00:00</v></c>"#,
    r#"<c r="@" s="1"/>"#,
    r#"<c r="@" s="1" />"#,
    r#"<c r="@"></c>"#,
    r#"<c r="@" s="4294967297"><v>47000</v></c>"#,
    r#"<c r="@"><f>1+1</f><v>2</v></c>"#,
    r#"<c r="@" cm="1"><v>&#52;2</v></c>"#,
    r#"<c r='@'><v>8</v></c>"#,
    r#"<x:c r="@"><x:v>9</x:v></x:c>"#,
    "<c><v>3</v></c>",
    "\n <c r=\"@\"><v>4</v></c><!-- <c> -->",
];
/// `@` stands for the row's number.
const ROW_STARTS: &[&str] = &[
    r#"<row r="@">"#,
    r#"<row r="@" spans="1:4" note="a>b">"#,
    r#"<row r="@" note='">'>"#,
    "<row>",
    r#"<row r="@"/><row r="@">"#,
];

fn read(book: &[u8], scanner: Scanner, threads: usize) -> Result<Vec<Table>, String> {
    let mut context = Context::new(threads);
    context.tuning.scanner = scanner;
    let options = options(r#""header": false, "skip": 0, "totals": "keep""#);
    run(tables("a.xlsx", blob(book), &options, &context)).map_err(|error| error.to_string())
}

fn sheets() -> impl Strategy<Value = String> {
    let cells = vec((select(CELLS), select(TEXTS)), 0..5);
    vec((select(ROW_STARTS), cells), 1..8).prop_map(|rows| {
        let mut xml = String::new();
        for (number, (start, cells)) in (1..).zip(rows) {
            xml += &start.replace('@', &number.to_string());
            for (column, (cell, text)) in ["A", "B", "Z", "AB"].iter().zip(cells) {
                xml += &cell
                    .replace('@', &format!("{column}{number}"))
                    .replace('#', if cell.contains("<is>") { text } else { "#" });
            }
            xml += "</row>";
        }
        format!("<worksheet><sheetData>{xml}</sheetData></worksheet>")
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_spelling_is_read_as_the_xml_reader_reads_it(sheet in sheets(), texts in vec(select(TEXTS), 3)) {
        let shared: String = texts.iter().map(|text| format!("<si>{text}</si>")).collect();
        let book = zip(&[
            ("[Content_Types].xml", b"<Types/>"),
            ("xl/workbook.xml", WORKBOOK.as_bytes()),
            ("xl/_rels/workbook.xml.rels", LINKS.as_bytes()),
            ("xl/styles.xml", STYLES.as_bytes()),
            ("xl/sharedStrings.xml", format!("<sst>{shared}</sst>").as_bytes()),
            ("xl/a.xml", sheet.as_bytes()),
        ]);
        prop_assert_eq!(read(&book, Scanner::Best, 1), read(&book, Scanner::Plain, 1));
    }
}

/// Its sheet and its shared texts are each large enough for a thread, and have items that straddle blocks.
#[test]
fn a_large_sheet_has_the_values_that_calamine_finds() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    for row in 0..15_000_u32 {
        let noise = |column: u32| xxh3_64(&(3 * row + column).to_le_bytes());
        sheet.write(row, 0, (noise(0) >> 24) as f64 / 100.0).unwrap();
        sheet.write(row, 1, format!("n{:x}{}{:x}", noise(1), ["-", " & ", "ß"][row as usize % 3], noise(2))).unwrap();
    }
    let book = book.save_to_buffer().unwrap();
    let cells = Xlsx::new(Cursor::new(&book)).unwrap().worksheet_range_at(0).unwrap().unwrap();
    let expected: Vec<Vec<String>> = cells.rows().map(|row| row.iter().map(ToString::to_string).collect()).collect();
    for threads in [1, 2] {
        assert!(read(&book, Scanner::Best, threads).unwrap()[0].rows == expected);
    }
}

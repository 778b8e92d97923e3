//! Sheets, ranges, tables and cells.

use driftline_core::source::{ReadPlan, Reading};
use driftline_core::{ErrorKind, ReadOptions, Type, WarningCode};
use driftline_formats::{Context, open};
use rust_xlsxwriter::{Format, Formula, Table, Workbook, Worksheet};

use crate::containers::{gzip, hash, zip};
use crate::support::{assert_refused, blob, decode, read, read_all, refusal, run};

/// Writes rows with ` / ` between them and `|` between cells. What parses as a number is one.
pub(crate) fn fill(sheet: &mut Worksheet, (top, left): (u32, u16), rows: &str) {
    for (row, cells) in (top..).zip(rows.split(" / ")) {
        for (column, cell) in (left..).zip(cells.split('|')) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number).unwrap(),
                Err(_) => sheet.write(row, column, cell).unwrap(),
            };
        }
    }
}

pub(crate) fn workbook_with(rows: &str, more: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    fill(sheet, (0, 0), rows);
    more(sheet);
    book.save_to_buffer().unwrap()
}

pub(crate) fn workbook(rows: &str) -> Vec<u8> {
    workbook_with(rows, |_| {})
}

/// The same workbook, with a text replaced in each of its parts.
pub(crate) fn edited(book: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(book)).unwrap();
    let edit = |index| {
        let mut part = archive.by_index(index).unwrap();
        (part.name().unwrap().into_owned(), std::io::read_to_string(&mut part).unwrap().replace(from, to))
    };
    let count = zip::ZipArchive::new(std::io::Cursor::new(book)).unwrap().len();
    let parts: Vec<(String, String)> = (0..count).map(edit).collect();
    zip(&parts.iter().map(|(name, xml)| (name.as_str(), xml.as_bytes())).collect::<Vec<_>>())
}

#[test]
fn a_sheet_follows_the_rules_of_text() {
    let table =
        read("a.bin", workbook("Sales by depot /  / depot|crates|note / north|6 /  / south|9|late / Total|15"), "");
    assert_eq!(table.shown(), "depot|crates|note / north|6| / south|9|late");
    assert_eq!((&table.lines[..], table.profile.short_rows, table.profile.final_line_end), (&[4, 6][..], 0, None));
    assert!(table.warnings().contains("`Sales by depot`") && table.warnings().contains("`Total, 15`"));

    for rows in ["ticket|owner / 1| / 2|ops", "a| / 1|x / 2|y", "#|note / # 1|a,\"b\nc\r", "a|b", ""] {
        let table = read("a.xlsx", workbook(rows), "");
        assert_eq!((table.shown().as_str(), table.warnings().as_str()), (rows, ""));
    }
    assert_eq!(read("a.xlsx", workbook("1|2 / 3|4|5"), "").shown(), "|| / 1|2| / 3|4|5");
    assert_eq!(read("a.xlsx", workbook("a|b / 1|2 / a|b / 3|4|| / 5|6||x / 7|8"), "").lines, [2, 4, 6]);
}

#[test]
fn a_reject_is_its_row_as_an_object() {
    let table = read("a.xlsx", workbook("id|fee|fee / 1|2|3 / 2||\"x\"|stray / 3|4|5"), "");
    let [reject] = &table.rejects[..] else { panic!("{:?}", table.rejects) };
    assert_eq!(reject.row_number, 3);
    assert_eq!(reject.raw_line, r#"{"id":"2","fee":null,"fee_3":"\"x\"","column_4":"stray"}"#);
}

#[test]
fn numbers_lose_their_noise_and_nothing_else() {
    let stored =
        "n|whole / 0.30000000000000004|1 / -1234.5599999999999|2 / 0.3333333333333333|3 / 1000000000000001|4 / 1e300|5";
    let table = read("a.xlsx", workbook(stored), "");
    assert_eq!(table.shown(), "n|whole / 0.3|1 / -1234.56|2 / 0.3333333333333333|3 / 1000000000000001|4 / 1e300|5");
    assert_eq!([0, 1].map(|column| table.evidence(column).native_fractions), [true, false]);
}

fn moments() -> Vec<u8> {
    let cells = [(45_000.0, "dd/mm/yy"), (45_000.75, "d mmm yyyy"), (0.500_005_787_037, "hh:mm"), (1.5, "[h]:mm:ss")];
    workbook_with("day|at|time|spent", |sheet| {
        for (column, (serial, format)) in (0..).zip(cells) {
            sheet.write_with_format(1, column, serial, &Format::new().set_num_format(format)).unwrap();
        }
    })
}

#[test]
fn dates_times_and_durations_in_both_date_systems() {
    assert_eq!(read("a.xlsx", moments(), "").rows, [["2023-03-15", "2023-03-15 18:00:00", "12:00:00.500", "36:00:00"]]);
    let from_1904 = edited(&moments(), "<workbookPr ", "<workbookPr date1904=\"1\" ");
    assert_eq!(read("a.xlsx", from_1904, "").rows, [["2027-03-16", "2027-03-16 18:00:00", "12:00:00.500", "36:00:00"]]);
}

#[test]
fn a_date_cell_fits_whatever_the_pattern() {
    let table = run(async {
        let source =
            open("a.xlsx", blob(moments()), &ReadOptions::default(), &Context::new(1)).await?.sources.remove(0);
        let day = Reading { pattern: Some("dd/MM/yyyy".into()), ..Reading::new("day", Type::Date) };
        let plan = ReadPlan { columns: vec![Some(day), None, None, None], pad_short_rows: false };
        decode(source.as_ref(), source.profile().await?, plan, &[0]).await
    });
    assert_eq!(table.unwrap().rows, [["2023-03-15"]]);
}

#[test]
fn an_error_is_text_and_its_column_is_warned_of() {
    let book = workbook_with("zone|n / a / b / c", |sheet| {
        for (row, result) in (1..).zip(["42", "#N/A", "#DIV/0!"]) {
            sheet.write(row, 1, Formula::new("=Z1").set_result(result)).unwrap();
        }
    });
    let table = read("a.xlsx", &book, "");
    assert_eq!(table.shown(), "zone|n / a|42 / b|#N/A / c|#DIV/0!");
    assert_eq!(table.evidence(1).markers, 1);
    let [(1, warning)] = &table.profile.column_warnings[..] else { panic!("{:?}", table.profile.column_warnings) };
    assert_eq!(warning.code, WarningCode::ReadAsText);
    assert!(warning.text.starts_with("1 cell(s) hold errors") && warning.text.contains("B4 (`#DIV/0!`)"), "{warning}");
    assert!(read("a.xlsx", &book, r##""null_values": ["#DIV/0!"]"##).profile.column_warnings.is_empty());
}

#[test]
fn a_sheet_is_chosen_by_name_or_by_number() {
    let mut book = Workbook::new();
    for (name, rows) in [("Cover", ""), ("Lookup", "code / 1"), ("March", "n / 2"), ("1", "n / 3")] {
        fill(book.add_worksheet().set_name(name).unwrap().set_hidden(name == "Lookup"), (0, 0), rows);
    }
    let book = book.save_to_buffer().unwrap();
    for (wanted, shown) in [("MARCH", "n / 2"), ("2", "code / 1"), ("1", "n / 3")] {
        let table = read("a.xlsx", &book, &format!(r#""sheet": "{wanted}""#));
        assert_eq!((table.shown().as_str(), table.warnings().as_str()), (shown, ""));
    }
    assert_refused("a.xlsx", &book, r#""sheet": "9""#, "the sheets are: `Cover`, `Lookup`");
}

#[test]
fn a_range_keeps_the_sheets_row_numbers() {
    let book = workbook("x|x|x|x / x|a|b|x / x|1|2|x / x|3|4|x");
    let table = read("a.xlsx", &book, r#""range": "b2:$C$3""#);
    assert_eq!((table.shown().as_str(), &table.lines[..]), ("a|b / 1|2", &[3][..]));
    assert_eq!(read("a.xlsx", &book, r#""range": "B2:C""#).shown(), "a|b / 1|2 / 3|4");
    assert_eq!(refusal("a.xlsx", &book, r#""range": "C3:A1""#).kind(), ErrorKind::WrongCall);
    assert_refused("a.xlsx", &book, r#""range": "Sales""#, "no defined table `Sales`");
}

#[test]
fn defined_tables() {
    let add_table = |sheet: &mut Worksheet, name: &str, left: u16| {
        sheet.add_table(2, left, 5, left + 1, &Table::new().set_name(name).set_total_row(true)).unwrap();
        fill(sheet, (3, left), &format!("{name}|1 / b|2 / All|3"));
    };
    let one = workbook_with("A note", |sheet| add_table(sheet, "Sales", 1));
    let table = read("a.xlsx", &one, "");
    assert_eq!((table.shown().as_str(), &table.lines[..]), ("Column1|Column2 / Sales|1 / b|2", &[4, 5][..]));
    assert_eq!([table.setting("range"), table.setting("header")], [("Sales", false), ("true", false)]);
    assert!(table.warnings().starts_with("3 cell(s) outside the rows of the table `Sales` (B3:C6)"));
    assert_eq!(read("a.xlsx", &one, r#""totals": "keep""#).rows.len(), 3);

    let two = workbook_with("", |sheet| {
        [("Sales", 0), ("Costs", 3)].into_iter().for_each(|(name, left)| add_table(sheet, name, left))
    });
    assert_eq!(read("a.xlsx", &two, r#""range": "costs""#).rows[0], ["Costs", "1"]);
}

#[test]
fn an_ods_workbook() {
    let cell = |kind: &str, attribute: &str, value: &str| {
        format!(r#"<table:table-cell office:value-type="{kind}" office:{attribute}="{value}"/>"#)
    };
    let header = ["day", "at", "n"].map(|name| cell("string", "string-value", name)).concat();
    let row = cell("date", "date-value", "2031-03-09")
        + &cell("time", "time-value", "PT10H05M07S")
        + &cell("float", "value", "2.5");
    let rows = [header, row + "<table:covered-table-cell/>"]
        .map(|cells| format!("<table:table-row>{cells}</table:table-row>"))
        .concat();
    let content = format!(
        r#"<office:document-content><table:table table:name="S">{rows}</table:table></office:document-content>"#
    );
    let book = zip(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ]);
    let table = read("a", book, "");
    assert_eq!(table.shown(), "day|at|n / 2031-03-09|10:05:07|2.5");
}

#[test]
fn a_workbook_in_a_container_is_the_same_content() {
    let book = workbook("n / 1");
    assert_eq!(read("d.zip", zip(&[("a.xlsx", &book)]), "").shown(), "n / 1");
    assert_eq!(hash(&gzip(&book)), hash(&book));
}

#[test]
fn a_damaged_or_oversized_workbook_is_refused() {
    let book = workbook("a|b / 1|2");
    assert_refused("a.xlsx", &book[..book.len() / 2], "", "cut off");
    assert_refused("a.xls", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".repeat(200), "", "damaged");
    assert_refused("a.xlsx", edited(&book, "r=\"B2\"", "r=\"A1\""), "", "A1 is out of order");
    assert_refused("a.xlsx", edited(&book, "r=\"B2\"", "r=\"XFD2\""), "", "10000 columns");
    for at in (0..book.len()).step_by(41) {
        let mut flipped = book.clone();
        flipped[at] ^= 0x10;
        match read_all("a.xlsx", flipped, "") {
            Ok(tables) => assert_eq!(tables[0].shown(), "a|b / 1|2", "byte {at}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Data, "byte {at}: {error}"),
        }
    }
}

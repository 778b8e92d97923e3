//! Which sheets, tables and rows of a workbook are read.

use std::sync::Arc;

use driftline_core::Result;
use driftline_formats::Context;
use rust_xlsxwriter::{Table as DefinedTable, Workbook, Worksheet};

use crate::support::{Table, assert_refused, blob, options, read, read_all, run, tables};
use crate::workbooks::{fill, workbook_with};

const STOCK: &str = "bay|pallets / A|4 / B|7";

/// A name that starts with `_` is hidden.
fn book_of(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, rows) in sheets {
        fill(book.add_worksheet().set_name(*name).unwrap().set_hidden(name.starts_with('_')), (0, 0), rows);
    }
    book.save_to_buffer().unwrap()
}

fn read_expecting(book: &[u8], names: &[&str]) -> Result<String> {
    let mut context = Context::new(1);
    context.expected_names = Arc::new(names.iter().map(|name| name.to_string()).collect());
    Ok(run(tables("a.xlsx", blob(book), &options(""), &context))?[0].shown())
}

/// Defines a table over cells that `rows` fills, header first.
fn define(sheet: &mut Worksheet, name: &str, (top, left): (u32, u16), rows: &str) {
    let headers = rows.split(" / ").next().unwrap().split('|');
    let columns: Vec<_> = headers.map(|header| rust_xlsxwriter::TableColumn::new().set_header(header)).collect();
    let bottom = top + rows.matches(" / ").count() as u32;
    let table = DefinedTable::new().set_name(name).set_columns(&columns);
    sheet.add_table(top, left, bottom, left + columns.len() as u16 - 1, &table).unwrap();
    fill(sheet, (top, left), rows);
}

#[test]
fn sheets_of_notes_and_hidden_ones_do_not_count() {
    for notes in [
        ("Sheet1", "Pallets by bay / Counted each Friday by the night shift."),
        ("Front", "Warehouse report / Spring quarter / Night shift"),
        ("Sheet1", "Author|Quill / Version|3 / Checked by:|Marsh"),
        ("Data dictionary", "Column|Type|Meaning / bay|text|Where it stands"),
        ("Notes", "No.|Note / 1|Counted on Friday / 2|Bay C is shut"),
        ("Notes", "Field|Type|Description / bay|text|Where it stands"),
        ("Notes", "Region|North / Currency|GBP"),
        ("Glossary", "Product|Category / Pallet|Wood"),
        ("Sheet1", "bay|pallets"),
        ("Blank", ""),
        ("_Lookup", "code|name / 1|oak / 2|elm"),
    ] {
        for sheets in [[("First", ""), notes, ("Stock", STOCK)], [("Stock", STOCK), notes, ("Last", "")]] {
            let table = read("a.xlsx", book_of(&sheets), "");
            assert_eq!((table.shown().as_str(), table.setting("sheet")), (STOCK, ("Stock", false)), "{notes:?}");
            assert_eq!(table.warnings().contains(notes.0), !notes.1.is_empty());
        }
    }
}

#[test]
fn a_second_sheet_with_a_table_is_refused() {
    for other in [
        ("More", STOCK),
        ("More", "Pallets in May /  / bay|pallets / C|1"),
        ("More", "code|name / oak|Quercus"),
        ("More", "date|pallets / May|3"),
        ("More", "period|kg / Period 1|3 / Period 2|4"),
        ("More", "n / 1 / 2"),
        ("More", "driver / Ann Quill / Bo Marsh"),
        ("More", "Full name / A Ash / B Elm / C Oak / D Yew / E Fir"),
        ("More", "C|4|5"),
        ("Credit notes", "ref|reason / a|torn / b|late"),
        ("Info", "bay|pallets|kg / A|1|20"),
        ("Notes", "Customer|Status|Note / Quill|open|Rang about the late van"),
        ("Notes", "van|driver / red|Quill / blue|Marsh"),
    ] {
        let book = book_of(&[("Stock", STOCK), other]);
        assert_refused("a.xlsx", &book, "", &format!("the sheets `Stock`, `{}` each hold a table", other.0));
        assert_refused("a.xlsx", &book, r#""range": "A1:B2""#, "give sheet the name");
    }
    let remarks = "What was said / The van came late on Friday.";
    assert_refused("a.xlsx", book_of(&[("May", remarks), ("June", remarks)]), "", "`May`, `June`");
}

#[test]
fn expected_columns_choose_the_one_sheet_that_they_fit() {
    let vans = "Van ID|driver / 1|Quill";
    let book = book_of(&[("Vans", vans), ("Stock", STOCK)]);
    assert_eq!(read_expecting(&book, &["bay", "pallets"]).unwrap(), STOCK);
    assert_eq!(read_expecting(&book, &["vanid", "driver", "miles"]).unwrap(), vans);
    assert!(read_expecting(&book, &["fee", "due"]).is_err());
    let months = book_of(&[("May", STOCK), ("June", "bay|pallets|kg / A|1|9"), ("Vans", vans)]);
    assert!(read_expecting(&months, &["bay", "pallets"]).unwrap_err().to_string().contains("`May`, `June` each"));
}

#[test]
fn a_glob_makes_each_sheet_a_file() {
    let sheets = [("Readme", "Ask before you quote these figures."), ("Wk1", STOCK), ("Wk2", "n / 2"), ("_Wk3", STOCK)];
    let found = |glob: &str| -> Vec<String> {
        let tables = read_all("a.xlsx", book_of(&sheets), &format!(r#""sheet": "{glob}""#)).unwrap();
        tables.iter().map(|table: &Table| format!("{} {}", table.name, table.rows.len())).collect()
    };
    for glob in ["*", "wk?", "{Wk1,Wk2}"] {
        assert_eq!(found(glob), ["a.xlsx/Wk1 2", "a.xlsx/Wk2 1"]);
    }
    assert_eq!(found("*2"), ["a.xlsx/Wk2 1"]);
    assert_eq!(found("Wk2"), ["a.xlsx 1"]);
    assert_eq!(found("_Wk3"), ["a.xlsx 2"]);
    assert_refused("a.xlsx", book_of(&sheets), r#""sheet": "Q*""#, "no sheet `Q*`");
}

#[test]
fn rows_run_on_beneath_a_defined_table_or_an_open_range() {
    let wide = "bay|pallets|kg|van / A|4|80|V1";
    let with = |rows: &str, beneath: &str| {
        workbook_with("", |sheet| {
            define(sheet, "Stock", (1, 1), rows);
            fill(sheet, (2 + rows.matches(" / ").count() as u32, 1), beneath);
        })
    };
    for (rows, beneath, more) in [
        (STOCK, "C|1 / D / E|2", " / C|1 / D| / E|2"),
        (STOCK, "C|1 / Source: the night shift", " / C|1"),
        (STOCK, " / Average|5.5", ""),
        (wide, "B|2 / C|3|60|V2 / checked", " / B|2|| / C|3|60|V2"),
    ] {
        assert_eq!(read("a.xlsx", with(rows, beneath), "").shown(), format!("{rows}{more}"));
    }
    let book = with(STOCK, "C|1 /  / D|2");
    assert_refused("a.xlsx", &book, "", "line 7: there are rows outside the table `Stock` (B2:C4)");
    assert_refused("a.xlsx", &book, r#""range": "B2:C4+""#, "line 7: there are more rows beneath the range");
    let stacked = with(STOCK, "C|1 /  / van|miles / D|2");
    assert_eq!(read("a.xlsx", stacked, r#""range": "B2:C4+""#).rows.len(), 3);
    for (range, count) in [("stock", 3), ("B2:C4", 2), ("B2:C", 4)] {
        assert_eq!(read("a.xlsx", &book, &format!(r#""range": "{range}""#)).rows.len(), count, "{range}");
    }
}

#[test]
fn a_second_table_on_a_sheet_is_never_lost() {
    let vans = "van|miles / V1|30 / V2|45";
    for corner in [(0, 3), (3, 0), (5, 0)] {
        let both = workbook_with("", |sheet| {
            define(sheet, "Stock", (0, 0), STOCK);
            define(sheet, "Vans", corner, vans);
        });
        assert_refused("a.xlsx", &both, "", "the defined tables `Stock`, `Vans`");
        assert_eq!(read("a.xlsx", &both, r#""range": "Stock""#).shown(), STOCK);
        assert_eq!(read_expecting(&both, &["van", "miles"]).unwrap(), vans);
        assert_eq!(read_expecting(&both, &["bay", "pallets"]).unwrap(), STOCK);
    }
    for corner in [(0, 3), (5, 0)] {
        let one_defined = workbook_with("", |sheet| {
            define(sheet, "Stock", (0, 0), STOCK);
            fill(sheet, corner, vans);
        });
        assert_refused("a.xlsx", &one_defined, "", "range=Stock");
        assert_eq!(read_expecting(&one_defined, &["bay", "pallets"]).unwrap(), STOCK);
    }
}

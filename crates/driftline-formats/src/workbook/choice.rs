//! Which cells of which sheet are read.

use calamine::{Sheet, SheetVisible};
use driftline_core::{Error, ReadOptions, Result, Totals};

use super::area::Area;
use super::book::Book;
use super::parts::DefinedTable;

pub(super) struct Choice {
    pub sheet: String,
    pub area: Area,
    pub table: Option<DefinedTable>,
}

pub(super) fn choose(book: &mut Book, options: &ReadOptions, warnings: &mut Vec<String>) -> Result<Choice> {
    let sheets = book.worksheets();
    let named_sheet = options.sheet.as_ref().map(|wanted| find_sheet(&sheets, wanted)).transpose()?;
    let mut sheet_or_first =
        |book: &mut Book| named_sheet.clone().map_or_else(|| first_filled(book, &sheets, warnings), Ok);

    if let Some(range) = options.range.as_ref().filter(|range| range.contains(':')) {
        let area = Area::parse(range).ok_or_else(|| {
            Error::wrong_call(format!("`{range}` is not a range of cells"))
                .with_hint("give --range two corners, such as A5:F15, or the name of a defined table")
        })?;
        return Ok(Choice { sheet: sheet_or_first(book)?, area, table: None });
    }
    let mut tables = book.tables()?;
    if let Some(wanted) = &options.range {
        tables.retain(|(sheet, _)| named_sheet.as_ref().is_none_or(|named| named == sheet));
        let (sheet, table) = tables.iter().find(|(_, table)| is_named(&table.name, wanted)).ok_or_else(|| {
            let names = listed(tables.iter().map(|(_, table)| &table.name));
            Error::data(format!("there is no defined table `{wanted}`; the tables are: {names}"))
                .with_hint("give --range a table's name, or two corners such as A5:F15")
        })?;
        return Ok(Choice::of_table(sheet, table, options));
    }
    let sheet = sheet_or_first(book)?;
    tables.retain(|(holder, _)| *holder == sheet);
    match &tables[..] {
        [] => {}
        [(_, only)] => return Ok(Choice::of_table(&sheet, only, options)),
        several => warnings.push(format!(
            "the sheet `{sheet}` was read whole, though it has the tables {}; --range chooses one",
            listed(several.iter().map(|(_, table)| &table.name))
        )),
    }
    Ok(Choice { sheet, area: Area::WHOLE_SHEET, table: None })
}

impl Choice {
    fn of_table(sheet: &str, table: &DefinedTable, options: &ReadOptions) -> Self {
        let mut area = table.area;
        if table.has_totals && options.totals != Some(Totals::Keep) {
            area.last.0 = area.last.0.saturating_sub(1);
        }
        Self { sheet: sheet.into(), area, table: Some(table.clone()) }
    }
}

/// By name, and failing that by number, since a sheet may be called `2031`.
pub(super) fn find_sheet(sheets: &[Sheet], wanted: &str) -> Result<String> {
    let numbered = || sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    let found = sheets.iter().find(|sheet| is_named(&sheet.name, wanted)).or_else(numbered);
    found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
        let names = listed(sheets.iter().map(|sheet| &sheet.name));
        Error::data(format!("there is no sheet `{wanted}`; the sheets are: {names}"))
            .with_hint("give --sheet a name, or a number from 1")
    })
}

/// The first sheet with a value in it. Hidden sheets come last.
fn first_filled(book: &mut Book, sheets: &[Sheet], warnings: &mut Vec<String>) -> Result<String> {
    let mut filled = Vec::new();
    for sheet in sheets {
        if sheets.len() == 1 || book.is_filled(&sheet.name)? {
            filled.push(sheet);
        }
    }
    filled.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    let chosen =
        filled.first().copied().or(sheets.first()).ok_or_else(|| {
            Error::data("the workbook has no sheet of cells").with_hint("leave it out with --exclude")
        })?;
    if filled.len() > 1 {
        let others = listed(filled[1..].iter().map(|sheet| &sheet.name));
        warnings.push(format!("read the sheet `{}`, and not {others}; --sheet chooses one", chosen.name));
    }
    Ok(chosen.name.clone())
}

fn is_named(name: &str, wanted: &str) -> bool {
    name.trim().to_lowercase() == wanted.trim().to_lowercase()
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| format!("`{name}`")).reduce(|list, name| format!("{list}, {name}")).unwrap_or("none".into())
}

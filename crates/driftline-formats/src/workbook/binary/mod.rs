//! Reads xls and xlsb workbooks. `calamine` gives the values. It does not give number formats or the marks of
//! formulas, so `xls` and `xlsb` find those in the same records.

mod xls;
mod xlsb;

use std::ops::ControlFlow;

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, XlsError, XlsOptions};
use driftline_core::{Error, ErrorCode, Result};

use super::area::{Area, Position};
use super::book::{Book, Tab};
use super::number_format::{NumberFormat, Styles};
use super::parts::Parts;
use super::row::{Gatherer, Visitor};
use super::value::{Epoch, Value};
use super::{broken, encrypted, unreadable};
use crate::blocking::BlobReader;

/// `calamine` keeps each sheet of an xls workbook as a rectangle, empty cells included. One of full size fits.
const MAX_XLS_CELLS: usize = 20_000_000;

/// What a sheet's records say beside its values.
#[derive(Default)]
struct Marks {
    /// Of the cells that have a formula, or a number format that means something. In order once it is `sorted`.
    cells: Vec<Mark>,
    awaits_calculation: bool,
    /// Each formula holds an empty text in place of a result.
    lacks_results: bool,
}

struct Mark {
    position: Position,
    style: u32,
    is_formula: bool,
}

impl Marks {
    fn add(&mut self, mark: Mark, styles: &Styles) {
        if mark.is_formula || *styles.format(mark.style as usize) != NumberFormat::Plain {
            self.cells.push(mark);
        }
    }

    fn sorted(mut self) -> Self {
        self.cells.sort_by_key(|mark| mark.position);
        self
    }

    fn show(&self, position: Position, data: &Data, styles: &Styles, rows: &mut Gatherer) -> Result<ControlFlow<()>> {
        let mark = self.cells.binary_search_by_key(&position, |mark| mark.position).ok().map(|at| &self.cells[at]);
        let format = mark.map_or(&NumberFormat::Plain, |mark| styles.format(mark.style as usize));
        let is_formula = mark.is_some_and(|mark| mark.is_formula);
        let error;
        let value = match data {
            _ if is_formula && self.lacks_results => Value::Missing,
            Data::Empty => Value::Text(""),
            Data::String(text) => Value::Text(text),
            Data::Int(number) => Value::Number(*number as f64, format),
            Data::Float(number) => Value::Number(*number, format),
            Data::DateTime(moment) => Value::Number(moment.as_f64(), format),
            Data::DateTimeIso(text) | Data::DurationIso(text) => Value::Iso(text),
            Data::Bool(value) => Value::Boolean(*value),
            Data::Error(kind) => {
                error = kind.to_string();
                Value::Error(&error)
            }
        };
        rows.push(position, &value, is_formula)
    }
}

/// The tabs, and for each what `of_all` has at its position among all sheets.
fn tabs_with<T>(sheets: &[calamine::Sheet], of_all: Vec<T>) -> Result<(Vec<Tab>, Vec<T>)> {
    if sheets.len() != of_all.len() {
        return Err(broken("its list of sheets is broken"));
    }
    let tab =
        |sheet: &calamine::Sheet| Tab { name: sheet.name.clone(), is_hidden: sheet.visible != SheetVisible::Visible };
    let worksheets = sheets.iter().zip(of_all).filter(|(sheet, _)| sheet.typ == SheetType::WorkSheet);
    Ok(worksheets.map(|(sheet, item)| (tab(sheet), item)).unzip())
}

fn as_areas(merged: &[Dimensions]) -> Vec<Area> {
    merged.iter().map(|cells| Area { first: cells.start, last: cells.end }).collect()
}

/// A little-endian number of up to four bytes. Those past the end count as zeros.
fn number_at(bytes: &[u8], at: usize, length: usize) -> u32 {
    bytes.iter().skip(at).take(length).rev().fold(0, |number, byte| number << 8 | u32::from(*byte))
}

fn utf16_at(bytes: &[u8], at: usize, chars: u32) -> String {
    let text = bytes.get(at..).unwrap_or_default();
    encoding_rs::UTF_16LE.decode_without_bom_handling(&text[..text.len().min(2 * chars as usize)]).0.into_owned()
}

fn xls_error(error: XlsError) -> Error {
    match error {
        XlsError::Password => encrypted(),
        XlsError::CellLimitExceeded { max, .. } => {
            Error::new(ErrorCode::LimitExceeded, format!("the workbook is too large: {error}"))
                .with_field("limit", max)
                .with_hint("save the sheet as xlsx or CSV")
        }
        _ => unreadable(error),
    }
}

struct Xls {
    values: calamine::Xls<BlobReader>,
    tabs: Vec<Tab>,
    styles: Styles,
    marks: Vec<Marks>,
}

pub(super) fn open_xls(reader: BlobReader) -> Result<Box<dyn Book>> {
    let (styles, marks) = xls::scan(reader.clone())?;
    let mut options = XlsOptions::default();
    options.max_cells = MAX_XLS_CELLS;
    let values = calamine::Xls::new_with_options(reader, options).map_err(xls_error)?;
    let (tabs, marks) = tabs_with(values.sheets_metadata(), marks)?;
    Ok(Box::new(Xls { values, tabs, styles, marks }))
}

impl Book for Xls {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn merged_areas(&mut self, sheet: usize) -> Result<Vec<Area>> {
        Ok(as_areas(&self.values.merge_cells_by_sheet_name(&self.tabs[sheet].name).map_err(xls_error)?))
    }

    fn awaits_calculation(&self, sheet: usize) -> bool {
        self.marks[sheet].awaits_calculation
    }

    fn visit(&mut self, sheet: usize, visitor: Visitor) -> Result<()> {
        let mut rows = Gatherer::new(visitor, Epoch::new(self.values.has_1904_epoch()));
        let cells = self.values.worksheet_range(&self.tabs[sheet].name).map_err(xls_error)?;
        let (top, left) = cells.start().unwrap_or_default();
        for (row, column, data) in cells.used_cells() {
            let position = (top + row as u32, left + column as u32);
            if self.marks[sheet].show(position, data, &self.styles, &mut rows)?.is_break() {
                return Ok(());
            }
        }
        rows.finish()
    }
}

struct Xlsb {
    values: calamine::Xlsb<BlobReader>,
    parts: Parts,
    tabs: Vec<Tab>,
    sheet_parts: Vec<String>,
    styles: Styles,
    /// Those of the sheet that was visited last.
    marks: Option<(usize, Marks)>,
}

pub(super) fn open_xlsb(reader: BlobReader, mut parts: Parts) -> Result<Box<dyn Book>> {
    // `calamine` stops short of the checksums.
    parts.verify_all()?;
    let values = calamine::Xlsb::new(reader).map_err(unreadable)?;
    let (tabs, sheet_parts) = tabs_with(values.sheets_metadata(), xlsb::sheet_parts(&mut parts)?)?;
    let styles = xlsb::styles(&mut parts)?;
    Ok(Box::new(Xlsb { values, parts, tabs, sheet_parts, styles, marks: None }))
}

impl Book for Xlsb {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn merged_areas(&mut self, sheet: usize) -> Result<Vec<Area>> {
        Ok(as_areas(&self.values.merge_cells_by_sheet_name(&self.tabs[sheet].name).map_err(unreadable)?))
    }

    fn visit(&mut self, sheet: usize, visitor: Visitor) -> Result<()> {
        let marks = match self.marks.take() {
            Some((last, marks)) if last == sheet => marks,
            _ => xlsb::marks(self.parts.read(&self.sheet_parts[sheet])?, &self.styles)?,
        };
        let (_, marks) = self.marks.insert((sheet, marks));
        let mut rows = Gatherer::new(visitor, Epoch::new(self.values.has_1904_epoch()));
        let mut cells = self.values.worksheet_cells_reader(&self.tabs[sheet].name).map_err(unreadable)?;
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            if marks.show(cell.get_position(), &cell.get_value().clone().into(), &self.styles, &mut rows)?.is_break() {
                return Ok(());
            }
        }
        rows.finish()
    }
}

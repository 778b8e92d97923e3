//! What a sheet's cells say that their text does not.

use std::rc::Rc;

use driftline_core::source::MAX_COLUMNS;
use driftline_core::{DecimalMark, Error, ErrorCode, Opt, ReadOptions, Result, WarningCode};
use driftline_values::QuotedNumbers;

use super::lines::Spelling;
use super::row::{Cell, Row};
use super::tally::Tally;
use super::value::CellKind;
use crate::annotated::ColumnNotes;

/// Of the values of one column.
#[derive(Clone, Default)]
struct Column {
    quoted: QuotedNumbers,
    has_codes: bool,
    has_numbers: bool,
    currency: Option<Rc<str>>,
    has_other_currency: bool,
    errors: Tally,
}

#[derive(Default)]
pub(super) struct Findings {
    columns: Vec<Column>,
    without_result: Tally,
    zeros: Tally,
    /// Some formula of the sheet, read or not, has a result other than zero.
    has_results: bool,
}

impl Findings {
    /// `read` are those of the row's cells that are read.
    pub(super) fn add_formulas(&mut self, row: &Row, read: &[Cell]) {
        let is_result = |cell: &Cell| cell.is_formula && cell.kind != CellKind::Missing;
        self.has_results = self.has_results || row.cells.iter().any(|cell| is_result(cell) && !is_zero(row, cell));
        for cell in read.iter().filter(|cell| cell.is_formula) {
            if cell.kind == CellKind::Missing {
                self.without_result.add(row, cell);
            } else if !self.has_results {
                self.zeros.add(row, cell);
            }
        }
    }

    pub(super) fn add_values(&mut self, row: &Row, cells: &[Cell], first_column: u32, options: &ReadOptions) {
        for cell in cells {
            let place = (cell.column - first_column) as usize;
            if place >= MAX_COLUMNS {
                break;
            }
            if self.columns.len() <= place {
                self.columns.resize(place + 1, Column::default());
            }
            let column = &mut self.columns[place];
            let text = row.text(cell);
            let is_null = || options.null_values.iter().flatten().any(|null| null == text);
            match cell.kind {
                CellKind::Text if !is_null() => column.quoted.add(text),
                CellKind::Code => column.has_codes = true,
                CellKind::Number => column.add_number(cell),
                // That one is a null marker.
                CellKind::Error if text != "#N/A" && !is_null() => column.errors.add(row, cell),
                _ => {}
            }
        }
    }

    /// `is_marked` if the workbook asks to be calculated on opening.
    pub(super) fn check_formulas(&self, is_marked: bool) -> Result<()> {
        let zeros = self.zeros.sentence("have a formula that was never calculated, and hold 0 in place of a result");
        let without_result = self.without_result.sentence("have a formula but no saved result");
        match without_result.or(zeros.filter(|_| is_marked && !self.has_results)) {
            Some(cause) => Err(Error::new(ErrorCode::UnsupportedFile, cause).with_hint(format!(
                "open the workbook in a spreadsheet and save it, or give {} to read the cells as they are",
                Opt::Formulas.with("saved")
            ))),
            None => Ok(()),
        }
    }

    /// How each column's numbers must be written to be told apart, and to be read alike with its texts.
    pub(super) fn spellings(&self, options: &ReadOptions) -> Vec<Spelling> {
        let spelling = |column: &Column| Spelling {
            has_currency: column.has_other_currency,
            has_comma: options.decimal_mark == Some(DecimalMark::Comma)
                && column.has_numbers
                && column.quoted != QuotedNumbers::default(),
        };
        self.columns.iter().map(spelling).collect()
    }

    pub(super) fn into_notes(self) -> Vec<ColumnNotes> {
        self.columns.into_iter().map(Column::into_notes).collect()
    }
}

/// In whatever format it is shown.
fn is_zero(row: &Row, cell: &Cell) -> bool {
    let has_other_digits = row.text(cell).contains(|c: char| c.is_ascii_digit() && c != '0');
    matches!(cell.kind, CellKind::Number | CellKind::Code | CellKind::Moment) && !has_other_digits
}

impl Column {
    fn add_number(&mut self, cell: &Cell) {
        self.has_numbers = true;
        if let Some(currency) = &cell.currency {
            self.has_other_currency |= self.currency.get_or_insert_with(|| Rc::clone(currency)) != currency;
        }
    }

    fn into_notes(self) -> ColumnNotes {
        ColumnNotes {
            quoted: self.quoted,
            has_codes: self.has_codes,
            currency: self
                .currency
                .filter(|_| !self.has_other_currency)
                .map(|currency| driftline_core::currency::sign_of(&currency)),
            warning: self.errors.warning(WarningCode::ReadAsText, "hold errors, which are read as text", || {
                format!("{} makes them null", Opt::NullValues)
            }),
        }
    }
}

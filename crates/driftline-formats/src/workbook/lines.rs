//! Writes a sheet's rows as lines of text, one for each row from the sheet's first.

use std::sync::Arc;

use driftline_core::source::MAX_COLUMNS;
use driftline_core::{Error, ErrorCode, Opt, Result};

use super::area::{Position, cell_name};
use super::row::{Cell, Row};
use super::value::CellKind;
use crate::spool::SpoolWriter;
use crate::text::{CELL_END, Grid, ROW_END};
use crate::{Blob, Context};

/// As many as Excel has.
const MAX_ROWS: u32 = 1 << 20;
/// Shared strings let a small file stand for any amount of text.
const MAX_TEXT_BYTES: u64 = 16 << 30;

/// How a column's numbers are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Spelling {
    pub has_currency: bool,
    pub has_comma: bool,
}

pub(super) struct LineWriter<'a> {
    writer: SpoolWriter,
    first_column: u32,
    /// By column. Those past its end are plain.
    spellings: &'a [Spelling],
    last_row: u32,
    line: Vec<u8>,
    written_bytes: u64,
    grid: Grid,
}

pub(super) fn past_limit(position: Position) -> Error {
    let limit = format!("{MAX_ROWS} rows, {MAX_COLUMNS} columns and {} GiB of text", MAX_TEXT_BYTES >> 30);
    Error::new(ErrorCode::LimitExceeded, format!("the cell {} is past a sheet's limit of {limit}", cell_name(position)))
        .with_hint(format!("read part of the sheet with {}", Opt::Range))
}

impl<'a> LineWriter<'a> {
    pub(super) fn new(first_column: u32, spellings: &'a [Spelling], context: &Context) -> Self {
        let writer = SpoolWriter::new(&context.spool);
        Self { writer, first_column, spellings, last_row: 0, line: Vec::new(), written_bytes: 0, grid: Grid::default() }
    }

    /// `cells` are some of the row's, none left of the first column.
    pub(super) fn push(&mut self, row: &Row, cells: &[Cell]) -> Result<()> {
        let Some(last) = cells.iter().rfind(|cell| cell.kind != CellKind::Missing) else { return Ok(()) };
        let width = (last.column - self.first_column) as usize + 1;
        if row.index >= MAX_ROWS || width > MAX_COLUMNS || self.written_bytes > MAX_TEXT_BYTES {
            return Err(past_limit((row.index, last.column)));
        }
        if self.grid.fractions.len() < width {
            self.grid.fractions.resize(width, false);
        }
        self.line.clear();
        self.line.resize((row.index - self.last_row) as usize, ROW_END);
        self.last_row = row.index;
        let mut last_column = 0;
        for cell in cells.iter().filter(|cell| cell.kind != CellKind::Missing) {
            let column = (cell.column - self.first_column) as usize;
            self.line.extend(std::iter::repeat_n(CELL_END, column - last_column));
            last_column = column;
            match cell.kind {
                CellKind::Number => self.push_number(column, row.text(cell), cell.currency.as_deref()),
                _ => self.line.extend_from_slice(row.text(cell).as_bytes()),
            }
        }
        self.written_bytes += self.line.len() as u64;
        self.writer.write(&self.line)
    }

    fn push_number(&mut self, column: usize, number: &str, currency: Option<&str>) {
        let spelling = self.spellings.get(column).copied().unwrap_or_default();
        if let Some(currency) = currency.filter(|_| spelling.has_currency) {
            self.line.extend_from_slice(currency.as_bytes());
            if currency.ends_with(char::is_alphabetic) {
                self.line.push(b' ');
            }
        }
        if spelling.has_comma {
            self.line.extend_from_slice(number.replace('.', ",").as_bytes());
        } else {
            self.grid.fractions[column] |= number.contains('.');
            self.line.extend_from_slice(number.as_bytes());
        }
    }

    pub(super) fn finish(mut self) -> Result<(Arc<dyn Blob>, Grid)> {
        self.writer.write(&[ROW_END])?;
        Ok((self.writer.finish()?.blob, self.grid))
    }
}

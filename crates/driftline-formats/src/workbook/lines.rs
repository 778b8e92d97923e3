//! Writes an area of a sheet as lines of text, one for each row from the sheet's first.

use std::sync::Arc;

use calamine::{CellErrorType, DataRef};
use driftline_core::source::MAX_COLUMNS;
use driftline_core::{Error, Result};
use driftline_values::excerpt;

use super::area::{Area, Position, cell_name};
use super::book::Cell;
use super::{cell, unreadable};
use crate::Blob;
use crate::spool::SpoolWriter;
use crate::text::{CELL_END, Grid, ROW_END};

/// As many as Excel has.
const MAX_ROWS: u32 = 1 << 20;
/// Shared strings let a small file stand for any amount of text.
const MAX_TEXT_BYTES: u64 = 16 << 30;

/// Cells of a sort that a warning counts.
#[derive(Default)]
pub(super) struct Tally {
    count: u64,
    first: Option<String>,
}

impl Tally {
    fn add(&mut self, position: Position, text: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| match text {
            "" => cell_name(position),
            _ => format!("{} (`{}`)", cell_name(position), excerpt(text.as_bytes(), 60)),
        });
    }

    /// Such as "3 cell(s) hold errors, the first A2 (`#REF!`)".
    pub(super) fn warning(&self, what: &str, remedy: &str) -> Option<String> {
        self.first.as_ref().map(|first| format!("{} cell(s) {what}, the first {first}; {remedy}", self.count))
    }
}

pub(super) struct LineWriter {
    writer: SpoolWriter,
    area: Area,
    /// The cell that was written last, with its column counted within the area.
    last: Option<Position>,
    text: String,
    written_bytes: u64,
    grid: Grid,
    pub outside: Tally,
    pub errors: Tally,
    pub without_result: Tally,
}

impl LineWriter {
    pub(super) fn new(writer: SpoolWriter, area: Area) -> Self {
        let [outside, errors, without_result] = Default::default();
        let (text, grid) = Default::default();
        Self { writer, area, last: None, text, written_bytes: 0, grid, outside, errors, without_result }
    }

    pub(super) fn push(&mut self, (position, value): Cell) -> Result<()> {
        self.text.clear();
        cell::write(&value, &mut self.text).map_err(Error::failed)?;
        if !self.area.contains(position) {
            self.outside.add(position, &self.text);
            return Ok(());
        }
        match &value {
            DataRef::Empty => {
                self.without_result.add(position, "");
                return Ok(());
            }
            DataRef::Error(error) if *error != CellErrorType::NA => self.errors.add(position, &self.text),
            _ => {}
        }
        let column = self.move_to(position)?;
        if self.grid.fractions.len() <= column {
            self.grid.fractions.resize(column + 1, false);
        }
        self.grid.fractions[column] |= matches!(value, DataRef::Float(number) if number.fract() != 0.0);
        self.writer.write(self.text.as_bytes())
    }

    /// Ends the rows and cells that come before a position, and gives its column in the area.
    fn move_to(&mut self, position: Position) -> Result<usize> {
        let (row, column) = (position.0, position.1 - self.area.first.1);
        let (last_row, last_column) = self.last.unwrap_or_default();
        if self.last.replace((row, column)) >= Some((row, column)) {
            return Err(unreadable(format!("the cell {} is out of order", cell_name(position))));
        }
        let (rows, cells) = (row - last_row, if row == last_row { column - last_column } else { column });
        self.written_bytes += u64::from(cells) + self.text.len() as u64;
        if row >= MAX_ROWS || column as usize >= MAX_COLUMNS || self.written_bytes > MAX_TEXT_BYTES {
            let limit = format!("{MAX_ROWS} rows, {MAX_COLUMNS} columns and {} GiB of text", MAX_TEXT_BYTES >> 30);
            return Err(Error::data(format!("the cell {} is past a sheet's limit of {limit}", cell_name(position)))
                .with_hint("read part of the sheet with --range"));
        }
        (0..rows).try_for_each(|_| self.writer.write(&[ROW_END]))?;
        (0..cells).try_for_each(|_| self.writer.write(&[CELL_END]))?;
        Ok(column as usize)
    }

    pub(super) fn finish(mut self) -> Result<(Arc<dyn Blob>, Grid)> {
        self.writer.write(&[ROW_END])?;
        Ok((self.writer.finish()?.blob, self.grid))
    }
}

//! A sheet's row, in the one form that every kind of workbook is turned into.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use driftline_core::{Error, ErrorCode, Result};

use super::area::{Position, cell_name};
use super::broken;
use super::value::{CellKind, Epoch, Value};
use crate::limits::{MAX_RECORD_BYTES, record_too_long};

#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub column: u32,
    pub kind: CellKind,
    pub is_formula: bool,
    /// What its number format shows.
    pub currency: Option<Rc<str>>,
    text: Range<usize>,
}

/// The cells that are not empty, from left to right.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    pub index: u32,
    pub cells: Vec<Cell>,
    text: String,
}

/// Is shown each row that has a cell, from top to bottom.
pub(super) type Visitor<'a> = &'a mut dyn FnMut(&Row) -> Result<ControlFlow<()>>;

impl Row {
    pub(super) fn reset(&mut self, index: u32) {
        self.index = index;
        self.cells.clear();
        self.text.clear();
    }

    pub(super) fn text(&self, cell: &Cell) -> &str {
        &self.text[cell.text.clone()]
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| self.text(cell))
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    pub(super) fn at(&self, column: u32) -> Option<&Cell> {
        self.cells.binary_search_by_key(&column, |cell| cell.column).ok().map(|index| &self.cells[index])
    }

    pub(super) fn name_of(&self, cell: &Cell) -> String {
        cell_name((self.index, cell.column))
    }

    pub(super) fn is_all_text(&self) -> bool {
        self.cells.iter().all(|cell| cell.kind == CellKind::Text)
    }

    /// Adds a cell on the right, unless its value is an empty text.
    pub(super) fn push(&mut self, column: u32, value: &Value, is_formula: bool, epoch: Epoch) -> Result<()> {
        let start = self.text.len();
        let kind = value.write(epoch, &mut self.text).map_err(|error| Error::wrap(ErrorCode::Internal, error))?;
        if self.text.len() > start || kind == CellKind::Missing {
            self.cells.push(Cell {
                column,
                kind,
                is_formula,
                currency: value.currency(),
                text: start..self.text.len(),
            });
        }
        self.check_length()
    }

    /// Adds a cell on the right that is like `cell`, but for its column and its text.
    pub(super) fn push_like(&mut self, column: u32, cell: &Cell, text: &str) -> Result<()> {
        let start = self.text.len();
        self.text.push_str(text);
        self.cells.push(Cell { column, text: start..self.text.len(), ..cell.clone() });
        self.check_length()
    }

    /// The same row with only some of its cells.
    pub(super) fn only(&self, is_kept: impl Fn(&Cell) -> bool) -> Self {
        let cells = self.cells.iter().filter(|cell| is_kept(cell)).cloned().collect();
        Self { index: self.index, cells, text: self.text.clone() }
    }

    fn check_length(&self) -> Result<()> {
        if self.text.len() > MAX_RECORD_BYTES {
            return Err(record_too_long("shorten its cells").at_line(u64::from(self.index) + 1));
        }
        Ok(())
    }
}

/// Gathers cells into rows for a visitor.
pub(super) struct Gatherer<'a> {
    visitor: Visitor<'a>,
    epoch: Epoch,
    row: Row,
    last: Option<Position>,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(visitor: Visitor<'a>, epoch: Epoch) -> Self {
        Self { visitor, epoch, row: Row::default(), last: None }
    }

    /// Breaks once the visitor has seen enough.
    pub(super) fn push(&mut self, position: Position, value: &Value, is_formula: bool) -> Result<ControlFlow<()>> {
        if self.last.replace(position) >= Some(position) {
            return Err(broken(format!("the cell {} is out of order", cell_name(position))));
        }
        let (row, column) = position;
        if row != self.row.index {
            if self.show()?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            self.row.reset(row);
        }
        self.row.push(column, value, is_formula, self.epoch).map(ControlFlow::Continue)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.show().map(drop)
    }

    fn show(&mut self) -> Result<ControlFlow<()>> {
        if self.row.cells.is_empty() { Ok(ControlFlow::Continue(())) } else { (self.visitor)(&self.row) }
    }
}

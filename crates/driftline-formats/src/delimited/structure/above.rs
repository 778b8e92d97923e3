//! What the rows of data so far have been like.

use std::collections::HashSet;

use driftline_values::Shape;
use xxhash_rust::xxh3::xxh3_64;

use super::cell::Cell;
use super::row::{Row, is_typed};
use super::traits::Traits;

/// Values are studied in the first rows only, up to this many cells.
const STUDIED_CELLS: usize = 20_000;
const LEAST_STUDIED_ROWS: u64 = 20;

pub(super) struct Above {
    pub rows: u64,
    /// For each column, how many rows fill it.
    pub filled: Vec<u64>,
    /// For each column, whether some row has a figure in it.
    has_figures: Vec<bool>,
    last_row: Vec<Cell>,
    columns: Vec<Values>,
    /// The hash of each text that was studied, with its column.
    texts: HashSet<(usize, u64)>,
}

/// The studied values of one column.
#[derive(Clone, Default)]
pub(super) struct Values {
    pub texts: usize,
    pub typed: usize,
    pub most_words: usize,
    pub longest: usize,
    /// For each of a note's traits, how many texts have it.
    pub traits: [usize; Traits::COUNT],
}

impl Values {
    /// Whether they are nearly all numbers, dates or the like.
    pub(super) fn are_typed(&self) -> bool {
        self.typed > 0 && self.typed >= 4 * self.texts
    }
}

impl Above {
    pub(super) fn new(columns: usize) -> Self {
        Self {
            rows: 0,
            filled: vec![0; columns],
            has_figures: vec![false; columns],
            last_row: Vec::new(),
            columns: vec![Values::default(); columns],
            texts: HashSet::new(),
        }
    }

    pub(super) fn count(&mut self, cells: &[Cell]) {
        self.rows += 1;
        for ((filled, has_figures), cell) in self.filled.iter_mut().zip(&mut self.has_figures).zip(cells) {
            *filled += u64::from(*cell != Cell::Empty);
            *has_figures |= cell.amounts().is_some();
        }
        cells.clone_into(&mut self.last_row);
    }

    /// Whether the last row has the same value there.
    pub(super) fn ends_with(&self, column: usize, cell: &Cell) -> bool {
        self.last_row.get(column) == Some(cell)
    }

    /// Whether a row has the date of the last one. `None` if it has no date.
    pub(super) fn has_day_of(&self, cells: &[Cell]) -> Option<bool> {
        let (column, date) =
            cells.iter().enumerate().find(|(column, cell)| cell.is_other() && self.is_typed(*column))?;
        Some(self.ends_with(column, date))
    }

    /// Whether every row has a name, a code or a date there.
    pub(super) fn all_name(&self, column: usize) -> bool {
        self.all_fill(column) && self.has_figures.get(column) == Some(&false)
    }

    pub(super) fn is_studying(&self) -> bool {
        self.rows < LEAST_STUDIED_ROWS || self.rows as usize * self.columns.len() < STUDIED_CELLS
    }

    pub(super) fn study(&mut self, row: &Row) {
        for (column, value) in row.cells() {
            let Some(values) = self.columns.get_mut(column) else { break };
            values.typed += usize::from(is_typed(row.shape(column)));
            if row.shape(column) == Shape::Text {
                let traits = Traits::of(value);
                values.texts += 1;
                values.most_words = values.most_words.max(traits.words);
                values.longest = values.longest.max(value.len());
                values.traits.iter_mut().zip(traits.has).for_each(|(count, has)| *count += usize::from(has));
                self.texts.insert((column, xxh3_64(value)));
            }
        }
    }

    pub(super) fn values(&self, column: usize) -> Option<&Values> {
        self.columns.get(column)
    }

    pub(super) fn is_typed(&self, column: usize) -> bool {
        self.values(column).is_some_and(Values::are_typed)
    }

    pub(super) fn has_seen(&self, column: usize, text: &[u8]) -> bool {
        self.texts.contains(&(column, xxh3_64(text)))
    }

    pub(super) fn all_fill(&self, column: usize) -> bool {
        self.rows > 0 && self.filled.get(column) == Some(&self.rows)
    }

    pub(super) fn nearly_all_fill(&self, column: usize) -> bool {
        self.rows > 0 && self.filled.get(column).is_some_and(|filled| 20 * filled >= 19 * self.rows)
    }
}

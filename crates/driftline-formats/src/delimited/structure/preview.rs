//! What a file's first rows show of the rest.

use driftline_values::Shape;
use xxhash_rust::xxh3::xxh3_64;

use super::cell::Cell;
use super::contrast::has_contrast;
use super::finder::has_word_for_total;
use super::row::{Row, is_typed};
use crate::Scanner;

/// This many rows show what a column holds, or that it is unused.
const TELLING_ROWS: usize = 10;

#[derive(Clone, Debug, Default)]
pub(in crate::delimited) struct Preview {
    /// The last row of the header as written, to know it again where files were joined.
    pub(super) header_row: Vec<Vec<u8>>,
    /// The hashes of its names, in order. Thousands of wide files each have a preview, so it is kept small.
    names: Box<[u64]>,
    /// The first value of each line above it, since joined files repeat those too.
    pub(super) titles: Vec<Vec<u8>>,
    /// Comments come before the header, so later lines may be comments too.
    pub(super) has_comments: bool,
    /// The first column has numbers or dates, so a line that starts with `#` is not one of its rows.
    pub(super) starts_typed: bool,
    /// The first column has values such as `#ff0000`.
    pub(super) starts_with_hashes: bool,
    /// The empty columns to the left of the table.
    pub(super) margin: usize,
    /// The count of fields up to the header's last, with the margin.
    pub(super) width: usize,
    /// The columns that nearly every row fills.
    pub(super) filled_columns: Vec<usize>,
    /// Those of them that have names, codes or dates.
    pub(super) name_columns: Vec<usize>,
    /// The columns in which a row repeats the name above it, as a total may.
    pub(super) group_columns: Vec<usize>,
    /// The file is the record of a session in SQL*Plus.
    pub(super) is_spool: bool,
    /// Every row ends in an empty cell, so one that has a value there and another cell after it has slid along.
    pub(super) ends_unused: bool,
    /// The first column in which the first row has a number.
    pub(super) number_column: Option<usize>,
    /// Some row has text there, and no number at all, as another table's header would.
    pub(super) has_row_of_names: bool,
}

impl Preview {
    /// `above` are the rows over the header's last, and `announces` says that a line `sep=` came before them.
    pub(in crate::delimited) fn new(
        above: &[Row],
        header: Option<&Row>,
        body: &[Row],
        width: usize,
        announces: bool,
        is_spool: bool,
    ) -> Self {
        let first_cell = |row: &Row| row.cells().next().map(|(column, _)| column);
        let first_value = |row: &Row| row.cells().next().map(|(_, value)| value.to_vec());
        let titles = above.iter().filter(|row| !row.is_comment).filter_map(first_value);
        let is_unfilled = |row: &Row| row.without_empty_end().len() < width;
        let is_hash_value = |row: &Row| row.is_comment && row.filled() > 1 && !row.values[0].starts_with(b"# ");
        let mut preview = Self {
            titles: titles.chain(announces.then(|| b"sep=".to_vec())).collect(),
            has_comments: above.iter().any(|row| row.is_comment),
            starts_typed: body
                .iter()
                .filter(|row| !row.is_comment && row.filled() > 1)
                .take(TELLING_ROWS)
                .all(|row| is_typed(row.shape(0))),
            starts_with_hashes: body.iter().any(is_hash_value),
            margin: header.into_iter().chain(body).filter_map(first_cell).min().unwrap_or(0),
            width,
            group_columns: (0..width).filter(|column| repeats_names(body, *column)).collect(),
            is_spool,
            ends_unused: body.iter().filter(|row| row.width == width).count() >= TELLING_ROWS
                && body.iter().filter(|row| row.width == width).all(is_unfilled),
            ..Self::default()
        };
        preview.number_column =
            body.first().and_then(|row| row.shapes.iter().position(|shape| *shape == Shape::Number));
        preview.has_row_of_names = preview.number_column.is_some_and(|column| {
            body.iter()
                .any(|row| row.filled() > 1 && row.shape(column) == Shape::Text && !row.shapes.contains(&Shape::Number))
        });
        preview.filled_columns = preview.columns_filled_in(body);
        let starts_named = |column: &usize| body.first().is_some_and(|row| has_name(row, *column));
        preview.name_columns = preview.filled_columns.iter().copied().filter(starts_named).collect();
        // One text column may well hold its own name as a value.
        if let Some(row) = header.filter(|row| row.width > 1 || is_spool || has_contrast(row, body)) {
            preview.header_row = row.without_empty_end().to_vec();
            preview.names = row.cells().map(|(_, name)| hash_of_name(name)).collect();
            preview.names.sort_unstable();
        }
        preview
    }

    /// A number for the header's name that this value is, in any letter case.
    pub(super) fn name_of(&self, value: &[u8]) -> Option<usize> {
        self.names.binary_search(&hash_of_name(value)).ok()
    }

    /// Whether a row fills less than half of the columns, or just the first.
    pub(super) fn is_thin(&self, filled: usize, first_filled: usize) -> bool {
        let columns = self.width.saturating_sub(self.margin);
        columns > 1 && (2 * filled < columns || (filled == 1 && first_filled <= self.margin))
    }

    fn columns_filled_in(&self, body: &[Row]) -> Vec<usize> {
        let has_total = |row: &Row| has_word_for_total(&row.values.join(&b' '), Scanner::Best);
        let mut rows: Vec<&Row> = body.iter().filter(|row| row.filled() > 1 && !has_total(row)).collect();
        // Among rows that have words or dates, those of only numbers may be subtotals.
        let is_bare = |row: &Row| row.cells().all(|(column, _)| row.shape(column) == Shape::Number);
        if !rows.iter().all(|row| is_bare(row)) {
            rows.retain(|row| !is_bare(row));
        }
        rows.dedup_by(|row, above| is_filled_down(row, above));
        let is_filled = |column: &usize| {
            let filled =
                rows.iter().filter(|row| row.values.get(*column).is_some_and(|value| !value.is_empty())).count();
            // One of them may be a total with no label.
            filled > 0 && rows.len() - filled <= 1
        };
        (0..self.width).filter(is_filled).collect()
    }
}

fn has_name(row: &Row, column: usize) -> bool {
    matches!(row.shape(column), Shape::Text | Shape::Moment) && Cell::of(&row.values[column]).is_other()
}

fn repeats_names(body: &[Row], column: usize) -> bool {
    body.windows(2).any(|pair| pair[0].values.get(column) == pair[1].values.get(column) && has_name(&pair[0], column))
}

/// Whether a row lacks one of the names in the row above it and repeats the rest, as a subtotal may.
fn is_filled_down(row: &Row, above: &Row) -> bool {
    let is_lacking = |column: usize| row.shape(column) == Shape::Null && has_name(above, column);
    let is_repeated = |(column, value): (usize, &[u8])| above.values.get(column).is_some_and(|name| name == value);
    (0..above.values.len()).any(is_lacking) && row.cells().filter(|(at, _)| has_name(row, *at)).all(is_repeated)
}

fn hash_of_name(name: &[u8]) -> u64 {
    xxh3_64(&name.to_ascii_lowercase())
}

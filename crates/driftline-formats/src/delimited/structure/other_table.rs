//! Tells another table from more rows of the first.

use std::collections::HashSet;

use driftline_values::Shape;

use super::above::Above;
use super::contrast::{could_be_names, has_contrast};
use super::row::{Row, column_type};
use super::tables::{is_name_above, is_table, values_in};
use super::{Preview, words};

/// How many rows beneath a header are enough to know it by.
pub(super) const ROWS_TO_TELL: usize = 5;

/// Whether most of a row stands out from the text beneath it: by its words, or by the case that the header has too.
fn heads_text(preview: &Preview, row: &Row, below: &[Row]) -> bool {
    let is_small = |value: &[u8]| value.first().is_some_and(u8::is_ascii_lowercase);
    let is_capitals = |value: &[u8]| value.iter().any(u8::is_ascii_uppercase) && value.to_ascii_uppercase() == value;
    let cases: [fn(&[u8]) -> bool; 2] = [is_small, is_capitals];
    let names = || preview.header_row.iter().filter(|name| !name.is_empty());
    let header_case = cases.into_iter().find(|is_so| names().count() > 0 && names().all(|name| is_so(name)));
    let stands_out = |(column, value): &(usize, &[u8])| {
        let is_cased_so = |is_so: fn(&[u8]) -> bool| is_so(value) && !values_in(below, *column).any(is_so);
        let is_known = preview.name_of(value).is_some() || is_name_above(row, below, *column);
        values_in(below, *column).next().is_some() && (is_known || header_case.is_some_and(is_cased_so))
    };
    2 * row.cells().filter(stands_out).count() > row.filled()
}

/// Whether a row could name the columns of another table, rather than be one more row of this.
pub(super) fn may_start_table(above: &Above, row: &Row) -> bool {
    let names: HashSet<&[u8]> = row.cells().map(|(_, value)| value).collect();
    let is_value = |(column, value): (usize, &[u8])| match row.shape(column) {
        Shape::Null => true,
        Shape::Text => above.has_seen(column, value) || (above.is_typed(column) && words::is_placeholder(value)),
        _ => false,
    };
    above.rows > 0 && !row.broken && names.len() >= 2 && 2 * names.len() > row.filled() && !row.cells().any(is_value)
}

/// A row that may start another table, with what was known at it.
pub(super) struct PossibleHeader {
    pub row: Row,
    pub below: Vec<Row>,
    after_break: bool,
    /// It has text in a column of numbers or dates.
    clashes: bool,
    /// The columns in which it has the first text, after several numbers or dates.
    spoiled_columns: Vec<usize>,
    /// The columns that had text, and no numbers or dates.
    text_columns: Vec<usize>,
    /// It reaches past the first table, or stops short of a column that all its rows fill.
    has_other_width: bool,
}

impl PossibleHeader {
    pub(super) fn new(preview: &Preview, above: &Above, row: Row, after_break: bool) -> Self {
        let reach = row.without_empty_end().len();
        let is_text =
            |column: &usize| above.values(*column).is_some_and(|values| values.typed == 0 && values.texts > 0);
        let is_clash = |column: &usize| above.is_typed(*column) && row.shape(*column) == Shape::Text;
        let clashes = (0..reach).any(|column| is_clash(&column));
        let is_pure =
            |column: &usize| above.values(*column).is_some_and(|values| values.texts == 0 && values.typed > 1);
        let spoiled_columns = (0..reach).filter(is_clash).filter(is_pure).collect();
        Self {
            clashes,
            spoiled_columns,
            text_columns: (0..reach).filter(is_text).collect(),
            has_other_width: reach > preview.width || (reach..preview.width).any(|column| above.all_fill(column)),
            after_break,
            row,
            below: Vec::new(),
        }
    }

    pub(super) fn starts_table(&self, preview: &Preview) -> bool {
        let Self { row, below, .. } = self;
        let reach = row.without_empty_end().len();
        let is_thin = preview.is_thin(row.filled(), 0);
        let names_all = below.first().is_some_and(|next| next.filled() <= row.filled() + 1);
        if !names_all || !could_be_names(row, below) || (is_thin && !is_table(row, below)) {
            return false;
        }
        let fits = |next: &Row| next.without_empty_end().len() <= reach && next.width >= reach;
        let is_reshaped = self.has_other_width && below.iter().all(fits);
        let contrast = has_contrast(row, below);
        if !self.after_break {
            let has_numbers = |column: &&usize| below.iter().all(|next| next.shape(**column) == Shape::Number);
            let stands_out = self.spoiled_columns.iter().filter(has_numbers).count() >= 2;
            return (is_reshaped || stands_out) && contrast && below.len() >= 2;
        }
        let is_retyped = self.text_columns.iter().any(|column| column_type(below, *column).is_some());
        self.clashes
            || (is_retyped && contrast)
            || (is_reshaped && (contrast || below.len() >= 2))
            || heads_text(preview, row, below)
    }
}

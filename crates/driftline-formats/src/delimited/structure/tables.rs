//! Tells a table from a title above the header, and another table from more rows of the first.

use std::collections::HashSet;

use driftline_values::Shape;

use super::above::Above;
use super::header::{could_be_names, has_contrast};
use super::row::{Row, column_type, is_typed, is_year};
use super::{Guide, words};

/// How many rows beneath a header are enough to know it by.
pub(super) const ROWS_TO_TELL: usize = 5;

/// Whether rows that would otherwise be titles hold a table.
pub(super) fn holds_table(rows: &[Row]) -> bool {
    let runs = rows.chunk_by(|_, next| !next.after_blank && next.filled() > 1);
    runs.into_iter().any(|run| (0..run.len()).any(|first| is_table(&run[first], &run[first + 1..])))
}

fn is_table(first: &Row, below: &[Row]) -> bool {
    let is_as_full = |row: &&Row| row.filled().abs_diff(first.filled()) <= first.filled() / 3;
    let below = &below[..below.iter().take_while(is_as_full).count()];
    if first.filled() < 2 || first.is_comment || below.is_empty() || are_facts(first, below) {
        return false;
    }
    // A row of years or dates beneath a row of groups is more of a header.
    let is_amount = |row: &Row, column: usize| row.shape(column) == Shape::Number && !is_year(&row.values[column]);
    let has_values = below.len() > 1 || below[0].cells().any(|(column, _)| is_amount(&below[0], column));
    let starts_typed = |row: &Row| is_typed(row.shape(0));
    let is_grid = below.len() >= 2 && below.iter().all(|row| row.filled() == first.filled());
    let is_named = first.cells().all(|(column, _)| is_name_above(first, below, column));
    (has_values && has_contrast(first, below))
        || (starts_typed(first) && below.iter().all(starts_typed))
        || is_grid
        || (is_named && !has_values && below[0].shapes.iter().all(|shape| !is_typed(*shape)))
}

/// Whether rows are each a label and a value.
fn are_facts(first: &Row, below: &[Row]) -> bool {
    let with_colons = below.iter().filter(|row| label(row).ends_with(b":")).count();
    if label(first).ends_with(b":") || 2 * with_colons >= below.len() {
        return true;
    }
    let has_typed_label = below.iter().any(|row| row.cells().next().is_some_and(|(at, _)| is_typed(row.shape(at))));
    let Some((column, value)) = first.cells().nth(1).filter(|_| first.filled() == 2 && !has_typed_label) else {
        return false;
    };
    // Facts have different labels, which `Branch 1` and `Branch 2` are not.
    let naming: Vec<&[u8]> = below.iter().map(label).filter(|label| words::names_fact(label)).collect();
    let named: HashSet<Vec<u8>> =
        naming.iter().map(|label| label.iter().copied().filter(u8::is_ascii_lowercase).collect()).collect();
    // Beneath a name such as `Balance`, it takes most labels to show that they are of facts.
    let needed = below.len() + usize::from(words::names_column(value));
    if is_typed(first.shape(column)) || (2 * named.len() >= needed && named.len() == naming.len()) {
        return true;
    }
    let count = |shape: Shape| below.iter().filter(|row| row.shape(column) == shape).count();
    let is_column =
        |shape: Shape| 2 * count(shape) > below.len() && count(shape) >= if shape == Shape::Text { 3 } else { 2 };
    let has_numbers = count(Shape::Number) == below.len();
    let has_names = (words::names_column(value) && (has_numbers || value[0].is_ascii_lowercase()))
        || (is_name_above(first, below, column) && (named.is_empty() || words::is_column_name(label(first))));
    !(has_names || is_column(Shape::Number) || is_column(Shape::Moment) || (is_column(Shape::Text) && named.is_empty()))
}

fn label(row: &Row) -> &[u8] {
    row.cells().next().map_or(&[], |(_, value)| value)
}

fn values_in(rows: &[Row], column: usize) -> impl Iterator<Item = &[u8]> {
    rows.iter().filter_map(move |row| row.values.get(column)).map(Vec::as_slice).filter(|value| !value.is_empty())
}

/// Whether a cell has a usual name for a column, and those beneath it have not.
fn is_name_above(row: &Row, below: &[Row], column: usize) -> bool {
    words::is_column_name(&row.values[column]) && !values_in(below, column).any(words::is_column_name)
}

/// Whether most of a row stands out from the text beneath it: by its words, or by the case that the header has too.
fn heads_text(guide: &Guide, row: &Row, below: &[Row]) -> bool {
    let is_small = |value: &[u8]| value.first().is_some_and(u8::is_ascii_lowercase);
    let is_capitals = |value: &[u8]| value.iter().any(u8::is_ascii_uppercase) && value.to_ascii_uppercase() == value;
    let cases: [fn(&[u8]) -> bool; 2] = [is_small, is_capitals];
    let names = || guide.header_row.iter().filter(|name| !name.is_empty());
    let header_case = cases.into_iter().find(|is_so| names().count() > 0 && names().all(|name| is_so(name)));
    let stands_out = |(column, value): &(usize, &[u8])| {
        let is_cased_so = |is_so: fn(&[u8]) -> bool| is_so(value) && !values_in(below, *column).any(is_so);
        let is_known = guide.name_of(value).is_some() || is_name_above(row, below, *column);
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
pub(super) struct Suspect {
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

impl Suspect {
    pub(super) fn new(guide: &Guide, above: &Above, row: Row, after_break: bool) -> Self {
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
            has_other_width: reach > guide.width || (reach..guide.width).any(|column| above.all_fill(column)),
            after_break,
            row,
            below: Vec::new(),
        }
    }

    pub(super) fn starts_table(&self, guide: &Guide) -> bool {
        let Self { row, below, .. } = self;
        let reach = row.without_empty_end().len();
        let is_thin = guide.is_thin(row.filled(), 0);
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
            || heads_text(guide, row, below)
    }
}

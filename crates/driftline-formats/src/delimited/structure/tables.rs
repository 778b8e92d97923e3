//! Tells a table from a title above the header.

use std::collections::HashSet;

use driftline_values::Shape;

use super::contrast::has_contrast;
use super::row::{Row, is_typed, is_year};
use super::words;

/// Whether rows that would otherwise be titles hold a table.
pub(super) fn holds_table(rows: &[Row]) -> bool {
    let runs = rows.chunk_by(|_, next| !next.after_blank && next.filled() > 1);
    runs.into_iter().any(|run| (0..run.len()).any(|first| is_table(&run[first], &run[first + 1..])))
}

pub(super) fn is_table(first: &Row, below: &[Row]) -> bool {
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

pub(super) fn values_in(rows: &[Row], column: usize) -> impl Iterator<Item = &[u8]> {
    rows.iter().filter_map(move |row| row.values.get(column)).map(Vec::as_slice).filter(|value| !value.is_empty())
}

/// Whether a cell has a usual name for a column, and those beneath it have not.
pub(super) fn is_name_above(row: &Row, below: &[Row], column: usize) -> bool {
    words::is_column_name(&row.values[column]) && !values_in(below, column).any(words::is_column_name)
}

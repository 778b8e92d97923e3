//! How a row stands out from those beneath it, as a header does.

use driftline_values::Shape;

use super::row::{Row, column_type, is_year};

/// The columns in which `row` has text above typed values, or `Yes` or `No` above numbers.
pub(super) fn contrasts(row: &Row, below: &[Row]) -> impl Iterator<Item = usize> {
    (0..row.shapes.len()).filter(|&column| match row.shape(column) {
        Shape::Text => column_type(below, column).is_some(),
        Shape::Boolean => column_type(below, column) == Some(Shape::Number),
        _ => false,
    })
}

pub(in crate::delimited) fn has_contrast(row: &Row, below: &[Row]) -> bool {
    contrasts(row, below).next().is_some()
}

/// Whether each value could name its column: it is text, or a year or a date over other numbers.
pub(super) fn could_be_names(row: &Row, below: &[Row]) -> bool {
    let heads_years = |column: usize| {
        let mut values =
            below.iter().filter_map(|row| row.values.get(column)).filter(|value| !value.is_empty()).peekable();
        values.peek().is_some() && values.all(|value| is_year(value))
    };
    row.shapes.iter().enumerate().all(|(column, shape)| match shape {
        Shape::Null | Shape::Text => true,
        Shape::Number => is_year(&row.values[column]) && !heads_years(column),
        Shape::Moment | Shape::Boolean => column_type(below, column).is_some_and(|typed| typed != *shape),
    })
}

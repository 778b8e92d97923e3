//! A contract's `delete_when`. A row for which it holds needs only its key.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use driftline_core::source::Violation;
use driftline_core::{Column, RejectCode};
use driftline_values::Misfit;

use super::expression::RowExpression;
use crate::inspect::JudgedSource;

#[derive(Debug)]
pub(crate) struct DeleteRule {
    pub expression: RowExpression,
    /// The positions of the columns in which only a delete may have a null.
    pub required: Vec<usize>,
}

impl DeleteRule {
    /// Takes the nulls of all columns but the key's out of the decoders' hands.
    pub(super) fn new(expression: RowExpression, columns: &[Column], sources: &mut Arc<[Arc<JudgedSource>]>) -> Self {
        let mut required = Vec::new();
        let relax = |source: &Arc<JudgedSource>| {
            let mut source = JudgedSource::clone(source);
            for (reading, place) in Arc::make_mut(&mut source.plan).columns.iter_mut().zip(&source.places) {
                if let Some((reading, place)) = reading.as_mut().zip(*place).filter(|(_, place)| !columns[*place].key) {
                    required.extend(std::mem::take(&mut reading.required).then_some(place));
                }
            }
            // An executor would not know what has been relaxed.
            source.origin = None;
            Arc::new(source)
        };
        *sources = sources.iter().map(relax).collect();
        required.sort_unstable();
        required.dedup();
        Self { expression, required }
    }

    /// For each row, whether it is a delete. `None` where that cannot be worked out. `inputs` are the expression's.
    pub(crate) fn evaluate(&self, source: &str, inputs: &[ArrayRef], lines: &Int64Array) -> Vec<Option<bool>> {
        let mut marks = Vec::with_capacity(lines.len());
        for (count, result) in self.expression.evaluate_in_pieces(None, source, inputs, lines) {
            match result {
                Ok(values) => marks.extend(values.as_boolean().iter().map(|value| Some(value == Some(true)))),
                Err(_) => marks.extend(std::iter::repeat_n(None, count)),
            }
        }
        marks
    }

    /// Clears the deletes of what was found, and holds the other rows to the `required` columns.
    pub(super) fn amend(
        &self,
        marks: &[Option<bool>],
        required: &[ArrayRef],
        table: &[Column],
        found: &mut Vec<Violation>,
    ) {
        for (place, values) in self.required.iter().zip(required).filter(|(_, values)| values.null_count() > 0) {
            let nulls = (0..values.len()).filter(|row| values.is_null(*row)).map(Misfit::null);
            let column = &table[*place].name;
            found.splice(
                ..0,
                nulls.map(|Misfit { row, code, reason }| Violation { row, column: column.clone(), code, reason }),
            );
        }
        found.retain(|violation| marks[violation.row] != Some(true));
        let column = self.expression.places.first().map_or(String::new(), |place| table[*place].name.clone());
        for (row, _) in marks.iter().enumerate().filter(|(_, mark)| mark.is_none()) {
            let reason = "`delete_when` cannot be worked out".into();
            found.push(Violation { row, column: column.clone(), code: RejectCode::ExpressionFailed, reason });
        }
    }
}

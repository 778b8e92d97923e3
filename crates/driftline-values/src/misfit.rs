//! A value that its column cannot hold.

use driftline_core::RejectCode;

/// A value that makes its row a reject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// Its position among the cells.
    pub row: usize,
    pub code: RejectCode,
    pub reason: String,
}

impl Misfit {
    /// A value does not fit its type.
    pub fn new(row: usize, reason: impl Into<String>) -> Self {
        Self { row, code: RejectCode::InvalidValue, reason: reason.into() }
    }

    /// A column that is not nullable has a null.
    pub fn null(row: usize) -> Self {
        Self { row, code: RejectCode::MissingValue, reason: "the value is null, and the column is not nullable".into() }
    }

    /// A struct has a value in a field that its type lacks.
    pub fn unknown_field(row: usize, field: &str) -> Self {
        Self::new(row, format!("the column's type has no field `{field}`"))
    }

    /// An item's misfit as that of its list.
    #[must_use]
    pub fn of_list(self, offsets: &[i32]) -> Self {
        Self { row: offsets.partition_point(|start| *start as usize <= self.row) - 1, ..self }
    }

    /// A field's misfit as that of its struct.
    #[must_use]
    pub fn in_field(self, field: &str) -> Self {
        Self { reason: format!("in `{field}`, {}", self.reason), ..self }
    }
}

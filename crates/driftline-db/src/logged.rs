//! What a log says of one table's rows.

use std::sync::Arc;

use driftline_core::{Error, Result};
use serde::Serialize;

/// Values as a JSON array of texts and nulls, in the system's own spelling.
pub type Values = Arc<str>;

/// The changes of one table. A key's values are in the order of the table's columns.
#[derive(Debug, Default)]
pub struct Logged {
    /// Each with its last change.
    pub keys: Vec<Change>,
    /// Whole rows, where they were asked for and the log has them.
    pub versions: Vec<Change>,
    /// Some of those have `true` in place of a value, which is still that of their key's row.
    pub has_kept_values: bool,
    /// Keys, where versions were asked for.
    pub deletes: Vec<Change>,
    /// Versions were asked for, and took too much room.
    pub has_dropped_versions: bool,
    /// A version was asked for, which the log has only in part and which a later one replaced.
    pub has_partial_versions: bool,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub values: Values,
    /// Of its commit, in microseconds.
    pub time: i64,
    /// Its place among all changes.
    pub sequence: i64,
    /// The key has been deleted, now or earlier.
    pub was_deleted: bool,
}

pub(crate) fn to_values<T: Serialize>(cells: &[Option<T>]) -> Values {
    serde_json::to_string(cells).unwrap_or_default().into()
}

pub(crate) fn cells_of(values: &str) -> Result<Vec<Option<String>>> {
    serde_json::from_str(values).map_err(Error::internal)
}

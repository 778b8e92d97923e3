//! Rows that were read but not loaded.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// A row that a reader refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// The line on which the record starts.
    pub row_number: u64,
    /// The record as written, without its line end.
    pub raw_line: String,
    pub column_name: Option<String>,
    pub reason: String,
}

/// A reject as a target keeps it. The fields, in this order, are the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptReject {
    pub job: String,
    pub load_id: u64,
    pub loaded_at: DateTime<Utc>,
    pub source_file: String,
    pub row_number: u64,
    pub raw_line: String,
    pub column_name: Option<String>,
    pub reason: String,
}

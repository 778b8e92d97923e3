//! Rows that were read but not loaded.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::RejectCode;

/// A row that a reader refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// The line on which the record starts.
    pub row_number: u64,
    /// The record as written, without its line end.
    pub raw_line: String,
    pub column_name: Option<String>,
    pub code: RejectCode,
    /// It is stored as it is, so it names no option.
    pub reason: String,
}

/// A reject as a target keeps it. The fields, in this order, are the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredReject")]
pub struct KeptReject {
    pub job: String,
    pub load_id: u64,
    pub loaded_at: DateTime<Utc>,
    pub source_file: String,
    pub row_number: u64,
    pub raw_line: String,
    pub column_name: Option<String>,
    pub reason: String,
    pub reason_code: RejectCode,
}

/// A [`KeptReject`] of any release. The first had no codes, and a later one may have more.
#[derive(Deserialize)]
struct StoredReject {
    job: String,
    load_id: u64,
    loaded_at: DateTime<Utc>,
    source_file: String,
    row_number: u64,
    raw_line: String,
    column_name: Option<String>,
    reason: String,
    reason_code: Option<String>,
}

impl From<StoredReject> for KeptReject {
    fn from(stored: StoredReject) -> Self {
        let StoredReject { job, load_id, loaded_at, source_file, row_number, raw_line, column_name, reason, .. } =
            stored;
        let reason_code = stored.reason_code.and_then(|code| code.parse().ok());
        let reason_code = reason_code.unwrap_or_else(|| RejectCode::of_stored_reason(&reason, column_name.is_some()));
        Self { job, load_id, loaded_at, source_file, row_number, raw_line, column_name, reason, reason_code }
    }
}

//! What no file may exceed, whatever its format.

use driftline_core::{Error, ErrorCode};

/// The cap also bounds the search for a quote that is never closed.
pub(crate) const MAX_RECORD_BYTES: usize = 32 << 20;
pub(crate) const MAX_LEVELS: usize = 100;

pub(crate) fn record_too_long(remedy: &str) -> Error {
    Error::new(ErrorCode::LimitExceeded, format!("a record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
        .with_field("limit", MAX_RECORD_BYTES)
        .with_hint(remedy)
}

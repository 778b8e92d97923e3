//! An executor's error on its way to the coordinator. The scheduler passes it on as text, and quotes that again and again.

use datafusion::error::DataFusionError;
use driftline::Error;
use driftline::internal::to_datafusion;

const MARK: &str = "driftline-error:";

/// Only an I/O error is tried again.
pub(crate) fn to_text(error: Error) -> DataFusionError {
    // A write node hands on the error of its scan.
    let error = error_in(&error.to_string()).unwrap_or(error);
    let text = format!("{error} ({MARK}{})", hex::encode(serde_json::to_vec(&error).unwrap_or_default()));
    if error.is_transient() { std::io::Error::other(text).into() } else { DataFusionError::Execution(text) }
}

/// For why a job failed.
pub(crate) fn from_text(text: String) -> DataFusionError {
    error_in(&text).map_or(DataFusionError::Execution(text), to_datafusion)
}

fn error_in(text: &str) -> Option<Error> {
    let (digits, _) = text.rsplit_once(MARK)?.1.split_once(')')?;
    serde_json::from_slice(&hex::decode(digits).ok()?).ok()
}

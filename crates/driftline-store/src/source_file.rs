//! A listed file, which is read only as it was then.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Opt, Result};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore};

use crate::storage_error;

/// A file as it was when it was listed.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    /// Built from the user's spelling of the source.
    pub shown: String,
    /// The same however the source was spelled: for a local file, its resolved absolute path, and else its URL.
    pub canonical: String,
    pub size: u64,
    /// The store's ETag.
    pub version: String,
}

impl SourceFile {
    /// Reads the part of `range` that lies within the file, provided that the file is as it was listed.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let range = range.start..range.end.min(self.size);
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let options = GetOptions::new().with_range(Some(range)).with_if_match(Some(&self.version));
        let bytes = async { self.store.get_opts(&self.path, options).await?.bytes().await }.await;
        bytes.map_err(|error| match error {
            object_store::Error::Precondition { .. } => {
                Error::new(ErrorCode::SourceChanged, "the file changed while it was being read")
                    .in_file(&self.shown)
                    .with_hint(format!(
                        "run the command again once it is complete; {} passes over files still being written",
                        Opt::MinAge
                    ))
            }
            object_store::Error::NotFound { .. } => {
                Error::new(ErrorCode::SourceChanged, "the file vanished while it was being read")
                    .in_file(&self.shown)
                    .with_hint("run the command again")
            }
            other => storage_error(other, &self.shown),
        })
    }
}

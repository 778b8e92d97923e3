//! Finds what a file is, and opens it.

use std::sync::Arc;

use driftline_core::source::Source;
use driftline_core::{ReadOptions, Result};
use futures::TryStreamExt;

use crate::delimited::DelimitedSource;
use crate::hash::{LEAF_BYTES, Leaves};
use crate::{Blob, Context};

/// The tables in one file.
#[derive(Debug)]
pub struct OpenedFile {
    pub sources: Vec<Arc<dyn Source>>,
    /// The [`content_hash`], where opening the file gave it.
    pub hash: Option<String>,
}

/// Reads as much of a file as it takes to know its columns.
pub async fn open(name: &str, blob: Arc<dyn Blob>, options: &ReadOptions, context: &Context) -> Result<OpenedFile> {
    let source = DelimitedSource::open(name, blob, options, context).await.map_err(|error| error.in_file(name))?;
    Ok(OpenedFile { sources: vec![Arc::new(source)], hash: None })
}

/// The hash of a file's content, whether or not it can be read as a table.
pub async fn content_hash(blob: Arc<dyn Blob>, context: &Context) -> Result<String> {
    let jobs = (0..blob.size().div_ceil(LEAF_BYTES) as usize).map(|leaf| {
        let (blob, start) = (Arc::clone(&blob), leaf as u64 * LEAF_BYTES);
        async move { blob.read(start..start + LEAF_BYTES).await.map(|bytes| Leaves::of(&bytes)) }
    });
    let (mut hashed, mut leaves) = (context.in_parallel(jobs), Leaves::default());
    while let Some(leaf) = hashed.try_next().await? {
        leaves.append(leaf?);
    }
    Ok(leaves.finish())
}

//! Hashes a whole file, for a caller that does not read it as a table.

use std::sync::Arc;

use driftline_core::{ErrorKind, Result};
use futures::TryStreamExt;

use crate::hash::{LEAF_BYTES, Leaves};
use crate::text::Content;
use crate::{Blob, Context, container};

/// The hash of a file's content, whether or not it can be read as a table. Compression makes no
/// difference to it, and nor do read options.
pub async fn content_hash(blob: Arc<dyn Blob>, context: &Context) -> Result<String> {
    let content = Content::new(context.keep_if_small(blob).await?).await?;
    match container::unpack("", &content.blob, &content.head, context).await {
        Ok(Some(unpacked)) => Ok(unpacked.hash),
        Err(error) if error.kind() != ErrorKind::Data => Err(error),
        // A container that cannot be unpacked is known by its own bytes.
        Ok(None) | Err(_) => hash_of_bytes(&content.blob, context).await,
    }
}

pub(crate) async fn hash_of_bytes(blob: &Arc<dyn Blob>, context: &Context) -> Result<String> {
    let jobs = (0..blob.size().div_ceil(LEAF_BYTES) as usize).map(|leaf| {
        let blob = Arc::clone(blob);
        let start = leaf as u64 * LEAF_BYTES;
        async move { blob.read(start..start + LEAF_BYTES).await.map(|bytes| Leaves::of(&bytes)) }
    });
    let mut hashed = context.in_parallel(jobs);
    let mut leaves = Leaves::default();
    while let Some(leaf) = hashed.try_next().await? {
        leaves.append(leaf?);
    }
    Ok(leaves.finish())
}

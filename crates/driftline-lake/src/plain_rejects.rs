//! The rejects of a plain target, which lie in a file beside it.

use std::sync::Arc;

use driftline_core::Result;
use driftline_core::target::RejectFile;
use driftline_store::{Location, REJECTS_SUFFIX};
use futures::{StreamExt, TryStreamExt, stream};

use crate::objects;
use crate::rejects::{Rejects, encode, read, read_counted};
use crate::write::{Names, Staging};

const AT_A_TIME: usize = 1024;

/// Joins the rejects that count, if any do, in one staged file of a plain target.
pub(crate) async fn gather(staging: &Arc<Staging>, files: &[RejectFile]) -> Result<Option<Location>> {
    if files.iter().all(|file| file.counts.is_empty()) {
        return Ok(None);
    }
    let mut upload = staging.begin(Names::hidden().fresh(), None).await?;
    let mut batches = read_counted(staging.folder.clone(), files.to_vec()).try_chunks(AT_A_TIME);
    while let Some(batch) = batches.try_next().await.map_err(|stopped| stopped.1)? {
        upload.append(vec![encode(&batch)?]).await?;
    }
    Ok(Some(staging.folder.child(&upload.finish().await?.0)))
}

/// Where a refused load leaves its rejects. They must not take the place of those of a load that the target holds.
pub(crate) fn of_refusal(target: &Location, has_load: bool) -> Location {
    target.with_suffix(&format!("{}{REJECTS_SUFFIX}", if has_load { ".refused" } else { "" }))
}

/// Best effort, since the load that makes them out of date has committed.
pub(crate) async fn forget_refusal(target: &Location) {
    let _ = objects::remove(&of_refusal(target, true)).await;
}

/// The rejects of a plain target's rows, and then those of a load that was refused since. `None` if there are neither.
pub(crate) async fn beside(target: &Location) -> Result<Option<Rejects>> {
    let mut files = Vec::new();
    for file in [target.with_suffix(REJECTS_SUFFIX), of_refusal(target, true)] {
        if objects::size(&file).await?.is_some() {
            files.push(file);
        }
    }
    Ok((!files.is_empty()).then(|| stream::iter(files).flat_map(read).boxed()))
}

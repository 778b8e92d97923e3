//! Keeps the rejects beside a folder those of the rows in it, with no lock.
//!
//! Whoever writes that file then looks at the folder again, and writes anew if another load has come. So the last
//! write is always for the last load.

use driftline_core::Result;
use driftline_store::{Location, REJECTS_SUFFIX};
use object_store::ObjectStoreExt;

use super::contents::Contents;
use super::publish::{MOST_TRIES, move_file, too_many_conflicts};
use crate::objects::{self, failed_at};

/// A load's copy of its own rejects, made before it commits, so that a failing disk has only to rename it.
pub(super) struct RejectsCopy<'a> {
    pub(super) workspace: &'a str,
    pub(super) file: Location,
}

pub(super) async fn mirror(folder: &Location, mut copy: Option<RejectsCopy<'_>>) -> Result<()> {
    let beside = folder.with_suffix(REJECTS_SUFFIX);
    let mut latest = Contents::of(folder).await?.latest;
    for _ in 0..MOST_TRIES {
        // With none, another load is swapping the folder, and will come here afterwards.
        let Some(manifest) = &latest else { return Ok(()) };
        let written = match (manifest.rejects_path(), copy.take_if(|copy| copy.workspace == manifest.workspace)) {
            (None, _) => objects::remove(&beside).await,
            (Some(_), Some(copy)) => move_file(&copy.file, &beside).await.map(drop),
            (Some(path), None) => match folder.store.copy(&folder.child(&path).path, &beside.path).await {
                // The same holds of a load whose files are not yet in place.
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                outcome => outcome.map_err(failed_at(&beside)),
            },
        };
        let after = Contents::of(folder).await?.latest;
        if after == latest {
            return written;
        }
        latest = after;
    }
    Err(too_many_conflicts(folder))
}

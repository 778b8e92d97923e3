//! What the next load does about one that was killed.

use driftline_core::Result;
use driftline_store::Location;

use super::contents::{Contents, Manifest};
use super::publish::{complete, restore};
use super::rejects::mirror;
use super::workspace::Workspace;

/// Completes or undoes what killed loads left, and gives what the folder then holds.
pub(super) async fn recover(folder: &Location) -> Result<Contents> {
    // ListedFile first, so that none is removed whose manifest came after the folder was complete.
    let abandoned = Workspace::abandoned(folder).await;
    if let Some(path) = folder.on_disk() {
        abandoned.iter().filter_map(|workspace| workspace.place.on_disk()).for_each(|from| restore(&from, &path));
    }
    let contents = Contents::of(folder).await?;
    // If this fails, the load that follows may still replace everything.
    if contents.is_complete() || complete(folder).await.is_ok() {
        let is_abandoned = |latest: &Manifest| abandoned.iter().any(|workspace| workspace.name == latest.workspace);
        if !contents.is_complete() || contents.latest.as_ref().is_some_and(is_abandoned) {
            mirror(folder, None).await?;
        }
        for workspace in abandoned {
            workspace.remove().await;
        }
    }
    Ok(contents)
}

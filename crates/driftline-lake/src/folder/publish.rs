//! Putting a load's files in place: by swapping whole folders where that can be done, and else one
//! by one, under a manifest from which any later load can finish the work. Neither takes a lock.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use driftline_core::{Error, ErrorCode, Result};
use driftline_store::Location;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::contents::{Contents, Manifest, SCRIPT, manifest_name};

use super::workspace::{Workspace, copy_access, remove_if_empty};
use crate::objects::{self, failed_at};

/// In a workspace, the folder that is to be swapped in, and how the names of those swapped out begin.
const NEW: &str = "new";
const OLD: &str = "old";
/// A load gives up when this many others have each come just before it.
pub(super) const MOST_TRIES: usize = 100;
const MOVES_AT_ONCE: usize = 16;

/// Makes these the folder's files. `manifest` comes as the first of a new folder.
pub(super) async fn publish(folder: &Location, workspace: &Workspace, mut manifest: Manifest) -> Result<()> {
    let mut contents = Contents::of(folder).await?;
    if workspace.is_beside() && contents.hidden_files.is_empty() {
        arrange(workspace, &mut manifest).await?;
        if let Some((from, to)) = workspace.place.on_disk().zip(folder.on_disk())
            && swap(&from, &to).is_ok()
        {
            return sync_above(&to)
                .map_err(|error| Error::wrap(ErrorCode::StorageFailed, error).in_file(&folder.shown).commit_unknown());
        }
    }
    for _ in 0..MOST_TRIES {
        if let Some(latest) = contents.latest {
            manifest.id = latest.id;
            manifest.generation = latest.generation + 1;
        }
        let created =
            objects::create(&folder.child(&manifest_name(manifest.generation)), manifest.encode()?.into()).await;
        // A put can land and still report that it failed.
        if created == Ok(true) || Manifest::read(folder, manifest.generation).await?.as_ref() == Some(&manifest) {
            return complete(folder)
                .await
                .map_err(|error| error.with_hint("run the load again, to complete the folder"));
        }
        created?;
        contents = Contents::of(folder).await?;
    }
    Err(too_many_conflicts(folder))
}

pub(super) fn too_many_conflicts(folder: &Location) -> Error {
    Error::new(ErrorCode::CommitConflict, "other loads keep replacing the folder")
        .in_file(&folder.shown)
        .with_hint("run one at a time")
}

/// Builds the whole new folder in the workspace.
async fn arrange(workspace: &Workspace, manifest: &mut Manifest) -> Result<()> {
    let new = workspace.place.child(NEW);
    for (index, (staged, path)) in manifest.moves().into_iter().enumerate() {
        let to = new.child(&path);
        to.store.rename(&workspace.place.child(&staged).path, &to.path).await.map_err(failed_at(&to))?;
        let moved = format!("{NEW}/{path}");
        match manifest.files.get_mut(index) {
            Some(entry) => entry.staged = moved,
            None => manifest.rejects = Some(moved),
        }
    }
    objects::overwrite(&new.child(SCRIPT), manifest.script.clone().into()).await?;
    objects::overwrite(&new.child(&manifest_name(manifest.generation)), manifest.encode()?.into()).await
}

/// After an error the folder is as it was.
fn swap(workspace: &Path, folder: &Path) -> io::Result<()> {
    let new = workspace.join(NEW);
    copy_access(folder, &new)?;
    let mut outcome = Ok(());
    // A rename never replaces a folder that holds anything, so if another load's comes between, it goes out too.
    for attempt in 0..MOST_TRIES {
        match fs::rename(folder, workspace.join(format!("{OLD}{attempt:03}"))) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => outcome = fs::rename(&new, folder),
        }
        if outcome.is_ok() {
            return Ok(());
        }
    }
    restore(workspace, folder);
    outcome
}

fn sync_above(folder: &Path) -> io::Result<()> {
    // Not every system can open a folder, or sync one.
    let Some(parent) = folder.parent().and_then(|parent| File::open(parent).ok()) else { return Ok(()) };
    match parent.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// Puts back a folder that was swapped out, if nothing was swapped in.
pub(super) fn restore(workspace: &Path, folder: &Path) {
    let entries = fs::read_dir(workspace).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let old = entries.filter(|name| name.to_string_lossy().starts_with(OLD)).max();
    if let Some(old) = old.filter(|_| workspace.join(NEW).exists() && !folder.exists()) {
        let _ = fs::rename(workspace.join(old), folder);
    }
}

/// Brings the folder to its latest manifest. Any number of loads may do this at once.
pub(super) async fn complete(folder: &Location) -> Result<()> {
    let mut contents = Contents::of(folder).await?;
    for _ in 0..MOST_TRIES {
        let Some(manifest) = &contents.latest else { return Ok(()) };
        let missing = apply_manifest(folder, &contents, manifest).await?;
        // If a later load has come meanwhile, what was just moved in must go again.
        let after = Contents::of(folder).await?;
        if after.is_complete() && after.latest == contents.latest {
            return Ok(());
        } else if let Some(path) =
            missing.into_iter().find(|path| after.latest == contents.latest && !after.files.contains(path))
        {
            return Err(Error::new(ErrorCode::StorageFailed, format!("`{path}` was removed before it was in place"))
                .in_file(&folder.shown));
        }
        contents = after;
    }
    Err(too_many_conflicts(folder))
}

/// The old files all go before a new one comes, so no reader sees both. Gives the paths whose staged files were gone.
async fn apply_manifest(folder: &Location, contents: &Contents, manifest: &Manifest) -> Result<Vec<String>> {
    let is_older = |generation: u64| generation < manifest.generation;
    let old: Vec<&String> =
        contents.files.iter().filter(|path| manifest.writer_of(path).is_some_and(is_older)).collect();
    remove_all(old.iter().map(|path| folder.child(path)).collect()).await?;
    let partitions: BTreeSet<&str> =
        old.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end])).collect();
    for partition in partitions.into_iter().rev() {
        remove_if_empty(&folder.child(partition)).await;
    }
    objects::overwrite(&folder.child(SCRIPT), manifest.script.clone().into()).await?;

    let workspace = Workspace::at(folder, &manifest.workspace).place;
    let mut moves = manifest.moves();
    moves.retain(|(_, path)| !contents.files.contains(path));
    let moved = stream::iter(moves).map(|(staged, path)| {
        let from = workspace.child(&staged);
        let to = folder.child(&path);
        async move { Ok::<_, Error>((!move_file(&from, &to).await?).then_some(path)) }
    });
    let missing: Vec<Option<String>> = moved.buffer_unordered(MOVES_AT_ONCE).try_collect().await?;
    let earlier = contents.generations.iter().copied().filter(|generation| is_older(*generation));
    remove_all(earlier.map(|generation| folder.child(&manifest_name(generation))).collect()).await?;
    Ok(missing.into_iter().flatten().collect())
}

async fn remove_all(files: Vec<Location>) -> Result<()> {
    let removals = stream::iter(files).map(|file| async move { objects::remove(&file).await });
    removals.buffer_unordered(MOVES_AT_ONCE).try_collect().await
}

/// Gives false if there is no such file, as when another load has just moved it.
pub(super) async fn move_file(from: &Location, to: &Location) -> Result<bool> {
    let outcome = match to.store.rename(&from.path, &to.path).await {
        // The two may be on different mounts.
        Err(object_store::Error::Generic { .. }) if to.is_local() => to.store.copy(&from.path, &to.path).await,
        outcome => outcome,
    };
    match outcome {
        Ok(()) => Ok(true),
        Err(_) if objects::size(from).await?.is_none() => Ok(false),
        Err(error) => Err(failed_at(to)(error)),
    }
}

//! Keeps a reader from taking a folder whose files are being swapped one by one for the whole of it.

use std::collections::HashSet;

use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{Location, SourceFile};
use futures::{TryStreamExt, future};
use object_store::path::Path;

use super::contents::{Manifest, generation_of, parse_data_name};
use super::workspace::Workspace;
use crate::objects;

/// Fails if the files that `source` has `listed` are of a folder that a load has begun to replace.
pub async fn check_whole(source: &Location, listed: &[SourceFile]) -> Result<()> {
    let own = || listed.iter().filter_map(|file| Some((file, parse_data_name(file.path.filename()?)?)));
    let mut folder = match own().next() {
        Some((file, _)) => Location::of(file)?.parent(),
        None if listed.is_empty() => source.clone(),
        None => return Ok(()),
    };
    let Some(manifest) = latest_manifest(&mut folder).await? else { return Ok(()) };
    let is_older = own().any(|(_, (generation, id))| id == manifest.id && generation < manifest.generation);
    if !is_older && !has_waiting_files(&folder, &manifest, listed).await {
        return Ok(());
    }
    Err(Error::new(ErrorCode::SourceChanged, "a load has begun to replace these files, and only some are here")
        .in_file(&folder.shown)
        .with_hint("wait for that load, or run it again if it was cut short"))
}

/// A file that is not listed and has no draft was left out by the source, or removed by a person.
async fn has_waiting_files(folder: &Location, manifest: &Manifest, listed: &[SourceFile]) -> bool {
    let seen: HashSet<&Path> = listed.iter().map(|file| &file.path).collect();
    let workspace = Workspace::at(folder, &manifest.workspace).place;
    let moves = manifest.moves().into_iter().take(manifest.files.len());
    let unseen = moves.filter(|(_, name)| !seen.contains(&folder.child(name).path));
    let drafts: HashSet<Path> = unseen.map(|(draft, _)| workspace.child(&draft).path).collect();
    if drafts.is_empty() {
        return false;
    }
    let found = workspace.store.list(Some(&workspace.path));
    found.try_any(|file| future::ready(drafts.contains(&file.location))).await.unwrap_or(false)
}

/// Moves up from a partition to the folder that has it.
async fn latest_manifest(folder: &mut Location) -> Result<Option<Manifest>> {
    loop {
        // A reader may be allowed single files, and no listing.
        let names = objects::children(folder).await.unwrap_or_default();
        if let Some(generation) = names.iter().filter_map(|name| generation_of(name)).max() {
            return Manifest::read(folder, generation).await;
        }
        if !folder.path.filename().is_some_and(|name| name.contains('=')) {
            return Ok(None);
        }
        *folder = folder.parent();
    }
}

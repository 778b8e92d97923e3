//! Moves a load's files out of its source once their rows are committed.
//!
//! Every file that the ledger has is moved, and not only this load's. So a run finishes what a killed one left.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use driftline_core::ledger::Fingerprint;
use driftline_core::target::{Mode, TargetState};
use driftline_core::{Error, ErrorCode, FileOutcome, Opt, Report, Result, Warning, WarningCode};
use driftline_store::storage_error;
use futures::{StreamExt, stream};
use object_store::{Error as StoreError, ObjectStoreExt};

use super::round::Round;
use super::spec::Load;
use super::transaction::Transaction;
use crate::input::{Archive, Part};

const MOVES_AT_ONCE: usize = 8;

pub(super) fn check(load: &Load, state: &TargetState, listed: &[Arc<dyn Part>]) -> Result<()> {
    let refuse = |cause: &str, hint: String| {
        Err(Error::new(ErrorCode::ConflictingOptions, format!("{} {cause}", Opt::Archive)).with_hint(hint))
    };
    if listed.iter().any(|part| part.stored_file().is_none()) {
        return refuse("is for a source of files", "leave it out".into());
    } else if state.replaced_whole && !matches!(load.mode(), Mode::Replace | Mode::Recreate) {
        let hint = format!("load into a lake table, or give {} if that is meant", Opt::Mode.with("replace"));
        return refuse("would leave plain files with only the rows of the last load", hint);
    }
    Ok(())
}

/// After a load that has not failed. A file that cannot be moved stays loaded, and the next load tries again.
pub(super) async fn move_loaded(
    archive: &Archive,
    target: &mut Transaction,
    round: &Round<'_>,
    report: &Report,
) -> Vec<Warning> {
    let is_left = |outcome| matches!(outcome, FileOutcome::Refused | FileOutcome::Waiting);
    let left: HashSet<&String> = report.sources.iter().filter(|it| is_left(it.outcome)).map(|it| &it.path).collect();
    let read = round.inspection.parts.iter().filter_map(|part| Some((&part.id().path, part.hash.as_ref()?)));
    let seen = round.selection.sightings.iter().map(|file| (&file.path, &file.hash));
    let hashes: HashMap<&String, &String> =
        read.chain(seen).chain(round.selection.skipped_hashes.iter().map(|(path, hash)| (path, hash))).collect();

    let mut files = Vec::new();
    // A file with nothing in it may be an upload that has just begun.
    for part in round.selection.listed.iter().filter(|part| part.size() > 0 && !left.contains(&part.id().name)) {
        let id = part.id();
        let known = || target.state().ledger.known_hash(&id.path, part.size(), &id.version);
        let hash = hashes.get(&id.path).map(|hash| hash.as_str()).or_else(known);
        files.extend(part.stored_file().zip(hash).map(|(file, hash)| (file, part.fingerprint(hash))));
    }
    // Noted first, so that a kill cannot leave a moved file's name taken.
    let loaded: HashSet<&String> = round.inspection.parts.iter().map(|part| &part.id().path).collect();
    let archived = |seen: &Fingerprint| {
        // For a file that was passed over, it is the content before it whose name is freed.
        let last = target.state().ledger.last_at_path(&seen.path);
        let earlier = last.filter(|_| !loaded.contains(&seen.path)).map(|entry| &entry.file.hash);
        Fingerprint::archived(&seen.path, earlier.unwrap_or(&seen.hash))
    };
    let archived: Vec<_> = files.iter().map(|(_, seen)| archived(seen)).collect();
    target.note_sightings(&archived).await;

    let mut moves = Vec::new();
    for (file, seen) in &files {
        moves.push(async move {
            match archive.take(file, &seen.hash).await {
                Ok(()) => None,
                // Another run has moved it.
                Err(_) if matches!(file.store.head(&file.path).await, Err(StoreError::NotFound { .. })) => None,
                Err(error) => Some((seen.clone(), storage_error(error, &file.shown))),
            }
        });
    }
    let failures: Vec<_> = stream::iter(moves).buffered(MOVES_AT_ONCE).collect().await;
    let (stayed, errors): (Vec<Fingerprint>, Vec<Error>) = failures.into_iter().flatten().unzip();
    target.note_sightings(&stayed).await;
    let warning = |first: &Error| {
        let text =
            format!("{} loaded file(s) were not moved to {}; {}", errors.len(), archive.folder.shown, first.marked());
        Warning::new(WarningCode::NotArchived, text)
    };
    errors.first().map(warning).into_iter().collect()
}

//! Which loads can be undone, where rows have given way to deletes, snapshots, versions or `replace_by`, or were replayed.

use std::collections::HashSet;

use driftline_core::ledger::{Attempt, Ledger, LedgerEntry};
use driftline_core::{Error, ErrorCode, Opt, Result};

use super::transaction::Transaction;

/// Nothing says what such a load took out, so it can be undone only if it met no other row.
pub(super) async fn check(target: &Transaction, entries: &[&LedgerEntry]) -> Result<()> {
    check_names(&target.state().ledger, entries).map_err(|error| error.in_file(&target.shown))?;
    let settings = &target.state().ledger.settings;
    let Some(first) = entries.iter().min_by_key(|entry| entry.load_id).filter(|_| settings.is_reconciled) else {
        return Ok(());
    };
    let is_in_the_way = |attempt: &Attempt| {
        let changes = attempt.report.changes;
        let is_undone = entries.iter().any(|entry| entry.load_id == attempt.load_id);
        let may_remove = !is_undone && (attempt.loaded.is_empty() || !settings.replace_by.is_empty());
        attempt.load_id >= first.load_id
            && (changes.updated + changes.superseded > 0 || (changes.removed > 0 && !may_remove))
    };
    let Some(attempt) = target.target.history().await?.into_iter().find(is_in_the_way) else { return Ok(()) };
    let cause = format!(
        "{} cannot be taken back: load {} deleted or replaced rows, and those cannot be brought back",
        first.source_files.join(", "),
        attempt.load_id
    );
    let hint = format!(
        "send the right rows as a later file, or with {}; or load just the right files with {}",
        Opt::Restated.with("append"),
        Opt::Mode.with("replace")
    );
    Err(Error::new(ErrorCode::CannotRestore, cause).in_file(&target.shown).with_hint(hint))
}

/// Rows are found by their load and their source's name. One replay can hold the rejects of several sources of one name,
/// such as data frames.
fn check_names(ledger: &Ledger, entries: &[&LedgerEntry]) -> Result<()> {
    if !entries.iter().any(|entry| entry.is_replay) {
        return Ok(());
    }
    let leaving: HashSet<_> = entries.iter().map(|entry| (&entry.file.path, entry.load_id)).collect();
    let staying = ledger.entries().filter(|entry| !leaving.contains(&(&entry.file.path, entry.load_id)));
    let names: HashSet<_> =
        staying.flat_map(|entry| entry.source_files.iter().map(|name| (entry.load_id, name))).collect();
    for replay in entries.iter().filter(|entry| entry.is_replay) {
        if replay.source_files.iter().any(|name| names.contains(&(replay.load_id, name))) {
            let cause = format!(
                "the rows of {} cannot be parted from others of that name, as load {} replayed their rejects together",
                replay.source_files.join(", "),
                replay.load_id
            );
            let hint = format!("load just the right rows with {}", Opt::Mode.with("replace"));
            return Err(Error::new(ErrorCode::CannotUnload, cause).with_hint(hint));
        }
    }
    Ok(())
}

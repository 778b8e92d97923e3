//! Which loads can be undone in a table whose rows have given way to deletes, snapshots, versions or `replace_by`.

use driftline_core::ledger::{Attempt, LedgerEntry};
use driftline_core::{Error, ErrorCode, Opt, Result};

use super::transaction::Transaction;

/// Nothing says what such a load took out, so it can be undone only if it met no other row.
pub(super) async fn check(target: &Transaction, entries: &[&LedgerEntry]) -> Result<()> {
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

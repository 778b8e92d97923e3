//! Counts a target's rows by the file that they came from, and keeps the ledger's own counts true.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Int64Type, UInt64Type};
use driftline_core::census::Census;
use driftline_core::ledger::{EntryKey, LedgerEntry};
use driftline_core::target::{Commit, LiveFile, Mode, Removal, TableChange, TableState, TargetState};
use driftline_core::{Changes, Column, Result, audit};
use futures::TryStreamExt;
use xxhash_rust::xxh3::xxh3_64;

use super::retired::Retired;
use super::row_groups::RowGroups;
use super::spec::Load;
use super::stored::TableFile;
use super::transaction::Transaction;
use crate::plan::StoredTable;
use crate::request::MissingRows;

/// What a load has found of other programs' writing.
#[derive(Default)]
pub(super) struct Survey {
    /// No entry of the ledger has lost all its rows, and none that left it has any.
    pub is_whole: bool,
    /// The entries whose count was not that of their rows.
    pub recounted: Vec<(EntryKey, u64)>,
    /// Entries that have left the ledger, whose rows have come back and are to be taken out again.
    pub returned: Vec<LedgerEntry>,
}

/// Of a lake, only the files that are `wanted` are read.
pub(super) async fn census_of(
    load: &Load,
    target: &Transaction,
    index: usize,
    wanted: impl Fn(&LiveFile) -> bool,
) -> Result<Census> {
    let state = &target.state().tables[index];
    if !state.has_rows || state.columns.is_none() {
        return Ok(Census::default());
    }
    let Some(mut table) = StoredTable::of(state) else { return target.target.census(index).await };
    table.files.live.retain(wanted);
    census_of_files(load, table).await
}

async fn census_of_files(load: &Load, table: StoredTable) -> Result<Census> {
    let columns: Arc<[Column]> = [audit::LOAD_ID, audit::SOURCE_FILE].map(audit::column).into();
    let mut census = Census::default();
    for file in TableFile::all(&load.request.runtime, table)? {
        let mut batches = match RowGroups::of(&file).await? {
            Some(groups) if let Some(unread) = count_unmixed(&groups, &columns, &mut census) => {
                groups.read_only(&unread, &columns)
            }
            _ => file.read(Arc::clone(&columns)),
        };
        while let Some((_, batch)) = batches.try_next().await? {
            census.observe(batch.column(0), batch.column(1))?;
        }
    }
    Ok(census)
}

/// Counts the row groups whose statistics show that they are all of one file and load. Says which are left to be read.
fn count_unmixed(groups: &RowGroups, columns: &[Column], census: &mut Census) -> Option<Vec<bool>> {
    let loads = groups.only_values(&columns[0])?;
    let files = groups.only_values(&columns[1])?;
    let origins = loads.as_primitive_opt::<Int64Type>()?.iter().zip(files.as_string_opt::<i32>()?);
    let mut is_unread = Vec::new();
    for ((load, file), group) in origins.zip(groups.footer.row_groups()) {
        if let (Some(load), Some(_)) = (load, file) {
            census.add(Some(load.cast_unsigned()), file, group.num_rows());
        }
        is_unread.push(load.is_none() || file.is_none());
    }
    Some(is_unread)
}

/// Plain files keep no count, and give 0.
pub(super) async fn all_rows(load: &Load, target: &Transaction, index: usize) -> Result<u64> {
    let counts = target.state().tables[index].files.as_ref().map(|files| files.statistics().row_counts());
    match counts.filter(|counts| counts.null_count() == 0) {
        Some(counts) => Ok(counts.as_primitive::<UInt64Type>().values().iter().sum()),
        None => Ok(census_of(load, target, index, |_| true).await?.total()),
    }
}

pub(super) async fn rows_of_entries(
    load: &Load,
    target: &Transaction,
    index: usize,
    entries: &[&LedgerEntry],
) -> Result<u64> {
    if entries.is_empty() {
        return Ok(0);
    }
    let retired = Retired::new(entries);
    let census = census_of(load, target, index, |file| retired.may_be_in(file)).await?;
    Ok(census.rows_of(entries.iter().copied()).unsigned_abs())
}

/// Of the names of a lake's live files, in any order. `None` for another target.
pub(super) fn files_hash(state: &TargetState) -> Option<u64> {
    let of_table = |sum: u64, table: &TableState| Some(sum.wrapping_add(hash_of(&table.files.as_ref()?.live)));
    state.tables.iter().try_fold(0, of_table)
}

fn hash_of<'a>(files: impl IntoIterator<Item = &'a LiveFile>) -> u64 {
    let hash = |file: &LiveFile| xxh3_64(file.path.filename().unwrap_or_default().as_bytes());
    files.into_iter().map(hash).fold(0, u64::wrapping_add)
}

/// Whether there is no table yet, or a lake has just the files with which the last commit left it whole.
pub(crate) fn is_as_left(state: &TargetState) -> bool {
    let is_new = state.tables.iter().all(|table| table.columns.is_none()) && state.ledger.entries().next().is_none();
    is_new || files_hash(state).is_some_and(|hash| state.ledger.settings.files_hash == Some(hash))
}

/// Adds to a commit what the next load needs to tell another program's work from its own.
pub(super) async fn account(load: &Load, target: &Transaction, survey: &Survey, commit: &mut Commit) -> Result<()> {
    let state = target.state();
    let Commit { tables, attempt } = commit;
    if let Some(answer) = load.options.missing_rows {
        attempt.settings.accepts_missing_rows = answer == MissingRows::Accept;
    }
    attempt.purged.clone_from(&survey.returned);
    attempt.recounted.clone_from(&survey.recounted);
    attempt.settings.files_hash = None;

    let mut changed = Vec::new();
    for (index, change) in tables.iter().enumerate() {
        let Some(files) = target.session.written_files(index, &change.columns, &change.written.data)? else {
            return Ok(());
        };
        let written = StoredTable { columns: change.columns.clone(), files };
        changed.push((written, removed_by(change, &state.tables[index])));
    }
    // A copy's mirror has compared all rows with its source, if the table was not as it was left.
    if survey.is_whole || attempt.fresh_ledger || is_as_left(state) || (load.is_mirror && load.owns_target) {
        let stored = state.tables.iter().flat_map(|table| &table.files).flat_map(|files| &files.live);
        let written = changed.iter().flat_map(|(written, _)| &written.files.live);
        let removed = changed.iter().flat_map(|(_, removed)| removed).flat_map(|table| &table.files.live);
        attempt.settings.files_hash = Some(hash_of(stored.chain(written)).wrapping_sub(hash_of(removed)));
    }

    let Changes { updated, superseded, removed, .. } = attempt.report.changes;
    let has_losers = load.mode() == Mode::Merge && updated + superseded + removed > 0;
    let has_losers = has_losers && !tables.iter().any(|change| change.is_counted);
    let is_audited = tables.iter().all(|change| change.columns.iter().any(|it| it.name == audit::SOURCE_FILE));
    if is_audited && (has_losers || tables.iter().any(|change| change.restored > 0)) {
        attempt.loaded.iter_mut().for_each(|entry| entry.standing_rows = Some(0));
        moves(load, changed).await?.apply_to(attempt, &state.ledger);
    }
    Ok(())
}

fn removed_by(change: &TableChange, state: &TableState) -> Option<StoredTable> {
    let mut table = StoredTable::of(state)?;
    if let Removal::Files(paths) = &change.removed {
        let paths: HashSet<_> = paths.iter().collect();
        table.files.live.retain(|file| paths.contains(&file.path));
    }
    Some(table)
}

/// The rows of the files that are written, less those of the files that are removed.
async fn moves(load: &Load, changed: Vec<(StoredTable, Option<StoredTable>)>) -> Result<Census> {
    let mut moves = Census::default();
    for (written, removed) in changed {
        moves.include(&census_of_files(load, written).await?);
        if let Some(removed) = removed {
            moves.exclude(&census_of_files(load, removed).await?);
        }
    }
    Ok(moves)
}

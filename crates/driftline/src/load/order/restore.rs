//! The rows that come back when a merged file's are taken out: for each of their keys, the winner among all standing files.

use std::collections::HashSet;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use driftline_core::ledger::{Attempt, LedgerEntry};
use driftline_core::{Changes, Error, ErrorCode, Opt, Result, Status, arrow_schema, audit};

use super::MergedTable;
use super::earlier::{Candidates, History, read_versions};
use super::leaders::{Leaders, Rows};
use super::ranks::{Owner, Ranks};
use super::reread::read_files;
use crate::load::places::sort_key_of;
use crate::plan::{Encoded, MergeColumns, RowHash};

/// Whole rows of the table, each with the audit columns that it had.
pub(in crate::load) struct Restored {
    pub rows: RecordBatch,
    /// The positions of the columns that none of their files has.
    pub lacking: Vec<usize>,
    pub(super) keys: Vec<Encoded>,
}

impl Restored {
    pub(super) fn without(self, taken: &HashSet<Encoded>) -> Result<Self> {
        let stays: BooleanArray = self.keys.iter().map(|key| Some(!taken.contains(key))).collect();
        Ok(Self { rows: filter_record_batch(&self.rows, &stays)?, keys: Vec::new(), ..self })
    }
}

pub(super) async fn rows_to_restore(
    table: &MergedTable<'_>,
    columns: &MergeColumns,
    ranks: &Ranks<'_>,
) -> Result<Option<Restored>> {
    if table.retired.iter().all(|entry| entry.rows_read == 0) {
        return Ok(None);
    }
    let mut attempts = table.target.target.history().await?;
    attempts.retain(|attempt| {
        !matches!(attempt.report.status, Status::Refused | Status::Failed) || !attempt.loaded.is_empty()
    });
    let history = History::new(attempts);
    let first = table.retired.iter().filter_map(|entry| history.position(entry.load_id)).min().unwrap_or(0);
    let met_no_row =
        |attempt: &Attempt| attempt.report.changes.inserted == attempt.report.rows.loaded && retired_nothing(attempt);
    if history.attempts[first..].iter().all(met_no_row) || !may_be_merged(table, &history).await? {
        return Ok(None);
    }

    let (keys, ranks_with_rows) = orphaned_keys(table, columns, ranks).await?;
    for rank in ranks_with_rows {
        if let Owner::Entry(entry, _) = ranks.owner(rank) {
            check_inherited_nothing(table, entry, &history)?;
        }
    }
    if keys.is_empty() {
        return Ok(None);
    }
    let mut candidates = Candidates::new(&keys, columns, ranks, table.columns.len());
    let unread = read_versions(table, &history, &mut candidates).await?;
    read_files(table, &history, &unread, &mut candidates).await?;
    let is_given = candidates.given_by_any();
    let leaders = candidates.decide();
    let keys = leaders.keys();
    if keys.is_empty() {
        return Ok(None);
    }
    let lacking = (0..is_given.len()).filter(|place| !is_given[*place]).collect();
    Ok(Some(Restored { rows: whole_rows(table, &leaders, &keys)?, lacking, keys }))
}

fn retired_nothing(attempt: &Attempt) -> bool {
    attempt.unloaded.is_empty() && attempt.restated.is_empty()
}

/// A ledger of the first release says neither how a table was loaded nor what changed. Only missing rows then show a merge.
async fn may_be_merged(table: &MergedTable<'_>, history: &History) -> Result<bool> {
    if !table.target.state().ledger.settings.merge_keys.is_empty() {
        return Ok(true);
    }
    let reports = || history.attempts.iter().map(|attempt| &attempt.report);
    if !reports().any(|report| report.rows.loaded > 0 && report.changes == Changes::default()) {
        return Ok(false);
    }
    let mut stored = 0;
    let count = |rows: &Rows| {
        stored += rows.batch.num_rows() as u64;
        Ok(())
    };
    table.read_stored(&[], count).await?;
    Ok(stored < reports().map(|report| report.rows.loaded).sum())
}

/// The keys that have only retired rows, and the ranks of the sources that have other rows.
async fn orphaned_keys(
    table: &MergedTable<'_>,
    columns: &MergeColumns,
    ranks: &Ranks<'_>,
) -> Result<(HashSet<Encoded>, HashSet<u32>)> {
    let places = Leaders::new(Vec::new()).places_with(columns);
    let mut keys = HashSet::new();
    let mut ranks_with_rows = HashSet::new();
    let find = |rows: &Rows| {
        let encoded = rows.keys(columns)?;
        for (row, origin) in rows.origins(ranks).into_iter().enumerate() {
            match origin {
                Some((rank, _)) => ranks_with_rows.insert(rank),
                None => keys.insert(Encoded::from(encoded.key(row))),
            };
        }
        Ok(())
    };
    table.read_stored(&places, find).await?;
    // Appends may have stored a key more than once.
    let forget_standing = |rows: &Rows| {
        let encoded = rows.keys(columns)?;
        for (row, _) in rows.origins(ranks).into_iter().enumerate().filter(|(_, origin)| origin.is_some()) {
            keys.remove(encoded.key(row));
        }
        Ok(())
    };
    if table.target.state().ledger.entries().any(|entry| entry.shape.is_none()) {
        table.read_stored(&places, forget_standing).await?;
    }
    Ok((keys, ranks_with_rows))
}

/// A later file that lacks a column may have kept a retired file's value in it.
fn check_inherited_nothing(table: &MergedTable, later: &LedgerEntry, history: &History) -> Result<()> {
    let Some((shape, position)) = table.shape_of(later).zip(history.position(later.load_id)) else { return Ok(()) };
    let since = &history.attempts[position..];
    if since[0].report.changes.inserted == since[0].report.rows.loaded && since.iter().all(retired_nothing) {
        return Ok(());
    }
    let is_earlier = |retired: &&&LedgerEntry| sort_key_of(table.load, retired) <= sort_key_of(table.load, later);
    for retired in table.retired.iter().filter(is_earlier) {
        let may_be_kept = |name: &&String| match table.shape_of(retired) {
            // Its rows may have kept another file's from winning, and so from handing on their values.
            Some(_) if table.load.order_column().is_some() => table.was_ever_sent(name),
            Some(given) => given.contains(name),
            None => !audit::is_audit(name),
        };
        let mut lacking = table.columns.iter().map(|column| &column.name).filter(|name| !shape.contains(name));
        if let Some(column) = lacking.find(may_be_kept) {
            let cause = format!(
                "{} lacks the column `{column}`, and what it kept there may depend on {}",
                later.source_files.join(", "),
                retired.source_files.join(", ")
            );
            let hint =
                format!("take the later file out first, or load the right files with {}", Opt::Mode.with("recreate"));
            return Err(Error::new(ErrorCode::CannotRestore, cause).with_column(column).with_hint(hint));
        }
    }
    Ok(())
}

fn whole_rows(table: &MergedTable, leaders: &Leaders, keys: &[Encoded]) -> Result<RecordBatch> {
    let mut arrays: Vec<ArrayRef> =
        (0..table.columns.len()).map(|place| leaders.values_of(keys, place)).collect::<Result<_>>()?;
    if let Some(hash) = table.columns.iter().position(|column| column.name == audit::ROW_HASH) {
        let named = table.columns.iter().map(|column| column.name.as_str()).zip(&arrays);
        arrays[hash] = RowHash::of_columns(keys.len(), named.filter(|(name, _)| !audit::is_audit(name)))?;
    }
    Ok(RecordBatch::try_new(arrow_schema(&table.columns), arrays)?)
}

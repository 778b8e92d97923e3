//! Finds the rows that standing files once gave to some keys, in the table's earlier versions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use driftline_core::ledger::{Attempt, LedgerEntry};
use driftline_core::{Result, audit};
use futures::TryStreamExt;

use super::MergedTable;
use super::leaders::{Cell, Leaders, Rows};
use super::ranks::{Owner, Ranks};
use crate::load::stored::rows_of;
use crate::plan::{Encoded, MergeColumns, StoredTable};

/// The commits since the table was last replaced, oldest first.
pub(super) struct History {
    pub attempts: Vec<Attempt>,
    positions: HashMap<u64, usize>,
}

impl History {
    pub(super) fn new(mut attempts: Vec<Attempt>) -> Self {
        attempts.drain(..attempts.iter().rposition(|attempt| attempt.fresh_ledger).unwrap_or(0));
        Self { positions: attempts.iter().map(|attempt| attempt.load_id).zip(0..).collect(), attempts }
    }

    pub(super) fn position(&self, load_id: u64) -> Option<usize> {
        self.positions.get(&load_id).copied()
    }
}

struct Candidate {
    origin: (u32, i64),
    key: Encoded,
    order: Encoded,
    cell: Cell,
    is_given: Arc<[bool]>,
}

/// Rows of the wanted keys, in any order.
pub(super) struct Candidates<'a> {
    keys: &'a HashSet<Encoded>,
    columns: &'a MergeColumns,
    ranks: &'a Ranks<'a>,
    width: usize,
    leaders: Leaders,
    rows: Vec<Candidate>,
}

impl<'a> Candidates<'a> {
    /// `width` is the number of the table's columns.
    pub(super) fn new(keys: &'a HashSet<Encoded>, columns: &'a MergeColumns, ranks: &'a Ranks, width: usize) -> Self {
        Self { keys, columns, ranks, width, leaders: Leaders::new((0..width).collect()), rows: Vec::new() }
    }

    /// For whole rows of the table. `given_by` says, for a row's rank and line, which columns it gives if it is wanted.
    pub(super) fn add(
        &mut self,
        batch: &RecordBatch,
        given_by: impl Fn(Owner, i64) -> Option<Arc<[bool]>>,
    ) -> Result<()> {
        let rows = Rows::of_table(batch);
        let keys = rows.keys(self.columns)?;
        let mut picked = Vec::new();
        let mut found = Vec::new();
        for (row, origin) in rows.origins(self.ranks).into_iter().enumerate() {
            let Some(origin) = origin.filter(|_| self.keys.contains(keys.key(row))) else { continue };
            if let Some(is_given) = given_by(self.ranks.owner(origin.0), origin.1) {
                picked.push(row);
                found.push((origin, is_given));
            }
        }
        if picked.is_empty() {
            return Ok(());
        }
        let kept = self.leaders.keep(&rows, &picked)?;
        for (at, (row, (origin, is_given))) in picked.into_iter().zip(found).enumerate() {
            self.rows.push(Candidate {
                origin,
                key: keys.key(row).into(),
                order: keys.order(row).into(),
                cell: (kept, at),
                is_given,
            });
        }
        Ok(())
    }

    pub(super) fn given_by_any(&self) -> Vec<bool> {
        (0..self.width).map(|place| self.rows.iter().any(|row| row.is_given[place])).collect()
    }

    /// Takes the rows one at a time, as a load of all their files would.
    pub(super) fn decide(mut self) -> Leaders {
        self.rows.sort_by_key(|row| row.origin);
        for row in &self.rows {
            self.leaders.offer(&row.key, &row.order, row.origin, row.cell, &row.is_given);
        }
        self.leaders
    }
}

/// Gives the standing entries whose rows the versions do not have in full.
pub(super) async fn read_versions<'t>(
    table: &'t MergedTable<'_>,
    history: &History,
    candidates: &mut Candidates<'_>,
) -> Result<Vec<&'t LedgerEntry>> {
    let mut by_position: BTreeMap<Option<usize>, Vec<&LedgerEntry>> = BTreeMap::new();
    for entry in table.standing_entries() {
        by_position.entry(history.position(entry.load_id)).or_default().push(entry);
    }
    let standing: HashSet<_> = table.standing_entries().map(LedgerEntry::key).collect();
    let has_gone =
        |attempt: &Attempt| attempt.loaded.iter().any(|entry| entry.rows_read > 0 && !standing.contains(&entry.key()));
    let first_gone = history.attempts.iter().position(has_gone).unwrap_or(0);
    // A migration changes rows in ways that the versions before it know nothing of.
    let is_migration =
        |attempt: &Attempt| attempt.loaded.is_empty() && attempt.unloaded.is_empty() && !attempt.fresh_ledger;
    let first_usable = history.attempts.iter().rposition(is_migration).unwrap_or(0);

    // The version before the first file that has gone has the winners among all that came before.
    let whole: Arc<[bool]> = vec![true; table.columns.len()].into();
    if let Some(base) = first_gone.checked_sub(1).filter(|base| *base >= first_usable)
        && read_version(table, history.attempts[base].load_id, None, candidates, |_, _| Some(Arc::clone(&whole))).await
    {
        by_position = by_position.split_off(&Some(first_gone));
    }
    let shapes = &table.target.state().ledger.settings.shapes;
    let mut unread = Vec::new();
    for (position, entries) in by_position {
        let attempt = position.filter(|position| *position >= first_usable).map(|position| &history.attempts[position]);
        // A row that lost was never stored.
        let stored_all =
            |it: &&Attempt| it.report.changes.inserted + it.report.changes.updated == it.report.rows.loaded;
        // The members of an archive may differ in their columns, which the ledger does not say of each.
        let has_one_shape = |entry: &LedgerEntry| entry.source_files.len() == 1 || shapes.len() <= 1;
        let has_own_values = entries.iter().all(|entry| has_one_shape(entry) && !may_derive_from_kept(table, entry));
        let is_read = match attempt.filter(stored_all).filter(|_| has_own_values) {
            Some(attempt) => {
                let given_by = |owner: Owner, _| match owner {
                    Owner::Entry(entry, _) => Some(given_columns(table, entry)),
                    _ => None,
                };
                read_version(table, attempt.load_id, Some(attempt.load_id), candidates, given_by).await
            }
            None => false,
        };
        if !is_read {
            unread.extend(entries);
        }
    }
    Ok(unread)
}

fn given_columns(table: &MergedTable, entry: &LedgerEntry) -> Arc<[bool]> {
    let shape = table.shape_of(entry);
    let order = table.load.order_column().map(driftline_core::names::normalize);
    let is_given = |name: &String| {
        audit::is_audit(name) || order.as_ref() == Some(name) || shape.is_none_or(|it| it.contains(name))
    };
    table.columns.iter().map(|column| is_given(&column.name)).collect()
}

/// Whether its derived values may depend on what other files gave.
pub(super) fn may_derive_from_kept(table: &MergedTable, entry: &LedgerEntry) -> bool {
    let derives = table.load.request.tables().into_iter().flatten().any(|contract| !contract.derived.is_empty());
    let shapes = &table.target.state().ledger.settings.shapes;
    derives && table.shape_of(entry).is_some_and(|own| shapes.iter().flatten().any(|name| !own.contains(name)))
}

/// Says whether it could be read: a target may keep no versions, and a vacuum removes them. With `only_load`, it takes
/// the rows of that load alone. Rows that it took before a failure are true all the same.
async fn read_version(
    table: &MergedTable<'_>,
    load_id: u64,
    only_load: Option<u64>,
    candidates: &mut Candidates<'_>,
    given_by: impl Fn(Owner, i64) -> Option<Arc<[bool]>> + Send + Sync,
) -> bool {
    let reading = async {
        let Some(mut version) = StoredTable::of(&table.target.target.as_of(load_id).await?) else { return Ok(false) };
        if let Some(load) = only_load {
            version
                .files
                .live
                .retain(|file| file.load_ids.is_none_or(|(least, greatest)| (least..=greatest).contains(&load)));
        }
        let mut batches = rows_of(&table.load.request.runtime, version, &table.columns)?;
        while let Some(mut batch) = batches.try_next().await? {
            if let Some((load, loads)) = only_load.zip(batch.column_by_name(audit::LOAD_ID)) {
                let is_own =
                    arrow::compute::kernels::cmp::eq(loads, &arrow::array::Int64Array::new_scalar(load.cast_signed()))?;
                batch = arrow::compute::filter_record_batch(&batch, &is_own)?;
            }
            candidates.add(&batch, &given_by)?;
        }
        Result::Ok(true)
    };
    let read: Result<bool> = reading.await;
    read.inspect_err(|error| tracing::debug!(load_id, code = %error.code(), "no earlier version")).unwrap_or(false)
}

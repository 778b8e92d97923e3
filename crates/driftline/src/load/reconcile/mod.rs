//! For a load by which rows may leave the table: decides what becomes of each stored row, for any kind of target.
//!
//! The load's rows have been held back. They are sorted by key together with the stored rows that they concern, and
//! `latest` or `history` decides each key. The target then gets the rows to write and the keys to delete. Two cases need
//! no stored values: `groups` is `replace_by`, and `logged` the keys of a change log.

mod events;
mod gather;
mod groups;
mod guard;
mod history;
mod latest;
mod logged;
mod outcome;
mod steps;
mod table;
mod tombstones;

use std::collections::HashMap;

use driftline_core::census::Census;
use driftline_core::ledger::{LedgerEntry, Tombstones};
use driftline_core::target::{DataFile, DeletedRows, Run, TableChange};
use driftline_core::{Changes, Column, Result};
use driftline_db::Rows;

use self::events::{Kind, Row};
use self::outcome::{KeyList, Outcome};
use self::table::Table;
use super::round::Round;
use super::spec::Load;
use super::stage::Staged;
use super::transaction::Transaction;
use crate::input::Input;

/// What the target is to do.
pub(crate) struct Reconciled {
    /// The rows to write, as its sink has them.
    data: Vec<DataFile>,
    /// The positions of the columns in which those have no values of their own, and whether a stored row keeps its own.
    lacking: Vec<usize>,
    keeps_lacking: bool,
    /// The positions of the columns that the two lists have.
    pub key: Vec<usize>,
    pub gone: KeyList,
    /// Each has one written row, which takes the place of any stored one.
    pub replaced: KeyList,
    pub changes: Changes,
    /// The rows that a mirror read, and found to be as they are stored.
    pub unchanged: u64,
    /// How the rows that stand differ from those before. `None` if no stored row was looked at.
    pub moves: Option<Census>,
    /// By the path of a part.
    pub tombstones: HashMap<String, Tombstones>,
}

/// `None` for a load that needs none of this.
pub(super) async fn reconcile(
    load: &Load,
    input: &dyn Input,
    target: &Transaction,
    round: &Round<'_>,
    staged: &Staged,
    retired: &[&LedgerEntry],
) -> Result<Option<Reconciled>> {
    let Some((staged, held)) = staged.tables.first().and_then(|table| Some((table, table.held.as_ref()?))) else {
        return Ok(None);
    };
    let merged = super::order::MergedTable { load, target, index: 0, columns: staged.columns(), retired };
    let mut table = Table::new(&merged, round, staged, held, input.is_kept_as_rejects())?;
    let mut outcome = Outcome::new(&table)?;
    let needs_stored = load.keeps_old_rows()
        || staged.plan.rules.deletes.is_some()
        || load.options.dry_run
        || load.options.deletes.is_none();
    if !load.options.replace_by.is_empty() {
        groups::replace(&mut table, &mut outcome).await?;
    } else if let (Rows::Logged(changes), false) = (table.covered(), needs_stored) {
        logged::pass_on(&table, changes, &mut outcome).await?;
        return Ok(Some(Reconciled { moves: None, ..outcome.finish(&table).await? }));
    } else {
        decide_keys(&mut table, &mut outcome).await?;
        guard::check(&table, &outcome)?;
    }
    outcome.finish(&table).await.map(Some)
}

async fn decide_keys(table: &mut Table<'_>, outcome: &mut Outcome) -> Result<()> {
    let mut keys = gather::sorted_events(table).await?;
    let decide = if table.load().options.history { history::decide } else { latest::decide };
    while let Some(records) = keys.next_key()? {
        let rows: Vec<Row> = records.iter().map(|record| Row::parse(record)).collect();
        let (stored, new) = rows.split_at(rows.partition_point(|row| row.kind == Kind::Stored));
        decide(table, stored, new, outcome)?;
        outcome.flush_if_full().await?;
    }
    Ok(())
}

impl Reconciled {
    pub(super) fn is_counted(&self) -> bool {
        self.moves.is_some()
    }

    /// A lake's stored rows are taken out as its files are revised.
    pub(super) async fn apply_to(&self, load: &Load, target: &Transaction, change: &mut TableChange) -> Result<()> {
        let rows = self.data.iter().map(|file| file.rows).sum();
        let lacking = if self.keeps_lacking { self.lacking.clone() } else { Vec::new() };
        change.written.data.clone_from(&self.data);
        change.runs = Vec::from_iter((rows > 0).then_some(Run { rows, lacking }));
        change.is_decided = true;
        change.is_counted = self.is_counted();
        for place in self.lacking.iter().filter(|_| !self.keeps_lacking) {
            change.columns[*place].nullable = true;
        }
        if target.state().tables[0].files.is_some() || self.gone.count == 0 {
            return Ok(());
        }
        let columns: Vec<Column> = self.key.iter().map(|place| change.columns[*place].clone()).collect();
        let options = load.request.runtime.write_options(columns.len(), load.options.compression);
        let mut writer = target.session.sink(0, &columns, options)?.writer();
        for batch in self.gone.batches()? {
            writer.write(&batch?).await?;
        }
        let columns = self.key.iter().copied().zip(self.gone.has_nulls.iter().copied()).collect();
        change.deleted = Some(DeletedRows { columns, data: writer.finish().await?.data });
        Ok(())
    }
}

//! `migrate`: one commit that makes the stored rows fit other columns, and keeps the ledger.
//!
//! `groups` says which stored columns become which, `columns` and `design` make a `table` of that, `rows` turns the
//! stored rows into its rows, and `memory` renames what the target remembers.

mod cast;
mod columns;
mod design;
mod groups;
mod memory;
mod needed;
mod origin;
mod rescued;
mod rows;
mod table;
mod write;

use std::sync::Arc;

use driftline_core::ledger::{Attempt, ColumnChange, TableSettings};
use driftline_core::target::{Commit, CommitOutcome, Target, TargetState};
use driftline_core::{Column, Error, ErrorCode, MigrationKind, Opt, Result, Status, audit};

use self::design::Designer;
use self::groups::{find, not_found};
pub(super) use self::needed::refuse_what_needs_migration;
use self::table::TableMigration;
use self::write::Rewriter;
use super::report::Reporter;
use super::spec::Load;
use super::transaction::{Transaction, own_columns};
use crate::request::MigrateOptions;

/// What is to become of a target's tables, as they were seen.
pub(crate) struct Migration {
    before: TargetState,
    tables: Vec<Arc<TableMigration>>,
}

impl Migration {
    /// Also gives the target to commit it to. `sections` are those that `seen` was opened with.
    pub(crate) async fn design(
        load: &Load,
        options: &MigrateOptions,
        seen: &Transaction,
        sections: &[String],
    ) -> Result<(Self, Box<dyn Target>)> {
        let before = seen.state().clone();
        // A kind of target that cannot be migrated says so before any row is read.
        seen.target.for_migration(&before, &[])?;
        if before.tables.iter().any(|table| table.columns.is_none()) {
            let error = Error::new(ErrorCode::NotFound, "there is no table to migrate");
            return Err(error.with_hint("a load makes one, and gives it any new section"));
        }
        let has_loads = before.ledger.entries().next().is_some();
        let history = if has_loads { seen.target.history().await? } else { Vec::new() };
        check_names(options, &before, &history)?;

        let contracts = load.request.tables();
        let mut tables = Vec::new();
        for (index, state) in before.tables.iter().enumerate() {
            let section = sections.get(index).map(String::as_str);
            let contract = contracts.get(index).copied().flatten();
            let designer = Designer { load, options, target: seen, history: &history, index, section, contract };
            let mut table = designer.design().await?;
            memory::keep_key(
                &before.ledger.settings,
                &own_columns(state, &before.ledger.settings),
                contract,
                &mut table,
            )?;
            tables.push(Arc::new(table));
        }
        let names: Vec<_> = tables.iter().map(|table| table.names()).collect();
        let target = seen.target.for_migration(&before, &names)?;
        Ok((Self { before, tables }, target))
    }

    /// After a conflict it must be designed again.
    pub(crate) async fn run(
        &self,
        load: &Load,
        target: &mut Transaction,
        reporter: &mut Reporter,
    ) -> Result<CommitOutcome> {
        let now = target.state();
        if !now.tables.iter().map(|table| &table.columns).eq(self.before.tables.iter().map(|table| &table.columns))
            || now.ledger.settings != self.before.ledger.settings
        {
            return Ok(CommitOutcome::Conflict);
        }
        let mut done = reporter.clone();
        let mut changes = Vec::new();
        for (index, table) in self.tables.iter().enumerate() {
            let rewriter = Rewriter { load, index, table };
            let (change, steps) = load.request.runtime.unless_cancelled(rewriter.change(target)).await?;
            changes.push(change);
            done.report.migration.extend(steps);
        }

        let ledger = &target.state().ledger;
        let mut read = load.request.options.read.or(&ledger.read);
        let aliases = memory::aliases(read.alias.as_deref().unwrap_or_default(), &self.tables);
        read.alias = Some(aliases).filter(|aliases| !aliases.is_empty());
        let settings = memory::settings(ledger.settings.clone(), load.request.contract.as_deref(), &self.tables);
        if done.report.migration.is_empty()
            && !self.tables.iter().any(|table| table.changes_marks())
            && settings == ledger.settings
        {
            return Ok(CommitOutcome::Committed);
        }

        done.report.statements = target.target.statements(target.state(), &changes).await?;
        target.claim_load_id().await?;
        done.report.status = if load.options.dry_run { Status::Passed } else { Status::Migrated };
        done.report.load_id = target.load_id();
        done.conclude(None);
        let settings = TableSettings { replaced_under: None, ..settings };
        let attempt =
            Attempt { read, settings, columns: self.column_changes(), ..target.attempt(load, done.report.clone()) };
        let outcome = target.commit(load, &Commit { tables: changes, attempt }).await?;
        if outcome == CommitOutcome::Committed {
            *reporter = done;
        }
        Ok(outcome)
    }

    /// The columns that the tables lacked, or had in another type.
    fn column_changes(&self) -> Vec<ColumnChange> {
        let mut changes = Vec::new();
        for table in &self.tables {
            for new in &table.columns {
                let is_same = |old: &Column| old.name == new.column.name && old.ty == new.column.ty;
                if !new.sources.iter().any(|(place, _)| is_same(&table.stored[*place])) {
                    changes.push(ColumnChange::new(table.section.as_deref(), &new.column, None));
                }
            }
        }
        changes
    }
}

/// Refuses a name that is no column, unless an earlier migration is why.
fn check_names(options: &MigrateOptions, state: &TargetState, history: &[Attempt]) -> Result<()> {
    let stored: Vec<Column> =
        state.tables.iter().flat_map(|table| own_columns(table, &state.ledger.settings)).collect();
    let headers = options.alias.iter().map(|alias| &alias.header);
    if let Some(name) = options.drop.iter().chain(headers).find(|name| audit::is_audit(name)) {
        let error =
            Error::new(ErrorCode::InvalidOption, format!("`{name}` is an audit column, which a migration keeps"));
        return Err(error.with_column(name).with_hint("leave it out"));
    }
    let steps = || history.iter().flat_map(|attempt| &attempt.report.migration);
    for name in options.drop.iter().filter(|name| find(&stored, name).is_none()) {
        if !steps().any(|step| step.kind == MigrationKind::Dropped && step.column == *name) {
            return Err(not_found(name, Opt::Drop, stored.iter()));
        }
    }
    for alias in options.alias.iter().filter(|alias| find(&stored, &alias.header).is_none()) {
        let is_remembered = state.ledger.read.alias.iter().flatten().any(|known| known.is_for(&alias.header));
        let is_link = options.alias.iter().any(|other| alias.is_for(&other.column));
        let is_done = is_remembered && find(&stored, &alias.column).is_some();
        if !is_link && !is_done {
            return Err(not_found(&alias.header, Opt::Alias, stored.iter()));
        }
    }
    Ok(())
}

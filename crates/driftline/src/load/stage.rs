//! Step 2: has the parts judged, and writes their rows where no reader sees them yet.
//!
//! The rows are first written under types guessed from a sample, so that each value is parsed once and not twice. A guess
//! decides nothing: decoding gathers the evidence of every value, and the rows are kept only if the judgement of all that
//! would write the very same.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::ledger::TableSettings;
use driftline_core::source::{ReadPlan, Reading};
use driftline_core::target::{Mode, TableState};
use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type, audit, command};
use driftline_warehouse::Spool;

use super::arrivals::Arrivals;
use super::holding::{self, Holding};
use super::order::{self, MergedTable, Restored};
use super::retired::Retired;
use super::round::{Round, Selection};
use super::spec::Load;
use super::transaction::{Transaction, audit_names, has_column, own_columns};
use super::{derivations, settings, unique, widening};
use crate::input::Part;
use crate::input::database::position_of;
use crate::inspect::{Inspection, Inspector, JudgedSource, JudgedTable, Pass};
use crate::plan::{Receipt, StoredTable, TablePlan, compile_all, load_plan, write_table};

/// Rows that have been written, but not committed.
pub(super) struct Staged {
    pub tables: Vec<StagedTable>,
    parts: Vec<Arc<dyn Part>>,
}

pub(super) struct StagedTable {
    pub plan: TablePlan,
    pub audit_columns: Vec<&'static str>,
    /// If the engine merges into it.
    pub arrivals: Option<Arrivals>,
    pub receipt: Receipt,
    /// The rows that come back in place of retired ones.
    pub restored: Option<Restored>,
    /// Where the rows are, if they are to be reconciled before the target gets any.
    pub held: Option<Spool>,
}

/// `None` if there is nothing to write, and no table to empty.
pub(super) async fn stage(
    load: &Load,
    target: &mut Transaction,
    round: &mut Round<'_>,
    mut earlier: Option<Staged>,
) -> Result<Option<Staged>> {
    let Round { inspector, inspection, selection, .. } = round;
    if selection.leaves_table {
        return Ok(None);
    }
    // Which rows are unique depends on what is stored, and to find that out twice costs more than a guess saves.
    let has_unique = unique::is_asked(load);
    earlier = earlier.filter(|_| !has_unique);
    let guessed = if has_unique { None } else { write_guess(load, target, inspector, inspection, selection).await };
    inspector.profile(Pass::Rest, inspection).await?;
    let tables = loop {
        let plans = judge(load, target, inspector, inspection).await?;
        let state = target.state();
        let has_table = state.tables.iter().any(|table| table.columns.is_some() || table.has_rows);
        let empties_table = load.replaces(state) && has_table && inspection.findings.refused == 0;
        if (inspection.parts.is_empty() || has_no_column(&plans)) && !empties_table {
            return Ok(None);
        }
        let mut tables = prepare(load, target, inspection, selection, plans).await?;
        if load.is_reconciled(state) || decide_merges(load, target, inspection, selection, &mut tables).await? {
            break tables;
        }
    };
    if let Some(guessed) = guessed {
        // Even the metadata is written with the rows.
        let is_right =
            guessed.tables.iter().zip(&tables).all(|(guessed, judged)| guessed.plan.columns == judged.plan.columns);
        earlier = is_right.then_some(guessed);
    }
    write(load, target, inspection, tables, earlier).await.map(Some)
}

/// Any failure is left for the write under the true types to meet again.
async fn write_guess(
    load: &Load,
    target: &mut Transaction,
    inspector: &Inspector<'_>,
    inspection: &Inspection,
    selection: &Selection,
) -> Option<Staged> {
    let plans = compile(inspector.guess(inspection)?, inspector).ok().filter(|plans| !has_no_column(plans))?;
    let retired = selection.retired(inspection, &target.state().ledger);
    for (index, plan) in plans.iter().enumerate() {
        let merged = MergedTable { load, target, index, columns: Vec::new(), retired: &retired };
        if !load.is_reconciled(target.state())
            && merged.needs_deciding(plan, &order::arrivals(load, inspection, &selection.places, plan))
        {
            return None;
        }
    }
    let tables = prepare(load, target, inspection, selection, plans).await.ok()?;
    write(load, target, inspection, tables, None).await.ok()
}

/// Tells each table's scan of the standing rows that it must know. It is false if parts were refused for their places.
async fn decide_merges(
    load: &Load,
    target: &Transaction,
    inspection: &mut Inspection,
    selection: &Selection,
    tables: &mut [StagedTable],
) -> Result<bool> {
    let retired = selection.retired(inspection, &target.state().ledger);
    let mut faults = Vec::new();
    for (index, table) in tables.iter_mut().enumerate() {
        let arrivals = order::arrivals(load, inspection, &selection.places, &table.plan);
        let merged = MergedTable { load, target, index, columns: table.columns(), retired: &retired };
        let decided = merged.decide(&mut table.plan, &arrivals).await.map_err(|error| error.in_file(&target.shown))?;
        table.restored = decided.restored;
        faults.extend(decided.faults);
    }
    let mut refused = HashSet::new();
    for (part, name, error) in faults {
        if refused.insert(part) {
            inspection.findings.refuse(&name, error)?;
        }
    }
    if refused.is_empty() {
        return Ok(true);
    }
    inspection.take_out(&refused);
    inspection.findings.check().map(|()| false)
}

fn has_no_column(plans: &[TablePlan]) -> bool {
    plans.iter().all(|plan| plan.columns.is_empty())
}

fn compile(judged: Vec<JudgedTable>, inspector: &Inspector) -> Result<Vec<TablePlan>> {
    let mut plans = compile_all(judged)?;
    for (plan, stored) in plans.iter_mut().zip(&inspector.expected.tables) {
        derivations::mark(&mut plan.columns, stored);
    }
    Ok(plans)
}

/// Judges until every stored value is known to survive its column's new type.
async fn judge(
    load: &Load,
    target: &Transaction,
    inspector: &mut Inspector<'_>,
    inspection: &mut Inspection,
) -> Result<Vec<TablePlan>> {
    loop {
        let plans = compile(inspector.judge(inspection)?, inspector)?;
        if inspector.expected.replaces || inspection.parts.is_empty() {
            return Ok(plans);
        }
        let mut is_settled = true;
        for ((state, plan), stored) in target.state().tables.iter().zip(&plans).zip(&mut inspector.expected.tables) {
            let Some(table) = StoredTable::of(state) else { continue };
            let mut lossy = widening::lossy_types(&load.request.runtime, &table, &plan.columns).await?;
            if let Some((column, ty)) = lossy.iter().find(|found| stored.ruled_out.contains(found)) {
                let cause = format!("the column `{column}` has stored values that {ty} cannot hold");
                let error = Error::new(ErrorCode::TargetCannotChange, cause).in_file(&target.shown).with_column(column);
                return Err(error.with_hint(format!(
                    "{} gives it a type that holds them",
                    command(format!("migrate {}", Opt::Contract))
                )));
            }
            is_settled &= lossy.is_empty();
            stored.ruled_out.append(&mut lossy);
        }
        if is_settled {
            return Ok(plans);
        }
    }
}

/// Gives each plan the rules that depend on the target, or on all of its rows.
async fn prepare(
    load: &Load,
    target: &Transaction,
    inspection: &Inspection,
    selection: &Selection,
    plans: Vec<TablePlan>,
) -> Result<Vec<StagedTable>> {
    check_merge(load, target, &plans)?;
    let mut retired = selection.retired(inspection, &target.state().ledger);
    retired.extend(&selection.survey.returned);
    let retired = Retired::new(&retired);
    let mut tables = Vec::new();
    for (index, plan) in plans.into_iter().enumerate() {
        let remembered = &target.state().ledger.settings;
        settings::check_names(load, remembered, &plan).map_err(|error| error.in_file(&target.shown))?;
        let audit_columns =
            [audit_columns(load, &target.state().tables[index], inspection), load.version_columns(remembered)].concat();
        let mut table = StagedTable::new(plan, audit_columns);
        table.plan.rules.of_target = target.target.rules(index, &table.columns())?;
        unique::hold(load, target, index, &mut table.plan, &retired).await?;
        tables.push(table);
    }
    Ok(tables)
}

/// Writes the tables' new rows and rejects, unless `earlier` has the very same.
async fn write(
    load: &Load,
    target: &mut Transaction,
    inspection: &Inspection,
    mut tables: Vec<StagedTable>,
    earlier: Option<Staged>,
) -> Result<Staged> {
    let runtime = &load.request.runtime;
    let parts: Vec<_> = inspection.parts.iter().map(|profiled| Arc::clone(&profiled.part)).collect();
    for (index, table) in tables.iter_mut().enumerate() {
        // A section that has no key is appended to, and a warehouse merges by itself.
        if load.is_reconciled(target.state()) {
            table.held = Some(Spool::default());
        } else if load.mode() == Mode::Merge && table.plan.columns.iter().any(|column| column.key) {
            let files = target.session.written_files(index, &table.columns(), &[])?;
            let is_partitioned = files.map(|files| !files.partition_columns.is_empty());
            table.arrivals = is_partitioned.map(|is| Arrivals::new(&table.plan, &table.audit_columns, is));
        }
    }
    let mut staged = Staged { tables, parts };
    if let Some(earlier) = earlier.filter(|earlier| earlier.serves(&staged, &target.state().tables)) {
        for (table, earlier) in staged.tables.iter_mut().zip(earlier.tables) {
            table.arrivals = earlier.arrivals;
            table.held = earlier.held;
            table.receipt = earlier.receipt;
        }
        return Ok(staged);
    }
    target.claim_load_id().await?;
    for (index, table) in staged.tables.iter_mut().enumerate() {
        let options = runtime.write_options(table.plan.columns.len(), load.options.compression);
        let mut sink = target.session.sink(index, &table.written_columns(), options)?;
        if let Some(rows) = table.held.clone() {
            sink = Arc::new(Holding { rows, rejects: sink });
        }
        let plan = |audit_columns: &[&str]| load_plan(runtime, &table.plan, audit_columns, &target.stamp);
        let plan = match &table.arrivals {
            Some(arrivals) => arrivals.plan(table.plan.columns.len(), &table.audit_columns, plan)?,
            None if table.held.is_some() => plan(&holding::audit_columns(&table.audit_columns))?,
            None => plan(&table.audit_columns)?,
        };
        table.receipt = write_table(runtime, &table.plan, plan, sink, &target.stamp).await?;
        tracing::info!(rows = table.receipt.rows_written, rejects = table.receipt.rejected(), "staged");
    }
    Ok(staged)
}

/// Refuses a merge that has nothing to match or to order rows by.
fn check_merge(load: &Load, target: &Transaction, plans: &[TablePlan]) -> Result<()> {
    if load.mode() != Mode::Merge {
        return Ok(());
    }
    if !plans.iter().flat_map(|plan| &plan.columns).any(|column| column.key) {
        let hint = format!("give a {} in which the key's columns have `key: true`", Opt::Contract);
        return Err(Error::new(ErrorCode::MissingKey, "a merge needs a key to match rows by").with_hint(hint));
    }
    settings::check_key(&target.state().ledger.settings, plans).map_err(|error| error.in_file(&target.shown))?;
    let is_unknown = |name: &&str| plans.iter().all(|plan| position_of(name, &plan.columns).is_none());
    let Some(name) = load.order_column().filter(is_unknown) else { return Ok(()) };
    let error = Error::new(ErrorCode::ColumnNotFound, format!("`merge_order` names `{name}`, which is not a column"))
        .with_column(name)
        .with_hint("name a column whose greatest value marks the row to keep");
    let contract = load.request.contract.as_ref().filter(|contract| contract.merge_order.as_deref() == Some(name));
    Err(error.in_file(contract.map_or(&target.shown, |contract| &contract.origin)))
}

/// A table keeps the audit columns that it was made with, so that they are true of every row.
fn audit_columns(load: &Load, table: &TableState, inspection: &Inspection) -> Vec<&'static str> {
    let has_lines = inspection.parts.iter().all(|profiled| profiled.part.has_lines());
    let is_new = table.columns.is_none() || load.mode() == Mode::Recreate;
    let is_wanted = |name: &&str| match *name {
        audit::ROW_HASH => load.options.row_hash || (!is_new && has_column(table, name)),
        audit::RESCUED => has_rescued(inspection) || (!is_new && has_column(table, name)),
        audit::SOURCE_FILE | audit::SOURCE_ROW if is_new && !has_lines => false,
        _ if is_new => !load.options.no_audit,
        _ => has_column(table, name),
    };
    audit::NAMES.into_iter().filter(is_wanted).collect()
}

/// Only reading a database table shows that it has a value for `_rescued`.
pub(super) fn has_rescued(inspection: &Inspection) -> bool {
    inspection.parts.iter().filter_map(|profiled| profiled.part.database_table()).any(|table| table.tally().has_rescued)
}

impl Staged {
    pub(super) fn without_rows(tables: Vec<StagedTable>) -> Self {
        Self { tables, parts: Vec::new() }
    }

    fn serves(&self, wanted: &Self, states: &[TableState]) -> bool {
        let has_parts = self.parts.len() == wanted.parts.len()
            && self.parts.iter().zip(&wanted.parts).all(|(old, new)| Arc::ptr_eq(old, new));
        has_parts
            && self.tables.iter().zip(&wanted.tables).zip(states).all(|((old, new), state)| old.serves(new, state))
    }
}

impl StagedTable {
    pub(super) fn new(plan: TablePlan, audit_columns: Vec<&'static str>) -> Self {
        Self { plan, audit_columns, arrivals: None, receipt: Receipt::default(), restored: None, held: None }
    }

    /// The table as it is, with no new rows.
    pub(super) fn unchanged(table: &TableState, settings: &TableSettings) -> Self {
        Self::new(TablePlan::of_columns(own_columns(table, settings)), audit_names(table, settings))
    }

    /// The table's, after the commit.
    pub(super) fn columns(&self) -> Vec<Column> {
        self.plan.columns.iter().cloned().chain(self.audit_columns.iter().map(|name| audit::column(name))).collect()
    }

    /// With those that are staged only for a merge.
    pub(super) fn written_columns(&self) -> Vec<Column> {
        self.columns().into_iter().chain(self.arrivals.iter().flat_map(Arrivals::carried)).collect()
    }

    /// Whether writing `wanted` would give these rows again: the same sources read the same way, into columns that are
    /// still of the same types.
    fn serves(&self, wanted: &Self, state: &TableState) -> bool {
        let old = &self.plan;
        let new = &wanted.plan;
        let is_kept = |old: &Column| new.columns.iter().any(|new| shape(new) == shape(old));
        // Only Parquet files are read by name. A warehouse takes the written columns by position.
        let has_columns = old.columns.iter().map(shape).eq(new.columns.iter().map(shape))
            || (state.files.is_some() && old.columns.iter().all(is_kept));
        let is_alike = |(one, other): (&Arc<JudgedSource>, &Arc<JudgedSource>)| {
            one.name() == other.name()
                && is_read_alike(&one.plan, &other.plan)
                && names_of(one, old).eq(names_of(other, new))
        };
        has_columns
            && old.rules.standing.is_empty()
            && new.rules.standing.is_empty()
            && self.held.is_some() == wanted.held.is_some()
            && self.audit_columns == wanted.audit_columns
            && self.arrivals.as_ref().map(Arrivals::layout) == wanted.arrivals.as_ref().map(Arrivals::layout)
            && old.sources.len() == new.sources.len()
            && old.sources.iter().zip(new.sources.iter()).all(is_alike)
    }
}

pub(super) fn shape(column: &Column) -> (&str, &Type) {
    (&column.name, &column.ty)
}

/// What the table calls each of the source's columns.
fn names_of<'a>(source: &'a JudgedSource, table: &'a TablePlan) -> impl Iterator<Item = Option<&'a String>> {
    source.places.iter().map(|place| place.map(|place| &table.columns[place].name))
}

/// A load decodes every column, whether or not it may reject a row.
fn is_read_alike(a: &ReadPlan, b: &ReadPlan) -> bool {
    let is_alike = |pair: (&Option<Reading>, &Option<Reading>)| match pair {
        (Some(a), Some(b)) => a == b || *a == Reading { may_reject: a.may_reject, ..b.clone() },
        (a, b) => a == b,
    };
    a.pad_short_rows == b.pad_short_rows && a.columns.iter().zip(&b.columns).all(is_alike)
}

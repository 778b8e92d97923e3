//! Writes a load's new rows where no reader sees them yet.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use driftline_core::source::{ReadPlan, Reading};
use driftline_core::target::TableState;
use driftline_core::{Column, Result, Type, audit};

use super::Loader;
use super::changes::Arrivals;
use crate::Mode;
use crate::feed::Conformed;
use crate::plan::{Receipt, ScanSource, load_plan, write};

/// Rows that have been written, but not committed.
pub(super) struct Staged {
    pub tables: Vec<Conformed>,
    pub audit_columns: Vec<Vec<&'static str>>,
    /// For each table that is merged into.
    pub arrivals: Vec<Option<Arrivals>>,
    pub receipts: Vec<Receipt>,
}

pub(super) fn has_column(table: &TableState, name: &str) -> bool {
    table.columns.iter().flatten().any(|column| column.name == name)
}

/// Without the audit columns.
pub(super) fn own_columns(table: &TableState) -> Vec<Column> {
    table.columns.iter().flatten().filter(|column| !audit::is_audit(&column.name)).cloned().collect()
}

pub(super) fn with_audit_columns(table: &Conformed, names: &[&str]) -> Vec<Column> {
    table.columns.iter().cloned().chain(names.iter().map(|name| audit::column(name))).collect()
}

impl Loader<'_> {
    /// A table keeps the audit columns that it was made with, so that they are true of every row.
    fn audit_columns(&self, table: &TableState) -> Vec<&'static str> {
        let is_new = table.columns.is_none() || self.options.mode == Mode::Recreate;
        let is_wanted = |name: &&str| match *name {
            audit::ROW_HASH => self.options.row_hash || (!is_new && has_column(table, name)),
            audit::SOURCE_FILE | audit::SOURCE_ROW if is_new && self.reads_table => false,
            _ if is_new => !self.options.no_audit,
            _ => has_column(table, name),
        };
        audit::NAMES.into_iter().filter(is_wanted).collect()
    }

    /// `None` unless the engine merges into the table. A section that has no key is appended to.
    fn arrivals(&self, index: usize, table: &Conformed, audit_columns: &[&str]) -> Result<Option<Arrivals>> {
        if self.options.mode != Mode::Merge || !table.columns.iter().any(|column| column.key) {
            return Ok(None);
        }
        let files = self.session.written_files(index, &with_audit_columns(table, audit_columns), &[])?;
        Ok(files.map(|files| Arrivals::new(table, audit_columns, !files.partition_columns.is_empty())))
    }

    /// Writes the tables' new rows and rejects.
    pub(super) async fn stage(&mut self, mut tables: Vec<Conformed>) -> Result<Staged> {
        let audit_columns: Vec<_> = self.session.state().tables.iter().map(|table| self.audit_columns(table)).collect();
        for (index, table) in tables.iter_mut().enumerate() {
            table.rules.extend(self.opened.rules(index, &with_audit_columns(table, &audit_columns[index]))?);
            table.find_repeats(&self.feed.engine).await?;
        }
        let arrivals = (0..tables.len()).map(|index| self.arrivals(index, &tables[index], &audit_columns[index]));
        let arrivals = arrivals.collect::<Result<Vec<_>>>()?;
        let layout = |arrivals: &Option<Arrivals>| arrivals.as_ref().map(Arrivals::layout);
        if let Some(earlier) = self.staged.take()
            && self.replays.is_none()
            && earlier.audit_columns == audit_columns
            && earlier.arrivals.iter().map(layout).eq(arrivals.iter().map(layout))
            && earlier.serves(&tables, &self.session.state().tables)
        {
            for (old, new) in earlier.tables.iter().zip(&tables) {
                for (old, new) in old.sources.iter().zip(new.sources.iter()) {
                    new.padded.store(old.padded.load(Ordering::Relaxed), Ordering::Relaxed);
                }
            }
            return Ok(Staged { tables, ..earlier });
        }
        self.claim_load_id().await?;
        let (engine, mut receipts) = (&self.feed.engine, Vec::new());
        for (index, (table, audit_columns)) in tables.iter().zip(&audit_columns).enumerate() {
            let mut columns = with_audit_columns(table, audit_columns);
            columns.extend(arrivals[index].iter().flat_map(Arrivals::carried));
            let options = engine.write_options(table.columns.len(), self.options.compression);
            let sink = self.session.sink(index, &columns, options)?;
            let plan = |audit_columns: &[&str]| load_plan(engine, table, audit_columns, &self.stamp);
            let plan = match &arrivals[index] {
                Some(arrivals) => arrivals.plan(table.columns.len(), audit_columns, plan)?,
                None => plan(audit_columns)?,
            };
            receipts.push(write(engine, plan, sink, &self.stamp, Arc::default()).await?);
        }
        Ok(Staged { tables, audit_columns, arrivals, receipts })
    }
}

impl Staged {
    /// Whether writing `tables` would give these rows again: the same files read the same way, into
    /// columns that are still of the same types.
    fn serves(&self, tables: &[Conformed], states: &[TableState]) -> bool {
        self.tables.iter().zip(tables).zip(states).all(|((old, new), state)| {
            let is_kept = |old: &Column| new.columns.iter().any(|new| shape(new) == shape(old));
            // Only Parquet files are read by name. A warehouse takes the written columns by position.
            let has_columns = old.columns.iter().map(shape).eq(new.columns.iter().map(shape))
                || (state.files.is_some() && old.columns.iter().all(is_kept));
            let is_alike = |(one, other): (&Arc<ScanSource>, &Arc<ScanSource>)| {
                one.name() == other.name()
                    && is_read_alike(&one.plan, &other.plan)
                    && names_of(one, old).eq(names_of(other, new))
            };
            has_columns
                && old.sources.len() == new.sources.len()
                && old.sources.iter().zip(new.sources.iter()).all(is_alike)
        })
    }
}

pub(super) fn shape(column: &Column) -> (&str, &Type) {
    (&column.name, &column.ty)
}

/// What the table calls each of the source's columns.
fn names_of<'a>(source: &'a ScanSource, table: &'a Conformed) -> impl Iterator<Item = Option<&'a String>> {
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

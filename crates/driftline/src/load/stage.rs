//! Writes a load's new rows where no reader sees them yet.

use std::sync::Arc;

use driftline_core::target::TableState;
use driftline_core::{Column, Result, audit};

use super::Loader;
use crate::Mode;
use crate::feed::Conformed;
use crate::plan::{Receipt, load_plan, write};

/// Rows that have been written, but not committed.
pub(super) struct Staged {
    pub tables: Vec<Conformed>,
    pub audit_columns: Vec<Vec<&'static str>>,
    pub receipts: Vec<Receipt>,
}

pub(super) fn has_column(table: &TableState, name: &str) -> bool {
    table.columns.iter().flatten().any(|column| column.name == name)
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
            _ if is_new => !self.options.no_audit,
            _ => has_column(table, name),
        };
        audit::NAMES.into_iter().filter(is_wanted).collect()
    }

    /// Writes the tables' new rows and rejects.
    pub(super) async fn stage(&mut self, tables: Vec<Conformed>) -> Result<Staged> {
        let audit_columns: Vec<_> = self.session.state().tables.iter().map(|table| self.audit_columns(table)).collect();
        if let Some(earlier) =
            self.staged.take().filter(|earlier| earlier.audit_columns == audit_columns && earlier.serves(&tables))
        {
            let tables = tables
                .into_iter()
                .zip(earlier.tables)
                .map(|(table, earlier)| Conformed { sources: earlier.sources, ..table });
            return Ok(Staged { tables: tables.collect(), ..earlier });
        }
        self.claim_load_id().await?;
        let (engine, mut receipts) = (&self.feed.engine, Vec::new());
        for (index, (table, audit_columns)) in tables.iter().zip(&audit_columns).enumerate() {
            let sink = self.session.sink(
                index,
                &with_audit_columns(table, audit_columns),
                engine.write_options(table.columns.len(), self.options.compression),
            )?;
            receipts.push(
                write(load_plan(engine, table, audit_columns, &self.stamp)?, sink, &self.stamp, Arc::default()).await?,
            );
        }
        Ok(Staged { tables, audit_columns, receipts })
    }
}

impl Staged {
    /// Whether writing `tables` would give these rows again: the same files read the same way, into
    /// columns that are still of the same types.
    fn serves(&self, tables: &[Conformed]) -> bool {
        self.tables.iter().zip(tables).all(|(old, new)| {
            let is_kept = |old: &Column| new.columns.iter().any(|new| new.name == old.name && new.ty == old.ty);
            let mut pairs = old.sources.iter().zip(new.sources.iter());
            old.sources.len() == new.sources.len()
                && old.columns.iter().all(is_kept)
                && pairs.all(|(old, new)| old.name() == new.name() && old.plan == new.plan)
        })
    }
}

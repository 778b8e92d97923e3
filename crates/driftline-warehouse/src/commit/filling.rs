//! Takes one table's old rows out, and puts its new ones in.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::Int64Array;
use driftline_core::ledger::LedgerEntry;
use driftline_core::names::{loose, normalize};
use driftline_core::target::{Removal, Run, TableChange};
use driftline_core::{Column, Error, Result, Type, audit};
use driftline_db::{LiveColumn, Warehouse};
use driftline_ddl::{Definition, TableName};

use crate::merge::{ARRIVAL, Merge};
use crate::plan::is_filled;
use crate::rejects::MOST_LISTED;
use crate::rows::Inserter;
use crate::spool::{Rows, Spool};

pub(super) struct Filling<'a> {
    pub database: &'a Arc<dyn Warehouse>,
    pub table: &'a TableName,
    pub change: &'a TableChange,
    /// The live column for each of the change's.
    pub live: &'a [LiveColumn],
    pub agreed: &'a [Column],
    /// A column that the sources lack is then left to the database, which may have a default for it.
    pub is_foreign: bool,
    /// Where the rows of a merge go first.
    pub stage: Option<&'a TableName>,
    pub merge_order: Option<&'a str>,
    pub retired: &'a [&'a LedgerEntry],
}

impl Filling<'_> {
    pub(super) async fn run(&self, spool: &Spool) -> Result<()> {
        if self.change.removed == Removal::Everything {
            // TRUNCATE would commit in some systems, and in PostgreSQL show older snapshots an empty table.
            self.database.execute(&format!("DELETE FROM {}", self.table)).await?;
        }
        // In a merge, retired rows first pass on the columns that the new ones lack.
        if self.stage.is_none() {
            self.delete_retired().await?;
        }
        let mut rows = spool.rows(&self.change.written.data)?;
        match self.stage {
            Some(stage) => {
                for run in &self.change.runs {
                    self.merge(stage, run, &mut rows).await?;
                }
                self.delete_retired().await
            }
            None => {
                for runs in self.change.runs.chunk_by(|one, other| !self.is_foreign || one.lacking == other.lacking) {
                    self.insert(self.table, &self.written(&runs[0])?, runs.iter().map(|run| run.rows).sum(), &mut rows)
                        .await?;
                }
                Ok(())
            }
        }
    }

    fn name_of(&self, column: &str) -> Option<&str> {
        let place = self.change.columns.iter().position(|known| known.name == column)?;
        Some(&self.live[place].definition.name)
    }

    /// A contract may spell a name as its header does.
    fn name_like(&self, written: &str) -> Option<&str> {
        let wanted = loose(&normalize(written));
        let alike = self.change.columns.iter().find(|column| loose(&column.name) == wanted);
        self.name_of(written).or_else(|| self.name_of(&alike?.name))
    }

    /// Between them, these conditions hold for the retired rows. A row from a database has no `_source_file`.
    fn retired_rows(&self) -> Vec<String> {
        let dialect = self.table.dialect();
        let column = |name| {
            self.name_of(name).map(|name| format!("{}.{}", dialect.quote(self.table.name()), dialect.quote(name)))
        };
        let mut loads: BTreeMap<u64, Vec<String>> = BTreeMap::new();
        for entry in self.retired {
            loads.entry(entry.load_id).or_default().extend(entry.source_files.iter().map(|name| dialect.text(name)));
        }
        let (Some(load), file) = (column(audit::LOAD_ID), column(audit::SOURCE_FILE)) else { return Vec::new() };
        let condition = |(load_id, names): (&u64, &[String])| match &file {
            Some(file) => format!("{load} = {load_id} AND {file} IN ({})", names.join(", ")),
            None => format!("{load} = {load_id}"),
        };
        loads
            .iter()
            .flat_map(|(load_id, names)| names.chunks(MOST_LISTED).map(move |names| (load_id, names)))
            .map(condition)
            .collect()
    }

    async fn delete_retired(&self) -> Result<()> {
        for condition in self.retired_rows() {
            self.database.execute(&format!("DELETE FROM {} WHERE {condition}", self.table)).await?;
        }
        Ok(())
    }

    /// The positions of the columns that get values.
    fn written(&self, run: &Run) -> Result<Vec<usize>> {
        let is_left = |at: &usize| run.lacking.contains(at) && !is_filled(&self.change.columns[*at], self.agreed);
        let places: Vec<usize> = (0..self.live.len())
            .filter(|at| !((self.is_foreign || self.live[*at].is_generated) && is_left(at)))
            .collect();
        match places.iter().find(|at| self.live[**at].is_generated) {
            Some(at) => Err(Error::drift(format!(
                "the database computes the column `{}`, and the source has values for it",
                self.live[*at].definition.name
            ))
            .in_file(self.table)
            .with_hint("leave the column out of the source, or make it an ordinary one")),
            None => Ok(places),
        }
    }

    async fn insert(&self, table: &TableName, places: &[usize], count: u64, rows: &mut Rows) -> Result<()> {
        let (mut columns, is_numbered): (Vec<_>, _) =
            (places.iter().map(|at| self.live[*at].clone()).collect(), table != self.table);
        if is_numbered {
            let definition = Definition::new(table.dialect().fold(ARRIVAL), "BIGINT", Type::Int64);
            columns.push(LiveColumn { definition, is_generated: false, limit: None });
        }
        let (mut inserter, mut done) = (Inserter::new(self.database, table, columns)?, 0);
        while done < count {
            let batch = rows.take(count - done)?;
            let mut arrays: Vec<_> = places.iter().map(|at| Arc::clone(batch.column(*at))).collect();
            let numbers = (done..).take(batch.num_rows()).map(u64::cast_signed);
            arrays.extend(is_numbered.then(|| Arc::new(Int64Array::from_iter_values(numbers)) as _));
            inserter.write(&arrays).await?;
            done += batch.num_rows() as u64;
        }
        inserter.finish().await
    }

    async fn merge(&self, stage: &TableName, run: &Run, rows: &mut Rows) -> Result<()> {
        let (columns, places) = (&self.change.columns, self.written(run)?);
        let order = self.merge_order.and_then(|order| self.name_like(order));
        let names = |is_meant: &dyn Fn(usize) -> bool| {
            places
                .iter()
                .filter(|at| is_meant(**at))
                .map(|at| self.live[*at].definition.name.as_str())
                .collect::<Vec<_>>()
        };
        let is_given = |at: usize| !run.lacking.contains(&at) || order == Some(&self.live[at].definition.name);
        let is_spelled_order = |(column, LiveColumn { definition, .. }): (&Column, &LiveColumn)| {
            order == Some(&definition.name)
                && matches!((&column.ty, &definition.holds), (Type::Decimal(..), Type::String(_)))
        };
        let retired = self.retired_rows();
        let merge = Merge {
            table: self.table,
            stage,
            key: names(&|at| columns[at].key),
            order,
            is_order_spelled: columns.iter().zip(self.live).any(is_spelled_order),
            inserted: names(&|_| true),
            updated: names(&|at| !columns[at].key && is_given(at)),
            filled: names(&|at| !columns[at].key && !is_given(at) && is_filled(&columns[at], self.agreed)),
            retired: (!retired.is_empty()).then(|| retired.join(" OR ")),
        };
        self.insert(stage, &places, run.rows, rows).await?;
        for statement in merge.statements().into_iter().chain([format!("DELETE FROM {stage}")]) {
            self.database.execute(&statement).await?;
        }
        Ok(())
    }
}

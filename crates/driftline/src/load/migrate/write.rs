//! Reads one table's rows, and writes them again if they change.

use std::sync::Arc;

use driftline_core::target::{DataFile, Removal, Run, Sink, TableChange};
use driftline_core::{Error, ErrorCode, MigrationStep, Result};
use futures::{StreamExt, TryStreamExt};

use super::rows::Pass;
use super::table::TableMigration;
use crate::load::revise::{Piece, Rows, rewrite};
use crate::load::spec::Load;
use crate::load::stored::{Batches, TableFile, stored_rows};
use crate::load::transaction::Transaction;
use crate::plan::{Nowhere, StoredTable};

/// One of a target's tables.
pub(super) struct Rewriter<'a> {
    pub load: &'a Load,
    pub index: usize,
    pub table: &'a Arc<TableMigration>,
}

impl Rewriter<'_> {
    pub(super) async fn change(&self, target: &mut Transaction) -> Result<(TableChange, Vec<MigrationStep>)> {
        let Self { load, index, table } = *self;
        let columns = table.new_columns();
        let files = target.state().tables[index].files.clone();
        let mut change = TableChange { columns, removed: Removal::Files(Vec::new()), ..TableChange::default() };
        if !table.reshapes_rows(files.is_some()) {
            let mut changed = vec![0; table.columns.len()];
            if table.depends_on_values() {
                changed = self.write(target, &Nowhere).await?.0.changed();
            }
            if changed.iter().all(|rows| *rows == 0) {
                return Ok((change, table.steps(&changed)));
            }
        }

        target.claim_load_id().await?;
        let options = load.request.runtime.write_options(change.columns.len(), load.options.compression);
        let sink = target.session.sink(index, &change.columns, options)?;
        let (pass, data) = self.write(target, &*sink).await?;
        let written: u64 = data.iter().map(|file| file.rows).sum();
        if written != pass.rows() && !load.options.dry_run {
            let cause = format!("{} row(s) were read, but {written} were written", pass.rows());
            return Err(Error::new(ErrorCode::RowCountMismatch, cause));
        }
        let names = table.names();
        change.written.data = data;
        change.runs.extend((pass.rows() > 0).then(|| Run { rows: pass.rows(), lacking: Vec::new() }));
        change.removed = match files.filter(|files| files.partition_columns.iter().all(|it| names.get(it) == Some(it)))
        {
            Some(files) => Removal::Files(files.live.into_iter().map(|file| file.path).collect()),
            None => Removal::Everything,
        };
        Ok((change, table.steps(&pass.changed())))
    }

    async fn write(&self, target: &Transaction, sink: &dyn Sink) -> Result<(Arc<Pass>, Vec<DataFile>)> {
        let threads = self.load.request.runtime.threads();
        let is_divided = target.state().tables[self.index].files.as_ref().is_some_and(|files| files.live.len() > 1);
        match self.write_with(threads, target, sink).await {
            // Another thread may have been on its way to an earlier row.
            Err(error) if error.is_refusal() && is_divided && threads > 1 => {
                Err(self.write_with(1, target, &Nowhere).await.err().unwrap_or(error))
            }
            outcome => outcome,
        }
    }

    async fn write_with(
        &self,
        threads: usize,
        target: &Transaction,
        sink: &dyn Sink,
    ) -> Result<(Arc<Pass>, Vec<DataFile>)> {
        let rules = target.target.rules(self.index, &self.table.new_columns())?;
        let pass = Arc::new(Pass::new(self.table, rules));
        let pieces = self.pieces(target, &pass).await?;
        let data = rewrite(pieces, sink, threads).await?;
        Ok((pass, data))
    }

    async fn pieces(&self, target: &Transaction, pass: &Arc<Pass>) -> Result<Vec<Piece>> {
        let migrated = |rows: Batches| {
            let pass = Arc::clone(pass);
            Rows::Decoded(rows.map(move |batch| pass.apply(&batch?)).boxed())
        };
        let runtime = &self.load.request.runtime;
        let columns = self.table.read_columns();
        let Some(stored) = StoredTable::of(&target.state().tables[self.index]) else {
            let rows = stored_rows(runtime, target, self.index, &columns).await?;
            return Ok(vec![Piece { bytes: 0, partition: None, rows: migrated(rows) }]);
        };
        let columns: Arc<[_]> = columns.into();
        let piece = |file: TableFile| Piece {
            bytes: file.live.bytes,
            partition: Some(file.live.partition_values.clone()),
            rows: migrated(file.read(Arc::clone(&columns)).map_ok(|(_, batch)| batch).boxed()),
        };
        Ok(TableFile::all(runtime, stored)?.into_iter().map(piece).collect())
    }
}

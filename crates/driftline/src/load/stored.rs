//! Reads the rows that a target has.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::ScalarValue;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_expr::expressions::{Column as ColumnRef, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::projection::ProjectionExec;
use driftline_core::target::{LiveFile, TableFiles};
use driftline_core::{Column, Result, audit};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::transaction::{Transaction, audit_names};
use crate::plan::{StoredTable, converted, from_datafusion};
use crate::request::Runtime;

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;
/// Each batch with the number of rows before it in its file.
pub(super) type NumberedBatches = BoxStream<'static, Result<(u64, RecordBatch)>>;

/// The table's columns in which only a row that is no longer in its source has a value.
pub(super) fn endings(target: &Transaction, index: usize) -> Vec<Column> {
    let names = audit_names(&target.state().tables[index], &target.state().ledger.settings).into_iter();
    names.filter(|name| [audit::VALID_TO, audit::DELETED_AT].contains(name)).map(audit::column).collect()
}

/// Only the current rows, of batches whose last `count` columns are the [`endings`].
pub(super) fn current_rows(batches: Batches, count: usize) -> Batches {
    let current = move |batch: RecordBatch| {
        let endings = &batch.columns()[batch.num_columns() - count..];
        let stays = (0..batch.num_rows()).map(|row| endings.iter().all(|times| times.is_null(row)));
        Ok(filter_record_batch(&batch, &BooleanArray::new(stays.collect(), None))?)
    };
    if count == 0 { batches } else { batches.map(move |batch| current(batch?)).boxed() }
}

/// Some columns of all the rows of one of the target's tables, in the types asked for and in no order. A column that it
/// lacks is null.
pub(super) async fn stored_rows(
    runtime: &Runtime,
    target: &Transaction,
    index: usize,
    columns: &[Column],
) -> Result<Batches> {
    let state = &target.state().tables[index];
    match StoredTable::of(state) {
        _ if !state.has_rows => Ok(stream::empty().boxed()),
        Some(table) => rows_of(runtime, table, columns),
        None => target.target.stored_rows(index, columns).await,
    }
}

/// The same for a table of files.
pub(super) fn rows_of(runtime: &Runtime, table: StoredTable, columns: &[Column]) -> Result<Batches> {
    let columns: Arc<[Column]> = columns.into();
    let files = stream::iter(TableFile::all(runtime, table)?);
    Ok(files.flat_map(move |file| file.read(Arc::clone(&columns))).map_ok(|(_, batch)| batch).boxed())
}

/// One Parquet file of a table, committed or not.
#[derive(Clone)]
pub(super) struct TableFile {
    pub live: LiveFile,
    /// Its table, without any files.
    table: Arc<StoredTable>,
    session: Arc<SessionState>,
}

impl TableFile {
    pub(super) fn all(runtime: &Runtime, mut table: StoredTable) -> Result<Vec<Self>> {
        let live = std::mem::take(&mut table.files.live);
        let session = Arc::new(runtime.session()?.state());
        let table = Arc::new(table);
        Ok(live
            .into_iter()
            .map(|live| Self { live, table: Arc::clone(&table), session: Arc::clone(&session) })
            .collect())
    }

    /// Those of its table, with none of them live.
    pub(super) fn table_files(&self) -> &TableFiles {
        &self.table.files
    }

    /// Its rows in order. The columns come in the types asked for, and as nulls if the table lacks them.
    pub(super) fn read(self, columns: Arc<[Column]>) -> NumberedBatches {
        self.read_part(columns, None, 0)
    }

    /// The same for consecutive row groups, which come after so many `rows`.
    pub(super) fn read_part(
        self,
        columns: Arc<[Column]>,
        part: Option<ParquetAccessPlan>,
        mut rows: u64,
    ) -> NumberedBatches {
        let numbered = move |batch: RecordBatch| {
            let after = rows + batch.num_rows() as u64;
            (std::mem::replace(&mut rows, after), batch)
        };
        let scan = async move { self.scan(&columns, part.as_ref()) };
        stream::once(scan).try_flatten().map_ok(numbered).map_err(from_datafusion).boxed()
    }

    fn scan(
        self,
        columns: &[Column],
        part: Option<&ParquetAccessPlan>,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        const VALUES_PER_BATCH: usize = 1 << 16;
        let mut table = StoredTable::clone(&self.table);
        table.files.live = vec![self.live];
        let places: HashMap<&str, usize> = table.columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let held: Vec<usize> = columns.iter().filter_map(|column| places.get(column.name.as_str()).copied()).collect();
        let scanned = table.scan_row_groups(&*self.session, Some(&held), &[], part)?;
        let schema = scanned.schema();
        let mut values = Vec::new();
        let mut fields = schema.fields().iter().enumerate().peekable();
        for Column { name, ty, .. } in columns {
            let value: Arc<dyn PhysicalExpr> = match fields.next_if(|(_, field)| field.name() == name) {
                None => lit(ScalarValue::try_new_null(&ty.to_arrow())?),
                Some((at, field)) if *field.data_type() == ty.to_arrow() => Arc::new(ColumnRef::new(name, at)),
                Some((at, _)) => {
                    let old: Arc<dyn PhysicalExpr> = Arc::new(ColumnRef::new(name, at));
                    Arc::new(ScalarFunctionExpr::try_new(converted(ty).into(), vec![old], &schema, Arc::default())?)
                }
            };
            values.push((value, name.clone()));
        }
        let config = self.session.config().clone().with_batch_size((VALUES_PER_BATCH / columns.len()).clamp(64, 8192));
        let context = TaskContext::from(&*self.session).with_session_config(config);
        execute_stream(Arc::new(ProjectionExec::try_new(values, scanned)?), Arc::new(context))
    }
}

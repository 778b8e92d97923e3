//! From a lake table's files to just its new rows, in order. Rows that must be sifted or sorted go to a temporary file.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::{SortOptions, filter_record_batch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column as ColumnRef;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use driftline_core::target::Compression;
use driftline_core::{Error, ErrorCode, Result, audit};
use driftline_formats::{Context, TableFile, TableRows};
use driftline_lake::{FoundFile, News, RowFilter};
use driftline_parquet::FileWriter;
use driftline_sql::Fault;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use xxhash_rust::xxh3::xxh3_128;

use crate::input::files::bytes_of;
use crate::request::Runtime;

/// The column that rows are sorted by. No table can have it, as it has a control character.
const ORDER: &str = "\u{1}order";

type Batches<'a> = BoxStream<'a, Result<RecordBatch>>;

pub(super) struct Reader {
    schema: SchemaRef,
    runtime: Runtime,
    context: Context,
}

impl Reader {
    pub(super) fn new(schema: SchemaRef, runtime: &Runtime) -> Self {
        Self { schema, runtime: runtime.clone(), context: Context::new(runtime.threads()) }
    }

    /// With whether some row of the files that left the table is not among those that joined it.
    pub(super) async fn new_rows(&self, news: &News) -> Result<(TableRows, bool)> {
        let all = self.open(&news.files).await?;
        match &news.filter {
            RowFilter::All => Ok((all, false)),
            RowFilter::OfLoads(loads) => {
                let batches = self.read(&all).map(|batch| of_loads(&batch?, loads));
                Ok((self.spool(batches.boxed()).await?, false))
            }
            RowFilter::NotIn(files) => {
                let mut earlier = match self.hashes(files).await {
                    // The columns have changed beyond a widening.
                    Err(error) if error.code() == ErrorCode::ValueDoesNotFit => return Ok((all, true)),
                    hashes => Earlier::new(hashes?),
                };
                let batches = self.read(&all).map(|batch| earlier.cancel(&batch?));
                let rows = self.spool(batches.boxed()).await?;
                Ok((rows, earlier.is_met.contains(&false)))
            }
        }
    }

    /// Most tables are so already, which their audit columns alone can show.
    pub(super) async fn in_audit_order(&self, rows: TableRows) -> Result<TableRows> {
        if self.is_in_audit_order(&rows).await? {
            return Ok(rows);
        }
        let width = self.schema.fields().len();
        let mut fields = self.schema.fields().to_vec();
        fields.push(Arc::new(Field::new(ORDER, DataType::Binary, false)));
        let schema = Arc::new(Schema::new(fields));
        let keyed: Arc<dyn PartitionStream> = Arc::new(Keyed { rows, schema: Arc::clone(&schema) });
        let input = StreamingTableExec::try_new(schema, vec![keyed], None, [], false, None).map_err(failed)?;
        let order = PhysicalSortExpr::new_default(Arc::new(ColumnRef::new(ORDER, width)));
        let plan = Arc::new(SortExec::new([order].into(), Arc::new(input)));
        let sorted = execute_stream(plan, self.runtime.session()?.task_ctx()).map_err(failed)?;
        let own: Vec<usize> = (0..width).collect();
        self.spool(sorted.map(move |batch| Ok(batch.map_err(failed)?.project(&own)?)).boxed()).await
    }

    async fn is_in_audit_order(&self, rows: &TableRows) -> Result<bool> {
        let names = [audit::LOAD_ID, audit::SOURCE_FILE, audit::SOURCE_ROW];
        let mut batches = rows.read(names.iter().filter_map(|name| self.schema.index_of(name).ok()).collect());
        let mut order = AuditOrder::default();
        let mut last = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            for key in &order.keys(&batch)? {
                if key.data() < last.as_slice() {
                    return Ok(false);
                }
                key.data().clone_into(&mut last);
            }
            // Local reads never wait, so this is where a cancelled load stops.
            tokio::task::yield_now().await;
        }
        Ok(true)
    }

    async fn open(&self, files: &[FoundFile]) -> Result<TableRows> {
        let of_table = |FoundFile { file, partition }: &FoundFile| TableFile {
            name: file.shown.clone(),
            blob: bytes_of(file.clone()),
            partition: partition.clone(),
        };
        TableRows::open(Arc::clone(&self.schema), files.iter().map(of_table).collect(), &self.context).await
    }

    fn read(&self, rows: &TableRows) -> Batches<'static> {
        rows.read((0..self.schema.fields().len()).collect())
    }

    async fn hashes(&self, files: &[FoundFile]) -> Result<Vec<u128>> {
        let mut hashes = Vec::new();
        let mut batches = self.read(&self.open(files).await?);
        while let Some(batch) = batches.try_next().await? {
            hashes.extend(hashes_of(&batch)?);
            tokio::task::yield_now().await;
        }
        Ok(hashes)
    }

    async fn spool(&self, mut batches: Batches<'_>) -> Result<TableRows> {
        let options = self.runtime.write_options(self.schema.fields().len(), Compression::default());
        let mut writer = FileWriter::new(Arc::clone(&self.schema), options)?;
        let mut file = self.context.spool_writer();
        while let Some(batch) = batches.try_next().await? {
            writer.write(&batch)?;
            writer.take_output().iter().try_for_each(|piece| file.write(piece))?;
            tokio::task::yield_now().await;
        }
        writer.finish()?.0.iter().try_for_each(|piece| file.write(piece))?;
        let file =
            TableFile { name: "a temporary file".into(), blob: file.into_blob()?, partition: Default::default() };
        TableRows::open(Arc::clone(&self.schema), vec![file], &self.context).await
    }
}

fn failed(error: DataFusionError) -> Error {
    Fault::from(error).into()
}

fn load_ids(batch: &RecordBatch) -> Result<&Int64Array> {
    Ok(batch.column(batch.schema_ref().index_of(audit::LOAD_ID)?).as_primitive::<Int64Type>())
}

fn of_loads(batch: &RecordBatch, loads: &HashSet<u64>) -> Result<RecordBatch> {
    let is_new = load_ids(batch)?.iter().map(|load| load.is_some_and(|load| loads.contains(&load.cast_unsigned())));
    Ok(filter_record_batch(batch, &BooleanArray::new(is_new.collect(), None))?)
}

/// Each row as bytes that compare as its values do, with null the greatest.
fn encoded(arrays: &[ArrayRef]) -> Result<Rows> {
    let options = SortOptions { descending: false, nulls_first: false };
    let fields = arrays.iter().map(|array| SortField::new_with_options(array.data_type().clone(), options));
    Ok(RowConverter::new(fields.collect())?.convert_columns(arrays)?)
}

fn hashes_of(batch: &RecordBatch) -> Result<Vec<u128>> {
    Ok(encoded(batch.columns())?.iter().map(|row| xxh3_128(row.data())).collect())
}

/// The rows of the files that have left a table.
struct Earlier {
    /// In order.
    hashes: Vec<u128>,
    /// Of equal rows, those that have been met again come first.
    is_met: Vec<bool>,
}

impl Earlier {
    fn new(mut hashes: Vec<u128>) -> Self {
        hashes.sort_unstable();
        Self { is_met: vec![false; hashes.len()], hashes }
    }

    /// Without the rows that it has, each as often as it has it.
    fn cancel(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let is_new: Vec<bool> = hashes_of(batch)?.into_iter().map(|hash| !self.meet(hash)).collect();
        Ok(filter_record_batch(batch, &BooleanArray::from(is_new))?)
    }

    fn meet(&mut self, hash: u128) -> bool {
        let start = self.hashes.partition_point(|other| *other < hash);
        let count = self.hashes[start..].partition_point(|other| *other == hash);
        let equal = &mut self.is_met[start..start + count];
        let next = equal.partition_point(|is_met| *is_met);
        equal.get_mut(next).map(|is_met| *is_met = true).is_some()
    }
}

/// Gives each row of a table, as its files have them, what it sorts by.
#[derive(Default)]
struct AuditOrder {
    last_load: i64,
    rows: i64,
}

impl AuditOrder {
    /// A row that another program added has no load, and follows the loads before it.
    fn keys(&mut self, batch: &RecordBatch) -> Result<Rows> {
        let mut loads = Vec::with_capacity(batch.num_rows());
        for load in load_ids(batch)? {
            self.last_load = self.last_load.max(load.unwrap_or(0));
            loads.push(load.unwrap_or(self.last_load));
        }
        let first = self.rows;
        self.rows += batch.num_rows() as i64;
        let mut arrays: Vec<ArrayRef> = vec![Arc::new(Int64Array::from(loads))];
        arrays.extend(
            [audit::SOURCE_FILE, audit::SOURCE_ROW].iter().filter_map(|name| batch.column_by_name(name)).cloned(),
        );
        arrays.push(Arc::new(Int64Array::from_iter_values(first..self.rows)));
        encoded(&arrays)
    }
}

/// The rows, with [`ORDER`] after their own columns.
#[derive(Debug)]
struct Keyed {
    rows: TableRows,
    schema: SchemaRef,
}

impl PartitionStream for Keyed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let mut order = AuditOrder::default();
        let with_key = move |batch: Result<RecordBatch>| -> Result<RecordBatch> {
            let batch = batch?;
            let mut arrays = batch.columns().to_vec();
            arrays.push(Arc::new(order.keys(&batch)?.try_into_binary()?));
            Ok(RecordBatch::try_new(Arc::clone(&schema), arrays)?)
        };
        let batches = self.rows.read((0..self.schema.fields().len() - 1).collect()).map(with_key);
        let batches = batches.map_err(|error| DataFusionError::External(Box::new(error)));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

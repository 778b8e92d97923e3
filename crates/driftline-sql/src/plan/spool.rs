//! A result that is kept to be read again: in memory while it is small, and past that in a temporary file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::datasource::TableType;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use driftline_core::ErrorCode;
use futures::TryStreamExt;
use futures::stream::{self, BoxStream};

use crate::fault::cannot_spill;
use crate::{Fault, Result};

const MOST_BYTES_IN_MEMORY: usize = 32 << 20;

#[derive(Debug)]
pub(crate) struct Spool {
    schema: SchemaRef,
    content: OnceLock<Arc<Content>>,
}

#[derive(Debug, Default)]
struct Content {
    /// Which of the schema's columns are kept.
    positions: Vec<usize>,
    first: Vec<RecordBatch>,
    file: Option<Mutex<File>>,
    /// Where each later batch is in the file, and how long it is.
    later: Vec<(u64, usize)>,
    rows: usize,
}

impl Spool {
    pub(crate) fn new(schema: SchemaRef) -> Self {
        Self { schema, content: OnceLock::new() }
    }

    /// With batches that have the columns at these positions.
    pub(crate) async fn fill(
        &self,
        positions: Vec<usize>,
        mut batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Result<()> {
        let mut content = Content { positions, ..Content::default() };
        let mut bytes = 0;
        while let Some(batch) = batches.try_next().await? {
            content.rows += batch.num_rows();
            bytes += batch.get_array_memory_size();
            if bytes <= MOST_BYTES_IN_MEMORY {
                content.first.push(batch);
            } else {
                content.append(&encoded(&batch)?).map_err(|cause| cannot_spill(&cause).with_source(cause))?;
            }
        }
        self.content.get_or_init(|| Arc::new(content));
        Ok(())
    }
}

fn encoded(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

impl Content {
    fn append(&mut self, encoded: &[u8]) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Mutex::new(tempfile::tempfile()?)),
        };
        let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.later.push((file.stream_position()?, encoded.len()));
        file.write_all(encoded)
    }

    fn batch(&self, number: usize) -> Result<RecordBatch> {
        let (Some(file), Some(later)) = (&self.file, number.checked_sub(self.first.len())) else {
            return Ok(self.first[number].clone());
        };
        let (start, length) = self.later[later];
        let mut encoded = vec![0; length];
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(start))
            .and_then(|_| file.read_exact(&mut encoded))
            .map_err(|cause| cannot_spill(&cause).with_source(cause))?;
        let batch = StreamReader::try_new(&encoded[..], None)?.next();
        Ok(batch.ok_or_else(|| Fault::new(ErrorCode::TemporaryFile, "a temporary file has lost rows"))??)
    }
}

#[async_trait]
impl TableProvider for Spool {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(crate::host::row_count(&self.schema, self.content.get()?.rows as u64))
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        // It is empty in a plan that is only shown.
        let content = self.content.get().cloned().unwrap_or_default();
        let wanted = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let columns = wanted.iter().filter_map(|position| content.positions.binary_search(position).ok()).collect();
        let reading = Reading { schema: self.schema.project(&wanted)?.into(), content, columns };
        let schema = Arc::clone(&reading.schema);
        if reading.content.later.is_empty() {
            let batches =
                (0..reading.content.first.len()).map(|number| reading.batch(number)).collect::<Result<_>>()?;
            return Ok(MemorySourceConfig::try_new_exec(&[batches], schema, None)?);
        }
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(reading)], None, [], false, None)?))
    }
}

#[derive(Clone, Debug)]
struct Reading {
    schema: SchemaRef,
    content: Arc<Content>,
    /// Positions among the kept columns.
    columns: Vec<usize>,
}

impl Reading {
    fn batch(&self, number: usize) -> Result<RecordBatch> {
        let whole = self.content.batch(number)?;
        let columns = self.columns.iter().map(|position| Arc::clone(whole.column(*position))).collect();
        let rows = RecordBatchOptions::new().with_row_count(Some(whole.num_rows()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &rows)?)
    }
}

impl PartitionStream for Reading {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let reading = self.clone();
        let numbers = 0..self.content.first.len() + self.content.later.len();
        let batches = stream::iter(numbers.map(move |number| Ok(reading.batch(number)?)));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

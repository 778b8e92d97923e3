//! Arrow batches that a program hands over, such as a data frame's or a query's.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;
use driftline_core::source::{Source, Split};
use driftline_core::{ReadOptions, Result};
use futures::FutureExt;
use futures::stream::{self, StreamExt, TryStreamExt};

use super::digest::RowsDigest;
use super::interpreted::{Interpreted, Meanings};
use super::ipc::{IpcFile, slices};
use super::{Batches, ColumnarSource, Container};
use crate::{Blob, Context, SpoolWriter};

const ROWS_PER_SPLIT: u64 = 64 << 10;

/// Rows that can be read as often as a file's.
#[derive(Clone, Debug)]
pub struct Frame(Content);

#[derive(Clone, Debug)]
enum Content {
    InMemory(InMemory),
    /// An Arrow stream in a temporary file.
    Spooled(Arc<dyn Blob>),
}

impl Frame {
    /// It shares the batches' memory.
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        let bytes = batches.iter().map(bytes_in).sum::<usize>() as u64;
        Self(Content::InMemory(InMemory { schema, batches: batches.into_iter().flat_map(slices).collect(), bytes }))
    }

    pub fn size(&self) -> u64 {
        match &self.0 {
            Content::InMemory(rows) => rows.bytes,
            Content::Spooled(blob) => blob.size(),
        }
    }

    pub async fn open(&self, name: &str, context: &Context) -> Result<Arc<dyn Source>> {
        ColumnarSource::over(self.container(context).await, "arrow", name, &ReadOptions::default(), context)
    }

    /// The same for the same names and values, however they are laid out and cut into batches.
    pub async fn digest(&self, context: &Context) -> Result<u128> {
        let container = self.container(context).await?;
        let mut digest = RowsDigest::new(container.schema());
        let columns: Vec<usize> = (0..container.schema().fields().len()).collect();
        for split in container.splits().iter().filter(|_| !columns.is_empty()) {
            let mut batches = container.batches(split, &columns)?;
            while let Some(batch) = batches.try_next().await? {
                digest.update(&batch)?;
            }
            // Lets the caller cancel.
            tokio::task::yield_now().await;
        }
        Ok(digest.finish())
    }

    async fn container(&self, context: &Context) -> Result<Arc<dyn Container>> {
        Ok(match &self.0 {
            Content::InMemory(rows) => Arc::new(Interpreted::new(rows.clone(), Meanings::new())?),
            Content::Spooled(blob) => {
                let file = IpcFile::open(Arc::clone(blob), context.tuning.chunk_bytes).await?;
                Arc::new(Interpreted::new(file, Meanings::new())?)
            }
        })
    }
}

/// What a batch's own rows take, without the rest of any buffers that it is a slice of.
pub fn bytes_in(batch: &RecordBatch) -> usize {
    let bytes = |column: &dyn Array| column.to_data().get_slice_memory_size().unwrap_or(column.get_array_memory_size());
    batch.columns().iter().map(|column| bytes(column)).sum()
}

/// Makes a [`Frame`] of more rows than memory may hold.
pub struct FrameWriter {
    stream: StreamWriter<Vec<u8>>,
    file: SpoolWriter,
}

impl std::fmt::Debug for FrameWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FrameWriter").finish_non_exhaustive()
    }
}

impl FrameWriter {
    pub fn new(schema: &SchemaRef) -> Result<Self> {
        Ok(Self { stream: StreamWriter::try_new(Vec::new(), schema)?, file: Context::new(1).spool_writer() })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.stream.write(batch)?;
        self.file.write(self.stream.get_ref())?;
        self.stream.get_mut().clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Frame> {
        self.file.write(&self.stream.into_inner()?)?;
        Ok(Frame(Content::Spooled(self.file.into_blob()?)))
    }
}

/// A split is a range of its batches.
#[derive(Clone)]
struct InMemory {
    schema: SchemaRef,
    batches: Arc<[RecordBatch]>,
    bytes: u64,
}

impl std::fmt::Debug for InMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("InMemory").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

impl Container for InMemory {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn splits(&self) -> Vec<Split> {
        let all_rows: usize = self.batches.iter().map(RecordBatch::num_rows).sum();
        let bytes_per_row = self.bytes.div_ceil(all_rows.max(1) as u64);
        let mut splits = Vec::<Split>::new();
        for (batch, at) in self.batches.iter().zip(0..) {
            let open = splits.pop_if(|split| split.rows < ROWS_PER_SPLIT);
            let split = open.unwrap_or(Split { start: at, ..Split::default() });
            let rows = split.rows + batch.num_rows() as u64;
            splits.push(Split { end: at + 1, rows, bytes: rows * bytes_per_row, ..split });
        }
        splits
    }

    fn batches(&self, split: &Split, columns: &[usize]) -> Result<Batches> {
        let batches = self.batches[split.start as usize..split.end as usize].iter();
        let projected: Vec<_> = batches.map(|batch| Ok(batch.project(columns)?)).collect();
        // With nothing to wait for, a task could not be cancelled until its last row.
        Ok(stream::iter(projected).then(|batch| tokio::task::coop::consume_budget().map(|()| batch)).boxed())
    }
}

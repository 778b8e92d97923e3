//! Parquet files in a folder for each partition.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use driftline_core::target::{Sink, WriteOptions, Writer, Written};
use driftline_core::{KeptReject, Result};

use super::partitions::Partitioner;
use super::{FileSink, Names};

/// From partition values to what the names of their files begin with.
pub(crate) type Prefix = Arc<dyn Fn(&[Option<String>]) -> String + Send + Sync>;

pub(crate) struct PartitionedSink {
    /// The sink that would take the same rows undivided.
    whole: FileSink,
    /// The same without the partition columns, and with half of the memory.
    part: FileSink,
    positions: Vec<usize>,
    prefix: Prefix,
}

impl PartitionedSink {
    pub(crate) fn new(whole: FileSink, positions: Vec<usize>, prefix: Prefix) -> Result<Self> {
        let kept: Vec<usize> =
            (0..whole.stored.fields().len()).filter(|position| !positions.contains(position)).collect();
        let stored = Arc::new(whole.stored.project(&kept)?);
        let options = WriteOptions { memory_per_writer: whole.options.memory_per_writer / 2, ..whole.options };
        let part = FileSink { incoming: stored.clone(), stored, options, ..whole.clone() };
        Ok(Self { whole, part, positions, prefix })
    }

    pub(crate) fn file_schema(&self) -> SchemaRef {
        self.part.stored.clone()
    }
}

impl std::fmt::Debug for PartitionedSink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PartitionedSink").field("places", &self.positions).finish_non_exhaustive()
    }
}

impl Sink for PartitionedSink {
    fn writer(&self) -> Box<dyn Writer> {
        let part = self.part.clone();
        let prefix = self.prefix.clone();
        let open = move |values: &[Option<String>]| {
            let data_names = Names { prefix: prefix(values), ..part.data_names };
            FileSink { data_names, ..part.clone() }.writer()
        };
        let memory = self.part.options.memory_per_writer;
        Box::new(PartitionedWriter {
            rows: Partitioner::new(self.whole.stored.clone(), self.positions.clone(), memory, Box::new(open)),
            rejects: self.whole.writer(),
            whole: self.whole.clone(),
        })
    }
}

struct PartitionedWriter {
    whole: FileSink,
    rows: Partitioner,
    rejects: Box<dyn Writer>,
}

#[async_trait]
impl Writer for PartitionedWriter {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let written = self.rows.write(&self.whole.to_stored(batch)?).await;
        written.map_err(|error| error.in_file(&self.whole.staging.target))
    }

    async fn reject(&mut self, rejects: &[KeptReject]) -> Result<()> {
        self.rejects.reject(rejects).await
    }

    async fn finish(self: Box<Self>) -> Result<Written> {
        Ok(Written { data: self.rows.finish().await?, ..self.rejects.finish().await? })
    }
}

//! Rows as Parquet files, for the systems that load from a stage.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::BulkWriter;

const FILE_BYTES: usize = 32 << 20;

/// A folder of one writer's own.
#[async_trait]
pub(super) trait Stage: Send + Sync {
    /// The rows under the names, and in the types, that the files give them.
    fn shape(&self, batch: &RecordBatch) -> Result<RecordBatch>;

    async fn upload(&self, name: &str, file: Bytes) -> Result<()>;

    /// Has the warehouse load all the files, and gives the number of rows that it took.
    async fn copy(&self) -> Result<u64>;

    async fn clear(&self, _names: &[String]) {}
}

pub(super) struct Writer {
    stage: Arc<dyn Stage>,
    file: Option<ArrowWriter<Vec<u8>>>,
    uploaded: Vec<String>,
}

impl Writer {
    pub(super) fn new(stage: impl Stage + 'static) -> Self {
        Self { stage: Arc::new(stage), file: None, uploaded: Vec::new() }
    }

    async fn upload(&mut self) -> Result<()> {
        let Some(file) = self.file.take() else { return Ok(()) };
        let name = format!("{}.parquet", self.uploaded.len());
        self.uploaded.push(name.clone());
        self.stage.upload(&name, file.into_inner().map_err(unwritable)?.into()).await
    }
}

#[async_trait]
impl BulkWriter for Writer {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let batch = self.stage.shape(batch)?;
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                self.file
                    .insert(ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).map_err(unwritable)?)
            }
        };
        file.write(&batch).map_err(unwritable)?;
        if file.bytes_written() + file.in_progress_size() < FILE_BYTES { Ok(()) } else { self.upload().await }
    }

    async fn finish(mut self: Box<Self>) -> Result<u64> {
        let copy = async {
            self.upload().await?;
            if self.uploaded.is_empty() { Ok(0) } else { self.stage.copy().await }
        };
        let taken = copy.await;
        self.stage.clear(&self.uploaded).await;
        taken
    }
}

fn unwritable(error: ParquetError) -> Error {
    Error::wrap(ErrorCode::OutputFailed, error)
}

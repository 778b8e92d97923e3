//! The writers that all targets hand out: rows to Parquet files, and rejects to JSON Lines.

mod partitioned;
pub(crate) mod partitions;
mod staging;
pub(crate) mod statistics;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::target::{DataFile, RejectFile, Sink, WriteOptions, Writer, Written};
use driftline_core::{Error, ErrorCode, KeptReject, Result};
use driftline_parquet::FileWriter;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use uuid::Uuid;

pub(crate) use self::partitioned::PartitionedSink;
pub(crate) use self::staging::{Staging, Upload};
use self::statistics::Statistics;
use crate::rejects;

/// Begins the name of all that a plain target keeps besides rows, and hides it from Hive, Spark and globs.
pub(crate) const HIDDEN: &str = ".driftline-";

/// Makes names that no other writer has.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub(crate) prefix: String,
    pub(crate) extension: &'static str,
}

impl Names {
    /// For the staged files of a plain target, which neither a glob nor a load of their folder may take.
    pub(crate) fn hidden() -> Self {
        Self { prefix: HIDDEN.into(), extension: "part" }
    }

    pub(crate) fn fresh(&self) -> String {
        format!("{}{}.{}", self.prefix, Uuid::new_v4().simple(), self.extension)
    }
}

/// A writer begins another file once it reaches either of these in one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileLimits {
    pub(crate) bytes: u64,
    /// Columns times row groups. The footer holds about 800 bytes for each, outside the memory budget.
    pub(crate) column_chunks: usize,
}

impl FileLimits {
    pub(crate) const LAKE: Self = Self { bytes: 256 << 20, column_chunks: 40_000 };
}

#[derive(Clone, Debug)]
pub(crate) struct FileSink {
    pub(crate) staging: Arc<Staging>,
    /// The columns as batches bring them.
    pub(crate) incoming: SchemaRef,
    /// The same columns as files hold them.
    pub(crate) stored: SchemaRef,
    pub(crate) options: WriteOptions,
    pub(crate) data_names: Names,
    pub(crate) reject_names: Names,
    pub(crate) limits: FileLimits,
}

impl Sink for FileSink {
    fn writer(&self) -> Box<dyn Writer> {
        let sink = self.clone();
        Box::new(FileSinkWriter { sink, data: None, finished: Vec::new(), rejects: None, counts: BTreeMap::new() })
    }
}

impl FileSink {
    async fn begin_file(&self) -> Result<OpenFile> {
        Ok(OpenFile {
            columns: self.stored.flattened_fields().iter().filter(|field| !field.data_type().is_nested()).count(),
            column_chunks: 0,
            encoder: FileWriter::new(self.stored.clone(), self.options)?,
            statistics: Statistics::new(self.stored.clone()),
            upload: self.staging.begin(self.data_names.fresh(), Some(self.stored.clone())).await?,
        })
    }

    fn to_stored(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.incoming == self.stored {
            return Ok(batch.clone());
        }
        let mut fields = Vec::new();
        let mut arrays = Vec::new();
        for ((array, incoming), stored) in batch.columns().iter().zip(self.incoming.fields()).zip(self.stored.fields())
        {
            let array = store_column(array, incoming, stored).map_err(|error| error.in_file(&self.staging.target))?;
            fields.push(Field::new(stored.name(), array.data_type().clone(), true));
            arrays.push(array);
        }
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
    }
}

fn store_column(array: &ArrayRef, incoming: &Field, stored: &Field) -> Result<ArrayRef> {
    let name = stored.name();
    if !stored.is_nullable() && array.logical_null_count() > 0 {
        return Err(Error::new(
            ErrorCode::ValueDoesNotFit,
            format!("column `{name}` is NOT NULL in this table, and a row has no value for it"),
        )
        .with_column(name)
        .with_hint("give it a `default` in a contract, or `nullable: false` to reject such rows"));
    }
    if incoming.data_type() == stored.data_type() {
        return Ok(array.clone());
    }
    cast_with_options(array, stored.data_type(), &CastOptions { safe: false, ..CastOptions::default() }).map_err(
        |cause| {
            Error::new(
                ErrorCode::ValueDoesNotFit,
                format!("a value of column `{name}` does not fit the table's {}: {cause}", stored.data_type()),
            )
            .with_column(name)
            .with_hint("give the column a wider type in a contract, or load into another table")
        },
    )
}

struct OpenFile {
    /// As Parquet counts them: the leaves.
    columns: usize,
    column_chunks: usize,
    encoder: FileWriter,
    statistics: Statistics,
    upload: Upload,
}

impl OpenFile {
    async fn finish(mut self) -> Result<DataFile> {
        let (tail, metadata) = self.encoder.finish()?;
        self.upload.append(tail).await?;
        let (name, bytes) = self.upload.finish().await?;
        let rows = metadata.file_metadata().num_rows().unsigned_abs();
        Ok(DataFile { name, bytes, rows, statistics: self.statistics.encode(&metadata), partition_values: Vec::new() })
    }
}

struct FileSinkWriter {
    sink: FileSink,
    data: Option<OpenFile>,
    finished: Vec<DataFile>,
    rejects: Option<Upload>,
    counts: BTreeMap<String, u64>,
}

impl FileSinkWriter {
    /// Takes rows that end at most one row group.
    async fn write_slice(&mut self, batch: &RecordBatch) -> Result<()> {
        self.add(|file| {
            file.statistics.observe(batch);
            file.encoder.write(batch)
        })
        .await
    }

    /// Has `encode` add to the open file, sends on what is ready, and ends the file if it is full.
    async fn add(&mut self, encode: impl FnOnce(&mut OpenFile) -> Result<()>) -> Result<()> {
        let file = match &mut self.data {
            Some(file) => file,
            none => none.insert(self.sink.begin_file().await?),
        };
        let bytes_before = file.encoder.bytes_written();
        encode(file)?;
        file.upload.append(file.encoder.take_output()).await?;
        let bytes = file.encoder.bytes_written();
        let limits = self.sink.limits;
        if bytes > bytes_before {
            file.column_chunks += file.columns;
        }
        if bytes >= limits.bytes || file.column_chunks >= limits.column_chunks { self.end_file().await } else { Ok(()) }
    }

    async fn end_file(&mut self) -> Result<()> {
        if let Some(file) = self.data.take() {
            self.finished.push(file.finish().await?);
        }
        Ok(())
    }
}

#[async_trait]
impl Writer for FileSinkWriter {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let batch = self.sink.to_stored(batch)?;
        // The encoder shows that it ended a row group but not how many, so it gets less than one at a time.
        let slices = batch.get_array_memory_size().div_ceil((self.sink.options.memory_per_writer / 2).max(1));
        let rows = batch.num_rows().div_ceil(slices.max(1));
        for start in (0..batch.num_rows()).step_by(rows) {
            self.write_slice(&batch.slice(start, rows.min(batch.num_rows() - start))).await?;
        }
        Ok(())
    }

    fn can_copy_from(&self, file: &ParquetMetaData) -> bool {
        driftline_parquet::is_written_as(file, &self.sink.stored, self.sink.options.compression)
    }

    async fn copy(&mut self, row_group: &RowGroupMetaData, bytes: Bytes) -> Result<()> {
        self.add(|file| {
            file.statistics.note_unseen_rows();
            file.encoder.append_row_group(row_group, bytes)
        })
        .await
    }

    async fn reject(&mut self, rejects: &[KeptReject]) -> Result<()> {
        if rejects.is_empty() {
            return Ok(());
        }
        let upload = match &mut self.rejects {
            Some(upload) => upload,
            none => none.insert(self.sink.staging.begin(self.sink.reject_names.fresh(), None).await?),
        };
        for reject in rejects {
            *self.counts.entry(reject.source_file.clone()).or_default() += 1;
        }
        upload.append(vec![rejects::encode(rejects)?]).await
    }

    async fn finish(mut self: Box<Self>) -> Result<Written> {
        self.end_file().await?;
        let mut written = Written { data: self.finished, rejects: Vec::new() };
        if let Some(upload) = self.rejects {
            written.rejects.push(RejectFile { name: upload.finish().await?.0, counts: self.counts });
        }
        Ok(written)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;
    use driftline_core::target::Compression;
    use driftline_store::Location;
    use object_store::memory::InMemory;
    use parquet::file::metadata::ParquetMetaDataReader;

    use super::*;

    /// Writes 10 MB of two columns in batches of several row groups, and gives each file's size and groups.
    async fn files_within(limits: FileLimits) -> Vec<(u64, usize)> {
        let folder = Location::new(Arc::new(InMemory::new()), "memory:///".parse().unwrap(), "table".into());
        let numbers = Int64Array::from_iter_values((0..200_000_i64).map(|n| n.wrapping_mul(0x5851_f42d_4c95_7f2d)));
        let numbers: ArrayRef = Arc::new(numbers);
        let batch = RecordBatch::try_from_iter([("a", numbers.clone()), ("b", numbers)]).unwrap();
        let names = Names { prefix: String::new(), extension: "parquet" };
        let sink = FileSink {
            staging: Staging::new(folder.clone(), &folder),
            incoming: batch.schema(),
            stored: batch.schema(),
            options: WriteOptions { compression: Compression::None, memory_per_writer: 1 << 20 },
            data_names: names.clone(),
            reject_names: names,
            limits,
        };
        let mut writer = sink.writer();
        for _ in 0..3 {
            writer.write(&batch).await.unwrap();
        }
        let files = writer.finish().await.unwrap().data;
        assert_eq!(files.iter().map(|file| file.rows).sum::<u64>(), 600_000);
        let mut shapes = Vec::new();
        for file in files {
            let bytes = crate::objects::read(&folder.child(&file.name)).await.unwrap().unwrap();
            assert_eq!(bytes.len() as u64, file.bytes);
            shapes.push((file.bytes, ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap().num_row_groups()));
        }
        shapes
    }

    #[tokio::test]
    async fn a_full_file_is_followed_by_another() {
        let files = files_within(FileLimits { bytes: 6 << 20, ..FileLimits::LAKE }).await;
        assert!(files.len() == 2 && files[0].0 >= 6 << 20, "{files:?}");
    }

    #[tokio::test]
    async fn a_full_footer_ends_the_file() {
        let files = files_within(FileLimits { column_chunks: 6, ..FileLimits::LAKE }).await;
        // The rows left over from the last slice make one more group.
        assert!(files.len() > 2 && files.iter().all(|(_, groups)| *groups <= 4), "{files:?}");
    }
}

//! Batches to row groups, and row groups to a file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use driftline_core::target::{Compression, WriteOptions};
use driftline_core::{Error, ErrorCode, Result};
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::budget::Budget;
use crate::column::{ColumnWriter, FlatColumn};
use crate::delegated::DelegatedColumn;
use crate::form::Form;
use crate::page::PageCompressor;
use crate::pieces::{Output, append_chunk};

/// Readers share out work, and skip it, by the row group.
const MOST_ROWS_PER_GROUP: usize = 1 << 20;

const CREATED_BY: &str = "driftline version ";

/// Writes one Parquet file into memory, from where the caller takes it piece by piece.
///
/// Row groups end early enough to stay within [`WriteOptions::memory_per_writer`], or 4 KB a column
/// if that is more, provided that the caller takes the output after each call. The footer comes on
/// top: about 800 bytes for each column of each row group. After an error the file is of no use.
pub struct FileWriter {
    schema: SchemaRef,
    file: SerializedFileWriter<Output>,
    columns: Vec<Box<dyn ColumnWriter>>,
    compressor: PageCompressor,
    budget: Budget,
    rows_in_group: usize,
}

impl FileWriter {
    /// Starts a file that keeps `schema`, with its metadata, under `ARROW:schema`.
    pub fn new(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        Self::start(schema, options).map_err(failed)
    }

    /// Adds rows. Columns are matched by position, and any may be a dictionary of its type.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_in_slices(batch).map_err(failed)
    }

    /// Copies a row group from another file of the same schema, with its statistics, after the rows
    /// written so far. `bytes` is that file's [`row_group_range`].
    pub fn append_row_group(&mut self, metadata: &RowGroupMetaData, bytes: Bytes) -> Result<()> {
        self.copy_row_group(metadata, &bytes).map_err(failed)
    }

    /// The next bytes of the file, in order. There are none until a row group ends.
    pub fn take_output(&mut self) -> Vec<Bytes> {
        self.file.inner_mut().take()
    }

    /// The size of the file up to the end of its last whole row group, taken or not.
    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    /// Ends the file, and gives the bytes not yet taken and the footer's content.
    pub fn finish(mut self) -> Result<(Vec<Bytes>, ParquetMetaData)> {
        self.end_row_group().map_err(failed)?;
        let metadata = self.file.finish().map_err(failed)?;
        Ok((self.take_output(), metadata))
    }

    fn start(schema: SchemaRef, options: WriteOptions) -> ParquetResult<Self> {
        let form = Form::of(&schema);
        let descriptor = form.describe(&schema)?;
        let budget = Budget::new(options.memory_per_writer, descriptor.num_columns());
        let compressor = PageCompressor::new(options.compression)?;

        let mut flat: Vec<_> = schema.fields().iter().map(|_| None).collect();
        for (index, leaf) in descriptor.columns().iter().enumerate() {
            let root = descriptor.get_column_root_idx(index);
            flat[root] = FlatColumn::new(schema.field(root).data_type(), leaf, form, budget);
        }
        let columns = flat.into_iter().zip(schema.fields()).map(|(flat, field)| match flat {
            Some(column) => Ok(Box::new(column) as Box<dyn ColumnWriter>),
            None => Ok(Box::new(DelegatedColumn::new(field, form, compressor.codec(), budget)?) as _),
        });
        let columns = columns.collect::<ParquetResult<_>>()?;

        let mut properties =
            WriterProperties::builder().set_created_by([CREATED_BY, env!("CARGO_PKG_VERSION")].concat()).build();
        add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
        let file = SerializedFileWriter::new(Output::default(), descriptor.root_schema_ptr(), Arc::new(properties))?;
        Ok(Self { schema, file, columns, compressor, budget, rows_in_group: 0 })
    }

    fn write_in_slices(&mut self, batch: &RecordBatch) -> ParquetResult<()> {
        check_column_count(batch.num_columns(), self.columns.len())?;
        let rows_per_slice = self.rows_per_slice(batch)?;
        let mut done = 0;
        while done < batch.num_rows() {
            let rows = rows_per_slice.min(batch.num_rows() - done).min(MOST_ROWS_PER_GROUP - self.rows_in_group);
            if rows == batch.num_rows() {
                return self.write_slice(batch);
            }
            self.write_slice(&batch.slice(done, rows))?;
            done += rows;
        }
        Ok(())
    }

    fn rows_per_slice(&self, batch: &RecordBatch) -> ParquetResult<usize> {
        // The quick measure counts whole buffers, of which the batch may use only a part.
        if batch.get_array_memory_size() <= self.budget.slice {
            return Ok(batch.num_rows());
        }
        let with_values = batch.columns().iter().filter(|array| array.null_count() < array.len());
        let sizes = with_values.map(|array| array.to_data().get_slice_memory_size());
        let slices = sizes.sum::<Result<usize, _>>()?.div_ceil(self.budget.slice);
        Ok(batch.num_rows().div_ceil(slices.max(1)))
    }

    fn write_slice(&mut self, batch: &RecordBatch) -> ParquetResult<()> {
        let mut memory = 0;
        for ((column, field), array) in self.columns.iter_mut().zip(self.schema.fields()).zip(batch.columns()) {
            column.write(field, array, &mut self.compressor)?;
            memory += column.memory();
        }
        self.rows_in_group += batch.num_rows();
        if memory >= self.budget.row_group || self.rows_in_group >= MOST_ROWS_PER_GROUP {
            self.end_row_group()?;
        }
        Ok(())
    }

    fn end_row_group(&mut self) -> ParquetResult<()> {
        if std::mem::take(&mut self.rows_in_group) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for column in &mut self.columns {
            column.end_chunk(&mut group, &mut self.compressor)?;
        }
        group.close()?;
        Ok(self.file.flush()?)
    }

    fn copy_row_group(&mut self, metadata: &RowGroupMetaData, bytes: &Bytes) -> ParquetResult<()> {
        check_column_count(metadata.num_columns(), self.file.schema_descr().num_columns())?;
        let range = row_group_range(metadata);
        let expected = range.end - range.start;
        let found = bytes.len() as u64;
        if found != expected {
            return Err(ParquetError::General(format!("a row group of {expected} bytes came with {found}")));
        }
        self.end_row_group()?;
        let mut group = self.file.next_row_group()?;
        for chunk in metadata.columns() {
            let (start, length) = chunk.byte_range();
            let start = (start - range.start) as usize;
            let pages = vec![bytes.slice(start..start + length as usize)];
            append_chunk(&mut group, pages, chunk.clone(), metadata.num_rows().unsigned_abs())?;
        }
        group.close()?;
        Ok(self.file.flush()?)
    }
}

impl fmt::Debug for FileWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter")
            .field("bytes_written", &self.bytes_written())
            .field("rows_in_group", &self.rows_in_group)
            .finish_non_exhaustive()
    }
}

/// Whether a [`FileWriter`] made this file. Other writers' bounds follow rules of their own.
pub fn is_own(file: &ParquetMetaData) -> bool {
    file.file_metadata().created_by().is_some_and(|writer| writer.starts_with(CREATED_BY))
}

/// Whether a [`FileWriter`] of this schema and compression could have written each of the file's row groups.
pub fn is_written_as(file: &ParquetMetaData, schema: &Schema, compression: Compression) -> bool {
    let columns = file.file_metadata().schema().get_fields();
    let has_columns = Form::of(schema).describe(schema).is_ok_and(|own| own.root_schema().get_fields() == columns);
    let has_codec = PageCompressor::new(compression).is_ok_and(|own| {
        file.row_groups().iter().flat_map(RowGroupMetaData::columns).all(|chunk| chunk.compression() == own.codec())
    });
    is_own(file) && has_columns && has_codec
}

/// Where a row group lies in its file: what to read for [`FileWriter::append_row_group`].
pub fn row_group_range(metadata: &RowGroupMetaData) -> Range<u64> {
    let chunks = metadata.columns().iter().map(|chunk| chunk.byte_range());
    let ranges = chunks.map(|(start, length)| start..start + length);
    ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or_default()
}

fn check_column_count(found: usize, expected: usize) -> ParquetResult<()> {
    if found == expected {
        return Ok(());
    }
    Err(ParquetError::General(format!("the file has {expected} columns, but the rows have {found}")))
}

fn failed(error: ParquetError) -> Error {
    let cause = match &error {
        ParquetError::General(cause) => cause.clone(),
        other => other.to_string(),
    };
    Error::new(ErrorCode::OutputFailed, format!("cannot write Parquet: {cause}")).with_source(error)
}

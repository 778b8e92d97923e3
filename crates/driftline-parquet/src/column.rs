//! Arrays to pages, and pages to a column chunk.

use std::mem;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use crate::budget::Budget;
use crate::encoding::levels::Levels;
use crate::form::Form;
use crate::page::{PageCompressor, StoredPage};
use crate::pieces::{RowGroupWriter, append_chunk};
use crate::values::{self, Values};

/// Writes one field of the schema, a row group at a time.
pub(crate) trait ColumnWriter: Send {
    fn write(&mut self, field: &Field, array: &ArrayRef, compressor: &mut PageCompressor) -> Result<()>;

    /// The bytes held for the current row group.
    fn memory(&self) -> usize;

    /// Moves the rows so far into `group`, and starts afresh.
    fn end_chunk(&mut self, group: &mut RowGroupWriter<'_>, compressor: &mut PageCompressor) -> Result<()>;
}

/// A column without nesting, whose pages are encoded in this crate.
pub(crate) struct FlatColumn {
    descriptor: ColumnDescPtr,
    page_bytes: usize,
    levels: Levels,
    values: Box<dyn Values>,
    chunk: Chunk,
}

/// The finished pages of the current row group.
#[derive(Default)]
struct Chunk {
    pages: Vec<Bytes>,
    encodings: Vec<Encoding>,
    rows: usize,
    nulls: usize,
    stored_size: usize,
    uncompressed_size: usize,
}

impl Chunk {
    fn push(&mut self, page: StoredPage, encoding: Encoding) {
        self.stored_size += page.bytes.len();
        self.uncompressed_size += page.uncompressed_size;
        self.pages.push(page.bytes);
        if !self.encodings.contains(&encoding) {
            self.encodings.push(encoding);
        }
    }
}

impl FlatColumn {
    /// `None` for a type that has no encoder here.
    pub(crate) fn new(data_type: &DataType, descriptor: &ColumnDescPtr, form: Form, budget: Budget) -> Option<Self> {
        Some(Self {
            values: values::for_type(data_type, descriptor, form, budget)?,
            descriptor: Arc::clone(descriptor),
            page_bytes: budget.page,
            levels: Levels::default(),
            chunk: Chunk::default(),
        })
    }

    fn append(&mut self, field: &Field, array: &ArrayRef) -> Result<()> {
        match array.data_type() {
            found if found == field.data_type() => {
                let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
                check_nulls(field, array.null_count())?;
                self.levels.append(array.len(), nulls);
                if array.null_count() < array.len() {
                    self.values.append(array, nulls);
                }
            }
            DataType::Dictionary(_, found) if **found == *field.data_type() => {
                if !self.values.append_constant(array) {
                    return self.append(field, &cast(array, found)?);
                }
                self.levels.append(array.len(), None);
            }
            found => {
                let name = field.name();
                let expected = field.data_type();
                return Err(ParquetError::General(format!("column `{name}` is {expected}, but its rows are {found}")));
            }
        }
        Ok(())
    }

    fn end_page(&mut self, compressor: &mut PageCompressor) -> Result<()> {
        let levels = mem::take(&mut self.levels);
        let body = compressor.start_page();
        if self.descriptor.max_def_level() > 0 {
            levels.encode(body);
        }
        let encoding = if levels.has_values() { self.values.encode_page(body) } else { Encoding::PLAIN };
        self.chunk.push(compressor.end_data_page(levels.rows(), encoding)?, encoding);
        self.chunk.rows += levels.rows();
        self.chunk.nulls += levels.nulls();
        Ok(())
    }
}

impl ColumnWriter for FlatColumn {
    fn write(&mut self, field: &Field, array: &ArrayRef, compressor: &mut PageCompressor) -> Result<()> {
        self.append(field, array)?;
        // Nulls alone never fill a page, so only a chunk's last page can be without values.
        if self.values.pending_bytes() + self.levels.memory() >= self.page_bytes {
            self.end_page(compressor)?;
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        /// A page's handle, and the room reserved for its header.
        const BYTES_PER_PAGE: usize = 96;
        self.chunk.stored_size + self.chunk.pages.len() * BYTES_PER_PAGE + self.levels.memory() + self.values.memory()
    }

    fn end_chunk(&mut self, group: &mut RowGroupWriter<'_>, compressor: &mut PageCompressor) -> Result<()> {
        if self.levels.rows() > 0 {
            self.end_page(compressor)?;
        }
        let mut chunk = mem::take(&mut self.chunk);
        let mut metadata = ColumnChunkMetaData::builder(Arc::clone(&self.descriptor));
        if chunk.encodings.contains(&Encoding::RLE_DICTIONARY) {
            let entries = self.values.encode_dictionary(compressor.start_page());
            let page = compressor.end_dictionary_page(entries)?;
            metadata = metadata.set_dictionary_page_offset(Some(0)).set_data_page_offset(page.bytes.len() as i64);
            chunk.push(page, Encoding::PLAIN);
            // The dictionary is complete last, but is read first.
            chunk.pages.rotate_right(1);
        }
        chunk.encodings.push(Encoding::RLE);
        let metadata = metadata
            .set_compression(compressor.codec())
            .set_encodings(chunk.encodings)
            .set_num_values(chunk.rows as i64)
            .set_total_compressed_size(chunk.stored_size as i64)
            .set_total_uncompressed_size(chunk.uncompressed_size as i64)
            .set_statistics(self.values.end_chunk(chunk.nulls as u64))
            .build()?;
        append_chunk(group, chunk.pages, metadata, chunk.rows as u64)
    }
}

pub(crate) fn check_nulls(field: &Field, nulls: usize) -> Result<()> {
    if nulls == 0 || field.is_nullable() {
        return Ok(());
    }
    Err(ParquetError::General(format!("column `{}` is not nullable, but holds a null", field.name())))
}

//! Nested and uncommon types, which the `parquet` crate's own column writers encode.

use std::io;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, FieldRef, Schema};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use crate::budget::Budget;
use crate::column::{ColumnWriter, check_nulls};
use crate::form::Form;
use crate::page::PageCompressor;
use crate::pieces::RowGroupWriter;

/// About what one of the crate's dictionaries takes before its first value.
const EMPTY_DICTIONARY_BYTES: usize = 64 << 10;

pub(crate) struct DelegatedColumn {
    factory: ArrowRowGroupWriterFactory,
    /// Empty between row groups.
    leaves: Vec<ArrowColumnWriter>,
}

impl DelegatedColumn {
    pub(crate) fn new(field: &FieldRef, form: Form, codec: Compression, budget: Budget) -> Result<Self> {
        // A factory makes writers for every column of its file, so it gets a file of this one alone.
        let schema = Arc::new(Schema::new([Arc::clone(field)]));
        let described = form.describe(&schema)?;
        let mut properties = WriterProperties::builder()
            .set_compression(codec)
            .set_data_page_size_limit(budget.page)
            .set_dictionary_enabled(budget.dictionary >= EMPTY_DICTIONARY_BYTES)
            .set_dictionary_page_size_limit(budget.dictionary)
            // A file must have a page index for all of its columns or for none.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        // The crate's bounds would leave NaN out, and a reader would skip it by them.
        for leaf in
            described.columns().iter().filter(|leaf| [Type::FLOAT, Type::DOUBLE].contains(&leaf.physical_type()))
        {
            properties = properties.set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
        }
        let file = SerializedFileWriter::new(io::sink(), described.root_schema_ptr(), Arc::new(properties.build()))?;
        Ok(Self { factory: ArrowRowGroupWriterFactory::new(&file, schema), leaves: Vec::new() })
    }
}

impl ColumnWriter for DelegatedColumn {
    fn write(&mut self, field: &Field, array: &ArrayRef, _: &mut PageCompressor) -> Result<()> {
        check_nulls(field, array.null_count())?;
        if self.leaves.is_empty() {
            // The row group's number matters only to encryption.
            self.leaves = self.factory.create_column_writers(0)?;
        }
        self.leaves.iter_mut().zip(compute_leaves(field, array)?).try_for_each(|(writer, leaf)| writer.write(&leaf))
    }

    fn memory(&self) -> usize {
        self.leaves.iter().map(ArrowColumnWriter::memory_size).sum()
    }

    fn end_chunk(&mut self, group: &mut RowGroupWriter<'_>, _: &mut PageCompressor) -> Result<()> {
        self.leaves.drain(..).try_for_each(|writer| writer.close()?.append_to_row_group(group))
    }
}

//! Writes files and reads them back.

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use driftline_core::target::{Compression, WriteOptions};
use driftline_parquet::FileWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

pub(crate) const ROOMY: WriteOptions = WriteOptions { compression: Compression::Snappy, memory_per_writer: 64 << 20 };

pub(crate) fn write(schema: &SchemaRef, batches: &[RecordBatch], options: WriteOptions) -> Bytes {
    let mut writer = FileWriter::new(schema.clone(), options).unwrap();
    let mut pieces = Vec::new();
    for batch in batches {
        writer.write(batch).unwrap();
        pieces.extend(writer.take_output());
    }
    pieces.extend(writer.finish().unwrap().0);
    pieces.concat().into()
}

pub(crate) fn read(file: &Bytes) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file.clone()).unwrap();
    let reader = builder.build().unwrap();
    let schema = reader.schema();
    concat_batches(&schema, &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

pub(crate) fn footer(file: &Bytes) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(file).unwrap()
}

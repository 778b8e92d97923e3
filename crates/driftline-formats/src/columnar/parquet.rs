//! Parquet, a row group to a split.

use std::convert::Infallible;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use driftline_core::source::{Bounds, Split};
use driftline_core::{Error, ErrorCode, Result};
use futures::stream::{self, StreamExt, TryStreamExt};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type as Stored, TypePtr};

use super::calendar::Legacy;
use super::interpreted::Meanings;
use super::leaves::map_leaves;
use super::meaning::{Meaning, plain_type};
use super::{Batches, Container, damaged, guarded, int96, row_group, statistics};
use crate::Blob;

/// Most footers lie within this much of the end.
const TAIL_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub(super) struct ParquetFile {
    blob: Arc<dyn Blob>,
    metadata: ArrowReaderMetadata,
    /// The same with int96 in nanoseconds instead of microseconds.
    nanosecond_metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub(super) async fn open(blob: Arc<dyn Blob>) -> Result<(Self, Meanings)> {
        let footer = read_footer(blob.as_ref()).await?;
        let as_written = footer.file_metadata().clone();
        let stored = Arc::new(for_decoder(footer)?);
        let interpret = |options| guarded(|| ArrowReaderMetadata::try_new(Arc::clone(&stored), options));
        let plain = interpret(ArrowReaderOptions::new())
            .or_else(|_| interpret(ArrowReaderOptions::new().with_skip_arrow_metadata(true)))?;
        let descriptor = plain.parquet_schema();
        if plain.schema().fields().len() != descriptor.root_schema().get_fields().len() {
            return Err(damaged("a group of columns is empty"));
        }
        let has_int96 = descriptor.columns().iter().any(|column| column.physical_type() == Physical::INT96);
        let with_int96_in = |unit| {
            let schema = || Arc::new(int96::schema_in(unit, plain.schema(), descriptor));
            if has_int96 { interpret(ArrowReaderOptions::new().with_schema(schema())) } else { Ok(plain.clone()) }
        };
        let nanosecond_metadata = with_int96_in(TimeUnit::Nanosecond)?;
        let file = Self { blob, metadata: with_int96_in(TimeUnit::Microsecond)?, nanosecond_metadata };
        let meanings = file.meanings(&as_written);
        Ok((file, meanings))
    }

    fn meanings(&self, written: &FileMetaData) -> Meanings {
        let pairs = written.key_value_metadata().into_iter().flatten();
        let metadata = pairs.map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default())).collect();
        let legacy = Legacy::of(&metadata);
        let meaning = |stored: &ColumnDescriptor, leaf: &DataType| {
            let is_julian = match plain_type(leaf) {
                _ if is_interval(stored) => {
                    return Some(Meaning::Interval { is_signed: metadata.contains_key(ARROW_SCHEMA_META_KEY) });
                }
                DataType::Date32 => legacy.dates,
                DataType::Timestamp(..) if stored.physical_type() == Physical::INT96 => legacy.int96,
                DataType::Timestamp(_, Some(_)) => legacy.timestamps,
                _ => false,
            };
            is_julian.then(|| Meaning::Julian { zone: legacy.zone.clone() })
        };
        let mut stored = written.schema_descr().columns().iter();
        let mut meanings = Meanings::new();
        for (column, field) in self.schema().fields().iter().enumerate() {
            let mut of_leaves = Vec::new();
            map_leaves(field.data_type(), &mut |leaf| {
                of_leaves.push(stored.next().and_then(|stored| meaning(stored, leaf)));
                leaf.clone()
            });
            if of_leaves.iter().any(Option::is_some) {
                meanings.insert(column, of_leaves);
            }
        }
        meanings
    }
}

impl Container for ParquetFile {
    fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    fn splits(&self) -> Vec<Split> {
        let splits = self.metadata.metadata().row_groups().iter().zip(0..).map(|(group, start)| {
            let sizes = group.columns().iter().map(|column| column.compressed_size().unsigned_abs());
            let bytes = sizes.fold(0, u64::saturating_add).min(self.blob.size());
            Split { start, end: start + 1, rows: group.num_rows().cast_unsigned(), bytes, ..Split::default() }
        });
        splits.filter(|split| split.rows > 0).collect()
    }

    fn batches(&self, split: &Split, columns: &[usize]) -> Result<Batches> {
        let (positions, with_int96): (Vec<usize>, Vec<usize>) =
            columns.iter().enumerate().filter(|(_, column)| self.hides_digits(**column)).unzip();
        let file = self.clone();
        let group = split.start as usize;
        let columns = columns.to_vec();
        let begun = async move {
            let (micros, rows) = row_group::read(Arc::clone(&file.blob), file.metadata, group, &columns, None).await?;
            if positions.is_empty() {
                return Ok::<_, Error>(micros);
            }
            let (nanos, _) =
                row_group::read(file.blob, file.nanosecond_metadata, group, &with_int96, Some(rows)).await?;
            Ok(micros
                .zip(nanos)
                .map(move |(micros, nanos)| int96::restore_digits(micros?, &nanos?, &positions))
                .boxed())
        };
        Ok(stream::once(begun).try_flatten().boxed())
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        guarded(|| Ok::<_, Infallible>(statistics::bounds(&self.metadata, column))).ok()?
    }

    fn nulls(&self, column: usize) -> Option<u64> {
        statistics::nulls(&self.metadata, column)
    }

    fn hides_digits(&self, column: usize) -> bool {
        self.schema().fields().get(column) != self.nanosecond_metadata.schema().fields().get(column)
    }
}

async fn read_footer(blob: &dyn Blob) -> Result<ParquetMetaData> {
    let size = blob.size();
    let mut tail = blob.read(size.saturating_sub(TAIL_BYTES)..size).await?;
    let ending = tail.last_chunk().and_then(|bytes| FooterTail::try_new(bytes).ok());
    let ending = ending.ok_or_else(|| damaged("it does not end as a Parquet file does"))?;
    if ending.is_encrypted_footer() {
        return Err(Error::new(ErrorCode::UnsupportedFile, "the file is encrypted")
            .with_hint("have it sent without encryption"));
    }
    let length = ending.metadata_length() + 8;
    if length > tail.len() {
        let start = size.checked_sub(length as u64).ok_or_else(|| damaged("its footer is longer than itself"))?;
        tail = blob.read(start..size).await?;
    }
    guarded(|| ParquetMetaDataReader::decode_metadata(&tail[tail.len() - length..tail.len() - 8]))
}

/// The decoder would believe a footer that wrongly says there are no rows, and would drop an interval's months.
fn for_decoder(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let add = |sum: i64, rows: i64| sum.checked_add(rows).filter(|_| rows >= 0);
    let rows = metadata.row_groups().iter().map(|group| group.num_rows()).try_fold(0, add);
    let rows = rows.ok_or_else(|| damaged("a count of rows is impossible"))?;
    let file = metadata.file_metadata();
    if rows == file.num_rows() && !file.schema_descr().columns().iter().any(|column| is_interval(column)) {
        return Ok(metadata);
    }
    let root = guarded(|| with_intervals_as_bytes(&file.schema_descr().root_schema_ptr()))?;
    let counted = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(String::from),
        file.key_value_metadata().cloned(),
        Arc::new(SchemaDescriptor::new(root)),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(counted, metadata.row_groups().to_vec()))
}

fn is_interval(column: &ColumnDescriptor) -> bool {
    column.converted_type() == ConvertedType::INTERVAL
}

fn with_intervals_as_bytes(stored: &TypePtr) -> ParquetResult<TypePtr> {
    Ok(Arc::new(match &**stored {
        Stored::GroupType { basic_info, fields } => Stored::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(with_intervals_as_bytes).collect::<ParquetResult<_>>()?,
        },
        Stored::PrimitiveType { basic_info, physical_type, type_length, .. }
            if basic_info.converted_type() == ConvertedType::INTERVAL =>
        {
            Stored::primitive_type_builder(basic_info.name(), *physical_type)
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .build()?
        }
        Stored::PrimitiveType { .. } => return Ok(Arc::clone(stored)),
    }))
}

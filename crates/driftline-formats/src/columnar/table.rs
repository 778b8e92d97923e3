//! The Parquet files of a table as one run of rows, in the table's own columns. An older file may lack some of those or
//! have narrower types, and none holds its partition's values.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array, make_array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Field, SchemaRef};
use driftline_core::source::{Source, Split};
use driftline_core::{Error, ErrorCode, ReadOptions, Result, Type};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use super::interpreted::Interpreted;
use super::leaves::{map_leaf_arrays, map_leaves};
use super::parquet::ParquetFile;
use super::{Batches, ColumnarSource, Container, only_counts};
use crate::{Blob, Context};

const STRICTLY: CastOptions = CastOptions { safe: false, format_options: arrow::util::display::FormatOptions::new() };

#[derive(Debug)]
pub struct TableFile {
    pub name: String,
    pub blob: Arc<dyn Blob>,
    /// By the name of each partition column, its value as text.
    pub partition: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug)]
pub struct TableRows {
    schema: SchemaRef,
    /// Each split of each file. A split of the whole starts at its position here.
    pieces: Arc<[(Arc<OpenFile>, Split)]>,
}

#[derive(Debug)]
struct OpenFile {
    name: String,
    content: Interpreted<ParquetFile>,
    /// For each of the table's columns.
    origins: Vec<Origin>,
}

#[derive(Clone, Debug)]
enum Origin {
    /// The file's column at this position.
    Stored(usize),
    /// One value for all its rows.
    Partition(ArrayRef),
    Lacking,
}

impl TableRows {
    pub async fn open(schema: SchemaRef, files: Vec<TableFile>, context: &Context) -> Result<Self> {
        let mut jobs = Vec::new();
        for file in files {
            jobs.push(OpenFile::open(file, Arc::clone(&schema), context.clone()));
        }
        let mut pieces = Vec::new();
        let mut opened = context.in_parallel(jobs.into_iter());
        while let Some(file) = opened.try_next().await? {
            let file = Arc::new(file?);
            pieces.extend(file.content.splits().into_iter().map(|split| (Arc::clone(&file), split)));
        }
        Ok(Self { schema, pieces: pieces.into() })
    }

    pub fn rows(&self) -> u64 {
        self.pieces.iter().map(|(_, split)| split.rows).sum()
    }

    /// Some columns of all the rows, in order. There must be at least one.
    pub fn read(&self, columns: Vec<usize>) -> BoxStream<'static, Result<RecordBatch>> {
        let table = self.clone();
        stream::iter(self.splits()).map(move |split| table.batches(&split, &columns)).try_flatten().boxed()
    }

    pub fn into_source(self, name: &str, options: &ReadOptions, context: &Context) -> Result<Arc<dyn Source>> {
        ColumnarSource::over(Ok(Arc::new(self)), "parquet", name, options, context)
    }
}

impl Container for TableRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn splits(&self) -> Vec<Split> {
        self.pieces.iter().zip(0..).map(|((_, split), start)| Split { start, end: start + 1, ..*split }).collect()
    }

    fn batches(&self, split: &Split, columns: &[usize]) -> Result<Batches> {
        let (file, split) = &self.pieces[split.start as usize];
        let origins: Vec<Origin> = columns.iter().map(|column| file.origins[*column].clone()).collect();
        let position = |origin: &Origin| if let Origin::Stored(at) = origin { Some(*at) } else { None };
        let mut stored: Vec<usize> = origins.iter().filter_map(position).collect();
        stored.sort_unstable();
        let batches = if stored.is_empty() { only_counts(split.rows) } else { file.content.batches(split, &stored)? };
        let schema = Arc::new(self.schema.project(columns)?);
        let complete = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let mut arrays = Vec::new();
            for (origin, field) in origins.iter().zip(schema.fields()) {
                arrays.push(match origin {
                    Origin::Stored(at) => conformed(batch.column(stored.partition_point(|other| other < at)), field)?,
                    Origin::Partition(value) => take(value, &UInt32Array::from_value(0, batch.num_rows()), None)?,
                    Origin::Lacking => new_null_array(field.data_type(), batch.num_rows()),
                });
            }
            Ok(RecordBatch::try_new(Arc::clone(&schema), arrays)?)
        };
        let name = file.name.clone();
        Ok(batches.map(complete).map_err(move |error: Error| error.in_file(&name)).boxed())
    }
}

impl OpenFile {
    async fn open(file: TableFile, schema: SchemaRef, context: Context) -> Result<Self> {
        let TableFile { name, blob, partition } = file;
        let opened = async {
            let (content, meanings) = ParquetFile::open(context.keep_if_small(blob).await?).await?;
            let content = Interpreted::new(content, meanings)?;
            let origins = origins(&schema, content.schema(), &partition)?;
            Ok::<_, Error>((content, origins))
        };
        let (content, origins) = opened.await.map_err(|error| error.in_file(&name))?;
        Ok(Self { name, content, origins })
    }
}

/// A table's names are the same in any case.
fn origins(table: &SchemaRef, file: &SchemaRef, partition: &BTreeMap<String, Option<String>>) -> Result<Vec<Origin>> {
    let places: HashMap<String, usize> =
        file.fields().iter().map(|field| field.name().to_lowercase()).zip(0..).collect();
    let mut origins = Vec::new();
    for field in table.fields() {
        origins.push(match partition.get(field.name()) {
            Some(text) => {
                let value = cast_with_options(&StringArray::from(vec![text.as_deref()]), field.data_type(), &STRICTLY);
                Origin::Partition(value.map_err(|cause| does_not_fit(field, &cause.to_string()))?)
            }
            None => places.get(&field.name().to_lowercase()).map_or(Origin::Lacking, |at| Origin::Stored(*at)),
        });
    }
    Ok(origins)
}

fn conformed(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let wanted = field.data_type();
    let array = match (array.data_type(), wanted) {
        (held, _) if held == wanted => return Ok(Arc::clone(array)),
        // Some writers do not mark their text as such.
        (DataType::Binary, DataType::Utf8) => {
            cast_with_options(array, wanted, &STRICTLY).map_err(|cause| does_not_fit(field, &cause.to_string()))?
        }
        _ if has_only_instants(wanted) => map_leaf_arrays(array, &mut as_instants)?,
        _ => Arc::clone(array),
    };
    let mut misfits = Vec::new();
    let converted = driftline_values::convert(&array, &Type::from_arrow(wanted), &mut misfits)?;
    misfits.first().map_or(Ok(converted), |misfit| Err(does_not_fit(field, &misfit.reason)))
}

fn has_only_instants(data_type: &DataType) -> bool {
    let mut has_zone = Vec::new();
    map_leaves(data_type, &mut |leaf| {
        if let DataType::Timestamp(_, zone) = leaf {
            has_zone.push(zone.is_some());
        }
        leaf.clone()
    });
    has_zone.contains(&true) && !has_zone.contains(&false)
}

/// An int96 does not say that it is in UTC.
fn as_instants(leaf: &ArrayRef) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, None) = leaf.data_type() else { return Ok(Arc::clone(leaf)) };
    let zoned = DataType::Timestamp(*unit, Some("UTC".into()));
    Ok(make_array(leaf.to_data().into_builder().data_type(zoned).build()?))
}

fn does_not_fit(field: &Field, why: &str) -> Error {
    Error::new(ErrorCode::ValueDoesNotFit, format!("column `{}` is not as its table says: {why}", field.name()))
        .with_column(field.name())
        .with_hint("mend the table with the program that wrote it")
}

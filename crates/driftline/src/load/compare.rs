//! Compares a source's rows with a target's, in bounded memory.
//!
//! Each side is first summed by the hashes of its keys. Only if some sums differ are their rows read again, and sorted.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::array_value_to_string;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftline_contract::Purpose;
use driftline_core::{Column, Error, Result, Type, audit};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::json;
use super::keys::{Encoded, Sorter};
use super::stored::{Batches, current_rows, endings, stored_rows};
use super::transaction::Transaction;
use crate::input::Part;
use crate::inspect::{Expected, Inspection, Inspector, Pass};
use crate::plan::{TablePlan, compile, some_columns};
use crate::request::{Request, Runtime};

const BUCKETS: usize = 1 << 16;
const KEYS_SHOWN: usize = 5;
/// What a null is hashed as.
const NULL: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Debug, Default)]
pub(crate) struct Differences {
    /// Of the source.
    pub rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    /// The first few, by column. Where there is no key, they are whole rows.
    pub keys: Vec<Map<String, Value>>,
}

/// Where a target's rows are.
pub(crate) enum StoredSide<'a> {
    Nowhere,
    Table(&'a Transaction),
    /// Plain files, whose columns are found by name.
    Files(Box<TablePlan>),
}

/// The parts as one table, with all of their values looked at.
pub(crate) async fn judged(
    request: &Request,
    purpose: Purpose,
    expected: Expected,
    parts: Vec<Arc<dyn Part>>,
) -> Result<TablePlan> {
    let inspector = Inspector::new(request, purpose, expected);
    let mut inspection = Inspection::new(request, None);
    inspector.open(parts, &mut inspection).await?;
    inspector.profile(Pass::Values, &mut inspection).await?;
    compile(inspector.judge(&mut inspection)?.swap_remove(0))
}

/// With `ignores_extra`, the target may keep rows that the source has lost.
pub(crate) async fn compare(
    runtime: &Runtime,
    source: &TablePlan,
    stored: &StoredSide<'_>,
    ignores_extra: bool,
) -> Result<Differences> {
    let shape = Arc::new(Shape::new(source, stored));
    let sides = async || -> Result<[Batches; 2]> {
        Ok([by_name(source_rows(runtime, source)?, &shape.columns), stored.read(runtime, &shape.columns).await?])
    };

    let [of_source, of_target] = sides().await?.map(|batches| tokio::spawn(Arc::clone(&shape).sums(batches)));
    let (rows, of_source) = of_source.await.map_err(Error::internal)??;
    let (_, of_target) = of_target.await.map_err(Error::internal)??;
    let mut differences = Differences { rows, ..Differences::default() };
    if of_source == of_target {
        return Ok(differences);
    }

    let mut sorter = Sorter::new(runtime.memory() / 4);
    for (side, mut batches) in (0..).zip(sides().await?) {
        while let Some(batch) = batches.try_next().await? {
            let columns = shape.arrays(&batch)?;
            let keys = Encoded::new(&shape.key_in(&columns))?;
            for (row, (bucket, hash)) in shape.hashes(&columns)?.enumerate() {
                if of_source[bucket] != of_target[bucket] {
                    sorter.push(&[keys.get(row), &hash.to_be_bytes(), &[side]])?;
                }
            }
        }
    }
    count(sorter, &shape, ignores_extra, &mut differences).await.map(|()| differences)
}

/// Each record is a key, a row's hash and its side.
async fn count(sorter: Sorter, shape: &Shape, ignores_extra: bool, differences: &mut Differences) -> Result<()> {
    let mut sorted = sorter.finish()?;
    let mut record = Vec::new();
    let mut has_next = sorted.next(&mut record)?;
    while has_next {
        let key = record[..record.len() - 9].to_vec();
        // The rows of each side that the other has no equal of.
        let mut unmatched = [0_u64; 2];
        while has_next && record[..record.len() - 9] == key {
            let row = record[..record.len() - 1].to_vec();
            let mut counts = [0_u64; 2];
            while has_next && record[..record.len() - 1] == row {
                counts[usize::from(record[row.len()])] += 1;
                has_next = sorted.next(&mut record)?;
            }
            unmatched = [0, 1].map(|side| unmatched[side] + counts[side].saturating_sub(counts[1 - side]));
        }
        let different = unmatched[0].min(unmatched[1]);
        let extra = if ignores_extra { 0 } else { unmatched[1] - different };
        differences.different += different;
        differences.missing += unmatched[0] - different;
        differences.extra += extra;
        if unmatched[0] + extra > 0 && differences.keys.len() < KEYS_SHOWN {
            differences.keys.push(shape.shown(&key)?);
        }
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

impl StoredSide<'_> {
    /// The current rows, with these columns first.
    async fn read(&self, runtime: &Runtime, columns: &[Column]) -> Result<Batches> {
        match self {
            Self::Nowhere => Ok(futures::stream::empty().boxed()),
            Self::Table(target) => {
                let endings = endings(target, 0);
                Ok(current_rows(stored_rows(runtime, target, 0, &[columns, &endings].concat()).await?, endings.len()))
            }
            Self::Files(files) => {
                Ok(by_name(some_columns(runtime, files, &Vec::from_iter(0..files.columns.len()))?, columns))
            }
        }
    }
}

/// Without those that are deletes.
fn source_rows(runtime: &Runtime, source: &TablePlan) -> Result<Batches> {
    let batches = some_columns(runtime, source, &Vec::from_iter(0..source.columns.len()))?;
    let Some(rule) = source.rules.deletes.clone() else { return Ok(batches) };
    let standing = move |batch: RecordBatch| {
        let inputs = batch.project(&rule.expression.places)?;
        let marks = rule.evaluate("", inputs.columns(), &Int64Array::from_value(0, batch.num_rows()));
        Ok(filter_record_batch(&batch, &marks.into_iter().map(|mark| mark.map(|is_delete| !is_delete)).collect())?)
    };
    Ok(batches.map(move |batch| standing(batch?)).boxed())
}

/// A column that the rows lack is null.
fn by_name(batches: Batches, columns: &[Column]) -> Batches {
    let columns = columns.to_vec();
    let picked = move |batch: RecordBatch| {
        let values = |column: &Column| {
            let nulls = || arrow::array::new_null_array(&column.ty.to_arrow(), batch.num_rows());
            (column.name.clone(), batch.column_by_name(&column.name).cloned().unwrap_or_else(nulls))
        };
        Ok(RecordBatch::try_from_iter(columns.iter().map(values))?)
    };
    batches.map(move |batch| picked(batch?)).boxed()
}

struct Shape {
    columns: Vec<Column>,
    key: Vec<usize>,
    /// The target is no lake table.
    may_respell: bool,
    /// The target is delimited text, which reads back neither an empty text nor the type of a nested value.
    is_text: bool,
}

impl Shape {
    fn new(source: &TablePlan, stored: &StoredSide) -> Self {
        let mut columns = source.columns.clone();
        let mut key: Vec<usize> = (0..columns.len()).filter(|place| columns[*place].key).collect();
        if key.is_empty() {
            key.extend(0..columns.len());
        }
        let mut is_text = false;
        if let StoredSide::Files(files) = stored {
            is_text = files.columns.iter().all(|column| column.ty == Type::TEXT);
            let is_extra =
                |own: &&Column| !audit::is_audit(&own.name) && source.columns.iter().all(|it| it.name != own.name);
            columns.extend(files.columns.iter().filter(is_extra).cloned());
        }
        for column in columns.iter_mut().filter(|it| is_text && (it.ty.to_arrow().is_nested() || it.ty == Type::Binary))
        {
            column.ty = Type::TEXT;
        }
        let may_respell = !matches!(stored, StoredSide::Table(it) if it.state().tables[0].files.is_some());
        Self { columns, key, may_respell, is_text }
    }

    fn arrays(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.columns.iter().zip(batch.columns()).map(|(column, values)| self.comparable(&column.ty, values)).collect()
    }

    /// A value that does not fit its type becomes null, and so differs.
    fn comparable(&self, ty: &Type, values: &ArrayRef) -> Result<ArrayRef> {
        let values: ArrayRef = match values.data_type() {
            own if *own == ty.to_arrow() => Arc::clone(values),
            DataType::Binary if self.is_text => Arc::new(
                values
                    .as_binary::<i32>()
                    .iter()
                    .map(|bytes| Some(BASE64_STANDARD.encode(bytes?)))
                    .collect::<StringArray>(),
            ),
            _ => driftline_values::convert(values, ty, &mut Vec::new())?,
        };
        Ok(match values.data_type() {
            _ if !self.may_respell => values,
            DataType::Utf8 if *ty == Type::Json => json::canonical(&values),
            DataType::Utf8 if self.is_text => Arc::new(
                values
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.filter(|text| !text.is_empty()))
                    .collect::<StringArray>(),
            ),
            // Some systems have no negative zero.
            DataType::Float32 => {
                Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(|value| value + 0.0))
            }
            DataType::Float64 => {
                Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|value| value + 0.0))
            }
            _ => values,
        })
    }

    fn key_in(&self, columns: &[ArrayRef]) -> Vec<ArrayRef> {
        self.key.iter().map(|place| Arc::clone(&columns[*place])).collect()
    }

    /// For each row, the bucket of its key and the hash of all its values.
    fn hashes(&self, columns: &[ArrayRef]) -> Result<impl Iterator<Item = (usize, u64)> + use<>> {
        let mut of_keys = vec![0; columns[0].len()];
        self.key.iter().try_for_each(|place| mix_in(&mut of_keys, &columns[*place]))?;
        let mut of_rows = of_keys.clone();
        for place in (0..columns.len()).filter(|place| !self.key.contains(place)) {
            mix_in(&mut of_rows, &columns[place])?;
        }
        Ok(of_keys.into_iter().map(|hash| hash as usize % BUCKETS).zip(of_rows))
    }

    /// With the count of rows.
    async fn sums(self: Arc<Self>, mut batches: Batches) -> Result<(u64, Vec<u64>)> {
        let mut sums = vec![0_u64; BUCKETS];
        let mut rows = 0;
        while let Some(batch) = batches.try_next().await? {
            self.hashes(&self.arrays(&batch)?)?
                .for_each(|(bucket, hash)| sums[bucket] = sums[bucket].wrapping_add(hash));
            rows += batch.num_rows() as u64;
        }
        Ok((rows, sums))
    }

    fn shown(&self, key: &[u8]) -> Result<Map<String, Value>> {
        let columns = || self.key.iter().map(|place| &self.columns[*place]);
        let converter = RowConverter::new(columns().map(|column| SortField::new(column.ty.to_arrow())).collect())?;
        let value = |(column, values): (&Column, ArrayRef)| {
            let text = values.is_valid(0).then(|| array_value_to_string(&values, 0)).transpose()?;
            let number = text.as_ref().filter(|_| column.ty.is_integer()).and_then(|text| text.parse::<i64>().ok());
            Ok((column.name.clone(), number.map_or_else(|| text.into(), Value::from)))
        };
        columns().zip(converter.convert_rows([converter.parser().parse(key)])?).map(value).collect()
    }
}

/// Each step can be undone, so rows that differ in one number never have the same hash.
fn mix(hash: u64, value: u64) -> u64 {
    let mixed = (hash.rotate_left(29) ^ value).wrapping_add(NULL).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 31).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 32
}

fn mix_in(hashes: &mut [u64], values: &ArrayRef) -> Result<()> {
    fn with(hashes: &mut [u64], values: &ArrayRef, own: impl Iterator<Item = u64>) {
        let nulls = values.nulls();
        for (row, (hash, own)) in hashes.iter_mut().zip(own).enumerate() {
            *hash = if nulls.is_some_and(|nulls| nulls.is_null(row)) { mix(!*hash, NULL) } else { mix(*hash, own) };
        }
    }
    let data = values.to_data();
    match (values.data_type(), values.data_type().primitive_width()) {
        (DataType::Utf8, _) => with(
            hashes,
            values,
            values.as_string::<i32>().iter().map(|text| xxh3_64(text.unwrap_or_default().as_bytes())),
        ),
        (_, Some(4)) => with(hashes, values, data.buffer::<u32>(0).iter().map(|value| u64::from(*value))),
        (_, Some(8)) => with(hashes, values, data.buffer::<u64>(0).iter().copied()),
        (_, Some(16)) => {
            with(hashes, values, data.buffer::<i128>(0).iter().map(|value| mix(*value as u64, (value >> 64) as u64)))
        }
        _ => {
            let encoded = Encoded::new(std::slice::from_ref(values))?;
            with(hashes, values, (0..values.len()).map(|row| xxh3_64(encoded.get(row))));
        }
    }
    Ok(())
}

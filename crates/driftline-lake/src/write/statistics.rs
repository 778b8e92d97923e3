//! A file's statistics in Delta's encoding. Readers skip files by them, so a bound that might be
//! wrong is left out.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{SortOptions, sort_limit};
use arrow::datatypes::{
    DataType, Date32Type, Field, Float32Type, Float64Type, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use arrow::util::display::array_value_to_string;
use chrono::{DateTime, Datelike};
use driftline_core::{Column, audit};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::ParquetMetaData;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// Delta's default. The key and the audit columns get statistics too, wherever they stand.
const LEADING_COLUMNS: usize = 32;
const TEXT_CHARS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Least,
    Greatest,
}

/// Bounds are raw JSON, because a decimal must not pass through a float.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Encoded<'a> {
    num_records: i64,
    min_values: BTreeMap<&'a str, Box<RawValue>>,
    max_values: BTreeMap<&'a str, Box<RawValue>>,
    null_count: BTreeMap<&'a str, u64>,
}

pub(super) struct Statistics {
    schema: SchemaRef,
    /// The positions of the columns that get statistics.
    wanted: Vec<usize>,
    /// Parquet's bounds pass over NaN, which SQL engines sort above every number.
    with_nan: HashSet<usize>,
}

impl Statistics {
    pub(super) fn new(schema: SchemaRef) -> Self {
        let is_wanted = |index: &usize| {
            let field = schema.field(*index);
            let matters = *index < LEADING_COLUMNS || audit::is_audit(field.name()) || Column::from_field(field).key;
            matters && !field.data_type().is_nested()
        };
        Self { wanted: (0..schema.fields().len()).filter(is_wanted).collect(), schema, with_nan: HashSet::new() }
    }

    pub(super) fn observe(&mut self, batch: &RecordBatch) {
        let has_nan = |array: &ArrayRef| match array.data_type() {
            DataType::Float32 => array.as_primitive::<Float32Type>().values().iter().any(|value| value.is_nan()),
            DataType::Float64 => array.as_primitive::<Float64Type>().values().iter().any(|value| value.is_nan()),
            _ => false,
        };
        self.with_nan.extend(self.wanted.iter().filter(|index| has_nan(batch.column(**index))));
    }

    /// Any of their floats may be NaN.
    pub(super) fn note_unseen_rows(&mut self) {
        self.with_nan.extend(self.wanted.iter().filter(|index| self.schema.field(**index).data_type().is_floating()));
    }

    pub(super) fn encode(&self, file: &ParquetMetaData) -> Option<String> {
        let mut encoded = Encoded { num_records: file.file_metadata().num_rows(), ..Encoded::default() };
        for &index in &self.wanted {
            self.describe(index, self.schema.field(index), file, &mut encoded);
        }
        serde_json::to_string(&encoded).ok()
    }

    /// Stops at the first thing that the file's row groups do not all tell.
    fn describe<'a>(
        &self,
        index: usize,
        field: &'a Field,
        file: &ParquetMetaData,
        into: &mut Encoded<'a>,
    ) -> Option<()> {
        let name = field.name().as_str();
        let groups = file.row_groups();
        let column = StatisticsConverter::try_new(name, &self.schema, file.file_metadata().schema_descr()).ok()?;
        let column = column.with_missing_null_counts_as_zero(false);
        let nulls: Vec<u64> = column.row_group_null_counts(groups).ok()?.iter().collect::<Option<_>>()?;
        into.null_count.insert(name, nulls.iter().sum());
        if self.with_nan.contains(&index) {
            return None;
        }
        let with_values = groups.iter().zip(&nulls).filter(|(group, nulls)| group.num_rows().unsigned_abs() > **nulls);
        let with_values = with_values.map(|(group, _)| group);
        let least = bound(&column.row_group_mins(with_values.clone()).ok()?, Side::Least)?;
        let greatest = bound(&column.row_group_maxes(with_values).ok()?, Side::Greatest)?;
        into.min_values.insert(name, least);
        into.max_values.insert(name, greatest);
        Some(())
    }
}

/// The outermost of the row groups' bounds.
fn bound(bounds: &ArrayRef, side: Side) -> Option<Box<RawValue>> {
    if bounds.is_empty() || bounds.null_count() > 0 {
        return None;
    }
    let order = SortOptions { descending: side == Side::Greatest, nulls_first: false };
    let value = sort_limit(bounds, Some(order), Some(1)).ok()?;
    let float = |value: f64| to_raw_value(&value).ok().filter(|_| value.is_finite());
    let has_four_digits = |year: i32| (1..=9999).contains(&year);
    let text = match value.data_type() {
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 | DataType::Decimal128(..) => {
            return RawValue::from_string(array_value_to_string(&value, 0).ok()?).ok();
        }
        DataType::Float32 => return float(value.as_primitive::<Float32Type>().value(0).into()),
        DataType::Float64 => return float(value.as_primitive::<Float64Type>().value(0)),
        DataType::Utf8 => shorten(value.as_string::<i32>().value(0), side)?,
        DataType::Date32 => {
            value.as_primitive::<Date32Type>().value_as_date(0).filter(|day| has_four_digits(day.year()))?.to_string()
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            // Delta keeps only milliseconds.
            let micros = value.as_primitive::<TimestampMicrosecondType>().value(0);
            let millis = micros.checked_add(if side == Side::Greatest { 999 } else { 0 })?.div_euclid(1000);
            let moment = DateTime::from_timestamp_millis(millis).filter(|moment| has_four_digits(moment.year()))?;
            format!("{}{}", moment.format("%Y-%m-%dT%H:%M:%S%.3f"), if zone.is_some() { "Z" } else { "" })
        }
        _ => return None,
    };
    to_raw_value(&text).ok()
}

fn shorten(text: &str, side: Side) -> Option<String> {
    let short: String = text.chars().take(TEXT_CHARS).collect();
    if side == Side::Least || short.len() == text.len() { Some(short) } else { text_after(short) }
}

/// A text that sorts after all that begin with `prefix`.
pub(crate) fn text_after(mut prefix: String) -> Option<String> {
    loop {
        if let Some(next) = char::from_u32(u32::from(prefix.pop()?) + 1) {
            prefix.push(next);
            return Some(prefix);
        }
    }
}

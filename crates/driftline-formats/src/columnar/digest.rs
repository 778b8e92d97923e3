//! The hash by which a ledger knows rows that have no bytes of their own. It is stored, so it must never change.
//!
//! It is of names and values. Batches, dictionaries, the width of numbers and offsets, and units of time have no say.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Int64Type, Schema, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use driftline_core::Result;
use xxhash_rust::xxh3::Xxh3;

const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;

pub(super) struct RowsDigest {
    names: Xxh3,
    columns: Vec<Digest>,
}

impl RowsDigest {
    pub(super) fn new(schema: &Schema) -> Self {
        let mut names = Xxh3::new();
        schema.fields().iter().for_each(|field| add_text(&mut names, field.name()));
        Self { names, columns: schema.fields().iter().map(|_| Digest::default()).collect() }
    }

    pub(super) fn update(&mut self, batch: &RecordBatch) -> Result<()> {
        self.columns.iter_mut().zip(batch.columns()).try_for_each(|(digest, column)| digest.update(column))
    }

    pub(super) fn finish(mut self) -> u128 {
        self.columns.iter().for_each(|column| column.add_to(&mut self.names));
        self.names.digest128()
    }
}

/// One column's, or that of what is nested in one. Each part has a hash of its own, so that batches can end anywhere.
#[derive(Default)]
struct Digest {
    kind: String,
    rows: u64,
    null_rows: Xxh3,
    lengths: Xxh3,
    values: Xxh3,
    children: Vec<Digest>,
}

impl Digest {
    fn update(&mut self, array: &ArrayRef) -> Result<()> {
        let mut array = match array.data_type() {
            DataType::Dictionary(_, values) => cast(array, values)?,
            DataType::RunEndEncoded(_, values) => cast(array, values.data_type())?,
            _ => Arc::clone(array),
        };
        let first_row = self.rows;
        self.rows += array.len() as u64;
        if let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            let null_rows = !nulls.inner();
            null_rows.set_indices().for_each(|row| self.null_rows.update(&(first_row + row as u64).to_le_bytes()));
            array = filter(&array, &BooleanArray::new(nulls.into_inner(), None))?;
        }
        if !array.is_empty() {
            self.kind = self.add_values(&array)?;
        }
        Ok(())
    }

    /// None is null. Gives their kind.
    fn add_values(&mut self, array: &ArrayRef) -> Result<String> {
        use DataType as D;
        let (kind, added) = match array.data_type() {
            D::Boolean => ("boolean".into(), self.add_numbers(array, &D::UInt8)),
            D::UInt64 => ("unsigned".into(), self.add_numbers(array, &D::UInt64)),
            ty if ty.is_integer() => ("integer".into(), self.add_numbers(array, &D::Int64)),
            ty if ty.is_floating() => ("float".into(), self.add_numbers(array, &D::Float64)),
            D::Decimal32(_, places) | D::Decimal64(_, places) => {
                (format!("decimal {places}"), self.add_numbers(array, &D::Decimal128(38, *places)))
            }
            ty @ (D::Decimal128(_, places) | D::Decimal256(_, places)) => {
                (format!("decimal {places}"), self.add_numbers(array, ty))
            }
            D::Date32 => ("date".into(), self.add_times(array, NANOSECONDS_PER_DAY)),
            D::Date64 => ("date".into(), self.add_times(array, nanoseconds_in(TimeUnit::Millisecond))),
            D::Time32(unit) | D::Time64(unit) => ("time".into(), self.add_times(array, nanoseconds_in(*unit))),
            D::Timestamp(unit, None) => ("timestamp".into(), self.add_times(array, nanoseconds_in(*unit))),
            D::Timestamp(unit, Some(_)) => ("instant".into(), self.add_times(array, nanoseconds_in(*unit))),
            D::Duration(unit) => ("duration".into(), self.add_times(array, nanoseconds_in(*unit))),
            ty @ D::Interval(_) => ("interval".into(), self.add_numbers(array, ty)),
            ty if ty.is_string() => ("text".into(), self.add_bytes(&cast(array, &D::LargeUtf8)?)),
            D::Binary | D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => {
                ("bytes".into(), self.add_bytes(array))
            }
            D::List(item)
            | D::LargeList(item)
            | D::ListView(item)
            | D::LargeListView(item)
            | D::FixedSizeList(item, _) => {
                let lists = cast(array, &D::LargeList(Arc::clone(item)))?;
                ("list".into(), self.add_lists(lists.as_list::<i64>().offsets(), lists.as_list::<i64>().values()))
            }
            D::Map(..) => {
                let offsets: Vec<i64> = array.as_map().offsets().iter().map(|offset| i64::from(*offset)).collect();
                ("list".into(), self.add_lists(&offsets, &(Arc::new(array.as_map().entries().clone()) as _)))
            }
            D::Struct(fields) => {
                let names = fields.iter().map(|field| format!(" {} {}", field.name().len(), field.name()));
                (format!("struct{}", names.collect::<String>()), self.add_children(array.as_struct().columns()))
            }
            _ => ("other".into(), self.add_printed(array)),
        };
        added.map(|()| kind)
    }

    fn add_numbers(&mut self, array: &ArrayRef, ty: &DataType) -> Result<()> {
        let data = cast(array, ty)?.into_data();
        let width = ty.primitive_width().unwrap_or(1);
        self.values.update(&data.buffers()[0][data.offset() * width..][..data.len() * width]);
        Ok(())
    }

    fn add_times(&mut self, array: &ArrayRef, nanoseconds_per_count: i128) -> Result<()> {
        let is_narrow = array.data_type().primitive_width() == Some(4);
        let counts =
            cast(&cast(array, if is_narrow { &DataType::Int32 } else { &DataType::Int64 })?, &DataType::Int64)?;
        let counts = counts.as_primitive::<Int64Type>().values().iter();
        let times: Vec<_> = counts.map(|count| (i128::from(*count) * nanoseconds_per_count).to_le_bytes()).collect();
        self.values.update(times.as_flattened());
        Ok(())
    }

    fn add_bytes(&mut self, array: &ArrayRef) -> Result<()> {
        let bytes = cast(array, &DataType::LargeBinary)?;
        let used = self.add_lengths(bytes.as_binary::<i64>().offsets());
        self.values.update(&bytes.as_binary::<i64>().value_data()[used]);
        Ok(())
    }

    fn add_lists(&mut self, offsets: &[i64], items: &ArrayRef) -> Result<()> {
        let used = self.add_lengths(offsets);
        self.add_children(&[items.slice(used.start, used.len())])
    }

    /// Gives the range that the offsets span.
    fn add_lengths(&mut self, offsets: &[i64]) -> std::ops::Range<usize> {
        let lengths: Vec<_> = offsets.windows(2).map(|pair| (pair[1] - pair[0]).to_le_bytes()).collect();
        self.lengths.update(lengths.as_flattened());
        offsets[0] as usize..offsets[offsets.len() - 1] as usize
    }

    fn add_children(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.children.resize_with(arrays.len(), Self::default);
        self.children.iter_mut().zip(arrays).try_for_each(|(digest, array)| digest.update(array))
    }

    fn add_printed(&mut self, array: &ArrayRef) -> Result<()> {
        let values = ArrayFormatter::try_new(array, &FormatOptions::new())?;
        for row in 0..array.len() {
            add_text(&mut self.values, &values.value(row).try_to_string()?);
        }
        Ok(())
    }

    fn add_to(&self, whole: &mut Xxh3) {
        add_text(whole, &self.kind);
        whole.update(&self.rows.to_le_bytes());
        for part in [&self.null_rows, &self.lengths, &self.values] {
            whole.update(&part.digest128().to_le_bytes());
        }
        self.children.iter().for_each(|child| child.add_to(whole));
    }
}

fn add_text(hash: &mut Xxh3, text: &str) {
    hash.update(&(text.len() as u64).to_le_bytes());
    hash.update(text.as_bytes());
}

fn nanoseconds_in(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use arrow::array::{Int64Array, ListArray, StringArray, TimestampSecondArray};
    use arrow::datatypes::Field;

    use super::*;

    fn digest_of(columns: &[(&str, ArrayRef)], rows_per_batch: usize) -> u128 {
        let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let mut digest = RowsDigest::new(&batch.schema());
        for start in (0..batch.num_rows()).step_by(rows_per_batch) {
            digest.update(&batch.slice(start, rows_per_batch.min(batch.num_rows() - start))).unwrap();
        }
        digest.finish()
    }

    fn texts(values: &[Option<&str>]) -> ArrayRef {
        Arc::new(StringArray::from(values.to_vec()))
    }

    fn lists(values: &[Option<&[i64]>]) -> ArrayRef {
        let lists = values.iter().map(|list| list.map(|items| items.iter().copied().map(Some)));
        Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))
    }

    #[test]
    fn the_same_rows_have_one_digest_in_every_release() {
        let columns = [
            ("id", Arc::new(Int64Array::from(vec![Some(1), None, Some(3)])) as ArrayRef),
            ("name", texts(&[None, Some("a text that no view holds inline"), Some("")])),
            ("at", Arc::new(TimestampSecondArray::from(vec![Some(7), Some(-1), None]))),
            ("items", lists(&[Some(&[1, 2]), None, Some(&[3])])),
        ];
        let digest = digest_of(&columns, 3);
        assert_eq!(format!("{digest:032x}"), "5b0e389dc8c7c40ad8e38abb98f0f8bb");
        for text in [DataType::Utf8View, DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into())] {
            let items = DataType::LargeList(Field::new("element", DataType::Int16, true).into());
            let types = [DataType::Int8, text, DataType::Timestamp(TimeUnit::Nanosecond, None), items];
            let recast: Vec<_> =
                columns.iter().zip(&types).map(|((name, array), ty)| (*name, cast(array, ty).unwrap())).collect();
            (1..=3).for_each(|rows_per_batch| assert_eq!(digest_of(&recast, rows_per_batch), digest));
        }
    }

    #[test]
    fn other_rows_have_another() {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
        let columns = [
            ("a", texts(&[Some("ab"), Some("c")])),
            ("b", texts(&[Some("ab"), Some("c")])),
            ("a", texts(&[Some("a"), Some("bc")])),
            ("a", texts(&[Some("abc"), Some("")])),
            ("a", texts(&[Some("abc"), None])),
            ("a", texts(&[None, Some("abc")])),
            ("a", lists(&[Some(&[1]), Some(&[2])])),
            ("a", lists(&[Some(&[1, 2]), Some(&[])])),
            ("a", cast(&numbers, &DataType::Timestamp(TimeUnit::Second, None)).unwrap()),
            ("a", cast(&numbers, &DataType::Timestamp(TimeUnit::Millisecond, None)).unwrap()),
            ("a", cast(&numbers, &DataType::Duration(TimeUnit::Second)).unwrap()),
            ("a", numbers),
        ];
        let digests: HashSet<u128> = columns.chunks(1).map(|column| digest_of(column, 2)).collect();
        assert_eq!(digests.len(), columns.len());
    }
}

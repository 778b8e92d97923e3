//! Arrays of every type, in the shapes that lead to each encoding.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, TimeUnit};
use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Constant,
    Counting,
    Runs(usize),
    Distinct(u64),
    /// Random in so many bits, around zero.
    Spread(u32),
    /// Fills a dictionary after some pages have used it.
    FewThenMany,
    Extremes,
}

#[derive(Clone, Copy, Debug)]
enum Nulls {
    Forbidden,
    None,
    All,
    OneIn(u64),
    AllButOneIn(u64),
    Stretches(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    data_type: DataType,
    shape: Shape,
    nulls: Nulls,
    seed: u64,
}

fn data_types() -> Vec<DataType> {
    use DataType as D;
    let units = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
    let mut types = vec![D::Boolean, D::Int8, D::Int16, D::Int32, D::Int64, D::Float32, D::Float64, D::Date32];
    types.extend([D::Time64(TimeUnit::Microsecond), D::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))]);
    types.extend(units.map(|unit| D::Timestamp(unit, None)));
    types.extend([1, 9, 18, 19, 38].map(|precision| D::Decimal128(precision, 1)));
    types.extend([D::UInt32, D::Utf8View, D::new_list(D::Utf8, true)]);
    types.push(D::Struct(vec![Field::new("a", D::Int64, true), Field::new("b", D::Utf8, true)].into()));
    types
}

pub(crate) fn recipes() -> impl Strategy<Value = Recipe> {
    let data_type = prop_oneof![
        6 => prop::sample::select(data_types()),
        2 => Just(DataType::Utf8),
        1 => Just(DataType::Binary),
    ];
    let shape = prop_oneof![
        Just(Shape::Constant),
        Just(Shape::Counting),
        (1..300usize).prop_map(Shape::Runs),
        (0..10u32).prop_map(|bits| Shape::Distinct(1 + (1 << bits))),
        (1..=64u32).prop_map(Shape::Spread),
        Just(Shape::FewThenMany),
        Just(Shape::Extremes),
    ];
    let nulls = prop_oneof![
        Just(Nulls::Forbidden),
        Just(Nulls::None),
        Just(Nulls::All),
        (2..100u64).prop_map(Nulls::OneIn),
        (2..100u64).prop_map(Nulls::AllButOneIn),
        (1..900usize).prop_map(Nulls::Stretches),
    ];
    (data_type, shape, nulls, any::<u64>()).prop_map(|(data_type, shape, nulls, seed)| Recipe {
        data_type,
        shape,
        nulls,
        seed,
    })
}

impl Recipe {
    pub(crate) fn field(&self, name: String) -> Field {
        Field::new(name, self.data_type.clone(), !matches!(self.nulls, Nulls::Forbidden))
    }

    /// The slots under nulls hold values too, which must not reach the file or its statistics.
    pub(crate) fn array(&self, rows: usize) -> ArrayRef {
        let numbers: Vec<_> = (0..rows).map(|row| self.number(row, rows)).collect();
        let nulls: NullBuffer = (0..rows).map(|row| self.is_present(row)).collect();
        let data = array_of(&self.data_type, &numbers).to_data();
        make_array(data.into_builder().nulls(Some(nulls)).build().unwrap())
    }

    fn number(&self, row: usize, rows: usize) -> i64 {
        let random = |n: usize| xxh3_64_with_seed(&n.to_le_bytes(), self.seed);
        match self.shape {
            Shape::Constant => self.seed as i64,
            Shape::Counting => row as i64 % 700,
            Shape::Runs(length) => (random(row / length) % 300) as i64,
            Shape::Distinct(count) => random((random(row) % count) as usize) as i64,
            Shape::Spread(bits) => random(row) as i64 >> (64 - bits),
            Shape::FewThenMany => (random(row) % if row < rows / 2 { 3 } else { 1 << 20 }) as i64 * 1001,
            Shape::Extremes => [i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), 0, -1][random(row) as usize % 6],
        }
    }

    fn is_present(&self, row: usize) -> bool {
        let random = |n: usize| xxh3_64_with_seed(&n.to_le_bytes(), !self.seed);
        match self.nulls {
            Nulls::Forbidden | Nulls::None => true,
            Nulls::All => false,
            Nulls::OneIn(count) => random(row) % count != 0,
            Nulls::AllButOneIn(count) => random(row) % count == 0,
            Nulls::Stretches(length) => random(row / length) % 2 == 0,
        }
    }
}

fn array_of(data_type: &DataType, numbers: &[i64]) -> ArrayRef {
    let each = numbers.iter().copied();
    let stored_as = |array: &dyn Array| cast(array, data_type).unwrap();
    match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from(each.map(|n| n % 2 == 0).collect::<Vec<_>>())),
        DataType::Int8 => Arc::new(Int8Array::from_iter_values(each.map(|n| n as i8))),
        DataType::Int16 => Arc::new(Int16Array::from_iter_values(each.map(|n| n as i16))),
        DataType::UInt32 => Arc::new(UInt32Array::from_iter_values(each.map(|n| n as u32))),
        DataType::Int32 | DataType::Date32 => stored_as(&Int32Array::from_iter_values(each.map(|n| n as i32))),
        DataType::Float32 | DataType::Float64 => stored_as(&Float64Array::from_iter_values(each.map(float))),
        DataType::Decimal128(precision, _) => {
            let factor = if *precision > 18 { i128::from(i64::MAX) } else { 1 };
            let values = each.map(|n| i128::from(n) * factor % 10i128.pow((*precision).into()));
            Arc::new(Decimal128Array::from_iter_values(values).with_data_type(data_type.clone()))
        }
        DataType::Utf8 | DataType::Utf8View => stored_as(&StringArray::from_iter_values(each.map(text))),
        DataType::Binary => Arc::new(BinaryArray::from_iter_values(each.map(binary))),
        DataType::List(item) => {
            let offsets = OffsetBuffer::from_lengths((0..numbers.len()).map(|row| row % 3));
            Arc::new(ListArray::new(item.clone(), offsets, array_of(item.data_type(), numbers), None))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().map(|field| array_of(field.data_type(), numbers)).collect();
            Arc::new(StructArray::new(fields.clone(), children, None))
        }
        _ => stored_as(&Int64Array::from_iter_values(each)),
    }
}

fn float(number: i64) -> f64 {
    let special = [0.0, f64::NAN, -0.0, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    special.get(number.rem_euclid(13) as usize).copied().unwrap_or(number as f64 / 8.0)
}

/// Lengths on both sides of a dictionary key and of a cut bound, in characters of every width,
/// among them those that have no successor of their own width.
fn text(number: i64) -> String {
    let bits = number.unsigned_abs() as usize;
    let filler = ["a", "\0", "\u{7F}", "é", "\u{D7FF}", "語", "\u{10FFFF}"][bits % 7];
    let filler = filler.repeat([0, 0, 1, 3, 7, 8, 15, 22, 23, 24, 70][bits % 11]);
    match bits % 3 {
        0 => filler,
        1 => format!("{filler}{number}"),
        _ => format!("{number}{filler}"),
    }
}

fn binary(number: i64) -> Vec<u8> {
    text(number).bytes().map(|byte| if byte == b'a' { u8::MAX } else { byte }).collect()
}

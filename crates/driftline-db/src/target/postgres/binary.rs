//! Rows in the binary form of `COPY`, straight from Arrow's buffers. Its plain twin is `text`.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimeUnit, TimestampMicrosecondType,
};
use tokio_postgres::types::{Kind, Type as Pg};

use super::under_domains;
use crate::postgres::{EPOCH_DAYS, EPOCH_MICROS};

const NULL: [u8; 4] = (-1_i32).to_be_bytes();
const JSONB_VERSION: u8 = 1;
const NEGATIVE: u16 = 0x4000;
/// A numeric's digits are in groups of four. The largest `i128` has ten, and one more if the point parts one.
const GROUP: u64 = 10_000;
const MOST_GROUPS: usize = 11;

pub(super) struct Rows<'a>(Vec<Column<'a>>);

impl<'a> Rows<'a> {
    /// `None` if the server must parse any of the columns.
    pub(super) fn new(arrays: &'a [ArrayRef], types: &[Pg]) -> Option<Self> {
        arrays.iter().zip(types).map(|(array, ty)| Column::new(array, ty)).collect::<Option<_>>().map(Self)
    }

    pub(super) fn encode(&self, row: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.0.len() as u16).to_be_bytes());
        self.0.iter().for_each(|column| column.encode(row, out));
    }
}

struct Column<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Numeric { values: &'a [i128], scale: u16 },
    Date(&'a [i32]),
    Moment(&'a [i64]),
    Bytes { offsets: &'a [i32], bytes: &'a [u8], is_jsonb: bool },
    List { offsets: &'a [i32], item_oid: u32, items: Box<Column<'a>> },
}

impl<'a> Column<'a> {
    fn new(array: &'a ArrayRef, ty: &Pg) -> Option<Self> {
        use DataType as D;
        fn values<T: ArrowPrimitiveType>(array: &ArrayRef) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        let ty = under_domains(ty);
        let is_text = matches!(*ty, Pg::TEXT | Pg::VARCHAR | Pg::BPCHAR | Pg::NAME | Pg::JSON | Pg::JSONB);
        let values = match (array.data_type(), ty) {
            (D::Boolean, &Pg::BOOL) => Values::Boolean(array.as_boolean().values()),
            (D::Int16, &Pg::INT2) => Values::Int16(values::<Int16Type>(array)),
            (D::Int32, &Pg::INT4) => Values::Int32(values::<Int32Type>(array)),
            (D::Int64, &Pg::INT8) => Values::Int64(values::<Int64Type>(array)),
            (D::Float32, &Pg::FLOAT4) => Values::Float32(values::<Float32Type>(array)),
            (D::Float64, &Pg::FLOAT8) => Values::Float64(values::<Float64Type>(array)),
            (D::Decimal128(_, scale), &Pg::NUMERIC) => {
                Values::Numeric { values: values::<Decimal128Type>(array), scale: u16::try_from(*scale).ok()? }
            }
            (D::Date32, &Pg::DATE) => Values::Date(values::<Date32Type>(array)),
            (D::Time64(TimeUnit::Microsecond), &Pg::TIME) => Values::Int64(values::<Time64MicrosecondType>(array)),
            (D::Timestamp(TimeUnit::Microsecond, _), &Pg::TIMESTAMP | &Pg::TIMESTAMPTZ) => {
                Values::Moment(values::<TimestampMicrosecondType>(array))
            }
            (D::Utf8, _) if is_text || matches!(ty.kind(), Kind::Enum(_)) => {
                let texts = array.as_string::<i32>();
                Values::Bytes { offsets: texts.value_offsets(), bytes: texts.value_data(), is_jsonb: *ty == Pg::JSONB }
            }
            (D::Binary, &Pg::BYTEA) => {
                let blobs = array.as_binary::<i32>();
                Values::Bytes { offsets: blobs.value_offsets(), bytes: blobs.value_data(), is_jsonb: false }
            }
            (D::List(_), _) if let Kind::Array(item) = ty.kind() => {
                let lists = array.as_list::<i32>();
                let items = Box::new(Self::new(lists.values(), item)?);
                Values::List { offsets: lists.value_offsets(), item_oid: item.oid(), items }
            }
            _ => return None,
        };
        Some(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), values })
    }

    #[inline]
    fn encode(&self, row: usize, out: &mut Vec<u8>) {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return out.extend_from_slice(&NULL);
        }
        match &self.values {
            Values::Boolean(values) => fixed([u8::from(values.value(row))], out),
            Values::Int16(values) => fixed(values[row].to_be_bytes(), out),
            Values::Int32(values) => fixed(values[row].to_be_bytes(), out),
            Values::Int64(values) => fixed(values[row].to_be_bytes(), out),
            Values::Float32(values) => fixed(values[row].to_be_bytes(), out),
            Values::Float64(values) => fixed(values[row].to_be_bytes(), out),
            Values::Numeric { values, scale } => numeric(values[row], *scale, out),
            // The least number would stand for -infinity. The next is out of range, and the server says so.
            Values::Date(days) => fixed(days[row].saturating_sub(EPOCH_DAYS).max(i32::MIN + 1).to_be_bytes(), out),
            Values::Moment(micros) => {
                fixed(micros[row].saturating_sub(EPOCH_MICROS).max(i64::MIN + 1).to_be_bytes(), out);
            }
            Values::Bytes { offsets, bytes, is_jsonb } => {
                let value = &bytes[offsets[row] as usize..offsets[row + 1] as usize];
                out.extend_from_slice(&(value.len() as u32 + u32::from(*is_jsonb)).to_be_bytes());
                if *is_jsonb {
                    out.push(JSONB_VERSION);
                }
                out.extend_from_slice(value);
            }
            Values::List { offsets, item_oid, items } => {
                items.encode_list(*item_oid, offsets[row], offsets[row + 1], out)
            }
        }
    }

    /// An array is its dimensions, flags that the server works out anew, the items' type, a length, a lower bound and
    /// the items.
    fn encode_list(&self, item_oid: u32, first: i32, end: i32, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0, 1, 0, item_oid, (end - first).cast_unsigned(), 1].into_iter().flat_map(u32::to_be_bytes));
        (first..end).for_each(|item| self.encode(item as usize, out));
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}

#[inline]
fn fixed<const N: usize>(value: [u8; N], out: &mut Vec<u8>) {
    out.extend_from_slice(&(N as u32).to_be_bytes());
    out.extend_from_slice(&value);
}

/// The count of groups, the first one's power of 10,000, the sign, the scale and the groups.
#[inline]
fn numeric(value: i128, scale: u16, out: &mut Vec<u8>) {
    let mut rest = value.unsigned_abs();
    let mut groups = [0; MOST_GROUPS];
    let mut count = 1;
    // The places that are left over start the last group. Each arm divides by a constant, which is quick.
    groups[0] = match scale % 4 {
        1 => divide(&mut rest, 10) * 1000,
        2 => divide(&mut rest, 100) * 100,
        3 => divide(&mut rest, 1000) * 10,
        _ => divide(&mut rest, GROUP),
    };
    while rest > 0 {
        groups[count] = divide(&mut rest, GROUP);
        count += 1;
    }
    let weight = (count as u16 - 1).wrapping_sub(scale.div_ceil(4));
    let header = [count as u16, weight, if value < 0 { NEGATIVE } else { 0 }, scale];
    out.extend_from_slice(&(8 + 2 * count as u32).to_be_bytes());
    out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
    groups[..count].iter().rev().for_each(|group| out.extend_from_slice(&group.to_be_bytes()));
}

/// Gives the remainder.
#[inline]
fn divide(number: &mut u128, by: u64) -> u16 {
    let (quotient, remainder) = match u64::try_from(*number) {
        Ok(small) => (u128::from(small / by), (small % by) as u16),
        Err(_) => (*number / u128::from(by), (*number % u128::from(by)) as u16),
    };
    *number = quotient;
    remainder
}

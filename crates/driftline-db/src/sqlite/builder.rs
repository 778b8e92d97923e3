//! From SQLite's values to an array of a column's settled type.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder,
    StringBuilder, Time64MicrosecondBuilder, TimestampMicrosecondBuilder,
};
use driftline_core::{Result, Type};
use rusqlite::types::ValueRef;

use super::iso::Iso;
use crate::special_value::MICROS_PER_DAY;
use crate::{Chunk, Original, Replacement, SpecialValue};

/// A float holds every integer up to this one.
pub(super) const LAST_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

const SPECIAL_VALUES: [(&str, Replacement); 3] = [
    ("of infinity", Replacement::Null),
    ("stored as a blob", Replacement::StandIn("the text that the bytes spell")),
    ("with bytes that are not text", Replacement::StandIn("a hexadecimal literal such as X'00FF'")),
];
const INFINITE: usize = 0;
const BLOB_AS_TEXT: usize = 1;
const HEXADECIMAL: usize = 2;

enum Values {
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Float(Float64Builder),
    Decimal { values: Decimal128Builder, places: u32, limit: u128 },
    Date(Date32Builder),
    Time(Time64MicrosecondBuilder),
    Timestamp(TimestampMicrosecondBuilder),
    Instant(TimestampMicrosecondBuilder),
    Binary(BinaryBuilder),
    Text(StringBuilder),
}

/// One column of one chunk.
pub(super) struct Builder {
    values: Values,
    /// A count for each of [`SPECIAL_VALUES`].
    special_counts: [u64; SPECIAL_VALUES.len()],
    /// By row.
    originals: Vec<(usize, String)>,
    rows: usize,
    scratch: String,
}

impl Builder {
    pub(super) fn new(ty: &Type) -> Self {
        let values = match *ty {
            Type::Boolean => Values::Boolean(BooleanBuilder::new()),
            Type::Int64 => Values::Integer(Int64Builder::new()),
            Type::Float64 => Values::Float(Float64Builder::new()),
            Type::Decimal(precision, scale) => Values::Decimal {
                values: Decimal128Builder::new().with_data_type(ty.to_arrow()),
                places: scale.into(),
                limit: 10_u128.pow(precision.into()),
            },
            Type::Date => Values::Date(Date32Builder::new()),
            Type::Time => Values::Time(Time64MicrosecondBuilder::new()),
            Type::Timestamp => Values::Timestamp(TimestampMicrosecondBuilder::new()),
            Type::TimestampTz => Values::Instant(TimestampMicrosecondBuilder::new().with_data_type(ty.to_arrow())),
            Type::Binary => Values::Binary(BinaryBuilder::new()),
            _ => Values::Text(StringBuilder::new()),
        };
        Self { values, special_counts: Default::default(), originals: Vec::new(), rows: 0, scratch: String::new() }
    }

    /// A query such as `select random()` can give a value that was not measured. The chunk's column is then text.
    pub(super) fn push(&mut self, value: ValueRef<'_>) -> Result<()> {
        if self.try_push(value).is_none() {
            let mut texts = StringBuilder::new();
            texts.extend(driftline_values::convert(&self.array(), &Type::TEXT, &mut Vec::new())?.as_string::<i32>());
            self.values = Values::Text(texts);
            self.try_push(value);
        }
        self.rows += 1;
        Ok(())
    }

    /// As the chunk's next column.
    pub(super) fn finish(mut self, chunk: &mut Chunk) {
        let column = chunk.columns.len();
        for ((what, replacement), count) in SPECIAL_VALUES.into_iter().zip(self.special_counts) {
            if count > 0 {
                chunk.special_values.push(SpecialValue { column, what, replacement, count });
            }
        }
        chunk.columns.push(self.array());
        chunk.originals.extend(self.originals.into_iter().map(|(row, text)| Original { column, row, text }));
    }

    fn try_push(&mut self, value: ValueRef<'_>) -> Option<()> {
        use ValueRef::{Blob, Integer, Null, Real, Text};
        match (&mut self.values, value) {
            (_, Null) => self.push_null(),
            (Values::Boolean(values), Integer(bit @ (0 | 1))) => values.append_value(bit == 1),
            (Values::Integer(values), Integer(integer)) => values.append_value(integer),
            (Values::Float(values), Real(real)) => values.append_value(real),
            (Values::Float(values), Integer(integer)) if integer.unsigned_abs() <= LAST_EXACT_INTEGER => {
                values.append_value(integer as f64);
            }
            (Values::Decimal { values, .. }, Real(real)) if real.is_infinite() => {
                values.append_null();
                self.special_counts[INFINITE] += 1;
                self.originals.push((self.rows, if real < 0.0 { "-Inf" } else { "Inf" }.into()));
            }
            (Values::Decimal { values, places, limit }, _) => {
                let units = scaled(value, *places, &mut self.scratch)?;
                values.append_value((units.unsigned_abs() < *limit).then_some(units)?);
            }
            (Values::Binary(values), Text(bytes) | Blob(bytes)) => values.append_value(bytes),
            (Values::Binary(values), _) => values.append_value(spell(value, &mut self.scratch)),
            (Values::Text(values), Text(bytes) | Blob(bytes)) => match as_text(value) {
                Some(text) => {
                    values.append_value(text);
                    self.special_counts[BLOB_AS_TEXT] += u64::from(matches!(value, Blob(_)));
                }
                None => {
                    values.append_value(hexadecimal(bytes, &mut self.scratch));
                    self.special_counts[HEXADECIMAL] += 1;
                    self.originals.push((self.rows, self.scratch.clone()));
                }
            },
            (Values::Text(values), _) => values.append_value(spell(value, &mut self.scratch)),
            (values, Text(text)) => match (values, Iso::parse(text)?) {
                (Values::Date(values), Iso::Local(micros)) if micros % MICROS_PER_DAY == 0 => {
                    values.append_value((micros / MICROS_PER_DAY) as i32);
                }
                (Values::Time(values), Iso::Time(micros)) => values.append_value(micros),
                (Values::Timestamp(values), Iso::Local(micros)) | (Values::Instant(values), Iso::Instant(micros)) => {
                    values.append_value(micros);
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }

    fn push_null(&mut self) {
        match &mut self.values {
            Values::Boolean(values) => values.append_null(),
            Values::Integer(values) => values.append_null(),
            Values::Float(values) => values.append_null(),
            Values::Decimal { values, .. } => values.append_null(),
            Values::Date(values) => values.append_null(),
            Values::Time(values) => values.append_null(),
            Values::Timestamp(values) | Values::Instant(values) => values.append_null(),
            Values::Binary(values) => values.append_null(),
            Values::Text(values) => values.append_null(),
        }
    }

    fn array(&mut self) -> ArrayRef {
        match &mut self.values {
            Values::Boolean(values) => Arc::new(values.finish()),
            Values::Integer(values) => Arc::new(values.finish()),
            Values::Float(values) => Arc::new(values.finish()),
            Values::Decimal { values, .. } => Arc::new(values.finish()),
            Values::Date(values) => Arc::new(values.finish()),
            Values::Time(values) => Arc::new(values.finish()),
            Values::Timestamp(values) | Values::Instant(values) => Arc::new(values.finish()),
            Values::Binary(values) => Arc::new(values.finish()),
            Values::Text(values) => Arc::new(values.finish()),
        }
    }
}

/// A value as a text column holds it.
pub(super) fn spell<'a>(value: ValueRef<'a>, scratch: &'a mut String) -> &'a str {
    scratch.clear();
    let _ = match value {
        ValueRef::Null => Ok(()),
        ValueRef::Integer(integer) => write!(scratch, "{integer}"),
        ValueRef::Real(real) => write!(scratch, "{real:?}"),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            return as_text(value).unwrap_or_else(|| hexadecimal(bytes, scratch));
        }
    };
    scratch
}

/// The fewest digits that read back as this finite float: those before the point, and those after it.
pub(super) fn shortest_digits(real: f64, scratch: &mut String) -> (&str, &str) {
    scratch.clear();
    let _ = write!(scratch, "{}", real.abs());
    let (whole, places) = scratch.split_once('.').unwrap_or((scratch, ""));
    (whole.trim_start_matches('0'), places)
}

/// A number in units of `10^-places`, if it is a whole count of them.
fn scaled(value: ValueRef<'_>, places: u32, scratch: &mut String) -> Option<i128> {
    let (units, own_places) = match value {
        ValueRef::Integer(integer) => (integer.into(), 0),
        ValueRef::Real(real) => {
            let (whole, fraction) = shortest_digits(real, scratch);
            let add = |sum: i128, digit: u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
            let size = whole.bytes().chain(fraction.bytes()).try_fold(0, add)?;
            (if real < 0.0 { -size } else { size }, fraction.len() as u32)
        }
        _ => return None,
    };
    units.checked_mul(10_i128.pow(places.checked_sub(own_places)?))
}

/// Some drivers store text as blobs. A blob with control characters is not that.
fn as_text(value: ValueRef<'_>) -> Option<&str> {
    let is_printable = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    match value {
        ValueRef::Text(bytes) => str::from_utf8(bytes).ok(),
        ValueRef::Blob(bytes) if bytes.iter().all(is_printable) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}

fn hexadecimal<'a>(bytes: &[u8], scratch: &'a mut String) -> &'a str {
    scratch.clear();
    scratch.push_str("X'");
    for byte in bytes {
        let _ = write!(scratch, "{byte:02X}");
    }
    scratch.push('\'');
    scratch
}

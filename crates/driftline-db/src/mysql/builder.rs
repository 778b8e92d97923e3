//! From the values of the binary protocol to an array. Only that protocol sends a float exactly.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, BooleanBuilder, PrimitiveBuilder, StringBuilder};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use chrono::NaiveDate;
use driftline_core::{Column, Type};
use mysql_async::Value;

use crate::Replacement;
use crate::measure::without_spare_places;
use crate::special_value::{MICROS_PER_DAY, hexadecimal};

/// Why a value is not kept as it came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Special {
    ZeroDate,
    NoSuchDate,
    NotUtf8,
    NoSuchCharacter,
    /// It is not of the column's type.
    WrongType,
}

impl Special {
    pub(super) fn describe(self) -> (&'static str, Replacement) {
        match self {
            Self::ZeroDate => ("with a zero date", Replacement::Null),
            Self::NoSuchDate => ("with a partial or impossible date", Replacement::Null),
            Self::NotUtf8 => ("with bytes that are not UTF-8", Replacement::StandIn("text with U+FFFD in their place")),
            Self::NoSuchCharacter => {
                ("with bytes that are no character", Replacement::StandIn("text with ? in their place"))
            }
            Self::WrongType => ("of another type", Replacement::Null),
        }
    }
}

/// A special value as the server would print it, with bytes as a literal.
pub(super) fn original(value: &Value, ty: &Type) -> String {
    match *value {
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let date = format!("{year:04}-{month:02}-{day:02}");
            let fraction = if micros > 0 { format!(".{micros:06}") } else { String::new() };
            if *ty == Type::Date { date } else { format!("{date} {hour:02}:{minute:02}:{second:02}{fraction}") }
        }
        Value::Bytes(ref bytes) if *ty != Type::TimestampTz => format!("X'{}'", hexadecimal(bytes).to_uppercase()),
        _ => "0000-00-00 00:00:00".into(),
    }
}

pub(super) trait Builder: Send {
    /// Appends the value, or what stands in for it.
    fn push(&mut self, value: &Value) -> Result<(), Special>;

    /// The values since the last call.
    fn finish(&mut self) -> ArrayRef;
}

pub(super) fn builder(column: &Column) -> Box<dyn Builder> {
    let ty = &column.ty;
    match *ty {
        // After a reconnect, or in MyISAM, a value can differ from what was measured.
        _ if column.annotations.measured => {
            Box::new(Text { values: StringBuilder::new(), trims_zeros: matches!(ty, Type::Decimal(..)) })
        }
        Type::Boolean => Box::new(BooleanBuilder::new()),
        Type::Int16 => primitive::<Int16Type>(ty, integer),
        Type::Int32 => primitive::<Int32Type>(ty, integer),
        Type::Int64 => primitive::<Int64Type>(ty, integer),
        Type::Float32 => primitive::<Float32Type>(ty, |value| match *value {
            Value::Float(float) => Ok(float),
            _ => Err(Special::WrongType),
        }),
        Type::Float64 => primitive::<Float64Type>(ty, |value| match *value {
            Value::Double(float) => Ok(float),
            _ => Err(Special::WrongType),
        }),
        Type::Decimal(precision, scale) => {
            let limit = 10_u128.pow(precision.into());
            primitive::<Decimal128Type>(ty, move |value| {
                decimal(value, scale).filter(|units| units.unsigned_abs() < limit).ok_or(Special::WrongType)
            })
        }
        Type::Date => primitive::<Date32Type>(ty, |value| match moment(value)? {
            (day, 0) => Ok(day),
            _ => Err(Special::WrongType),
        }),
        // It comes as seconds since 1970.
        Type::TimestampTz => primitive::<TimestampMicrosecondType>(ty, |value| match decimal(value, 6) {
            Some(0) => Err(Special::ZeroDate),
            micros => micros.and_then(|micros| micros.try_into().ok()).ok_or(Special::WrongType),
        }),
        Type::Timestamp => primitive::<TimestampMicrosecondType>(ty, |value| {
            moment(value).map(|(day, micros)| i64::from(day) * MICROS_PER_DAY + micros)
        }),
        Type::Binary => Box::new(BinaryBuilder::new()),
        _ => Box::new(Text { values: StringBuilder::new(), trims_zeros: false }),
    }
}

struct Primitive<T: ArrowPrimitiveType, F> {
    values: PrimitiveBuilder<T>,
    convert: F,
}

fn primitive<T: ArrowPrimitiveType + Send>(
    ty: &Type,
    convert: impl Fn(&Value) -> Result<T::Native, Special> + Send + 'static,
) -> Box<dyn Builder> {
    Box::new(Primitive { values: PrimitiveBuilder::<T>::new().with_data_type(ty.to_arrow()), convert })
}

impl<T: ArrowPrimitiveType + Send, F: Fn(&Value) -> Result<T::Native, Special> + Send> Builder for Primitive<T, F> {
    fn push(&mut self, value: &Value) -> Result<(), Special> {
        let converted = (*value != Value::NULL).then(|| (self.convert)(value)).transpose();
        self.values.append_option(converted.unwrap_or(None));
        converted.map(drop)
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(self.values.finish())
    }
}

impl Builder for BooleanBuilder {
    fn push(&mut self, value: &Value) -> Result<(), Special> {
        match *value {
            Value::NULL => self.append_null(),
            Value::Int(bit @ (0 | 1)) => self.append_value(bit == 1),
            _ => return Err(Special::WrongType),
        }
        Ok(())
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(BooleanBuilder::finish(self))
    }
}

impl Builder for BinaryBuilder {
    fn push(&mut self, value: &Value) -> Result<(), Special> {
        bytes(value).map(|bytes| self.append_option(bytes))
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(BinaryBuilder::finish(self))
    }
}

struct Text {
    values: StringBuilder,
    /// Whether it holds decimals, whose padding was not measured.
    trims_zeros: bool,
}

impl Builder for Text {
    fn push(&mut self, value: &Value) -> Result<(), Special> {
        let Some(bytes) = bytes(value)? else {
            self.values.append_null();
            return Ok(());
        };
        match str::from_utf8(bytes) {
            Ok(text) => self.values.append_value(if self.trims_zeros { without_padding(text) } else { text }),
            // Both servers store surrogates. One mark for a run of bytes keeps the text within its length.
            Err(_) => {
                let mut chars: Vec<_> = String::from_utf8_lossy(bytes).chars().collect();
                chars.dedup_by(|a, b| a == b && *a == char::REPLACEMENT_CHARACTER);
                self.values.append_value(String::from_iter(chars));
                return Err(Special::NotUtf8);
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(self.values.finish())
    }
}

fn without_padding(number: &str) -> &str {
    let number = without_spare_places(number);
    let zeros = number.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1] != b'.').count();
    &number[zeros..]
}

fn bytes(value: &Value) -> Result<Option<&[u8]>, Special> {
    match value {
        Value::NULL => Ok(None),
        Value::Bytes(bytes) => Ok(Some(bytes)),
        _ => Err(Special::WrongType),
    }
}

fn integer<T: TryFrom<i64>>(value: &Value) -> Result<T, Special> {
    match *value {
        Value::Int(integer) => integer.try_into().map_err(|_| Special::WrongType),
        _ => Err(Special::WrongType),
    }
}

/// A number in units of `10^-scale`, if it is a whole count of them.
fn decimal(value: &Value, scale: u8) -> Option<i128> {
    let (units, places) = match value {
        Value::Int(integer) => ((*integer).into(), 0),
        Value::UInt(integer) => ((*integer).into(), 0),
        Value::Bytes(text) => {
            let (sign, digits) = text.strip_prefix(b"-").map_or((1, &text[..]), |digits| (-1, digits));
            let add = |sum: i128, digit: &u8| sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
            let size = digits.iter().filter(|byte| **byte != b'.').try_fold(0, add)?;
            (sign * size, digits.iter().rev().position(|byte| *byte == b'.').unwrap_or(0))
        }
        _ => return None,
    };
    units.checked_mul(10_i128.pow(usize::from(scale).checked_sub(places)? as u32))
}

/// Days since 1970, and microseconds since midnight.
fn moment(value: &Value) -> Result<(i32, i64), Special> {
    match *value {
        Value::Date(0, 0, 0, ..) => Err(Special::ZeroDate),
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).filter(|_| year > 0);
            let seconds = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
            Ok((date.ok_or(Special::NoSuchDate)?.to_epoch_days(), seconds * 1_000_000 + i64::from(micros)))
        }
        _ => Err(Special::WrongType),
    }
}

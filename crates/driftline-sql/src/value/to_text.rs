//! Values as a cast to text spells them, which is as DuckDB does.

use std::fmt::{Display, LowerExp};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, IntervalMonthDayNanoType, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use chrono::{Datelike, NaiveDate};

use super::intervals::{Interval, clock_text};
use super::rows::{Output, date_of, instant_of, micros_of_day};
use super::types::{TEXT, is_tuple};
use crate::Result;

/// The exponents of the floats that are written without one.
const PLAIN_EXPONENTS: std::ops::Range<i32> = -4..16;

pub fn to_text(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8 => Ok(Arc::clone(array)),
        ty if ty.is_integer() || matches!(ty, DataType::Decimal128(..) | DataType::Boolean | DataType::Null) => {
            Ok(cast(array, &TEXT)?)
        }
        _ => String::to_array((0..array.len()).map(|row| text_of(array, row)).collect::<Result<_>>()?),
    }
}

pub(crate) fn text_of(array: &ArrayRef, row: usize) -> Result<Option<String>> {
    if array.is_null(row) || array.data_type().is_null() {
        return Ok(None);
    }
    Ok(Some(match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Float64 => float_text(array.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => float_text(array.as_primitive::<Float32Type>().value(row)),
        DataType::Date32 => date_text(date_of(array.as_primitive::<Date32Type>().value(row))?),
        DataType::Time64(_) => clock_text(array.as_primitive::<Time64MicrosecondType>().value(row)),
        DataType::Timestamp(_, zone) => {
            let moment = instant_of(array.as_primitive::<TimestampMicrosecondType>().value(row))?.naive_utc();
            let offset = if zone.is_some() { "+00" } else { "" };
            format!("{} {}{offset}", date_text(moment.date()), clock_text(micros_of_day(moment.time())))
        }
        DataType::Interval(_) => {
            Interval::from(array.as_primitive::<IntervalMonthDayNanoType>().value(row)).to_string()
        }
        DataType::Binary => array.as_binary::<i32>().value(row).iter().copied().map(byte_text).collect(),
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            format!("[{}]", joined((0..items.len()).map(|at| inner_text(&items, at)))?)
        }
        DataType::Struct(fields) if is_tuple(fields) => {
            format!("({})", joined(array.as_struct().columns().iter().map(|values| inner_text(values, row)))?)
        }
        DataType::Struct(fields) => {
            let pairs = fields.iter().zip(array.as_struct().columns());
            let pairs =
                pairs.map(|(field, values)| Ok(format!("{}: {}", quoted(field.name()), inner_text(values, row)?)));
            format!("{{{}}}", joined(pairs)?)
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let entry =
                |at| Ok(format!("{}={}", inner_text(entries.column(0), at)?, inner_text(entries.column(1), at)?));
            format!("{{{}}}", joined((0..entries.len()).map(entry))?)
        }
        _ => arrow::util::display::array_value_to_string(array, row)?,
    }))
}

fn joined(parts: impl Iterator<Item = Result<String>>) -> Result<String> {
    Ok(parts.collect::<Result<Vec<_>>>()?.join(", "))
}

/// Within a list or a struct, in quotes if it could be misread there.
fn inner_text(array: &ArrayRef, row: usize) -> Result<String> {
    let Some(text) = text_of(array, row)? else { return Ok("NULL".into()) };
    let is_plain = !text.is_empty()
        && text.trim() == text
        && !text.eq_ignore_ascii_case("null")
        && !text.contains(['"', '\'', '\\', '(', ')', ',', ':', '=', '[', ']', '{', '}']);
    Ok(if is_plain || array.data_type().is_nested() { text } else { quoted(&text) })
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn byte_text(byte: u8) -> String {
    let is_plain = (b' '..=b'~').contains(&byte) && !b"\\'\"".contains(&byte);
    if is_plain { char::from(byte).into() } else { format!("\\x{byte:02X}") }
}

fn date_text(date: NaiveDate) -> String {
    let (is_common_era, year) = date.year_ce();
    format!("{year:04}-{:02}-{:02}{}", date.month(), date.day(), if is_common_era { "" } else { " (BC)" })
}

/// The fewest digits that read back as the same float.
pub(crate) fn float_text(value: impl Display + LowerExp) -> String {
    let scientific = format!("{value:e}");
    let Some((mantissa, Ok(exponent))) = scientific.split_once('e').map(|(it, power)| (it, power.parse::<i32>()))
    else {
        return scientific.to_lowercase();
    };
    if !PLAIN_EXPONENTS.contains(&exponent) {
        return format!("{mantissa}e{exponent:+03}");
    }
    let plain = value.to_string();
    if plain.contains('.') { plain } else { plain + ".0" }
}

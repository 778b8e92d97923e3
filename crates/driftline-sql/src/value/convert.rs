//! Casts of arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, ListArray, StringArray,
    StructArray, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Decimal128Type, DecimalType, FieldRef, Fields, Float64Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use driftline_core::MAX_DECIMAL_DIGITS;

use super::arrays::{field_of, items_of};
use super::from_text::{self, Moment};
use super::intervals::{Interval, MICROS_PER_DAY};
use super::nested_text;
use super::rows::{Output, instant_of, unsigned_nan};
use super::to_text::{text_of, to_text};
use super::types::{FLOAT, INTEGER, digits, has_date, is_number, is_tuple, name_of, own_type};
use crate::names::{is_same_key, is_same_name};
use crate::{Fault, Result};

const WHOLE: DataType = DataType::Decimal128(MAX_DECIMAL_DIGITS, 0);
const MOST_CHARS_SHOWN: usize = 60;
/// A float holds these powers of ten, and every integer of these many bits, exactly.
const MOST_EXACT_POWER: u8 = 22;
const MOST_EXACT_BITS: u32 = f64::MANTISSA_DIGITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// A value that does not fit is an error.
    Strict,
    /// It is a null.
    Try,
    /// Nor may text be rounded, since the query did not ask for the cast.
    Implicit,
}

pub(super) fn is_possible(from: &DataType, to: &DataType) -> bool {
    let is_like_number = |ty: &DataType| is_number(ty) || *ty == DataType::Boolean;
    match (from, to) {
        _ if from == to => true,
        (DataType::Utf8, DataType::Map(..)) => false,
        (DataType::Null | DataType::Utf8, _) | (_, DataType::Utf8) => true,
        (DataType::List(from), DataType::List(to)) => is_possible(from.data_type(), to.data_type()),
        (DataType::Struct(from), DataType::Struct(to)) => {
            let sources: Vec<_> = (0..to.len()).map(|at| source_of(from, to, at)).collect();
            let fits = |(source, to): (&Option<usize>, &FieldRef)| {
                source.is_none_or(|source| is_possible(from[source].data_type(), to.data_type()))
            };
            sources.iter().any(Option::is_some) && sources.iter().zip(to).all(fits)
        }
        (DataType::Timestamp(..), DataType::Time64(_)) => true,
        (_, DataType::Date32) if from.is_integer() => true,
        _ => (is_like_number(from) && is_like_number(to)) || (has_date(from) && has_date(to)),
    }
}

/// The field that fills the one at this position: that of its name, or in a tuple that of its position.
fn source_of(from: &Fields, to: &Fields, at: usize) -> Option<usize> {
    if is_tuple(from) || is_tuple(to) {
        return (from.len() == to.len()).then_some(at);
    }
    let by = |is_same: fn(&str, &str) -> bool| from.iter().position(|field| is_same(field.name(), to[at].name()));
    by(is_same_name).or_else(|| by(is_same_key))
}

pub(crate) fn convert(array: &ArrayRef, to: &DataType, mode: Mode) -> Result<ArrayRef> {
    let converted = match (array.data_type(), to) {
        (from, _) if from == to => return Ok(Arc::clone(array)),
        (DataType::Null, _) => return Ok(new_null_array(to, array.len())),
        (DataType::List(_), DataType::List(item)) => return list(array.as_list(), item, mode),
        (DataType::Struct(_), DataType::Struct(fields)) => return record(array.as_struct(), fields, mode),
        (DataType::Utf8, _) => of_text(array.as_string(), to, mode)?,
        (_, DataType::Utf8) => return to_text(array),
        (from, _) if has_date(from) => of_moment(array, to)?,
        (_, DataType::Date32) => {
            let numbers = cast(array, &INTEGER)?;
            let dates = numbers.as_primitive::<Int64Type>().iter().map(|number| from_text::date_of_number(number?));
            Output::to_array(dates.collect())?
        }
        _ => of_number(array, to)?,
    };
    if converted.null_count() == array.null_count() {
        return Ok(converted);
    } else if mode == Mode::Try {
        return refuse_infinite_dates(array, to).map(|()| converted);
    }
    let row = (0..array.len()).find(|row| converted.is_null(*row) && array.is_valid(*row)).unwrap_or_default();
    let shown: String = text_of(array, row)?.unwrap_or_default().chars().take(MOST_CHARS_SHOWN).collect();
    let hint = match (array.data_type(), to) {
        _ if mode == Mode::Implicit => "cast the values to one type that holds them all",
        (DataType::Utf8, to) if has_date(to) => "strptime reads other spellings, and try_cast gives a null",
        (from, to) if is_number(from) && is_number(to) => "use a wider type, such as decimal(38,0) or double",
        _ => "try_cast gives a null for such a value",
    };
    Err(Fault::failed(format!("`{shown}` cannot be cast to {}", name_of(to))).with_hint(hint))
}

/// In DuckDB they are dates, which no type here holds. A null would be another answer.
fn refuse_infinite_dates(array: &ArrayRef, to: &DataType) -> Result<()> {
    let Some(texts) = array.as_string_opt::<i32>().filter(|_| has_date(to)) else { return Ok(()) };
    let is_infinite =
        |text: &&str| ["inf", "-inf", "infinity", "-infinity"].iter().any(|word| text.eq_ignore_ascii_case(word));
    match texts.iter().flatten().find(is_infinite) {
        Some(text) => Err(Fault::failed(format!("`{text}` cannot be cast to {}, which has no infinity", name_of(to)))
            .with_hint(format!("nullif(text, '{text}') makes it a null"))),
        None => Ok(()),
    }
}

/// From any Arrow type to the one of ours that holds its values.
pub(super) fn to_own_type(array: &ArrayRef) -> Result<ArrayRef> {
    let strictly = arrow::compute::CastOptions { safe: false, ..Default::default() };
    Ok(arrow::compute::cast_with_options(array, &own_type(array.data_type()), &strictly)?)
}

fn list(lists: &ListArray, item: &FieldRef, mode: Mode) -> Result<ArrayRef> {
    let (offsets, items) = items_of(lists)?;
    let items = convert(&items, item.data_type(), mode)?;
    Ok(Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, lists.nulls().cloned())?))
}

fn record(structs: &StructArray, fields: &Fields, mode: Mode) -> Result<ArrayRef> {
    let column = |(at, field): (usize, &FieldRef)| match source_of(structs.fields(), fields, at) {
        Some(source) => convert(&field_of(structs, source)?, field.data_type(), mode),
        None => Ok(new_null_array(field.data_type(), structs.len())),
    };
    let columns = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, structs.nulls().cloned())?))
}

fn of_text(texts: &StringArray, to: &DataType, mode: Mode) -> Result<ArrayRef> {
    fn each<T: Output>(texts: &StringArray, read: impl Fn(&str) -> Option<T>) -> Result<ArrayRef> {
        T::to_array(texts.iter().map(|text| read(text?)).collect())
    }
    if let Some((_, places)) = digits(to) {
        let read = |text| from_text::units(text, places).filter(|units| mode != Mode::Implicit || !units.is_rounded);
        return fitted(&texts.iter().map(|text| Some(read(text?)?.count)).collect(), to);
    }
    match to {
        DataType::Boolean => each(texts, from_text::boolean),
        DataType::Float64 => each(texts, from_text::float::<f64>),
        DataType::Float32 => {
            Ok(Arc::new(texts.iter().map(|text| from_text::float::<f32>(text?)).collect::<Float32Array>()))
        }
        DataType::Binary => each(texts, from_text::bytes),
        DataType::Date32 => each(texts, |text| Some(Moment::parse(text)?.date)),
        DataType::Time64(_) => each(texts, from_text::time),
        DataType::Timestamp(_, None) => each(texts, |text| Moment::parse(text)?.local()),
        DataType::Timestamp(..) => each(texts, |text| Moment::parse(text)?.instant()),
        DataType::Interval(_) => each(texts, |text| Interval::parse(text).filter(|it| it.to_arrow().is_ok())),
        DataType::List(_) => convert(&each(texts, nested_text::items)?, to, mode),
        DataType::Struct(fields) => of_text_fields(texts, fields, mode),
        _ => Ok(new_null_array(to, texts.len())),
    }
}

fn of_text_fields(texts: &StringArray, fields: &Fields, mode: Mode) -> Result<ArrayRef> {
    let objects: Vec<_> = texts.iter().map(|text| nested_text::fields(text?)).collect();
    let column = |field: &FieldRef| {
        let values = objects.iter().map(|object| {
            let object = object.as_ref()?;
            let in_any_case = || Some(object.iter().filter(|(name, _)| is_same_name(name, field.name())).min()?.1);
            object.get(field.name()).or_else(in_any_case)?.clone()
        });
        convert(&String::to_array(values.collect())?, field.data_type(), mode)
    };
    let columns = fields.iter().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, Some(objects.iter().map(Option::is_some).collect()))?))
}

/// The session's zone is UTC, so a timestamp is the same number with a zone and without.
fn of_moment(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let micros = match array.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(micros) => micros.clone(),
        None => {
            let days = array.as_primitive::<arrow::datatypes::Date32Type>();
            days.unary_opt(|days| i64::from(days).checked_mul(MICROS_PER_DAY))
        }
    };
    match to {
        DataType::Date32 => {
            Output::to_array(micros.iter().map(|it| Some(instant_of(it?).ok()?.date_naive())).collect())
        }
        DataType::Time64(_) => {
            Ok(Arc::new(micros.unary::<_, Time64MicrosecondType>(|it| it.rem_euclid(MICROS_PER_DAY))))
        }
        _ => Ok(Arc::new(micros.with_data_type(to.clone()))),
    }
}

fn of_number(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    if *from == DataType::Boolean {
        return convert(&cast(array, &INTEGER)?, to, Mode::Try);
    } else if *to == DataType::Boolean {
        let floats = convert(array, &FLOAT, Mode::Try)?;
        return Ok(Arc::new(BooleanArray::from_unary(floats.as_primitive::<Float64Type>(), |value| value != 0.0)));
    } else if from.is_integer() && !matches!(to, DataType::Decimal128(..)) {
        return Ok(cast(array, to)?);
    }
    let Some((_, places)) = digits(from) else { return of_floats(cast(array, &FLOAT)?.as_primitive(), to) };
    let units = if from.is_integer() { cast(array, &WHOLE)? } else { Arc::clone(array) };
    let units = units.as_primitive::<Decimal128Type>();
    match digits(to) {
        Some((_, kept)) if kept == places => fitted(units, to),
        Some((_, kept)) => fitted(&units.unary_opt(|count| rescale(count, places, kept)), to),
        None => of_floats(&units.unary(|count| float_of_decimal(count, places)), to),
    }
}

/// Halves are rounded away from zero.
pub(crate) fn rescale(count: i128, places: u8, wanted: u8) -> Option<i128> {
    let unit = 10_i128.checked_pow(places.abs_diff(wanted).into())?;
    if wanted >= places {
        count.checked_mul(unit)
    } else {
        Some((count.checked_add(count.signum() * (unit / 2))?) / unit)
    }
}

/// The nearest float.
pub(crate) fn float_of_decimal(count: i128, places: u8) -> f64 {
    if count.unsigned_abs() >> MOST_EXACT_BITS == 0 && places <= MOST_EXACT_POWER {
        return count as i64 as f64 / 10_f64.powi(places.into());
    }
    format!("{count}e-{places}").parse().unwrap_or(f64::NAN)
}

fn of_floats(floats: &Float64Array, to: &DataType) -> Result<ArrayRef> {
    let units = |value: f64| (value.abs() < 1e38).then_some(value as i128);
    match to {
        DataType::Float64 => Ok(Arc::new(floats.unary::<_, Float64Type>(unsigned_nan))),
        DataType::Float32 => {
            let narrowed = |value: f64| Some(value as f32).filter(|narrow| narrow.is_finite() == value.is_finite());
            Ok(Arc::new(floats.unary_opt::<_, arrow::datatypes::Float32Type>(narrowed)))
        }
        DataType::Decimal128(_, places) => {
            let unit = 10_f64.powi((*places).into());
            fitted(&floats.unary_opt(|value| units((value * unit).round())), to)
        }
        _ => fitted(&floats.unary_opt(|value| units(value.round_ties_even())), to),
    }
}

/// `units` count the last place of the type. Those that it has no room for become nulls.
fn fitted(units: &Decimal128Array, to: &DataType) -> Result<ArrayRef> {
    let DataType::Decimal128(digits, _) = to else { return Ok(cast(&units.clone().with_data_type(WHOLE), to)?) };
    let fits = |count: &i128| Decimal128Type::is_valid_decimal_precision(*count, *digits);
    let units =
        if units.values().iter().all(fits) { units.clone() } else { units.unary_opt(|it| Some(it).filter(fits)) };
    Ok(Arc::new(units.with_data_type(to.clone())))
}

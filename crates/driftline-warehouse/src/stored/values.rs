//! From the form in which a system keeps a type that it lacks, back to that type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, ListArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, Fields, Int16Type, TimestampMicrosecondType};
use driftline_core::{Error, ErrorCode, Result, Type};
use serde::Deserialize;
use serde_json::value::RawValue;

fn misfit(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::ValueDoesNotFit, why)
}

/// Fails rather than change a value.
pub(super) fn exactly(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    if *values.data_type() == ty.to_arrow() {
        return Ok(Arc::clone(values));
    }
    let mut misfits = Vec::new();
    let converted = driftline_values::convert(values, ty, &mut misfits)?;
    match misfits.first() {
        Some(first) => Err(misfit(&first.reason)),
        None if converted.null_count() > values.null_count() => Err(misfit(format!("it is not {ty}"))),
        None => Ok(converted),
    }
}

/// Undoes what [`crate::inserter::as_stored`] and the system's writer have done.
pub(super) fn as_meant(values: &ArrayRef, meant: &Type) -> Result<ArrayRef> {
    match (values.data_type(), meant) {
        (from, _) if *from == meant.to_arrow() => Ok(Arc::clone(values)),
        (DataType::Utf8, _) => from_text(values.as_string(), meant),
        (DataType::Timestamp(_, None), Type::TimestampTz) => {
            Ok(Arc::new(values.as_primitive::<TimestampMicrosecondType>().clone().with_data_type(meant.to_arrow())))
        }
        (from, Type::Boolean) if from.is_numeric() => {
            let bit = |number: i16| if matches!(number, 0 | 1) { Ok(number == 1) } else { Err(misfit("it is no bit")) };
            let numbers = exactly(values, &Type::Int16)?;
            let bits = numbers.as_primitive::<Int16Type>().iter().map(|number| number.map(bit).transpose());
            Ok(Arc::new(bits.collect::<Result<BooleanArray>>()?))
        }
        (DataType::Float64, Type::Float32) => {
            let singles = cast(values, &DataType::Float32)?;
            let is_same = cast(&singles, &DataType::Float64)?.as_ref() == values.as_ref();
            if is_same { Ok(singles) } else { exactly(values, meant) }
        }
        _ => exactly(values, meant),
    }
}

fn from_text(texts: &StringArray, ty: &Type) -> Result<ArrayRef> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    match ty {
        Type::String(_) | Type::Json => Ok(Arc::new(texts.clone())),
        Type::Binary => {
            Ok(Arc::new(texts.iter().map(|text| text.map(bytes).transpose()).collect::<Result<BinaryArray>>()?))
        }
        Type::List(item) => list(texts, item),
        Type::Struct(fields) => structure(texts, fields),
        Type::Boolean | Type::Float32 | Type::Float64 | Type::Time | Type::TimestampTz | Type::Timestamp => {
            let has_nanoseconds = |text: &str| {
                let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
                fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
            };
            if !ty.is_float() && texts.iter().flatten().any(has_nanoseconds) {
                return Err(misfit("it has digits past microseconds"));
            }
            cast_with_options(texts, &ty.to_arrow(), &strictly).map_err(misfit)
        }
        _ => exactly(&(Arc::new(texts.clone()) as ArrayRef), ty),
    }
}

fn bytes(hexadecimal: &str) -> Result<Vec<u8>> {
    let digits = hexadecimal.strip_prefix("\\x").unwrap_or(hexadecimal);
    let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>().ok_or_else(|| misfit("it is not bytes"))
}

/// JSON's own null is a null too.
fn documents<'a, T: Deserialize<'a>>(texts: &'a StringArray) -> Result<(Vec<Option<T>>, NullBuffer)> {
    let parse = |text: Option<&'a str>| serde_json::from_str(text.unwrap_or("null")).map_err(misfit);
    let parsed: Vec<Option<T>> = texts.iter().map(parse).collect::<Result<_>>()?;
    let nulls = parsed.iter().map(Option::is_some).collect();
    Ok((parsed, nulls))
}

/// The parts of documents. Numbers keep their digits.
fn parts<'a>(values: impl Iterator<Item = Option<&'a RawValue>>, ty: &Type) -> Result<ArrayRef> {
    let text = |value: &RawValue| serde_json::from_str::<String>(value.get()).unwrap_or_else(|_| value.get().into());
    from_text(&values.map(|value| value.map(text)).collect(), ty)
}

fn list(texts: &StringArray, item: &Type) -> Result<ArrayRef> {
    let (lists, nulls) = documents::<Vec<Option<&RawValue>>>(texts)?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
    let items = parts(lists.iter().flatten().flatten().copied(), item)?;
    let field = Arc::new(Field::new("element", item.to_arrow(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, items, Some(nulls))?))
}

fn structure(texts: &StringArray, fields: &[(String, Type)]) -> Result<ArrayRef> {
    let (objects, nulls) = documents::<HashMap<String, Option<&RawValue>>>(texts)?;
    let is_unknown = |key: &&String| fields.iter().all(|(name, _)| name != *key);
    if let Some(key) = objects.iter().flatten().flat_map(HashMap::keys).find(is_unknown) {
        return Err(misfit(format!("its type has no field `{key}`")));
    }
    let column = |(name, ty): &(String, Type)| parts(objects.iter().map(|object| *object.as_ref()?.get(name)?), ty);
    let columns = fields.iter().map(column).collect::<Result<_>>()?;
    let fields: Fields = fields.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true)).collect();
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, Some(nulls), texts.len())?))
}

//! Any value as text or JSON, and from that text to another type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, StringArray, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};
use driftline_core::source::Reading;
use driftline_core::{Result, Type};
use serde_json::Value;

use super::{moments, nested, unpack};
use crate::cells::count_chars;
use crate::{Cells, Decoder, Misfit, Path, Span, excerpt};

pub(super) fn to_text(array: &ArrayRef, to: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let is_written = matches!(array.data_type(), DataType::Utf8 | DataType::Binary);
    if *to == Type::Json && !is_written {
        return Ok(Arc::new(json_array(array, misfits)?));
    }
    let texts = spell(array, misfits)?;
    let fits = |text: &str| match to {
        Type::String(Some(length)) => {
            text.len() <= *length as usize || count_chars(text.as_bytes()) <= *length as usize
        }
        _ => serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(),
    };
    Ok(match to {
        Type::Binary => Arc::new(BinaryArray::from(texts)),
        Type::String(None) => Arc::new(texts),
        _ => {
            let unfit = texts.iter().enumerate().filter(|(_, text)| text.is_some_and(|text| !fits(text)));
            misfits.extend(unfit.map(|(row, _)| does_not_fit(&texts, row, to)));
            Arc::new(texts)
        }
    })
}

pub(super) fn through_text(array: &ArrayRef, to: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let texts = spell(array, misfits)?;
    let span = |(row, ends): (usize, &[i32])| match texts.is_valid(row) {
        true => Span { start: ends[0].cast_unsigned(), end: ends[1].cast_unsigned() },
        false => Span::default(),
    };
    let spans: Vec<Span> = texts.value_offsets().windows(2).enumerate().map(span).collect();
    let cells = Cells { text: texts.value_data(), spans: &spans };
    Decoder::new(&Reading::new("", to.clone()), Path::Fast)?.decode(cells, misfits)
}

pub(super) fn does_not_fit(array: &dyn Array, row: usize, to: &Type) -> Misfit {
    let value = array_value_to_string(array, row).unwrap_or_default();
    Misfit::new(row, format!("`{}` does not fit {to}", excerpt(value.as_bytes(), 60)))
}

/// Each value of an unpacked array as text.
pub(super) fn spell(array: &ArrayRef, misfits: &mut Vec<Misfit>) -> Result<StringArray> {
    match array.data_type() {
        DataType::Utf8 => Ok(array.as_string().clone()),
        DataType::List(_) | DataType::Struct(_) => json_array(array, misfits),
        DataType::Binary => {
            let texts = array.as_binary::<i32>().iter().enumerate().map(|(row, bytes)| {
                let not_text = || Misfit::new(row, "the bytes are not UTF-8 text");
                str::from_utf8(bytes?).map_err(|_| misfits.push(not_text())).ok()
            });
            Ok(texts.collect())
        }
        DataType::Timestamp(unit, Some(_)) => {
            print(&cast(array, &DataType::Timestamp(*unit, Some("+00:00".into())))?, misfits)
        }
        _ => print(array, misfits),
    }
}

/// A date past the calendar's end is a misfit, and is printed as the count that it is stored as.
fn print(array: &ArrayRef, misfits: &mut Vec<Misfit>) -> Result<StringArray> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    let nulls = array.logical_nulls();
    let mut texts = StringBuilder::with_capacity(array.len(), 0);
    let mut text = String::new();
    for row in 0..array.len() {
        text.clear();
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        if is_valid && formatter.value(row).write(&mut text).is_err() {
            text = array_value_to_string(&moments::counts(&array.slice(row, 1))?, 0)?;
            misfits.push(Misfit::new(row, format!("`{text}` is out of range for {}", array.data_type())));
        }
        texts.append_option(is_valid.then_some(&text));
    }
    Ok(texts.finish())
}

fn json_array(array: &ArrayRef, misfits: &mut Vec<Misfit>) -> Result<StringArray> {
    Ok(json_texts(array, misfits)?.into_iter().collect())
}

/// Each value as JSON. Bytes are in hexadecimal, and NaN and the infinities are strings.
pub fn json_texts(array: &ArrayRef, misfits: &mut Vec<Misfit>) -> Result<Vec<Option<String>>> {
    fn or_null(text: &Option<String>) -> &str {
        text.as_deref().unwrap_or("null")
    }
    let array = &unpack(array)?;
    let where_valid =
        |write: &dyn Fn(usize) -> String| (0..array.len()).map(|row| array.is_valid(row).then(|| write(row))).collect();
    Ok(match array.data_type() {
        DataType::List(_) => {
            let (offsets, items) = nested::own_items(array);
            let mut found = Vec::new();
            let items = json_texts(&items, &mut found)?;
            misfits.extend(nested::of_lists(found, &offsets, array));
            where_valid(&|row| {
                let own = &items[offsets[row] as usize..offsets[row + 1] as usize];
                format!("[{}]", own.iter().map(or_null).collect::<Vec<_>>().join(","))
            })
        }
        DataType::Struct(fields) => {
            let mut members = Vec::with_capacity(fields.len());
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                let mut found = Vec::new();
                members.push((Value::from(field.name().as_str()), json_texts(column, &mut found)?));
                misfits.extend(nested::of_structs(found, field.name(), array));
            }
            where_valid(&|row| {
                let written = members.iter().map(|(key, values)| format!("{key}:{}", or_null(&values[row])));
                format!("{{{}}}", written.collect::<Vec<_>>().join(","))
            })
        }
        from => {
            let texts = if *from == DataType::Binary { print(array, misfits)? } else { spell(array, misfits)? };
            let is_bare = |text: &str| {
                *from == DataType::Boolean || (from.is_numeric() && text.ends_with(|c: char| c.is_ascii_digit()))
            };
            let write = |text: &str| if is_bare(text) { text.to_owned() } else { Value::from(text).to_string() };
            texts.iter().map(|text| text.map(write)).collect()
        }
    })
}

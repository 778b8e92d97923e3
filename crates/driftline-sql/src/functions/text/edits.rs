//! Texts that are made of others: joined, padded, replaced, or in another case.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::columns::{Row, Write, append, check_size, count_of, define_safe_writer, define_writer, written};
use super::slices::{between, length};
use crate::functions::{self, Call, Library};
use crate::value::Value;
use crate::value::cast::cast;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::types::{INTEGER, TEXT, item_of, list_of};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    let lower = Kernel::new("lower", |arguments| in_case(arguments, <[u8]>::to_ascii_lowercase, write_lower));
    let upper = Kernel::new("upper", |arguments| in_case(arguments, <[u8]>::to_ascii_uppercase, write_upper));
    library.kernel_form("lower(text)", &[TEXT], TEXT, lower.safe());
    library.kernel_form("upper(text)", &[TEXT], TEXT, upper.safe());
    library.alias("lower", &["lcase"]);
    library.alias("upper", &["ucase"]);
    library.custom("concat(value, …)", concat);
    library.custom("concat_ws(separator, value, …)", concat_with_separator);
    library.share(joining());
    define_writer(library, "lpad(text, length)", &[TEXT, INTEGER], pad_left);
    define_writer(library, "lpad(text, length, padding)", &[TEXT, INTEGER, TEXT], pad_left);
    define_writer(library, "rpad(text, length)", &[TEXT, INTEGER], pad_right);
    define_writer(library, "rpad(text, length, padding)", &[TEXT, INTEGER, TEXT], pad_right);
    define_writer(library, "repeat(text, count)", &[TEXT, INTEGER], |row, out| {
        repeat(out, row.text(0), count_of(row.integer(1)))
    });
    define_safe_writer(library, "replace(text, old, new)", &[TEXT, TEXT, TEXT], replace);
    define_safe_writer(library, "translate(text, old_characters, new_characters)", &[TEXT, TEXT, TEXT], translate);
    library.scalar("reverse(text)", |text: &str| -> String {
        if text.is_ascii() { text.chars().rev().collect() } else { text.graphemes(true).rev().collect() }
    });
    library.scalar("strip_accents(text)", |text: &str| -> String {
        text.nfd().filter(|character| !is_combining_mark(*character)).nfc().collect()
    });
    library.scalar("nfc_normalize(text)", |text: &str| -> String { text.nfc().collect() });
    library.scalar("chr(code)", |code: i64| {
        let character = u32::try_from(code).ok().and_then(char::from_u32);
        character.map(String::from).ok_or_else(|| Fault::failed(format!("no character has the code {code}")))
    });
    library.scalar("ascii(text)", |text: &str| text.chars().next().map_or(0, |first| first as i64));
    library.scalar("unicode(text)", |text: &str| text.chars().next().map_or(-1, |first| first as i64));
    library.alias("unicode", &["ord"]);
}

/// A batch that is all ASCII is converted in one piece.
fn in_case(arguments: &Arguments, convert: fn(&[u8]) -> Vec<u8>, write: Write) -> Result<ArrayRef> {
    let texts = arguments.values[0].as_string::<i32>();
    let offsets = texts.offsets();
    let bytes = &texts.value_data()[offsets[0] as usize..offsets[texts.len()] as usize];
    if !bytes.is_ascii() {
        return written(arguments, 1, write);
    }
    let offsets = OffsetBuffer::from_lengths(offsets.lengths());
    Ok(Arc::new(StringArray::try_new(offsets, convert(bytes).into(), texts.nulls().cloned())?))
}

fn write_lower(row: Row, out: &mut String) -> Result<()> {
    out.extend(row.text(0).chars().filter_map(|character| character.to_lowercase().next()));
    Ok(())
}

fn write_upper(row: Row, out: &mut String) -> Result<()> {
    out.extend(row.text(0).chars().map(capital));
    Ok(())
}

/// Always one character, where Rust's may be several.
fn capital(character: char) -> char {
    let shifted = |by: u32| char::from_u32(character as u32 + by).unwrap_or(character);
    let mut capitals = character.to_uppercase();
    match (character, capitals.next(), capitals.next()) {
        (_, Some(only), None) => only,
        ('ß', ..) => 'ẞ',
        ('ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ', ..) => shifted(8),
        ('ᾳ' | 'ῃ' | 'ῳ', ..) => shifted(9),
        _ => character,
    }
}

fn concat(call: &Call) -> Result<Option<Value>> {
    let is_list = |value: &Value| item_of(&value.ty).is_some();
    if call.arguments.is_empty() {
        return Ok(None);
    } else if call.arguments.iter().any(is_list) {
        return functions::call("list_concat", call.arguments).map(Some);
    }
    joined(&Value::literal(""), call.arguments).map(Some)
}

fn concat_with_separator(call: &Call) -> Result<Option<Value>> {
    match call.arguments {
        [separator, values @ ..] if !values.is_empty() => joined(separator, values).map(Some),
        _ => Ok(None),
    }
}

fn joined(separator: &Value, values: &[Value]) -> Result<Value> {
    let mut arguments = vec![cast(separator.clone(), &TEXT)?];
    for value in values {
        let ty = if matches!(value.ty, DataType::List(_)) { list_of(TEXT) } else { TEXT };
        arguments.push(cast(value.clone(), &ty)?);
    }
    Ok(joining().call(arguments, TEXT))
}

fn joining() -> Kernel {
    Kernel::new("concat_ws", |arguments| written(arguments, 1, join)).safe()
}

/// Nulls are passed over, and a list stands for its items.
fn join(row: Row, out: &mut String) -> Result<()> {
    let separator = row.text(0);
    let mut before = "";
    let mut add = |text: &str| {
        out.push_str(std::mem::replace(&mut before, separator));
        append(out, text)
    };
    for (values, at) in (1..row.values.len()).filter_map(|position| row.cell(position)) {
        match values.as_string_opt::<i32>() {
            Some(texts) => add(texts.value(at))?,
            None => values.as_list::<i32>().value(at).as_string::<i32>().iter().flatten().try_for_each(&mut add)?,
        }
    }
    Ok(())
}

fn repeat(out: &mut String, text: &str, count: usize) -> Result<()> {
    check_size(text.len().saturating_mul(count))?;
    if !text.is_empty() {
        out.extend(std::iter::repeat_n(text, count));
    }
    Ok(())
}

fn write_padding(row: Row, out: &mut String) -> Result<()> {
    let missing = row.integer(1).saturating_sub(length(row.text(0)));
    let padding = row.optional_text(2).unwrap_or(" ");
    if missing <= 0 {
        return Ok(());
    } else if padding.is_empty() {
        return Err(Fault::failed("a text cannot be padded with an empty text").with_hint("pad it with ' ' or '0'"));
    }
    repeat(out, padding, count_of(missing / length(padding)))?;
    append(out, between(padding, 0, missing % length(padding)))
}

fn pad_left(row: Row, out: &mut String) -> Result<()> {
    write_padding(row, out)?;
    append(out, between(row.text(0), 0, row.integer(1)))
}

fn pad_right(row: Row, out: &mut String) -> Result<()> {
    append(out, between(row.text(0), 0, row.integer(1)))?;
    write_padding(row, out)
}

fn replace(row: Row, out: &mut String) -> Result<()> {
    let old = row.text(1);
    if old.is_empty() {
        return append(out, row.text(0));
    }
    let new = row.text(2);
    for (index, part) in row.text(0).split(old).enumerate() {
        append(out, if index == 0 { "" } else { new })?;
        append(out, part)?;
    }
    Ok(())
}

fn translate(row: Row, out: &mut String) -> Result<()> {
    let old = row.text(1);
    let new = row.text(2);
    let translated = |character: char| match old.chars().position(|it| it == character) {
        Some(position) => new.chars().nth(position),
        None => Some(character),
    };
    out.extend(row.text(0).chars().filter_map(translated));
    Ok(())
}

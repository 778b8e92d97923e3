//! Parts of a text. Positions count characters.

use unicode_segmentation::UnicodeSegmentation;

use super::columns::{Row, append, count_of, define_safe_writer};
use crate::Result;
use crate::functions::Library;
use crate::value::types::{INTEGER, TEXT};

const END: i64 = i64::MAX;

pub(super) fn define(library: &mut Library) {
    library.scalar("length(text)", length);
    library.alias("length", &["len", "char_length", "character_length"]);
    library.scalar("strlen(text)", |text: &str| text.len() as i64);
    define_safe_writer(library, "substring(text, start)", &[TEXT, INTEGER], substring);
    define_safe_writer(library, "substring(text, start, count)", &[TEXT, INTEGER, INTEGER], substring);
    library.alias("substring", &["substr"]);
    define_safe_writer(library, "array_slice(text, first, last)", &[TEXT, INTEGER, INTEGER], slice);
    define_safe_writer(library, "left(text, count)", &[TEXT, INTEGER], |row, out| {
        let (from, to) = left(row.integer(1), || length(row.text(0)));
        append(out, between(row.text(0), from, to))
    });
    define_safe_writer(library, "right(text, count)", &[TEXT, INTEGER], |row, out| {
        let (from, to) = right(row.integer(1), || length(row.text(0)));
        append(out, between(row.text(0), from, to))
    });
    define_safe_writer(library, "overlay(text, new, start)", &[TEXT, TEXT, INTEGER], overlay);
    define_safe_writer(library, "overlay(text, new, start, count)", &[TEXT, TEXT, INTEGER, INTEGER], overlay);
    define_safe_writer(library, "split_part(text, separator, position)", &[TEXT, TEXT, INTEGER], split_part);
    library.scalar("string_split(text, separator)", |text: &str, separator: Option<&str>| match separator {
        Some(separator) => parts(text, separator).map(|part| Some(part.to_owned())).collect(),
        None => vec![Some(text.to_owned())],
    });
    library.borrowed("string_split(text, separator, null_text)", &[TEXT, TEXT, TEXT], "string_to_array");
    library.alias("string_split", &["split", "str_split", "string_to_array"]);
    define_trims(library);
    define_graphemes(library);
}

fn define_trims(library: &mut Library) {
    define_safe_writer(library, "trim(text)", &[TEXT], |row, out| append(out, row.text(0).trim_matches(is_space)));
    define_safe_writer(library, "ltrim(text)", &[TEXT], |row, out| {
        append(out, row.text(0).trim_start_matches(is_space))
    });
    define_safe_writer(library, "rtrim(text)", &[TEXT], |row, out| append(out, row.text(0).trim_end_matches(is_space)));
    library.borrowed("trim(text, characters)", &[TEXT, TEXT], "btrim");
    library.borrowed("ltrim(text, characters)", &[TEXT, TEXT], "ltrim");
    library.borrowed("rtrim(text, characters)", &[TEXT, TEXT], "rtrim");
}

fn define_graphemes(library: &mut Library) {
    fn count(text: &str) -> i64 {
        text.graphemes(true).count() as i64
    }
    fn part(text: &str, (from, to): (i64, i64)) -> String {
        text.graphemes(true).take(count_of(to)).skip(count_of(from)).collect()
    }
    library.scalar("length_grapheme(text)", count);
    library.scalar("left_grapheme(text, count)", |text: &str, wanted: i64| part(text, left(wanted, || count(text))));
    library.scalar("right_grapheme(text, count)", |text: &str, wanted: i64| part(text, right(wanted, || count(text))));
    library.scalar("substring_grapheme(text, start)", |text: &str, start: i64| {
        part(text, span(start, None, || count(text)))
    });
    library.scalar("substring_grapheme(text, start, count)", |text: &str, start: i64, wanted: i64| {
        part(text, span(start, Some(wanted), || count(text)))
    });
}

/// Spaces of any width, but no tabs or line breaks.
fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\u{a0}' | '\u{1680}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}')
}

pub(super) fn length(text: &str) -> i64 {
    if text.is_ascii() { text.len() as i64 } else { text.chars().count() as i64 }
}

/// The first characters, and the rest.
fn split_after(text: &str, count: usize) -> (&str, &str) {
    let offset = match text.as_bytes().get(..count) {
        None => text.len(),
        Some(start) if start.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    };
    text.split_at(offset)
}

/// Offsets count from zero, and may lie outside the text.
pub(super) fn between(text: &str, from: i64, to: i64) -> &str {
    let rest = split_after(text, count_of(from)).1;
    split_after(rest, count_of(to).saturating_sub(count_of(from))).0
}

fn left(count: i64, length: impl Fn() -> i64) -> (i64, i64) {
    (0, if count < 0 { length() + count } else { count })
}

fn right(count: i64, length: impl Fn() -> i64) -> (i64, i64) {
    (if count < 0 { count.saturating_neg() } else { length() - count }, END)
}

/// A negative start counts from the end, and a negative count takes what comes before the start.
fn span(start: i64, count: Option<i64>, length: impl Fn() -> i64) -> (i64, i64) {
    let from = if start < 0 { length() + start } else { start - 1 };
    let to = count.map_or(END, |count| from.saturating_add(count));
    (from.min(to), from.max(to))
}

fn substring(row: Row, out: &mut String) -> Result<()> {
    let text = row.text(0);
    let (from, to) = span(row.integer(1), row.optional_integer(2), || length(text));
    append(out, between(text, from, to))
}

fn slice(row: Row, out: &mut String) -> Result<()> {
    let text = row.text(0);
    let from_start = |position: i64| if position < 0 { length(text) + position + 1 } else { position };
    append(out, between(text, from_start(row.integer(1)) - 1, from_start(row.integer(2))))
}

fn overlay(row: Row, out: &mut String) -> Result<()> {
    let text = row.text(0);
    let new = row.text(1);
    let from = row.integer(2).saturating_sub(1);
    let count = row.optional_integer(3).filter(|count| *count >= 0).unwrap_or_else(|| length(new));
    append(out, between(text, 0, from))?;
    append(out, new)?;
    append(out, between(text, from.saturating_add(count), END))
}

/// An empty separator parts the characters.
fn parts<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(separator).filter(move |part| !(separator.is_empty() && part.is_empty()))
}

fn split_part(row: Row, out: &mut String) -> Result<()> {
    let parts = || parts(row.text(0), row.text(1));
    let position = row.integer(2);
    let index = if position < 0 { parts().count() as i64 + position } else { position - 1 };
    let part = usize::try_from(index).ok().and_then(|index| parts().nth(index));
    append(out, part.unwrap_or_default())
}

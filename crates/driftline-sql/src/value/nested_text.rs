//! Lists and structs in text: JSON, or what a cast to text spells, such as `[a, 'b, c']` and `{'a': 1}`.

use std::collections::HashMap;

use serde_json::value::RawValue;

const QUOTES: [char; 2] = ['\'', '"'];

pub(super) fn items(text: &str) -> Option<Vec<Option<String>>> {
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        return Some(items.into_iter().map(json_text).collect());
    }
    Some(parts(text.trim().strip_prefix('[')?.strip_suffix(']')?, ',')?.into_iter().map(plain_text).collect())
}

pub(super) fn fields(text: &str) -> Option<HashMap<String, Option<String>>> {
    if let Ok(fields) = serde_json::from_str::<HashMap<String, &RawValue>>(text) {
        return Some(fields.into_iter().map(|(name, value)| (name, json_text(value))).collect());
    }
    let field = |pair: &str| {
        let name = *parts(pair, ':')?.first()?;
        Some((plain_text(name)?, plain_text(pair.get(name.len() + 1..)?)))
    };
    parts(text.trim().strip_prefix('{')?.strip_suffix('}')?, ',')?.into_iter().map(field).collect()
}

/// A string without its quotes, and anything else as it is written.
fn json_text(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().into()))
}

/// What lies between the separators that are outside quotes and brackets. `None` if those are not closed.
fn parts(text: &str, separator: char) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth: usize = 0;
    let mut quote = None;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (quote, letter) {
            (Some(_), '\\') => _ = letters.next(),
            (Some(open), _) => quote = quote.filter(|_| letter != open),
            (None, _) if QUOTES.contains(&letter) => quote = Some(letter),
            (None, '[' | '{' | '(') => depth += 1,
            (None, ']' | '}' | ')') => depth = depth.checked_sub(1)?,
            (None, _) if letter == separator && depth == 0 => {
                parts.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    if !text.trim().is_empty() {
        parts.push(&text[start..]);
    }
    (depth == 0 && quote.is_none()).then_some(parts)
}

/// Without its quotes, unless it is itself a list or a struct.
fn plain_text(part: &str) -> Option<String> {
    let part = part.trim();
    if part.eq_ignore_ascii_case("null") {
        return None;
    } else if part.starts_with(['[', '{', '(']) {
        return Some(part.into());
    }
    let mut text = String::new();
    let mut quote = None;
    let mut letters = part.chars();
    while let Some(letter) = letters.next() {
        match quote {
            Some(_) if letter == '\\' => text.extend(letters.next()),
            Some(open) if letter == open => quote = None,
            None if QUOTES.contains(&letter) => quote = Some(letter),
            _ => text.push(letter),
        }
    }
    Some(text)
}

//! A JSON document, and its text.
//!
//! Unlike `serde_json`'s, it keeps the digits of its numbers and its repeated keys, and borrows from the text.

use std::borrow::Cow;
use std::fmt::{self, Write};

const INDENT: usize = 4;

pub(super) type Member<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Json<'a> {
    Null,
    Boolean(bool),
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<Member<'a>>),
}

impl<'a> Json<'a> {
    /// Empty unless it is an array.
    pub(super) fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// Empty unless it is an object.
    pub(super) fn members(&self) -> &[Member<'a>] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.members().iter().map(|(_, value)| value))
    }

    /// The first with this key.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().find(|(its, _)| its == key).map(|(_, value)| value)
    }

    pub(super) fn unless_null(&self) -> Option<&Self> {
        (!matches!(self, Self::Null)).then_some(self)
    }

    /// A string without its quotes, and anything else as JSON.
    pub(super) fn to_text(&self) -> Option<String> {
        Some(if let Self::Text(text) = self.unless_null()? { text.to_string() } else { self.to_string() })
    }

    /// As DuckDB names it.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Boolean(_) => "BOOLEAN",
            Self::Number(digits) if digits.parse::<u64>().is_ok() => "UBIGINT",
            Self::Number(digits) if digits.parse::<i64>().is_ok() => "BIGINT",
            Self::Number(_) => "DOUBLE",
            Self::Text(_) => "VARCHAR",
            Self::Array(_) => "ARRAY",
            Self::Object(_) => "OBJECT",
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => write_quoted(f, text),
            Self::Array(items) => write_within(f, ['[', ']'], items.iter().map(|item| (None, item)), depth),
            Self::Object(members) => {
                write_within(f, ['{', '}'], members.iter().map(|(key, value)| (Some(key.as_ref()), value)), depth)
            }
        }
    }
}

/// Without spaces, or indented by `{:#}`.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

fn write_within<'a>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [char; 2],
    entries: impl Iterator<Item = (Option<&'a str>, &'a Json<'a>)>,
    depth: usize,
) -> fmt::Result {
    let mut is_empty = true;
    f.write_char(open)?;
    for (key, value) in entries {
        if !std::mem::take(&mut is_empty) {
            f.write_char(',')?;
        }
        break_line(f, depth + 1)?;
        if let Some(key) = key {
            write_quoted(f, key)?;
            f.write_str(if f.alternate() { ": " } else { ":" })?;
        }
        value.write(f, depth + 1)?;
    }
    if !is_empty {
        break_line(f, depth)?;
    }
    f.write_char(close)
}

fn break_line(f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
    if f.alternate() { write!(f, "\n{:1$}", "", depth * INDENT) } else { Ok(()) }
}

fn write_quoted(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(f, "\\{character}")?,
            '\n' => f.write_str("\\n")?,
            '\r' => f.write_str("\\r")?,
            '\t' => f.write_str("\\t")?,
            '\u{8}' => f.write_str("\\b")?,
            '\u{c}' => f.write_str("\\f")?,
            '\0'..' ' => write!(f, "\\u{:04X}", character as u32)?,
            _ => f.write_char(character)?,
        }
    }
    f.write_char('"')
}

//! The two kinds of delimited text, and a value in each.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftline_core::{Error, ErrorCode, Opt, Result, Type};
use driftline_values::{Misfit, convert};

/// Hive's own delimiter, Ctrl-A.
pub(super) const HIVE_DELIMITER: char = '\x01';
/// `OpenCSVSerde` must have an escape character, and drops it from values, so it gets one that text does not use.
pub(super) const UNUSED_ESCAPE: char = '\x7f';

/// The remedy for a value that CSV cannot hold.
pub(super) fn other_formats() -> String {
    format!(
        "give {}, or {} {} for Hive's own text format, which escapes it",
        Opt::Format.with("parquet"),
        Opt::NoHeader,
        Opt::OutDelimiter.with(r"'\x01'")
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TextFormat {
    /// RFC 4180, for any reader. Hive's `OpenCSVSerde` reads it a line at a time.
    Csv { delimiter: char, header: bool },
    /// What Hive's `LazySimpleSerDe` reads: backslash escapes, and `\N` for null.
    Hive,
}

impl TextFormat {
    pub(super) fn new(header: bool, delimiter: Option<&str>) -> Result<Self> {
        let spelled = delimiter.unwrap_or(",");
        let is_usable = |c: &char| {
            !c.is_alphanumeric() && c.len_utf16() == 1 && !['"', '\n', '\r', '\0', UNUSED_ESCAPE].contains(c)
        };
        let delimiter = match spelled {
            r"\t" | "tab" => Some('\t'),
            r"\x01" | r"\001" | r"\u0001" | "^A" => Some(HIVE_DELIMITER),
            one => one.parse().ok().filter(is_usable),
        };
        match delimiter {
            None => Err(Error::new(
                ErrorCode::InvalidOption,
                format!("`{}` cannot be the {}", spelled.escape_debug(), Opt::OutDelimiter),
            )
            .with_hint(r"give one character, such as ; or | or \t, that is no letter, digit, quote or line end")),
            Some(HIVE_DELIMITER) if header => Err(Error::new(
                ErrorCode::ConflictingOptions,
                format!(r"\x01 as the {} means Hive's own text format, which has no header", Opt::OutDelimiter),
            )
            .with_hint(format!("add {}", Opt::NoHeader))),
            Some(HIVE_DELIMITER) => Ok(Self::Hive),
            Some(delimiter) => Ok(Self::Csv { delimiter, header }),
        }
    }

    pub(super) fn delimiter(self) -> char {
        match self {
            Self::Csv { delimiter, .. } => delimiter,
            Self::Hive => HIVE_DELIMITER,
        }
    }

    /// Appends a value, or says what in it this format cannot hold.
    pub(super) fn push(self, value: Option<&str>, line: &mut String) -> Result<(), &'static str> {
        let Some(value) = value else {
            line.push_str(if self == Self::Hive { r"\N" } else { "" });
            return Ok(());
        };
        let delimiter = self.delimiter();
        // Readers drop a byte order mark from the start of a file, and many trim what is not quoted.
        let is_at_risk = |end: Option<char>| end.is_none_or(|c| c.is_whitespace() || c == '\u{feff}');
        let is_special = |c: char| c == delimiter || matches!(c, '"' | '\\' | '\n' | '\r' | UNUSED_ESCAPE);
        let is_edged = is_at_risk(value.chars().next()) || is_at_risk(value.chars().next_back());
        match self {
            _ if !is_edged && !value.contains(is_special) => line.push_str(value),
            Self::Hive => value.chars().for_each(|c| match c {
                '\n' => line.push_str(r"\n"),
                '\r' => line.push_str(r"\r"),
                '\\' | HIVE_DELIMITER | '\u{feff}' => line.extend(['\\', c]),
                _ => line.push(c),
            }),
            _ if value.contains(['\n', '\r']) => return Err("a line break"),
            _ if value.contains(UNUSED_ESCAPE) => return Err("the control character DEL"),
            _ => write!(line, "\"{}\"", value.replace('"', "\"\"")).unwrap_or_default(),
        }
        Ok(())
    }

    /// Each value as the text that Hive reads it from.
    pub(super) fn spell(self, array: &ArrayRef, ty: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
        if let Some(bytes) = array.as_binary_opt::<i32>() {
            return Ok(Arc::new(
                bytes.iter().map(|bytes| Some(BASE64_STANDARD.encode(bytes?))).collect::<StringArray>(),
            ));
        } else if ty.is_textual() {
            return Ok(cast(array, &DataType::Utf8)?);
        }
        let texts = convert(array, &Type::TEXT, misfits)?;
        if !ty.has_date() && !ty.is_float() {
            return Ok(texts);
        }
        let offset = if *ty == Type::TimestampTz && self != Self::Hive { "+00:00" } else { "" };
        let mut respelled = StringBuilder::new();
        for (row, text) in texts.as_string::<i32>().iter().enumerate() {
            match text {
                None => respelled.append_null(),
                Some("inf") => respelled.append_value("Infinity"),
                Some("-inf") => respelled.append_value("-Infinity"),
                Some(text) if ty.has_date() && (text.starts_with(['+', '-']) || text.starts_with("0000")) => {
                    misfits.push(Misfit::new(row, format!("`{text}` is outside the years 1 to 9999")));
                    respelled.append_null();
                }
                Some(text) => match text.trim_end_matches('Z').split_once('T') {
                    Some((day, time)) => {
                        write!(respelled, "{day} {time}").unwrap_or_default();
                        respelled.append_value(offset);
                    }
                    None => respelled.append_value(text),
                },
            }
        }
        Ok(Arc::new(respelled.finish()))
    }
}

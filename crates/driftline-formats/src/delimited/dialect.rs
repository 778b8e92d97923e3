//! How fields and records are separated, and how a field's value is got from its raw text.

use std::borrow::Cow;

use driftline_core::Error;
use driftline_values::{Span, excerpt};

use crate::encoding::not_utf8;
use crate::text::{CELL_END, ROW_END};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub delimiter: Vec<u8>,
    pub quote: Option<u8>,
    /// Makes the punctuation after it plain text. A doubled quote is always understood.
    pub escape: Option<u8>,
    /// The text is a database's dump, so the escape stands before anything, and `\n` and the like mean what they do in C.
    pub is_dump: bool,
    /// Ends a line. Any CR before it belongs to the line end.
    pub newline: u8,
    pub trim: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self { delimiter: b",".into(), quote: Some(b'"'), escape: None, is_dump: false, newline: b'\n', trim: true }
    }
}

impl Dialect {
    pub(super) fn of_sheet(trim: bool) -> Self {
        Self { delimiter: vec![CELL_END], quote: None, escape: None, is_dump: false, newline: ROW_END, trim }
    }

    pub(super) fn is_sheet(&self) -> bool {
        self.newline == ROW_END
    }

    /// The start of a record, to quote in a message.
    pub(super) fn excerpt(&self, raw: &[u8], most_chars: usize) -> String {
        if !self.is_sheet() {
            return excerpt(raw, most_chars);
        }
        let cells: Vec<&[u8]> = raw.split(|byte| *byte == CELL_END).filter(|cell| !cell.is_empty()).collect();
        excerpt(&cells.join(&b", "[..]), most_chars)
    }

    /// Fails with the number of line ends before the first byte that is not UTF-8.
    pub(super) fn check_encoding(&self, text: &[u8]) -> Result<(), (u64, Error)> {
        if self.is_sheet() {
            return Ok(());
        }
        simdutf8::compat::from_utf8(text).map(drop).map_err(|error| {
            let (valid, rest) = text.split_at(error.valid_up_to());
            (memchr::memchr_iter(self.newline, valid).count() as u64, not_utf8(rest[0]))
        })
    }

    /// Whether `text` starts with the escape character and something that it escapes.
    #[inline]
    pub(super) fn starts_escape(&self, text: &[u8], quoted: bool) -> bool {
        let [first, next, ..] = *text else { return false };
        let escapable =
            if quoted { next.is_ascii_punctuation() } else { next == self.delimiter[0] || Some(next) == self.quote };
        Some(first) == self.escape && (escapable || self.is_dump)
    }

    /// A raw field without the spaces and quotes around it, and whether it was quoted.
    #[inline(always)]
    pub(super) fn unwrap(&self, text: &[u8], raw: Span) -> (Span, bool) {
        match *raw.of(text) {
            [first, .., last] if first.min(last) > b' ' => {
                let quoted = Some(first) == self.quote;
                (Span { start: raw.start + u32::from(quoted), end: raw.end - u32::from(quoted) }, quoted)
            }
            _ => self.unwrap_spaced(text, raw),
        }
    }

    fn unwrap_spaced(&self, text: &[u8], raw: Span) -> (Span, bool) {
        let is_space = |at: u32| matches!(text[at as usize], b' ' | b'\t');
        let Span { mut start, mut end } = raw;
        while start < end && is_space(start) {
            start += 1;
        }
        while start < end && is_space(end - 1) {
            end -= 1;
        }
        if end - start >= 2 && Some(text[start as usize]) == self.quote {
            (Span { start: start + 1, end: end - 1 }, true)
        } else {
            (if self.trim { Span { start, end } } else { raw }, false)
        }
    }

    /// Where the first escape or doubled quote in an unwrapped field may be.
    #[inline]
    pub(super) fn find_escape(&self, inner: &[u8], quoted: bool) -> Option<usize> {
        match (self.quote.filter(|_| quoted), self.escape) {
            (Some(quote), Some(escape)) => memchr::memchr2(quote, escape, inner),
            (Some(only), None) | (None, Some(only)) => memchr::memchr(only, inner),
            (None, None) => None,
        }
    }

    /// Appends an unwrapped field's value.
    pub(super) fn unescape(&self, mut inner: &[u8], quoted: bool, value: &mut Vec<u8>) {
        while let Some(at) = self.find_escape(inner, quoted) {
            let is_pair = Some(inner[at]) != self.escape || self.starts_escape(&inner[at..], quoted);
            let kept = (at + usize::from(is_pair)).min(inner.len() - 1);
            value.extend_from_slice(&inner[..at]);
            let is_dumped = self.is_dump && kept > at && Some(inner[at]) == self.escape;
            value.extend(if is_dumped { unescaped_in_dump(inner[kept]) } else { Some(inner[kept]) });
            inner = &inner[kept + 1..];
        }
        value.extend_from_slice(inner);
    }

    /// What is within `="00417"`, by which an export keeps a spreadsheet from taking a code for a number.
    #[inline]
    pub(super) fn without_formula(&self, text: &[u8], value: Span) -> Span {
        match value.of(text) {
            [b'=', b'"', inner @ .., b'"'] if self.quote == Some(b'"') && !inner.contains(&b'"') => {
                Span { start: value.start + 2, end: value.end - 1 }
            }
            _ => value,
        }
    }

    /// The value of a raw field.
    pub(super) fn value<'a>(&self, text: &'a [u8], raw: Span) -> Cow<'a, [u8]> {
        let (inner, quoted) = self.unwrap(text, raw);
        if self.find_escape(inner.of(text), quoted).is_none() {
            return self.without_formula(text, inner).of(text).into();
        }
        let mut value = Vec::new();
        self.unescape(inner.of(text), quoted, &mut value);
        match self.without_formula(&value, Span { start: 0, end: value.len() as u32 }) {
            within if within.len() < value.len() => within.of(&value).to_vec().into(),
            _ => value.into(),
        }
    }
}

/// The byte that a dump means by a backslash and this one. `\N` is a null, and means none.
fn unescaped_in_dump(byte: u8) -> Option<u8> {
    Some(match byte {
        b'N' => return None,
        b'n' => b'\n',
        b't' => b'\t',
        b'r' => b'\r',
        b'b' => 0x08,
        b'f' => 0x0C,
        b'v' => 0x0B,
        b'0' => 0,
        b'Z' => 0x1A,
        other => other,
    })
}

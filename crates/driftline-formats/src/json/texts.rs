//! JSON values as the cells that observers and decoders take.

use driftline_values::{Cells, OwnedCells, Span};

use super::scalars::unescape;
use super::tree::{Kind, Value};

/// How values become text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// Strings by their meaning, and all else as written.
    Plain,
    /// Lists and objects are left out.
    ScalarsOnly,
    /// Strings keep their quotes and escapes.
    Json,
    /// For a column that is read with a decimal comma, where the number `1.234` must not be a thousand.
    DecimalComma,
}

/// One column's cells. They point into the file's text unless some value has to be rewritten.
#[derive(Debug, Default)]
pub(super) struct Texts {
    spans: Vec<Span>,
    /// The row of each value in `rewritten`.
    rewritten_rows: Vec<usize>,
    rewritten: OwnedCells,
}

impl Texts {
    /// Starts a column of nulls.
    pub(super) fn start(&mut self, rows: usize) {
        self.spans.clear();
        self.spans.resize(rows, Span::default());
        self.rewritten_rows.clear();
        self.rewritten.clear();
    }

    pub(super) fn place<'a>(&mut self, text: &[u8], values: impl Iterator<Item = (usize, &'a Value)>, how: Spelling) {
        for (row, &Value { span, kind, .. }) in values {
            match (kind, how) {
                (Kind::Null, _) | (Kind::List | Kind::Object, Spelling::ScalarsOnly) => {}
                (Kind::String | Kind::Escaped, Spelling::Json) => {
                    self.spans[row] = Span { start: span.start - 1, end: span.end + 1 };
                }
                (Kind::Escaped, _) => {
                    self.rewritten_rows.push(row);
                    self.rewritten.push_with(|out| unescape(span.of(text), out));
                }
                (Kind::Fraction, Spelling::DecimalComma) => {
                    let with_comma = span.of(text).iter().map(|byte| if *byte == b'.' { b',' } else { *byte });
                    self.rewritten_rows.push(row);
                    self.rewritten.push_with(|out| out.extend(with_comma));
                }
                _ => self.spans[row] = span,
            }
        }
    }

    /// Ends the column.
    pub(super) fn cells<'a>(&'a mut self, mut text: &'a [u8], null_values: &[String]) -> Cells<'a> {
        if !self.rewritten_rows.is_empty() {
            let copy = &mut self.rewritten.text;
            for span in &mut self.spans {
                let start = copy.len() as u32;
                copy.extend_from_slice(span.of(text));
                *span = Span { start, end: copy.len() as u32 };
            }
            for (row, span) in self.rewritten_rows.iter().zip(&self.rewritten.spans) {
                self.spans[*row] = *span;
            }
            text = &self.rewritten.text;
        }
        for null in null_values {
            let matching = self.spans.iter_mut().filter(|span| span.of(text) == null.as_bytes());
            matching.for_each(|span| *span = Span::default());
        }
        Cells { text, spans: &self.spans }
    }
}

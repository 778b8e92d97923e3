//! Cuts values out of a fixed-width line.

use std::borrow::Cow;

use driftline_core::sections::{Fields, FixedColumn, SectionRule};
use driftline_core::{Error, ErrorCode};
use driftline_values::excerpt;

/// A line of UTF-8 that is measured in characters.
pub(super) struct FixedLine<'a> {
    text: &'a [u8],
    /// Where each character starts. `None` if each is one byte.
    starts: Option<Vec<usize>>,
}

impl<'a> FixedLine<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        let is_start = |at: &usize| text[*at] & 0xC0 != 0x80;
        Self { text, starts: (!text.is_ascii()).then(|| (0..text.len()).filter(is_start).collect()) }
    }

    fn length(&self) -> usize {
        self.starts.as_ref().map_or(self.text.len(), Vec::len)
    }

    fn byte_at(&self, character: usize) -> usize {
        let byte = self.starts.as_ref().map_or(Some(character), |starts| starts.get(character).copied());
        byte.unwrap_or(usize::MAX).min(self.text.len())
    }

    /// A column's value, which is empty if the line ends before it, or why the row is a reject.
    pub(super) fn value(&self, column: &FixedColumn, is_null: impl Fn(&[u8]) -> bool) -> Result<Cow<'a, [u8]>, String> {
        let present = self.length().saturating_sub(column.offset);
        if (1..column.least_length).contains(&present) {
            return Err(format!("the line ends after {present} of the column's {} characters", column.length));
        }
        let value = self.text[self.byte_at(column.offset)..self.byte_at(column.offset + column.length)].trim_ascii();
        match column.implied_scale {
            _ if value.is_empty() || is_null(value) => Ok(Cow::default()),
            None => Ok(value.into()),
            Some(scale) => with_point(value, scale.into()).map(Cow::Owned).ok_or_else(|| {
                format!("`{}` is not digits with an optional sign, which `implied_scale` needs", excerpt(value, 60))
            }),
        }
    }
}

/// Writes the point into digits that may have a sign at either end.
fn with_point(value: &[u8], scale: usize) -> Option<Vec<u8>> {
    let (is_negative, digits) = match value {
        [sign @ (b'-' | b'+'), digits @ ..] | [digits @ .., sign @ (b'-' | b'+')] => (*sign == b'-', digits),
        digits => (false, digits),
    };
    let digits = digits.trim_ascii();
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let digits = &digits[digits.iter().take_while(|digit| **digit == b'0').count()..];
    let mut number = Vec::with_capacity(digits.len() + scale + 3);
    if is_negative && !digits.is_empty() {
        number.push(b'-');
    }
    number.extend(std::iter::repeat_n(b'0', (scale + 1).saturating_sub(digits.len())));
    number.extend_from_slice(digits);
    if scale > 0 {
        number.insert(number.len() - scale, b'.');
    }
    Some(number)
}

/// The refusal for a file's only line, if that has room for several records.
pub(super) fn run_together<'a>(line: &[u8], rules: impl Iterator<Item = &'a SectionRule>) -> Option<Error> {
    let ends = rules.filter_map(|rule| match &rule.fields {
        Fields::Fixed(columns) => columns.iter().map(|column| column.offset + column.length).max(),
        Fields::Delimited(_) => None,
    });
    let reach = ends.max()?;
    let length = FixedLine::new(line).length();
    (length >= 2 * reach && FixedLine::new(line.trim_ascii_end()).length() > reach).then(|| {
        Error::new(
            ErrorCode::AmbiguousLayout,
            format!(
                "the file is one line of {length} characters, and the columns end at {reach}: \
             it looks like fixed-length records with no line ends"
            ),
        )
        .with_hint(
            "end each record with a line end, as `fold -w LENGTH` does; \
             if it is one record, add a column that reaches its end",
        )
    })
}

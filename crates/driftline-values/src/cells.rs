//! One column's values, as spans of a shared text.

use std::borrow::Cow;

/// Where a value lies in its text. An empty span is a null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// UTF-8 values, already free of quotes and escapes.
#[derive(Clone, Copy, Debug)]
pub struct Cells<'a> {
    pub text: &'a [u8],
    pub spans: &'a [Span],
}

impl<'a> Cells<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.spans.iter().map(move |span| span.of(self.text))
    }
}

/// Cells with a text of their own, which must stay under 4 GiB.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnedCells {
    pub text: Vec<u8>,
    pub spans: Vec<Span>,
}

impl OwnedCells {
    pub fn push(&mut self, value: &[u8]) {
        self.push_with(|text| text.extend_from_slice(value));
    }

    /// Adds whatever `write` appends to the text as one value.
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = self.text.len() as u32;
        let result = write(&mut self.text);
        self.spans.push(Span { start, end: self.text.len() as u32 });
        result
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
    }

    pub fn cells(&self) -> Cells<'_> {
        Cells { text: &self.text, spans: &self.spans }
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for OwnedCells {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut cells = Self::default();
        values.into_iter().for_each(|value| cells.push(value.as_ref()));
        cells
    }
}

/// The start of a text, to quote in a message.
pub fn excerpt(text: &[u8], most_chars: usize) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * most_chars + 4)]);
    match start.char_indices().nth(most_chars) {
        Some((cut, _)) => format!("{}…", &start[..cut]),
        None => start.into_owned(),
    }
}

pub(crate) fn count_chars(value: &[u8]) -> usize {
    value.iter().filter(|byte| byte.cast_signed() >= -0x40).count()
}

/// Drops the spaces, no-break spaces too, that may stand around a number or a date.
pub(crate) fn trim(mut value: &[u8]) -> &[u8] {
    loop {
        value = match value {
            [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] => rest,
            [0xC2, 0xA0, rest @ ..] | [rest @ .., 0xC2, 0xA0] => rest,
            _ => return value,
        };
    }
}

/// As [`trim`], and with the full-width digits and signs of East Asian keyboards as their ASCII forms.
pub(crate) fn tidy(value: &[u8]) -> Cow<'_, [u8]> {
    let value = trim(value);
    let narrow = |c: char| if matches!(c, '！'..='：') { char::from((u32::from(c) - 0xFEE0) as u8) } else { c };
    if value.starts_with(b"\xEF\xBC") {
        String::from_utf8_lossy(value).chars().map(narrow).collect::<String>().into_bytes().into()
    } else {
        value.into()
    }
}

//! Limits on the length of text.

/// The longest text that a system takes in some place, as that system measures it.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    Bytes(usize),
    Chars(usize),
    Utf16(usize),
    Any,
}

impl Length {
    /// The longest beginning of `text` that leaves room for `spare` ASCII characters.
    pub(crate) fn prefix(self, text: &str, spare: usize) -> &str {
        let (most, size): (_, fn(char) -> usize) = match self {
            Self::Bytes(most) => (most, char::len_utf8),
            Self::Chars(most) => (most, |_| 1),
            Self::Utf16(most) => (most, char::len_utf16),
            Self::Any => return text,
        };
        let mut used = spare;
        let too_far = text.find(|c| {
            used += size(c);
            used > most
        });
        &text[..too_far.unwrap_or(text.len())]
    }

    pub(crate) fn fits(self, text: &str) -> bool {
        self.prefix(text, 0).len() == text.len()
    }
}

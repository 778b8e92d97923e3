//! Tells a database's dump, in which a backslash escapes what follows, from text that merely has backslashes.
//!
//! PostgreSQL's `COPY` and MySQL's `INTO OUTFILE` write a backslash only in a few pairs. A path soon breaks that rule.

use super::Dialect;

/// What the backslashes in some whole lines show.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backslashes {
    /// `\N` as a whole field, or `\.` as a whole line.
    has_mark: bool,
    has_escape: bool,
    /// No dump has this one.
    has_stray: bool,
}

impl Backslashes {
    pub(super) fn of(text: &[u8], dialect: &Dialect) -> Self {
        let delimiter = dialect.delimiter[0];
        let is_edge = |at: usize| text.get(at).is_none_or(|byte| [delimiter, b'\n', b'\r'].contains(byte));
        let mut found = Self::default();
        let mut next = 0;
        for at in memchr::memchr_iter(b'\\', text) {
            if at < next {
                continue;
            }
            next = at + 2;
            let follows_drive = matches!(text[..at], [.., b'A'..=b'Z' | b'a'..=b'z', b':'])
                && !text.get(at.wrapping_sub(3)).is_some_and(u8::is_ascii_alphanumeric);
            match text.get(at + 1) {
                Some(b'\\') => found.has_escape = true,
                Some(b'N' | b'.') if is_edge(at.wrapping_sub(1)) && is_edge(next) => found.has_mark = true,
                _ if follows_drive => found.has_stray = true,
                Some(byte) if b"ntrbfv0Z\n\r\"'".contains(byte) || *byte == delimiter => found.has_escape = true,
                _ => found.has_stray = true,
            }
        }
        found
    }

    pub(super) fn add(&mut self, more: Self) {
        self.has_mark |= more.has_mark;
        self.has_escape |= more.has_escape;
        self.has_stray |= more.has_stray;
    }

    /// `is_shaped_so` says that the text has tabs and no header, as a dump has by default.
    pub(super) fn show_dump(self, is_shaped_so: bool) -> bool {
        !self.has_stray && (self.has_mark || (self.has_escape && is_shaped_so))
    }
}

/// The two ways to read a file whose first lines may not have settled it.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub ordinary: Dialect,
    pub dump: Dialect,
    pub is_shaped_as_dump: bool,
}

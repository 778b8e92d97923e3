//! What a record is, as far as its own text shows.

use std::collections::HashSet;

use super::row::{Line, Row};
use super::{Preview, words};
use crate::delimited::Layout;
use crate::encoding::{BYTE_ORDER_MARK, TWICE_ENCODED_MARK, after_mark};

const END_OF_FILE_MARK: u8 = 0x1A;
/// What SQL*Plus writes before each command that it echoes.
pub(in crate::delimited) const PROMPT: &[u8] = b"SQL>";
/// The characters that rules are drawn with.
const STROKES: [char; 6] = ['-', '=', '_', '`', '─', '═'];
/// What a rule may have where it crosses a column's edge.
const CROSSINGS: [char; 6] = ['+', '|', ':', ' ', '┼', '╪'];
/// A cell of fewer strokes may stand for a missing value.
const STROKES_IN_A_RULE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::delimited) enum Kind {
    Full,
    Short,
    TooMany,
    BrokenQuote,
    /// The file ends inside its last value.
    CutOff,
    Blank,
    Comment,
    /// A line of dashes.
    Rule,
    /// Such as `(5 rows affected)`.
    Count,
    /// The header again, where files were joined.
    SameHeader,
    /// Mostly the header's names, but not as the header has them: another table starts here.
    OtherHeader,
    /// Only a [`Structure`](super::Structure) knows these last two.
    SetAside,
    OtherTable,
}

impl Kind {
    /// Whether it comes out as values or as a reject.
    pub(in crate::delimited) fn is_row(self) -> bool {
        matches!(self, Self::Full | Self::Short | Self::TooMany | Self::BrokenQuote | Self::CutOff | Self::OtherTable)
    }

    /// Whether a note or another table may follow it.
    pub(super) fn is_break(self) -> bool {
        matches!(self, Self::Blank | Self::Rule | Self::Count)
    }
}

/// Sorts the records of one layout.
#[derive(Debug)]
pub(in crate::delimited) struct Classifier {
    /// For each first byte, a bit for each length, up to 63, that a first value which needs a closer look may have.
    unusual_lengths: Box<[u64; 256]>,
    /// The bytes that only a row of data can start with, if it has the right count of fields.
    pub plain_starts: [bool; 256],
}

impl Classifier {
    pub(in crate::delimited) fn new(layout: &Layout) -> Self {
        let mut unusual_lengths = Box::new([if layout.preview.is_spool { u64::MAX } else { 0 }; 256]);
        for header in &layout.preview.header_row {
            if let Some(first) = header.first() {
                for first in [first.to_ascii_lowercase(), first.to_ascii_uppercase()] {
                    unusual_lengths[usize::from(first)] |= 1 << header.len().min(63);
                }
            }
        }
        let marks = [BYTE_ORDER_MARK[0], TWICE_ENCODED_MARK[0], END_OF_FILE_MARK, b'#', b'(', b'+', b':', b'\\'];
        let strokes = STROKES.map(|stroke| stroke.encode_utf8(&mut [0; 4]).as_bytes()[0]);
        for first in marks.into_iter().chain(strokes) {
            unusual_lengths[usize::from(first)] = u64::MAX;
        }
        let plain_starts = std::array::from_fn(|byte| {
            (byte as u8).is_ascii_alphanumeric()
                && unusual_lengths[byte] == 0
                && layout.dialect.delimiter[0] != byte as u8
        });
        Self { unusual_lengths, plain_starts }
    }

    #[inline(always)]
    pub(in crate::delimited) fn kind(&self, layout: &Layout, line: Line) -> Kind {
        let fields = line.record.fields as usize;
        let by_count = match fields {
            0 => Kind::BrokenQuote,
            _ if fields > layout.headers.len() => Kind::TooMany,
            _ if fields < layout.needed_fields => Kind::Short,
            _ => Kind::Full,
        };
        if line.record.raw.end as usize == line.text.len() {
            return self.kind_of_unended(layout, line, by_count);
        }
        // Most rows start with a byte that no header does, and that cannot be the start of a blank.
        let first_byte = line.text.get(line.record.raw.start as usize);
        if by_count == Kind::Full && first_byte.is_some_and(|byte| self.plain_starts[usize::from(*byte)]) {
            return by_count;
        }
        self.kind_by_first_field(layout, line, by_count)
    }

    /// For a last line that has no line end.
    #[cold]
    fn kind_of_unended(&self, layout: &Layout, line: Line, by_count: Kind) -> Kind {
        match self.kind_by_first_field(layout, line, by_count) {
            Kind::Full if layout.damage.is_cut_short(line) => Kind::CutOff,
            kind => kind,
        }
    }

    fn kind_by_first_field(&self, layout: &Layout, line: Line, by_count: Kind) -> Kind {
        let (first, _) = line.dialect.unwrap(line.text, line.block.field(line.record, 0));
        let is_ordinary = match first.of(line.text) {
            [] => false,
            [b'-' | b'+', b'0'..=b'9', ..] => true,
            [byte, ..] => self.unusual_lengths[usize::from(*byte)] >> first.len().min(63) & 1 == 0,
        };
        if is_ordinary && by_count == Kind::Full { by_count } else { unusual_kind(layout, line, by_count) }
    }
}

#[inline(never)]
fn unusual_kind(layout: &Layout, line: Line, by_count: Kind) -> Kind {
    let preview = &layout.preview;
    if is_comment(preview, line, by_count) {
        Kind::Comment
    } else if by_count == Kind::BrokenQuote {
        by_count
    } else if line.is_end_mark() || line.is_empty_from(0) {
        Kind::Blank
    } else if layout.section.is_some() {
        by_count
    } else if let Some(kind) = as_header(preview, line) {
        kind
    } else if line.is_rule(STROKES_IN_A_RULE) {
        Kind::Rule
    } else if line.is_empty_from(1) && words::is_count(&line.value(0)) {
        Kind::Count
    } else if by_count == Kind::TooMany && line.is_empty_from(preview.width) && !has_slid(preview, line) {
        Kind::Full
    } else {
        by_count
    }
}

fn is_comment(preview: &Preview, line: Line, by_count: Kind) -> bool {
    let is_alone = || preview.width > 1 && line.is_empty_from(1);
    let is_full = by_count == Kind::Full;
    match line.raw() {
        _ if line.dialect.is_sheet() => false,
        raw if raw.starts_with(PROMPT) => preview.is_spool || (!is_full && is_alone()),
        [b'#', b' ', ..] | [b'#'] => {
            preview.has_comments || !is_full || preview.starts_typed && is_text(line) || is_alone()
        }
        [b'#', ..] => !is_full && (preview.has_comments || (is_alone() && !preview.starts_with_hashes)),
        [b'/', b'/', b' ', ..] | [b'-', b'-', b' ', ..] => !is_full && is_alone(),
        _ => false,
    }
}

/// Whether a line has words after its `#`, which a row that is numbered `# 2` has not.
fn is_text(line: Line) -> bool {
    line.value(0).iter().any(u8::is_ascii_alphabetic)
}

/// Whether a stray separator has pushed a value into the last column, and that column's empty cell past the header.
fn has_slid(preview: &Preview, line: Line) -> bool {
    preview.ends_unused && line.record.fields as usize == preview.width + 1 && !line.is_empty_from(preview.width - 1)
}

fn as_header(preview: &Preview, line: Line) -> Option<Kind> {
    let header = &preview.header_row;
    let is_same = |(column, name): (usize, &Vec<u8>)| without_mark(&line.value(column)).eq_ignore_ascii_case(name);
    if header.is_empty() {
        return None;
    } else if header.iter().enumerate().all(is_same) && line.is_empty_from(header.len()) {
        return Some(Kind::SameHeader);
    }
    let as_name = |value: &[u8]| preview.name_of(without_mark(value));
    as_name(&line.value(0))?;
    let shared: HashSet<usize> = line.values().filter_map(|value| as_name(&value)).collect();
    let most = (line.record.fields as usize).min(header.len()) * 2 / 3;
    (shared.len() >= 2 && shared.len() > most).then_some(Kind::OtherHeader)
}

/// After a byte order mark, a quote is not at the start of its field and is still there.
pub(super) fn without_mark(value: &[u8]) -> &[u8] {
    match &value[after_mark(value)..] {
        [b'"', inner @ .., b'"'] if after_mark(value) > 0 => inner,
        rest => rest,
    }
}

impl Line<'_> {
    /// Whether one of a file's first lines, read as `row`, says nothing of its dialect or its header.
    pub(in crate::delimited) fn is_ornament(self, row: &Row, above: &[Row]) -> bool {
        let is_underline = |header: &Row| {
            let is_as_long = |(name, rule): (&Vec<u8>, &Vec<u8>)| !rule.is_empty() && rule.len() >= name.len();
            header.width == row.width && header.values.iter().zip(&row.values).all(is_as_long) && self.is_rule(1)
        };
        let is_comment = |last: &Row| !last.is_comment && last.filled() > 1 && row.width == 1;
        self.is_rule(STROKES_IN_A_RULE)
            || self.is_end_mark()
            || matches!(above, [header] if is_underline(header))
            || (row.width == 1 && words::is_count(self.raw()))
            || (self.raw().starts_with(PROMPT) && above.last().is_some_and(is_comment))
            || (self.raw().starts_with(b"# ") && row.is_comment && above.last().is_some_and(is_comment))
    }

    /// That of DOS, or of PostgreSQL's `COPY`.
    fn is_end_mark(self) -> bool {
        self.raw() == [END_OF_FILE_MARK] || (self.dialect.is_dump && self.raw() == br"\.")
    }

    /// Whether it is nothing but dashes or the like, with at least `strokes` of them in some cell.
    fn is_rule(self, strokes: usize) -> bool {
        let mut most = 0;
        for value in self.values() {
            let text = String::from_utf8_lossy(&value);
            if !text.chars().all(|mark| STROKES.contains(&mark) || CROSSINGS.contains(&mark)) {
                return false;
            }
            most = most.max(text.matches(STROKES).count());
        }
        most >= strokes
    }
}

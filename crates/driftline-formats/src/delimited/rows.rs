//! What each record is to the table, and the cells of its columns.

use driftline_values::{Cells, OwnedCells, Path, Scan, Span};

use super::Layout;
use super::tokenizer::{Block, Record, Tokenizer};
use crate::Scanner;
use crate::encoding::BYTE_ORDER_MARK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Full,
    Short,
    TooMany,
    BrokenQuote,
    Blank,
    Comment,
    /// The header again, where files were joined.
    SameHeader,
    /// Mostly the header's names, but not as the header has them: another table starts here.
    OtherHeader,
}

/// Sorts records and gathers cells for one layout.
#[derive(Debug)]
pub(super) struct Rows {
    pub block: Block,
    /// For each first byte, a bit for each length, up to 63, that a header starting so has.
    header_lengths: Box<[u64; 256]>,
    /// The bytes that may stand around a value: spaces and the quote.
    wrappers: [bool; 256],
    /// The bytes that only a row of data can start with.
    pub plain_starts: [bool; 256],
    spans: Vec<Span>,
    unescaped: OwnedCells,
    path: Path,
}

impl Layout {
    pub(super) fn tokenizer<'a>(&'a self, text: &'a [u8], is_whole: bool, scanner: Scanner) -> Tokenizer<'a> {
        let full = self.needed_fields..=self.headers.len();
        Tokenizer { text, is_whole, dialect: &self.dialect, full, scanner, position: 0, line: 0 }
    }
}

impl Rows {
    pub(super) fn new(layout: &Layout, scanner: Scanner) -> Self {
        let mut header_lengths = Box::new([0; 256]);
        for header in &layout.header_row {
            if let Some(first) = header.first() {
                for first in [first.to_ascii_lowercase(), first.to_ascii_uppercase()] {
                    header_lengths[usize::from(first)] |= 1 << header.len().min(63);
                }
            }
        }
        // These can start a comment, a byte order mark or DOS's end-of-file mark.
        for first in [b'#', BYTE_ORDER_MARK[0], 0x1A] {
            header_lengths[usize::from(first)] = u64::MAX;
        }
        let mut wrappers = [false; 256];
        for byte in [b' ', b'\t'].into_iter().chain(layout.dialect.quote) {
            wrappers[usize::from(byte)] = layout.dialect.delimiter != [byte];
        }
        let plain_starts = std::array::from_fn(|byte| {
            (byte as u8).is_ascii_alphanumeric()
                && header_lengths[byte] == 0
                && layout.dialect.delimiter[0] != byte as u8
        });
        Self {
            block: Block::default(),
            header_lengths,
            wrappers,
            plain_starts,
            spans: Vec::new(),
            unescaped: OwnedCells::default(),
            path: scanner.value_path(),
        }
    }

    #[inline(always)]
    pub(super) fn kind(&self, layout: &Layout, text: &[u8], record: &Record) -> Kind {
        let fields = record.fields as usize;
        let by_count = match fields {
            0 => Kind::BrokenQuote,
            _ if fields > layout.headers.len() => Kind::TooMany,
            _ if fields < layout.needed_fields => Kind::Short,
            _ => Kind::Full,
        };
        // Most rows start with a byte that no header does, and that cannot be the start of a blank.
        if text.get(record.raw.start as usize).is_some_and(|byte| self.plain_starts[usize::from(*byte)]) {
            return by_count;
        }
        self.kind_by_first_field(layout, text, record, by_count)
    }

    fn kind_by_first_field(&self, layout: &Layout, text: &[u8], record: &Record, by_count: Kind) -> Kind {
        let (first, _) = layout.dialect.unwrap(text, self.block.field(record, 0));
        let is_ordinary = first
            .of(text)
            .first()
            .is_some_and(|byte| self.header_lengths[usize::from(*byte)] >> first.len().min(63) & 1 == 0);
        if is_ordinary { by_count } else { self.unusual_kind(layout, text, record, by_count) }
    }

    #[inline(never)]
    fn unusual_kind(&self, layout: &Layout, text: &[u8], record: &Record, by_count: Kind) -> Kind {
        let raw = record.raw.of(text);
        let is_comment = match (raw, by_count == Kind::Full) {
            ([b'#', b' ', ..] | [b'#'], full) => layout.has_comments || !full,
            ([b'#', ..], full) => layout.has_comments && !full,
            _ => false,
        };
        if is_comment && !layout.dialect.is_sheet() {
            return Kind::Comment;
        }
        if by_count == Kind::BrokenQuote {
            return by_count;
        }
        let values = || self.block.fields(record).map(|field| layout.dialect.value(text, field));
        if raw == [0x1A] || values().all(|value| value.trim_ascii().is_empty()) {
            return Kind::Blank;
        }
        let header = &layout.header_row;
        let is_named = |value: &[u8], name: &[u8]| {
            // After a byte order mark, a quote is not at the start of its field and is still there.
            let after_mark = value.strip_prefix(BYTE_ORDER_MARK);
            let unquoted = after_mark
                .map(|rest| rest.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(rest));
            unquoted.unwrap_or(value).eq_ignore_ascii_case(name)
        };
        if record.fields as usize == header.len() && values().zip(header).all(|(value, name)| is_named(&value, name)) {
            return Kind::SameHeader;
        }
        let is_a_name = |value: &[u8]| !value.is_empty() && header.iter().any(|name| is_named(value, name));
        if !values().next().is_some_and(|first| is_a_name(&first)) {
            return by_count;
        }
        let mut names: Vec<_> = values().filter(|value| is_a_name(value)).collect();
        names.sort();
        names.dedup();
        let most = (record.fields as usize).min(header.len()) * 2 / 3;
        if names.len() >= 2 && names.len() > most { Kind::OtherHeader } else { by_count }
    }

    /// One column's values in these records of the block.
    pub(super) fn cells<'a>(
        &'a mut self,
        layout: &Layout,
        text: &'a [u8],
        records: &[Record],
        column: usize,
    ) -> (Cells<'a>, Scan) {
        let (block, dialect) = (&self.block, &layout.dialect);
        self.spans.clear();
        match block.column(column).filter(|_| records.len() == block.records.len()) {
            Some(fields) => self.spans.extend(fields),
            None => self.spans.extend(records.iter().map(|record| block.field(record, column))),
        }
        let mut escaped = dialect.escape.is_some() && block.has_escapes;
        if !escaped && layout.null_values.is_empty() {
            // What a scan understands has nothing around it, so most fields need no look of their own.
            let raw = Cells { text, spans: &self.spans };
            let is_wrapper = |at: u32| text.get(at as usize).is_some_and(|byte| self.wrappers[usize::from(*byte)]);
            let scan = Scan::of(raw, self.path);
            if !scan.any_unread(raw, |span| is_wrapper(span.start) | is_wrapper(span.end.wrapping_sub(1))) {
                return (Cells { text, spans: &self.spans }, scan);
            }
        }
        for span in &mut self.spans {
            let quoted;
            (*span, quoted) = dialect.unwrap(text, *span);
            escaped = escaped || (block.has_escapes && dialect.find_escape(span.of(text), quoted).is_some());
        }
        let (text, spans) = if escaped {
            self.unescaped.clear();
            for record in records {
                let (inner, quoted) = dialect.unwrap(text, block.field(record, column));
                self.unescaped.push_with(|value| dialect.unescape(inner.of(text), quoted, value));
            }
            (&self.unescaped.text[..], &mut self.unescaped.spans)
        } else {
            (text, &mut self.spans)
        };
        for null in &layout.null_values {
            spans.iter_mut().filter(|span| span.of(text) == null.as_bytes()).for_each(|span| span.end = span.start);
        }
        let cells = Cells { text, spans };
        (cells, Scan::of(cells, self.path))
    }
}

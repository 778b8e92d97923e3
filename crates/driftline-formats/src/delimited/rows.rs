//! The records of a block, and the cells of their columns.

use driftline_values::{Cells, OwnedCells, Path, Scan, Span};

use super::structure::{Classifier, Kind, Line};
use super::tokenizer::{Block, Record, Tokenizer};
use super::{Layout, Table};
use crate::Scanner;

/// Sorts records and gathers cells for one layout.
#[derive(Debug)]
pub(super) struct Rows {
    pub block: Block,
    pub classifier: Classifier,
    is_plain: bool,
    /// The bytes that may stand around a value: spaces and the quote.
    wrappers: [bool; 256],
    spans: Vec<Span>,
    unescaped: OwnedCells,
    path: Path,
}

impl Layout {
    pub(super) fn tokenizer<'a>(&'a self, text: &'a [u8], is_whole: bool, scanner: Scanner) -> Tokenizer<'a> {
        let full = self.needed_fields..=self.headers.len();
        Tokenizer { text, is_whole, dialect: &self.dialect, full, scanner, position: 0, line: 0, runaway: None }
    }

    #[inline(always)]
    pub(super) fn line<'a>(&'a self, text: &'a [u8], block: &'a Block, record: &'a Record) -> Line<'a> {
        Line { dialect: &self.dialect, text, block, record }
    }
}

impl Rows {
    pub(super) fn new(table: &Table) -> Self {
        let dialect = &table.layout.dialect;
        let mut wrappers = [false; 256];
        for byte in [b' ', b'\t'].into_iter().chain(dialect.quote) {
            wrappers[usize::from(byte)] = dialect.delimiter != [byte];
        }
        Self {
            block: Block::default(),
            classifier: Classifier::new(&table.layout),
            is_plain: table.structure.is_plain(),
            wrappers,
            spans: Vec::new(),
            unescaped: OwnedCells::default(),
            path: table.context.tuning.scanner.value_path(),
        }
    }

    /// What a record of the block is. The text starts at the byte `base` of the file.
    #[inline(always)]
    pub(super) fn kind(&self, table: &Table, text: &[u8], base: u64, record: &Record) -> Kind {
        let kind = self.classifier.kind(&table.layout, table.layout.line(text, &self.block, record));
        if self.is_plain { kind } else { table.structure.overrule(kind, base + u64::from(record.raw.start)) }
    }

    /// One column's values in these records of the block.
    pub(super) fn cells<'a>(
        &'a mut self,
        layout: &Layout,
        text: &'a [u8],
        records: &[Record],
        column: usize,
    ) -> (Cells<'a>, Scan) {
        let block = &self.block;
        let dialect = &layout.dialect;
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
        // A formula's quotes are doubled, or are not at the start of its field. Either marks the block.
        if block.has_escapes {
            spans.iter_mut().for_each(|span| *span = dialect.without_formula(text, *span));
        }
        for null in &layout.null_values {
            spans.iter_mut().filter(|span| span.of(text) == null.as_bytes()).for_each(|span| span.end = span.start);
        }
        let cells = Cells { text, spans };
        (cells, Scan::of(cells, self.path))
    }
}

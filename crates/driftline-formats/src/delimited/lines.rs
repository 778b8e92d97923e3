//! Walks a text a line at a time, for a caller that must see a line to know how to cut it.

use std::borrow::Cow;
use std::io::Read;
use std::ops::{Range, RangeInclusive};

use driftline_core::source::Setting;
use driftline_core::{Error, ErrorCode, ReadOptions, Result};

use super::Layout;
use super::sniff::sniff_sections;
use super::tokenizer::{Block, Runaway, Stop, Tokenizer, too_long};
use crate::Scanner;
use crate::blocking::BlobReader;
use crate::limits::MAX_RECORD_BYTES;
use crate::text::{CELL_END, Origin};

const FETCH_BYTES: usize = 256 << 10;
const END_OF_FILE_MARK: u8 = 0x1A;

pub(crate) struct Lines {
    reader: BlobReader,
    layout: Layout,
    /// Some lines are delimited, so one of separators alone is blank.
    has_cells: bool,
    buffer: Vec<u8>,
    is_whole: bool,
    /// The current line or record in `buffer`, without its line end.
    raw: Range<usize>,
    next: usize,
    number: u64,
    next_number: u64,
    block: Block,
    runaway: Option<Runaway>,
    /// A sheet's row, with commas between its cells.
    joined: Vec<u8>,
}

impl Lines {
    /// `widths` are the counts of fields that delimited lines are expected to have.
    pub(crate) fn open(reader: BlobReader, origin: &Origin, options: &ReadOptions, widths: &[usize]) -> Result<Self> {
        let mut lines = Self {
            reader,
            layout: Layout::default(),
            has_cells: !widths.is_empty() || matches!(origin, Origin::Sheet(_)),
            buffer: Vec::new(),
            is_whole: false,
            raw: 0..0,
            next: 0,
            number: 0,
            next_number: 0,
            block: Block::default(),
            runaway: None,
            joined: Vec::new(),
        };
        loop {
            lines.fetch()?;
            lines.layout = sniff_sections(&lines.buffer, lines.is_whole, origin, options, widths)?;
            lines.next = lines.layout.start as usize;
            lines.next_number = lines.layout.first_line;
            // `skip` may reach past what has been fetched.
            if lines.is_whole || lines.next < lines.buffer.len() {
                return Ok(lines);
            }
        }
    }

    pub(crate) fn settings(&self) -> &[Setting] {
        &self.layout.settings
    }

    pub(crate) fn allows_decimal_commas(&self) -> bool {
        crate::text::allows_decimal_commas(&self.layout.dialect.delimiter)
    }

    pub(crate) fn is_sheet(&self) -> bool {
        self.layout.dialect.is_sheet()
    }

    /// Drops what comes before the current line, and reads on.
    fn fetch(&mut self) -> Result<()> {
        self.buffer.drain(..self.raw.start);
        self.raw = 0..self.raw.len();
        self.runaway = None;
        let wanted = self.buffer.len().max(FETCH_BYTES);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        let read = read.map_err(|error| Error::wrap(ErrorCode::StorageFailed, error))?;
        self.is_whole = read < wanted;
        Ok(())
    }

    /// Moves to the next line, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        self.raw = self.next..self.next;
        self.number = self.next_number;
        let end = loop {
            let rest = &self.buffer[self.raw.start..];
            match memchr::memchr(self.layout.dialect.newline, rest) {
                Some(length) => break self.raw.start + length,
                None if self.is_whole && rest.is_empty() => return Ok(false),
                None if self.is_whole => break self.buffer.len(),
                None if rest.len() > MAX_RECORD_BYTES => return Err(too_long().at_line(self.number)),
                None => self.fetch()?,
            }
        };
        self.raw.end = end;
        self.next = (end + 1).min(self.buffer.len());
        self.next_number = self.number + 1;
        if self.is_sheet() {
            self.joined.clear();
            let row = &self.buffer[self.raw.clone()];
            self.joined.extend(row.iter().map(|byte| if *byte == CELL_END { b',' } else { *byte }));
        } else {
            self.raw.end -= self.raw().iter().rev().take_while(|byte| **byte == b'\r').count();
        }
        self.check_encoding().map(|()| true)
    }

    /// Cuts the record that starts on this line into [`Self::values`], taking more lines if a quote
    /// is open. A sound record has a count of fields in `full`.
    pub(crate) fn cut(&mut self, full: RangeInclusive<usize>) -> Result<()> {
        loop {
            let position = self.raw.start;
            let scanner = Scanner::Plain;
            let tokenizer = self.layout.tokenizer(&self.buffer, self.is_whole, scanner);
            let mut tokenizer = Tokenizer { full: full.clone(), position, runaway: self.runaway, ..tokenizer };
            match tokenizer.fill(&mut self.block, position + 1) {
                Ok(()) => {
                    self.runaway = tokenizer.runaway;
                    self.next = tokenizer.position;
                    self.next_number = self.number + u64::from(tokenizer.line);
                    self.raw.end = self.block.records.first().map_or(position, |record| record.raw.end as usize);
                    return self.check_encoding();
                }
                Err(Stop::NeedMore) => self.fetch()?,
                Err(Stop::TooLong) => return Err(too_long().at_line(self.number)),
            }
        }
    }

    fn check_encoding(&self) -> Result<()> {
        self.layout.dialect.check_encoding(self.raw()).map_err(|(line, error)| error.at_line(self.number + line))
    }

    /// The values of the record that was cut last. There are none if its quoting is broken.
    pub(crate) fn values(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let fields = self.block.records.iter().flat_map(|record| self.block.fields(record));
        fields.map(|field| self.layout.dialect.value(&self.buffer, field))
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    pub(crate) fn raw(&self) -> &[u8] {
        &self.buffer[self.raw.clone()]
    }

    /// The line as UTF-8.
    pub(crate) fn text(&self) -> &[u8] {
        if self.is_sheet() { &self.joined } else { self.raw() }
    }

    /// The line without the separators that a spreadsheet pads it with, if it has any.
    pub(crate) fn unpadded(&self) -> Option<&[u8]> {
        let shorter = |line| <[u8]>::strip_suffix(line, &self.layout.dialect.delimiter[..]);
        std::iter::successors(shorter(self.text()).filter(|_| self.has_cells), |line| shorter(line)).last()
    }

    pub(crate) fn lacks_line_end(&self) -> bool {
        self.raw.end == self.buffer.len()
    }

    pub(crate) fn is_blank(&self) -> bool {
        let dialect = &self.layout.dialect;
        let is_empty = |cell: &[u8]| match *cell.trim_ascii() {
            [] | [END_OF_FILE_MARK] => true,
            [open, close] => self.has_cells && open == close && Some(open) == dialect.quote,
            _ => false,
        };
        self.raw().split(|byte| self.has_cells && dialect.delimiter.contains(byte)).all(is_empty)
    }
}

//! Cuts text into records and fields.
//!
//! `vector` takes records 64 bytes at a time for as long as they are regular. At a stray quote, an
//! escape or the end of the text, `plain` takes one record, and hands back. `plain` alone defines
//! the grammar.

mod bits;
mod plain;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::RangeInclusive;

use driftline_core::Error;
use driftline_values::Span;

pub(super) use self::plain::Runaway;
use super::Dialect;
use crate::Scanner;
use crate::limits::record_too_long;
use crate::text::ROW_END;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Record {
    /// Its text, without the line end.
    pub raw: Span,
    /// Where its fields start in [`Block::bounds`].
    first: u32,
    /// None at all means broken quoting.
    pub fields: u32,
    /// How many line ends came before it.
    pub line: u32,
}

/// Consecutive records.
#[derive(Debug, Default)]
pub(super) struct Block {
    pub records: Vec<Record>,
    /// Where each field starts, and after a record's last, where another would.
    bounds: Vec<u32>,
    /// How much of `bounds` is in use. The rest is room to write ahead in.
    used: usize,
    ends: vector::RecordEnds,
    gap: u32,
    /// The count of fields, if every record has the same and starts where the one before ends.
    even_width: Option<usize>,
    /// Some field may have an escape or a doubled quote.
    pub has_escapes: bool,
    skipping: Option<Skipping>,
}

/// The rows that are being passed over.
#[derive(Debug)]
struct Skipping {
    starts: [bool; 256],
    rows: u64,
    /// The position and the line of the last.
    last: (usize, u32),
}

impl Block {
    /// The raw text of a field. One that the record lacks is empty.
    #[inline(always)]
    pub(super) fn field(&self, record: &Record, index: usize) -> Span {
        if index >= record.fields as usize {
            return Span::default();
        }
        let bounds = &self.bounds[record.first as usize + index..][..2];
        Span { start: bounds[0], end: (bounds[1] - self.gap).min(record.raw.end) }
    }

    pub(super) fn fields(&self, record: &Record) -> impl Iterator<Item = Span> {
        (0..record.fields as usize).map(move |index| self.field(record, index))
    }

    /// One field of every record, if the records lie end to end with one count of fields, and the
    /// field is not the last, which a CR may follow.
    #[inline(always)]
    pub(super) fn column(&self, index: usize) -> Option<impl Iterator<Item = Span>> {
        let width = self.even_width.filter(|width| index + 1 < *width)?;
        let gap = self.gap;
        let rows = self.bounds[..width * self.records.len()].chunks_exact(width);
        Some(rows.map(move |bounds| Span { start: bounds[index], end: bounds[index + 1] - gap }))
    }

    /// Where the bounds of a record that starts at `position` begin. The last record's may end with it.
    fn start_record(&mut self, position: usize) -> usize {
        if self.used == 0 || self.bounds[self.used - 1] != position as u32 {
            self.push_bound(position);
        }
        self.used - 1
    }

    fn push_bound(&mut self, position: usize) {
        self.make_room(1)[0] = position as u32;
        self.used += 1;
    }

    #[inline(always)]
    fn make_room(&mut self, room: usize) -> &mut [u32] {
        if self.bounds.len() < self.used + room {
            self.bounds.resize((2 * self.bounds.len()).max(self.used + room), 0);
        }
        &mut self.bounds[self.used..self.used + room]
    }
}

/// Why a record could not be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// It may go on past the text at hand.
    NeedMore,
    TooLong,
}

pub(super) fn too_long() -> Error {
    record_too_long("check that the file is delimited text with line ends")
}

#[derive(Clone, Debug)]
pub(super) struct Tokenizer<'a> {
    pub text: &'a [u8],
    /// Nothing follows the text.
    pub is_whole: bool,
    pub dialect: &'a Dialect,
    /// The counts of fields that a sound row has.
    pub full: RangeInclusive<usize>,
    pub scanner: Scanner,
    /// Where the next record starts.
    pub position: usize,
    /// How many line ends have been passed.
    pub line: u32,
    /// What the last record with broken quoting showed of the lines after it.
    pub runaway: Option<Runaway>,
}

impl Tokenizer<'_> {
    /// Fills `block` with the records that start before `until`. On a stop, it holds those before.
    pub(super) fn fill(&mut self, block: &mut Block, until: usize) -> Result<(), Stop> {
        let until = self.begin(block, until);
        while self.position < until {
            self.take_regular(block, until);
            if self.position < until {
                plain::take_record(self, block)?;
            }
        }
        let width = block.records.first().map_or(0, |record| record.fields);
        let is_even =
            block.records.iter().zip(0..).all(|(record, row)| (record.fields, record.first) == (width, row * width));
        block.even_width = is_even.then_some(width as usize);
        Ok(())
    }

    /// Passes over regular, full rows that begin with one of `starts`, without finding their fields. It stops short of
    /// the last of them. Gives their count, and whether there were only such before `until`.
    pub(super) fn skip(&mut self, block: &mut Block, until: usize, starts: [bool; 256]) -> (u64, bool) {
        let until = self.begin(block, until);
        block.skipping = Some(Skipping { starts, rows: 0, last: (self.position, self.line) });
        if self.position < until {
            self.take_regular(block, until);
        }
        let has_arrived = self.position >= until;
        let skipped = block.skipping.take();
        let Some(Skipping { rows, last, .. }) = skipped else { return (0, false) };
        (self.position, self.line) = last;
        (rows.saturating_sub(1), has_arrived && rows > 0)
    }

    /// Empties the block, and gives `until` within the text.
    fn begin(&self, block: &mut Block, until: usize) -> usize {
        block.records.clear();
        block.even_width = None;
        block.used = 0;
        block.has_escapes = false;
        block.gap = self.dialect.delimiter.len() as u32;
        until.min(self.text.len())
    }

    fn take_regular(&mut self, block: &mut Block, until: usize) {
        let is_behind_runaway = self.runaway.is_some_and(|runaway| self.position < runaway.until);
        match if self.dialect.delimiter.len() == 1 && !is_behind_runaway { self.scanner } else { Scanner::Plain } {
            Scanner::Plain => {}
            #[cfg(target_arch = "x86_64")]
            Scanner::Best | Scanner::Avx2 if x86::take_regular(self, block, until) => {}
            _ => vector::take_regular(self, block, until, bits::Portable),
        }
    }
}

#[inline(always)]
fn without_line_end(text: &[u8], start: usize, mut end: usize) -> Span {
    // In a sheet, a CR is part of the cell.
    while end > start && text[end - 1] == b'\r' && text.get(end) != Some(&ROW_END) {
        end -= 1;
    }
    Span { start: start as u32, end: end as u32 }
}

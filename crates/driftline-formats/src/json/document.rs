//! Cuts a document into runs of records, in one pass that holds little of it at a time.
//!
//! Inside a record it only follows quotes and brackets. The parser checks the rest.

use std::ops::Range;

use driftline_core::{Error, Result};

use super::records::count_lines;
use super::{File, malformed, too_long};
use crate::hash::{LEAF_BYTES, Leaves};
use crate::limits::MAX_RECORD_BYTES;

#[derive(Debug, Default)]
pub(super) struct Cut {
    /// Each run's bytes and the line on which it starts. Only commas and space part its records.
    pub runs: Vec<(Range<u64>, u64)>,
    /// What is wrong after the runs. A flaw inside one may be the real cause.
    pub fault: Option<Error>,
    pub hash: Option<String>,
}

/// `ranges` are in order, and each holds whole objects or arrays of them.
pub(super) async fn cut(file: &File, ranges: &[Range<u64>]) -> Result<Cut> {
    let mut cutter = Cutter { run_bytes: file.context.tuning.chunk_bytes, line: 1, ..Cutter::default() };
    let mut leaves = Leaves::default();
    for base in (0..file.blob.size()).step_by(LEAF_BYTES as usize) {
        let text = file.blob.read(base..base + LEAF_BYTES).await?;
        leaves.append(Leaves::of(&text));
        if let Err(fault) = cutter.feed_within(ranges, &text, base) {
            return Ok(cutter.finish(Some(fault), None));
        }
    }
    let is_complete = cutter.record.is_none() && cutter.expects == Expects::TopValue;
    let fault = (!is_complete).then(|| malformed("the file is cut off").at_line(cutter.line));
    Ok(cutter.finish(fault, Some(leaves.finish())))
}

/// What may come next, outside of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Expects {
    #[default]
    TopValue,
    FirstItem,
    Item,
    Comma,
}

#[derive(Debug, Default)]
struct Cutter {
    run_bytes: u64,
    line: u64,
    expects: Expects,
    record: Option<OpenRecord>,
    runs: Vec<(Range<u64>, u64)>,
    /// The next record may join the last run.
    is_run_open: bool,
}

#[derive(Debug, Default)]
struct OpenRecord {
    start: u64,
    line: u64,
    value: OpenValue,
}

/// A value whose end is being looked for.
#[derive(Debug, Default)]
pub(super) struct OpenValue {
    depth: u64,
    in_string: bool,
    after_backslash: bool,
}

impl Cutter {
    /// Outside of `ranges` it only counts lines.
    fn feed_within(&mut self, ranges: &[Range<u64>], text: &[u8], base: u64) -> Result<()> {
        let within = |offset: u64| offset.saturating_sub(base).min(text.len() as u64) as usize;
        let ahead = &ranges[ranges.partition_point(|range| range.end <= base)..];
        let mut at = 0;
        for range in ahead.iter().take_while(|range| within(range.start) < text.len()) {
            let start = within(range.start);
            self.line += count_lines(&text[at..start]);
            at = within(range.end);
            self.is_run_open &= range.start < base;
            self.feed(&text[start..at], base + start as u64)?;
        }
        self.line += count_lines(&text[at..]);
        Ok(())
    }

    fn feed(&mut self, text: &[u8], base: u64) -> Result<()> {
        let mut at = 0;
        while at < text.len() {
            let Some(record) = &mut self.record else {
                self.between_records(text[at], base + at as u64)?;
                at += usize::from(self.record.is_none());
                continue;
            };
            let length = record.value.follow(&text[at..]);
            let end = length.map_or(text.len(), |length| at + length);
            self.line += count_lines(&text[at..end]);
            at = end;
            if let Some((run, _)) = self.runs.last_mut() {
                run.end = base + end as u64;
                self.is_run_open = run.end - run.start < self.run_bytes;
            }
            if base + end as u64 - record.start > MAX_RECORD_BYTES as u64 {
                return Err(too_long().at_line(record.line));
            }
            if length.is_some() {
                self.record = None;
            }
        }
        Ok(())
    }

    fn between_records(&mut self, byte: u8, offset: u64) -> Result<()> {
        let fault = |why| Err(malformed(why).at_line(self.line));
        match (self.expects, byte) {
            (_, b'\n') => self.line += 1,
            (_, b' ' | b'\t' | b'\r') => {}
            (Expects::TopValue, b'[') => {
                self.expects = Expects::FirstItem;
                self.is_run_open = false;
            }
            (Expects::TopValue, b'{') => self.open_record(offset),
            (Expects::TopValue, _) => return fault("an object or an array is expected"),
            (Expects::FirstItem | Expects::Comma, b']') => {
                self.expects = Expects::TopValue;
                self.is_run_open = false;
            }
            (Expects::FirstItem | Expects::Item, b',' | b']' | b'}') => return fault("a value is expected"),
            (Expects::FirstItem | Expects::Item, _) => {
                self.expects = Expects::Comma;
                self.open_record(offset);
            }
            (Expects::Comma, b',') => self.expects = Expects::Item,
            (Expects::Comma, _) => return fault("`,` or `]` is expected"),
        }
        Ok(())
    }

    fn open_record(&mut self, start: u64) {
        let is_near = |(run, _): &(Range<u64>, u64)| start - run.end < self.run_bytes;
        if !(self.is_run_open && self.runs.last().is_some_and(is_near)) {
            self.runs.push((start..start, self.line));
        }
        self.record = Some(OpenRecord { start, line: self.line, ..OpenRecord::default() });
    }

    fn finish(self, fault: Option<Error>, hash: Option<String>) -> Cut {
        Cut { runs: self.runs, fault, hash }
    }
}

impl OpenValue {
    /// How much of `text` is the rest of the value, if it ends there.
    pub(super) fn follow(&mut self, text: &[u8]) -> Option<usize> {
        for (at, byte) in text.iter().enumerate() {
            if self.in_string {
                self.in_string = self.after_backslash || *byte != b'"';
                self.after_backslash = !self.after_backslash && *byte == b'\\';
                continue;
            }
            match byte {
                b'"' => self.in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth == 1 => return Some(at + 1),
                b'}' | b']' if self.depth > 1 => self.depth -= 1,
                b'}' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n' if self.depth == 0 => return Some(at),
                _ => {}
            }
        }
        None
    }
}

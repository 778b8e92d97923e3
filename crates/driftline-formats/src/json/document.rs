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
    /// The key of the object that only wraps the records.
    pub wrapper: Option<String>,
    pub hash: Option<String>,
}

pub(super) async fn cut(file: &File) -> Result<Cut> {
    if let Some(wrapper) = &file.layout.wrapper
        && let Some(cut) = cut_from(file, wrapper.array_start, true).await?
    {
        return Ok(Cut { wrapper: Some(wrapper.key.clone()), ..cut });
    }
    Ok(cut_from(file, file.layout.start, false).await?.unwrap_or_default())
}

/// Gives `None` if a wrapper turns out to hold more than its array.
async fn cut_from(file: &File, start: u64, is_wrapped: bool) -> Result<Option<Cut>> {
    let run_bytes = file.context.tuning.chunk_bytes;
    let mut cutter = Cutter { is_wrapped, run_bytes, line: 1, ..Cutter::default() };
    let (mut leaves, size) = (Leaves::default(), file.blob.size());
    for base in (0..size).step_by(LEAF_BYTES as usize) {
        let text = file.blob.read(base..base + LEAF_BYTES).await?;
        leaves.append(Leaves::of(&text));
        let (before, own) = text.split_at((start.saturating_sub(base) as usize).min(text.len()));
        cutter.line += count_lines(before);
        match cutter.feed(own, base + before.len() as u64) {
            Ok(()) => {}
            Err(Halt::NotAWrapper) => return Ok(None),
            Err(Halt::Fault(error)) => return Ok(Some(cutter.finish(Some(error), None))),
        }
    }
    let is_complete = cutter.record.is_none() && matches!(cutter.expects, Expects::TopValue | Expects::Nothing);
    let fault = (!is_complete).then(|| malformed("the file is cut off").at_line(cutter.line));
    Ok(Some(cutter.finish(fault, Some(leaves.finish()))))
}

enum Halt {
    NotAWrapper,
    Fault(Error),
}

/// What may come next, outside of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Expects {
    #[default]
    TopValue,
    FirstItem,
    Item,
    Comma,
    WrapperEnd,
    Nothing,
}

#[derive(Debug, Default)]
struct Cutter {
    is_wrapped: bool,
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
    depth: u64,
    in_string: bool,
    after_backslash: bool,
}

impl Cutter {
    fn feed(&mut self, text: &[u8], base: u64) -> Result<(), Halt> {
        let mut at = 0;
        while at < text.len() {
            let Some(record) = &mut self.record else {
                self.between_records(text[at], base + at as u64)?;
                at += usize::from(self.record.is_none());
                continue;
            };
            let length = record.follow(&text[at..]);
            let end = length.map_or(text.len(), |length| at + length);
            self.line += count_lines(&text[at..end]);
            at = end;
            if let Some((run, _)) = self.runs.last_mut() {
                run.end = base + end as u64;
                self.is_run_open = run.end - run.start < self.run_bytes;
            }
            if base + end as u64 - record.start > MAX_RECORD_BYTES as u64 {
                return Err(Halt::Fault(too_long().at_line(record.line)));
            }
            if length.is_some() {
                self.record = None;
            }
        }
        Ok(())
    }

    fn between_records(&mut self, byte: u8, offset: u64) -> Result<(), Halt> {
        let fault = |why| Err(Halt::Fault(malformed(why).at_line(self.line)));
        match (self.expects, byte) {
            (_, b'\n') => self.line += 1,
            (_, b' ' | b'\t' | b'\r') => {}
            (Expects::TopValue, b'[') => (self.expects, self.is_run_open) = (Expects::FirstItem, false),
            (Expects::TopValue, b'{') => self.open_record(offset),
            (Expects::TopValue, _) => return fault("an object or an array is expected"),
            (Expects::FirstItem | Expects::Comma, b']') => {
                self.expects = if self.is_wrapped { Expects::WrapperEnd } else { Expects::TopValue };
                self.is_run_open = false;
            }
            (Expects::FirstItem | Expects::Item, b',' | b']' | b'}') => return fault("a value is expected"),
            (Expects::FirstItem | Expects::Item, _) => {
                self.expects = Expects::Comma;
                self.open_record(offset);
            }
            (Expects::Comma, b',') => self.expects = Expects::Item,
            (Expects::Comma, _) => return fault("`,` or `]` is expected"),
            (Expects::WrapperEnd, b'}') => self.expects = Expects::Nothing,
            (Expects::WrapperEnd | Expects::Nothing, _) => return Err(Halt::NotAWrapper),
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
        Cut { runs: self.runs, fault, wrapper: None, hash }
    }
}

impl OpenRecord {
    /// How much of `text` is the rest of the record, if it ends there.
    fn follow(&mut self, text: &[u8]) -> Option<usize> {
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

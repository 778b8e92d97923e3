//! Reads the records of a split a block at a time, and says which are rows and which are rejects.

use driftline_core::source::MAX_COLUMNS;
use driftline_core::{Error, Result};
use driftline_values::Span;

use super::layout::Framing;
use super::parse::{Parsed, Stop, parse, skip_space};
use super::scalars::Flaw;
use super::tree::{Kind, Tree};
use super::{malformed, too_deep, too_long, too_many_keys};
use crate::limits::MAX_RECORD_BYTES;

/// A record that is a reject whatever the types are.
#[derive(Debug)]
pub(super) struct BadRecord {
    pub line: u64,
    pub raw: Span,
    pub reason: String,
}

#[derive(Debug)]
pub(super) struct Records {
    /// The rows of the last block.
    pub tree: Tree,
    /// For each of them, its line and how it was written.
    pub lines: Vec<u64>,
    pub raw: Vec<Span>,
    pub bad: Vec<BadRecord>,
    pub position: usize,
    /// The line at `position`.
    pub line: u64,
    framing: Framing,
}

impl Records {
    pub(super) fn new(framing: Framing, line: u64) -> Self {
        Self { tree: Tree::new(), lines: Vec::new(), raw: Vec::new(), bad: Vec::new(), position: 0, line, framing }
    }

    /// Reads the records that start in the next `block_bytes`.
    pub(super) fn fill(&mut self, text: &[u8], block_bytes: usize) -> Result<()> {
        self.tree.clear();
        self.lines.clear();
        self.raw.clear();
        self.bad.clear();
        let until = text.len().min(self.position + block_bytes);
        while self.position < until {
            match self.framing {
                Framing::Lines => self.read_line(text)?,
                Framing::Document => self.read_value(text)?,
            }
        }
        Ok(())
    }

    fn read_line(&mut self, text: &[u8]) -> Result<()> {
        let start = self.position;
        let line_end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
        if line_end - start > MAX_RECORD_BYTES {
            return Err(too_long().at_line(self.line));
        }
        let text = &text[..line_end - usize::from(text[start..line_end].ends_with(b"\r"))];
        let first = skip_space(text, start);
        if first < text.len() {
            let mark = self.tree.mark();
            let flawed = |Flaw { at, why }| {
                let column = String::from_utf8_lossy(&text[start..at]).chars().count() + 1;
                Some(format!("the line is not valid JSON: {why} at character {column}"))
            };
            let fault = match self.parse(text, first)? {
                Ok(parsed) => match skip_space(text, parsed.end) {
                    at if at < text.len() => flawed(Flaw { at, why: "the line should end" }),
                    _ => self.fault_of(&parsed),
                },
                Err(flaw) => flawed(flaw),
            };
            if fault.is_some() {
                self.tree.roll_back(mark);
            }
            self.note(start, text.len(), fault)?;
        }
        self.position = line_end + 1;
        self.line += 1;
        Ok(())
    }

    /// The commas between values were checked when the document was cut into splits.
    fn read_value(&mut self, text: &[u8]) -> Result<()> {
        let mut start = skip_space(text, self.position);
        if text.get(start) == Some(&b',') {
            start = skip_space(text, start + 1);
        }
        self.advance(text, start);
        let mark = self.tree.mark();
        let parsed = match self.parse(text, start)? {
            Ok(parsed) => parsed,
            Err(flaw) if flaw.at - start > MAX_RECORD_BYTES => return Err(too_long().at_line(self.line)),
            Err(flaw) => {
                self.advance(text, flaw.at);
                return Err(malformed(flaw.why).at_line(self.line));
            }
        };
        if parsed.end - start > MAX_RECORD_BYTES {
            return Err(too_long().at_line(self.line));
        }
        // The cutter does not look inside a scalar, and takes `1x` for one value.
        if text[start] != b'{' && text.get(parsed.end).is_some_and(|byte| !b", \t\r\n".contains(byte)) {
            return Err(malformed("`,` or `]` is expected").at_line(self.line));
        }
        let fault = self.fault_of(&parsed);
        if fault.is_some() {
            self.tree.roll_back(mark);
        }
        self.note(start, parsed.end, fault)?;
        self.advance(text, parsed.end);
        Ok(())
    }

    /// Only a limit is an error.
    fn parse(&mut self, text: &[u8], start: usize) -> Result<Result<Parsed, Flaw>, Error> {
        match parse(&mut self.tree, text, start) {
            Ok(parsed) => Ok(Ok(parsed)),
            Err(Stop::Malformed(flaw)) => Ok(Err(flaw)),
            Err(Stop::TooDeep) => Err(too_deep().at_line(self.line)),
            Err(Stop::TooManyKeys) => Err(too_many_keys()),
        }
    }

    fn fault_of(&self, parsed: &Parsed) -> Option<String> {
        if self.tree.records().last().is_none_or(|record| record.kind != Kind::Object) {
            return Some("the record is not a JSON object".into());
        }
        parsed.repeated.map(|node| format!("the key `{}` occurs twice in one object", self.tree.nodes[node].key))
    }

    fn note(&mut self, start: usize, end: usize, fault: Option<String>) -> Result<()> {
        let raw = Span { start: start as u32, end: end as u32 };
        if let Some(reason) = fault {
            self.bad.push(BadRecord { line: self.line, raw, reason });
        } else {
            self.lines.push(self.line);
            self.raw.push(raw);
        }
        if self.tree.keys > MAX_COLUMNS { Err(too_many_keys()) } else { Ok(()) }
    }

    fn advance(&mut self, text: &[u8], to: usize) {
        self.line += count_lines(&text[self.position..to]);
        self.position = to;
    }
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

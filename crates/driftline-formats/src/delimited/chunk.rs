//! Sorts and observes the records that start in one range of a file's bytes.

use std::ops::Range;

use driftline_core::evidence::Evidence;
use driftline_core::{Error, Result};
use driftline_values::Observer;

use super::Table;
use super::dump::Backslashes;
use super::rows::Rows;
use super::structure::{Kind, Signs, has_word_for_total};
use super::tokenizer::{Block, Record, Stop, Tokenizer, too_long};
use crate::hash::Leaves;
use crate::limits::MAX_RECORD_BYTES;
use crate::text::OVERLAP_BYTES;

/// The lines that are set aside for what they are by themselves, and what a warning calls them.
pub(super) const PASSED_OVER: [(Kind, &str); 4] = [
    (Kind::Comment, "comment line(s)"),
    (Kind::SameHeader, "repeat(s) of the header"),
    (Kind::Rule, "rule(s) of dashes"),
    (Kind::Count, "count(s) of rows"),
];

/// The records that start in one range of bytes. Its lines are counted from 0.
#[derive(Debug, Default)]
pub(super) struct Chunk {
    pub start: u64,
    pub end: u64,
    pub lines: u64,
    pub rows: u64,
    pub full: Vec<Evidence>,
    /// Empty if there is no short row.
    pub short: Vec<Evidence>,
    pub short_rows: Occurrences,
    /// One for each of [`PASSED_OVER`].
    pub passed_over: [Occurrences; PASSED_OVER.len()],
    pub irregular: bool,
    pub signs: Signs,
    pub backslashes: Backslashes,
    pub ends_with_line_end: bool,
    /// Why the file is refused, if the chunk was started in the right place.
    pub fault: Option<(u64, Error)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Occurrences {
    pub count: u64,
    pub first_line: Option<u64>,
}

impl Occurrences {
    pub(super) fn add(&mut self, count: u64, line: Option<u64>) {
        self.count += count;
        self.first_line = self.first_line.or(line);
    }
}

/// Reads the records that start in `range`, from `start` if that is known.
pub(super) async fn read_chunk(
    table: &Table,
    range: Range<u64>,
    start: Option<u64>,
    sample_bytes: usize,
) -> Result<(Chunk, Leaves)> {
    // The byte before the range says whether a line starts right at it.
    let base = range.start.saturating_sub(1);
    let within = |offset: u64| (offset - base) as usize;
    let mut overlap = OVERLAP_BYTES;
    loop {
        let text = table.blob.read(base..range.end + overlap).await?;
        let is_whole = base + text.len() as u64 == table.blob.size();
        let until = within(range.end);
        let first = start.map_or_else(|| guess_first_record(table, &text, until), within);
        if let Some(chunk) = survey(table, &text, base, is_whole, first..until, sample_bytes) {
            return Ok((chunk, Leaves::of(&text[within(range.start)..until])));
        }
        overlap = (overlap * 8).min(MAX_RECORD_BYTES as u64 + 1);
    }
}

/// The first line start from which a few sound rows follow.
fn guess_first_record(table: &Table, text: &[u8], until: usize) -> usize {
    const PROBE_BYTES: usize = 1024;
    let mut block = Block::default();
    let line_starts = || memchr::memchr_iter(table.layout.dialect.newline, &text[..until]).map(|end| end + 1);
    let is_sound = |start: &usize| {
        let probe = &text[*start..text.len().min(start + OVERLAP_BYTES as usize)];
        let mut tokenizer = table.layout.tokenizer(probe, false, table.context.tuning.scanner);
        let probed = tokenizer.fill(&mut block, PROBE_BYTES);
        let sound = |record: &Record| record.raw.is_empty() || tokenizer.full.contains(&(record.fields as usize));
        probed.is_ok() && block.records.iter().take(4).all(sound)
    };
    line_starts().take(256).find(is_sound).or_else(|| line_starts().next()).unwrap_or(until)
}

/// Sorts the records that start in `starts`, and observes the short ones and those in the first `sample_bytes`.
/// Gives `None` if the last needs more text.
fn survey(
    table: &Table,
    text: &[u8],
    base: u64,
    is_whole: bool,
    starts: Range<usize>,
    sample_bytes: usize,
) -> Option<Chunk> {
    let layout = &table.layout;
    let tuning = table.context.tuning;
    let sample_end = starts.start.saturating_add(sample_bytes);
    let mut chunk = Chunk { start: base + starts.start as u64, ..Chunk::default() };
    let mut tokenizer = layout.tokenizer(text, is_whole, tuning.scanner);
    tokenizer.position = starts.start;
    let mut rows = Rows::new(table);
    let mut full_observers = table.observers();
    let mut short_observers = Vec::new();
    let mut full = Vec::new();
    let mut short = Vec::new();
    let mut lines = Vec::new();

    while tokenizer.position < starts.end && chunk.fault.is_none() {
        let block_start = tokenizer.position;
        let first_line = tokenizer.line;
        let mut until = starts.end.min(block_start + tuning.block_bytes_for(layout.headers.len()));
        if block_start >= sample_end {
            until = skip_plain_rows(table, &mut tokenizer, &mut rows, &mut chunk, until);
        } else {
            until = until.min(sample_end);
        }
        match tokenizer.fill(&mut rows.block, until) {
            Ok(()) => {}
            Err(Stop::NeedMore) => return None,
            Err(Stop::TooLong) => chunk.fault = Some((tokenizer.line.into(), too_long())),
        }
        let mut last = None;
        for record in &rows.block.records {
            let kind = rows.kind(table, text, base, record);
            let line = Some(record.line.into());
            match kind {
                Kind::Full if (record.raw.start as usize) < sample_end => full.push(*record),
                Kind::Short => {
                    chunk.short_rows.add(1, line);
                    // A last line that was cut off is a reject in any case.
                    if (record.raw.end as usize) < text.len() {
                        short.push(*record);
                    }
                }
                Kind::Full => {}
                _ => {
                    let found = PASSED_OVER.iter().zip(&mut chunk.passed_over).find(|((sort, _), _)| *sort == kind);
                    if let Some((_, occurrences)) = found {
                        occurrences.add(1, line);
                    }
                }
            }
            if kind != Kind::Full || !chunk.signs.is_amid_rows() {
                chunk.signs.see(layout, kind, layout.line(text, &rows.block, record));
            }
            if kind.is_row() {
                chunk.rows += 1;
                chunk.irregular |= kind != Kind::Full;
                last = Some(record);
            }
        }
        if let Some(record) = last {
            chunk.signs.see_last_row(layout, layout.line(text, &rows.block, record));
        }
        chunk.signs.see_block(layout, text, &rows.block, tuning.scanner);
        if layout.dump_choice.is_some() {
            chunk.backslashes.add(Backslashes::of(&text[block_start..tokenizer.position], &layout.dialect));
        }
        if let Err((line, error)) = layout.dialect.check_encoding(&text[block_start..tokenizer.position]) {
            chunk.fault = Some((u64::from(first_line) + line, error));
        }
        if !short.is_empty() && short_observers.is_empty() {
            short_observers = table.observers();
        }
        for (records, observers) in [(&mut full, &mut full_observers), (&mut short, &mut short_observers)] {
            if records.is_empty() {
                continue;
            }
            lines.clear();
            lines.extend(records.iter().map(|record| u64::from(record.line)));
            for (column, observer) in observers.iter_mut().enumerate() {
                let (cells, scan) = rows.cells(layout, text, records, column);
                observer.observe_scanned(cells, &scan, &lines);
            }
            records.clear();
        }
    }
    chunk.end = base + tokenizer.position as u64;
    chunk.lines = tokenizer.line.into();
    chunk.ends_with_line_end =
        tokenizer.position.checked_sub(1).and_then(|last| text.get(last)) == Some(&layout.dialect.newline);
    chunk.full = full_observers.into_iter().map(Observer::finish).collect();
    chunk.short = short_observers.into_iter().map(Observer::finish).collect();
    Some(chunk)
}

/// Counts and passes over rows that need no look. Gives how far to read next, which is at most `until`.
fn skip_plain_rows(
    table: &Table,
    tokenizer: &mut Tokenizer,
    rows: &mut Rows,
    chunk: &mut Chunk,
    until: usize,
) -> usize {
    if !table.structure.is_plain() || !chunk.signs.is_amid_rows() {
        return until;
    }
    let before = tokenizer.clone();
    let (skipped, were_all) = tokenizer.skip(&mut rows.block, until, rows.classifier.plain_starts);
    let passed = &before.text[before.position..tokenizer.position];
    if chunk.signs.wants_words(&table.layout) && has_word_for_total(passed, before.scanner) {
        *tokenizer = before;
        return until;
    }
    chunk.rows += skipped;
    if were_all { tokenizer.position + 1 } else { until }
}

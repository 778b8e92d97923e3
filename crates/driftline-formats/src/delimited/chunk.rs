//! Sorts and observes the records that start in one range of a file's bytes.

use std::ops::Range;

use driftline_core::evidence::Evidence;
use driftline_core::{Error, Result};
use driftline_values::Observer;

use super::rows::{Kind, Rows};
use super::tokenizer::{Record, Stop, too_long};
use super::{Table, totals};
use crate::hash::Leaves;
use crate::limits::MAX_RECORD_BYTES;
use crate::text::OVERLAP_BYTES;

/// Notes under a table are taken to be no longer than this.
const NOTES_BYTES: u64 = 512;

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
    pub comments: Occurrences,
    pub repeated_headers: Occurrences,
    pub irregular: bool,
    pub last_row: Option<LastRow>,
    /// The line of the last row, near the end of the file, that starts with a word for total.
    pub late_total: Option<u64>,
    pub ends_with_line_end: bool,
    /// The chunk stops at this header of another table.
    pub other_header: Option<String>,
    /// Why the file is refused, if the chunk was started in the right place.
    pub fault: Option<(u64, Error)>,
}

#[derive(Clone, Debug)]
pub(super) struct LastRow {
    pub start: u64,
    pub line: u64,
    pub raw: String,
    /// Empty if the row is not sound.
    pub values: Vec<Vec<u8>>,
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
    let mut rows = Rows::new(&table.layout, table.context.tuning.scanner);
    let line_starts = || memchr::memchr_iter(table.layout.dialect.newline, &text[..until]).map(|end| end + 1);
    let is_sound = |start: &usize| {
        let mut tokenizer = table.layout.tokenizer(&text[*start..], false, table.context.tuning.scanner);
        let probed = tokenizer.fill(&mut rows.block, PROBE_BYTES);
        let sound = |record: &Record| record.raw.is_empty() || tokenizer.full.contains(&(record.fields as usize));
        probed.is_ok() && rows.block.records.iter().take(4).all(sound)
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
    let (layout, tuning) = (&table.layout, table.context.tuning);
    let sample_end = starts.start.saturating_add(sample_bytes);
    let mut chunk = Chunk { start: base + starts.start as u64, ..Chunk::default() };
    let mut tokenizer = layout.tokenizer(text, is_whole, tuning.scanner);
    tokenizer.position = starts.start;
    let mut rows = Rows::new(layout, tuning.scanner);
    let (mut full_observers, mut short_observers) = (table.observers(), Vec::new());
    let near_the_end = table.blob.size().saturating_sub(NOTES_BYTES);
    let (mut full, mut short, mut lines) = (Vec::new(), Vec::new(), Vec::new());

    while tokenizer.position < starts.end && chunk.other_header.is_none() && chunk.fault.is_none() {
        let (block_start, first_line) = (tokenizer.position, tokenizer.line);
        let mut until = starts.end.min(block_start + tuning.block_bytes_for(layout.headers.len()));
        if block_start >= sample_end && base + until as u64 <= near_the_end {
            let (skipped, were_all) = tokenizer.skip(&mut rows.block, until, rows.plain_starts);
            chunk.rows += skipped;
            until = if were_all { tokenizer.position + 1 } else { until };
        } else if block_start < sample_end {
            until = until.min(sample_end);
        }
        match tokenizer.fill(&mut rows.block, until) {
            Ok(()) => {}
            Err(Stop::NeedMore) => return None,
            Err(Stop::TooLong) => chunk.fault = Some((tokenizer.line.into(), too_long())),
        }
        let mut last = None;
        for record in &rows.block.records {
            let (kind, line) = (rows.kind(layout, text, record), Some(record.line.into()));
            match kind {
                Kind::Full if (record.raw.start as usize) < sample_end => full.push(*record),
                Kind::Short => {
                    chunk.short_rows.add(1, line);
                    // A last line that was cut off is a reject in any case.
                    short.extend(Some(*record).filter(|_| (record.raw.end as usize) < text.len()));
                }
                Kind::Full | Kind::TooMany | Kind::BrokenQuote | Kind::Blank => {}
                Kind::Comment => chunk.comments.add(1, line),
                Kind::SameHeader => chunk.repeated_headers.add(1, line),
                Kind::OtherHeader => {
                    chunk.other_header = Some(layout.dialect.excerpt(record.raw.of(text), 80));
                    (tokenizer.position, tokenizer.line) = (record.raw.start as usize, record.line);
                    break;
                }
            }
            if matches!(kind, Kind::Full | Kind::Short | Kind::TooMany | Kind::BrokenQuote) {
                (chunk.rows, chunk.irregular, last) =
                    (chunk.rows + 1, chunk.irregular | (kind != Kind::Full), Some((record, kind)));
                let first_field = || layout.dialect.value(text, rows.block.field(record, 0));
                if base + u64::from(record.raw.start) >= near_the_end && totals::is_word_for_total(&first_field()) {
                    chunk.late_total = line;
                }
            }
        }
        if let Some((record, kind)) = last {
            let sound = rows.block.fields(record).filter(|_| kind != Kind::TooMany);
            chunk.last_row = Some(LastRow {
                start: base + u64::from(record.raw.start),
                line: record.line.into(),
                raw: layout.dialect.excerpt(record.raw.of(text), 80),
                values: sound.map(|field| layout.dialect.value(text, field).into_owned()).collect(),
            });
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

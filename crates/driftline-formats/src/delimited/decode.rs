//! Turns one split into arrays and rejects, a block at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use bytes::Bytes;
use driftline_core::source::{Decoded, ReadRequest, Reading, Split};
use driftline_core::{Reject, RejectCode, Result};
use driftline_values::Misfit;

use super::cells::CellDecoder;
use super::rows::Rows;
use super::sketch::SplitObserver;
use super::structure::Kind;
use super::tokenizer::{Record, Runaway, too_long};
use super::{Layout, Table};
use crate::fault::{Fault, field_count};
use crate::sift::{row_text, sift};
use crate::sketch::{is_in_doubt, wrong_guess};
use crate::text::{CELL_END, ROW_END, row_as_json};

/// A batch of short rows may have this many cells, or as many as a batch of full rows could.
const BATCH_CELLS: usize = 1 << 20;

/// A misfit, after the position of its column among those that are decoded.
type ColumnMisfit = (usize, Misfit);

pub(super) struct SplitDecoder {
    table: Arc<Table>,
    text: Bytes,
    request: ReadRequest,
    columns: Vec<ColumnDecoder>,
    split_observer: Option<SplitObserver>,
    rows: Rows,
    split: Split,
    position: usize,
    line: u32,
    runaway: Option<Runaway>,
}

struct ColumnDecoder {
    index: usize,
    name: String,
    decoder: CellDecoder,
    /// Checks the values of short rows in place of `decoder`.
    short_row_decoder: Option<CellDecoder>,
    wanted: bool,
    may_reject: bool,
}

/// The records of a block, by what becomes of them.
struct Classified {
    /// Those to decode.
    records: Vec<Record>,
    /// The positions of the short ones among them.
    short: Vec<usize>,
    rejects: Vec<Reject>,
}

impl SplitDecoder {
    pub(super) fn new(
        table: Arc<Table>,
        text: Bytes,
        split: &Split,
        request: ReadRequest,
        split_observer: Option<SplitObserver>,
    ) -> Result<Self> {
        let decoder_for = |reading: &Reading| CellDecoder::new(reading, &table);
        let mut columns = Vec::new();
        for (index, reading) in request.plan.columns.iter().enumerate() {
            let Some(reading) = reading else { continue };
            let wanted = request.wanted.binary_search(&index).is_ok();
            if wanted || reading.may_reject || split.irregular {
                let for_short_rows = |ty| -> Result<_> { decoder_for(&Reading { ty, ..reading.clone() }) };
                columns.push(ColumnDecoder {
                    index,
                    name: reading.name.clone(),
                    decoder: decoder_for(reading)?,
                    short_row_decoder: reading.short_row_type.clone().map(for_short_rows).transpose()?,
                    wanted,
                    may_reject: reading.may_reject,
                });
            }
        }
        let rows = Rows::new(&table);
        Ok(Self {
            table,
            text,
            request,
            columns,
            split_observer,
            rows,
            split: *split,
            position: 0,
            line: 0,
            runaway: None,
        })
    }

    /// Where the next batch ends. A full row has a byte for each cell, but a short one may have far fewer.
    fn block_end(&self) -> usize {
        let layout = &self.table.layout;
        let bytes = self.table.context.tuning.block_bytes_for(layout.headers.len());
        let end = self.text.len().min(self.position + bytes);
        if !self.split.irregular && !layout.dialect.is_sheet() {
            return end;
        }
        let block = &self.text[self.position..end];
        let newline = layout.dialect.newline;
        let ends_row = |at: &usize| !matches!(block[..*at], [] | [.., b'\n' | ROW_END] | [.., b'\n', b'\r']);
        let most_rows = BATCH_CELLS.max(bytes) / layout.headers.len().max(1);
        memchr::memchr_iter(newline, block).filter(ends_row).nth(most_rows).map_or(end, |at| self.position + at)
    }

    fn decode_block(&mut self) -> Result<Decoded> {
        let layout = &self.table.layout;
        let tuning = self.table.context.tuning;
        let text = &self.text[..];
        let mut tokenizer = layout.tokenizer(text, true, tuning.scanner);
        tokenizer.position = self.position;
        tokenizer.line = self.line;
        tokenizer.runaway = self.runaway;
        let until = self.block_end();
        tokenizer.fill(&mut self.rows.block, until).map_err(|_| too_long())?;
        self.position = tokenizer.position;
        self.line = tokenizer.line;
        self.runaway = tokenizer.runaway;

        let Classified { records, short, rejects } = self.classify_records();
        let lines: Vec<u64> = records.iter().map(|record| self.line_of(record)).collect();
        self.show_undecoded(&records, &short, &lines);
        let (arrays, misfits) = self.decode_columns(&records, &short, &lines)?;
        let lines = Int64Array::from(lines.into_iter().map(u64::cast_signed).collect::<Vec<_>>());
        let explain = |(column, mut misfit): ColumnMisfit| {
            if short.binary_search(&misfit.row).is_ok() {
                let count = field_count(records[misfit.row].fields as usize, self.table.layout.headers.len());
                misfit.reason = format!("{count}, and {}", misfit.reason);
            }
            (self.columns[column].name.as_str(), misfit)
        };
        let misfits = misfits.into_iter().map(explain).collect();
        let (mut decoded, kept) = sift(arrays, lines, misfits, |row| self.raw_line(&records[row]))?;
        decoded.padded = match &kept {
            Some(kept) => short.iter().filter_map(|row| kept.binary_search(row).ok()).collect(),
            None => short,
        };
        if self.request.keeps_text {
            let table = Arc::clone(&self.table);
            let text = self.text.clone();
            decoded.text = Some(row_text(kept, move |row| raw_line(&table.layout, records[row].raw.of(&text))));
        }
        decoded.rejects.extend(rejects);
        decoded.rejects.sort_by_key(|reject| reject.row_number);
        if let Some(split_observer) = self.split_observer.take_if(|_| self.position >= self.text.len()) {
            split_observer.finish();
        }
        Ok(decoded)
    }

    /// Shows the observer what decoding will not: the columns that are left out, or all if some rows are short.
    fn show_undecoded(&mut self, records: &[Record], short: &[usize], lines: &[u64]) {
        let Some(split_observer) = &mut self.split_observer else { return };
        let is_full = |row: &usize| short.binary_search(row).is_err();
        let full: Option<(Vec<Record>, Vec<u64>)> = (!short.is_empty())
            .then(|| (0..records.len()).filter(is_full).map(|row| (records[row], lines[row])).collect());
        let (records, lines) = full.as_ref().map_or((records, lines), |(records, lines)| (records, lines));
        let decoded = self.columns.iter().filter(|column| short.is_empty() && (column.wanted || column.may_reject));
        let mut decoded = decoded.map(|column| column.index).peekable();
        for (index, observer) in split_observer.observers.iter_mut().enumerate() {
            if decoded.next_if_eq(&index).is_none() {
                let (cells, scan) = self.rows.cells(&self.table.layout, &self.text, records, index);
                observer.observe_scanned(cells, &scan, lines);
            }
        }
    }

    fn classify_records(&self) -> Classified {
        let layout = &self.table.layout;
        let columns = layout.headers.len();
        let all = &self.rows.block.records;
        let mut records = Vec::with_capacity(all.len());
        let mut short = Vec::new();
        let mut rejects = Vec::new();
        for record in all {
            let values = record.fields as usize;
            let is_cut_off = || record.raw.end as usize == self.text.len();
            let has_lost_field = || layout.damage.has_lost_field(layout.line(&self.text, &self.rows.block, record));
            let mut reject =
                |fault: Fault| rejects.push(fault.into_reject(self.line_of(record), self.raw_line(record)));
            match self.rows.kind(&self.table, &self.text, self.split.start, record) {
                Kind::Full => records.push(*record),
                Kind::Short if is_cut_off() => reject(Fault::cut_off_row(values, columns)),
                Kind::CutOff => reject(Fault::cut_off_value()),
                Kind::Short if self.request.plan.pad_short_rows && has_lost_field() => {
                    reject(Fault::lost_field(values, columns));
                }
                Kind::Short if self.request.plan.pad_short_rows => {
                    short.push(records.len());
                    records.push(*record);
                }
                Kind::TooMany if layout.section.is_some() => reject(routed_fault(record.raw.of(&self.text))),
                Kind::Short | Kind::TooMany => reject(Fault::wrong_count(values, columns)),
                Kind::BrokenQuote => reject(Fault::broken_quote()),
                Kind::OtherTable => {
                    reject(Fault::other_table(self.table.structure.other_table.map_or(0, |header| header.line)));
                }
                Kind::Blank | Kind::Comment | Kind::Rule | Kind::Count => {}
                Kind::SameHeader | Kind::OtherHeader | Kind::SetAside => {}
            }
        }
        Classified { records, short, rejects }
    }

    /// The wanted arrays, and the misfits, leftmost column first.
    fn decode_columns(
        &mut self,
        records: &[Record],
        short: &[usize],
        lines: &[u64],
    ) -> Result<(Vec<ArrayRef>, Vec<ColumnMisfit>)> {
        let layout = &self.table.layout;
        let text = &self.text[..];
        let short_records: Vec<Record> = short.iter().map(|row| records[*row]).collect();
        let mut arrays = Vec::with_capacity(self.request.wanted.len());
        let mut misfits = Vec::new();
        let mut found = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            if !short.is_empty() {
                let decoder = column.short_row_decoder.as_ref().unwrap_or(&column.decoder);
                let (cells, scan) = self.rows.cells(layout, text, &short_records, column.index);
                decoder.decode(cells, &scan, &mut found)?;
                found.iter_mut().for_each(|misfit| misfit.row = short[misfit.row]);
            }
            if column.wanted || column.may_reject {
                let (cells, scan) = self.rows.cells(layout, text, records, column.index);
                let array = column.decoder.decode(cells, &scan, &mut found)?;
                if let Some(split_observer) = self.split_observer.as_mut().filter(|_| short.is_empty()) {
                    split_observer.observers[column.index].observe_scanned(cells, &scan, lines);
                    let reading = self.request.plan.columns[column.index].as_ref();
                    if reading.is_some_and(|reading| is_in_doubt(reading, found.len(), records.len())) {
                        return Err(wrong_guess());
                    }
                }
                if column.wanted {
                    arrays.push(array);
                }
            }
            misfits.extend(found.drain(..).map(|misfit| (position, misfit)));
        }
        Ok((arrays, misfits))
    }

    fn line_of(&self, record: &Record) -> u64 {
        self.split.first_line + u64::from(record.line)
    }

    fn raw_line(&self, record: &Record) -> String {
        raw_line(&self.table.layout, record.raw.of(&self.text))
    }
}

/// A record as a reject keeps it.
fn raw_line(layout: &Layout, record: &[u8]) -> String {
    match layout.section {
        Some(_) => cell_from_end(record, 0),
        None if layout.dialect.is_sheet() => row_as_json(&layout.headers, record),
        None => String::from_utf8_lossy(record).into_owned(),
    }
}

/// Of a record that was a reject before it was [`Routed`](crate::text::Routed).
fn routed_fault(record: &[u8]) -> Fault {
    Fault {
        code: cell_from_end(record, 3).parse().unwrap_or(RejectCode::InvalidRecord),
        column: Some(cell_from_end(record, 2)).filter(|name| !name.is_empty()),
        reason: cell_from_end(record, 1),
    }
}

fn cell_from_end(record: &[u8], place: usize) -> String {
    String::from_utf8_lossy(record.rsplit(|byte| *byte == CELL_END).nth(place).unwrap_or_default()).into_owned()
}

impl Iterator for SplitDecoder {
    type Item = Result<Decoded>;

    fn next(&mut self) -> Option<Self::Item> {
        let decoded = (self.position < self.text.len()).then(|| self.decode_block())?;
        Some(decoded.map_err(|error| {
            self.position = self.text.len();
            error.in_file(&self.table.name)
        }))
    }
}

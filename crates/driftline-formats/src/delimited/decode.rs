//! Turns one split into arrays and rejects, a block at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use bytes::Bytes;
use driftline_core::source::{Decoded, ReadRequest, Reading, Split};
use driftline_core::{Reject, Result, Type};
use driftline_values::{Cells, Decoder, Misfit, Path, Scan};

use super::Table;
use super::rows::Rows;
use super::structure::Kind;
use super::tokenizer::{Record, Runaway, too_long};
use super::witness::Witness;
use crate::decode_json_cells;
use crate::sift::{as_misfit, sift};
use crate::sketch::{is_in_doubt, wrong_guess};
use crate::text::{ROW_END, row_as_json};

/// A batch of short rows may have this many cells, or as many as a batch of full rows could.
const BATCH_CELLS: usize = 1 << 20;

pub(crate) const BROKEN_QUOTE: &str = "a quote is not closed, or text follows a closing quote";

pub(crate) const CUT_OFF: &str = ", and the file ends in it";

const LOST_FIELD: &str = ", and its last value is like those of the last column, so an earlier one is missing";

/// Whether a reject with this reason must not be read again: it is not all there, or would run into its neighbours.
pub fn is_beyond_mending(reason: &str) -> bool {
    reason == BROKEN_QUOTE || reason.ends_with(CUT_OFF) || reason.ends_with(LOST_FIELD)
}

pub(crate) fn wrong_count(values: usize, columns: usize) -> String {
    format!("the row has {values} value(s) for {columns} column(s)")
}

/// A misfit, after the position of its column among those that are decoded.
type ColumnMisfit = (usize, Misfit);

pub(super) struct SplitDecoder {
    table: Arc<Table>,
    text: Bytes,
    request: ReadRequest,
    columns: Vec<ColumnDecoder>,
    witness: Option<Witness>,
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

enum CellDecoder {
    Scalar(Decoder),
    /// Lists and structs are written as JSON.
    Nested(Reading, Path),
}

impl CellDecoder {
    fn new(reading: &Reading, table: &Table) -> Result<Self> {
        let (layout, path) = (&table.layout, table.context.tuning.scanner.value_path());
        if matches!(reading.ty, Type::List(_) | Type::Struct(_)) {
            return Ok(Self::Nested(reading.clone(), path));
        }
        let decoder = Decoder::new(reading, path)?;
        let is_from_sheet = layout.section.map_or(layout.dialect.is_sheet(), |section| section.is_from_sheet);
        Ok(Self::Scalar(if is_from_sheet { decoder.with_native_dates() } else { decoder }))
    }

    fn decode(&self, cells: Cells, scan: &Scan, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
        match self {
            Self::Scalar(decoder) => decoder.decode_scanned(cells, scan, misfits),
            Self::Nested(reading, path) => decode_json_cells(cells, reading, *path, misfits),
        }
    }
}

impl SplitDecoder {
    pub(super) fn new(
        table: Arc<Table>,
        text: Bytes,
        split: &Split,
        request: ReadRequest,
        witness: Option<Witness>,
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
        Ok(Self { table, text, request, columns, witness, rows, split: *split, position: 0, line: 0, runaway: None })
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
        let (layout, tuning, text) = (&self.table.layout, self.table.context.tuning, &self.text[..]);
        let mut tokenizer = layout.tokenizer(text, true, tuning.scanner);
        (tokenizer.position, tokenizer.line) = (self.position, self.line);
        tokenizer.runaway = self.runaway;
        let until = self.block_end();
        tokenizer.fill(&mut self.rows.block, until).map_err(|_| too_long())?;
        (self.position, self.line) = (tokenizer.position, tokenizer.line);
        self.runaway = tokenizer.runaway;

        let (records, short, rejects) = self.sort_records();
        let lines: Vec<u64> = records.iter().map(|record| self.line_of(record)).collect();
        self.show_undecoded(&records, &short, &lines);
        let (arrays, misfits) = self.decode_columns(&records, &short, &lines)?;
        let lines = Int64Array::from(lines.into_iter().map(u64::cast_signed).collect::<Vec<_>>());
        let explain = |(column, mut misfit): ColumnMisfit| {
            if short.binary_search(&misfit.row).is_ok() {
                misfit.reason = format!("{}, and {}", self.count_of(&records[misfit.row]), misfit.reason);
            }
            (self.columns[column].name.as_str(), misfit)
        };
        let objections = self.request.objections(&arrays, &lines, misfits.iter().map(|(_, misfit)| misfit.row))?;
        let misfits = misfits.into_iter().map(explain).chain(objections.iter().map(as_misfit)).collect();
        let mut decoded = sift(arrays, lines, misfits, |row| self.raw_line(&records[row]))?;
        let is_kept = |line: u64| decoded.rejects.binary_search_by_key(&line, |reject| reject.row_number).is_err();
        decoded.padded = short.iter().filter(|row| is_kept(self.line_of(&records[**row]))).count() as u64;
        decoded.rejects.extend(rejects);
        decoded.rejects.sort_by_key(|reject| reject.row_number);
        if let Some(witness) = self.witness.take_if(|_| self.position >= self.text.len()) {
            witness.finish();
        }
        Ok(decoded)
    }

    /// Shows the witness what decoding will not: the columns that are left out, or all if some rows are short.
    fn show_undecoded(&mut self, records: &[Record], short: &[usize], lines: &[u64]) {
        let Some(witness) = &mut self.witness else { return };
        let is_full = |row: &usize| short.binary_search(row).is_err();
        let full: Option<(Vec<Record>, Vec<u64>)> = (!short.is_empty())
            .then(|| (0..records.len()).filter(is_full).map(|row| (records[row], lines[row])).collect());
        let (records, lines) = full.as_ref().map_or((records, lines), |(records, lines)| (records, lines));
        let decoded = self.columns.iter().filter(|column| short.is_empty() && (column.wanted || column.may_reject));
        let mut decoded = decoded.map(|column| column.index).peekable();
        for (index, observer) in witness.observers.iter_mut().enumerate() {
            if decoded.next_if_eq(&index).is_none() {
                let (cells, scan) = self.rows.cells(&self.table.layout, &self.text, records, index);
                observer.observe_scanned(cells, &scan, lines);
            }
        }
    }

    /// The records to decode, the positions of the short ones among them, and the rest as rejects.
    fn sort_records(&self) -> (Vec<Record>, Vec<usize>, Vec<Reject>) {
        let layout = &self.table.layout;
        let all = &self.rows.block.records;
        let (mut records, mut short, mut rejects) = (Vec::with_capacity(all.len()), Vec::new(), Vec::new());
        for record in all {
            let is_cut_off = || record.raw.end as usize == self.text.len();
            let has_lost_field = || layout.damage.has_lost_field(layout.line(&self.text, &self.rows.block, record));
            let mut reject = |reason| rejects.push(self.reject(record, reason));
            match self.rows.kind(&self.table, &self.text, self.split.start, record) {
                Kind::Full => records.push(*record),
                Kind::Short if is_cut_off() => reject(format!("{}{CUT_OFF}", self.count_of(record))),
                Kind::CutOff => reject(format!("the last value stops short of those above it{CUT_OFF}")),
                Kind::Short if self.request.plan.pad_short_rows && has_lost_field() => {
                    reject(format!("{}{LOST_FIELD}", self.count_of(record)));
                }
                Kind::Short if self.request.plan.pad_short_rows => {
                    short.push(records.len());
                    records.push(*record);
                }
                Kind::TooMany if layout.section.is_some() => rejects.push(self.routed_reject(record)),
                Kind::Short | Kind::TooMany => reject(self.count_of(record)),
                Kind::BrokenQuote => reject(BROKEN_QUOTE.into()),
                Kind::OtherTable => reject(self.in_other_table()),
                Kind::Blank | Kind::Comment | Kind::Rule | Kind::Count => {}
                Kind::SameHeader | Kind::OtherHeader | Kind::SetAside => {}
            }
        }
        (records, short, rejects)
    }

    /// The wanted arrays, and the misfits, leftmost column first.
    fn decode_columns(
        &mut self,
        records: &[Record],
        short: &[usize],
        lines: &[u64],
    ) -> Result<(Vec<ArrayRef>, Vec<ColumnMisfit>)> {
        let (layout, text) = (&self.table.layout, &self.text[..]);
        let short_records: Vec<Record> = short.iter().map(|row| records[*row]).collect();
        let (mut arrays, mut misfits, mut found) =
            (Vec::with_capacity(self.request.wanted.len()), Vec::new(), Vec::new());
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
                if let Some(witness) = self.witness.as_mut().filter(|_| short.is_empty()) {
                    witness.observers[column.index].observe_scanned(cells, &scan, lines);
                    let reading = self.request.plan.columns[column.index].as_ref();
                    if reading.is_some_and(|reading| is_in_doubt(reading, found.len(), records.len())) {
                        return Err(wrong_guess());
                    }
                }
                arrays.extend(column.wanted.then_some(array));
            }
            misfits.extend(found.drain(..).map(|misfit| (position, misfit)));
        }
        Ok((arrays, misfits))
    }

    fn line_of(&self, record: &Record) -> u64 {
        self.split.first_line + u64::from(record.line)
    }

    fn in_other_table(&self) -> String {
        let line = self.table.structure.other_table.map_or(0, |header| header.line);
        format!("the row is in another table, which starts on line {line}; choose one with --skip, --range or sections")
    }

    fn count_of(&self, record: &Record) -> String {
        wrong_count(record.fields as usize, self.table.layout.headers.len())
    }

    fn reject(&self, record: &Record, reason: String) -> Reject {
        Reject { row_number: self.line_of(record), raw_line: self.raw_line(record), column_name: None, reason }
    }

    /// A record that was a reject before it was [`Routed`](crate::text::Routed).
    fn routed_reject(&self, record: &Record) -> Reject {
        let column_name = Some(self.cell_from_end(record, 3)).filter(|name| !name.is_empty());
        Reject { column_name, ..self.reject(record, self.cell_from_end(record, 2)) }
    }

    fn cell_from_end(&self, record: &Record, place: usize) -> String {
        let cell = self.rows.block.field(record, (record.fields as usize).saturating_sub(place));
        String::from_utf8_lossy(cell.of(&self.text)).into_owned()
    }

    fn raw_line(&self, record: &Record) -> String {
        let (layout, raw) = (&self.table.layout, record.raw.of(&self.text));
        match layout.section {
            Some(_) => self.cell_from_end(record, 1),
            None if layout.dialect.is_sheet() => row_as_json(&layout.headers, raw),
            None => String::from_utf8_lossy(raw).into_owned(),
        }
    }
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

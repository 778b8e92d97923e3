//! Turns one split into arrays and rejects, a block at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::compute::FilterBuilder;
use bytes::Bytes;
use driftline_core::source::{Decoded, ReadRequest, Reading, Split};
use driftline_core::{Reject, Result};
use driftline_values::{Decoder, Misfit};

use super::Table;
use super::rows::{Kind, Rows};
use super::tokenizer::{Record, too_long};

pub(super) struct SplitDecoder {
    table: Arc<Table>,
    text: Bytes,
    request: ReadRequest,
    columns: Vec<ColumnDecoder>,
    rows: Rows,
    first_line: u64,
    position: usize,
    line: u32,
}

struct ColumnDecoder {
    index: usize,
    name: String,
    decoder: Decoder,
    /// Checks the values of short rows in place of `decoder`.
    short_row_decoder: Option<Decoder>,
    wanted: bool,
    may_reject: bool,
}

impl SplitDecoder {
    pub(super) fn new(table: Arc<Table>, text: Bytes, split: &Split, request: ReadRequest) -> Result<Self> {
        let path = table.context.tuning.scanner.value_path();
        let mut columns = Vec::new();
        for (index, reading) in request.plan.columns.iter().enumerate() {
            let Some(reading) = reading else { continue };
            let wanted = request.wanted.binary_search(&index).is_ok();
            if wanted || reading.may_reject || split.irregular {
                let for_short_rows = |ty| Decoder::new(&Reading { ty, ..reading.clone() }, path);
                columns.push(ColumnDecoder {
                    index,
                    name: reading.name.clone(),
                    decoder: Decoder::new(reading, path)?,
                    short_row_decoder: reading.short_row_type.clone().map(for_short_rows).transpose()?,
                    wanted,
                    may_reject: reading.may_reject,
                });
            }
        }
        let rows = Rows::new(&table.layout);
        Ok(Self { table, text, request, columns, rows, first_line: split.first_line, position: 0, line: 0 })
    }

    fn decode_block(&mut self) -> Result<Decoded> {
        let (layout, tuning, text) = (&self.table.layout, self.table.context.tuning, &self.text[..]);
        let mut tokenizer = layout.tokenizer(text, true, tuning.scanner);
        (tokenizer.position, tokenizer.line) = (self.position, self.line);
        // The position moves to the end first, so that an error ends the stream.
        self.position = text.len();
        tokenizer.fill(&mut self.rows.block, tokenizer.position + tuning.block_bytes).map_err(|_| too_long())?;
        (self.position, self.line) = (tokenizer.position, tokenizer.line);

        let (records, short, mut rejects) = self.sort_records();
        let (arrays, misfits) = self.decode_columns(&records, &short)?;
        let lines = Int64Array::from_iter_values(records.iter().map(|record| self.line_of(record).cast_signed()));
        if misfits.is_empty() {
            return Ok(Decoded { columns: arrays, lines, rejects, padded: short.len() as u64 });
        }

        let (mut kept, mut padded) = (vec![true; records.len()], short.len() as u64);
        for (column, Misfit { row, mut reason }) in misfits {
            if std::mem::replace(&mut kept[row], false) {
                if short.binary_search(&row).is_ok() {
                    reason = format!("{}, and {reason}", self.count_of(&records[row]));
                    padded -= 1;
                }
                rejects.push(self.reject(&records[row], Some(&self.columns[column].name), reason));
            }
        }
        rejects.sort_by_key(|reject| reject.row_number);
        let lines = lines.values().iter().zip(&kept).filter(|(_, kept)| **kept).map(|(line, _)| *line).collect();
        let filter = FilterBuilder::new(&BooleanArray::from(kept)).optimize().build();
        let columns = arrays.iter().map(|array| filter.filter(array)).collect::<Result<_, _>>()?;
        Ok(Decoded { columns, lines, rejects, padded })
    }

    /// The records to decode, the positions of the short ones among them, and the rest as rejects.
    fn sort_records(&self) -> (Vec<Record>, Vec<usize>, Vec<Reject>) {
        let all = &self.rows.block.records;
        let (mut records, mut short, mut rejects) = (Vec::with_capacity(all.len()), Vec::new(), Vec::new());
        for record in all {
            let is_cut_off = || record.raw.end as usize == self.text.len();
            let mut reject = |reason| rejects.push(self.reject(record, None, reason));
            match self.rows.kind(&self.table.layout, &self.text, record) {
                Kind::Full => records.push(*record),
                Kind::Short if is_cut_off() => reject(format!("{}, and the file ends in it", self.count_of(record))),
                Kind::Short if self.request.plan.pad_short_rows => {
                    short.push(records.len());
                    records.push(*record);
                }
                Kind::Short | Kind::TooMany => reject(self.count_of(record)),
                Kind::BrokenQuote => reject("a quote is not closed, or text follows a closing quote".into()),
                Kind::Blank | Kind::Comment | Kind::SameHeader | Kind::OtherHeader => {}
            }
        }
        (records, short, rejects)
    }

    /// The wanted arrays, and each misfit with its position in `self.columns`, leftmost column first.
    fn decode_columns(&mut self, records: &[Record], short: &[usize]) -> Result<(Vec<ArrayRef>, Vec<(usize, Misfit)>)> {
        let (layout, text) = (&self.table.layout, &self.text[..]);
        let short_records: Vec<Record> = short.iter().map(|row| records[*row]).collect();
        let (mut arrays, mut misfits, mut found) =
            (Vec::with_capacity(self.request.wanted.len()), Vec::new(), Vec::new());
        for (position, column) in self.columns.iter().enumerate() {
            if !short.is_empty() {
                let decoder = column.short_row_decoder.as_ref().unwrap_or(&column.decoder);
                decoder.decode(self.rows.cells(layout, text, &short_records, column.index), &mut found)?;
                found.iter_mut().for_each(|misfit| misfit.row = short[misfit.row]);
            }
            if column.wanted || column.may_reject {
                let array = column.decoder.decode(self.rows.cells(layout, text, records, column.index), &mut found)?;
                arrays.extend(column.wanted.then_some(array));
            }
            misfits.extend(found.drain(..).map(|misfit| (position, misfit)));
        }
        Ok((arrays, misfits))
    }

    fn line_of(&self, record: &Record) -> u64 {
        self.first_line + u64::from(record.line)
    }

    fn count_of(&self, record: &Record) -> String {
        format!("the row has {} value(s) for {} column(s)", record.fields, self.table.layout.headers.len())
    }

    fn reject(&self, record: &Record, column: Option<&str>, reason: String) -> Reject {
        let raw_line = String::from_utf8_lossy(record.raw.of(&self.text)).into_owned();
        Reject { row_number: self.line_of(record), raw_line, column_name: column.map(String::from), reason }
    }
}

impl Iterator for SplitDecoder {
    type Item = Result<Decoded>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.position < self.text.len()).then(|| self.decode_block().map_err(|error| error.in_file(&self.table.name)))
    }
}

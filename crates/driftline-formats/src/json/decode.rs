//! Turns one split into arrays and rejects, a block at a time.

use std::sync::Arc;

use arrow::array::Int64Array;
use bytes::Bytes;
use driftline_core::source::{Decoded, ReadRequest, Split};
use driftline_core::{Error, ErrorCode, RejectCode, Result};
use driftline_values::Span;

use super::File;
use super::arrays::{Builder, Gathered, MAX_BLOCK_CELLS, MAX_RECORD_CELLS, Part};
use super::keys::Keys;
use super::records::Records;
use super::sketch::SplitObserver;
use super::tree::ROOT;
use crate::fault::Fault;
use crate::sift::{columns_to_decode, row_text, sift};
use crate::sketch::{is_in_doubt, wrong_guess};

pub(super) struct SplitDecoder {
    file: Arc<File>,
    keys: Arc<Keys>,
    text: Bytes,
    request: ReadRequest,
    records: Records,
    split_observer: Option<SplitObserver>,
    block_bytes: usize,
}

impl SplitDecoder {
    pub(super) fn new(
        file: Arc<File>,
        keys: Arc<Keys>,
        text: Bytes,
        split: &Split,
        request: ReadRequest,
        split_observer: Option<SplitObserver>,
    ) -> Self {
        let records = Records::new(file.layout.framing, split.first_line);
        let block_bytes = file.context.tuning.block_bytes_for(keys.members.len());
        Self { file, keys, text, request, records, split_observer, block_bytes }
    }

    /// Takes fewer records at a time until their arrays are small enough.
    fn decode_block(&mut self) -> Result<Decoded> {
        let position = self.records.position;
        let line = self.records.line;
        loop {
            if let Some(decoded) = self.try_block()? {
                return Ok(decoded);
            }
            self.block_bytes = (self.block_bytes.min(self.records.position - position) / 4).max(1);
            self.records.position = position;
            self.records.line = line;
        }
    }

    /// `None` if its records have too many cells.
    fn try_block(&mut self) -> Result<Option<Decoded>> {
        let text = &self.text[..];
        let tuning = self.file.context.tuning;
        self.records.fill(text, self.block_bytes)?;
        let is_guess = self.split_observer.is_some();
        if let Some(split_observer) = &mut self.split_observer {
            split_observer.observe(&self.file, text, &self.records);
        }
        if let Some(split_observer) = self.split_observer.take_if(|_| self.records.position >= text.len()) {
            split_observer.finish(&self.records)?;
        }
        let Records { tree, lines, raw, bad, .. } = &self.records;
        let nodes = self.nodes_by_column()?;
        let can_divide = lines.len() > 1;
        let most_cells = if can_divide { MAX_BLOCK_CELLS } else { MAX_RECORD_CELLS };
        let mut builder = Builder::new(tree, text, &self.file.null_values, tuning.scanner.value_path(), most_cells);
        let mut arrays = Vec::new();
        let mut misfits = Vec::new();
        let mut found = Vec::new();
        for (index, reading, wanted) in columns_to_decode(&self.request) {
            let (Some(member), Some(nodes)) = (self.keys.members.get(index), nodes.get(index)) else {
                return Err(changed());
            };
            let part = |&node: &usize| Part { node, rows: tree.nodes[node].values.iter().map(|v| v.owner).collect() };
            let column =
                Gathered { rows: lines.len(), parts: nodes.iter().map(part).collect(), keys: Some(&member.keys) };
            let array = match builder.build(&column, reading, &mut found) {
                Ok(array) => array,
                Err(error) if !builder.is_out_of_room() => return Err(error),
                // The observer has seen these records, and must not see them again.
                Err(_) if is_guess => return Err(wrong_guess()),
                Err(_) if can_divide => return Ok(None),
                Err(error) => return Err(error.at_line(lines.first().copied().unwrap_or_default())),
            };
            if is_guess && is_in_doubt(reading, found.len(), lines.len()) {
                return Err(wrong_guess());
            }
            if wanted {
                arrays.push(array);
            }
            misfits.extend(found.drain(..).map(|misfit| (reading.name.as_str(), misfit)));
        }

        let lines = Int64Array::from_iter_values(lines.iter().map(|line| line.cast_signed()));
        let (mut decoded, kept) = sift(arrays, lines, misfits, |row| raw_line(text, raw[row]))?;
        if self.request.keeps_text {
            let text = self.text.clone();
            let raw = raw.clone();
            decoded.text = Some(row_text(kept, move |row| raw_line(&text, raw[row])));
        }
        for record in bad {
            let fault = Fault::new(RejectCode::InvalidRecord, &record.reason);
            decoded.rejects.push(fault.into_reject(record.line, raw_line(text, record.raw)));
        }
        decoded.rejects.sort_by_key(|reject| reject.row_number);
        Ok(Some(decoded))
    }

    fn nodes_by_column(&self) -> Result<Vec<Vec<usize>>> {
        let nodes = &self.records.tree.nodes;
        let mut columns = vec![Vec::new(); self.keys.members.len()];
        for &node in &nodes[ROOT].fields {
            columns[*self.keys.positions.get(&nodes[node].key).ok_or_else(changed)?].push(node);
        }
        Ok(columns)
    }
}

fn raw_line(text: &[u8], record: Span) -> String {
    String::from_utf8_lossy(record.of(text)).into_owned()
}

fn changed() -> Error {
    Error::new(ErrorCode::DamagedFile, "the file's keys changed while it was being read")
        .with_hint("run again once it is fully written")
}

impl Iterator for SplitDecoder {
    type Item = Result<Decoded>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.records.position < self.text.len()).then(|| {
            self.decode_block().map_err(|error| {
                self.records.position = self.text.len();
                error.in_file(&self.file.name)
            })
        })
    }
}

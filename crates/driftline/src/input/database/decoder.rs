//! Turns a table's chunks into the types of a plan, takes out the rejects, and tallies what it has seen.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{Array, ArrayRef, Int64Array, StructArray, UInt64Array};
use arrow::datatypes::Field;
use async_trait::async_trait;
use driftline_core::source::{Decoded, ReadPlan, ReadRequest, RowText};
use driftline_core::{Column, Result, Warning};
use driftline_db::Chunk;
use driftline_formats::{columns_to_decode, sift};
use driftline_values::{Misfit, convert, json_texts};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::tally::Tally;
use super::{Reading, rescued};
use crate::request::Monitor;

/// What the streams of all splits share.
#[derive(Debug)]
pub(super) struct Decoder {
    pub name: String,
    /// As the catalogue has them.
    pub columns: Vec<Column>,
    pub reading: Reading,
    pub monitor: Arc<Monitor>,
    pass: Mutex<Pass>,
}

/// One reading of the whole scan.
#[derive(Debug, Default)]
struct Pass {
    begun: HashSet<u64>,
    /// The row numbers that are left to other processes.
    rows_before: u64,
    tally: Tally,
}

impl Decoder {
    pub(super) fn new(name: String, columns: Vec<Column>, reading: Reading, monitor: Arc<Monitor>) -> Arc<Self> {
        Arc::new(Self { name, columns, reading, monitor, pass: Mutex::default() })
    }

    pub(super) fn decode_all(
        self: &Arc<Self>,
        chunks: Result<BoxStream<'static, Result<Chunk>>>,
        request: ReadRequest,
    ) -> Result<BoxStream<'static, Result<Decoded>>> {
        let decoder = Arc::clone(self);
        let name = self.name.clone();
        let decoded = chunks.map_err(|error| error.in_file(&name))?.map(move |chunk| decoder.decode(&chunk?, &request));
        Ok(decoded.map_err(move |error| error.in_file(&name)).boxed())
    }

    pub(super) fn tally(&self) -> Tally {
        self.pass().tally.clone()
    }

    /// What became of the special values that it has met.
    pub(super) fn warnings(&self) -> Vec<Warning> {
        self.tally().warnings(&self.columns).into_iter().map(|warning| warning.in_file(&self.name)).collect()
    }

    /// For a reading that was done elsewhere.
    pub(super) fn set_tally(&self, tally: Tally) {
        *self.pass() = Pass { tally, ..Pass::default() };
    }

    /// Keeps the numbers of its rows apart from those of other processes, which begin with other splits.
    pub(super) fn begin_apart(&self, split: u64) {
        let mut pass = self.pass();
        if pass.tally.rows == 0 {
            pass.rows_before = split << 32;
        }
    }

    fn pass(&self) -> MutexGuard<'_, Pass> {
        self.pass.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A split that comes a second time starts another pass.
    pub(super) fn begin(&self, split: u64) {
        let mut pass = self.pass();
        if !pass.begun.insert(split) {
            *pass = Pass { begun: HashSet::from([split]), ..Pass::default() };
        }
    }

    fn decode(&self, chunk: &Chunk, request: &ReadRequest) -> Result<Decoded> {
        let lines = self.count(chunk, &request.plan)?;
        let mut arrays = Vec::new();
        let mut misfits = Vec::new();
        let mut found = Vec::new();
        for (position, reading, wanted) in columns_to_decode(request) {
            let Some(values) = chunk.columns.get(position) else {
                arrays.extend(wanted.then(|| rescued::column(chunk, &request.plan, lines.len())));
                continue;
            };
            // The database holds its text to its length, and its JSON to the grammar.
            let is_checked = self.columns[position].ty == reading.ty && *values.data_type() == reading.ty.to_arrow();
            let array = if is_checked { Arc::clone(values) } else { convert(values, &reading.ty, &mut found)? };
            if reading.required && array.null_count() > 0 {
                found.extend((0..array.len()).filter(|row| array.is_null(*row)).map(Misfit::null));
            }
            arrays.extend(wanted.then_some(array));
            misfits.extend(found.drain(..).map(|misfit| (reading.name.as_str(), misfit)));
        }
        let raw_lines = if misfits.is_empty() { Vec::new() } else { as_json(&self.whole_rows(chunk)?)? };
        let (mut decoded, kept) = sift(arrays, lines, misfits, |row| raw_lines[row].clone())?;
        if request.keeps_text {
            decoded.text = Some(Arc::new(ChunkText { rows: self.whole_rows(chunk)?, kept }));
        }
        Ok(decoded)
    }

    /// Tallies the rows, and numbers them in the order of their arrival.
    fn count(&self, chunk: &Chunk, plan: &ReadPlan) -> Result<Int64Array> {
        let mut tally = Tally::of(&chunk.columns, &chunk.special_values, self.reading.hashes)?;
        tally.has_rescued = rescued::kept(chunk, plan).next().is_some();
        if let Some(incremental) = &self.reading.incremental {
            tally.greatest = incremental.greatest_of(&chunk.columns[incremental.column])?;
        }
        let (before, after) = {
            let mut pass = self.pass();
            let before = pass.rows_before + pass.tally.rows;
            pass.tally.add(tally);
            (before, pass.rows_before + pass.tally.rows)
        };
        self.monitor.rows.store(after, Ordering::Relaxed);
        Ok(Int64Array::from_iter_values((before..after).map(|row| row.cast_signed() + 1)))
    }

    fn whole_rows(&self, chunk: &Chunk) -> Result<ArrayRef> {
        let named = self.columns.iter().zip(&chunk.columns);
        let fields = named.map(|(column, values)| Field::new(&column.name, values.data_type().clone(), true));
        Ok(Arc::new(StructArray::try_new(fields.collect(), chunk.columns.clone(), None)?))
    }
}

fn as_json(rows: &ArrayRef) -> Result<Vec<String>> {
    Ok(json_texts(rows, &mut Vec::new())?.into_iter().map(Option::unwrap_or_default).collect())
}

#[derive(Debug)]
struct ChunkText {
    rows: ArrayRef,
    /// The positions of those that were no rejects, unless all were none.
    kept: Option<Vec<usize>>,
}

#[async_trait]
impl RowText for ChunkText {
    async fn raw_lines(&self, rows: &[usize]) -> Result<Vec<String>> {
        let position = |row: &usize| self.kept.as_ref().map_or(*row, |kept| kept[*row]) as u64;
        let positions = UInt64Array::from_iter_values(rows.iter().map(position));
        as_json(&arrow::compute::take(&self.rows, &positions, None)?)
    }
}

//! Converts one split's batches to the types of a plan, and takes out the rejects.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, StructArray};
use arrow::compute::filter;
use arrow::datatypes::Schema;
use driftline_core::Result;
use driftline_core::source::{Decoded, ReadRequest, Split};
use driftline_values::{Misfit, convert, json_texts};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use super::{BATCH_ROWS, Batches, Container, damaged};
use crate::sift::{as_misfit, columns_to_decode, sift};

pub(super) fn decode(
    container: Arc<dyn Container>,
    split: Split,
    request: ReadRequest,
) -> Result<BoxStream<'static, Result<Decoded>>> {
    let columns: Vec<usize> = columns_to_decode(&request).map(|(index, ..)| index).collect();
    let batches = if columns.is_empty() { only_counts(split.rows) } else { container.batches(&split, &columns)? };
    let decoder =
        SplitDecoder { batches, request, whole: WholeRows { container, split, batches: None, rows: 0 }, rows: 0 };
    let step = |mut decoder: SplitDecoder| async move { Ok(decoder.next().await?.map(|decoded| (decoded, decoder))) };
    Ok(stream::try_unfold(decoder, step).boxed())
}

fn only_counts(rows: u64) -> Batches {
    let batches = (0..rows).step_by(BATCH_ROWS).map(move |start| {
        let options = RecordBatchOptions::new().with_row_count(Some((rows - start).min(BATCH_ROWS as u64) as usize));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?)
    });
    stream::iter(batches).boxed()
}

struct SplitDecoder {
    batches: Batches,
    request: ReadRequest,
    whole: WholeRows,
    /// The rows so far.
    rows: u64,
}

impl SplitDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        let Split { first_line, rows: expected, .. } = self.whole.split;
        let Some(batch) = self.batches.try_next().await? else {
            if self.rows != expected {
                return Err(damaged(format!("from row {first_line}, it has {} of {expected} rows", self.rows)));
            }
            return Ok(None);
        };
        let start = self.rows;
        self.rows += batch.num_rows() as u64;
        let (mut arrays, mut misfits, mut found) = (Vec::new(), Vec::new(), Vec::new());
        for ((_, reading, wanted), array) in columns_to_decode(&self.request).zip(batch.columns()) {
            let array = convert(array, &reading.ty, &mut found)?;
            if reading.required && array.null_count() > 0 {
                found.extend((0..array.len()).filter(|row| array.is_null(*row)).map(Misfit::null));
            }
            arrays.extend(wanted.then_some(array));
            misfits.extend(found.drain(..).map(|misfit| (reading.name.as_str(), misfit)));
        }
        let lines = Int64Array::from_iter_values((start..self.rows).map(|row| (first_line + row).cast_signed()));
        let objections = self.request.objections(&arrays, &lines, misfits.iter().map(|(_, misfit)| misfit.row))?;
        misfits.extend(objections.iter().map(as_misfit));
        let mut raw_lines = Vec::new();
        if !misfits.is_empty() {
            let mut is_reject = vec![false; batch.num_rows()];
            misfits.iter().for_each(|(_, misfit)| is_reject[misfit.row] = true);
            raw_lines = self.whole.as_json(start, is_reject).await?;
        }
        sift(arrays, lines, misfits, |row| raw_lines[row].clone()).map(Some)
    }
}

/// Every column of a split, which is read only once a reject needs its raw line.
struct WholeRows {
    container: Arc<dyn Container>,
    split: Split,
    batches: Option<Batches>,
    rows: u64,
}

impl WholeRows {
    /// The chosen rows of the batch at `start`. The others are left empty.
    async fn as_json(&mut self, start: u64, chosen: Vec<bool>) -> Result<Vec<String>> {
        let all: Vec<usize> = (0..self.container.schema().fields().len()).collect();
        let batches = match &mut self.batches {
            Some(batches) => batches,
            unopened => unopened.insert(self.container.batches(&self.split, &all)?),
        };
        while let Some(batch) = batches.try_next().await? {
            self.rows += batch.num_rows() as u64;
            if self.rows == start + chosen.len() as u64 && batch.num_rows() == chosen.len() {
                let rows: ArrayRef = filter(&StructArray::from(batch), &BooleanArray::from(chosen.clone()))?;
                let mut texts = json_texts(&rows, &mut Vec::new())?.into_iter().flatten();
                return Ok(chosen
                    .iter()
                    .map(|chosen| chosen.then(|| texts.next()).flatten().unwrap_or_default())
                    .collect());
            }
        }
        Err(damaged("its columns differ in length"))
    }
}

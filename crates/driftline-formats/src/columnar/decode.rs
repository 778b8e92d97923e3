//! Converts one split's batches to the types of a plan, and takes out the rejects.

use std::sync::Arc;

use arrow::array::{Array, Int64Array};
use driftline_core::source::{Decoded, ReadRequest, Split};
use driftline_core::{Error, ErrorCode, Result};
use driftline_values::{Misfit, convert};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use super::whole_rows::{BatchText, WholeRows};
use super::{Batches, Container, damaged, only_counts};
use crate::sift::{columns_to_decode, sift};

pub(super) fn decode(
    name: &str,
    container: &Arc<dyn Container>,
    split: Split,
    request: ReadRequest,
    is_query: bool,
) -> Result<BoxStream<'static, Result<Decoded>>> {
    let columns: Vec<usize> = columns_to_decode(&request).map(|(index, ..)| index).collect();
    let batches = if columns.is_empty() { only_counts(split.rows) } else { container.batches(&split, &columns)? };
    let whole_rows = || WholeRows::new(name, container, split);
    let for_text = request.keeps_text.then(|| Arc::new(whole_rows()));
    let decoder = SplitDecoder { batches, split, request, is_query, for_misfits: whole_rows(), for_text, rows: 0 };
    let step = |mut decoder: SplitDecoder| async move { Ok(decoder.next().await?.map(|decoded| (decoded, decoder))) };
    Ok(stream::try_unfold(decoder, step).boxed())
}

struct SplitDecoder {
    batches: Batches,
    request: ReadRequest,
    is_query: bool,
    split: Split,
    for_misfits: WholeRows,
    /// It reads on its own, since the misfits of a batch may have taken the other past the rows that it is asked for.
    for_text: Option<Arc<WholeRows>>,
    /// The rows so far.
    rows: u64,
}

impl SplitDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        let Split { first_line, rows: expected, .. } = self.split;
        let Some(batch) = self.batches.try_next().await? else {
            if self.rows != expected {
                return Err(damaged(format!("from row {first_line}, it has {} of {expected} rows", self.rows)));
            }
            return Ok(None);
        };
        let start = self.rows;
        self.rows += batch.num_rows() as u64;
        let mut arrays = Vec::new();
        let mut misfits = Vec::new();
        let mut found = Vec::new();
        for ((_, reading, wanted), array) in columns_to_decode(&self.request).zip(batch.columns()) {
            let array = convert(array, &reading.ty, &mut found)?;
            // A query counts its rejects beforehand, and only in the columns that are known to have some.
            if let Some(misfit) = found.first().filter(|_| self.is_query && !reading.may_reject) {
                return Err(Error::new(
                    ErrorCode::ValueDoesNotFit,
                    format!("in the column `{}`, {}", reading.name, misfit.reason),
                )
                .with_column(&reading.name)
                .at_line(first_line + start + misfit.row as u64)
                .with_hint("leave the column out of the query, or load the file, which keeps such rows as rejects"));
            }
            if reading.required && array.null_count() > 0 {
                found.extend((0..array.len()).filter(|row| array.is_null(*row)).map(Misfit::null));
            }
            if wanted {
                arrays.push(array);
            }
            misfits.extend(found.drain(..).map(|misfit| (reading.name.as_str(), misfit)));
        }
        let lines = Int64Array::from_iter_values((start..self.rows).map(|row| (first_line + row).cast_signed()));
        let mut rejected: Vec<u64> = misfits.iter().map(|(_, misfit)| start + misfit.row as u64).collect();
        rejected.sort_unstable();
        rejected.dedup();
        let raw_lines = self.for_misfits.as_json(&rejected).await?;
        let raw_line = |row: usize| raw_lines[rejected.partition_point(|other| *other < start + row as u64)].clone();
        let (mut decoded, kept) = sift(arrays, lines, misfits, raw_line)?;
        if let Some(whole_rows) = &self.for_text {
            decoded.text = Some(Arc::new(BatchText { whole_rows: Arc::clone(whole_rows), start, kept }));
        }
        Ok(Some(decoded))
    }
}

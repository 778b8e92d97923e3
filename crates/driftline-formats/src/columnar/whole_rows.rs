//! Every column of a split, which is read only once a reject needs its raw line.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, StructArray, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::Schema;
use async_trait::async_trait;
use driftline_core::Result;
use driftline_core::source::{RowText, Split};
use driftline_values::json_texts;
use futures::TryStreamExt;
use tokio::sync::Mutex;

use super::{Batches, Container, damaged};
use crate::sift::original_position;

/// It holds one batch at a time. Going back to an earlier one reads the split again.
pub(super) struct WholeRows {
    name: String,
    container: Arc<dyn Container>,
    split: Split,
    cursor: Mutex<Option<Cursor>>,
}

struct Cursor {
    batches: Batches,
    current: RecordBatch,
    /// Those before the current batch.
    rows_before: u64,
}

impl WholeRows {
    pub(super) fn new(name: &str, container: &Arc<dyn Container>, split: Split) -> Self {
        Self { name: name.into(), container: Arc::clone(container), split, cursor: Mutex::new(None) }
    }

    /// An object for each of `rows`, which are counted from the split's start.
    pub(super) async fn as_json(&self, mut rows: &[u64]) -> Result<Vec<String>> {
        let mut lines = Vec::with_capacity(rows.len());
        while let Some(first) = rows.first() {
            let (batch, start) = self.batch_with(*first).await?;
            let held = start..start + batch.num_rows() as u64;
            let in_batch = rows.iter().take_while(|row| held.contains(row));
            let positions = UInt64Array::from_iter_values(in_batch.map(|row| row - start));
            let chosen = take(&StructArray::from(batch), &positions, None)?;
            lines.extend(json_texts(&chosen, &mut Vec::new())?.into_iter().map(Option::unwrap_or_default));
            rows = &rows[positions.len()..];
        }
        Ok(lines)
    }

    /// The batch that has a row, and how many rows come before that batch.
    async fn batch_with(&self, row: u64) -> Result<(RecordBatch, u64)> {
        let mut slot = self.cursor.lock().await;
        let mut cursor = match slot.take() {
            Some(cursor) if cursor.rows_before <= row => cursor,
            _ => self.open()?,
        };
        while row >= cursor.rows_before + cursor.current.num_rows() as u64 {
            cursor.rows_before += cursor.current.num_rows() as u64;
            cursor.current = cursor.batches.try_next().await?.ok_or_else(|| damaged("its columns differ in length"))?;
        }
        let cursor = slot.insert(cursor);
        Ok((cursor.current.clone(), cursor.rows_before))
    }

    fn open(&self) -> Result<Cursor> {
        let all: Vec<usize> = (0..self.container.schema().fields().len()).collect();
        let batches = self.container.batches(&self.split, &all)?;
        Ok(Cursor { batches, current: RecordBatch::new_empty(Arc::new(Schema::empty())), rows_before: 0 })
    }
}

/// The text of one batch's kept rows.
pub(super) struct BatchText {
    pub whole_rows: Arc<WholeRows>,
    /// The split's rows before the batch.
    pub start: u64,
    pub kept: Option<Vec<usize>>,
}

impl fmt::Debug for BatchText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchText").field("start", &self.start).finish_non_exhaustive()
    }
}

#[async_trait]
impl RowText for BatchText {
    async fn raw_lines(&self, rows: &[usize]) -> Result<Vec<String>> {
        let in_split = |row: &usize| self.start + original_position(self.kept.as_deref(), *row) as u64;
        let rows: Vec<u64> = rows.iter().map(in_split).collect();
        self.whole_rows.as_json(&rows).await.map_err(|error| error.in_file(&self.whole_rows.name))
    }
}

//! The leaf of a plan, whose rows are pieces of work. So whatever divides rows among workers divides the work.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use driftline_core::{Error, Result};
use futures::{Stream, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::from_datafusion;

/// Beginning a piece costs about as much as reading this many bytes.
const OVERHEAD_BYTES: u64 = 8 << 10;
/// Less work than this is not worth a thread, or a Parquet file, of its own.
const LEAST_BYTES: u64 = 1 << 20;

/// Up to `most` consecutive runs of about equal size.
pub(crate) fn runs_of<T>(pieces: &[T], most: usize, bytes: impl Fn(&T) -> u64) -> Vec<Vec<&T>> {
    let weight = |piece: &T| bytes(piece) + OVERHEAD_BYTES;
    let total: u64 = pieces.iter().map(weight).sum();
    let mut runs = vec![Vec::new(); most.min((total / LEAST_BYTES) as usize).max(1)];
    let (mut before, count) = (0, runs.len() as u64);
    for piece in pieces {
        runs[((before + weight(piece) / 2) * count / total) as usize].push(piece);
        before += weight(piece);
    }
    runs
}

/// With a partition for each run.
pub(crate) fn leaf<T: Serialize>(runs: &[Vec<T>]) -> Result<Arc<dyn ExecutionPlan>> {
    let batches = runs.iter().map(|run| Ok(vec![to_rows(run)?])).collect::<Result<Vec<_>>>()?;
    Ok(MemorySourceConfig::try_new_exec(&batches, json_rows(), None).map_err(from_datafusion)?)
}

/// Each row is one value, as JSON.
pub(crate) fn json_rows() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("json", DataType::Utf8, false)]))
}

pub(crate) fn to_rows<T: Serialize>(values: &[T]) -> Result<RecordBatch> {
    let texts = values.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>().map_err(Error::failed)?;
    Ok(RecordBatch::try_new(json_rows(), vec![Arc::new(StringArray::from(texts))])?)
}

pub(crate) fn from_rows<T: DeserializeOwned>(rows: SendableRecordBatchStream) -> impl Stream<Item = Result<T>> {
    rows.map_err(from_datafusion).map_ok(|batch| stream::iter(values_in(&batch))).try_flatten()
}

pub(super) fn values_in<T: DeserializeOwned>(rows: &RecordBatch) -> Vec<Result<T>> {
    let texts = rows.column(0).as_string::<i32>().iter().flatten();
    texts.map(|text| serde_json::from_str(text).map_err(Error::failed)).collect()
}

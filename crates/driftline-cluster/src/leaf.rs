//! The leaf of a plan, whose rows are pieces of work as JSON. Ballista sends a task only the rows of its own partition.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use driftline::internal::from_datafusion;
use driftline::{Error, Result};
use futures::TryStreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// With a partition for each run.
pub(crate) fn leaf<T: Serialize>(runs: &[Vec<T>]) -> Result<Arc<dyn ExecutionPlan>> {
    let batches = runs.iter().map(|run| Ok(vec![to_rows(run)?])).collect::<Result<Vec<_>>>()?;
    Ok(MemorySourceConfig::try_new_exec(&batches, json_rows(), None).map_err(from_datafusion)?)
}

pub(crate) fn json_rows() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("json", DataType::Utf8, false)]))
}

pub(crate) fn to_rows<T: Serialize>(values: &[T]) -> Result<RecordBatch> {
    let texts = values.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>().map_err(Error::internal)?;
    Ok(RecordBatch::try_new(json_rows(), vec![Arc::new(StringArray::from(texts))])?)
}

pub(crate) async fn from_rows<T: DeserializeOwned>(mut batches: SendableRecordBatchStream) -> Result<Vec<T>> {
    let mut values = Vec::new();
    while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
        for text in batch.column(0).as_string::<i32>().iter().flatten() {
            values.push(serde_json::from_str(text).map_err(Error::internal)?);
        }
    }
    Ok(values)
}

//! A target's rejects and its loads, as tables.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::datasource::MemTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use driftline_core::Result;
use futures::{TryStreamExt, stream};

use crate::plan::{from_datafusion, to_datafusion};
use crate::request::RejectsOptions;
use crate::target::{self, PastLoad};

#[derive(Clone, Debug)]
struct Rejects {
    target: String,
    options: RejectsOptions,
    schema: SchemaRef,
}

impl PartitionStream for Rejects {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { target, options, schema } = self.clone();
        let rows = stream::once(async move { target::rejects(&target, &options).await })
            .map_ok(|(_, batches)| batches)
            .try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(schema, rows.map_err(to_datafusion)))
    }
}

pub(super) async fn rejects(target: &str, table: Option<&str>) -> Result<Arc<dyn TableProvider>> {
    let options = RejectsOptions { table: table.map(String::from), ..RejectsOptions::default() };
    let (schema, _) = target::rejects(target, &options).await?;
    let rejects = Rejects { target: target.into(), options, schema: Arc::clone(&schema) };
    Ok(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(rejects)]).map_err(from_datafusion)?))
}

pub(super) async fn history(target: &str, table: Option<&str>) -> Result<Arc<dyn TableProvider>> {
    let loads = target::history(target, table).await?;
    let texts =
        |text: fn(&PastLoad) -> Option<String>| Arc::new(loads.iter().map(text).collect::<StringArray>()) as ArrayRef;
    let numbers = |number: fn(&PastLoad) -> Option<u64>| {
        Arc::new(loads.iter().map(|load| number(load).map(u64::cast_signed)).collect::<Int64Array>()) as ArrayRef
    };
    let times = TimestampMicrosecondArray::from_iter_values(loads.iter().map(|load| load.loaded_at.timestamp_micros()));
    let batch = RecordBatch::try_from_iter([
        ("load_id", numbers(|load| load.report.load_id)),
        ("loaded_at", Arc::new(times.with_timezone("UTC"))),
        ("job", texts(|load| Some(load.job.clone()))),
        ("status", texts(|load| Some(load.report.status.to_string()))),
        ("contract_version", numbers(|load| load.report.contract_version)),
        ("files_loaded", numbers(|load| Some(load.report.files.loaded))),
        ("rows_read", numbers(|load| Some(load.report.rows.read))),
        ("rows_loaded", numbers(|load| Some(load.report.rows.loaded))),
        ("rows_rejected", numbers(|load| Some(load.report.rows.rejected))),
        ("files", texts(|load| serde_json::to_string(&load.loaded_files).ok())),
        ("drift", texts(|load| serde_json::to_string(&load.report.drift).ok())),
        ("error", texts(|load| load.report.error.clone())),
        ("error_code", texts(|load| load.report.error_code.clone())),
    ])?;
    Ok(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]]).map_err(from_datafusion)?))
}

//! The node that hands rows and rejects to a target's writers, and gives a receipt for each partition, as one row of
//! JSON. It commits nothing, so it may be run twice.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties, collect_partitioned,
};
use driftline_core::target::{Sink, Writer, Written};
use driftline_core::{Error, KeptReject, Reject, Result};
use futures::{TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::receipt::{ReadCounter, Receipt};
use super::scanner::{REJECT, rejects_of};
use super::table::TablePlan;
use super::{from_datafusion, properties, to_datafusion};
use crate::request::{Gathering, Runtime};

type Planned<T> = datafusion::error::Result<T>;

/// What marks the rows and rejects of one load.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stamp {
    pub job: String,
    pub load_id: u64,
    pub loaded_at: DateTime<Utc>,
}

/// A sink for plans that are run only for their receipt.
#[derive(Debug)]
pub struct Nowhere;

impl Sink for Nowhere {
    fn writer(&self) -> Box<dyn Writer> {
        Box::new(Self)
    }

    fn descriptor(&self) -> Option<String> {
        Some(String::new())
    }
}

#[async_trait]
impl Writer for Nowhere {
    async fn write(&mut self, _: &RecordBatch) -> Result<()> {
        Ok(())
    }

    async fn reject(&mut self, _: &[KeptReject]) -> Result<()> {
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<Written> {
        Ok(Written::default())
    }
}

/// Runs `input` into `sink`. If the input's last column marks rejects, the two before it are their file and line, and
/// the rest are the sink's.
pub(crate) async fn write(
    runtime: &Runtime,
    input: Arc<dyn ExecutionPlan>,
    sink: Arc<dyn Sink>,
    stamp: &Stamp,
    context: Arc<TaskContext>,
) -> Result<Receipt> {
    let plan: Arc<dyn ExecutionPlan> = Arc::new(WriteExec::new(input, Arc::clone(&sink), stamp.clone()));
    let mut whole = Receipt::default();
    if let Some(mut batches) = runtime.run_on_cluster(&plan, Gathering::ByPartition) {
        while let Some(batch) = batches.try_next().await? {
            let receipt = receipt_in(&batch)?;
            sink.adopt(&receipt.written).await?;
            whole.append(receipt);
        }
    } else {
        for batch in collect_partitioned(plan, context).await.map_err(from_datafusion)?.iter().flatten() {
            whole.append(receipt_in(batch)?);
        }
    }
    Ok(whole)
}

/// The same for a scan of `table`, whose sources then learn what executors have counted.
pub(crate) async fn write_table(
    runtime: &Runtime,
    table: &TablePlan,
    input: Arc<dyn ExecutionPlan>,
    sink: Arc<dyn Sink>,
    stamp: &Stamp,
) -> Result<Receipt> {
    let receipt = write(runtime, input, sink, stamp, Arc::default()).await?;
    for judged in table.sources.iter() {
        if let Some(counters) = receipt.counters.get(judged.name()) {
            judged.source.merge_counters(&counters.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
    }
    Ok(receipt)
}

fn receipt_in(batch: &RecordBatch) -> Result<Receipt> {
    let mut whole = Receipt::default();
    for json in batch.column(0).as_string::<i32>().iter().flatten() {
        whole.append(serde_json::from_str(json).map_err(Error::internal)?);
    }
    Ok(whole)
}

#[derive(Clone, Debug)]
pub struct WriteExec {
    pub input: Arc<dyn ExecutionPlan>,
    pub sink: Arc<dyn Sink>,
    pub stamp: Stamp,
    properties: Arc<PlanProperties>,
}

impl WriteExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, sink: Arc<dyn Sink>, stamp: Stamp) -> Self {
        let schema = Arc::new(Schema::new(vec![Field::new("json", DataType::Utf8, false)]));
        Self { properties: properties(schema, input.output_partitioning().partition_count()), input, sink, stamp }
    }

    async fn run(self, mut batches: SendableRecordBatchStream, counter: Arc<ReadCounter>) -> Result<RecordBatch> {
        let fields = batches.schema().fields().clone();
        let has_rejects = fields.last().is_some_and(|field| field.name() == REJECT);
        let own: Vec<usize> = (0..fields.len() - if has_rejects { 3 } else { 0 }).collect();
        let mut writer = self.sink.writer();
        let mut receipt = Receipt::default();
        while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
            // A batch is all rows or all rejects.
            if has_rejects && batch.column(own.len() + 2).null_count() < batch.num_rows() {
                let rejects = self.kept_rejects(&batch, own.len())?;
                writer.reject(&rejects).await?;
                receipt.count_rejects(&rejects);
            } else {
                writer.write(&batch.project(&own)?).await?;
                receipt.rows_written += batch.num_rows() as u64;
            }
        }
        receipt.written = writer.finish().await?;
        receipt.append(counter.take());
        let json = serde_json::to_string(&receipt).map_err(Error::internal)?;
        Ok(RecordBatch::try_new(self.schema(), vec![Arc::new(StringArray::from(vec![json]))])?)
    }

    /// The rejects of a batch, which all come from one file.
    fn kept_rejects(&self, batch: &RecordBatch, first_column: usize) -> Result<Vec<KeptReject>> {
        let [files, lines, marks] = [0, 1, 2].map(|offset| batch.column(first_column + offset));
        let file = cast(&files.slice(0, 1), &DataType::Utf8)?;
        let keep = |Reject { row_number, raw_line, column_name, code, reason }| KeptReject {
            job: self.stamp.job.clone(),
            load_id: self.stamp.load_id,
            loaded_at: self.stamp.loaded_at,
            source_file: file.as_string::<i32>().value(0).into(),
            row_number,
            raw_line,
            column_name,
            reason,
            reason_code: code,
        };
        Ok(rejects_of(lines.as_primitive::<Int64Type>(), marks.as_struct())?.into_iter().map(keep).collect())
    }
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "WriteExec: load={}", self.stamp.load_id)
    }
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "WriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Planned<TreeNodeRecursion>,
    ) -> Planned<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Planned<Arc<dyn ExecutionPlan>> {
        let input = children.pop().unwrap_or_else(|| Arc::clone(&self.input));
        Ok(Arc::new(Self::new(input, Arc::clone(&self.sink), self.stamp.clone())))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Planned<SendableRecordBatchStream> {
        let counter = Arc::new(ReadCounter::default());
        let config = context.session_config().clone().with_extension(Arc::clone(&counter));
        let context = TaskContext::default().with_session_config(config).with_runtime(context.runtime_env());
        let receipt = self.clone().run(self.input.execute(partition, Arc::new(context))?, counter);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(receipt.map_err(to_datafusion)))))
    }
}

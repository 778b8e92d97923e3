//! The node that hands rows and rejects to a target's writers, and gives a receipt for each
//! partition. It commits nothing, so it may be run twice.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use async_trait::async_trait;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, collect_partitioned};
use driftline_core::target::{Sink, Writer, Written};
use driftline_core::{Error, KeptReject, Result};
use futures::{TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::leaf::{from_rows, json_rows, to_rows, values_in};
use super::scan::{REJECT, ScanExec, Scanner, rejects_of};
use super::{Stamp, from_datafusion, properties, single_input_node, to_datafusion};
use crate::Engine;
use crate::remote::{Account, Gathering};

/// What a plan wrote.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub written: Written,
    /// Not counting rejects.
    pub rows: u64,
    /// By source file.
    pub rejects: BTreeMap<String, Rejected>,
    /// What executors have counted.
    accounts: Vec<Account>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rejected {
    pub count: u64,
    first_line: u64,
    first_column: Option<String>,
    first_reason: String,
}

impl Rejected {
    pub(crate) fn first_column(&self) -> String {
        self.first_column.as_ref().map_or(String::new(), |column| format!(", the first in the column `{column}`"))
    }

    pub(crate) fn first(&self) -> String {
        let column = self.first_column.as_ref().map_or(String::new(), |column| format!(", column `{column}`"));
        format!("the first is on line {}{column}: {}", self.first_line, self.first_reason)
    }
}

impl Receipt {
    /// Takes in the receipt for later rows.
    pub(crate) fn append(&mut self, later: Self) {
        self.written.data.extend(later.written.data);
        self.written.rejects.extend(later.written.rejects);
        self.rows += later.rows;
        self.accounts.extend(later.accounts);
        later.rejects.into_iter().for_each(|(file, rejected)| self.count(file, rejected));
    }

    fn count(&mut self, file: String, rejected: Rejected) {
        self.rejects.entry(file).and_modify(|known| known.count += rejected.count).or_insert(rejected);
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.rejects.values().map(|rejected| rejected.count).sum()
    }
}

/// A sink for plans that are run only for their receipt.
#[derive(Debug)]
pub(crate) struct Nowhere;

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

/// Runs `input` into `sink`. If the input's last column marks rejects,
/// the two before it are their file and line, and the rest are the sink's.
pub(crate) async fn write(
    engine: &Engine,
    input: Arc<dyn ExecutionPlan>,
    sink: Arc<dyn Sink>,
    stamp: &Stamp,
    context: Arc<TaskContext>,
) -> Result<Receipt> {
    let plan = WriteExec::node(input, Arc::clone(&sink), stamp.clone(), to_datafusion);
    let mut whole = Receipt::default();
    if let Some(rows) = engine.run_on_cluster(&plan, Gathering::ByPartition) {
        let mut receipts = pin!(from_rows::<Receipt>(rows));
        while let Some(receipt) = receipts.try_next().await? {
            sink.adopt(&receipt.written).await?;
            whole.append(receipt);
        }
        scanner_of(&plan).map(|scanner| scanner.sources.settle(&whole.accounts)).transpose()?;
        return Ok(whole);
    }
    let partitions = collect_partitioned(plan, context).await.map_err(from_datafusion)?;
    for receipt in partitions.iter().flatten().flat_map(values_in) {
        whole.append(receipt?);
    }
    Ok(whole)
}

/// That of the scan which a chain of nodes begins with.
fn scanner_of(plan: &Arc<dyn ExecutionPlan>) -> Option<&Scanner> {
    match plan.downcast_ref::<ScanExec>() {
        Some(scan) => Some(&scan.scanner),
        None => scanner_of(plan.children().first()?),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct WriteExec {
    input: Arc<dyn ExecutionPlan>,
    pub sink: Arc<dyn Sink>,
    pub stamp: Stamp,
    fail: fn(Error) -> DataFusionError,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "WriteExec: load={}", self.stamp.load_id)
    }
}

impl ExecutionPlan for WriteExec {
    single_input_node!("WriteExec");

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        let receipt = self.clone().run(self.input.execute(partition, context)?);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(receipt.map_err(self.fail)))))
    }
}

impl WriteExec {
    pub(crate) fn node(
        input: Arc<dyn ExecutionPlan>,
        sink: Arc<dyn Sink>,
        stamp: Stamp,
        fail: fn(Error) -> DataFusionError,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { properties: properties(json_rows(), &input), input, sink, stamp, fail })
    }

    async fn run(self, mut batches: SendableRecordBatchStream) -> Result<RecordBatch> {
        let fields = batches.schema().fields().clone();
        let has_rejects = fields.last().is_some_and(|field| field.name() == REJECT);
        let own: Vec<usize> = (0..fields.len() - if has_rejects { 3 } else { 0 }).collect();
        let mut writer = self.sink.writer();
        let mut receipt = Receipt::default();
        while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
            // A batch is all rows or all rejects.
            if has_rejects && batch.column(own.len() + 2).null_count() < batch.num_rows() {
                writer.reject(&self.kept_rejects(&batch, own.len(), &mut receipt)?).await?;
            } else {
                receipt.rows += batch.num_rows() as u64;
                writer.write(&batch.project(&own)?).await?;
            }
        }
        receipt.written = writer.finish().await?;
        receipt
            .accounts
            .extend(scanner_of(&self.input).into_iter().flat_map(|scanner| scanner.sources.take_accounts()));
        to_rows(&[receipt])
    }

    /// The rejects of a batch, which all come from one file.
    fn kept_rejects(&self, batch: &RecordBatch, first_column: usize, receipt: &mut Receipt) -> Result<Vec<KeptReject>> {
        let file =
            cast(&batch.column(first_column).slice(0, 1), &DataType::Utf8)?.as_string::<i32>().value(0).to_owned();
        let rejects = rejects_of(
            batch.column(first_column + 1).as_primitive::<Int64Type>(),
            batch.column(first_column + 2).as_struct(),
        );
        let Stamp { job, load_id, loaded_at } = &self.stamp;
        let kept: Vec<KeptReject> = rejects
            .map(|reject| KeptReject {
                job: job.clone(),
                load_id: *load_id,
                loaded_at: *loaded_at,
                source_file: file.clone(),
                row_number: reject.row_number,
                raw_line: reject.raw_line,
                column_name: reject.column_name,
                reason: reject.reason,
            })
            .collect();
        if let Some(KeptReject { row_number, column_name, reason, .. }) = kept.first().cloned() {
            receipt.count(
                file,
                Rejected {
                    count: kept.len() as u64,
                    first_line: row_number,
                    first_column: column_name,
                    first_reason: reason,
                },
            );
        }
        Ok(kept)
    }
}

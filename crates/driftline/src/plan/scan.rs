//! The node that reads a table's splits, and holds their rows to its rules.
//!
//! A reject keeps its row as it was written, which only the decoder can give. So the contract's expressions belong to this
//! node, as a pushed-down filter does to DataFusion's own scans. Rejects leave in batches of their own.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use driftline_core::source::Split;
use futures::{StreamExt, TryStreamExt, stream};

use super::batches::Output;
use super::receipt::ReadCounter;
use super::scanner::Scanner;
use super::table::TablePlan;
use super::{properties, to_datafusion};
use crate::request::{Phase, Runtime};

/// Beginning a piece of work costs about as much as reading this many bytes.
const OVERHEAD_BYTES: u64 = 8 << 10;
/// Less work than this is not worth a thread, or a Parquet file, of its own.
const LEAST_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Its position among the table's sources.
    pub source: usize,
    pub split: Split,
}

pub(super) fn all_tasks(table: &TablePlan) -> impl Iterator<Item = Task> {
    let sources = table.sources.iter().enumerate();
    sources.flat_map(|(source, judged)| judged.splits.iter().map(move |&split| Task { source, split }))
}

/// Up to `most` consecutive runs of about equal size.
pub fn runs_of<T: Clone>(pieces: &[T], most: usize, bytes: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let weight = |piece: &T| bytes(piece) + OVERHEAD_BYTES;
    let total: u64 = pieces.iter().map(weight).sum();
    let count = most.min((total / LEAST_BYTES) as usize).max(1);
    let mut runs = vec![Vec::new(); count];
    let mut before = 0;
    for piece in pieces {
        runs[((before + weight(piece) / 2) * count as u64 / total) as usize].push(piece.clone());
        before += weight(piece);
    }
    runs
}

/// Scans `tasks` in runs of about equal size, each in the order of its rows. Without `most_runs`, the runtime chooses.
pub(super) fn scan(
    runtime: &Runtime,
    table: &TablePlan,
    outputs: Vec<Output>,
    tasks: &[Task],
    most_runs: Option<usize>,
) -> Arc<dyn ExecutionPlan> {
    let bytes = tasks.iter().map(|task| task.split.bytes).sum();
    runtime.monitor.begin(Phase::Reading, bytes);
    let runs = runs_of(tasks, runtime.partitions(bytes, most_runs), |task| task.split.bytes);
    Arc::new(ScanExec::new(table.clone(), outputs, runs, Arc::clone(&runtime.monitor.done)))
}

#[derive(Debug)]
pub struct ScanExec {
    scanner: Arc<Scanner>,
    /// One for each partition.
    pub runs: Vec<Vec<Task>>,
    properties: Arc<PlanProperties>,
}

impl ScanExec {
    /// It adds the size of each split that it has begun to `done`.
    pub fn new(table: TablePlan, outputs: Vec<Output>, runs: Vec<Vec<Task>>, done: Arc<AtomicU64>) -> Self {
        let scanner = Arc::new(Scanner::new(table, outputs, done));
        Self { properties: properties(Arc::clone(&scanner.layout.schema), runs.len()), scanner, runs }
    }

    pub fn table(&self) -> &TablePlan {
        &self.scanner.table
    }

    pub fn outputs(&self) -> &[Output] {
        &self.scanner.layout.outputs
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ScanExec: columns={}, partitions={}", self.outputs().len(), self.runs.len())?;
        let rules = &self.table().rules;
        for derived in &rules.derived {
            write!(f, ", derive=[{} as {}]", derived.sql, derived.column.name)?;
        }
        rules.checks.iter().try_for_each(|check| write!(f, ", check=[{}]", check.sql))
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        for expression in self.table().rules.expressions() {
            if visit(expression)? == TreeNodeRecursion::Stop {
                return Ok(TreeNodeRecursion::Stop);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let counter: Arc<ReadCounter> = context.session_config().get_extension().unwrap_or_default();
        let scanner = Arc::clone(&self.scanner);
        let tasks = stream::iter(self.runs[partition].clone());
        let pieces = tasks.then(move |task| Arc::clone(&scanner).read(task.source, task.split, Arc::clone(&counter)));
        let batches = Arc::clone(&self.scanner.layout).batches(pieces.try_flatten().boxed());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_datafusion))))
    }
}

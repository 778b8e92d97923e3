//! The node that stands for one of the engine's on a cluster. It holds no credentials, and opens nothing until it is run.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result as Planned;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use driftline::internal::{Nowhere, ScanExec, Stamp, WriteExec, from_datafusion, properties};
use driftline::{Error, ErrorCode, Result};
use driftline_core::ipc::Ipc;
use driftline_core::target::Sink;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use crate::errors::to_text;
use crate::leaf::{from_rows, json_rows, leaf, to_rows};
use crate::profile::FileToProfile;
use crate::scan::SentScan;
use crate::settings::SentSettings;

/// What is sent is no stored format, so all processes must be of one version.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    Profile(SentSettings),
    Scan { scan: Box<SentScan>, schema: Ipc },
    Write { sink: String, stamp: Stamp },
}

#[derive(Debug)]
pub(crate) struct RemoteExec {
    work: Arc<Work>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

/// The plan with these in place of the engine's nodes. One that cannot run elsewhere stays, and cannot be encoded.
pub(crate) fn for_executors(plan: &Arc<dyn ExecutionPlan>) -> Planned<Arc<dyn ExecutionPlan>> {
    let replace = |node: Arc<dyn ExecutionPlan>| {
        Ok(RemoteExec::in_place_of(&node).map_or(Transformed::no(node), Transformed::yes))
    };
    Ok(Arc::clone(plan).transform_up(replace)?.data)
}

impl RemoteExec {
    pub(crate) fn node(work: impl Into<Arc<Work>>, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let work = work.into();
        let schema = if let Work::Scan { schema, .. } = &*work { schema.schema() } else { json_rows() };
        Arc::new(Self { properties: properties(schema, input.output_partitioning().partition_count()), work, input })
    }

    fn in_place_of(node: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
        if let Some(WriteExec { input, sink, stamp, .. }) = node.downcast_ref() {
            return Some(Self::node(Work::Write { sink: sink.descriptor()?, stamp: stamp.clone() }, Arc::clone(input)));
        }
        let (scan, sources) = SentScan::of(node.downcast_ref::<ScanExec>()?)?;
        Some(Self::node(
            Work::Scan { scan: Box::new(scan), schema: Ipc::of_schema(node.schema()) },
            leaf(&sources).ok()?,
        ))
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        Ok([VERSION.as_bytes(), b" ", &serde_json::to_vec(&self.work).map_err(Error::internal)?].concat())
    }

    pub(crate) fn decode(bytes: &[u8], input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let json = bytes.strip_prefix(format!("{VERSION} ").as_bytes()).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidOption,
                format!("the cluster runs Driftline {VERSION}, and this is another version"),
            )
            .with_hint("run one version everywhere")
        })?;
        Ok(Self::node(serde_json::from_slice::<Work>(json).map_err(Error::internal)?, input))
    }
}

async fn run(
    work: Arc<Work>,
    input: Arc<dyn ExecutionPlan>,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let pieces = || input.execute(partition, Arc::clone(&context)).map_err(from_datafusion);
    let batches = match &*work {
        Work::Profile(settings) => {
            let mut answers = Vec::new();
            for file in from_rows::<FileToProfile>(pieces()?).await? {
                // Settings of its own let go of each file's spool.
                answers.push(Ok(to_rows(&[file.run(&*settings.arrive()?).await?])?));
            }
            return Ok(stream::iter(answers).boxed());
        }
        Work::Scan { scan, .. } => scan.arrive(from_rows(pieces()?).await?)?.execute(0, context),
        Work::Write { sink, stamp } => {
            let sink: Arc<dyn Sink> = if sink.is_empty() { Arc::new(Nowhere) } else { driftline_lake::sink_on(sink)? };
            WriteExec::new(input, sink, stamp.clone()).execute(partition, context)
        }
    };
    Ok(batches.map_err(from_datafusion)?.map_err(from_datafusion).boxed())
}

impl DisplayAs for RemoteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for RemoteExec {
    fn name(&self) -> &str {
        match &*self.work {
            Work::Profile(_) => "ProfileExec",
            Work::Scan { .. } => "ScanExec",
            Work::Write { .. } => "WriteExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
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
        Ok(Self::node(Arc::clone(&self.work), children.pop().unwrap_or_else(|| Arc::clone(&self.input))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Planned<SendableRecordBatchStream> {
        let batches = stream::once(run(Arc::clone(&self.work), Arc::clone(&self.input), partition, context));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten().map_err(to_text))))
    }
}

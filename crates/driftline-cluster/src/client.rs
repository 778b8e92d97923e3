//! The coordinator's side: which plans are sent, and how their results are put together.

use std::sync::Arc;

use ballista_core::extension::SessionConfigHelperExt;
use datafusion::common::JoinType;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;
use driftline::arrow::array::RecordBatch;
use driftline::remote::{Cluster, Gathering};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::Sender;

use crate::Address;
use crate::codec::Codec;
use crate::job::{self, Plan, fetch};

/// How often a job is run, if its results are lost with their executor before they are fetched.
const MOST_RUNS: usize = 3;

/// The cluster of the scheduler at this address.
#[derive(Debug)]
pub struct Ballista(pub Address);

impl Cluster for Ballista {
    fn restrict(&self, mut config: SessionConfig) -> SessionConfig {
        // A join whose one side is sent to every task could not tell which of its rows no task has matched.
        config = config.ballista_restricted_configuration();
        let optimizer = &mut config.options_mut().optimizer;
        (optimizer.hash_join_single_partition_threshold, optimizer.hash_join_single_partition_threshold_rows) = (0, 0);
        config
    }

    fn run(&self, plan: &Arc<dyn ExecutionPlan>, gathering: Gathering) -> Option<SendableRecordBatchStream> {
        if plan.exists(|node| Ok(needs_one_process(node))).unwrap_or(true) {
            return None;
        }
        let (mut encoded, scheduler, schema) = (Vec::new(), self.0.clone(), plan.schema());
        PhysicalPlanNode::try_from_physical_plan(Arc::clone(plan), &Codec::default())
            .ok()?
            .try_encode(&mut encoded)
            .ok()?;
        let plan = Plan { encoded, hash_partitions: hash_partitions(plan) };
        let mut rows = RecordBatchReceiverStream::builder(Arc::clone(&schema), 2);
        let sender = rows.tx();
        let start = async move {
            rows.spawn(async move { gather(&scheduler, &plan, gathering, &sender).await });
            rows.build()
        };
        Some(Box::pin(RecordBatchStreamAdapter::new(schema, stream::once(start).flatten())))
    }
}

fn hash_partitions(node: &Arc<dyn ExecutionPlan>) -> usize {
    let own = if let Partitioning::Hash(_, count) = node.output_partitioning() { *count } else { 1 };
    node.children().into_iter().map(hash_partitions).fold(own, usize::max)
}

/// Whether its partitions must tell one another which rows of its left side they have matched.
fn needs_one_process(node: &Arc<dyn ExecutionPlan>) -> bool {
    // That of `NOT IN`, which one null anywhere decides.
    if node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware) {
        return true;
    }
    let hash_join =
        node.downcast_ref::<HashJoinExec>().filter(|join| *join.partition_mode() != PartitionMode::Partitioned);
    let kind =
        hash_join.map(HashJoinExec::join_type).or_else(|| Some(node.downcast_ref::<NestedLoopJoinExec>()?.join_type()));
    kind.is_some_and(|kind| {
        node.output_partitioning().partition_count() > 1
            && !matches!(kind, JoinType::Inner | JoinType::Right | JoinType::RightSemi | JoinType::RightAnti)
    })
}

async fn gather(
    scheduler: &Address,
    plan: &Plan,
    gathering: Gathering,
    rows: &Sender<Result<RecordBatch>>,
) -> Result<()> {
    let (mut runs, mut next, mut has_sent) = (0, 0, false);
    'run: loop {
        runs += 1;
        for (partition, location) in job::run(scheduler, plan).await?.split_off(&next) {
            let fetched = async {
                let mut batches = fetch(&location).await?;
                if gathering == Gathering::ByPartition {
                    return batches.try_collect().await;
                }
                while let Some(batch) = batches.try_next().await? {
                    has_sent |= rows.send(Ok(batch)).await.is_ok();
                }
                Ok(Vec::new())
            };
            match fetched.await {
                Ok(whole) => {
                    for batch in whole {
                        let _ = rows.send(Ok(batch)).await;
                    }
                }
                Err(_) if !has_sent && runs < MOST_RUNS => continue 'run,
                Err(error) => return Err(error),
            }
            if gathering == Gathering::ByPartition {
                next = partition + 1;
            }
        }
        return Ok(());
    }
}

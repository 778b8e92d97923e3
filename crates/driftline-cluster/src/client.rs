//! The coordinator's side: which plans are sent, and how their results are put together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use ballista_core::extension::SessionConfigHelperExt;
use datafusion::common::JoinType;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;
use driftline::arrow::array::RecordBatch;
use driftline::internal::{Cluster, FileAddress, Gathering, OpenSettings, RemoteProfile, ScanExec, runs_of};
use driftline::{Error, ReadOptions};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::Sender;

use crate::Address;
use crate::codec::Codec;
use crate::job::{self, Plan, fetch};
use crate::leaf::{from_rows, leaf};
use crate::node::{RemoteExec, Work, for_executors};
use crate::profile::FileToProfile;
use crate::settings::SentSettings;
use crate::tls::Tls;

/// How often a job is run, if its results are lost with their executor before they are fetched.
const MOST_RUNS: usize = 3;
/// A task that is lost costs about this much reading again.
const BYTES_PER_TASK: u64 = 256 << 20;
const MOST_TASKS: u64 = 4096;

/// The cluster of the scheduler at this address.
#[derive(Debug)]
pub struct Ballista {
    scheduler: Address,
    tls: Option<Tls>,
    ran_locally: AtomicBool,
}

#[async_trait]
impl Cluster for Ballista {
    fn restrict(&self, mut config: SessionConfig) -> SessionConfig {
        // A join whose one side is sent to every task could not tell which of its rows no task has matched.
        config = config.ballista_restricted_configuration();
        let optimizer = &mut config.options_mut().optimizer;
        optimizer.repartition_joins = true;
        optimizer.hash_join_single_partition_threshold = 0;
        optimizer.hash_join_single_partition_threshold_rows = 0;
        config
    }

    async fn profile(
        &self,
        files: Vec<(FileAddress, ReadOptions)>,
        settings: &Arc<OpenSettings>,
        least_tasks: usize,
    ) -> Result<Vec<Result<RemoteProfile, Error>>, Error> {
        let Some(sent) = SentSettings::of(settings).filter(|_| !files.is_empty()) else { return Ok(Vec::new()) };
        let files: Vec<_> = files.into_iter().map(|(file, options)| FileToProfile { file, options }).collect();
        let tasks = least_tasks.max(self.least_tasks(files.iter().map(|it| it.file.size).sum()));
        let plan = RemoteExec::node(Work::Profile(sent), leaf(&runs_of(&files, tasks, |it| it.file.size))?);
        let Some(answers) = self.run(&plan, Gathering::ByPartition) else { return Ok(Vec::new()) };
        let answers = from_rows(answers).await?;
        if answers.len() != files.len() {
            return Err(Error::internal(format!("the cluster profiled {} of {} files", answers.len(), files.len())));
        }
        Ok(files.into_iter().zip(answers).map(|(file, answer)| file.take_answer(answer, settings)).collect())
    }

    fn least_tasks(&self, bytes: u64) -> usize {
        (bytes / BYTES_PER_TASK).min(MOST_TASKS) as usize
    }

    fn run(&self, plan: &Arc<dyn ExecutionPlan>, gathering: Gathering) -> Option<SendableRecordBatchStream> {
        let plan = for_executors(plan).ok()?;
        let is_work = |node: &Arc<dyn ExecutionPlan>| {
            Ok(node.is::<DataSourceExec>() || node.is::<ScanExec>() || node.is::<RemoteExec>())
        };
        if !plan.exists(is_work).unwrap_or(true) {
            return None;
        }
        let rows = self.submit(&plan, gathering);
        self.ran_locally.fetch_or(rows.is_none(), Ordering::Relaxed);
        rows
    }

    fn ran_locally(&self) -> bool {
        self.ran_locally.load(Ordering::Relaxed)
    }
}

impl Ballista {
    pub fn new(scheduler: Address, tls: Option<Tls>) -> Self {
        Self { scheduler, tls, ran_locally: AtomicBool::new(false) }
    }

    /// `None` if the plan cannot run there.
    fn submit(&self, plan: &Arc<dyn ExecutionPlan>, gathering: Gathering) -> Option<SendableRecordBatchStream> {
        if plan.exists(|node| Ok(needs_one_process(node))).unwrap_or(true) {
            return None;
        }
        let mut encoded = Vec::new();
        let scheduler = self.scheduler.clone();
        let tls = self.tls.clone();
        let schema = plan.schema();
        PhysicalPlanNode::try_from_physical_plan(Arc::clone(plan), &Codec::default())
            .ok()?
            .try_encode(&mut encoded)
            .ok()?;
        let plan = Plan { encoded, hash_partitions: hash_partitions(plan) };
        let mut rows = RecordBatchReceiverStream::builder(Arc::clone(&schema), 2);
        let sender = rows.tx();
        let start = async move {
            rows.spawn(async move { gather(&scheduler, tls.as_ref(), &plan, gathering, &sender).await });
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
    tls: Option<&Tls>,
    plan: &Plan,
    gathering: Gathering,
    rows: &Sender<Result<RecordBatch>>,
) -> Result<()> {
    let mut runs = 0;
    let mut next = 0;
    let mut has_sent = false;
    'run: loop {
        runs += 1;
        for (partition, location) in job::run(scheduler, tls, plan).await?.split_off(&next) {
            let fetched = async {
                let mut batches = fetch(&location, tls).await?;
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

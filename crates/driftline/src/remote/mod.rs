//! What lets the same plans run in other processes. `driftline-cluster` carries them there; nothing here is a supported
//! API.
//!
//! A node is sent as its *terms*: what another process needs to make it again, with no credentials. A plan that has a
//! node without terms runs here.

mod codec;
mod errand;
mod source;
mod stores;
mod terms;

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use driftline_core::Result;
pub use driftline_sql::portable::{aggregate_function as decode_aggregate, is_local, is_local_aggregate};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

pub(crate) use self::codec::error_in;
pub use self::codec::{decode_function, decode_node, encode_function, encode_node};
pub(crate) use self::errand::survey;
pub(crate) use self::source::{Account, Carried, Origin, Sources};
pub use self::stores::Stores;
pub(crate) use self::stores::store_url;
pub(crate) use self::terms::{Recipe, ScanTerms, Terms};
use crate::Engine;
use crate::plan::from_datafusion;

/// A task that is lost costs about this much reading again.
const BYTES_PER_TASK: u64 = 256 << 20;
const MOST_TASKS: u64 = 4096;

/// Runs physical plans elsewhere.
pub trait Cluster: Debug + Send + Sync {
    /// Turns off what its executors cannot do.
    fn restrict(&self, config: SessionConfig) -> SessionConfig;

    /// The rows of all partitions, in their order. `None` if the plan cannot run there.
    fn run(&self, plan: &Arc<dyn ExecutionPlan>, gathering: Gathering) -> Option<SendableRecordBatchStream>;
}

/// How a result may be put together if an executor is lost while it is fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gathering {
    /// It may be large, and must all come from one run.
    Streamed,
    /// Each partition is small and stands alone, so it may come from any run.
    ByPartition,
}

#[derive(Debug)]
pub(crate) struct Remote {
    pub cluster: Box<dyn Cluster>,
    has_stayed: AtomicBool,
}

impl Engine {
    #[doc(hidden)]
    #[must_use]
    pub fn on_cluster(self, cluster: impl Cluster + 'static) -> Self {
        Self {
            remote: Some(Arc::new(Remote { cluster: Box::new(cluster), has_stayed: AtomicBool::new(false) })),
            ..self
        }
    }

    /// Whether it has a cluster, and yet has read data itself.
    #[doc(hidden)]
    pub fn has_stayed_here(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.has_stayed.load(Ordering::Relaxed))
    }

    /// Turns off what its cluster cannot do, if it has one.
    pub(crate) fn restrict(&self, config: SessionConfig) -> SessionConfig {
        self.remote.iter().fold(config, |config, remote| remote.cluster.restrict(config))
    }

    pub(crate) fn stream_from_cluster(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
    ) -> Option<BoxStream<'static, Result<RecordBatch>>> {
        Some(self.run_on_cluster(plan, Gathering::Streamed)?.map_err(from_datafusion).boxed())
    }

    pub(crate) fn run_on_cluster(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        gathering: Gathering,
    ) -> Option<SendableRecordBatchStream> {
        let is_work = |node: &Arc<dyn ExecutionPlan>| Ok(node.is::<DataSourceExec>() || encode_node(node).is_some());
        let remote = self.remote.as_ref().filter(|_| plan.exists(is_work).unwrap_or(true))?;
        let rows = remote.cluster.run(plan, gathering);
        remote.has_stayed.fetch_or(rows.is_none(), Ordering::Relaxed);
        rows
    }

    /// How many parts to divide so much reading into, where this process would take `wanted`, or one for each thread.
    pub(crate) fn partitions(&self, bytes: u64, wanted: Option<usize>) -> usize {
        let by_size = (bytes / BYTES_PER_TASK).min(MOST_TASKS) as usize;
        let here = wanted.unwrap_or_else(|| self.threads());
        if self.remote.is_some() && wanted != Some(1) { here.max(by_size) } else { here }
    }
}

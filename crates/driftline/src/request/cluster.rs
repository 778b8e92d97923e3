//! The way to other processes, which `driftline-cluster` provides.
#![allow(missing_docs)]

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use driftline_contract::Contract;
use driftline_core::sections::SectionRule;
use driftline_core::source::Source;
use driftline_core::{ReadOptions, Result};
use driftline_formats::Context;
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    /// Turns off what its executors cannot do.
    fn restrict(&self, config: SessionConfig) -> SessionConfig;

    /// Profiles these files, and answers for each in turn. It gives nothing if it cannot.
    async fn profile(
        &self,
        files: Vec<(FileAddress, ReadOptions)>,
        settings: &Arc<OpenSettings>,
        least_tasks: usize,
    ) -> Result<Vec<Result<RemoteProfile>>>;

    /// How many tasks so much reading needs at the least.
    fn least_tasks(&self, bytes: u64) -> usize;

    /// The rows of all partitions, in their order. `None` if the plan is to run here.
    fn run(&self, plan: &Arc<dyn ExecutionPlan>, gathering: Gathering) -> Option<SendableRecordBatchStream>;

    /// Whether it has left to this process a plan that reads data.
    fn ran_locally(&self) -> bool;
}

/// How a result may be put together if an executor is lost while it is fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gathering {
    /// It may be large, and must all come from one run.
    Streamed,
    /// Each partition is small and stands alone, so it may come from any run.
    ByPartition,
}

/// How all the files of one operation are opened, in any process.
#[derive(Clone, Debug)]
pub struct OpenSettings {
    pub contract: Option<Arc<Contract>>,
    pub sections: Vec<SectionRule>,
    pub context: Context,
    pub uses_cache: bool,
    /// The ledger knows a file by the hash of its content.
    pub needs_hash: bool,
}

/// One version of a file in a store, with no credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileAddress {
    pub root: String,
    pub path: String,
    pub shown: String,
    pub canonical: String,
    pub size: u64,
    pub version: String,
}

/// What another process has found in a file.
#[derive(Debug)]
pub struct RemoteProfile {
    pub hash: Option<String>,
    /// `None` if the file declares its types, which are quicker to find than to send.
    pub sources: Option<Vec<Arc<dyn Source>>>,
}

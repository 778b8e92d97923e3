//! The threads and memory that an operation shares out, and the way to stop it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use driftline_core::target::{Compression, WriteOptions};
use driftline_core::{Error, ErrorCode, Result, Warning};
use driftline_sql::{Fault, Limits};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio_util::sync::CancellationToken;

use super::{Cluster, Gathering, Given, Monitor, Settings, Unfinished};

/// Larger row groups than these gain little, and leave more to sync once the last row is read.
const PER_COLUMN: usize = 1 << 20;
const MOST_PER_WRITER: usize = 64 << 20;
const LEAST_PER_WRITER: usize = 2 << 20;
/// What a partition of a load holds besides its writer: a split, its index and a batch.
const PER_READER: usize = 6 << 20;
/// For work that can spill, where no limit is set. It is more on a machine with many threads.
const DEFAULT_MEMORY: usize = 192 << 20;
const DEFAULT_MEMORY_PER_THREAD: usize = 32 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Runtime {
    pub settings: Settings,
    pub monitor: Arc<Monitor>,
    pub cluster: Option<Arc<dyn Cluster>>,
    pub given: Arc<Given>,
    cancellation: CancellationToken,
}

impl Runtime {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// For an operation that begins now, and which no earlier cancellation concerns.
    pub(crate) fn begin(&self) -> Self {
        Self { cancellation: self.monitor.cancellation(), ..self.clone() }
    }

    /// Drops `work` as soon as the operation is cancelled.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Err(Error::new(ErrorCode::Cancelled, "interrupted: nothing was changed")),
            result = work => result,
        }
    }

    /// The last point at which a load can be cancelled.
    pub(crate) async fn begin_commit(&self) -> Result<()> {
        self.monitor.note_unfinished(Unfinished::Commit);
        self.unless_cancelled(async { Ok(()) }).await
    }

    /// The warnings' texts as the caller spells options, and their codes.
    pub(crate) fn spell(&self, warnings: &[Warning]) -> (Vec<String>, Vec<String>) {
        warnings.iter().map(|warning| (warning.spelled(self.settings.syntax), warning.code.to_string())).unzip()
    }

    /// The memory limit, or else the default one.
    pub(crate) fn memory(&self) -> usize {
        self.settings.memory_limit.unwrap_or_else(|| DEFAULT_MEMORY.max(self.threads() * DEFAULT_MEMORY_PER_THREAD))
    }

    /// The same with a memory limit, if it has none.
    pub(crate) fn within_default_memory(&self) -> Self {
        let mut limited = self.clone();
        limited.settings.memory_limit = Some(self.memory());
        limited
    }

    /// As many as were asked for, or fewer if the memory limit has no room for them.
    pub(crate) fn threads(&self) -> usize {
        let wanted =
            self.settings.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let room = self.settings.memory_limit.map_or(usize::MAX, |limit| limit / (PER_READER + LEAST_PER_WRITER));
        wanted.min(room).max(1)
    }

    /// How many parts to divide so much reading into, where this process would take `wanted`, or one for each thread.
    pub(crate) fn partitions(&self, bytes: u64, wanted: Option<usize>) -> usize {
        let here = wanted.unwrap_or_else(|| self.threads());
        match &self.cluster {
            Some(cluster) if wanted != Some(1) => here.max(cluster.least_tasks(bytes)),
            _ => here,
        }
    }

    pub(crate) fn write_options(&self, columns: usize, compression: Compression) -> WriteOptions {
        // A finished row group waits for its upload while the next one fills.
        let share = self
            .settings
            .memory_limit
            .map_or(usize::MAX, |limit| (limit / self.threads()).saturating_sub(PER_READER) / 2);
        WriteOptions {
            compression,
            memory_per_writer: share.min(columns * PER_COLUMN).clamp(LEAST_PER_WRITER, MOST_PER_WRITER),
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits { threads: self.threads(), memory: self.settings.memory_limit }
    }

    /// For the engine's own plans, which have no SQL.
    pub(crate) fn session(&self) -> Result<SessionContext> {
        let (config, runtime) = self.limits().setup(self.settings.memory_limit.is_some())?;
        Ok(SessionContext::new_with_config_rt(self.restrict(config), runtime))
    }

    /// Turns off what its cluster cannot do, if it has one.
    pub(crate) fn restrict(&self, config: SessionConfig) -> SessionConfig {
        match &self.cluster {
            Some(cluster) => cluster.restrict(config),
            None => config,
        }
    }

    /// `None` if the plan is to run here.
    pub(crate) fn run_on_cluster(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        gathering: Gathering,
    ) -> Option<BoxStream<'static, Result<RecordBatch>>> {
        Some(self.cluster.as_ref()?.run(plan, gathering)?.map_err(|error| Fault::from(error).into()).boxed())
    }
}

//! The entry point, and the threads and memory that its operations share out.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use driftline_core::Result;
use driftline_core::target::{Compression, WriteOptions};
use driftline_sql::Limits;

use crate::monitor::{Duty, Monitor};
use crate::remote::Remote;
use crate::{CopyProgress, Progress, Settings};

/// Larger row groups than these gain little, and leave more to sync once the last row is read.
const PER_COLUMN: usize = 1 << 20;
const MOST_PER_WRITER: usize = 64 << 20;
const LEAST_PER_WRITER: usize = 2 << 20;
/// What a partition of a load holds besides its writer: a split, its index and a batch.
const PER_READER: usize = 6 << 20;
/// For work that can spill, where no limit is set. It is more on a machine with many threads.
const DEFAULT_MEMORY: usize = 192 << 20;
const DEFAULT_MEMORY_PER_THREAD: usize = 32 << 20;

/// Runs Driftline's operations. Clones share their progress and their cancellation.
#[derive(Clone, Debug, Default)]
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) remote: Option<Arc<Remote>>,
}

impl Engine {
    /// An engine holds no resources, and is cheap to make.
    pub fn new(settings: Settings) -> Self {
        Self { settings, monitor: Arc::default(), remote: None }
    }

    /// How far the running operation has got, once it reads data.
    pub fn progress(&self) -> Option<Progress> {
        self.monitor.progress()
    }

    /// How far the running copy has got.
    pub fn copy_progress(&self) -> Option<CopyProgress> {
        self.monitor.copy_progress()
    }

    /// Stops this engine's operations, now and later, with [`crate::ErrorKind::Cancelled`]. A load
    /// removes what it wrote, unless it has begun to commit, in which case it finishes.
    pub fn cancel(&self) {
        self.monitor.cancel();
    }

    /// What a cancelled engine would leave undone if its process ended.
    #[doc(hidden)]
    pub fn duty(&self) -> Duty {
        self.monitor.duty()
    }

    /// The same engine with a memory limit, if it has none.
    pub(crate) fn within_default_memory(&self) -> Self {
        let mut limited = self.clone();
        limited.settings.memory_limit.get_or_insert(DEFAULT_MEMORY.max(self.threads() * DEFAULT_MEMORY_PER_THREAD));
        limited
    }

    /// The vector instructions that delimited text is read with on this processor.
    #[doc(hidden)]
    pub fn scanner() -> &'static str {
        driftline_formats::Scanner::best_name()
    }

    /// As many as were asked for, or fewer if the memory limit has no room for them.
    pub(crate) fn threads(&self) -> usize {
        let wanted =
            self.settings.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let room = self.settings.memory_limit.map_or(usize::MAX, |limit| limit / (PER_READER + LEAST_PER_WRITER));
        wanted.min(room).max(1)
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
}

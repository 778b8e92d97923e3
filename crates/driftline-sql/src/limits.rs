//! How many threads and how much memory a query may use.

use std::sync::Arc;

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;

use crate::{Result, memory};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub threads: usize,
    /// In bytes. Without it, work spills at a share of the machine's memory, or the container's.
    pub memory: Option<usize>,
}

impl Limits {
    /// DataFusion's settings for them. With `saves_memory`, every join can spill.
    pub fn setup(self, saves_memory: bool) -> Result<(SessionConfig, Arc<RuntimeEnv>)> {
        // Dealing batches round would lose the order of rows, and scans are parallel already.
        let mut config = SessionConfig::new().with_target_partitions(self.threads).with_round_robin_repartition(false);
        let options = config.options_mut();
        options.optimizer.prefer_hash_join = !saves_memory;
        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(limit) = self.memory.or_else(memory::default_limit) {
            options.execution.sort_spill_reservation_bytes = (limit / (4 * self.threads)).min(64 << 20);
            // Merging spills holds a batch of each.
            config = config.with_batch_size((limit / self.threads / (48 << 10)).clamp(128, 8192));
            runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(limit)));
        }
        Ok((config, runtime.build_arc()?))
    }
}

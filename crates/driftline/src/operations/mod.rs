//! The [`Engine`]: one method for each operation, which strings the stages together.

mod alerts;
mod check;
mod contracts;
mod copy;
mod feeds;
mod load;
mod load_table;
mod migrate;
mod mirror;
mod query;
mod undo;
mod vacuum;
mod wrong_call;

use std::sync::Arc;

pub use self::contracts::{ContractText, stem};
pub use self::copy::{Copied, CopiedTable, FollowedLog, Side, Verified, VerifiedTable};
pub use self::feeds::FeedAlerts;
pub use self::query::Branch;
pub use self::vacuum::{VacuumOptions, VacuumedTable};
use crate::request::{Cluster, CopyProgress, Given, Progress, Runtime, Settings, Unfinished};

/// Runs Driftline's operations. Clones share their progress and their cancellation.
#[derive(Clone, Debug, Default)]
pub struct Engine(Runtime);

impl Engine {
    /// An engine holds no resources, and is cheap to make.
    pub fn new(settings: Settings) -> Self {
        Self(Runtime::new(settings))
    }

    /// How far the running operation has got, once it reads data.
    pub fn progress(&self) -> Option<Progress> {
        self.0.monitor.progress()
    }

    /// How far the running copy has got.
    pub fn copy_progress(&self) -> Option<CopyProgress> {
        self.0.monitor.copy_progress()
    }

    /// Stops the operations that are running, and the rows that they have yet to give, with
    /// [`crate::ErrorKind::Cancelled`]. Later ones run as usual. A load removes what it wrote, unless it has begun to
    /// commit, in which case it finishes. To stop one operation of several, give it an engine of its own.
    pub fn cancel(&self) {
        self.0.monitor.cancel();
    }

    /// Each operation calls this once.
    fn begin(&self) -> Runtime {
        self.0.begin()
    }
}

// For the program and the Python package alone.
#[doc(hidden)]
impl Engine {
    /// What a cancelled engine would leave undone if its process ended.
    pub fn unfinished(&self) -> Unfinished {
        self.0.monitor.unfinished()
    }

    /// The vector instructions that delimited text is read with on this processor.
    pub fn scanner() -> &'static str {
        driftline_formats::Scanner::best_name()
    }

    #[must_use]
    pub fn on_cluster(mut self, cluster: impl Cluster + 'static) -> Self {
        self.0.cluster = Some(Arc::new(cluster));
        self
    }

    #[must_use]
    pub fn with_given(mut self, given: Given) -> Self {
        self.0.given = Arc::new(given);
        self
    }

    /// Whether it has a cluster, and yet has read data itself.
    pub fn ran_locally(&self) -> bool {
        self.0.cluster.as_ref().is_some_and(|cluster| cluster.ran_locally())
    }
}

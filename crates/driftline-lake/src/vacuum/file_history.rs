//! Which files a table has, and when the others left it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::listing::{ListedFile, identity};

/// What a vacuum must keep of one table.
#[derive(Clone, Copy)]
pub(crate) struct Retention {
    pub(crate) now: DateTime<Utc>,
    /// Without it, the table's own holds.
    pub(crate) retain: Option<Duration>,
    /// The oldest version that a running load reads.
    pub(crate) in_use: u64,
}

/// When a file left the table, at the latest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RemovedAt {
    pub(crate) at: DateTime<Utc>,
    pub(crate) version: u64,
}

/// Files go by their [`identity`].
pub(crate) struct FileHistory {
    /// What left the table before this is needed by no reader within the retention.
    pub(crate) cutoff: DateTime<Utc>,
    /// The oldest version that a running load reads.
    pub(crate) in_use: u64,
    pub(crate) live: HashSet<String>,
    pub(crate) removals: HashMap<String, RemovedAt>,
    /// Of a file that left before the oldest entry that the log still has.
    pub(crate) oldest_known: RemovedAt,
    /// Named from the table's folder, oldest first.
    pub(crate) expired_log: Vec<ListedFile>,
}

pub(crate) fn before_now(now: DateTime<Utc>, span: Duration) -> DateTime<Utc> {
    TimeDelta::from_std(span).ok().and_then(|span| now.checked_sub_signed(span)).unwrap_or(DateTime::<Utc>::MIN_UTC)
}

impl FileHistory {
    /// Whether the table has or once had this file.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.live.contains(identity(name)) || self.removals.contains_key(identity(name))
    }

    /// Whether no reader needs the file. One that the log does not know may have left before its oldest entry.
    pub(crate) fn is_done_with(&self, name: &str) -> bool {
        let removal = self.removals.get(identity(name)).unwrap_or(&self.oldest_known);
        !self.live.contains(identity(name)) && removal.at <= self.cutoff && removal.version <= self.in_use
    }
}

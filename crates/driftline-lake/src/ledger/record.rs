//! What a load writes down before it commits or is refused.

use chrono::{DateTime, Utc};
use driftline_core::ledger::Attempt;
use driftline_core::target::RejectFile;
use serde::{Deserialize, Serialize};

/// One load's attempt to commit, or its refusal. It never changes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The commit record that the table named when this one was written.
    pub(crate) parent: Option<u64>,
    /// How many commit records lead up to and include the parent.
    pub(crate) ancestors: u64,
    /// The ledger as of the parent was written as a fold.
    pub(super) parent_folded: bool,
    pub(crate) attempt: Attempt,
    pub(crate) rejects: Vec<RejectFile>,
}

/// What the place of a load's next record was filled with.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Slot {
    /// A vacuum took the load for dead. It must not go on, as its files may be gone.
    Fence {
        fenced_at: DateTime<Utc>,
    },
    /// The load is about to write its refusal.
    Refusal {
        refusing: u64,
    },
    Commit(Box<Record>),
}

/// The end of the chain of commit records.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(super) record: Option<u64>,
    pub(super) length: u64,
    pub(crate) load_id: u64,
    /// The fold that the ledger was read from, and the number of records after it.
    pub(super) fold: Option<u64>,
    pub(super) unfolded: usize,
}

impl Head {
    pub(crate) fn next(&self, attempt: &Attempt, rejects: &[RejectFile]) -> Record {
        Record {
            parent: self.record,
            ancestors: self.length,
            parent_folded: false,
            attempt: attempt.clone(),
            rejects: rejects.iter().filter(|file| !file.counts.is_empty()).cloned().collect(),
        }
    }
}

//! What a load learns of its rows only within its transaction.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use driftline_core::census::{Census, Matched};

/// Shared by the load's tables, and by whoever reports it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts(Arc<Mutex<Counted>>);

#[derive(Debug, Default)]
pub(crate) struct Counted {
    pub matched: Matched,
    /// How the rows that stand differ from those stored before and those that the load read.
    pub moves: Census,
}

impl Counts {
    pub(crate) fn get(&self) -> MutexGuard<'_, Counted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

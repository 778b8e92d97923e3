//! How far an operation has got, and whether it should stop.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

/// A pass over the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Reading every value, to settle the types.
    Profiling,
    /// Decoding rows, to write them or to find the rejects.
    Reading,
}

/// How far the current pass has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Which pass it is.
    pub phase: Phase,
    /// Bytes done.
    pub done: u64,
    /// Bytes in all.
    pub total: u64,
}

/// How far a copy has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyProgress {
    /// Tables that have ended, well or not.
    pub done: usize,
    /// Tables in all.
    pub total: usize,
    /// The tables being copied, each with the rows read so far.
    pub in_flight: Vec<(String, u64)>,
}

/// What a cancelled operation must still see to.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfinished {
    #[default]
    Nothing,
    /// Removing what it wrote.
    CleanUp,
    /// Finishing a commit that has begun, and telling of it.
    Commit,
}

#[derive(Debug, Default)]
struct Copying {
    done: usize,
    total: usize,
    in_flight: Vec<(String, Arc<Monitor>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Monitor {
    copying: Mutex<Option<Copying>>,
    /// Rows read from a database.
    pub rows: AtomicU64,
    pass: Mutex<Option<(Phase, u64)>>,
    pub done: Arc<AtomicU64>,
    /// That of the operations that are running.
    cancellation: Mutex<CancellationToken>,
    unfinished: Arc<Mutex<Unfinished>>,
}

impl Monitor {
    pub(crate) fn begin(&self, phase: Phase, total: u64) {
        self.done.store(0, Ordering::Relaxed);
        *locked(&self.pass) = Some((phase, total));
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        let (phase, total) = (*locked(&self.pass))?;
        Some(Progress { phase, done: self.done.load(Ordering::Relaxed).min(total), total })
    }

    pub(crate) fn begin_copy(&self, total: usize) {
        *locked(&self.copying) = Some(Copying { total, ..Copying::default() });
    }

    /// A monitor for one table of a copy.
    pub(crate) fn begin_table(&self, name: &str) -> Arc<Self> {
        let own = Arc::new(Self { unfinished: Arc::clone(&self.unfinished), ..Self::default() });
        if let Some(copy) = locked(&self.copying).as_mut() {
            copy.in_flight.push((name.into(), Arc::clone(&own)));
        }
        own
    }

    pub(crate) fn end_table(&self, own: &Arc<Self>) {
        if let Some(copy) = locked(&self.copying).as_mut() {
            copy.in_flight.retain(|(_, monitor)| !Arc::ptr_eq(monitor, own));
            copy.done += 1;
        }
    }

    pub(crate) fn copy_progress(&self) -> Option<CopyProgress> {
        let rows = |(name, monitor): &(String, Arc<Self>)| (name.clone(), monitor.rows.load(Ordering::Relaxed));
        locked(&self.copying).as_ref().map(|copy| CopyProgress {
            done: copy.done,
            total: copy.total,
            in_flight: copy.in_flight.iter().map(rows).collect(),
        })
    }

    pub(super) fn cancellation(&self) -> CancellationToken {
        locked(&self.cancellation).clone()
    }

    /// Later operations get a new token.
    pub(crate) fn cancel(&self) {
        std::mem::take(&mut *locked(&self.cancellation)).cancel();
    }

    pub(crate) fn unfinished(&self) -> Unfinished {
        *locked(&self.unfinished)
    }

    pub(crate) fn note_unfinished(&self, work: Unfinished) {
        let mut known = locked(&self.unfinished);
        *known = work.max(*known);
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

//! How far an operation has got, and whether it should stop.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use driftline_core::{Error, ErrorKind, Result};
use tokio::sync::watch;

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

#[derive(Debug, Default)]
pub(crate) struct Monitor {
    pass: Mutex<Option<(Phase, u64)>>,
    pub done: Arc<AtomicU64>,
    cancelled: watch::Sender<bool>,
}

impl Monitor {
    pub(crate) fn begin(&self, phase: Phase, total: u64) {
        self.done.store(0, Ordering::Relaxed);
        *self.pass.lock().unwrap_or_else(PoisonError::into_inner) = Some((phase, total));
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        let (phase, total) = (*self.pass.lock().unwrap_or_else(PoisonError::into_inner))?;
        Some(Progress { phase, done: self.done.load(Ordering::Relaxed).min(total), total })
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.send_replace(true);
    }

    /// Drops `work` as soon as the operation is cancelled.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut cancelled = self.cancelled.subscribe();
        tokio::select! {
            biased;
            _ = cancelled.wait_for(|cancelled| *cancelled) => Err(Error::new(ErrorKind::Cancelled, "interrupted: nothing was changed")),
            result = work => result,
        }
    }
}

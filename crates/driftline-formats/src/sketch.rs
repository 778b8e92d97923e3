//! What is learnt from a sketched source while its splits are decoded, so that no pass is needed for that alone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use driftline_core::Error;
use driftline_core::source::{Profile, Reading, Split};

/// A source's sketch, from when it is made until its profile is asked for.
#[derive(Debug)]
pub(crate) struct Pending<S>(Mutex<Option<Arc<S>>>);

impl<S> Default for Pending<S> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<S> Pending<S> {
    pub(crate) fn set(&self, sketch: S) {
        *locked(&self.0) = Some(Arc::new(sketch));
    }

    pub(crate) fn get(&self) -> Option<Arc<S>> {
        locked(&self.0).clone()
    }

    pub(crate) fn take(&self) -> Option<Arc<S>> {
        locked(&self.0).take()
    }
}

/// A `T` for each run of consecutive splits that has been read. A reader takes its splits in order, so there is about
/// one for each thread, however large the file.
#[derive(Debug)]
pub(crate) struct Runs<T> {
    /// A profile with no evidence.
    pub outline: Profile,
    /// By the position of the split after it, each with the position of its first.
    by_end: Mutex<BTreeMap<usize, (usize, T)>>,
}

/// A stretch of a file's splits.
pub(crate) enum Piece<T> {
    Read(T),
    Unread(Split),
}

impl<T> Runs<T> {
    pub(crate) fn new(outline: Profile) -> Self {
        Self { outline, by_end: Mutex::default() }
    }

    /// The run that reading `split` will make, and what is known of its earlier splits. `None` if it has been read.
    pub(crate) fn resume(&self, split: &Split) -> Option<(Range<usize>, Option<T>)> {
        let at = self.outline.splits.binary_search_by_key(&split.start, |known| known.start).ok()?;
        let mut runs = locked(&self.by_end);
        if runs.range(at + 1..).any(|(_, (start, _))| *start <= at) {
            return None;
        }
        Some(runs.remove(&at).map_or((at..at + 1, None), |(start, known)| (start..at + 1, Some(known))))
    }

    pub(crate) fn keep(&self, run: Range<usize>, known: T) {
        locked(&self.by_end).insert(run.end, (run.start, known));
    }

    /// Every split once, in order.
    pub(crate) fn pieces(&self) -> Vec<Piece<T>> {
        let splits = &self.outline.splits;
        let mut pieces = Vec::new();
        let mut next = 0;
        for (end, (start, known)) in std::mem::take(&mut *locked(&self.by_end)) {
            if start >= next {
                pieces.extend(splits[next..start].iter().copied().map(Piece::Unread));
                pieces.push(Piece::Read(known));
                next = end;
            }
        }
        pieces.extend(splits[next..].iter().copied().map(Piece::Unread));
        pieces
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether so many misfits among so many rows make it likely that the column will be read otherwise in the end.
/// Under a contract a few of them are just rejects.
pub(crate) fn is_in_doubt(reading: &Reading, misfits: usize, rows: usize) -> bool {
    !reading.may_reject && misfits > if reading.declared { rows / 8 } else { 0 }
}

/// Ends a read early that would have to be done again. The caller profiles the source in full, and shows nobody this.
pub(crate) fn wrong_guess() -> Error {
    Error::internal("a value does not fit what was guessed from a sample")
}

//! State that a forked process must not take over, since its threads and connections stay the parent's.

use std::sync::{Mutex, PoisonError};

pub(super) struct PerProcess<T>(Mutex<Option<(u32, T)>>);

impl<T: Default> PerProcess<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let process = std::process::id();
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // To drop the parent's would close its connections, and wait for threads that are not here.
        std::mem::forget(state.take_if(|(owner, _)| *owner != process));
        work(&mut state.get_or_insert_with(|| (process, T::default())).1)
    }
}

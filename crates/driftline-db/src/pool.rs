//! A bound on connections, and those that are idle.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, PoisonError};

use driftline_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

type Idle<C> = Arc<Mutex<Vec<C>>>;

/// To wait for a connection while holding another can wait for ever.
pub(crate) struct Pool<C> {
    permits: Arc<Semaphore>,
    idle: Idle<C>,
}

/// A connection in use. Dropping it closes the connection, whose state is then unknown.
pub(crate) struct Lease<C> {
    connection: C,
    idle: Idle<C>,
    _permit: OwnedSemaphorePermit,
}

impl<C> Pool<C> {
    pub(crate) fn new(most: usize, ready: Vec<C>) -> Self {
        Self { permits: Arc::new(Semaphore::new(most.max(1))), idle: Arc::new(Mutex::new(ready)) }
    }

    /// Waits for room, and runs `open` if no connection is idle.
    pub(crate) async fn lease(&self, open: impl Future<Output = Result<C>>) -> Result<Lease<C>> {
        let permit = Arc::clone(&self.permits).acquire_owned().await.map_err(Error::internal)?;
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let connection = match idle {
            Some(connection) => connection,
            None => open.await?,
        };
        Ok(Lease { connection, idle: Arc::clone(&self.idle), _permit: permit })
    }

    /// For when one connection is lost, and the idle ones have likely gone with it.
    pub(crate) fn close_idle(&self) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

impl<C> Lease<C> {
    /// Gives back a connection that is fit for another use.
    pub(crate) fn release(self) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(self.connection);
    }
}

impl<C> Deref for Lease<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.connection
    }
}

impl<C> DerefMut for Lease<C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.connection
    }
}

impl<C> fmt::Debug for Pool<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("permits", &self.permits.available_permits()).finish()
    }
}

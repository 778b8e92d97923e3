//! Connections that see the same moment.
//!
//! A snapshot cannot be passed to another connection, so each starts its own while a lock holds writers off. Two
//! things must not come of that. `LOCK TABLES` that waits can deadlock with a transaction, and the server then aborts
//! the transaction. `FLUSH TABLES WITH READ LOCK` that meets a long query stalls its tables until the query ends, even
//! after giving up, except in MariaDB from 10.4.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::Duration;

use driftline_core::Result;
use futures::future::{join_all, try_join_all};
use tokio::time::{sleep, timeout};

use super::connection::{Connection, Server};
use super::errors::{LOCK_WAIT_TIMEOUT, code, explain};
use super::swaps::SwapDetector;
use super::{Source, catalogue};
use crate::pool::{Lease, Pool};

pub(super) const READ_ONLY: &str = "set session transaction isolation level repeatable read, read only";
const BEGIN: &str = "start transaction with consistent snapshot; savepoint driftline";
/// Lets go of the tables that were read, for which an ALTER would wait, and all else behind it. It keeps the
/// snapshot, and fails if that is gone.
const REWIND: &str = "rollback to savepoint driftline";

const LONGEST_WAIT: Duration = Duration::from_secs(1);
const TRIES: usize = 10;
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct Snapshot {
    readers: Pool<Connection>,
    /// Whether it has more than one connection.
    pub is_shared: bool,
    /// The tables that it does not cover, by quoted name, with their engines.
    pub uncovered: BTreeMap<String, String>,
    pub swaps: SwapDetector,
}

impl Source {
    pub(super) async fn snapshot(&self) -> Result<&Snapshot> {
        self.snapshot.get_or_try_init(|| self.take_snapshot()).await
    }

    async fn take_snapshot(&self) -> Result<Snapshot> {
        let mut control = self.control().await?;
        let database = self.connector.database();
        let tables = catalogue::stored(&mut control, database).await.map_err(explain)?;
        let planned = self.planned.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut swaps = SwapDetector::prepare(&mut control, database, &tables, &planned).await.map_err(explain)?;
        let mut readers = vec![self.connector.open().await?];
        if self.connector.options.may_lock && !tables.is_empty() {
            // The server may allow fewer than were asked for.
            readers.extend(join_all((1..self.most_readers).map(|_| self.connector.open())).await.into_iter().flatten());
        }
        let is_shared = if readers.len() > 1 {
            let names: Vec<_> = tables.iter().map(catalogue::Stored::quoted).collect();
            let outcome = self.begin_together(&mut control, &mut readers, &names).await;
            // To close it ends whatever it holds.
            drop(control);
            outcome.unwrap_or(false)
        } else {
            control.release();
            false
        };
        if !is_shared {
            readers.truncate(1);
            begin(&mut readers).await.map_err(explain)?;
        }
        tracing::debug!(address = %self.address, connections = readers.len(), "began a snapshot");
        let mut control = self.control().await?;
        swaps.count(&mut control, &planned).await.map_err(explain)?;
        control.release();
        let uncovered = tables.into_iter().filter(|table| !table.has_transactions);
        let uncovered = uncovered.map(|table| (table.quoted(), table.engine)).collect();
        Ok(Snapshot { readers: Pool::new(readers.len(), readers), is_shared, uncovered, swaps })
    }

    /// Whether the readers began at one moment.
    async fn begin_together(
        &self,
        locker: &mut Connection,
        readers: &mut [Connection],
        tables: &[String],
    ) -> mysql_async::Result<bool> {
        // Should this process hang while it holds the lock, the server ends the session.
        locker.run("set wait_timeout = 2, lock_wait_timeout = 1").await?;
        let id: u64 = locker.rows("select connection_id()", ()).await?.pop().unwrap_or_default();
        let locked =
            timeout(LONGEST_WAIT, lock(locker, &self.connector.server, self.connector.database(), tables)).await;
        match locked {
            Ok(Ok(true)) => {}
            Ok(unlocked) => return unlocked,
            Err(_) => return readers[0].run(&format!("kill {id}")).await.map(|()| false),
        }
        begin(readers).await?;
        // This fails if the session, and so the lock, did not last.
        locker.run("unlock tables").await.map(|()| true)
    }

    /// A connection in the snapshot, or else in a new one. Hand it to [`release_reader`].
    pub(super) async fn reader(&self) -> Result<Lease<Connection>> {
        let reconnect = || async {
            let mut reader = [self.connector.open().await?];
            begin(&mut reader).await.map_err(explain)?;
            tracing::debug!(address = %self.address, "a connection was replaced, and has a later snapshot");
            self.is_renewed.store(true, Ordering::Relaxed);
            self.warn("a connection was replaced, so the rows read after that are of a later moment than the others");
            let [reader] = reader;
            Ok(reader)
        };
        let mut lease = self.snapshot().await?.readers.lease(reconnect()).await?;
        if lease.run(REWIND).await.is_err() {
            *lease = reconnect().await?;
        }
        Ok(lease)
    }
}

/// Keeps a reader for the next use if it still has its snapshot, as it does after most errors.
pub(super) async fn release_reader(mut reader: Lease<Connection>) {
    if reader.run(REWIND).await.is_ok() {
        reader.release();
    }
}

async fn begin(readers: &mut [Connection]) -> mysql_async::Result<()> {
    try_join_all(readers.iter_mut().map(|reader| reader.run(BEGIN))).await.map(drop)
}

/// Holds off writers of `tables`, if that can be done without harm.
async fn lock(
    locker: &mut Connection,
    server: &Server,
    database: Option<&str>,
    tables: &[String],
) -> mysql_async::Result<bool> {
    let lock_tables = format!("lock tables {} read", tables.join(" read, "));
    for _ in 0..TRIES {
        if server.is_mariadb {
            match locker.run(&format!("{lock_tables} nowait")).await {
                Ok(()) => return Ok(true),
                Err(error) if code(&error) == Some(LOCK_WAIT_TIMEOUT) => {}
                Err(_) => break,
            }
        } else if is_quiet(locker, database).await? {
            return locker.run(&lock_tables).await.map(|()| true);
        }
        sleep(PAUSE).await;
    }
    if server.is_mariadb && server.version >= (10, 4, 1) {
        return locker.run("flush tables with read lock").await.map(|()| true);
    }
    Ok(false)
}

/// MySQL has no NOWAIT, so it is asked whether anybody is writing. If it keeps track, it shows this query's own lock.
async fn is_quiet(locker: &mut Connection, database: Option<&str>) -> mysql_async::Result<bool> {
    const QUIET: &str = "select count(*) > 0 and count(if(lock_type not in ('SHARED_READ', 'SHARED_READ_ONLY')
            and object_schema = coalesce(?, object_schema), 1, null)) = 0
        from performance_schema.metadata_locks where object_type = 'TABLE'";
    Ok(locker.rows::<bool>(QUIET, (database,)).await? == [true])
}

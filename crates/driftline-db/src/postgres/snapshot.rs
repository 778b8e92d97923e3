//! One exported snapshot, and the pooled connections that read under it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use driftline_core::{Error, Result};
use futures::{FutureExt, future};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_postgres::SimpleQueryMessage;

use super::changes::{OpenTransactions, Visibility};
use super::connection::Connection;
use super::connector::Connector;
use super::errors;
use super::locals::Locals;
use super::sql::literal;
use crate::Address;
use crate::errors::connection_failed;
use crate::pool::{Lease, Pool};

const BEGIN: &str = "begin isolation level repeatable read, read only";
const OLDEST_VERSION: u32 = 12;
/// Rows come in the order of their pages, and a filter passes over the partitions that it rules out.
const SETTINGS: [(&str, &str); 3] =
    [("synchronize_seqscans", "off"), ("enable_tidscan", "on"), ("constraint_exclusion", "on")];

const SERVER: &str = "
    select current_setting('server_version_num')::int / 10000 as version, current_database() as database,
           current_schemas(false) as search_path, current_setting('block_size')::int as page_bytes,
           scale(0::money::numeric) as money_places,
           has_function_privilege('pg_catalog.pg_control_system()', 'execute') as shows_identity";

#[derive(Debug, Deserialize)]
pub(super) struct Server {
    /// The major version.
    pub version: u32,
    pub database: String,
    pub search_path: Vec<String>,
    pub page_bytes: u64,
    pub money_places: u8,
    shows_identity: bool,
}

/// What a connection needs to read under a snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Exported {
    name: String,
    /// Which transactions it sees. Another server, or this one after a restart, can have another of the same name.
    pub extent: String,
}

pub(super) struct Snapshot {
    /// It takes no lock on any user's table.
    holder: Connection,
    pub exported: Exported,
    is_lost: AtomicBool,
    pub server: Server,
    pub visibility: Visibility,
}

impl Snapshot {
    async fn take(connector: &Connector) -> Result<Self> {
        let holder = connect(connector).await?;
        if holder.locals.version < OLDEST_VERSION {
            let error = holder.failed(format!("the server is older than PostgreSQL {OLDEST_VERSION}"));
            return Err(error.with_hint("read it through an `odbc:` address"));
        }
        holder.execute(&format!("{BEGIN}; {}", holder.locals.opening)).await?;
        let open = OpenTransactions::find(&holder).await?;
        let server = holder.rows::<Server>(SERVER, &[]).await?.pop();
        let server = server.ok_or_else(|| holder.failed("the server does not describe itself"))?;
        let name: String = holder.value("pg_catalog.pg_export_snapshot()").await?;
        let extent = open.extent.clone();
        let visibility = open.into_visibility(&holder).await?;
        tracing::debug!(address = %connector.address, snapshot = name, "exported a snapshot");
        Ok(Self { holder, exported: Exported { name, extent }, is_lost: AtomicBool::new(false), server, visibility })
    }

    /// The number that the cluster was given at its birth, which its standbys share.
    pub(super) async fn cluster(&self) -> Result<Option<String>> {
        if !self.server.shows_identity {
            return Ok(None);
        }
        self.holder.value("system_identifier::pg_catalog.text from pg_catalog.pg_control_system()").await
    }

    /// Those of every connection, as all have one login.
    pub(super) fn locals(&self) -> &Locals {
        &self.holder.locals
    }

    fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed) || self.holder.client.is_closed()
    }
}

impl Exported {
    /// A transaction on a connection of its own, for a process that has not taken the snapshot.
    pub(super) async fn join(&self, connector: &Connector) -> Result<Transaction> {
        let lease = Pool::new(1, Vec::new()).lease(async { connect(connector).await.map(Arc::new) }).await?;
        let is_there = self.import(&lease).await.map_err(|error| lease.explain(&error))?;
        if is_there { Ok(Transaction(lease)) } else { Err(lost(connector)) }
    }

    /// Begins a transaction under it. Gives false if the server no longer has it.
    async fn import(&self, connection: &Connection) -> Result<bool, tokio_postgres::Error> {
        let name = literal(&self.name);
        let opening = &connection.locals.opening;
        let sql =
            format!("{BEGIN}; set transaction snapshot {name}; {opening} select pg_catalog.txid_current_snapshot()");
        let is_same = |message: &_| matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some(&self.extent));
        match connection.client.simple_query(&sql).await {
            Ok(messages) => Ok(messages.iter().any(is_same)),
            // The code for a snapshot that is gone differs between versions, and if its holder is just ending.
            Err(error) if matches!(errors::state(&error), "22023" | "42704" | "55000") => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("name", &self.exported.name).finish()
    }
}

fn lost(connector: &Connector) -> Error {
    let error = connection_failed("the connection that held the snapshot was lost").in_file(&connector.address);
    error.with_hint("run the command again, and connect to one server, not through a load balancer").transient()
}

async fn connect(connector: &Connector) -> Result<Connection> {
    connector.connect().await?.with_locals(&SETTINGS).await
}

/// A pooled connection under a snapshot. One that is dropped unfinished, as after any error, is closed.
pub(super) struct Transaction(Lease<Arc<Connection>>);

impl Transaction {
    pub(super) fn connection(&self) -> &Connection {
        &self.0
    }

    /// Frees its locks and its connection. The first poll sends the statement, and its answer is not waited for.
    pub(super) fn finish(self) {
        self.0.client.batch_execute("rollback").now_or_never();
        self.0.release();
    }
}

pub(super) struct Reader {
    pub connector: Connector,
    pool: Pool<Arc<Connection>>,
    snapshot: Mutex<Arc<Snapshot>>,
    renewals: AtomicUsize,
}

impl Reader {
    pub(super) async fn new(address: &Address, connections: usize) -> Result<Self> {
        let connector = Connector::new(address)?;
        let snapshot = Mutex::new(Arc::new(Snapshot::take(&connector).await?));
        Ok(Self { connector, pool: Pool::new(connections, Vec::new()), snapshot, renewals: AtomicUsize::new(0) })
    }

    /// How often a lost snapshot has been replaced.
    pub(super) fn renewals(&self) -> usize {
        self.renewals.load(Ordering::Relaxed)
    }

    /// The snapshot for new work.
    pub(super) async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let mut snapshot = self.snapshot.lock().await;
        if snapshot.is_lost() {
            tracing::debug!(address = %self.connector.address, "the snapshot was lost, so another is taken");
            self.pool.close_idle();
            *snapshot = Arc::new(Snapshot::take(&self.connector).await?);
            self.renewals.fetch_add(1, Ordering::Relaxed);
        }
        Ok(Arc::clone(&snapshot))
    }

    /// Begins a transaction, with `first` in the same round trip.
    pub(super) async fn begin<T, F: Future<Output = Result<T>>>(
        &self,
        snapshot: &Snapshot,
        first: impl Fn(Arc<Connection>) -> F,
    ) -> Result<(Transaction, T)> {
        let mut may_be_stale = true;
        loop {
            let lease = self.pool.lease(async { connect(&self.connector).await.map(Arc::new) }).await?;
            match future::join(snapshot.exported.import(&lease), first(Arc::clone(&lease))).await {
                (Ok(true), outcome) => return Ok((Transaction(lease), outcome?)),
                (Ok(false), _) => break,
                (Err(error), _) if errors::is_lost(&error) && may_be_stale => self.pool.close_idle(),
                (Err(error), _) => return Err(lease.explain(&error)),
            }
            may_be_stale = false;
        }
        snapshot.is_lost.store(true, Ordering::Relaxed);
        Err(lost(&self.connector))
    }

    /// Does `work` in a transaction of its own.
    pub(super) async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        snapshot: &Snapshot,
        work: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T> {
        let (transaction, outcome) = self.begin(snapshot, work).await?;
        transaction.finish();
        Ok(outcome)
    }

    /// Does `work` with the snapshot for new work, and again with the next if that one turns out to be lost.
    pub(super) async fn with_snapshot<T, F: Future<Output = Result<T>>>(
        &self,
        work: impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<T> {
        let snapshot = self.snapshot().await?;
        match work(Arc::clone(&snapshot)).await {
            Err(error) if error.is_transient() && snapshot.is_lost() => work(self.snapshot().await?).await,
            outcome => outcome,
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("address", &self.connector.address).field("pool", &self.pool).finish()
    }
}

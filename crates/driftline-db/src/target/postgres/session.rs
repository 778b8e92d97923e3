//! The connection, its transaction, and the `COPY` that is running on it.
//!
//! A `COPY` stays open for as long as rows come for its table, from whichever writer, so the server never waits for a
//! round trip, and statement triggers and foreign keys see the rows as one statement.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use driftline_core::{Error, Result};
use futures::{FutureExt, SinkExt, future};
use tokio_postgres::CopyInSink;
use tokio_postgres::types::{Kind, Type as Pg};

use crate::postgres::catalogue::{self, Types};
use crate::postgres::connection::Connection;
use crate::postgres::locals::Settings;
use crate::postgres::wire::type_oid;
use crate::postgres::{HEADER, TRAILER};
use crate::warehouse::Texts;

/// Whole rows.
pub(super) struct Block {
    /// The table and its columns, as they follow `COPY`.
    pub target: Arc<str>,
    pub is_binary: bool,
    pub bytes: Bytes,
    pub rows: u64,
    /// Its writer's count of the rows that the server took, which is raised when the `COPY` ends.
    pub taken: Arc<AtomicU64>,
}

struct Running {
    target: Arc<str>,
    is_binary: bool,
    sink: Pin<Box<CopyInSink<Bytes>>>,
    sent: Vec<(Arc<AtomicU64>, u64)>,
}

pub(super) struct Session {
    pub connection: Connection,
    running: Option<Running>,
    /// By the statement that found them, so that a new writer need not end the `COPY`. Any other statement clears it.
    types: HashMap<String, Arc<[Pg]>>,
    in_transaction: bool,
    /// What broke the transaction. The server would answer later statements with an error that does not say.
    failure: Option<Error>,
}

impl Session {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection, running: None, types: HashMap::new(), in_transaction: false, failure: None }
    }

    /// The connection, ready for any statement.
    pub(super) async fn idle(&mut self) -> Result<&Connection> {
        self.types.clear();
        self.end_copy().await?;
        Ok(&self.connection)
    }

    /// Does `work`, which only reads, in the session's transaction or else in one of its own.
    pub(super) async fn enclosed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.in_transaction {
            return work.await;
        }
        let begin = format!("begin; {}", self.connection.locals.opening);
        let (begun, outcome) = future::join(self.connection.execute(&begin), work).await;
        // The first poll sends it, and its answer is not waited for.
        self.connection.client.batch_execute("rollback").now_or_never();
        begun.and(outcome)
    }

    pub(super) async fn count(&mut self, sql: &str, settings: Settings) -> Result<u64> {
        self.idle().await?;
        let outcome = self.restoring(settings, self.connection.count(&self.under(settings, sql))).await;
        self.note(outcome)
    }

    pub(super) async fn texts(&mut self, sql: &str, settings: Settings) -> Result<Texts> {
        self.idle().await?;
        let outcome = self.restoring(settings, self.connection.texts(&self.under(settings, sql))).await;
        self.note(outcome)
    }

    /// Outside a transaction, the statements of one message make one.
    fn under(&self, settings: Settings, sql: &str) -> String {
        let locals = &self.connection.locals;
        let opening = if self.in_transaction { "" } else { &locals.opening };
        format!("{opening}{}{sql}", locals.change_to(settings))
    }

    /// Puts back what [`Self::under`] has changed for `statement`, in the same round trip.
    async fn restoring<T>(&self, settings: Settings, statement: impl Future<Output = Result<T>>) -> Result<T> {
        let locals = &self.connection.locals;
        let restore = match settings {
            _ if !self.in_transaction => return statement.await,
            Settings::Theirs => return statement.await,
            Settings::OurSpellings if locals.catalogue_first().is_empty() => locals.their_spellings(),
            Settings::OurSpellings | Settings::Ours => locals.their_settings(),
        };
        let (outcome, restored) = future::join(statement, self.connection.execute(&restore)).await;
        outcome.and_then(|outcome| restored.map(|()| outcome))
    }

    /// Passes on the outcome of a statement.
    pub(super) fn note<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| self.failure = self.in_transaction.then(|| error.clone()))
    }

    pub(super) async fn begin(&mut self) -> Result<()> {
        let connection = self.idle().await?;
        connection.execute(&format!("begin isolation level read committed; {}", connection.locals.opening)).await?;
        self.in_transaction = true;
        Ok(())
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        // To a bare `commit` of a broken transaction, the server rolls back and reports no error.
        let outcome = self.idle().await?.execute("select; commit").await;
        self.in_transaction = false;
        outcome
    }

    pub(super) async fn rollback(&mut self) -> Result<()> {
        self.running = None;
        self.failure = None;
        self.in_transaction = false;
        self.idle().await?.execute("rollback").await
    }

    /// The types of a query's columns. It is not run, so it needs no privilege.
    pub(super) async fn types(&mut self, select: &str) -> Result<Arc<[Pg]>> {
        if let Some(types) = self.types.get(select) {
            return Ok(Arc::clone(types));
        }
        self.end_copy().await?;
        let types = self.enclosed(result_types(&self.connection, select)).await;
        let types = self.note(types)?;
        self.types.insert(select.into(), Arc::clone(&types));
        Ok(types)
    }

    /// Returns once the block is queued for the socket.
    pub(super) async fn send(&mut self, block: Block) -> Result<()> {
        let fits = |running: &Running| running.target == block.target && running.is_binary == block.is_binary;
        if !self.running.as_ref().is_some_and(fits) {
            self.end_copy().await?;
            let started = self.start_copy(&block).await;
            self.running = Some(self.noted(started)?);
        }
        let mut is_broken = false;
        if let Some(running) = &mut self.running {
            is_broken = running.sink.feed(block.bytes).await.is_err();
            running.sent.push((block.taken, block.rows));
        }
        if is_broken || self.connection.has_refused() { self.end_copy().await } else { Ok(()) }
    }

    async fn start_copy(&self, block: &Block) -> Result<Running, tokio_postgres::Error> {
        let format = if block.is_binary { "binary" } else { "text" };
        let sql = format!("copy {} from stdin (format {format})", block.target);
        // An error from before is not this statement's.
        self.connection.has_refused();
        let mut sink = Box::pin(self.connection.client.copy_in(&sql).await?);
        if block.is_binary {
            sink.feed(Bytes::from_static(HEADER)).await?;
        }
        Ok(Running { target: Arc::clone(&block.target), is_binary: block.is_binary, sink, sent: Vec::new() })
    }

    /// Waits for the server to take all rows that were sent. Fails if the transaction is broken.
    pub(super) async fn end_copy(&mut self) -> Result<()> {
        let Some(Running { is_binary, mut sink, sent, .. }) = self.running.take() else {
            return self.failure.clone().map_or(Ok(()), Err);
        };
        let finished = async {
            if is_binary {
                sink.feed(Bytes::from_static(TRAILER)).await?;
            }
            sink.as_mut().finish().await
        };
        let finished = finished.await;
        // A trigger can pass over rows. Whose they were is not known, but the sum is right.
        let mut left = self.noted(finished)?;
        for (taken, rows) in sent {
            taken.fetch_add(rows.min(left), Ordering::Relaxed);
            left = left.saturating_sub(rows);
        }
        Ok(())
    }

    fn noted<T>(&mut self, outcome: Result<T, tokio_postgres::Error>) -> Result<T> {
        let explained = outcome.map_err(|error| self.connection.explain(&error));
        self.note(explained)
    }
}

async fn result_types(connection: &Connection, select: &str) -> Result<Arc<[Pg]>> {
    let statement = connection.client.prepare(select).await.map_err(|error| connection.explain(&error))?;
    let oids: Vec<u32> = statement.columns().iter().map(type_oid).collect();
    let unknown: Vec<u32> = oids.iter().copied().filter(|oid| Pg::from_oid(*oid).is_none()).collect();
    let types = catalogue::types(connection, &unknown).await?;
    Ok(oids.into_iter().map(|oid| type_of(oid, &types)).collect())
}

/// A type that is not built in has no name here, as only its kind says how its values are sent.
fn type_of(oid: u32, types: &Types) -> Pg {
    Pg::from_oid(oid).unwrap_or_else(|| {
        let kind = types.get(&oid).and_then(|entry| {
            let domain = entry.base.map(|base| Kind::Domain(type_of(base, types)));
            let array = || entry.item.map(|item| Kind::Array(type_of(item, types)));
            domain.or_else(array).or_else(|| entry.labels.clone().map(Kind::Enum))
        });
        Pg::new(String::new(), oid, kind.unwrap_or(Kind::Simple), String::new())
    })
}

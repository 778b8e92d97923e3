//! One open connection.

use std::collections::HashMap;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use driftline_core::{Error, Result};
use futures::{TryStreamExt, future};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type as Pg};
use tokio_postgres::{Client, RowStream, SimpleQueryMessage, SimpleQueryRow, Statement};

use super::catalogue::{Argument, Catalogue};
use super::errors;
use super::locals::Locals;
use super::wire::WireState;
use crate::Address;
use crate::warehouse::Texts;

/// Statements that are started together go out in that order, in one round trip. Dropping it closes the socket
/// at once, even in the midst of a `COPY`.
pub(crate) struct Connection {
    /// Its own `copy_out` does not work: use [`Self::copy_out`]. Behind a pooler, a statement that it prepares must
    /// be dropped within the same transaction.
    pub client: Client,
    /// Empty until [`Self::with_locals`].
    pub locals: Locals,
    address: Address,
    prepared: Mutex<HashMap<String, Statement>>,
    runs: Mutex<UnboundedReceiver<Bytes>>,
    state: Arc<WireState>,
    /// Dropped after the client, so that an idle connection says goodbye first.
    _open: oneshot::Sender<()>,
}

/// A running `COPY TO STDOUT`.
pub(crate) struct CopyOut(Pin<Box<RowStream>>);

impl Connection {
    pub(super) fn start(
        address: &Address,
        (client, driver): (Client, impl Future + Send + 'static),
        runs: UnboundedReceiver<Bytes>,
        state: Arc<WireState>,
    ) -> Self {
        let (open, closed) = oneshot::channel();
        // The driver's error reaches the client as a closed connection.
        tokio::spawn(async move { drop(future::select(pin!(driver), closed).await) });
        Self {
            client,
            locals: Locals::default(),
            address: address.clone(),
            prepared: Mutex::default(),
            runs: Mutex::new(runs),
            state,
            _open: open,
        }
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn explain(&self, error: &tokio_postgres::Error) -> Error {
        errors::explain(error).in_file(&self.address)
    }

    pub(crate) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        self.address.failed(cause)
    }

    /// The number of the server's process, as given at login.
    pub(super) fn process(&self) -> i32 {
        self.state.process.load(Ordering::Relaxed)
    }

    /// Learns what its transactions must set, which takes in `more`.
    pub(crate) async fn with_locals(mut self, more: &[(&'static str, &str)]) -> Result<Self> {
        self.locals = Locals::find(&self, Some(self.process()), more).await?;
        Ok(self)
    }

    /// Takes several statements, so none of the text may be a user's SQL.
    pub(crate) async fn execute(&self, sql: &str) -> Result<()> {
        self.client.batch_execute(sql).await.map_err(|error| self.explain(&error))
    }

    /// As [`Self::execute`], and gives the number of rows that the last statement matched.
    pub(crate) async fn count(&self, sql: &str) -> Result<u64> {
        let messages = self.client.simple_query(sql).await.map_err(|error| self.explain(&error))?;
        Ok(if let Some(SimpleQueryMessage::CommandComplete(rows)) = messages.last() { *rows } else { 0 })
    }

    /// As [`Self::execute`], and gives each row's values as the server spells them.
    pub(crate) async fn texts(&self, sql: &str) -> Result<Texts> {
        let messages = self.client.simple_query(sql).await.map_err(|error| self.explain(&error))?;
        let values = |row: &SimpleQueryRow| (0..row.len()).map(|at| Ok(row.try_get(at)?.map(String::from))).collect();
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(values(row)),
            _ => None,
        });
        rows.collect::<Result<_, _>>().map_err(|error| self.explain(&error))
    }

    /// Whether the server has sent an error since this was last asked.
    pub(crate) fn has_refused(&self) -> bool {
        self.state.refused.swap(false, Ordering::Relaxed)
    }

    /// The value of an expression, which may be followed by `from`. Its names are looked up on the user's path.
    pub(crate) async fn value<T: FromSqlOwned>(&self, expression: &str) -> Result<T> {
        let row = self.client.query_typed_one(&format!("select {expression}"), &[]).await;
        row.and_then(|row| row.try_get(0)).map_err(|error| self.explain(&error))
    }

    /// The rows of a query of the catalogue, as structs with its columns' names. It must be within a transaction,
    /// and none of its names can mean a user's object. An `oid` comes as text unless it is cast to `int8`.
    pub(crate) async fn rows<T: DeserializeOwned>(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<T>> {
        let query = async { self.client.query_one(&self.prepare_as_json(sql).await?, values).await };
        let (set, row) = future::join(self.execute(&self.locals.our_settings()), query).await;
        set?;
        let row = row.map_err(|error| self.explain(&error))?;
        let json = String::from_utf8_lossy(row.try_get(1).map_err(|error| self.explain(&error))?);
        serde_json::from_str(&json).map_err(|error| self.failed(format!("its catalogue is not understood: {error}")))
    }

    /// The statement is kept for the next time, if the session is ours.
    async fn prepare_as_json(&self, sql: &str) -> Result<Statement, tokio_postgres::Error> {
        if let Some(statement) = lock(&self.prepared).get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&self.locals.as_json(sql)).await?;
        if self.locals.is_own {
            lock(&self.prepared).insert(sql.into(), statement.clone());
        }
        Ok(statement)
    }

    /// After an error, or if it is not read to its end, the connection is fit for nothing else.
    pub(crate) async fn copy_out(&self, sql: &str) -> Result<CopyOut> {
        let runs = self.client.query_typed_raw(sql, std::iter::empty::<(i32, Pg)>()).await;
        Ok(CopyOut(Box::pin(runs.map_err(|error| self.explain(&error))?)))
    }

    /// The next whole CopyData messages, with their headers.
    pub(crate) async fn next_run(&self, copy: &mut CopyOut) -> Result<Option<Bytes>> {
        let token = copy.0.try_next().await.map_err(|error| self.explain(&error))?;
        token.map(|_| lock(&self.runs).try_recv().map_err(|error| self.failed(error))).transpose()
    }
}

impl Catalogue for Connection {
    async fn texts(&self, sql: &str) -> Result<Texts> {
        self.texts(sql).await
    }

    async fn ask<T: DeserializeOwned>(&self, sql: &str, arguments: &[Argument<'_>]) -> Result<Vec<T>> {
        let values = arguments.iter().map(|argument| match argument {
            Argument::Text(text) => text as &(dyn ToSql + Sync),
            Argument::Oids(oids) => oids,
        });
        let values: Vec<_> = values.collect();
        self.rows(sql, &values).await
    }

    fn locate(&self, error: Error) -> Error {
        error.in_file(self.address())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

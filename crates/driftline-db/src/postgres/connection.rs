//! One open connection.

use std::collections::HashMap;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use driftline_core::{Error, Result};
use futures::{TryStreamExt, future};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, CopyOutStream, SimpleQueryMessage, SimpleQueryRow, Statement};

use super::errors;
use super::sql::literal;
use crate::Address;
use crate::warehouse::Texts;

/// Values are spelled the same on every server, long work is not cut short, and a policy cannot hide rows unseen.
const PINNED: [(&str, &str); 13] = [
    ("DateStyle", "ISO"),
    ("IntervalStyle", "iso_8601"),
    ("TimeZone", "UTC"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("array_nulls", "on"),
    ("standard_conforming_strings", "on"),
    ("statement_timeout", "0"),
    ("transaction_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("idle_session_timeout", "0"),
    ("row_security", "off"),
    ("jit", "off"),
];

/// Statements that are started together go out in that order, in one round trip. Dropping it closes the socket
/// at once, even in the midst of a `COPY`.
pub(crate) struct Connection {
    /// Its own `copy_out` gives no data: use [`Self::copy_out`].
    pub client: Client,
    address: Address,
    prepared: Mutex<HashMap<String, Statement>>,
    runs: Mutex<UnboundedReceiver<Bytes>>,
    refused: Arc<AtomicBool>,
    /// Dropped after the client, so that an idle connection says goodbye first.
    _open: oneshot::Sender<()>,
}

/// A running `COPY TO STDOUT`.
pub(crate) struct CopyOut(Pin<Box<CopyOutStream>>);

impl Connection {
    pub(super) fn start(
        address: &Address,
        (client, driver): (Client, impl Future + Send + 'static),
        runs: UnboundedReceiver<Bytes>,
        refused: Arc<AtomicBool>,
    ) -> Self {
        let (open, closed) = oneshot::channel();
        // The driver's error reaches the client as a closed connection.
        tokio::spawn(async move { drop(future::select(pin!(driver), closed).await) });
        Self {
            client,
            address: address.clone(),
            prepared: Mutex::default(),
            runs: Mutex::new(runs),
            refused,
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

    /// Sets those of [`PINNED`] and of `more` that this server has.
    pub(crate) async fn pin_settings(&self, more: &[(&str, &str)]) -> Result<()> {
        let pairs = PINNED.iter().chain(more).map(|(name, value)| format!("({}, {})", literal(name), literal(value)));
        // A SQL_ASCII database may hold any bytes, and would fail a whole statement for one that is not UTF-8.
        self.execute(&format!(
            "select pg_catalog.set_config(name, value, false)
             from (values {}, ('client_encoding',
                   case current_setting('server_encoding') when 'SQL_ASCII' then 'SQL_ASCII' else 'UTF8' end)
             ) as pinned (name, value) where current_setting(name, true) is not null",
            pairs.collect::<Vec<_>>().join(", ")
        ))
        .await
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
        self.refused.swap(false, Ordering::Relaxed)
    }

    /// The value of an expression, which may be followed by `from`.
    pub(crate) async fn value<T: FromSqlOwned>(&self, expression: &str) -> Result<T> {
        let row = self.client.query_typed_one(&format!("select {expression}"), &[]).await;
        row.and_then(|row| row.try_get(0)).map_err(|error| self.explain(&error))
    }

    /// A query's rows as structs with its columns' names. It is prepared once a connection. An `oid` comes as
    /// text unless it is cast to `int8`.
    pub(crate) async fn rows<T: DeserializeOwned>(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<T>> {
        let known = lock(&self.prepared).get(sql).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => {
                let as_json = format!("select pg_catalog.textsend(pg_catalog.to_json(r)::text) from ({sql}) as r");
                let statement = self.client.prepare(&as_json).await.map_err(|error| self.explain(&error))?;
                lock(&self.prepared).insert(sql.into(), statement.clone());
                statement
            }
        };
        let rows = self.client.query(&statement, values).await.map_err(|error| self.explain(&error))?;
        let parse = |row: &tokio_postgres::Row| {
            let json = String::from_utf8_lossy(row.try_get(0).map_err(|error| self.explain(&error))?);
            serde_json::from_str(&json)
                .map_err(|error| self.failed(format!("its catalogue is not understood: {error}")))
        };
        rows.iter().map(parse).collect()
    }

    /// After an error, or if it is not read to its end, the connection is fit for nothing else.
    pub(crate) async fn copy_out(&self, sql: &str) -> Result<CopyOut> {
        Ok(CopyOut(Box::pin(self.client.copy_out(sql).await.map_err(|error| self.explain(&error))?)))
    }

    /// The next whole CopyData messages, with their headers.
    pub(crate) async fn next_run(&self, copy: &mut CopyOut) -> Result<Option<Bytes>> {
        let token = copy.0.try_next().await.map_err(|error| self.explain(&error))?;
        token.map(|_| lock(&self.runs).try_recv().map_err(|error| self.failed(error))).transpose()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! PostgreSQL's logical decoding, asked for in SQL.
//!
//! The slot is made first, then the snapshot is taken, and then the log is read to its end. Only the transactions that
//! the snapshot sees count, and the next read begins before the first that it does not.

mod lines;
mod slot;
mod tables;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Int64Type;
use async_trait::async_trait;
use bytes::Buf;
use driftline_core::Result;
use tokio_postgres::types::PgLsn;

use self::lines::Line;
use self::slot::Slot;
use self::tables::Tables;
use super::connection::Connection;
use super::decode::{Decoder, Format};
use super::snapshot::{Reader, Snapshot};
use super::sql::literal;
use crate::change_log::Collector;
use crate::{Address, ChangeLog, Changed, Chunk, Database, Followed, Following, LogPosition, LogRead, TableLog};

struct PgLog {
    slot: Slot,
    is_new: bool,
    _lock: Connection,
    identity: String,
    reader: Arc<Reader>,
    snapshot: Arc<Snapshot>,
}

pub(crate) async fn check(address: &Address) -> Result<()> {
    Slot::named(address, "").await?.check_settings()
}

pub(crate) async fn follow(address: &Address, connections: usize, name: &str) -> Result<Following> {
    let slot = Slot::named(address, name).await?;
    slot.check_settings()?;
    let lock = slot.lock().await?;
    let is_new = slot.ensure().await?;
    let database = super::open(address, connections).await?;
    let reader = Arc::clone(&database.reader);
    let snapshot = reader.snapshot().await?;
    let name = slot.name.clone();
    let log = PgLog { slot, is_new, _lock: lock, identity: database.identity(), reader, snapshot };
    Ok(Following { database: Arc::new(database), log: Box::new(log), slot: Some(name), is_slot_new: is_new })
}

pub(crate) async fn stop(address: &Address, name: &str) -> Result<Option<String>> {
    let slot = Slot::named(address, name).await?;
    let _lock = slot.lock().await?;
    if slot.state().await?.is_none() {
        return Ok(None);
    }
    slot.remove().await.map(|()| Some(slot.name))
}

#[async_trait]
impl ChangeLog for PgLog {
    async fn read(&mut self, since: Option<&LogPosition>, followed: &[Followed]) -> Result<LogRead> {
        let find = |connection: Arc<Connection>| async move { Tables::find(&connection, followed).await };
        let tables = self.reader.run(&self.snapshot, find).await?;
        let end = self.slot.end().await?;
        let history = format!("{} {}", self.identity, end.timeline);
        let flushed = self.lsn(&end.flushed)?;
        let confirmed = self.confirmed().await?;
        let earlier = since.map(|since| self.lsn(&since.at)).transpose()?;
        let lost = match since.zip(earlier) {
            None => None,
            Some(_) if self.is_new => Some("its replication slot was dropped, or fell too far behind"),
            Some((since, at)) if since.history != history || at > flushed => {
                Some("the server has been restored or replaced")
            }
            Some((_, at)) => (at < confirmed).then_some("its replication slot has been moved on"),
        };
        let start = earlier.filter(|_| lost.is_none());
        if let Some(start) = start.filter(|start| *start > confirmed) {
            self.slot.advance(start).await?;
        }

        let mut scan = LogScan::new(&tables, Collector::new(followed), &self.snapshot, start.unwrap_or(confirmed));
        if start.is_none() {
            scan.collector.lose_track_of_all();
        }
        if scan.passed < flushed {
            self.peek(flushed, &mut scan).await?;
        }
        let at = if scan.has_met_unseen { scan.passed } else { scan.passed.max(flushed) };
        let changes = scan.collector.finish(end.clock).into_iter().zip(tables.followed);
        let tables = changes.map(|(changed, table)| TableLog {
            definition: table.definition,
            changed: if table.is_logged { changed } else { Changed::Unlogged },
        });
        Ok(LogRead {
            position: LogPosition { history, at: at.to_string(), clock: end.clock },
            lost,
            tables: tables.collect(),
        })
    }

    async fn release(&mut self, position: &LogPosition) -> Result<u64> {
        let at = self.lsn(&position.at)?;
        if at > self.confirmed().await? {
            self.slot.advance(at).await?;
        }
        Ok(self.slot.state().await?.map_or(0, |state| state.held.max(0).unsigned_abs()))
    }
}

impl PgLog {
    fn lsn(&self, text: &str) -> Result<PgLsn> {
        text.parse().map_err(|_| self.slot.connection.failed(format!("`{text}` is no position in its log")))
    }

    async fn confirmed(&self) -> Result<PgLsn> {
        let confirmed = self.slot.state().await?.and_then(|state| state.confirmed);
        self.lsn(
            &confirmed
                .ok_or_else(|| self.slot.connection.failed("its replication slot was dropped meanwhile").transient())?,
        )
    }

    /// The server keeps the changes in a temporary file, and they come from there as a stream.
    async fn peek(&self, end: PgLsn, scan: &mut LogScan<'_>) -> Result<()> {
        let connection = &self.slot.connection;
        connection.execute(&(slot::begin(connection) + &connection.locals.our_settings())).await?;
        // Another program's message may hold any bytes.
        let line = match connection.locals.encoding.as_str() {
            "UTF8" | "SQL_ASCII" => "data".into(),
            own => {
                format!("case when get_byte(data, 0) = 109 then '' else convert(data, {}, 'UTF8') end", literal(own))
            }
        };
        let sql = format!(
            "copy (select case when get_byte(data, 0) = 67 then (lsn - '0/0')::int8 end, {line}
                   from pg_logical_slot_peek_binary_changes({}, '{end}', null, 'include-timestamp', '1', 'skip-empty-xacts', '1')
             ) to stdout (format binary)",
            literal(&self.slot.name)
        );
        let mut copy = connection.copy_out(&sql).await?;
        let mut decoder = Decoder::new(&[Format::Int64, Format::Bytes]);
        while let Some(mut unread) = connection.next_run(&mut copy).await? {
            while !unread.is_empty() {
                unread.advance(decoder.feed(&unread)?);
                decoder.take_chunk()?.iter().for_each(|chunk| scan.take(chunk));
            }
        }
        if !decoder.has_ended() {
            return Err(connection.failed("the server's changes stop short of their end mark"));
        }
        drop(copy);
        connection.execute("commit").await
    }
}

/// One pass over the log's lines.
struct LogScan<'a> {
    tables: &'a Tables,
    collector: Collector,
    /// The snapshot sees no transaction from this one on, and none of those that were open. Only their low halves are logged.
    next: u32,
    open: HashSet<u32>,
    is_seen: bool,
    has_met_unseen: bool,
    /// All before it is seen.
    passed: PgLsn,
}

impl<'a> LogScan<'a> {
    fn new(tables: &'a Tables, collector: Collector, snapshot: &Snapshot, start: PgLsn) -> Self {
        let numbers = snapshot.exported.extent.split([':', ',']).filter_map(|number| number.parse::<u64>().ok());
        let mut numbers = numbers.skip(1).map(|number| number as u32);
        let next = numbers.next().unwrap_or_default();
        Self { tables, collector, next, open: numbers.collect(), is_seen: true, has_met_unseen: false, passed: start }
    }

    fn take(&mut self, chunk: &Chunk) {
        let ends = chunk.columns[0].as_primitive::<Int64Type>();
        for (row, bytes) in chunk.columns[1].as_binary::<i32>().iter().enumerate() {
            let text = String::from_utf8_lossy(bytes.unwrap_or_default());
            match lines::parse(&text) {
                Line::Begin { transaction } => {
                    self.is_seen =
                        transaction.wrapping_sub(self.next).cast_signed() < 0 && !self.open.contains(&transaction);
                }
                Line::Commit { time } => {
                    self.collector.commit(|| time.unwrap_or_default());
                    if !self.has_met_unseen && ends.is_valid(row) {
                        self.passed = ends.value(row).cast_unsigned().into();
                    }
                }
                Line::Change { .. } if !self.is_seen => self.has_met_unseen = true,
                Line::Change { table, action, tuples } => match self.tables.position_of(table) {
                    // Its bytes were not UTF-8, so a key would not be found by them.
                    Some(position) if matches!(text, std::borrow::Cow::Owned(_)) => {
                        self.collector.lose_track_of(position)
                    }
                    Some(position) => self.tables.collect(position, action, tuples, &mut self.collector),
                    None => {}
                },
                Line::Other => {}
            }
        }
    }
}

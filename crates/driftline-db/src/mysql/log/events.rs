//! One pass over the events of a binary log.

use std::collections::{HashMap, HashSet};

use driftline_core::Result;
use futures::StreamExt;
use mysql_async::binlog::events::{Event, EventData, QueryEvent, RowsEventData, TableMapEvent};
use mysql_async::{BinlogStream, BinlogStreamRequest};

use super::cascades::{Deeds, Name};
use super::rows::LoggedTable;
use super::server::{Place, explain_denied};
use crate::Followed;
use crate::change_log::Collector;
use crate::mysql::errors::{code, explain};
use crate::mysql::sql::token;
use crate::mysql::{Source, catalogue};
use crate::sql::{Token, mentions};

/// The server no longer has the place that was asked for.
const LOG_IS_GONE: u16 = 1236;
const FORMAT_DESCRIPTION: u8 = 15;
/// The log's own word that changes are missing from it, and MariaDB's compressed statements and rows.
const UNREADABLE: [u8; 8] = [26, 165, 166, 167, 168, 169, 170, 171];
/// A statement that changes rows, in a session that logs statements. Its triggers may reach any table.
const WRITES: [&str; 8] = ["insert", "update", "delete", "replace", "load", "select", "with", "do"];
/// These may run another statement.
const WRAPPERS: [&str; 3] = ["set", "analyze", "explain"];
const DEFINITIONS: [&str; 5] = ["alter", "create", "drop", "rename", "truncate"];

pub(super) struct LogScan<'a> {
    source: &'a Source,
    followed: &'a [Followed],
    positions: HashMap<Name, usize>,
    tables: HashMap<usize, LoggedTable>,
    pub collector: Collector,
    deeds: HashMap<Name, Deeds>,
    /// The two-phase transactions whose rows have been seen.
    prepared: HashSet<String>,
    /// The last time that a commit was given. The log has whole seconds, and no two commits may have the same time.
    pub clock: i64,
    /// When each file was begun, which tells it from an earlier one of its name.
    pub births: HashMap<String, u32>,
    has_format: bool,
    /// Within a compressed transaction.
    is_in_transaction: bool,
}

impl<'a> LogScan<'a> {
    pub(super) fn new(source: &'a Source, followed: &'a [Followed], clock: i64) -> Self {
        let names = followed.iter().map(|it| (it.table.schema.clone(), it.table.name.clone()));
        Self {
            source,
            followed,
            positions: names.zip(0..).collect(),
            tables: HashMap::new(),
            collector: Collector::new(followed),
            deeds: HashMap::new(),
            prepared: HashSet::new(),
            clock,
            births: HashMap::new(),
            has_format: false,
            is_in_transaction: false,
        }
    }

    /// Says whether the server still has that stretch.
    pub(super) async fn read(&mut self, start: &Place, end: &Place) -> Result<bool> {
        let mut connection = self.source.connector.open().await?;
        // Without it, MariaDB puts other events in the place of its own.
        connection.run("set @mariadb_slave_capability = 4").await.map_err(explain)?;
        // A reader that has no number of its own takes the place of no replica.
        let request =
            BinlogStreamRequest::new(0).with_non_blocking().with_filename(start.file.as_bytes()).with_pos(start.offset);
        let mut events =
            connection.into_driver().map_err(explain)?.get_binlog_stream(request).await.map_err(explain_denied)?;
        let mut at = start.clone();
        self.has_format = false;
        while !(at.has_reached(end) && self.births.contains_key(&at.file)) {
            match events.next().await {
                Some(Ok(event)) => self.take(&event, &events, &mut at).await?,
                Some(Err(error)) if code(&error) != Some(LOG_IS_GONE) => return Err(explain_denied(error)),
                Some(Err(_)) | None => return Ok(false),
            }
        }
        // The events of a compressed transaction come after the one that has its place.
        while self.is_in_transaction
            && let Some(Ok(event)) = events.next().await
        {
            self.take(&event, &events, &mut at).await?;
        }
        let _ = events.close().await;
        Ok(true)
    }

    async fn take(&mut self, event: &Event, events: &BinlogStream, at: &mut Place) -> Result<()> {
        let header = event.header();
        let kind = header.event_type_raw();
        if kind == FORMAT_DESCRIPTION {
            self.births.insert(at.file.clone(), header.timestamp());
            self.has_format = true;
        }
        at.offset = at.offset.max(header.log_pos().into());
        match event.read_data() {
            // Before the format is known, a name may have a checksum at its end.
            Ok(Some(EventData::RotateEvent(next))) if self.has_format => {
                let next = Place { file: next.name().into(), offset: next.position() };
                if next.has_reached(at) {
                    *at = next;
                }
            }
            Ok(Some(EventData::TransactionPayloadEvent(_))) => self.is_in_transaction = true,
            Ok(Some(EventData::XidEvent(_))) => self.commit(header.timestamp()),
            Ok(Some(EventData::QueryEvent(query))) => self.take_statement(&query, header.timestamp()),
            Ok(Some(EventData::ExecuteLoadQueryEvent(_))) => self.collector.lose_track_of_all(),
            Ok(Some(EventData::RowsEvent(rows))) => match events.get_tme(rows.table_id()) {
                Some(map) => self.take_rows(&rows, map).await?,
                None => self.collector.lose_track_of_all(),
            },
            _ if UNREADABLE.contains(&kind) => self.collector.lose_track_of_all(),
            Err(_) if header.event_type().is_ok() && is_of_rows(kind) => self.collector.lose_track_of_all(),
            _ => {}
        }
        Ok(())
    }

    fn commit(&mut self, second: u32) {
        self.is_in_transaction = false;
        self.collector.commit(|| {
            self.clock = (self.clock + 1).max(i64::from(second) * 1_000_000);
            self.clock
        });
    }

    pub(super) fn lose_track_of(&mut self, name: &Name) {
        self.positions.get(name).into_iter().for_each(|position| self.collector.lose_track_of(*position));
    }

    fn take_statement(&mut self, event: &QueryEvent, second: u32) {
        let text = event.query();
        let words = words_of(&text);
        let verb = words.first().map_or("", String::as_str);
        let is_within = |schema: &str| event.schema().eq_ignore_ascii_case(schema) || mentions(&text, schema);
        let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        match verb {
            "commit" | "rollback" if words.len() == 1 => self.commit(second),
            "xa" => {
                let name = text.splitn(3, ' ').nth(2).unwrap_or_default().trim_end_matches(" ONE PHASE");
                match words.get(1).map_or("", String::as_str) {
                    "end" => {
                        self.prepared.insert(name.into());
                        self.is_in_transaction = false;
                    }
                    "commit" if !self.prepared.remove(name) => self.collector.lose_track_of_all(),
                    _ => {}
                }
            }
            _ if WRITES.contains(&verb) || (WRAPPERS.contains(&verb) && has_any(&WRITES)) => {
                self.collector.lose_track_of_all()
            }
            // Its names are in its session's character set.
            _ if has_any(&DEFINITIONS) && str::from_utf8(event.query_raw()).is_err() => {
                self.collector.lose_track_of_all()
            }
            _ if has_any(&DEFINITIONS) => {
                for (position, Followed { table, .. }) in self.followed.iter().enumerate() {
                    let is_named = mentions(&text, &table.name)
                        || words.get(1).is_some_and(|it| it == "database" || it == "schema");
                    if is_named && is_within(&table.schema) {
                        self.collector.lose_track_of(position);
                    }
                }
            }
            _ => {}
        }
    }

    async fn take_rows(&mut self, event: &RowsEventData<'_>, map: &TableMapEvent<'_>) -> Result<()> {
        let name = (map.database_name().into_owned(), map.table_name().into_owned());
        let position = self.positions.get(&name).copied();
        let deeds = self.deeds.entry(name).or_insert(Deeds::NONE);
        if event.columns_before_image().is_some() {
            deeds.has_deletes |= event.columns_after_image().is_none();
            deeds.has_updates |= event.columns_after_image().is_some();
        }
        let Some(position) = position.filter(|position| !self.collector.is_unknown(*position)) else { return Ok(()) };
        if !self.tables.contains_key(&position) {
            let mut control = self.source.control().await?;
            let described =
                catalogue::table(&mut control, &self.source.connector.server, &self.followed[position].table).await;
            control.release();
            match described {
                Ok(described) => drop(self.tables.insert(position, LoggedTable::new(described))),
                Err(error) if error.is_transient() => return Err(error),
                // Its own copy says what is wrong.
                Err(_) => {}
            }
        }
        let table = self.tables.get_mut(&position);
        if table.and_then(|table| table.collect(position, event, map, &mut self.collector)).is_none() {
            self.collector.lose_track_of(position);
        }
        Ok(())
    }

    /// Of the tables that were written to.
    pub(super) fn deeds(&self) -> HashMap<Name, Deeds> {
        let mut all = self.deeds.clone();
        for (name, deeds) in &mut all {
            let position = self.positions.get(name).filter(|position| !self.collector.is_unknown(**position));
            deeds.columns = position.and_then(|position| self.tables.get(position)).map(LoggedTable::updated_columns);
        }
        all
    }
}

/// A statement, a table's map or its rows.
fn is_of_rows(kind: u8) -> bool {
    matches!(kind, 2 | 19 | 23..=25 | 30..=32 | 39)
}

/// In lower case, without comments and what is quoted.
fn words_of(sql: &str) -> Vec<String> {
    let mut plain = Vec::new();
    let mut rest = sql.as_bytes();
    while let [first, ..] = rest {
        let (Token::Code(length) | Token::Comment(length)) = token(rest);
        // The server runs what is in `/*! */`.
        let is_code = rest.starts_with(b"/*!") || rest.starts_with(b"/*M!");
        let length = if is_code { 3 } else { length };
        plain.push(if length == 1 { first.to_ascii_lowercase() } else { b' ' });
        rest = &rest[length..];
    }
    let words = plain.split(|byte| !byte.is_ascii_alphabetic() && *byte != b'_').filter(|word| !word.is_empty());
    words.map(|word| String::from_utf8_lossy(word).into()).collect()
}

//! What a server says of its binary log: its settings, and how far it goes.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use driftline_core::{Error, Opt, Result};
use mysql_async::Row;
use mysql_async::prelude::Queryable;

use crate::change_log::unavailable;
use crate::mysql::connection::{Connection, Server};
use crate::mysql::errors::{code, explain};

const SETTINGS: &str = "show global variables where variable_name in
    ('log_bin', 'binlog_format', 'read_only', 'log_slave_updates', 'log_replica_updates')";
/// A transaction holds this lock from before it is logged until it can be seen.
const COMMITTING: &str = "select object_instance_begin from performance_schema.metadata_locks where object_type = 'COMMIT' and lock_status = 'GRANTED'";
/// What a commit is given to be seen, where the login may not look at those locks.
const COMMIT_TIME: Duration = Duration::from_millis(250);
const LONGEST_COMMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub file: String,
    pub offset: u64,
}

impl Place {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (file, offset) = text.rsplit_once(':')?;
        Some(Self { file: file.into(), offset: offset.parse().ok()? })
    }

    pub(super) fn has_reached(&self, end: &Self) -> bool {
        (self.file.len(), &self.file, self.offset) >= (end.file.len(), &end.file, end.offset)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}

fn refusal(cause: &str, hint: &str) -> Error {
    unavailable(cause, format!("{hint}; {} needs no setting", Opt::Cursor))
}

/// For an error of a command that only a replica may give.
pub(super) fn explain_denied(error: mysql_async::Error) -> Error {
    match code(&error) {
        Some(1045 | 1227) => refusal(
            "this login may not read the binary log",
            "run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* for it",
        ),
        _ => explain(error),
    }
}

pub(super) async fn check_settings(connection: &mut Connection, server: &Server, database: Option<&str>) -> Result<()> {
    let rows: Vec<(String, String)> = connection.rows(SETTINGS, ()).await.map_err(explain)?;
    let settings: HashMap<String, String> = rows.into_iter().collect();
    let is = |name: &str, value: &str| settings.get(name).is_some_and(|own| own.eq_ignore_ascii_case(value));
    if !is("log_bin", "ON") {
        return Err(refusal("the server keeps no binary log", "start it with log_bin and binlog_format = ROW"));
    }
    if settings.contains_key("binlog_format") && !is("binlog_format", "ROW") {
        return Err(refusal(
            "the server's binlog_format is not ROW, so its log does not show each row",
            "set binlog_format = ROW",
        ));
    }
    if is("read_only", "ON") && (is("log_slave_updates", "OFF") || is("log_replica_updates", "OFF")) {
        return Err(refusal(
            "the server is a replica that does not log what it is sent",
            "start it with log_slave_updates",
        ));
    }
    let status = status(connection, server).await?;
    let [only, ignored] = [2, 3].map(|at| status.get_opt::<String, _>(at).and_then(Result::ok).unwrap_or_default());
    let lists = |names: &str| database.is_none_or(|database| names.split(',').any(|name| name == database));
    if (!only.is_empty() && (database.is_none() || !lists(&only))) || (!ignored.is_empty() && lists(&ignored)) {
        return Err(refusal(
            "the server leaves this database out of its log",
            "change binlog_do_db or binlog_ignore_db",
        ));
    }
    Ok(())
}

async fn status(connection: &mut Connection, server: &Server) -> Result<Row> {
    let sql =
        if server.is_mariadb || server.version < (8, 2, 0) { "show master status" } else { "show binary log status" };
    let row = connection.driver().map_err(explain)?.query_first(sql).await.map_err(explain_denied)?;
    row.ok_or_else(|| refusal("the server keeps no binary log", "start it with log_bin"))
}

/// All that can be seen is before it.
pub(super) async fn end(connection: &mut Connection, server: &Server) -> Result<Place> {
    let status = status(connection, server).await?;
    let file = status.get_opt(0).and_then(Result::ok);
    let place = file.zip(status.get_opt(1).and_then(Result::ok)).map(|(file, offset)| Place { file, offset });
    place.ok_or_else(|| crate::errors::database_failed("the server does not say how far its log goes"))
}

/// All that is before it can be seen. A transaction is logged a moment before that.
pub(super) async fn seen_end(connection: &mut Connection, server: &Server) -> Result<Place> {
    if server.is_mariadb {
        connection.run("start transaction with consistent snapshot").await.map_err(explain)?;
        let rows: Vec<(String, String)> =
            connection.rows("show status like 'binlog_snapshot%'", ()).await.map_err(explain)?;
        connection.run("commit").await.map_err(explain)?;
        let value = |word: &str| rows.iter().find(|(name, _)| name.ends_with(word)).map_or("", |(_, value)| value);
        if let Some(place) = Place::parse(&format!("{}:{}", value("file"), value("position"))) {
            return Ok(place);
        }
    }
    let place = end(connection, server).await?;
    let waited = tokio::time::timeout(LONGEST_COMMIT, wait_for_commits(connection)).await;
    if !matches!(waited, Ok(Ok(()))) {
        tokio::time::sleep(COMMIT_TIME).await;
    }
    Ok(place)
}

async fn wait_for_commits(connection: &mut Connection) -> mysql_async::Result<()> {
    let mut open: Vec<u64> = connection.rows(COMMITTING, ()).await?;
    while !open.is_empty() {
        tokio::time::sleep(Duration::from_millis(2)).await;
        let now: Vec<u64> = connection.rows(COMMITTING, ()).await?;
        open.retain(|lock| now.contains(lock));
    }
    Ok(())
}

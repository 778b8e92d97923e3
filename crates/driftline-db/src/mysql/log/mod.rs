//! The binary log of MySQL and MariaDB. Nothing is made on the server, which purges its log as it is told to.
//!
//! The log is read up to a place before which all can be seen. If a table has changed, the snapshot is then taken, and
//! the log is read on to past that. The next read begins at the first of the two places.

mod cascades;
mod events;
mod rows;
mod server;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::Result;

use self::events::LogScan;
use self::server::Place;
use super::connection::Connection;
use super::errors::explain;
use super::{MySql, Source};
use crate::errors::database_failed;
use crate::{Address, ChangeLog, Changed, Followed, Following, LogPosition, LogRead, TableLog};

struct BinaryLog {
    source: Arc<Source>,
    /// It holds the lock.
    connection: Connection,
}

pub(crate) async fn check(address: &Address) -> Result<()> {
    BinaryLog::open(address, 1).await.map(drop)
}

pub(crate) async fn follow(address: &Address, connections: usize, name: &str) -> Result<Following> {
    let mut log = BinaryLog::open(address, connections).await?;
    let lock = "select get_lock(concat('driftline_', ?, '_', crc32(coalesce(database(), ''))), 31536000)";
    log.connection.rows::<Option<u8>>(lock, (name,)).await.map_err(|error| log.source.locate(explain(error)))?;
    Ok(Following {
        database: Arc::new(MySql(Arc::clone(&log.source))),
        log: Box::new(log),
        slot: None,
        is_slot_new: false,
    })
}

#[async_trait]
impl ChangeLog for BinaryLog {
    async fn read(&mut self, since: Option<&LogPosition>, tables: &[Followed]) -> Result<LogRead> {
        self.read_since(since, tables).await.map_err(|error| self.source.locate(error))
    }

    async fn release(&mut self, _: &LogPosition) -> Result<u64> {
        Ok(0)
    }
}

impl BinaryLog {
    async fn open(address: &Address, connections: usize) -> Result<Self> {
        let source = super::open(address, connections).await?;
        let connector = &source.connector;
        let checked = async {
            let mut connection = connector.open().await?;
            server::check_settings(&mut connection, &connector.server, connector.database()).await.map(|()| connection)
        };
        Ok(Self { connection: checked.await.map_err(|error| source.locate(error))?, source })
    }

    async fn read_since(&mut self, since: Option<&LogPosition>, followed: &[Followed]) -> Result<LogRead> {
        let Self { source, connection } = self;
        let connector = &source.connector;
        let seen = server::seen_end(connection, &connector.server).await?;
        let mut scan = LogScan::new(source, followed, since.map_or(0, |since| since.clock));
        let history =
            |scan: &LogScan, place: &Place| format!("{} {:?}", connector.server.name, scan.births.get(&place.file));

        let mut is_whole = false;
        if let Some((since, start)) = since.and_then(|since| Some((since, Place::parse(&since.at)?))) {
            is_whole =
                seen.has_reached(&start) && scan.read(&start, &seen).await? && history(&scan, &start) == since.history;
        }
        if !is_whole {
            scan.collector.lose_track_of_all();
            if !scan.read(&seen, &seen).await? {
                return Err(database_failed("its binary log was purged while it was read").transient());
            }
        }
        note_cascades(source, connection, &mut scan).await?;
        if is_whole && scan.collector.has_changes() {
            source.snapshot().await?;
            let end = server::end(connection, &connector.server).await?;
            scan.collector.begin_overlap();
            if end != seen {
                if !scan.read(&seen, &end).await? {
                    scan.collector.lose_track_of_all();
                }
                note_cascades(source, connection, &mut scan).await?;
            }
        }

        let now = "select cast(@@timestamp * 1000000 as signed)";
        let now: i64 = connection.rows(now, ()).await.map_err(explain)?.pop().unwrap_or_default();
        let position = LogPosition { history: history(&scan, &seen), at: seen.to_string(), clock: scan.clock.max(now) };
        let changes = scan.collector.finish(position.clock).into_iter().zip(followed);
        let tables = changes.map(|(changed, Followed { table, .. })| TableLog {
            // The log has each change of a definition.
            definition: String::new(),
            changed: if table.is_view { Changed::Unlogged } else { changed },
        });
        let lost = (since.is_some() && !is_whole).then_some("its binary log has been purged or reset");
        Ok(LogRead { position, lost, tables: tables.collect() })
    }
}

async fn note_cascades(source: &Source, connection: &mut Connection, scan: &mut LogScan<'_>) -> Result<()> {
    let reached = cascades::reached(connection, source.connector.database(), scan.deeds()).await.map_err(explain)?;
    reached.iter().for_each(|name| scan.lose_track_of(name));
    Ok(())
}

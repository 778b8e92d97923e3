//! A database's log of changes. It is asked only which keys have changed: their rows are then read from the tables.
//!
//! So it does not matter that a log leaves out large values or computed columns, or spells values in a way of its own.
//! Only the versions between two reads, which a history wants, come from the log itself.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::{Change, Database, Listed, Logged, Values};

/// What the changes of all tables may take. Past it, the table with the most is to be copied again.
const MOST_BYTES: usize = 128 << 20;
const BYTES_PER_CHANGE: usize = 80;

/// A database as of one moment, with its log up to that moment. Whoever opens the same log meanwhile waits.
#[expect(missing_debug_implementations, reason = "its log is little but connections")]
pub struct Following {
    pub database: Arc<dyn Database>,
    pub log: Box<dyn ChangeLog>,
    /// What the server calls the thing that holds the log back, if anything does.
    pub slot: Option<String>,
    pub is_slot_new: bool,
}

#[async_trait]
pub trait ChangeLog: Send {
    /// What has become of these tables since an earlier [`LogRead::position`].
    async fn read(&mut self, since: Option<&LogPosition>, tables: &[Followed]) -> Result<LogRead>;

    /// Lets the server forget all before this position. Gives the bytes of log that are still held for us.
    async fn release(&mut self, position: &LogPosition) -> Result<u64>;
}

#[derive(Clone, Debug)]
pub struct Followed {
    pub table: Listed,
    pub wants_versions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPosition {
    /// Positions compare only within one.
    pub history: String,
    /// As the server spells it.
    pub at: String,
    /// The server's time then, in microseconds.
    pub clock: i64,
}

#[derive(Debug)]
pub struct LogRead {
    /// Where the next read is to begin.
    pub position: LogPosition,
    /// Why the log no longer reaches back to the earlier position.
    pub lost: Option<&'static str>,
    /// One for each table that was asked about.
    pub tables: Vec<TableLog>,
}

#[derive(Clone, Debug)]
pub struct TableLog {
    /// If this changes, any row may have, though the log shows nothing.
    pub definition: String,
    pub changed: Changed,
}

#[derive(Clone, Debug)]
pub enum Changed {
    Nothing,
    Keys(Arc<Logged>),
    /// Some rows, but the log does not say which.
    Unknown,
    /// The table is not in the log at all.
    Unlogged,
}

/// A server that is not set up to show its changes.
pub(crate) fn unavailable(cause: impl std::fmt::Display, hint: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::ChangeLogUnavailable, cause).with_hint(hint)
}

/// Gathers a log's changes by table, in bounded memory. Until it finishes, a change's time is the number of its transaction.
pub(crate) struct Collector {
    tables: Vec<Collected>,
    commit_times: Vec<i64>,
    sequence: i64,
    bytes: usize,
    has_open_changes: bool,
    is_in_overlap: bool,
}

#[derive(Default)]
struct Collected {
    wants_versions: bool,
    is_unknown: bool,
    keys: HashMap<Values, (i64, bool)>,
    /// By key.
    partial: HashMap<Values, Partial>,
    logged: Logged,
    key_bytes: usize,
    version_bytes: usize,
}

/// A key's last versions, which the log has only in part. They count if no later change touches what they lack.
struct Partial {
    /// The positions of the columns that they all left as they were. Empty if not even that is known.
    kept: Vec<usize>,
    first_transaction: i64,
    versions: Vec<Change>,
}

impl Collector {
    pub(crate) fn new(tables: &[Followed]) -> Self {
        let begin = |table: &Followed| Collected { wants_versions: table.wants_versions, ..Collected::default() };
        Self {
            tables: tables.iter().map(begin).collect(),
            commit_times: Vec::new(),
            sequence: 0,
            bytes: 0,
            has_open_changes: false,
            is_in_overlap: false,
        }
    }

    pub(crate) fn is_unknown(&self, table: usize) -> bool {
        self.tables[table].is_unknown
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.tables.iter().any(|table| table.is_unknown || !table.keys.is_empty())
    }

    pub(crate) fn wants_versions(&self, table: usize) -> bool {
        self.tables[table].wants_versions
    }

    /// The next read will see the later changes again. A history leaves their keys to that, to keep its versions in order.
    pub(crate) fn begin_overlap(&mut self) {
        self.is_in_overlap = true;
    }

    pub(crate) fn lose_track_of(&mut self, table: usize) {
        let lost = std::mem::replace(&mut self.tables[table], Collected { is_unknown: true, ..Collected::default() });
        self.bytes -= lost.key_bytes + lost.version_bytes;
    }

    pub(crate) fn lose_track_of_all(&mut self) {
        (0..self.tables.len()).for_each(|table| self.lose_track_of(table));
    }

    /// `row` is the whole of it, if the log has that.
    pub(crate) fn put(&mut self, table: usize, key: Values, row: Option<Values>) {
        self.add(table, key, row, Vec::new(), false);
    }

    /// For a row that has `true` in place of the values which it has `kept`.
    pub(crate) fn put_keeping(&mut self, table: usize, key: Values, row: Values, kept: Vec<usize>) {
        self.add(table, key, Some(row), kept, false);
    }

    pub(crate) fn delete(&mut self, table: usize, key: Values) {
        self.add(table, Arc::clone(&key), Some(key), Vec::new(), true);
    }

    fn add(&mut self, table: usize, key: Values, version: Option<Values>, kept: Vec<usize>, is_delete: bool) {
        let table = &mut self.tables[table];
        if table.is_unknown || (self.is_in_overlap && table.wants_versions) {
            table.keys.remove(&key);
            return;
        }
        let time = self.commit_times.len() as i64;
        let before = table.key_bytes + table.version_bytes;
        if table.wants_versions {
            self.sequence += 1;
            table.add_version(
                &key,
                version.map(|values| Change { values, time, sequence: self.sequence, was_deleted: is_delete }),
                kept,
                time,
            );
        }
        let known = table.keys.entry(key).or_insert_with_key(|key| {
            table.key_bytes += key.len() + BYTES_PER_CHANGE;
            (time, false)
        });
        *known = (time, known.1 || is_delete);
        self.bytes += table.key_bytes + table.version_bytes - before;
        self.has_open_changes = true;
        if self.bytes > MOST_BYTES {
            self.make_room();
        }
    }

    fn make_room(&mut self) {
        let size = |at: &usize| self.tables[*at].key_bytes + self.tables[*at].version_bytes;
        let Some(largest) = (0..self.tables.len()).max_by_key(size) else { return };
        let table = &mut self.tables[largest];
        if table.version_bytes == 0 {
            return self.lose_track_of(largest);
        }
        self.bytes -= std::mem::take(&mut table.version_bytes);
        table.wants_versions = false;
        table.partial.clear();
        table.logged = Logged { has_dropped_versions: true, ..Logged::default() };
    }

    /// Ends a transaction. `time` is asked only if that had changes.
    pub(crate) fn commit(&mut self, time: impl FnOnce() -> i64) {
        if std::mem::take(&mut self.has_open_changes) {
            self.commit_times.push(time());
        }
    }

    /// `now` is for changes whose commit has not been seen.
    pub(crate) fn finish(self, now: i64) -> Vec<Changed> {
        let time_of = |transaction: i64| self.commit_times.get(transaction as usize).copied().unwrap_or(now);
        let finish = |Collected { is_unknown, keys, partial, mut logged, .. }| match (
            is_unknown,
            keys.is_empty() && logged.versions.is_empty() && logged.deletes.is_empty(),
        ) {
            (true, _) => Changed::Unknown,
            (false, true) => Changed::Nothing,
            (false, false) => {
                let change = |(values, (time, was_deleted))| Change { values, time, sequence: i64::MAX, was_deleted };
                logged.has_kept_values = partial.values().any(|partial| !partial.versions.is_empty());
                logged.versions.extend(partial.into_values().flat_map(|partial| partial.versions));
                logged.keys = keys.into_iter().map(change).collect();
                // Whole numbers then come in order, and the server reads each page of its index once.
                logged.keys.sort_unstable_by(|a, b| (a.values.len(), &a.values).cmp(&(b.values.len(), &b.values)));
                for change in logged.keys.iter_mut().chain(&mut logged.versions).chain(&mut logged.deletes) {
                    change.time = time_of(change.time);
                }
                Changed::Keys(Arc::new(logged))
            }
        };
        self.tables.into_iter().map(finish).collect()
    }
}

impl Collected {
    fn add_version(&mut self, key: &Values, version: Option<Change>, kept: Vec<usize>, transaction: i64) {
        self.version_bytes += version.as_ref().map_or(0, |version| version.values.len() + BYTES_PER_CHANGE);
        let mut partial = Partial { kept, first_transaction: transaction, versions: Vec::new() };
        match self.partial.remove(key) {
            Some(earlier) if !earlier.kept.is_empty() && earlier.kept == partial.kept => partial = earlier,
            Some(earlier) => self.logged.has_partial_versions |= earlier.first_transaction != transaction,
            None => {}
        }
        match version {
            Some(version) if version.was_deleted => self.logged.deletes.push(version),
            Some(version) if partial.kept.is_empty() => self.logged.versions.push(version),
            version => {
                partial.versions.extend(version);
                self.partial.insert(Arc::clone(key), partial);
            }
        }
    }
}

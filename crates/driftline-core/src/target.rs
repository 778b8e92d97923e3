//! Where rows go. A load opens a [`Session`], writes through a [`Sink`], and commits.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::ObjectStore;
use object_store::path::Path;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use serde::{Deserialize, Serialize};

use crate::census::{Census, Matched};
pub use crate::ledger::Deletes;
use crate::ledger::{Attempt, Fingerprint, Ledger};
use crate::source::{Bounds, RowRule};
use crate::{Column, Error, ErrorCode, KeptReject, NewNames, Result, keyword_enum};

keyword_enum! {
    /// How Parquet pages are compressed.
    #[derive(Default)]
    #[non_exhaustive]
    Compression {
        /// Quick, and read by everything.
        #[default]
        Snappy = "snappy",
        /// Smaller and slower.
        Zstd = "zstd",
        /// Not at all.
        None = "none",
    }
}

keyword_enum! {
    /// What a load does with the rows that its target already has.
    #[derive(Default)]
    #[non_exhaustive]
    Mode {
        /// Add the files that are new to the ledger.
        #[default]
        Append = "append",
        /// Swap all rows, and start the ledger afresh.
        Replace = "replace",
        /// Start the schema afresh too.
        Recreate = "recreate",
        /// Add rows with new keys, and update those with known ones.
        Merge = "merge",
        /// Take each file for the whole truth: merge its rows, and delete the keys that it lacks.
        Snapshot = "snapshot",
    }
}

/// The table that loads go to, or the tables that the sections of a file go to.
#[async_trait]
pub trait Target: Debug + Send + Sync {
    /// Reads the state, in which a table that does not exist yet is empty. It writes only to complete
    /// a load that committed and was cut short.
    async fn open(&self) -> Result<Box<dyn Session>>;

    /// The state that [`Self::open`] would find. Never writes.
    async fn peek(&self) -> Result<TargetState> {
        Ok(self.open().await?.state().clone())
    }

    /// Refuses what [`Session::commit`] would refuse before it wrote anything. It is for a dry run, and never writes.
    async fn rehearse(&self, _commit: &Commit) -> Result<()> {
        Ok(())
    }

    /// What the table, as last seen, asks of rows that have these columns.
    fn rules(&self, _table: usize, _columns: &[Column]) -> Result<Vec<Arc<dyn RowRule>>> {
        Ok(Vec::new())
    }

    /// The SQL that goes with a commit on top of `before`, for the report. Never writes.
    async fn statements(&self, _before: &TargetState, _tables: &[TableChange]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Some columns of all the rows of a table, as last seen, in the types asked for and in no order. A column that it
    /// lacks is null. It is for a target that keeps no [`TableFiles`], and never writes.
    async fn stored_rows(&self, _table: usize, _columns: &[Column]) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        Err(unsupported("cannot give its rows back"))
    }

    /// The same target, for one commit that gives the columns of `before` these names, and drops the others. There are
    /// names for each table.
    fn for_migration(&self, _before: &TargetState, _names: &[NewNames]) -> Result<Box<dyn Target>> {
        Err(unsupported("is replaced whole, and has nothing to migrate"))
    }

    /// Its loads, refused ones too, oldest first.
    async fn history(&self) -> Result<Vec<Attempt>> {
        Err(unsupported("keeps no history"))
    }

    /// Whose rows a table has now. It is for a target that keeps no [`TableFiles`], and never writes.
    async fn census(&self, _table: usize) -> Result<Census> {
        Err(unsupported("cannot count its rows"))
    }

    /// Something that changes when anyone deletes rows of its tables, where that is much cheaper than a [`Self::census`].
    async fn deletion_mark(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The rejects that stand, oldest load first.
    async fn rejects(&self) -> Result<BoxStream<'static, Result<KeptReject>>> {
        Err(unsupported("keeps no rejects"))
    }

    /// The tables of its sections, if it has any. It must have been loaded before.
    async fn sections(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Its table as a load left it.
    async fn as_of(&self, _load_id: u64) -> Result<TableState> {
        Err(unsupported("keeps no earlier versions"))
    }

    /// Removes the files that neither a reader within `retain` nor a running load needs.
    async fn vacuum(&self, _retain: Option<Duration>, _is_dry_run: bool) -> Result<Vacuumed> {
        Err(unsupported("has no files to remove"))
    }
}

fn unsupported(lack: &str) -> Error {
    Error::new(ErrorCode::UnsupportedTarget, format!("this kind of target {lack}"))
}

/// What a vacuum removed, or would.
#[derive(Clone, Debug, Default)]
pub struct Vacuumed {
    pub removed: Vec<RemovedFile>,
    /// Loads that may be running. What they need was left.
    pub running_loads: usize,
}

/// A file that a table no longer needed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RemovedFile {
    /// Its path below the table's folder.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// `data` that left the table, a `leftover` of a load, `rejects` that no longer stand, or a part of the `log`.
    pub kind: &'static str,
}

#[doc(hidden)]
impl RemovedFile {
    pub fn new(path: String, bytes: u64, kind: &'static str) -> Self {
        Self { path, bytes, kind }
    }
}

/// One load's dealings with a target.
#[async_trait]
pub trait Session: Send + Sync {
    fn state(&self) -> &TargetState;

    /// Takes a number that no other load of this target has. Comes before any writing.
    async fn claim_load_id(&mut self) -> Result<u64>;

    /// Where to write rows of these columns for one of [`TargetState::tables`]. No reader sees
    /// them before [`Self::commit`].
    fn sink(&self, table: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>>;

    /// Files that a sink of these columns wrote, to be read again before the commit. `None` for a
    /// target that keeps no Parquet files.
    fn written_files(&self, _table: usize, _columns: &[Column], _data: &[DataFile]) -> Result<Option<TableFiles>> {
        Ok(None)
    }

    /// Lands rows, schema, ledger and rejects together or not at all, provided that the table is
    /// still as [`Self::state`] describes it.
    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome>;

    /// What the last commit found, where the target merges by itself. The report that it has stored has taken this in.
    fn matched(&self) -> Matched {
        Matched::default()
    }

    /// Keeps a refused load's account and rejects, and changes no row.
    async fn refuse(&mut self, attempt: &Attempt, rejects: &[RejectFile]) -> Result<()>;

    /// Keeps what these files were seen to hold, for [`Ledger::known_hash`]. Needs no load number.
    async fn note_sightings(&mut self, files: &[Fingerprint]) -> Result<()>;

    /// Removes what this session wrote that no commit or refusal kept. Best effort.
    async fn close(self: Box<Self>);
}

/// A target at one moment.
#[derive(Clone, Debug, Default)]
pub struct TargetState {
    /// The target keeps no ledger, and each load replaces it.
    pub replaced_whole: bool,
    pub ledger: Ledger,
    /// One, or one for each table that the target was made with.
    pub tables: Vec<TableState>,
}

#[derive(Clone, Debug, Default)]
pub struct TableState {
    /// The columns, audit columns included. `None` if there is no table yet, or if every load
    /// replaces it whole.
    pub columns: Option<Vec<Column>>,
    /// Another program created the table.
    pub foreign: bool,
    pub has_rows: bool,
    /// The Parquet files of a table that the engine must rewrite to widen or restate.
    pub files: Option<TableFiles>,
}

/// The live Parquet files of a table.
#[derive(Clone, Debug)]
pub struct TableFiles {
    pub store: Arc<dyn ObjectStore>,
    /// The address of the store's root, by which another process finds it.
    pub root: String,
    /// The columns as the files hold them. It differs from the table's where storage lacks a type,
    /// and an older file may lack columns.
    pub stored_schema: SchemaRef,
    /// Columns whose values are in [`LiveFile::partition_values`] and not in the files.
    pub partition_columns: Vec<String>,
    pub live: Vec<LiveFile>,
    /// Each table format has its own encoding of [`LiveFile::statistics`].
    pub parse_statistics: fn(&Self) -> Box<dyn FileStatistics + '_>,
}

impl TableFiles {
    pub fn statistics(&self) -> Box<dyn FileStatistics + '_> {
        (self.parse_statistics)(self)
    }
}

/// What is known of each live file without reading it. Each array has an item for each file, null where nothing is known.
pub trait FileStatistics: Send + Sync {
    /// As `UInt64`.
    fn row_counts(&self) -> ArrayRef;

    /// As `UInt64`.
    fn null_counts(&self, column: &str) -> ArrayRef;

    /// In the column's type.
    fn bounds(&self, column: &Column) -> Option<Bounds>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveFile {
    /// The whole path in the store.
    pub path: Path,
    pub bytes: u64,
    /// The least and greatest `_load_id` in it, if its statistics say.
    pub load_ids: Option<(u64, u64)>,
    /// As [`DataFile::statistics`].
    pub statistics: Option<Arc<str>>,
    pub partition_values: Vec<Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteOptions {
    pub compression: Compression,
    /// The most bytes that one [`Writer`] may hold.
    pub memory_per_writer: usize,
}

/// Hands out one writer for each partition of a plan.
#[async_trait]
pub trait Sink: Debug + Send + Sync {
    /// A partition may be run twice, so each call must write under names of its own.
    fn writer(&self) -> Box<dyn Writer>;

    /// What another process needs to make the same sink, if one can. It holds no credentials.
    fn descriptor(&self) -> Option<String> {
        None
    }

    /// Answers for what another process has written, as for its own writers' files.
    async fn adopt(&self, _written: &Written) -> Result<()> {
        Ok(())
    }
}

/// Takes one partition's rows and rejects.
#[async_trait]
pub trait Writer: Send {
    /// Columns come in the sink's order and types. A text column may be a `Dictionary(Int32, Utf8)`.
    async fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Whether it would write the rows of this file just as they are stored there.
    fn can_copy_from(&self, _file: &ParquetMetaData) -> bool {
        false
    }

    /// Adds a row group of such a file, without decoding it.
    async fn copy(&mut self, _row_group: &RowGroupMetaData, _bytes: Bytes) -> Result<()> {
        Err(unsupported("cannot copy a row group"))
    }

    async fn reject(&mut self, rejects: &[KeptReject]) -> Result<()>;

    /// Makes everything durable, and says what was written.
    async fn finish(self: Box<Self>) -> Result<Written>;
}

/// What writers made, in the order of their rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub data: Vec<DataFile>,
    pub rejects: Vec<RejectFile>,
}

/// A Parquet file that waits for a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// A name that only the target interprets.
    pub name: String,
    pub bytes: u64,
    pub rows: u64,
    /// Statistics for skipping, in the target's own encoding.
    pub statistics: Option<String>,
    /// As [`LiveFile::partition_values`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_values: Vec<Option<String>>,
}

/// A file of rejects that waits for a commit or a refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RejectFile {
    /// A name that only the target interprets.
    pub name: String,
    /// How many rejects of each `source_file` it holds. Those of a file taken off this list do not count.
    pub counts: BTreeMap<String, u64>,
}

/// Everything that one load changes.
#[derive(Clone, Debug)]
pub struct Commit {
    /// One for each of [`TargetState::tables`].
    pub tables: Vec<TableChange>,
    pub attempt: Attempt,
}

#[derive(Clone, Debug, Default)]
pub struct TableChange {
    /// The table's columns afterwards. Only where the target keeps [`TableFiles`] may the new files lack some of them,
    /// or have them in another order.
    pub columns: Vec<Column>,
    pub written: Written,
    pub removed: Removal,
    /// The written rows, in their order. They are for a target that keeps no [`TableFiles`].
    pub runs: Vec<Run>,
    /// So many of the last of them are rows that an undoing brings back, which a merge does not count.
    pub restored: u64,
    /// For a target that keeps no [`TableFiles`]. In a merge, no written row has one of these keys.
    pub deleted: Option<DeletedRows>,
    /// Each written row takes the place of its key's stored one, whatever their order.
    pub is_decided: bool,
    /// The attempt says what becomes of the rows, and the target has nothing to add.
    pub is_counted: bool,
}

/// The stored rows that have any of some values in some columns.
#[derive(Clone, Debug)]
pub struct DeletedRows {
    /// The positions in [`TableChange::columns`] of those columns, each with whether one of its values is null.
    pub columns: Vec<(usize, bool)>,
    /// The values, as a sink of those columns wrote them.
    pub data: Vec<DataFile>,
}

/// Consecutive rows whose sources have the same columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub rows: u64,
    /// The positions in [`TableChange::columns`] of those that the sources do not have.
    pub lacking: Vec<usize>,
}

/// The stored rows that a commit takes out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Removal {
    /// These [`LiveFile::path`]s, which may be none.
    Files(Vec<Path>),
    Everything,
}

impl Default for Removal {
    fn default() -> Self {
        Self::Files(Vec::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum CommitOutcome {
    Committed,
    /// Another writer came first. [`Session::state`] now shows its work, and the load must be judged
    /// again. The load number and the written files are still good.
    Conflict,
}

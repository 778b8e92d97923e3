//! The Delta log: reading a snapshot, encoding the commit that follows it, and checkpoints.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use bytes::Bytes;
use chrono::Utc;
use deltalake_core::kernel::{Action, Add, LogicalFileView, Metadata, StructType, Transaction, new_metadata};
use deltalake_core::logstore::{StorageConfig, default_logstore};
use deltalake_core::table::state::DeltaTableState;
use deltalake_core::{DeltaTable, DeltaTableError, checkpoints};
use driftline_core::target::{DataFile, LiveFile, Removal, TableState};
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{DELTA_LOG, Location, storage_error};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use percent_encoding::percent_decode_str;

use serde_json::{Value, json};
use url::Url;

use super::features::{self, Features};
use super::operation::{Operation, Removed};
use super::schema;
use super::statistics::{load_ids, table_files};
use crate::objects::{self, padded};
use crate::table::{DATA_PREFIX, is_ours};

/// The `txn` action of this application names the table's last commit record.
const APPLICATION: &str = "driftline";
/// In a section's table, that of this one names the last step that it has taken.
const SECTIONS_APPLICATION: &str = "driftline.sections";
/// The table property that marks a table as ours.
const CREATED_BY_US: &str = "driftline.created";
/// The library sees each table at the root of a store, and so never has to put its path in a URL.
const ROOT_URL: &str = "memory:///";

pub(super) fn commit_name(version: u64) -> String {
    format!("{DELTA_LOG}/{}.json", padded(version))
}

/// Whether this is a folder with a lake table's log.
pub async fn is_table(location: &Location) -> Result<bool> {
    // A log that has a checkpoint may lack its first commit.
    Ok(objects::size(&location.child(&commit_name(0))).await?.is_some()
        || objects::has_number_above(&location.child(DELTA_LOG), 0).await?)
}

/// A path of the log as the name of a file.
pub(super) fn decoded(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into()
}

/// What one load does to one table.
pub(super) struct Change {
    pub(super) load_id: u64,
    pub(super) operation: Operation,
    pub(super) schema: StructType,
    pub(super) partition_columns: Vec<String>,
    /// Named from the table's folder.
    pub(super) added: Vec<DataFile>,
    pub(super) removed: Removal,
}

/// What ties a log entry to the journal.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Record(u64),
    Step(u64),
}

/// A table at one version.
pub(super) struct Snapshot {
    pub(super) version: u64,
    /// The last commit record, unless only other programs have written.
    pub(super) record: Option<u64>,
    /// The last step taken, if this is a section's table.
    pub(super) step: Option<u64>,
    pub(super) schema: Arc<StructType>,
    metadata: Metadata,
    features: Features,
    loaded: DeltaTableState,
    files: Vec<(Path, LogicalFileView)>,
    /// How the log spells the names of other writers' files. They escape other characters than the library
    /// does, and readers match a removal to its file by the spelling.
    spellings: HashMap<String, String>,
}

impl Snapshot {
    pub(super) async fn load(folder: &Location) -> Result<Option<Self>> {
        if !is_table(folder).await? {
            return Ok(None);
        }
        Self::read(folder, None).await.map(Some).map_err(|error| error.in_file(&folder.shown))
    }

    /// At this version, or at the latest.
    pub(super) async fn read(folder: &Location, version: Option<u64>) -> Result<Self> {
        let failed = |error| log_error(error, folder);
        let mut table = unloaded_table(folder)?;
        match version {
            Some(version) => table.load_version(version).await.map_err(failed)?,
            None => table.load().await.map_err(failed)?,
        }
        let state = table.snapshot().map_err(failed)?;
        let features = Features::of(state.protocol())?;
        features.check_readable(state.metadata())?;
        let log = table.log_store();
        let record = state.transaction_version(log.as_ref(), APPLICATION).await.map_err(failed)?;
        let step = match record {
            Some(_) => None,
            None => state.transaction_version(log.as_ref(), SECTIONS_APPLICATION).await.map_err(failed)?,
        };
        let files = state.snapshot().try_log_data().map_err(failed)?.into_iter().map(|file| {
            let name = file.path();
            if name.starts_with('/') || name.contains(":/") {
                return Err(features::unreadable("files outside its folder"));
            }
            Ok((folder.child(&name).path, file))
        });
        let files: Vec<_> = files.collect::<Result<_>>()?;
        let mut spellings = HashMap::new();
        if files.iter().any(|(path, _)| !is_ours(path)) {
            for batch in state.add_actions_batches(false).map_err(failed)? {
                let Some(paths) = batch.column_by_name("path") else { continue };
                let paths = cast(paths, &DataType::Utf8)?;
                spellings
                    .extend(paths.as_string::<i32>().iter().flatten().map(|path| (decoded(path), path.to_owned())));
            }
        }
        Ok(Self {
            version: state.version(),
            record: record.map(i64::unsigned_abs),
            step: step.map(i64::unsigned_abs),
            schema: state.schema(),
            metadata: state.metadata().clone(),
            features,
            files,
            spellings,
            loaded: state.clone(),
        })
    }

    pub(super) fn state(&self, folder: &Location) -> Result<TableState> {
        let stored_schema = schema::to_arrow(&self.schema)?;
        let partition_columns = self.metadata.partition_columns().to_vec();
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|(path, file)| (file.modification_time(), path));
        let live = files.into_iter().map(|(path, file)| {
            let mut values = file.partition_values_map();
            // The protocol spells a null also as empty text.
            let mut value_of = |name| values.remove(name).flatten().filter(|value| !value.is_empty());
            let statistics = file.stats();
            LiveFile {
                path: path.clone(),
                bytes: file.size().unsigned_abs(),
                load_ids: statistics.as_deref().and_then(load_ids),
                statistics: statistics.map(Arc::from),
                partition_values: partition_columns.iter().map(&mut value_of).collect(),
            }
        });
        let mut live: Vec<_> = live.collect();
        // Rows that were written again keep the place of their load.
        live.sort_by_key(|file| file.load_ids);
        Ok(TableState {
            columns: Some(schema::to_columns(&stored_schema)),
            foreign: !self.is_created_by_us(),
            has_rows: self.files.iter().any(|(_, file)| file.num_records() != Some(0)),
            files: Some(table_files(folder, stored_schema, partition_columns, live)),
        })
    }

    pub(super) fn id(&self) -> &str {
        self.metadata.id()
    }

    pub(super) fn is_created_by_us(&self) -> bool {
        self.property(CREATED_BY_US).is_some()
    }

    /// Whether a live file is named for this load, or its statistics show a row of it.
    pub(super) fn has_rows_of(&self, load_id: u64) -> bool {
        let prefix = format!("{DATA_PREFIX}{load_id:06}-");
        self.files.iter().any(|(path, file)| {
            path.filename().is_some_and(|name| name.starts_with(&prefix))
                || file.stats().as_deref().and_then(load_ids).is_some_and(|(_, greatest)| greatest == load_id)
        })
    }

    pub(super) fn partition_columns(&self) -> &[String] {
        self.metadata.partition_columns()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path)
    }

    pub(super) fn property(&self, key: &str) -> Option<&str> {
        self.metadata.configuration().get(key).map(String::as_str)
    }

    /// The removed files that the last checkpoint and the later entries name, and when they left, in milliseconds.
    pub(super) async fn tombstones(&self, folder: &Location) -> Result<Vec<(String, Option<i64>)>> {
        let log = unloaded_table(folder)?.log_store();
        let removed = self.loaded.all_tombstones(log.as_ref()).map_ok(|it| (it.path().into(), it.deletion_timestamp()));
        removed.try_collect().await.map_err(|error| log_error(error, folder).in_file(&folder.shown))
    }

    pub(super) fn check_understood(&self) -> Result<()> {
        self.features.check_understood().map_err(|error| error.with_hint("use the program that made it"))
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        self.features.check_writable(&self.metadata, &self.schema)
    }

    pub(super) fn removals(&self, removal: &Removal, operation: &Operation) -> Result<(Vec<Value>, Removed)> {
        let mut files: Vec<_> = self.files.iter().collect();
        if let Removal::Files(paths) = removal {
            let mut wanted: HashSet<_> = paths.iter().collect();
            files.retain(|(path, _)| wanted.remove(path));
            if let Some(path) = wanted.into_iter().next() {
                return Err(Error::new(
                    ErrorCode::CommitConflict,
                    format!("the file {path}, which this load rewrote, has left the table"),
                )
                .with_hint("run the load again"));
            }
        }
        let rows = files.iter().map(|(_, file)| file.num_records().map(|rows| rows as u64)).sum();
        let removed = Removed { files: files.len(), rows };
        if !files.is_empty() || operation.changes_stored_rows() {
            features::check_removable(&self.metadata, operation.is_told_by_its_files(removed))?;
        }
        let action = |(_, file): &(Path, LogicalFileView)| {
            let mut remove = serde_json::to_value(file.remove_action(true)).map_err(Error::internal)?;
            if let Some(spelling) = self.spellings.get(file.path().as_ref()) {
                remove["path"] = spelling.as_str().into();
            }
            Ok(json!({"remove": remove}))
        };
        Ok((files.into_iter().map(action).collect::<Result<_>>()?, removed))
    }
}

/// The log entry that makes this change to the table as it was `before`.
pub(super) fn encode(before: Option<&Snapshot>, change: &Change, mark: Mark) -> Result<Bytes> {
    let schema = &change.schema;
    let divided_by = &change.partition_columns;
    let mut actions = Vec::new();
    let features = before.map_or(&Features::PLAIN, |table| &table.features).for_schema(schema);
    if before.is_none_or(|table| table.features != features) {
        actions.push(Action::Protocol(features.to_protocol()?));
    }
    let metadata = match before {
        None => Some(new_metadata(schema, divided_by, [(CREATED_BY_US, "true")]).map_err(Error::internal)?),
        Some(table) if table.schema.fields().eq(schema.fields()) && table.partition_columns() == divided_by => None,
        Some(table) => Some(altered(&table.metadata, change).map_err(Error::internal)?),
    };
    if let Some(metadata) = metadata {
        actions.push(Action::Metadata(metadata));
    }
    before.map_or(Ok(()), Snapshot::check_writable)?;
    let (removals, removed) = match before {
        Some(table) => table.removals(&change.removed, &change.operation)?,
        None => (Vec::new(), Removed { files: 0, rows: Some(0) }),
    };
    // Files are read back by this time, so the steps keep those of one load in the order of their rows.
    let first_time = Utc::now().timestamp_millis() - change.added.len() as i64;
    let latest = before.and_then(|table| table.files.iter().map(|(_, file)| file.modification_time()).max());
    let times = first_time.max(latest.map_or(0, |time| time.saturating_add(1)))..;
    actions.extend(change.added.iter().zip(times).map(|(file, modification_time)| {
        Action::Add(Add {
            path: file.name.clone(),
            partition_values: divided_by.iter().cloned().zip(file.partition_values.iter().cloned()).collect(),
            size: file.bytes.cast_signed(),
            modification_time,
            data_change: true,
            stats: file.statistics.clone(),
            ..Add::default()
        })
    }));
    actions.push(Action::Txn(match mark {
        Mark::Record(record) => Transaction::new(APPLICATION, record.cast_signed()),
        Mark::Step(step) => Transaction::new(SECTIONS_APPLICATION, step.cast_signed()),
    }));
    let mut lines = vec![change.operation.commit_info(change.load_id, &change.added, removed, divided_by).to_string()];
    for action in &actions {
        lines.push(serde_json::to_string(action).map_err(Error::internal)?);
    }
    lines.extend(removals.iter().map(Value::to_string));
    Ok(lines.join("\n").into())
}

/// The library has no way to change partition columns.
fn altered(metadata: &Metadata, change: &Change) -> serde_json::Result<Metadata> {
    let mut metadata = serde_json::to_value(metadata)?;
    metadata["schemaString"] = serde_json::to_string(&change.schema)?.into();
    metadata["partitionColumns"] = change.partition_columns.clone().into();
    serde_json::from_value(metadata)
}

pub(super) async fn checkpoint(folder: &Location) -> Result<()> {
    let mut table = unloaded_table(folder)?;
    table.load().await.map_err(|error| Error::wrap(ErrorCode::StorageFailed, error))?;
    checkpoints::create_checkpoint(&table, None).await.map_err(|error| Error::wrap(ErrorCode::StorageFailed, error))
}

fn unloaded_table(folder: &Location) -> Result<DeltaTable> {
    let store = Arc::new(PrefixStore::new(folder.store.clone(), folder.path.clone()));
    let root = Url::parse(ROOT_URL).map_err(Error::internal)?;
    Ok(DeltaTable::new(default_logstore(store.clone(), store, &root, &StorageConfig::default())))
}

fn log_error(error: DeltaTableError, folder: &Location) -> Error {
    if let DeltaTableError::ObjectStore { source } = error {
        return storage_error(source, &folder.shown);
    }
    let cause = error.to_string().replace(ROOT_URL, "");
    match cause.split_once("Unsupported: ") {
        Some((_, what)) => features::unreadable(&format!("a part of the Delta protocol ({what})")),
        None => Error::new(ErrorCode::DamagedTarget, format!("the table's Delta log cannot be read: {cause}"))
            .with_source(error)
            .with_hint(format!("check that the files in `{DELTA_LOG}` are whole and readable")),
    }
}

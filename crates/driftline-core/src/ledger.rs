//! What a target remembers of the files that it was given.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::source::Setting;
use crate::{Column, ReadOptions, Report, Type, keyword_enum};

keyword_enum! {
    /// What becomes of a row that has left its source.
    #[non_exhaustive]
    Deletes {
        /// It leaves the target.
        Apply = "apply",
        /// It gets a `_deleted_at`.
        Mark = "mark",
        /// It stays as it is.
        Keep = "keep",
    }
}

/// A file as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The canonical path or URL, the same however a user spells it.
    pub path: String,
    pub size: u64,
    /// An object's ETag, or a local file's modification and change times.
    pub version: String,
    /// The hash of the content.
    pub hash: String,
}

/// The version of a sighting that says that the file has been moved away.
const ARCHIVED: &str = "archived";

impl Fingerprint {
    /// A sighting after which the path is free for another file.
    pub fn archived(path: &str, hash: &str) -> Self {
        Self { path: path.into(), size: 0, version: ARCHIVED.into(), hash: hash.into() }
    }
}

/// A file whose rows are in the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub file: Fingerprint,
    pub load_id: u64,
    /// What its rows and rejects carry in `_source_file`: one name, or one for each member of an archive.
    pub source_files: Vec<String>,
    /// Rows loaded and rejected.
    pub rows_read: u64,
    /// How many of them the table has, as far as the loads know. An entry that an earlier release stored does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing_rows: Option<u64>,
    /// Whether its last line was ended. Formats without lines give `None`.
    pub final_line_end: Option<bool>,
    /// How far a database table has been read. Such an entry takes the place of the path's earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
    /// Its rows are rejects of the path's earlier entries, tried again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replay: bool,
    /// The hashes of the content that it took the place of, which stays known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_hashes: Vec<String>,
    /// How each of its sources that has rejects was written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layouts: Vec<KeptLayout>,
    /// Where its rows stand in a merge, unless that follows from its own path and load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<MergePlace>,
    /// If it was merged: the position in [`TableSettings::shapes`] of the columns that it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<usize>,
    /// If its rows are those that a lake table had gained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<Box<TableSlice>>,
    /// If some of its rows were deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tombstones: Option<Box<Tombstones>>,
}

/// The deletes of one file, which an older row of their keys must not undo when it comes late.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstones {
    /// A hash of each one's key, its line and its `merge_order`. There are none if they were too many to keep.
    pub keys: Vec<(u64, i64, Option<String>)>,
    /// Of their `merge_order`.
    pub greatest: Option<String>,
}

/// How a lake table had changed since a target last took its rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSlice {
    /// What the table calls itself, wherever it lies.
    pub table_id: String,
    /// Its canonical path.
    pub folder: String,
    pub version: u64,
    /// By name, 1 for each file that had joined it, and -1 for each that had left.
    pub files: BTreeMap<String, i64>,
}

/// When some content counts as having come. The first two order it by name, and the last by arrival.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergePlace {
    /// Its own path, or else the last that had been merged when it was appended.
    pub path: String,
    /// 0, or else the load that appended it.
    pub sequence: u64,
    /// The load that brought it, or the content that it took the place of.
    pub load_id: u64,
}

/// What a target remembers of how it is loaded. Each commit carries all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableSettings {
    /// Once it has been merged into, the key of each of its tables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merge_keys: Vec<Vec<String>>,
    /// The dataset of the contract under which it was merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    /// A column, `_source_file` or `_load_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_order: Option<String>,
    /// The distinct sets of columns that merged files have had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<Vec<String>>,
    /// The contract of the last merge, without its alerts, by which undoing reads files again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<String>,
    /// If the last commit was a replace, a hash of its contract and its options.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_under: Option<String>,
    /// Rows that another program has taken out stay out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub accepts_missing_rows: bool,
    /// Unset in a table that may hold rows which its source had lost before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletes: Option<Deletes>,
    /// Those of [`crate::audit::VERSIONS`] that are its audit columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub version_columns: Vec<String>,
    /// Its last merge was of snapshots.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_snapshots: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_history: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace_by: Vec<String>,
    /// Some load has taken rows out for others: by a delete, a snapshot, a history or `replace_by`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_reconciled: bool,
    /// A hash of the names of the live files, if they hold just the rows that the ledger says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_hash: Option<u64>,
}

impl TableSettings {
    fn is_unset(&self) -> bool {
        *self == Self::default()
    }
}

/// What it takes to read a source's rejects again, once the file itself has gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptLayout {
    pub source_file: String,
    pub headers: Vec<String>,
    pub has_header: bool,
    /// With no `delimiter` among them, each reject is a JSON object.
    pub settings: Vec<Setting>,
    /// A reject's text does not give its values back exactly, as with bytes in JSON.
    pub is_opaque: bool,
    /// Its rows were merged by key.
    pub is_merged: bool,
}

/// A column that a load brought to its table, or whose type it changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnChange {
    /// The section's table, if the target has sections.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// The column.
    pub name: String,
    /// Its type from then on.
    #[serde(rename = "type")]
    pub ty: Type,
    /// The load's first file that has it.
    pub file: Option<String>,
}

#[doc(hidden)]
impl ColumnChange {
    pub fn new(section: Option<&str>, column: &Column, file: Option<&str>) -> Self {
        Self {
            section: section.map(String::from),
            name: column.name.clone(),
            ty: column.ty.clone(),
            file: file.map(String::from),
        }
    }
}

/// Names a [`LedgerEntry`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EntryKey {
    pub path: String,
    pub load_id: u64,
}

impl LedgerEntry {
    pub fn key(&self) -> EntryKey {
        EntryKey { path: self.file.path.clone(), load_id: self.load_id }
    }

    pub fn merge_place(&self) -> MergePlace {
        self.place.clone().unwrap_or_else(|| MergePlace {
            path: self.file.path.clone(),
            sequence: 0,
            load_id: self.load_id,
        })
    }

    /// Of its content, and of all that its path held before.
    pub fn hashes(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.file.hash).chain(&self.earlier_hashes).map(String::as_str)
    }
}

/// Where the next incremental read of a database table begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub column: String,
    /// Its greatest value so far, as text. `None` if it has held none.
    pub greatest: Option<String>,
    /// The point in the database's own history that the rows show, where it can name one.
    pub position: Option<String>,
    /// The filter that the rows passed.
    pub filter: Option<String>,
    /// The columns that were read, each with its type in the database.
    pub columns: Vec<String>,
    /// By name, the types of the columns whose values settle them. A stored cursor may lack this, and its
    /// `greatest` may then have been ahead of the source's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<BTreeMap<String, Type>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirrored: Option<Mirrored>,
}

/// What a mirror knows of its source as it was last read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mirrored {
    /// As they were last counted.
    pub rows: u64,
    /// A hash of all that decides the target's rows besides the source's.
    pub basis: String,
    /// `whole`, `letters`, or the power of two by which keys are divided.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub buckets: String,
    /// Each bucket's sum of hashes. Neighbours share one text, under the number of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sums: Vec<(String, String)>,
    /// Where the rows stand in the source's log of changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<LogMark>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogMark {
    /// Tells this reader of the log from others.
    pub reader: String,
    /// How often it had read.
    pub round: u64,
    pub position: String,
}

/// A file that a load tried, but did not commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedFile {
    /// As [`Fingerprint::path`].
    pub path: String,
    /// As [`LedgerEntry::source_files`].
    pub source_files: Vec<String>,
}

/// One load's account of itself, whether it committed or was refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub load_id: u64,
    pub loaded_at: DateTime<Utc>,
    pub job: String,
    pub report: Report,
    /// The ledger forgets all earlier files. Their rejects are still kept.
    pub fresh_ledger: bool,
    /// Paths whose earlier entries leave the ledger, and whose earlier rejects are retired.
    pub restated: Vec<String>,
    pub loaded: Vec<LedgerEntry>,
    /// Their rejects are kept until the next attempt that loads or refuses the same path.
    pub refused: Vec<RefusedFile>,
    /// Entries that leave the ledger, with their rows and rejects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unloaded: Vec<EntryKey>,
    /// Entries that had left the ledger, and whose rows it takes out again since another program brought them back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub purged: Vec<LedgerEntry>,
    /// Earlier entries with their new [`LedgerEntry::standing_rows`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recounted: Vec<(EntryKey, u64)>,
    /// Entries whose rejects were tried again. Those that failed again are this attempt's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<EntryKey>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnChange>,
    /// The reading settings that flags have given this load and those before it.
    #[serde(default, skip_serializing_if = "ReadOptions::is_unset", serialize_with = "only_those_set")]
    pub read: ReadOptions,
    #[serde(default, skip_serializing_if = "TableSettings::is_unset")]
    pub settings: TableSettings,
}

fn only_those_set<S: serde::Serializer>(options: &ReadOptions, serializer: S) -> Result<S::Ok, S::Error> {
    options.given().serialize(serializer)
}

/// The envelope of every document that a target stores. Each kind of target numbers its own formats.
#[derive(Debug, Serialize, Deserialize)]
pub struct Versioned<T> {
    pub format: u64,
    pub content: T,
}

/// The loaded files, by path.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// Each path's entries. Paths are in the order of their arrival, in which they are far quicker to visit and
    /// to free than in that of their hashes.
    entries: Vec<Vec<LedgerEntry>>,
    /// Where each path is in `entries`.
    places: HashMap<String, usize>,
    sightings: HashMap<String, Fingerprint>,
    /// The [`Attempt::read`] of the last commit.
    pub read: ReadOptions,
    /// Its [`Attempt::settings`].
    pub settings: TableSettings,
}

impl Ledger {
    /// Takes in a committed attempt.
    pub fn apply(&mut self, attempt: &Attempt) {
        self.read = attempt.read.clone();
        self.settings = attempt.settings.clone();
        if attempt.fresh_ledger {
            self.entries.clear();
            self.places.clear();
        }
        for path in &attempt.restated {
            self.at_path_mut(path).clear();
        }
        for EntryKey { path, load_id } in &attempt.unloaded {
            self.at_path_mut(path).retain(|entry| entry.load_id != *load_id);
        }
        for (EntryKey { path, load_id }, rows) in &attempt.recounted {
            let entries = self.at_path_mut(path).iter_mut();
            entries.filter(|entry| entry.load_id == *load_id).for_each(|entry| entry.standing_rows = Some(*rows));
        }
        self.extend(attempt.loaded.iter().cloned());
    }

    pub fn insert(&mut self, entry: LedgerEntry) {
        let entries = self.at_path_mut(&entry.file.path);
        if entry.cursor.is_some() {
            entries.clear();
        }
        entries.push(entry);
    }

    fn at_path_mut(&mut self, path: &str) -> &mut Vec<LedgerEntry> {
        let place = *self.places.entry(path.into()).or_insert_with(|| {
            // Nearly every path is loaded once, and a first push would make room for four entries.
            self.entries.push(Vec::with_capacity(1));
            self.entries.len() - 1
        });
        &mut self.entries[place]
    }

    /// Notes the content that a file had at some version, which saves reading it again.
    pub fn note_sighting(&mut self, file: Fingerprint) {
        self.sightings.insert(file.path.clone(), file);
    }

    /// The loads of this path, oldest first. `--restated append` leaves more than one.
    pub fn at_path(&self, path: &str) -> &[LedgerEntry] {
        self.places.get(path).map_or(&[], |place| &self.entries[*place])
    }

    pub fn find(&self, key: &EntryKey) -> Option<&LedgerEntry> {
        self.at_path(&key.path).iter().find(|entry| entry.load_id == key.load_id)
    }

    /// The entries whose rows an attempt takes out.
    pub fn leaving<'a>(&'a self, attempt: &'a Attempt) -> Vec<&'a LedgerEntry> {
        let unloaded = attempt.unloaded.iter().filter_map(|key| self.find(key));
        attempt.restated.iter().flat_map(|path| self.at_path(path)).chain(unloaded).chain(&attempt.purged).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = &LedgerEntry> {
        self.entries.iter().flatten()
    }

    /// Whether a load has found this content at this path, and passed it over.
    pub fn has_sighted(&self, path: &str, hash: &str) -> bool {
        self.sightings.get(path).is_some_and(|file| file.hash == hash)
    }

    /// The entry of the last content that came from this path.
    pub fn last_at_path(&self, path: &str) -> Option<&LedgerEntry> {
        self.at_path(path).iter().rfind(|entry| !entry.is_replay)
    }

    /// Whether the last content that was loaded from this path has since been moved to an archive.
    pub fn is_archived(&self, path: &str) -> bool {
        let last = self.last_at_path(path);
        self.sightings
            .get(path)
            .zip(last)
            .is_some_and(|(seen, last)| seen.version == ARCHIVED && seen.hash == last.file.hash)
    }

    pub fn sightings(&self) -> impl Iterator<Item = &Fingerprint> {
        self.sightings.values()
    }

    /// The hash of a file that was seen before with this size and version.
    pub fn known_hash(&self, path: &str, size: u64, version: &str) -> Option<&str> {
        let mut seen = self.at_path(path).iter().map(|entry| &entry.file).chain(self.sightings.get(path));
        seen.find(|file| file.size == size && file.version == version).map(|file| file.hash.as_str())
    }
}

impl Extend<LedgerEntry> for Ledger {
    fn extend<T: IntoIterator<Item = LedgerEntry>>(&mut self, entries: T) {
        let entries = entries.into_iter();
        self.places.reserve(entries.size_hint().0);
        entries.for_each(|entry| self.insert(entry));
    }
}

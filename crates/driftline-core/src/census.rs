//! Counts of a table's rows: whose they are, and what a merge does to them.

use std::collections::{HashMap, HashSet};

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};

use crate::ledger::{Attempt, EntryKey, Ledger, LedgerEntry};
use crate::{Changes, Result};

/// How many rows have each `_load_id` and `_source_file`. Where it tells of a change, those that left are negative.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census(HashMap<Option<u64>, HashMap<Option<String>, i64>>);

impl Census {
    pub fn add(&mut self, load_id: Option<u64>, file: Option<&str>, rows: i64) {
        *self.0.entry(load_id).or_default().entry(file.map(String::from)).or_default() += rows;
    }

    /// Counts rows by their two audit columns.
    pub fn observe(&mut self, loads: &ArrayRef, files: &ArrayRef) -> Result<()> {
        let loads = cast(loads, &DataType::Int64)?;
        let files = cast(files, &DataType::Utf8)?;
        let mut rows = loads.as_primitive::<Int64Type>().iter().zip(files.as_string::<i32>()).peekable();
        while let Some(first @ (load_id, file)) = rows.next() {
            let more = std::iter::from_fn(|| rows.next_if_eq(&first)).count();
            self.add(load_id.map(i64::cast_unsigned), file, 1 + more as i64);
        }
        Ok(())
    }

    pub fn include(&mut self, other: &Self) {
        other.groups().for_each(|(load_id, file, rows)| self.add(load_id, file, rows));
    }

    pub fn exclude(&mut self, other: &Self) {
        other.groups().for_each(|(load_id, file, rows)| self.add(load_id, file, -rows));
    }

    pub fn total(&self) -> u64 {
        self.groups().map(|(.., rows)| rows).sum::<i64>().max(0).cast_unsigned()
    }

    /// A row from a database has no `_source_file`, and its load no other source.
    pub fn rows_of<'a>(&self, entries: impl IntoIterator<Item = &'a LedgerEntry>) -> i64 {
        let mut counted = HashSet::new();
        let mut rows = 0;
        for entry in entries {
            let Some(files) = self.0.get(&Some(entry.load_id)) else { continue };
            for file in entry.source_files.iter().cloned().map(Some).chain([None]) {
                let found = files.get(&file).copied().unwrap_or(0);
                rows += if counted.insert((entry.load_id, file)) { found } else { 0 };
            }
        }
        rows
    }

    /// Those that have a `_load_id`.
    pub fn rows_of_loads(&self) -> i64 {
        self.groups().filter(|(load_id, ..)| load_id.is_some()).map(|(.., rows)| rows).sum()
    }

    fn groups(&self) -> impl Iterator<Item = (Option<u64>, Option<&str>, i64)> {
        self.0.iter().flat_map(|(load_id, files)| files.iter().map(|(file, rows)| (*load_id, file.as_deref(), *rows)))
    }

    /// Brings the [`LedgerEntry::standing_rows`] of an attempt, and of the ledger before it, in line with this change.
    pub fn apply_to(&self, attempt: &mut Attempt, ledger: &Ledger) {
        let moved =
            |before: Option<u64>, entry: &LedgerEntry| Some(before?.saturating_add_signed(self.rows_of([entry])));
        for entry in &mut attempt.loaded {
            entry.standing_rows = moved(entry.standing_rows, entry);
        }
        let mut counts: HashMap<EntryKey, u64> = attempt.recounted.drain(..).collect();
        for entry in ledger.entries().filter(|entry| self.rows_of([*entry]) != 0) {
            let before = counts.get(&entry.key()).copied().or(entry.standing_rows);
            counts.extend(moved(before, entry).map(|rows| (entry.key(), rows)));
        }
        attempt.recounted.extend(counts);
        attempt.recounted.sort_by(|(one, _), (other, _)| (one.load_id, &one.path).cmp(&(other.load_id, &other.path)));
    }
}

/// What a merge finds of rows that were taken for inserted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matched {
    pub updated: u64,
    pub superseded: u64,
    /// Stored rows that leave because another stored row has their key.
    pub repeats: u64,
    /// Rows that were taken for removed, and whose place a new row takes.
    pub retired: u64,
    /// Stored rows whose keys have left the source.
    pub deleted: u64,
}

impl Matched {
    pub fn include(&mut self, other: Self) {
        self.updated += other.updated;
        self.superseded += other.superseded;
        self.repeats += other.repeats;
        self.retired += other.retired;
        self.deleted += other.deleted;
    }

    pub fn apply_to(self, changes: &mut Changes) {
        changes.inserted = changes.inserted.saturating_sub(self.updated + self.superseded);
        changes.updated += self.updated;
        changes.superseded += self.superseded;
        changes.removed = (changes.removed + self.repeats + self.deleted).saturating_sub(self.retired);
    }
}

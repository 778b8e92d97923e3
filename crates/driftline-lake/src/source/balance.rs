//! Which files' rows a target lacks, and which it has too many.
//!
//! Each load notes the files that the table had gained and lost since the load before. So the rows that a target has
//! taken are those of the files that its entries sum to, whichever of its loads are undone later.

use std::collections::{BTreeMap, HashMap, HashSet};

use driftline_core::ledger::{Ledger, LedgerEntry};

use crate::table::logged::{Effect, LoggedCommit, LoggedFile};

/// A name of this length has a UUID in it, and so is that of one file wherever it lies.
const UNIQUE_NAME: usize = 36;

/// For each file, how often its rows are to be added, or if negative, taken away.
#[derive(Clone, Debug, Default)]
pub(super) struct Balance(pub(super) BTreeMap<String, i64>);

impl Balance {
    /// What the ledger has taken from the table that has this id or folder, and these live files.
    pub(super) fn taken(ledger: &Ledger, id: &str, folder: &str, live: &HashSet<&str>) -> Self {
        let mut taken = Self::default();
        let slices = ledger.entries().filter_map(|entry| entry.slice.as_ref());
        for slice in slices.filter(|slice| slice.table_id == id || slice.folder == folder) {
            slice.files.iter().for_each(|(name, count)| taken.add(name, *count));
        }
        // An entry may also be that of a single file of the table.
        let is_file = |entry: &&LedgerEntry| !entry.is_replay && entry.file.path.ends_with(".parquet");
        let files = || ledger.entries().filter(is_file).map(|entry| (entry.file.path.replace('\\', "/"), entry));
        let by_last_part: HashMap<&str, &str> = live.iter().map(|name| (last_part(name), *name)).collect();
        let mut folders = HashSet::from([format!("{}/", folder.replace('\\', "/").trim_end_matches('/'))]);
        for (path, _) in files() {
            let name = by_last_part.get(last_part(&path)).filter(|name| last_part(name).len() >= UNIQUE_NAME);
            folders.extend(name.and_then(|name| path.strip_suffix(name)).map(String::from));
        }
        for (path, entry) in files() {
            let name = folders.iter().filter_map(|folder| path.strip_prefix(folder)).min_by_key(|name| name.len());
            if let Some(name) = name.filter(|name| entry.rows_read > 0 || live.contains(name)) {
                taken.add(name, 1);
            }
        }
        taken
    }

    pub(super) fn add(&mut self, name: &str, count: i64) {
        let sum = self.of(name) + count;
        if sum == 0 {
            self.0.remove(name);
        } else {
            self.0.insert(name.into(), sum);
        }
    }

    fn of(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub(super) fn gained(&self) -> impl Iterator<Item = &str> {
        self.with_sign(1)
    }

    pub(super) fn lost(&self) -> impl Iterator<Item = &str> {
        self.with_sign(-1)
    }

    fn with_sign(&self, sign: i64) -> impl Iterator<Item = &str> {
        let times = move |count: i64| usize::try_from(count * sign).unwrap_or(0);
        self.0.iter().flat_map(move |(name, count)| std::iter::repeat_n(name.as_str(), times(*count)))
    }

    /// As if the commit had not been made.
    pub(super) fn undo(&mut self, commit: &LoggedCommit) {
        commit.added.iter().for_each(|file| self.add(&file.name, -1));
        commit.removed.iter().for_each(|file| self.add(&file.name, 1));
    }

    /// Leaves out the compactions of rows that the target has. `commits` are the newest first.
    pub(super) fn pass_over_known(&mut self, commits: &[LoggedCommit]) {
        for commit in commits.iter().rev().filter(|commit| commit.effect == Effect::Rearranges) {
            if self.has_all(&commit.removed, -1) {
                self.undo(commit);
            }
        }
    }

    /// With the files that were compacted in the place of those that they became.
    pub(super) fn uncompacted(&self, commits: &[LoggedCommit]) -> Self {
        let mut balance = self.clone();
        for commit in commits.iter().filter(|commit| commit.effect == Effect::Rearranges) {
            if balance.has_all(&commit.added, 1) {
                balance.undo(commit);
            }
        }
        balance
    }

    fn has_all(&self, files: &[LoggedFile], sign: i64) -> bool {
        files.iter().all(|file| self.of(&file.name).signum() == sign)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

//! Which of a target's files are no longer needed.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use driftline_core::Result;
use driftline_store::{LEDGER_FOLDER, Location};

use super::TableLogs;
use super::file_history::{FileHistory, Retention, before_now};
use super::listing::{self, Kind, ListedFile, identity};
use super::loads::Unfinished;
use crate::ledger::journal::TRIES_PER_LOAD;
use crate::ledger::lease::SILENCE;
use crate::ledger::records::{Records, live_rejects};

/// Why a file is no longer needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Garbage {
    /// Rows that left the table before the retention.
    Data,
    /// What a load wrote and never committed.
    Leftover,
    /// Rejects that are superseded or retired.
    Rejects,
    /// A part of the log that has expired, and that a checkpoint covers.
    Log,
}

impl Garbage {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Leftover => "leftover",
            Self::Rejects => "rejects",
            Self::Log => "log",
        }
    }
}

/// A target at one moment.
pub(super) struct View {
    pub(super) records: Records,
    pub(super) unfinished: Unfinished,
    /// By what comes before the names of their files. A section's folder may have no table yet.
    tables: BTreeMap<String, Option<FileHistory>>,
    pending_files: Vec<String>,
    log_folder: &'static str,
    /// The earliest of the tables' cutoffs, for the files that they share.
    pub(super) cutoff: DateTime<Utc>,
    now: DateTime<Utc>,
}

/// The table in whose folder a file lies.
#[derive(Clone, Copy)]
struct Owner<'a> {
    prefix: &'a str,
    /// The file's, below that folder.
    name: &'a str,
    history: Option<&'a FileHistory>,
}

impl View {
    /// Takes out of `files` those of other tables that lie in the folder.
    pub(super) async fn read<L: TableLogs>(
        target: &Location,
        files: &mut Vec<ListedFile>,
        claims: &[ListedFile],
        now: DateTime<Utc>,
        retain: Option<Duration>,
    ) -> Result<Self> {
        let (logs, records) = L::read(target, files).await?;
        let prefixes = logs.prefixes();
        let mut others: Vec<String> = listing::inner_tables(files).into_iter().map(String::from).collect();
        others.retain(|folder| !prefixes.contains(folder));
        files.retain(|file| !others.iter().any(|folder| file.name.starts_with(folder)));

        let unfinished = Unfinished::find(target, files, claims, &records).await?;
        let mut tables = BTreeMap::new();
        for prefix in prefixes {
            let versions = unfinished.running.iter().map(|load| load.versions.get(&prefix).copied().unwrap_or(0));
            let in_use = versions.min().unwrap_or(u64::MAX);
            let folder = prefix.strip_suffix('/').map_or_else(|| target.clone(), |name| target.child(name));
            let history = logs.file_history(&prefix, &folder, Retention { now, retain, in_use }).await?;
            tables.insert(prefix, history);
        }
        let usual = || before_now(now, retain.unwrap_or(Duration::MAX));
        let cutoff = tables.values().flatten().map(|history| history.cutoff).min().unwrap_or_else(usual);
        Ok(Self {
            records,
            unfinished,
            tables,
            pending_files: logs.pending_files(),
            log_folder: L::FOLDER,
            cutoff,
            now,
        })
    }

    pub(super) fn expired_log(&self) -> Vec<(ListedFile, Garbage)> {
        let mut expired = Vec::new();
        for (prefix, history) in &self.tables {
            let Some(history) = history else { continue };
            for file in &history.expired_log {
                expired.push((ListedFile { name: format!("{prefix}{}", file.name), ..file.clone() }, Garbage::Log));
            }
        }
        expired
    }

    fn owner<'a>(&'a self, file: &'a ListedFile) -> Option<Owner<'a>> {
        self.tables.iter().find_map(|(prefix, history)| {
            Some(Owner { prefix, name: file.name.strip_prefix(prefix)?, history: history.as_ref() })
        })
    }

    /// `fenced` has the loads that can no longer commit, each with its fence.
    pub(super) fn garbage(
        &self,
        files: &[ListedFile],
        fenced: &BTreeMap<u64, Option<u64>>,
    ) -> Vec<(ListedFile, Garbage)> {
        let finished = self.records.load_ids();
        let loads = self.records.in_order();
        let parents = self.records.commits.iter().filter_map(|record| record.parent);
        let chain: HashSet<u64> = parents.chain(self.records.head).collect();
        let ever_kept: HashSet<_> = loads.iter().flat_map(|load| &load.record.rejects).map(|file| &file.name).collect();
        let by_cutoff: Vec<_> =
            loads.iter().copied().filter(|load| load.record.attempt.loaded_at <= self.cutoff).collect();
        let live = live_rejects(&loads).into_iter().chain(live_rejects(&by_cutoff));
        let live: HashSet<_> = live.filter(|file| !file.counts.is_empty()).map(|file| file.name).collect();
        let pending: HashSet<_> = self.pending_files.iter().map(|name| identity(name)).collect();

        let kind_of = |file: &ListedFile| {
            let is_old = file.modified <= self.cutoff;
            let is_finished = file.load_id().is_some_and(|load_id| finished.contains(&load_id));
            let is_fenced = !is_finished && file.load_id().is_some_and(|load_id| fenced.contains_key(&load_id));
            let owner = self.owner(file);
            let is_among_rows = owner.is_some_and(|owner| file.is_among_rows(owner.prefix));
            let history = owner.and_then(|owner| Some((owner.name, owner.history?)));
            let is_leftover = match (file.kind(), history) {
                (Kind::Data(_), _) if !is_among_rows => false,
                (_, Some((name, history))) if history.knows(name) => {
                    return history.is_done_with(name).then_some(Garbage::Data);
                }
                (Kind::Rejects(_), _) if ever_kept.contains(&file.name) => {
                    return (is_old && !live.contains(&file.name)).then_some(Garbage::Rejects);
                }
                (Kind::Rejects(_), _) => is_fenced || is_finished && is_old,
                (Kind::Data(_), _) if pending.contains(identity(&file.name)) => false,
                (Kind::Data(_), _) => {
                    is_fenced
                        || is_finished && is_old && history.is_some_and(|(name, history)| history.is_done_with(name))
                }
                (Kind::Record(id), _) if is_finished => is_old && !chain.contains(&id),
                (Kind::Record(id), _) => fenced.get(&(id / TRIES_PER_LOAD)).is_some_and(|fence| Some(id) < *fence),
                // Its name does not say whose it is, and the log and the ledger are also written without a claim.
                (Kind::Temporary, _) if is_among_rows => is_old && self.unfinished.running.is_empty(),
                (Kind::Temporary, _) => {
                    let is_in_log = owner.is_some_and(|owner| owner.name.starts_with(self.log_folder));
                    (is_in_log || file.name.starts_with(LEDGER_FOLDER))
                        && file.modified <= self.cutoff.min(self.now - SILENCE)
                        && self.unfinished.running.is_empty()
                }
                (Kind::Claim(_) | Kind::Other, _) => false,
            };
            is_leftover.then_some(Garbage::Leftover)
        };
        files.iter().filter_map(|file| kind_of(file).map(|kind| (file.clone(), kind))).collect()
    }
}

//! What a vacuum needs to know of a target's Delta logs.

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use driftline_core::Result;
use driftline_store::{DELTA_LOG, LEDGER_FOLDER, Location};

use super::expired;
use super::latest::{self, Latest, no_table};
use super::log::Snapshot;
use super::retention;
use super::step::Step;
use crate::ledger::records::Records;
use crate::vacuum::TableLogs;
use crate::vacuum::file_history::{FileHistory, Retention};
use crate::vacuum::listing::ListedFile;

pub(super) struct Logs {
    /// By prefix.
    snapshots: BTreeMap<String, Option<Snapshot>>,
    step: Option<Step>,
}

#[async_trait]
impl TableLogs for Logs {
    const FOLDER: &str = DELTA_LOG;

    async fn read(target: &Location, files: &[ListedFile]) -> Result<(Self, Records)> {
        let (latest, records) = latest::read(target).await?.ok_or_else(|| no_table(target))?;
        let logs = match latest {
            Latest::Nothing => return Err(no_table(target)),
            Latest::Table(snapshot) => Self { snapshots: [(String::new(), Some(*snapshot))].into(), step: None },
            Latest::Step(step) => Self { snapshots: section_snapshots(target, files).await?, step: Some(step) },
        };
        Ok((logs, records))
    }

    fn prefixes(&self) -> Vec<String> {
        self.snapshots.keys().cloned().collect()
    }

    fn pending_files(&self) -> Vec<String> {
        let Some(step) = &self.step else { return Vec::new() };
        step.pending_changes.iter().flat_map(|pending| &pending.added).map(|file| file.name.clone()).collect()
    }

    async fn file_history(&self, prefix: &str, folder: &Location, retention: Retention) -> Result<Option<FileHistory>> {
        let Some(Some(snapshot)) = self.snapshots.get(prefix) else { return Ok(None) };
        retention::file_history(folder, snapshot, retention).await.map(Some)
    }
}

/// Every subfolder but those that are tables of their own.
async fn section_snapshots(target: &Location, files: &[ListedFile]) -> Result<BTreeMap<String, Option<Snapshot>>> {
    let names: HashSet<_> = files.iter().filter_map(|file| Some(file.name.split_once('/')?.0)).collect();
    let mut snapshots = BTreeMap::new();
    for name in names {
        let own_ledger = format!("{name}/{LEDGER_FOLDER}/");
        if name == LEDGER_FOLDER || files.iter().any(|file| file.name.starts_with(&own_ledger)) {
            continue;
        }
        let snapshot = expired::load(&target.child(name)).await?;
        if snapshot.as_ref().is_none_or(|snapshot| snapshot.step.is_some()) {
            snapshots.insert(format!("{name}/"), snapshot);
        }
    }
    Ok(snapshots)
}

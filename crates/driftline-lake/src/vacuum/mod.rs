//! Removes the files that a target no longer needs.
//!
//! Files are listed first and the target is read afterwards, so whatever a load adds meanwhile is
//! not among the candidates.

pub(crate) mod file_history;
pub(crate) mod listing;
mod loads;
mod plan;

use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use driftline_core::Result;
use driftline_core::target::{RemovedFile, Vacuumed};
use driftline_store::{LEDGER_FOLDER, Location};
use futures::{StreamExt, stream};

use self::file_history::{FileHistory, Retention};
use self::listing::ListedFile;
use self::plan::{Garbage, View};
use crate::ledger::journal::{CLAIMS, Journal};
use crate::ledger::records::Records;
use crate::objects::failed_at;

/// What a vacuum asks of a table format: the logs of a target's tables, as last read.
#[async_trait]
pub(crate) trait TableLogs: Sized + Send + Sync {
    /// The subfolder of a table that holds its log.
    const FOLDER: &str;

    /// With the records up to the last commit. `files` are all that the target's folder holds.
    async fn read(target: &Location, files: &[ListedFile]) -> Result<(Self, Records)>;

    /// For each table, what comes before the names of its files.
    fn prefixes(&self) -> Vec<String>;

    /// Data files that are committed, and may not be in their table yet.
    fn pending_files(&self) -> Vec<String>;

    /// Gives nothing for a section's folder that has no table yet.
    async fn file_history(&self, prefix: &str, folder: &Location, retention: Retention) -> Result<Option<FileHistory>>;
}

/// Takes one table, or one target with sections. Without `retain`, each table's own retention holds.
pub(crate) async fn run<L: TableLogs>(target: &Location, retain: Option<Duration>, dry_run: bool) -> Result<Vacuumed> {
    let mut files = listing::list(target).await?;
    let now = Utc::now();
    let claims_folder = format!("{LEDGER_FOLDER}/{CLAIMS}");
    let mut claims = listing::list(&target.child(&claims_folder)).await?;
    for claim in &mut claims {
        claim.name = format!("{claims_folder}/{}", claim.name);
    }

    let mut view = View::read::<L>(target, &mut files, &claims, now, retain).await?;
    let fenced = view.unfinished.fence_off(&Journal::new(target), view.records.head, view.cutoff, dry_run).await?;
    if !fenced.is_empty() {
        view = View::read::<L>(target, &mut files, &claims, now, retain).await?;
    }

    let mut garbage = view.garbage(&files, &fenced);
    let expired_log = view.expired_log();
    if !dry_run {
        remove(target, &garbage).await?;
        // The log goes last, as it alone tells which of another writer's files were the table's.
        remove(target, &expired_log).await?;
    }
    garbage.extend(expired_log);
    tracing::debug!(lake = target.shown, files = garbage.len(), fenced_loads = fenced.len(), dry_run, "vacuumed");
    let removed = garbage.into_iter().map(|(file, kind)| RemovedFile::new(file.name, file.bytes, kind.as_str()));
    Ok(Vacuumed { removed: removed.collect(), running_loads: view.unfinished.running.len() })
}

async fn remove(target: &Location, files: &[(ListedFile, Garbage)]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let paths: Vec<_> = files.iter().map(|(file, _)| Ok(target.child(&file.name).path)).collect();
    let mut outcomes = target.store.delete_stream(stream::iter(paths).boxed());
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(failed_at(target)(error)),
        }
    }
    files.iter().for_each(|(file, _)| listing::prune_above(target, file));
    Ok(())
}

//! Finds a table's last record or step once the `txn` action that names it is gone.
//!
//! Under `delta.setTransactionRetentionDuration` another program's checkpoint may drop that action. The ledger would then
//! seem empty, and every file would be loaded again.

use driftline_core::{Error, ErrorCode, Result};
use driftline_store::Location;
use futures::TryStreamExt;
use serde::Deserialize;

use super::history::commits_from;
use super::log::Snapshot;
use crate::ledger::document::read;
use crate::ledger::journal::{COMMITS, Journal, STEPS, TRIES_PER_LOAD};
use crate::ledger::record::{Record, Slot};
use crate::objects;

pub(super) const RETENTION: &str = "delta.setTransactionRetentionDuration";
/// It has an empty file for each record that was committed under that property.
const LANDED: &str = "landed";

/// What the entries that are left say of Driftline's commits.
enum Logged {
    LastLoad(u64),
    /// There is none since this time, in milliseconds.
    NoneSince(i64),
}

pub(super) async fn note_landed(folder: &Location, record: u64) -> Result<()> {
    objects::overwrite(&Journal::new(folder).numbered(LANDED, record), Default::default()).await
}

/// The table as it is, with its record or its step also if its log has lost that.
pub(super) async fn load(folder: &Location) -> Result<Option<Snapshot>> {
    let Some(mut snapshot) = Snapshot::load(folder).await? else { return Ok(None) };
    restore_mark(folder, &mut snapshot).await.map_err(|error| error.in_file(&folder.shown))?;
    Ok(Some(snapshot))
}

async fn restore_mark(folder: &Location, snapshot: &mut Snapshot) -> Result<()> {
    if snapshot.record.is_some() || snapshot.step.is_some() {
        return Ok(());
    }
    let journal = Journal::new(folder);
    let ids = objects::numbers_above(&journal.subfolder(COMMITS), 0).await?;
    if !ids.is_empty() {
        snapshot.record = last_record(folder, snapshot, &ids).await?;
    } else if snapshot.is_created_by_us() {
        snapshot.step = last_step(folder, snapshot).await?;
    }
    Ok(())
}

async fn logged(folder: &Location, snapshot: &Snapshot) -> Result<Logged> {
    let mut since = i64::MAX;
    let mut commits = commits_from(folder, snapshot.version);
    while let Some(commit) = commits.try_next().await? {
        if let Some(load_id) = commit.load_id {
            return Ok(Logged::LastLoad(load_id));
        }
        since = if commit.version == 0 { i64::MIN } else { commit.time.unwrap_or(since) };
    }
    Ok(Logged::NoneSince(since))
}

async fn last_record(folder: &Location, snapshot: &Snapshot, ids: &[u64]) -> Result<Option<u64>> {
    let journal = Journal::new(folder);
    let since = match logged(folder, snapshot).await? {
        // A load tries no more once it has committed.
        Logged::LastLoad(load_id) => {
            let last_try = ids.iter().copied().rfind(|id| id / TRIES_PER_LOAD == load_id);
            return Ok(Some(last_try.unwrap_or(load_id.saturating_mul(TRIES_PER_LOAD))));
        }
        Logged::NoneSince(since) => since,
    };
    // Every parent was committed, so only the records at the end of the chain are in doubt.
    let mut last: Vec<(u64, Box<Record>)> = Vec::new();
    for id in ids {
        if let Some(Slot::Commit(record)) = read(&journal.numbered(COMMITS, *id)).await? {
            last.retain(|(_, other)| other.ancestors >= record.ancestors);
            if last.iter().all(|(_, other)| other.ancestors == record.ancestors) {
                last.push((*id, record));
            }
        }
    }
    let parent = last.first().and_then(|(_, record)| record.parent);
    last.retain(|(_, record)| record.attempt.loaded_at.timestamp_millis() < since);
    for (id, record) in last.iter().rev() {
        if snapshot.has_rows_of(record.attempt.load_id)
            || objects::size(&journal.numbered(LANDED, *id)).await?.is_some()
        {
            return Ok(Some(*id));
        }
    }
    last.last().map_or(Ok(parent), |(id, record)| Err(in_doubt(&journal, *id, record.attempt.load_id)))
}

fn in_doubt(journal: &Journal, id: u64, load_id: u64) -> Error {
    let cause = format!("the log no longer says whether load {load_id} was committed; see `{RETENTION}`");
    Error::new(ErrorCode::DamagedTarget, cause).with_field("load_id", load_id).with_hint(format!(
        "if it was, make the empty file {}, and if not, remove {}",
        journal.numbered(LANDED, id).shown,
        journal.numbered(COMMITS, id).shown
    ))
}

async fn last_step(folder: &Location, snapshot: &Snapshot) -> Result<Option<u64>> {
    #[derive(Deserialize)]
    struct Step {
        promises: Vec<Promise>,
    }
    #[derive(Deserialize)]
    struct Promise {
        table: String,
        load_id: u64,
    }

    let journal = Journal::new(&folder.parent());
    // The folder above need not be ours, nor readable.
    let numbers = objects::numbers_above(&journal.subfolder(STEPS), 0).await.unwrap_or_default();
    let Some(&number) = numbers.last() else { return Ok(None) };
    let promises = read::<Step>(&journal.numbered(STEPS, number)).await?.map_or_else(Vec::new, |step| step.promises);
    let own = promises.iter().find(|pending| folder.path.filename() == Some(&pending.table));
    let Some(own) = own else { return Ok(None) };
    Ok(match logged(folder, snapshot).await? {
        Logged::LastLoad(load_id) => Some(number - u64::from(load_id != own.load_id)),
        Logged::NoneSince(_) => snapshot.has_rows_of(own.load_id).then_some(number),
    })
}

//! Reads and writes a target's load numbers, records, folds and sightings.

use std::collections::{HashMap, HashSet};

use chrono::Utc;
use driftline_core::ledger::{Fingerprint, Ledger, LedgerEntry, Versioned};
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{LEDGER_FOLDER, Location, Syncing};
use futures::{StreamExt, TryStreamExt, future, stream};
use serde::Serialize;

use super::document::{damaged, encode, read};
use super::lease::{Lease, ReadVersions};
use super::record::{Head, Record, Slot};
use crate::objects::{self, AT_ONCE, padded};

/// The ledger is folded once opening it takes this many records.
const FOLD_AFTER: usize = 32;

/// A commit record's number is its load's number times this, plus the tries that came before.
pub(crate) const TRIES_PER_LOAD: u64 = 10_000;

pub(crate) const CLAIMS: &str = "claims";
pub(crate) const COMMITS: &str = "commits";
pub(crate) const REJECTS: &str = "rejects";
pub(crate) const STEPS: &str = "steps";
const FOLDS: &str = "folds";
const REFUSALS: &str = "refusals";

const SIGHTINGS: &str = "sightings.json";

pub(crate) struct Journal {
    target: Location,
    folder: Location,
}

impl Journal {
    pub(crate) fn new(table: &Location) -> Self {
        Self { target: table.clone(), folder: table.child(LEDGER_FOLDER) }
    }

    /// For a file that counts only once a commit or a refusal names it.
    pub(crate) fn before_commit(&self) -> Syncing {
        Syncing::Bytes { root: self.target.path.clone() }
    }

    /// For the put that makes these files count. They are named from the target's folder.
    pub(crate) fn after(&self, names: &HashSet<String>) -> Syncing {
        let files = names.iter().map(|name| self.target.child(name).path).collect();
        Syncing::After { root: self.target.path.clone(), files }
    }

    /// Takes a load number above `floor`, and above any that is taken.
    pub(crate) async fn claim(&self, floor: u64, read_versions: &ReadVersions) -> Result<(u64, Lease)> {
        let content = encode(read_versions)?;
        let claimed = objects::numbers_above(&self.subfolder(CLAIMS), floor).await?;
        let mut load_id = claimed.last().unwrap_or(&floor).saturating_add(1);
        // A power cut ends the load too, and a commit or a refusal keeps its number taken.
        let syncing = Syncing::Nothing { root: self.target.path.clone() };
        while !objects::create_syncing(&self.claim_file(load_id), content.clone(), syncing.clone()).await? {
            load_id = load_id.checked_add(1).ok_or_else(|| damaged(&self.claim_file(load_id), "no number is left"))?;
        }
        Ok((load_id, Lease::hold(self.claim_file(load_id), content)))
    }

    /// For a load that has written no record. A fence would stop the number's next holder too.
    pub(crate) async fn release(&self, load_id: u64) -> Result<()> {
        match objects::size(&self.numbered(COMMITS, load_id.saturating_mul(TRIES_PER_LOAD))).await? {
            Some(_) => Ok(()),
            None => objects::remove(&self.claim_file(load_id)).await,
        }
    }

    /// What a claim says that its load reads. If it does not say, that is every version.
    pub(crate) async fn read_versions(&self, load_id: u64) -> Result<ReadVersions> {
        let claim = objects::read(&self.claim_file(load_id)).await?.unwrap_or_default();
        Ok(serde_json::from_slice::<Versioned<ReadVersions>>(&claim).map(|claim| claim.content).unwrap_or_default())
    }

    pub(crate) async fn slot(&self, id: u64) -> Result<Option<Slot>> {
        read(&self.numbered(COMMITS, id)).await
    }

    /// Gives false if the load has filled the slot first.
    pub(crate) async fn fence(&self, id: u64) -> Result<bool> {
        objects::create(&self.numbered(COMMITS, id), encode(Slot::Fence { fenced_at: Utc::now() })?).await
    }

    /// The ledger as of a commit record.
    pub(crate) async fn ledger(&self, record: Option<u64>) -> Result<(Ledger, Head)> {
        let mut ledger = Ledger::default();
        let mut head = Head { record, ..Head::default() };
        let mut records = Vec::new();
        let mut next = record;
        while let Some(id) = next {
            let record = self.commit(id, None, records.last()).await?;
            next = record.parent.filter(|_| !record.attempt.fresh_ledger);
            // A fold that a later one has replaced is gone, and the chain tells the same.
            if let Some(parent) = next.filter(|_| record.parent_folded)
                && let Some(entries) = read::<Vec<LedgerEntry>>(&self.numbered(FOLDS, parent)).await?
            {
                ledger.extend(entries);
                head.fold = next.take();
            }
            records.push(record);
        }
        for Record { attempt, .. } in records.iter_mut().rev() {
            // Moved, since `apply` would copy each.
            let loaded = std::mem::take(&mut attempt.loaded);
            ledger.apply(attempt);
            ledger.extend(loaded);
        }
        head.unfolded = records.len();
        head.length = records.first().map_or(0, |last| last.ancestors + 1);
        head.load_id = records.iter().map(|record| record.attempt.load_id).max().unwrap_or(0);
        // Sightings only save work, so a load does without those that it cannot read.
        let sightings = read::<Vec<Fingerprint>>(&self.folder.child(SIGHTINGS)).await.ok().flatten();
        sightings.into_iter().flatten().for_each(|file| ledger.note_sighting(file));
        Ok((ledger, head))
    }

    /// The whole chain that ends in a commit record, oldest first.
    pub(crate) async fn commits(&self, mut next: Option<u64>) -> Result<Vec<Record>> {
        // One at a time would take a round trip for each load. What cannot be read may not be in the chain.
        let ids = objects::numbers_above(&self.subfolder(COMMITS), 0).await?;
        let fetch = |id| async move { Some((id, read::<Record>(&self.numbered(COMMITS, id)).await.ok()??)) };
        let fetched = stream::iter(ids).map(fetch).buffer_unordered(AT_ONCE).filter_map(future::ready);
        let mut fetched = fetched.collect::<HashMap<_, _>>().await;
        let mut records = Vec::new();
        while let Some(id) = next {
            let record = self.commit(id, fetched.remove(&id), records.last()).await?;
            next = record.parent;
            records.push(record);
        }
        records.reverse();
        Ok(records)
    }

    pub(crate) async fn refusals(&self) -> Result<Vec<Record>> {
        let load_ids = objects::numbers_above(&self.subfolder(REFUSALS), 0).await?;
        let fetch = |load_id| async move { read(&self.numbered(REFUSALS, load_id)).await };
        stream::iter(load_ids).map(fetch).buffered(AT_ONCE).try_filter_map(future::ok).try_collect().await
    }

    /// For a folder with no commit, whose only sign of a newer format is in its refusals.
    pub(crate) async fn check_last_refusal(&self) -> Result<()> {
        match objects::numbers_above(&self.subfolder(REFUSALS), 0).await?.pop() {
            Some(load_id) => read::<Record>(&self.numbered(REFUSALS, load_id)).await.map(drop),
            None => Ok(()),
        }
    }

    /// The name of a commit record, below the table's folder.
    pub(crate) fn commit_name(id: u64) -> String {
        format!("{LEDGER_FOLDER}/{COMMITS}/{}.json", padded(id))
    }

    /// Writes a record that is to follow `head`, whose ledger is folded first if that is due.
    pub(crate) async fn write_commit(&self, id: u64, record: &mut Record, head: &Head, ledger: &Ledger) -> Result<()> {
        if let Some(parent) = head.record.filter(|_| head.unfolded >= FOLD_AFTER && !record.attempt.fresh_ledger) {
            let entries = encode(ledger.entries().collect::<Vec<_>>())?;
            record.parent_folded = objects::overwrite(&self.numbered(FOLDS, parent), entries).await.is_ok();
        }
        write_once(&self.numbered(COMMITS, id), record, self.before_commit()).await
    }

    /// Removes the fold that a committed record has made needless.
    pub(crate) async fn remove_old_fold(&self, committed: &Record, head: &Head) -> Result<()> {
        match head.fold.filter(|_| committed.parent_folded || committed.attempt.fresh_ledger) {
            Some(fold) => objects::remove(&self.numbered(FOLDS, fold)).await,
            None => Ok(()),
        }
    }

    /// Fills the load's next slot, so that no vacuum removes the rejects that its refusal will name.
    pub(crate) async fn announce_refusal(&self, slot: u64, load_id: u64) -> Result<()> {
        write_once(&self.numbered(COMMITS, slot), &Slot::Refusal { refusing: load_id }, Syncing::Whole).await
    }

    pub(crate) async fn write_refusal(&self, record: &Record, kept: &HashSet<String>) -> Result<()> {
        let load_id = record.attempt.load_id;
        let mut names = kept.clone();
        names.insert(format!("{LEDGER_FOLDER}/{CLAIMS}/{}", padded(load_id)));
        write_once(&self.numbered(REFUSALS, load_id), record, self.after(&names)).await
    }

    /// Of two loaders at once the last wins, which costs the other's files one more reading.
    pub(crate) async fn write_sightings(&self, ledger: &Ledger) -> Result<()> {
        objects::overwrite(&self.folder.child(SIGHTINGS), encode(ledger.sightings().collect::<Vec<_>>())?).await
    }

    async fn commit(&self, id: u64, fetched: Option<Record>, child: Option<&Record>) -> Result<Record> {
        let file = self.numbered(COMMITS, id);
        let record = if fetched.is_some() { fetched } else { read(&file).await? };
        let record = record.ok_or_else(|| damaged(&file, "this record is missing"))?;
        if child.is_some_and(|child| child.ancestors.checked_sub(1) != Some(record.ancestors)) {
            return Err(damaged(&file, "this record is out of order"));
        }
        Ok(record)
    }

    /// The subfolder for one kind of document.
    pub(crate) fn subfolder(&self, kind: &str) -> Location {
        self.folder.child(kind)
    }

    fn claim_file(&self, load_id: u64) -> Location {
        self.subfolder(CLAIMS).child(&padded(load_id))
    }

    /// A document in one of the ledger's subfolders.
    pub(crate) fn numbered(&self, kind: &str, number: u64) -> Location {
        self.folder.child(&format!("{kind}/{}.json", padded(number)))
    }
}

async fn write_once(file: &Location, record: &impl Serialize, syncing: Syncing) -> Result<()> {
    let bytes = encode(record)?;
    // A store that repeats a request can find its own first try in the way.
    if objects::create_syncing(file, bytes.clone(), syncing).await? || objects::read(file).await? == Some(bytes) {
        return Ok(());
    }
    match read(file).await {
        Ok(Some(Slot::Fence { fenced_at })) => Err(Error::new(
            ErrorCode::CommitConflict,
            format!(
                "this load was silent for so long that a vacuum took it for dead at {}, and removed its files",
                fenced_at.format("%F %T UTC")
            ),
        )
        .with_hint("nothing was committed; run the load again")),
        _ => Err(damaged(file, "another load has written this record")),
    }
}

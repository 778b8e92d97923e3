//! Which loads may yet commit, and how one that is taken for dead is kept from ever doing so.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use driftline_core::Result;
use driftline_store::Location;

use super::listing::{Kind, ListedFile};
use crate::ledger::journal::{Journal, TRIES_PER_LOAD};
use crate::ledger::lease::{self, ReadVersions, SILENCE};
use crate::ledger::record::Slot;
use crate::ledger::records::Records;

/// The loads that have neither committed nor been refused.
#[derive(Default)]
pub(super) struct Unfinished {
    /// What each of those that may be running reads.
    pub(super) running: Vec<ReadVersions>,
    /// Those that have left files, and are not running.
    abandoned: Vec<Abandoned>,
}

struct Abandoned {
    load_id: u64,
    is_claimed: bool,
    files: usize,
    last_written: DateTime<Utc>,
    last_record: Option<u64>,
}

/// What a load has left in the target's folder.
#[derive(Default)]
struct LoadFiles<'a> {
    claim: Option<&'a ListedFile>,
    files: Vec<&'a ListedFile>,
}

impl Unfinished {
    /// The claims must have been listed after the files, so that no file's claim is missed.
    pub(super) async fn find(
        target: &Location,
        files: &[ListedFile],
        claims: &[ListedFile],
        records: &Records,
    ) -> Result<Self> {
        let finished = records.load_ids();
        let mut found = Self::default();
        let mut loads: BTreeMap<u64, LoadFiles> = BTreeMap::new();
        for file in claims {
            if let Kind::Claim(load_id) = file.kind() {
                loads.entry(load_id).or_default().claim = Some(file);
            }
        }
        for (load_id, file) in files.iter().filter_map(|file| Some((file.load_id()?, file))) {
            loads.entry(load_id).or_default().files.push(file);
        }
        for (load_id, LoadFiles { claim, files }) in
            loads.into_iter().filter(|(load_id, _)| !finished.contains(load_id))
        {
            let last_record =
                files.iter().filter_map(|file| if let Kind::Record(id) = file.kind() { Some(id) } else { None });
            // A fence is a record, and no sign of life.
            let written = files.iter().filter(|file| !matches!(file.kind(), Kind::Record(_))).chain(&claim);
            let last_written = written.map(|file| file.modified).max().unwrap_or(DateTime::UNIX_EPOCH);
            let is_running = match claim {
                Some(claim) => lease::is_held(&target.child(&claim.name), claim.bytes, last_written),
                None => Utc::now() - last_written < SILENCE,
            };
            if is_running {
                found.running.push(Journal::new(target).read_versions(load_id).await?);
            } else if !files.is_empty() {
                let is_claimed = claim.is_some();
                let last_record = last_record.max();
                found.abandoned.push(Abandoned { load_id, is_claimed, files: files.len(), last_written, last_record });
            }
        }
        Ok(found)
    }

    /// The loads, last seen before the cutoff, that can no longer commit; each with its fence, if it needs one.
    ///
    /// A load writes a record before each try at a commit or a refusal, in numbered slots and only if the slot is
    /// empty. So whoever fills the next slot first decides whether it goes on. It may have finished just before,
    /// which the caller finds by reading the target again.
    pub(super) async fn fence_off(
        &self,
        journal: &Journal,
        head: Option<u64>,
        cutoff: DateTime<Utc>,
        dry_run: bool,
    ) -> Result<BTreeMap<u64, Option<u64>>> {
        let mut fenced = BTreeMap::new();
        for load in self.abandoned.iter().filter(|load| load.last_written <= cutoff) {
            let next = match load.last_record {
                None if !load.is_claimed => {
                    fenced.insert(load.load_id, None);
                    continue;
                }
                None => load.load_id.saturating_mul(TRIES_PER_LOAD),
                Some(last) => match journal.slot(last).await? {
                    Some(Slot::Fence { .. }) => {
                        if load.files > 1 {
                            fenced.insert(load.load_id, Some(last));
                        }
                        continue;
                    }
                    Some(Slot::Commit(record)) if record.parent != head && (last + 1) % TRIES_PER_LOAD != 0 => last + 1,
                    // Its last put may still land, until another load's takes that place.
                    _ => continue,
                },
            };
            if dry_run || journal.fence(next).await? {
                fenced.insert(load.load_id, Some(next));
            }
        }
        Ok(fenced)
    }
}

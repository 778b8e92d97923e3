//! One load's dealings with a Delta table, and the commit protocol.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use deltalake_core::kernel::StructType;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::target::{Commit, CommitOutcome, RejectFile, Session, Sink, TargetState, WriteOptions};
use driftline_core::{Column, Error, Result, arrow_schema};
use driftline_store::{DELTA_LOG, LEDGER_FOLDER, Location, is_litter};

use super::journal::{Head, Journal};
use super::log::{self, Snapshot};
use super::{is_table, schema};
use crate::objects;
use crate::write::{Drafts, FileSink, Names};

const FILE_BYTES: u64 = 256 << 20;
const CHECKPOINT_EVERY: u64 = 20;
/// A commit record's number is its load's number times this, plus the tries that came before.
const TRIES_PER_LOAD: u64 = 10_000;
const DATA_PREFIX: &str = "load-";

/// The table as last read.
struct View {
    snapshot: Option<Snapshot>,
    head: Head,
    state: TargetState,
}

impl View {
    async fn read(folder: &Location, journal: &Journal) -> Result<Self> {
        let snapshot = Snapshot::load(folder).await?;
        let state = snapshot.as_ref().map(|snapshot| snapshot.state(folder)).transpose()?.unwrap_or_default();
        let (ledger, head) = journal.ledger(snapshot.as_ref().and_then(|snapshot| snapshot.record)).await?;
        Ok(Self { snapshot, head, state: TargetState { replaced_whole: false, ledger, tables: vec![state] } })
    }
}

#[derive(Clone, Copy)]
struct Claim {
    load_id: u64,
    tries: u64,
    /// A commit or a refusal under this number has landed, or may have.
    spent: bool,
}

/// What became of a put of a log entry.
enum Landing {
    Ours,
    Theirs,
    Failed(Error),
    Unknown(Error),
}

pub(super) struct DeltaSession {
    folder: Location,
    journal: Journal,
    view: View,
    claim: Option<Claim>,
    drafts: Arc<Drafts>,
    /// The drafts that a commit or a refusal names, or may name.
    kept: HashSet<String>,
}

impl DeltaSession {
    pub(super) async fn open(folder: Location) -> Result<Self> {
        let journal = Journal::new(&folder);
        let view = View::read(&folder, &journal).await?;
        if view.snapshot.is_none() {
            check_vacant(&folder).await?;
            journal.check_last_refusal().await?;
        }
        let drafts = Drafts::new(folder.clone(), &folder);
        Ok(Self { folder, journal, view, claim: None, drafts, kept: HashSet::new() })
    }

    fn unspent_claim(&self) -> Result<Claim> {
        self.claim.filter(|claim| !claim.spent).ok_or_else(|| Error::failed("the load has no unused load number"))
    }

    fn delta_schema(&self, columns: &[Column]) -> Result<StructType> {
        schema::to_delta(columns, self.view.snapshot.as_ref().map(|snapshot| &*snapshot.schema))
    }

    fn file_sink(&self, columns: &[Column], options: WriteOptions) -> Result<FileSink> {
        self.view.snapshot.as_ref().map_or(Ok(()), Snapshot::check_writable)?;
        let stored = schema::to_arrow(&self.delta_schema(columns)?)?;
        let incoming = arrow_schema(columns);
        schema::check_storable(&incoming, &stored)?;
        let load = format!("{DATA_PREFIX}{:06}-", self.claim.map_or(0, |claim| claim.load_id));
        Ok(FileSink {
            drafts: self.drafts.clone(),
            incoming,
            stored,
            options,
            reject_names: Names { prefix: format!("{LEDGER_FOLDER}/rejects/{load}"), extension: "jsonl" },
            data_names: Names { prefix: load, extension: "parquet" },
            file_bytes: FILE_BYTES,
        })
    }

    async fn log_entry(&self, commit: &Commit, record: u64) -> Result<Bytes> {
        let schema = self.delta_schema(&commit.tables[0].columns)?;
        let stored = schema::to_arrow(&schema)?;
        let names = commit.tables[0].written.data.iter().map(|file| file.name.as_str()).collect();
        self.drafts.schemas_of(&names).await.iter().try_for_each(|file| schema::check_file(file, &stored))?;
        log::encode(self.view.snapshot.as_ref(), &schema, &commit.tables[0], commit.attempt.load_id, record)
    }

    /// Put-if-absent alone would miss later commits if the next one had since been cleaned away.
    async fn is_behind(&self) -> Result<bool> {
        match &self.view.snapshot {
            Some(seen) => Ok(!objects::numbers_above(&self.folder.child(DELTA_LOG), seen.version).await?.is_empty()),
            None => is_table(&self.folder).await,
        }
    }

    /// A put can land and still report failure, so only what the store then holds decides.
    async fn put_entry(&self, version: u64, entry: Bytes) -> Landing {
        let file = self.folder.child(&log::commit_name(version));
        let error = match objects::create(&file, entry.clone()).await {
            Ok(true) => return Landing::Ours,
            Ok(false) => Error::failed("another writer was committing at the same moment"),
            Err(error) => error,
        };
        match objects::read(&file).await {
            Ok(Some(stored)) if stored == entry => Landing::Ours,
            Ok(Some(_)) => Landing::Theirs,
            Ok(None) if self.folder.is_local() => Landing::Failed(error),
            Ok(None) | Err(_) => Landing::Unknown(error),
        }
    }

    async fn conflict(&mut self) -> Result<CommitOutcome> {
        self.view = View::read(&self.folder, &self.journal).await?;
        Ok(CommitOutcome::Conflict)
    }

    async fn try_commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        let mut claim = self.unspent_claim()?;
        if self.is_behind().await? {
            return self.conflict().await;
        }
        if claim.tries == TRIES_PER_LOAD {
            return Err(Error::failed("other writers keep committing first").with_hint("run the load again"));
        }
        let record_id = claim.load_id.saturating_mul(TRIES_PER_LOAD).saturating_add(claim.tries);
        claim.tries += 1;
        self.claim = Some(claim);

        let entry = self.log_entry(commit, record_id).await?;
        let mut record = self.view.head.next(&commit.attempt, &commit.tables[0].written.rejects);
        let record_name = Journal::commit_name(record_id);
        self.drafts.add(&record_name, None).await?;
        self.journal.write_commit(record_id, &mut record, &self.view.head, &self.view.state.ledger).await?;

        // From here on the commit may land even if this future is dropped, so its files are kept first.
        let kept_before = self.kept.clone();
        self.kept.extend(commit.tables[0].written.data.iter().map(|file| file.name.clone()).chain([record_name]));
        self.spend(claim, &record.rejects);
        let version = self.view.snapshot.as_ref().map_or(0, |snapshot| snapshot.version + 1);
        let landing = self.put_entry(version, entry).await;
        if matches!(landing, Landing::Theirs | Landing::Failed(_)) {
            (self.kept, self.claim) = (kept_before, Some(claim));
        }
        match landing {
            Landing::Ours => {
                // Neither step changes what the table holds, and a later load makes up for a failure.
                self.journal.remove_old_fold(&record, &self.view.head).await.ok();
                if version > 0 && version.is_multiple_of(CHECKPOINT_EVERY) {
                    log::checkpoint(&self.folder).await.ok();
                }
                Ok(CommitOutcome::Committed)
            }
            Landing::Theirs => self.conflict().await,
            Landing::Failed(error) => Err(error),
            Landing::Unknown(error) => {
                Err(error.with_hint("the commit may have landed; run the load again, and no file is loaded twice"))
            }
        }
    }

    fn spend(&mut self, claim: Claim, rejects: &[RejectFile]) {
        self.claim = Some(Claim { spent: true, ..claim });
        self.kept.extend(rejects.iter().map(|file| file.name.clone()));
    }
}

#[async_trait]
impl Session for DeltaSession {
    fn state(&self) -> &TargetState {
        &self.view.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        if let Ok(claim) = self.unspent_claim() {
            return Ok(claim.load_id);
        }
        let load_id = self.journal.claim(self.view.head.load_id).await?;
        self.claim = Some(Claim { load_id, tries: 0, spent: false });
        Ok(load_id)
    }

    fn sink(&self, _: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(self.file_sink(columns, options).map_err(|error| error.in_file(&self.folder.shown))?))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        self.try_commit(commit).await.map_err(|error| error.in_file(&self.folder.shown))
    }

    async fn refuse(&mut self, attempt: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        let record = self.view.head.next(attempt, rejects);
        self.spend(self.unspent_claim()?, &record.rejects);
        self.journal.write_refusal(&record).await
    }

    async fn note_sightings(&mut self, files: &[Fingerprint]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        files.iter().for_each(|file| self.view.state.ledger.note_sighting(file.clone()));
        self.journal.write_sightings(&self.view.state.ledger).await
    }

    async fn close(self: Box<Self>) {
        // A record that could not be removed would be in the way of the number's next holder.
        if self.drafts.discard_except(&self.kept).await
            && let Ok(claim) = self.unspent_claim()
        {
            self.journal.release(claim.load_id).await.ok();
        }
    }
}

/// Checks that a new table may be made here.
async fn check_vacant(folder: &Location) -> Result<()> {
    let is_ours = |name: &str| is_litter(name) || name.starts_with(DATA_PREFIX) && name.ends_with(".parquet");
    let cause = if objects::size(folder).await?.is_some() {
        "it is a file, and a lake table needs a folder".into()
    } else if let Some(name) = objects::children(folder).await?.iter().find(|name| !is_ours(name)) {
        format!("the folder is not a lake table, and holds `{name}`, which Driftline did not write")
    } else {
        return Ok(());
    };
    Err(Error::wrong_call(cause).in_file(&folder.shown).with_hint("give a new or empty folder as the target"))
}

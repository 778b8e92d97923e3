//! One load's dealings with a Delta target, and the commit protocol.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::ipc::Ipc;
use driftline_core::target::{
    Commit, CommitOutcome, DataFile, RejectFile, Session, Sink, TableFiles, TargetState, WriteOptions,
};
use driftline_core::{Column, Error, Result, arrow_schema};
use driftline_store::Location;

use super::journal::{Head, Journal, TRIES_PER_LOAD};
use super::lease::{Lease, Reading};
use super::log::{self, Change};
use super::point::{self, CommitPoint, Landing};
use super::sink::Terms;
use super::table::Table;
use super::{Partitioning, schema};
use crate::write::Drafts;

pub(super) async fn read_state(point: &impl CommitPoint, journal: &Journal) -> Result<(TargetState, Head)> {
    let tables = point.tables().iter().map(Table::state).collect::<Result<_>>()?;
    let (ledger, head) = journal.ledger(point.record()).await?;
    Ok((TargetState { replaced_whole: false, ledger, tables }, head))
}

#[derive(Clone, Copy)]
struct Claim {
    load_id: u64,
    tries: u64,
    /// A commit or a refusal under this number has landed, or may have.
    spent: bool,
}

pub(super) struct DeltaSession<P> {
    journal: Journal,
    point: P,
    partitioning: Partitioning,
    head: Head,
    state: TargetState,
    claim: Option<Claim>,
    /// Tells a vacuum that the claim's load is running.
    lease: Option<Lease>,
    drafts: Arc<Drafts>,
    /// The drafts that a commit or a refusal names, or may name.
    kept: HashSet<String>,
}

impl<P: CommitPoint> DeltaSession<P> {
    pub(super) async fn open(folder: &Location, point: P, partitioning: &Partitioning) -> Result<Box<dyn Session>> {
        let journal = Journal::new(folder);
        let (state, head) = read_state(&point, &journal).await?;
        partitioning.check_unchanged(&state.tables).map_err(|error| error.in_file(&folder.shown))?;
        let (drafts, partitioning) =
            (Drafts::syncing(folder.clone(), folder, journal.before_commit()), partitioning.clone());
        Ok(Box::new(Self {
            journal,
            point,
            partitioning,
            head,
            state,
            claim: None,
            lease: None,
            drafts,
            kept: HashSet::new(),
        }))
    }

    fn unspent_claim(&self) -> Result<Claim> {
        self.claim.filter(|claim| !claim.spent).ok_or_else(|| Error::failed("the load has no unused load number"))
    }

    fn table(&self, index: usize) -> Result<&Table> {
        let missing = || Error::failed(format!("the target has no table {index}")).in_file(&self.drafts.target);
        self.point.tables().get(index).ok_or_else(missing)
    }

    /// The places and names of a table's partition columns, once it has these columns.
    fn partition_columns(&self, table: usize, columns: &[Column]) -> Result<(Vec<usize>, Vec<String>)> {
        let places = self.partitioning.places(&self.state.tables[table], columns, self.state.tables.len() > 1)?;
        let names = places.iter().map(|place| columns[*place].name.clone()).collect();
        Ok((places, names))
    }

    fn file_sink(&self, index: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        self.point.check_loadable()?;
        let table = self.table(index)?;
        let stored = schema::to_arrow(&table.schema_for(columns)?)?;
        let incoming = arrow_schema(columns);
        schema::check_storable(&incoming, &stored)?;
        let (folder, (partition_places, partition_names)) =
            (&self.drafts.folder, self.partition_columns(index, columns)?);
        let terms = Terms {
            folder: [folder.root(), folder.path.to_string(), folder.shown.clone()],
            table_prefix: table.prefix.clone(),
            load_id: self.claim.map_or(0, |claim| claim.load_id),
            incoming: Ipc::of_schema(incoming),
            stored: Ipc::of_schema(stored),
            options,
            partition_places,
            partition_names,
        };
        terms.sink(self.drafts.clone())
    }

    async fn changes(&self, commit: &Commit) -> Result<Vec<Change>> {
        let (given, held) = (commit.tables.len(), self.point.tables().len());
        if given != held {
            return Err(Error::failed(format!("the load changes {given} tables, but the target has {held}")));
        }
        let mut changes = Vec::new();
        for (index, (table, wanted)) in self.point.tables().iter().zip(&commit.tables).enumerate() {
            let (_, partition_columns) = self.partition_columns(index, &wanted.columns)?;
            let change = table.change(wanted, partition_columns, commit.attempt.load_id, &self.drafts).await;
            changes.push(change.map_err(|error| error.in_file(&table.folder.shown))?);
        }
        Ok(changes)
    }

    async fn conflict(&mut self) -> Result<CommitOutcome> {
        let point = self.point.read_again().await?;
        point.check_loadable()?;
        (self.state, self.head) = read_state(&point, &self.journal).await?;
        self.point = point;
        Ok(CommitOutcome::Conflict)
    }

    async fn try_commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        self.unspent_claim()?;
        if self.point.is_behind().await? {
            return self.conflict().await;
        }
        let record_id = self.next_slot()?;
        let (file, content) = self.point.propose(&self.changes(commit).await?, record_id)?;
        let written = || commit.tables.iter().map(|table| &table.written);
        let rejects: Vec<_> = written().flat_map(|written| written.rejects.clone()).collect();
        let mut record = self.head.next(&commit.attempt, &rejects);
        let record_name = Journal::commit_name(record_id);
        let mut claim = self.spend_for_now()?;
        self.journal.write_commit(record_id, &mut record, &self.head, &self.state.ledger).await?;
        self.drafts.add(&record_name, None).await?;
        claim.tries += 1;

        // From here on the commit may land even if this future is dropped, so its files are kept first.
        let kept_before = self.kept.clone();
        self.kept
            .extend(written().flat_map(|written| &written.data).map(|file| file.name.clone()).chain([record_name]));
        self.spend(claim, &record.rejects);
        let landing = point::land(&file, content, self.journal.after(&self.kept)).await;
        if matches!(landing, Landing::Theirs | Landing::Failed(_)) {
            (self.kept, self.claim) = (kept_before, Some(claim));
        }
        match landing {
            Landing::Ours => {
                // An old fold only takes room.
                self.journal.remove_old_fold(&record, &self.head).await.ok();
                self.point.follow_up().await?;
                Ok(CommitOutcome::Committed)
            }
            Landing::Theirs => self.conflict().await,
            Landing::Failed(error) => Err(error),
            Landing::Unknown(error) => {
                Err(error.with_hint("the commit may have landed; run the load again, and no file is loaded twice"))
            }
        }
    }

    /// The number of the load's next record. It skips none, as a vacuum would put its fence in the first that is free.
    fn next_slot(&self) -> Result<u64> {
        let claim = self.unspent_claim()?;
        if claim.tries == TRIES_PER_LOAD {
            return Err(Error::failed("other writers keep committing first").with_hint("run the load again"));
        }
        Ok(claim.load_id.saturating_mul(TRIES_PER_LOAD).saturating_add(claim.tries))
    }

    /// A load that cannot fill its slot may have met a fence there, and must not try the next. Gives the claim as it was.
    fn spend_for_now(&mut self) -> Result<Claim> {
        let claim = self.unspent_claim()?;
        self.spend(claim, &[]);
        Ok(claim)
    }

    fn spend(&mut self, claim: Claim, rejects: &[RejectFile]) {
        self.claim = Some(Claim { spent: true, ..claim });
        self.kept.extend(rejects.iter().map(|file| file.name.clone()));
    }
}

#[async_trait]
impl<P: CommitPoint> Session for DeltaSession<P> {
    fn state(&self) -> &TargetState {
        &self.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        if let Ok(claim) = self.unspent_claim() {
            return Ok(claim.load_id);
        }
        self.point.check_loadable()?;
        let version = |table: &Table| Some((table.prefix.clone(), table.snapshot.as_ref()?.version));
        let reading = Reading { versions: self.point.tables().iter().filter_map(version).collect() };
        let (load_id, lease) = self.journal.claim(self.head.load_id, &reading).await?;
        self.lease = Some(lease);
        self.claim = Some(Claim { load_id, tries: 0, spent: false });
        Ok(load_id)
    }

    fn sink(&self, table: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        let folder = &self.table(table)?.folder;
        self.file_sink(table, columns, options).map_err(|error| error.in_file(&folder.shown))
    }

    fn written_files(&self, table: usize, columns: &[Column], data: &[DataFile]) -> Result<Option<TableFiles>> {
        let folder = &self.drafts.folder;
        Ok(Some(TableFiles {
            store: folder.store.clone(),
            root: folder.root(),
            stored_schema: schema::to_arrow(&self.table(table)?.schema_for(columns)?)?,
            partition_columns: self.partition_columns(table, columns)?.1,
            live: data.iter().map(|file| log::as_live(file, folder)).collect(),
        }))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        self.try_commit(commit).await.map_err(|error| error.in_file(&self.drafts.target))
    }

    async fn refuse(&mut self, attempt: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        let (record, slot, claim) = (self.head.next(attempt, rejects), self.next_slot()?, self.spend_for_now()?);
        self.journal.announce_refusal(slot, claim.load_id).await?;
        self.drafts.add(&Journal::commit_name(slot), None).await?;
        self.spend(claim, &record.rejects);
        self.journal.write_refusal(&record, &self.kept).await
    }

    async fn note_sightings(&mut self, files: &[Fingerprint]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.point.check_loadable()?;
        files.iter().for_each(|file| self.state.ledger.note_sighting(file.clone()));
        self.journal.write_sightings(&self.state.ledger).await
    }

    async fn close(self: Box<Self>) {
        // Records are named by the number alone, so a vacuum could take the next holder's for this load's.
        if self.drafts.discard_except(&self.kept).await
            && let Ok(claim) = self.unspent_claim()
            && claim.tries == 0
        {
            self.journal.release(claim.load_id).await.ok();
        }
    }
}

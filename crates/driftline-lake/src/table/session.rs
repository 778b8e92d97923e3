//! One load's dealings with a lake target, and the commit protocol.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ipc::Ipc;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::target::{
    Commit, CommitOutcome, DataFile, RejectFile, Session, Sink, TableFiles, TargetState, WriteOptions,
};
use driftline_core::{Column, Error, ErrorCode, Result, arrow_schema};
use driftline_store::Location;

use super::format::{self, CommitPoint, PutOutcome, TableFormat};
use super::partitioning::Partitioning;
use super::sink::{SinkDescriptor, check_storable};
use super::untyped;
use crate::ledger::journal::{Journal, TRIES_PER_LOAD};
use crate::ledger::lease::{Lease, ReadVersions};
use crate::ledger::record::Head;
use crate::write::Staging;

pub(crate) async fn read_state(point: &impl CommitPoint, journal: &Journal) -> Result<(TargetState, Head)> {
    let mut tables = Vec::new();
    for table in point.tables() {
        let mut state = table.state()?;
        untyped::settle(table.folder(), &mut state).await?;
        tables.push(state);
    }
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

pub(crate) struct LakeSession<P> {
    journal: Journal,
    point: P,
    partitioning: Partitioning,
    head: Head,
    state: TargetState,
    claim: Option<Claim>,
    /// Tells a vacuum that the claim's load is running.
    lease: Option<Lease>,
    staging: Arc<Staging>,
    /// The staged files that a commit or a refusal names, or may name.
    kept: HashSet<String>,
}

impl<P: CommitPoint> LakeSession<P> {
    pub(crate) async fn open(folder: &Location, point: P, partitioning: &Partitioning) -> Result<Box<dyn Session>> {
        let journal = Journal::new(folder);
        let (state, head) = read_state(&point, &journal).await?;
        partitioning.check_unchanged(&state.tables).map_err(|error| error.in_file(&folder.shown))?;
        let staging = Staging::syncing(folder.clone(), folder, journal.before_commit());
        let partitioning = partitioning.clone();
        Ok(Box::new(Self {
            journal,
            point,
            partitioning,
            head,
            state,
            claim: None,
            lease: None,
            staging,
            kept: HashSet::new(),
        }))
    }

    fn unspent_claim(&self) -> Result<Claim> {
        self.claim.filter(|claim| !claim.spent).ok_or_else(|| Error::internal("the load has no unused load number"))
    }

    fn table(&self, index: usize) -> Result<&P::Table> {
        let missing = || Error::internal(format!("the target has no table {index}")).in_file(&self.staging.target);
        self.point.tables().get(index).ok_or_else(missing)
    }

    /// The positions and names of a table's partition columns, once it has these columns.
    fn partition_columns(&self, table: usize, columns: &[Column]) -> Result<(Vec<usize>, Vec<String>)> {
        let positions = self.partitioning.positions(&self.state.tables[table], columns, self.state.tables.len() > 1)?;
        let names = positions.iter().map(|position| columns[*position].name.clone()).collect();
        Ok((positions, names))
    }

    fn file_sink(&self, index: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        self.point.check_loadable()?;
        let table = self.table(index)?;
        let stored = table.stored_schema(columns)?;
        let incoming = arrow_schema(columns);
        check_storable(&incoming, &stored)?;
        let folder = &self.staging.folder;
        let (partition_positions, partition_names) = self.partition_columns(index, columns)?;
        let descriptor = SinkDescriptor {
            root: folder.root(),
            path: folder.path.to_string(),
            shown: folder.shown.clone(),
            table_prefix: table.prefix().into(),
            load_id: self.claim.map_or(0, |claim| claim.load_id),
            incoming: Ipc::of_schema(incoming),
            stored: Ipc::of_schema(stored),
            options,
            partition_positions,
            partition_names,
        };
        descriptor.sink(self.staging.clone())
    }

    async fn changes(&self, commit: &Commit) -> Result<Vec<<P::Table as TableFormat>::Change>> {
        let given = commit.tables.len();
        let held = self.point.tables().len();
        if given != held {
            return Err(Error::internal(format!("the load changes {given} tables, but the target has {held}")));
        }
        let mut changes = Vec::new();
        for (index, (table, wanted)) in self.point.tables().iter().zip(&commit.tables).enumerate() {
            let (_, partition_columns) = self.partition_columns(index, &wanted.columns)?;
            let change = table.change(wanted, partition_columns, &commit.attempt, &self.staging).await;
            changes.push(change.map_err(|error| error.in_file(&table.folder().shown))?);
        }
        Ok(changes)
    }

    async fn conflict(&mut self) -> Result<CommitOutcome> {
        tracing::debug!(lake = self.staging.target, "another writer committed first");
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
        let mut claim = self.spend_provisionally()?;
        self.journal.write_commit(record_id, &mut record, &self.head, &self.state.ledger).await?;
        self.staging.add(&record_name, None).await?;
        claim.tries += 1;
        let data = written().flat_map(|written| &written.data).map(|file| file.name.clone());
        let names = data.chain(record.rejects.iter().map(|file| file.name.clone())).collect();
        self.staging.check_present(names).await?;

        // From here on the commit may land even if this future is dropped, so its files are kept first.
        let kept_before = self.kept.clone();
        self.kept
            .extend(written().flat_map(|written| &written.data).map(|file| file.name.clone()).chain([record_name]));
        self.spend(claim, &record.rejects);
        let outcome = format::put_if_absent(&file, content, self.journal.after(&self.kept)).await;
        if matches!(outcome, PutOutcome::Theirs | PutOutcome::Failed(_)) {
            self.kept = kept_before;
            self.claim = Some(claim);
        }
        match outcome {
            PutOutcome::Ours => {
                tracing::debug!(lake = self.staging.target, load_id = claim.load_id, record_id, "committed");
                // An old fold only takes room.
                self.journal.remove_old_fold(&record, &self.head).await.ok();
                self.point.follow_up(record_id).await?;
                Ok(CommitOutcome::Committed)
            }
            PutOutcome::Theirs => self.conflict().await,
            PutOutcome::Failed(error) => Err(error),
            PutOutcome::Unknown(error) => Err(error
                .commit_unknown()
                .with_hint("the commit may have landed; run the load again, and no file is loaded twice")),
        }
    }

    /// The number of the load's next record. It skips none, as a vacuum would put its fence in the first that is free.
    fn next_slot(&self) -> Result<u64> {
        let claim = self.unspent_claim()?;
        if claim.tries == TRIES_PER_LOAD {
            return Err(Error::new(ErrorCode::CommitConflict, "other writers keep committing first")
                .with_hint("run the load again"));
        }
        Ok(claim.load_id.saturating_mul(TRIES_PER_LOAD).saturating_add(claim.tries))
    }

    /// A load that cannot fill its slot may have met a fence, and must not try the next. Gives the claim as it was.
    fn spend_provisionally(&mut self) -> Result<Claim> {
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
impl<P: CommitPoint> Session for LakeSession<P> {
    fn state(&self) -> &TargetState {
        &self.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        if let Ok(claim) = self.unspent_claim() {
            return Ok(claim.load_id);
        }
        self.point.check_loadable()?;
        let version = |table: &P::Table| Some((table.prefix().to_owned(), table.version()?));
        let read_versions = ReadVersions { versions: self.point.tables().iter().filter_map(version).collect() };
        let (load_id, lease) = self.journal.claim(self.head.load_id, &read_versions).await?;
        tracing::debug!(lake = self.staging.target, load_id, "claimed a load number");
        self.lease = Some(lease);
        self.claim = Some(Claim { load_id, tries: 0, spent: false });
        Ok(load_id)
    }

    fn sink(&self, table: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        let folder = self.table(table)?.folder();
        self.file_sink(table, columns, options).map_err(|error| error.in_file(&folder.shown))
    }

    fn written_files(&self, table: usize, columns: &[Column], data: &[DataFile]) -> Result<Option<TableFiles>> {
        let stored_schema = self.table(table)?.stored_schema(columns)?;
        let (_, partition_columns) = self.partition_columns(table, columns)?;
        Ok(Some(P::Table::written_files(&self.staging.folder, stored_schema, partition_columns, data)))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        self.try_commit(commit).await.map_err(|error| error.in_file(&self.staging.target))
    }

    async fn refuse(&mut self, attempt: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        let record = self.head.next(attempt, rejects);
        let slot = self.next_slot()?;
        let claim = self.spend_provisionally()?;
        self.journal.announce_refusal(slot, claim.load_id).await?;
        self.staging.add(&Journal::commit_name(slot), None).await?;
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
        if self.staging.discard_except(&self.kept).await
            && let Ok(claim) = self.unspent_claim()
            && claim.tries == 0
        {
            self.journal.release(claim.load_id).await.ok();
        }
    }
}

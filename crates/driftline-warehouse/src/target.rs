//! A warehouse's tables as a [`Target`].

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use driftline_core::census::{Census, Matched};
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::source::RowRule;
use driftline_core::target::{
    Commit, CommitOutcome, Mode, RejectFile, Run, Session, Sink, TableChange, Target, TargetState, WriteOptions,
};
use driftline_core::{Column, Error, ErrorCode, KeptReject, NewNames, Opt, Result};
use driftline_db::{Warehouse, connect_warehouse};
use driftline_ddl::TableName;
use futures::stream::BoxStream;
use tokio::sync::OnceCell;

use crate::commit::{Counts, Effect, Impact, Load, PendingLoad, Removed, Transaction, digest, swap};
use crate::manifest::Manifest;
use crate::metadata::{Document, Metadata};
use crate::plan::{Plan, migration_in, rename};
use crate::relations::Relations;
use crate::snapshot::{Snapshot, table_of};
use crate::spool::Spool;
use crate::{Destination, LoadSpec, MigrationSpec, limits, row_size, stored};

#[derive(Clone, Debug)]
pub struct WarehouseTarget {
    destination: Destination,
    spec: LoadSpec,
    /// The target as it was last read.
    seen: Arc<Mutex<Option<Arc<Snapshot>>>>,
    /// Read when first needed, which a plain append never does.
    relations: Arc<OnceCell<Arc<Relations>>>,
}

impl WarehouseTarget {
    pub fn new(destination: Destination, spec: LoadSpec) -> Self {
        let relations = OnceCell::new_with(destination.copy.as_ref().map(|copy| Arc::clone(&copy.relations)));
        Self { destination, spec, seen: Arc::default(), relations: Arc::new(relations) }
    }

    async fn metadata(&self, is_dry: bool) -> Result<Metadata> {
        Metadata::open(connect_warehouse(&self.destination.address, is_dry).await?, &self.destination.table).await
    }

    /// For reading a table that exists, or has been tried.
    async fn existing_metadata(&self) -> Result<Metadata> {
        let metadata = self.metadata(true).await?;
        if metadata.revision().await?.is_none() && metadata.database.describe(&metadata.table).await?.is_none() {
            return Err(Error::new(ErrorCode::NotFound, format!("there is no table {}", metadata.table))
                .in_file(&self.destination.address)
                .with_field("table", &metadata.table)
                .with_hint(format!("give {} as the loads gave it", Opt::Table)));
        }
        Ok(metadata)
    }

    async fn read(&self, metadata: &Metadata, is_dry: bool) -> Result<Arc<Snapshot>> {
        let spec = &self.spec;
        let snapshot =
            if is_dry { Snapshot::read(metadata, spec).await } else { Snapshot::read_repaired(metadata, spec).await };
        let snapshot = Arc::new(snapshot?);
        self.check_mode(metadata, &snapshot).await?;
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(&snapshot));
        Ok(snapshot)
    }

    async fn relations(&self, metadata: &Metadata) -> Result<&Relations> {
        let read = || async { Relations::read(&*metadata.database).await.map(Arc::new) };
        Ok(self.relations.get_or_try_init(read).await?)
    }

    fn copied(&self) -> &[TableName] {
        self.destination.copy.as_ref().map_or(&[], |copy| &copy.tables)
    }

    /// Refuses, before any file is read, a mode that would reach other tables whatever the rows are.
    async fn check_mode(&self, metadata: &Metadata, snapshot: &Snapshot) -> Result<()> {
        let effect = |table: &TableName| {
            let removed = match self.spec.mode {
                Mode::Replace => Removed::AllRows,
                Mode::Recreate => Removed::Table,
                _ => return None,
            };
            Some(Effect { table: table.clone(), removed, merge: None, listed: None, is_altered: false })
        };
        let existing = snapshot.tables.iter().filter(|table| table.live.is_some());
        let effects: Vec<Effect> = existing.filter_map(|table| effect(&table.name)).collect();
        if effects.is_empty() {
            return Ok(());
        }
        let relations = self.relations(metadata).await?;
        let effects = Vec::from_iter(&effects);
        Impact { database: &*metadata.database, relations, effects: &effects, copied: self.copied() }.check().await
    }

    async fn transaction<'a>(
        &'a self,
        metadata: &'a Metadata,
        pending: &'a PendingLoad,
        is_alone: bool,
    ) -> Result<Transaction<'a>> {
        static NONE: LazyLock<Relations> = LazyLock::new(Relations::default);
        let load = Load::new(metadata, pending, is_alone)?;
        let only_adds_rows = matches!(&load.effects[..], [effect] if !effect.changes_rows() && !effect.is_altered);
        let needs_none = (only_adds_rows && !self.relations.initialized()) || pending.snapshot.is_absent();
        Ok(Transaction {
            address: &self.destination.address,
            database: &metadata.database,
            relations: if needs_none { &NONE } else { self.relations(metadata).await? },
            copied: self.copied(),
            loads: vec![load],
        })
    }

    /// The same, knowing how the tables of a migration are before any of their rows is read.
    async fn with_digests(&self, metadata: &Metadata) -> Result<Self> {
        let mut target = self.clone();
        for table in &mut target.spec.tables {
            let name = table_of(metadata, &table.key());
            if let Some(migration) = &mut table.migration
                && let Some(live) = metadata.database.describe(&name).await?
            {
                migration.digest = digest(&*metadata.database, &live.name).await?;
            }
        }
        Ok(target)
    }

    fn last_seen(&self) -> Result<Arc<Snapshot>> {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        seen.ok_or_else(|| Error::internal("the target has not been read"))
    }

    /// For a query outside any transaction.
    async fn database(&self) -> Result<Arc<dyn Warehouse>> {
        match self.last_seen()?.session.upgrade() {
            Some(database) => Ok(database),
            None => connect_warehouse(&self.destination.address, true).await,
        }
    }

    fn plan(&self, index: usize, columns: &[Column], runs: &[Run]) -> Result<(Plan, Arc<Snapshot>)> {
        let snapshot = self.last_seen()?;
        Ok((Plan::new(&snapshot, &self.spec, index, columns, runs)?, snapshot))
    }
}

#[async_trait]
impl Target for WarehouseTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        let metadata = self.metadata(false).await?;
        if metadata.read::<Manifest>(Document::Manifest).await?.is_some_and(|manifest| manifest.is_swapping) {
            metadata.lock().await?;
            let manifest = metadata.read::<Manifest>(Document::Manifest).await?.filter(|manifest| manifest.is_swapping);
            swap(&metadata, &manifest.unwrap_or_default()).await?;
        }
        let target = self.with_digests(&metadata).await?;
        let snapshot = self.read(&metadata, false).await?;
        Ok(Box::new(WarehouseSession {
            target,
            metadata,
            snapshot,
            spool: Spool::default(),
            counts: Counts::default(),
        }))
    }

    async fn peek(&self) -> Result<TargetState> {
        Ok(self.read(&self.metadata(true).await?, true).await?.state.clone())
    }

    async fn rehearse(&self, commit: &Commit) -> Result<()> {
        let metadata = self.metadata(true).await?;
        let snapshot = self.last_seen()?;
        let pending = PendingLoad {
            spec: self.spec.clone(),
            snapshot,
            spool: Spool::default(),
            commit: commit.clone(),
            counts: Counts::default(),
        };
        self.transaction(&metadata, &pending, true).await?.rehearse().await
    }

    fn rules(&self, table: usize, columns: &[Column]) -> Result<Vec<Arc<dyn RowRule>>> {
        let (plan, snapshot) = self.plan(table, columns, &[])?;
        let kept = plan.migrating.as_ref().map(|migrating| &migrating.kept);
        let mut rules = limits::rules(&plan, kept.or(snapshot.tables[table].live.as_ref()), columns);
        rules.extend(snapshot.most_row_bytes.and_then(|most| row_size::rule(&plan, most, columns)));
        Ok(rules)
    }

    async fn statements(&self, _: &TargetState, tables: &[TableChange]) -> Result<Vec<String>> {
        let mut statements = Vec::new();
        for (index, change) in tables.iter().enumerate() {
            let (mut plan, snapshot) = self.plan(index, &change.columns, &change.runs)?;
            if plan.alteration().needs_preparing() {
                plan.prepare(&*connect_warehouse(&self.destination.address, true).await?).await?;
            }
            let table = &snapshot.tables[index];
            statements.extend(table.missing_schema.clone());
            statements.extend(table.repair.clone());
            statements.extend(plan.statements);
            if plan.is_spare {
                statements.push(format!("DROP TABLE {}", table.name));
                statements.push(rename(&plan.table.name, &table.name));
            }
        }
        Ok(statements.into_iter().map(|statement| statement + ";").collect())
    }

    async fn stored_rows(&self, table: usize, columns: &[Column]) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        stored::rows(&self.destination.address, &*self.last_seen()?, table, columns).await
    }

    async fn census(&self, table: usize) -> Result<Census> {
        let snapshot = self.last_seen()?;
        stored::census(&*self.database().await?, &snapshot, table).await
    }

    async fn deletion_mark(&self) -> Result<Option<String>> {
        let snapshot = self.last_seen()?;
        let database = self.database().await?;
        let mut marks = Vec::new();
        for live in snapshot.tables.iter().filter_map(|table| table.live.as_ref()) {
            let Some(mark) = database.deletion_mark(&live.name).await? else { return Ok(None) };
            marks.push(mark);
        }
        Ok(Some(marks.join(", ")))
    }

    fn for_migration(&self, _: &TargetState, names: &[NewNames]) -> Result<Box<dyn Target>> {
        self.last_seen()?.tables.iter().try_for_each(|table| migration_in(table.name.dialect()).map(drop))?;
        let mut spec = self.spec.clone();
        spec.mode = Mode::Append;
        for (table, names) in spec.tables.iter_mut().zip(names) {
            table.migration = Some(MigrationSpec { names: names.clone(), digest: String::new() });
        }
        Ok(Box::new(Self::new(self.destination.clone(), spec)))
    }

    async fn history(&self) -> Result<Vec<Attempt>> {
        self.existing_metadata().await?.history().await
    }

    async fn rejects(&self) -> Result<BoxStream<'static, Result<KeptReject>>> {
        self.existing_metadata().await?.into_rejects().await
    }

    async fn sections(&self) -> Result<Vec<String>> {
        let manifest: Manifest = self.existing_metadata().await?.read(Document::Manifest).await?.unwrap_or_default();
        Ok(manifest.tables.into_keys().filter(|section| !section.is_empty()).collect())
    }
}

struct WarehouseSession {
    target: WarehouseTarget,
    metadata: Metadata,
    snapshot: Arc<Snapshot>,
    spool: Spool,
    counts: Counts,
}

#[async_trait]
impl Session for WarehouseSession {
    fn state(&self) -> &TargetState {
        &self.snapshot.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        self.metadata.claim_load_id().await
    }

    fn sink(&self, _: usize, _: &[Column], _: WriteOptions) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(self.spool.clone()))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        let Self { target, metadata, snapshot, spool, counts } = self;
        if commit.tables.iter().any(|change| !change.written.rejects.is_empty()) {
            metadata.add_reason_code().await?;
        }
        let pending = PendingLoad {
            spec: target.spec.clone(),
            snapshot: Arc::clone(snapshot),
            spool: spool.clone(),
            commit: commit.clone(),
            counts: counts.clone(),
        };
        let Destination { table, copy, .. } = &target.destination;
        if let Some(copy) = copy.as_ref().filter(|copy| copy.is_linked(table)) {
            // What is wrong with this table alone must not fail the others.
            target.transaction(metadata, &pending, true).await?.rehearse().await?;
            copy.hold(table, pending);
            return Ok(CommitOutcome::Committed);
        }
        let is_alone = metadata.lock().await?;
        if snapshot.is_current(metadata).await? && target.transaction(metadata, &pending, is_alone).await?.run().await?
        {
            return Ok(CommitOutcome::Committed);
        }
        tracing::debug!(table = %metadata.table, "another load committed first");
        *snapshot = target.read(metadata, false).await?;
        Ok(CommitOutcome::Conflict)
    }

    fn matched(&self) -> Matched {
        self.counts.get().matched
    }

    async fn refuse(&mut self, attempt: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        if !rejects.is_empty() {
            self.metadata.add_reason_code().await?;
        }
        let metadata = &self.metadata;
        // A commit that has recorded its intended DDL must not lose its revision.
        metadata.lock().await?;
        let record = async {
            let revision = metadata.advance(None).await?.unwrap_or(0);
            let mut manifest: Manifest = metadata.read(Document::Manifest).await?.unwrap_or_default();
            metadata.keep_rejects(attempt, &[], &mut manifest, &self.spool, &Vec::from_iter(rejects)).await?;
            metadata.write(Document::Manifest, &manifest).await?;
            metadata.record(attempt, revision, false).await
        };
        metadata.in_transaction(record).await
    }

    async fn note_sightings(&mut self, files: &[Fingerprint]) -> Result<()> {
        let earlier =
            self.snapshot.state.ledger.sightings().filter(|seen| files.iter().all(|file| file.path != seen.path));
        let all: Vec<&Fingerprint> = earlier.chain(files).collect();
        self.metadata.in_transaction(self.metadata.write(Document::Sightings, &all)).await
    }

    async fn close(self: Box<Self>) {}
}

//! One load's steps in a commit.

use std::sync::Arc;

use driftline_core::ledger::{Attempt, LedgerEntry};
use driftline_core::target::{Commit, DeletedRows, Mode, Removal};
use driftline_core::{Error, ErrorCode, Result, Type, audit};
use driftline_db::LiveColumn;
use driftline_ddl::{Definition, TableName};

use super::counts::{Counted, Counts};
use super::effect::{Effect, Listed, Phase, Removed, Retired, Staging};
use super::migration::TableMigration;
use super::swap::drop_if_present;
use super::table_load::TableLoad;
use crate::LoadSpec;
use crate::manifest::{Manifest, StoredColumn, StoredTable};
use crate::merge::create_stage;
use crate::metadata::{Document, Metadata};
use crate::plan::{Plan, spare_of};
use crate::relations::{ForeignKey, Relations};
use crate::snapshot::Snapshot;
use crate::spool::Spool;

/// A load that has passed, with the target as it found it.
#[derive(Clone, Debug)]
pub(crate) struct PendingLoad {
    pub spec: LoadSpec,
    pub snapshot: Arc<Snapshot>,
    pub spool: Spool,
    pub commit: Commit,
    pub counts: Counts,
}

pub(crate) struct Load<'a> {
    pub metadata: &'a Metadata,
    pending: &'a PendingLoad,
    /// No other loader of the target is at work.
    is_alone: bool,
    plans: Vec<Plan>,
    pub effects: Vec<Effect>,
}

impl<'a> Load<'a> {
    pub(crate) fn new(metadata: &'a Metadata, pending: &'a PendingLoad, is_alone: bool) -> Result<Self> {
        let mut load = Self { metadata, pending, is_alone, plans: Vec::new(), effects: Vec::new() };
        for (index, change) in pending.commit.tables.iter().enumerate() {
            load.plans.push(Plan::new(&pending.snapshot, &pending.spec, index, &change.columns, &change.runs)?);
            load.effects.push(load.effect(index));
        }
        Ok(load)
    }

    /// The catalogue's name for each of the change's columns.
    fn names(&self, index: usize) -> Vec<&str> {
        let plan = &self.plans[index];
        plan.places.iter().map(|place| plan.table.columns[*place].name.as_str()).collect()
    }

    fn effect(&self, index: usize) -> Effect {
        let PendingLoad { spec, snapshot, commit, .. } = self.pending;
        let change = &commit.tables[index];
        let plan = &self.plans[index];
        let found = &snapshot.tables[index];
        let named = || change.columns.iter().zip(self.names(index));
        let name_of = |wanted: &str| named().find(|(column, _)| column.name == wanted).map(|(_, name)| name);

        let retired = snapshot.state.ledger.leaving(&commit.attempt);
        let removed = match name_of(audit::LOAD_ID) {
            _ if plan.is_new && found.live.is_some() => Removed::Table,
            _ if plan.is_new => Removed::Nothing,
            _ if change.removed == Removal::Everything => Removed::AllRows,
            Some(load) if !retired.is_empty() => {
                Removed::Retired(Retired::new(&retired, load, name_of(audit::SOURCE_FILE)))
            }
            _ => Removed::Nothing,
        };
        // A copy under a cursor begins by replacing its table with the source's rows, whose keys are distinct.
        let is_mirror =
            change.removed == Removal::Everything && !spec.tables[index].agreed.iter().any(|column| column.key);
        let key: Vec<String> = named().filter(|(column, _)| column.key).map(|(_, name)| name.into()).collect();
        let merges = spec.mode == Mode::Merge && !is_mirror && !change.runs.is_empty() && !key.is_empty();
        Effect {
            table: found.name.clone(),
            removed,
            merge: merges.then(|| self.staging(index, &key)),
            listed: change.deleted.as_ref().filter(|_| !plan.is_new).map(|deleted| self.listed(index, deleted)),
            is_altered: !plan.is_new && !plan.statements.is_empty(),
        }
    }

    fn staging(&self, index: usize, key: &[String]) -> Staging {
        let columns = &self.plans[index].table.columns;
        let define = |name: &String| {
            let found = columns.iter().find(|column| column.name == *name).cloned();
            found.unwrap_or_else(|| Definition::new(name, "", Type::TEXT))
        };
        Staging { stage: self.stage(index, "merge"), key: key.iter().map(define).collect() }
    }

    fn listed(&self, index: usize, deleted: &DeletedRows) -> Listed {
        let names = self.names(index);
        let key: Vec<String> = deleted.columns.iter().map(|(place, _)| names[*place].into()).collect();
        Listed {
            staging: Staging { stage: self.stage(index, "delete"), ..self.staging(index, &key) },
            has_nulls: deleted.columns.iter().map(|(_, has_nulls)| *has_nulls).collect(),
            phase: None,
        }
    }

    /// A key is deleted before its place is taken, unless other rows may refer to it until they are merged.
    pub(super) fn schedule_deletes(&mut self, relations: &Relations) {
        let merges = self.pending.spec.mode == Mode::Merge;
        for effect in &mut self.effects {
            let waits = merges && relations.keys_to(&effect.table).next().is_some();
            if let Some(listed) = &mut effect.listed {
                listed.phase = Some(if waits { Phase::AfterInserting } else { Phase::BeforeInserting });
            }
        }
    }

    fn stage(&self, index: usize, purpose: &str) -> TableName {
        let table = &self.pending.snapshot.tables[index].name;
        let own = if self.is_alone { 0 } else { self.pending.commit.attempt.load_id };
        table.beside(&format!("_driftline_{purpose}_{own}_{}", table.name()))
    }

    /// Has a table replaced row by row, so that the rows which `reference` leads to never leave it.
    pub(super) fn replace_by_key(&mut self, index: usize, reference: &ForeignKey) {
        let primary_key = self.plans[index].table.columns.iter().filter(|column| column.primary_key);
        let mut key: Vec<String> = primary_key.map(|column| column.name.clone()).collect();
        if key.is_empty() {
            key = reference.columns.iter().map(|(_, name)| name.clone()).collect();
        }
        self.effects[index].merge = Some(self.staging(index, &key));
        self.effects[index].removed = Removed::Unmatched;
    }

    /// Its tables, if it is a migration.
    pub(super) fn migrations(&self) -> Vec<TableMigration<'_>> {
        let PendingLoad { spec, snapshot, commit, .. } = self.pending;
        let migration = |index: usize| {
            let plan = &self.plans[index];
            Some(TableMigration {
                database: &*self.metadata.database,
                live: snapshot.tables[index].live.as_ref()?,
                plan: plan.migrating.as_ref()?,
                digest: &spec.tables[index].migration.as_ref()?.digest,
                rewrites: commit.tables[index].removed == Removal::Everything,
                is_on_copy: plan.is_spare,
            })
        };
        (0..self.plans.len()).filter_map(migration).collect()
    }

    pub(super) fn load_id(&self) -> u64 {
        self.pending.commit.attempt.load_id
    }

    /// The revision that the load was judged against.
    pub(super) fn revision(&self) -> u64 {
        self.pending.snapshot.revision
    }

    pub(super) fn has_ddl(&self) -> bool {
        self.plans.iter().any(|plan| !plan.statements.is_empty())
    }

    /// The manifest as it is while the DDL runs.
    pub(super) fn intended(&self) -> Manifest {
        let PendingLoad { spec, snapshot, commit, .. } = self.pending;
        let mut manifest = Manifest { is_swapping: false, copied: Default::default(), ..snapshot.manifest.clone() };
        if snapshot.is_absent() {
            manifest.since = snapshot.revision + 1;
            manifest.tables.clear();
        }
        for (index, plan) in self.plans.iter().enumerate().filter(|(_, plan)| !plan.is_spare) {
            let recorded = manifest.tables.entry(spec.tables[index].key());
            let recorded = recorded.or_insert_with(|| StoredTable { foreign: true, ..StoredTable::default() });
            if plan.is_new {
                *recorded = StoredTable::default();
            }
            let columns = commit.tables[index].columns.iter().zip(self.names(index));
            recorded.planned = columns.map(|(column, name)| StoredColumn::new(column, name, "")).collect();
        }
        manifest
    }

    pub(super) async fn drop_stages(&self) -> Result<()> {
        for effect in &self.effects {
            let for_deletes = effect.listed.as_ref().map(|listed| &listed.staging);
            for staging in effect.merge.iter().chain(for_deletes) {
                drop_if_present(&*self.metadata.database, &staging.stage).await?;
            }
        }
        Ok(())
    }

    /// Completes the DDL with what the catalogue asks of it, before the transaction.
    pub(super) async fn prepare(&mut self) -> Result<()> {
        for plan in &mut self.plans {
            plan.prepare(&*self.metadata.database).await?;
        }
        Ok(())
    }

    /// Fails if stored values stand in the way of the DDL.
    pub(super) async fn check_guards(&self) -> Result<()> {
        for (query, error) in self.plans.iter().flat_map(|plan| &plan.guards) {
            if !self.metadata.database.query(query).await?.is_empty() {
                return Err(error.clone());
            }
        }
        Ok(())
    }

    pub(super) async fn alter(&self) -> Result<()> {
        let database = &*self.metadata.database;
        self.check_guards().await?;
        self.drop_stages().await?;
        let swaps = self.plans.iter().any(|plan| plan.is_spare);
        for (index, plan) in self.plans.iter().enumerate() {
            // A spare that an earlier try has left would be swapped in too.
            if swaps {
                drop_if_present(database, &spare_of(&self.pending.snapshot.tables[index].name)).await?;
            }
            let staging = self.effects[index].merge.as_ref();
            let stage = staging.map(|staging| create_stage(&staging.stage, &plan.table.name, &self.names(index)));
            let for_deletes = self.effects[index].listed.as_ref().map(|Listed { staging, .. }| {
                let names: Vec<&str> = staging.key.iter().map(|column| column.name.as_str()).collect();
                create_stage(&staging.stage, &plan.table.name, &names)
            });
            for statement in plan.statements.iter().chain(&stage).chain(&for_deletes) {
                database.execute(statement).await?;
            }
        }
        Ok(())
    }

    /// Once the DDL has run. It notes in `manifest` what the tables have become.
    pub(super) async fn table_loads(
        &'a self,
        relations: &'a Relations,
        manifest: &mut Manifest,
    ) -> Result<Vec<TableLoad<'a>>> {
        let PendingLoad { spec, snapshot, commit, spool, counts } = self.pending;
        // An earlier try was rolled back.
        *counts.get() = Counted::default();
        let database = &self.metadata.database;
        let mut table_loads = Vec::new();
        for (index, (plan, change)) in self.plans.iter().zip(&commit.tables).enumerate() {
            let changed = || {
                Error::new(ErrorCode::CommitConflict, "someone changed it during the load")
                    .in_file(&plan.table.name)
                    .with_hint("run the load again")
            };
            let table = match &snapshot.tables[index].live {
                Some(live) if plan.statements.is_empty() => live.clone(),
                _ => database.describe(&plan.table.name).await?.ok_or_else(changed)?,
            };
            let find = |name: &str| table.columns.iter().find(|live| live.definition.name == name).cloned();
            let live: Vec<LiveColumn> =
                self.names(index).into_iter().map(find).collect::<Option<_>>().ok_or_else(changed)?;
            let live: Vec<_> = live.into_iter().enumerate().map(|(at, live)| plan.as_sent(at, live)).collect();
            let is_foreign = snapshot.state.tables[index].foreign && (!plan.is_new || plan.migrating.is_some());

            let kept = |(column, live): (_, &LiveColumn)| {
                let mut column = driftline_core::Column::clone(column);
                column.nullable &= live.definition.nullable || is_foreign;
                StoredColumn::new(&column, &live.definition.name, &live.definition.sql_type)
            };
            let columns = change.columns.iter().zip(&live).map(kept).collect();
            let recorded = StoredTable { foreign: is_foreign, columns, planned: Vec::new() };
            manifest.tables.insert(spec.tables[index].key(), recorded);
            manifest.is_swapping |= plan.is_spare;
            if let Some(migration) = spec.tables[index].migration.as_ref().filter(|_| plan.is_spare) {
                manifest.copied.insert(spec.tables[index].key(), migration.digest.clone());
            }

            table_loads.push(TableLoad {
                database,
                relations,
                table: table.name,
                change,
                effect: &self.effects[index],
                spool,
                live,
                agreed: &spec.tables[index].agreed,
                is_foreign,
                merge_order: spec.merge_order.as_deref().filter(|_| !change.is_decided),
                load_id: self.load_id(),
                counts,
            });
        }
        Ok(table_loads)
    }

    fn counted_attempt(&self) -> Attempt {
        let mut attempt = self.pending.commit.attempt.clone();
        let counted = self.pending.counts.get();
        counted.matched.apply_to(&mut attempt.report.changes);
        counted.moves.apply_to(&mut attempt, &self.pending.snapshot.state.ledger);
        attempt
    }

    /// Writes the rejects, the manifest and the load's record.
    pub(super) async fn record(&self, manifest: &mut Manifest, revision: u64) -> Result<()> {
        let PendingLoad { snapshot, commit, spool, .. } = self.pending;
        let attempt = &self.counted_attempt();
        let ledger = &snapshot.state.ledger;
        // An entry with a cursor takes the place of its path's others, so a mirror's earlier commits need not be read.
        let is_replaced =
            |old: &LedgerEntry| attempt.loaded.iter().any(|new| new.cursor.is_some() && new.file.path == old.file.path);
        if attempt.fresh_ledger
            || (attempt.loaded.iter().any(|new| new.cursor.is_some()) && ledger.entries().all(is_replaced))
        {
            manifest.since = revision;
        }
        let mut retired = ledger.leaving(attempt);
        retired.extend(attempt.replayed.iter().filter_map(|key| ledger.find(key)));
        let files: Vec<_> = commit.tables.iter().flat_map(|change| &change.written.rejects).collect();
        self.metadata.keep_rejects(attempt, &retired, manifest, spool, &files).await?;
        self.metadata.write(Document::Manifest, manifest).await?;
        self.metadata.record(attempt, revision, true).await
    }
}

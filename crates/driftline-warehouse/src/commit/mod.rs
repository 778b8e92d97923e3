//! One transaction for the DDL, rows, ledger and rejects of a load, or of several whose tables refer to each other.
//!
//! Where DDL commits by itself it comes first, once the manifest has what it is meant to make. It only adds
//! and widens, and is planned from the catalogue, so the load after a failed one finds it done.

mod changes;
mod counts;
mod deferral;
mod effect;
mod impact;
mod in_doubt;
mod load;
mod migration;
mod swap;
mod table_load;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use driftline_core::{Error, ErrorCode, Result};
use driftline_db::{Address, Warehouse};
use driftline_ddl::TableName;

use self::changes::Changes;
pub(crate) use self::counts::Counts;
use self::effect::Phase;
pub(crate) use self::effect::{Effect, Removed};
pub(crate) use self::impact::Impact;
pub(crate) use self::load::{Load, PendingLoad};
use self::migration::TableMigration;
pub(crate) use self::migration::digest;
pub(crate) use self::swap::swap;
use crate::manifest::Manifest;
use crate::metadata::Document;
use crate::relations::{ForeignKey, Relations};

pub(crate) struct Transaction<'a> {
    pub address: &'a Address,
    /// The connection that the metadata of all the loads is on.
    pub database: &'a Arc<dyn Warehouse>,
    pub relations: &'a Relations,
    /// All the tables of the copy that the loads are a part of.
    pub copied: &'a [TableName],
    /// At least one.
    pub loads: Vec<Load<'a>>,
}

/// How far one load has come.
struct Progress {
    manifest: Manifest,
    revision: u64,
}

/// A table that a key refers to, as the positions of its load and of it there.
struct Referred<'a> {
    load: usize,
    table: usize,
    key: &'a ForeignKey,
}

impl Transaction<'_> {
    /// Refuses what [`Self::run`] would refuse before it writes. It only reads.
    pub(crate) async fn rehearse(&self) -> Result<()> {
        self.check_migrations().await?;
        self.impact(&self.effects()).check().await?;
        for load in &self.loads {
            load.check_guards().await?;
        }
        Ok(())
    }

    /// Gives `false` if another load came first.
    pub(crate) async fn run(mut self) -> Result<bool> {
        self.check_migrations().await?;
        while let Some(Referred { load, table, key }) = self.table_that_cannot_be_emptied().await? {
            self.loads[load].replace_by_key(table, key);
        }
        self.impact(&self.effects()).check().await?;
        for load in &mut self.loads {
            load.prepare().await?;
            load.schedule_deletes(self.relations);
        }

        let start = |load: &Load| Progress { manifest: load.intended(), revision: load.revision() };
        let mut progress: Vec<Progress> = self.loads.iter().map(start).collect();
        let outcome = self.alter_and_write(&mut progress).await;
        if !self.can_undo_ddl() {
            for load in &self.loads {
                // The next merge drops any that are left.
                let _ = load.drop_stages().await;
            }
        }
        if !outcome? {
            return Ok(false);
        }
        for (load, Progress { manifest, revision }) in self.loads.iter().zip(&progress) {
            tracing::debug!(table = %load.metadata.table, load = load.load_id(), revision, "committed");
            if manifest.is_swapping && swap(load.metadata, manifest).await.is_err() {
                in_doubt::finish_swap(self.address, load, manifest).await?;
            }
        }
        Ok(true)
    }

    fn migrations(&self) -> Vec<TableMigration<'_>> {
        self.loads.iter().flat_map(Load::migrations).collect()
    }

    async fn check_migrations(&self) -> Result<()> {
        for migration in self.migrations() {
            migration.check().await?;
        }
        Ok(())
    }

    fn can_undo_ddl(&self) -> bool {
        self.database.dialect().spec().ddl().is_transactional
    }

    fn effects(&self) -> Vec<&Effect> {
        self.loads.iter().flat_map(|load| &load.effects).collect()
    }

    fn impact<'r>(&'r self, effects: &'r [&'r Effect]) -> Impact<'r> {
        Impact { database: &**self.database, relations: self.relations, effects, copied: self.copied }
    }

    async fn alter_and_write(&self, progress: &mut [Progress]) -> Result<bool> {
        if !self.can_undo_ddl() {
            for (load, progress) in self.loads.iter().zip(&mut *progress) {
                if load.has_ddl() && !record_intent(load, progress).await? {
                    return Ok(false);
                }
                load.alter().await?;
            }
        }
        let was_all_sent = AtomicBool::new(false);
        let first = &self.loads[0];
        let write_all =
            async { self.write_all(progress).await.inspect(|()| was_all_sent.store(true, Ordering::Relaxed)) };
        match first.metadata.in_transaction(write_all).await {
            Ok(()) => Ok(true),
            Err(error) if error == conflict() => Ok(false),
            Err(error) if was_all_sent.into_inner() => {
                in_doubt::settle(self.address, first, error).await.map(|()| true)
            }
            Err(error) => Err(error),
        }
    }

    /// Within the transaction.
    async fn write_all(&self, progress: &mut [Progress]) -> Result<()> {
        let can_undo = self.can_undo_ddl();
        for (load, progress) in self.loads.iter().zip(&mut *progress) {
            progress.revision = load.metadata.advance(Some(progress.revision)).await?.ok_or_else(conflict)?;
        }
        for migration in self.migrations() {
            migration.empty().await?.then_some(()).ok_or_else(conflict)?;
        }
        let mut tables = Vec::new();
        for (load, progress) in self.loads.iter().zip(&mut *progress) {
            if can_undo {
                load.alter().await?;
            }
            tables.extend(load.table_loads(self.relations, &mut progress.manifest).await?);
        }
        let effects = self.effects();
        Changes { impact: &self.impact(&effects), tables: &tables }.apply().await?;
        for migration in self.migrations() {
            if migration.is_copy_behind().await? {
                return Err(conflict());
            }
        }
        for (load, progress) in self.loads.iter().zip(progress) {
            if can_undo {
                load.drop_stages().await?;
            }
            load.record(&mut progress.manifest, progress.revision).await?;
        }
        Ok(())
    }
}

impl<'a> Transaction<'a> {
    /// A table that is to be replaced, while another of the copy keeps rows that refer to it.
    async fn table_that_cannot_be_emptied(&self) -> Result<Option<Referred<'a>>> {
        let effects = self.effects();
        let impact = self.impact(&effects);
        for (load, Load { effects, .. }) in self.loads.iter().enumerate() {
            for (table, effect) in effects.iter().enumerate() {
                if !matches!(effect.removed, Removed::AllRows) || effect.merge.is_some() {
                    continue;
                }
                for key in self.relations.keys_to(&effect.table) {
                    if impact.is_given(&key.child) && impact.orphans_rows(effect, key, Phase::BeforeInserting).await? {
                        return Ok(Some(Referred { load, table, key }));
                    }
                }
            }
        }
        Ok(None)
    }
}

/// Writes down what the DDL is meant to make. Gives `false` if another load came first.
async fn record_intent(load: &Load<'_>, progress: &mut Progress) -> Result<bool> {
    let write = async {
        let Some(revision) = load.metadata.advance(Some(progress.revision)).await? else { return Ok(false) };
        progress.revision = revision;
        load.metadata.write(Document::Manifest, &progress.manifest).await.map(|()| true)
    };
    load.metadata.in_transaction(write).await
}

/// It is an error so that the revisions already raised are rolled back.
pub(crate) fn conflict() -> Error {
    Error::new(ErrorCode::CommitConflict, "another load came first").with_hint("run the command again")
}

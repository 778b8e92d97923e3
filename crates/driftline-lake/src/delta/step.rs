//! What a committed load of sections has yet to do to each table, and how any writer does that exactly once.

use std::collections::BTreeSet;

use bytes::Bytes;
use deltalake_core::kernel::StructType;
use driftline_core::target::{DataFile, Removal, TableState};
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{Location, Syncing};
use serde::{Deserialize, Serialize};

use super::log::{Change, Mark};
use super::operation::Operation;
use super::table::Table;
use super::{schema, statistics};
use crate::ledger::document::{self, damaged};
use crate::ledger::journal::{Journal, STEPS};
use crate::objects;
use crate::table::format::{self, PutOutcome};

/// The commit point of a load of sections. The next is written only when every table has taken this one.
#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    /// From 1, with no gaps. Unlike load numbers, these are in the order of the commits.
    pub(super) number: u64,
    pub(super) record: u64,
    #[serde(rename = "promises")]
    pub(super) pending_changes: Vec<PendingChange>,
}

impl Step {
    /// Only a target with sections has steps.
    pub(super) async fn last(target: &Location) -> Result<Option<Self>> {
        match objects::numbers_above(&Journal::new(target).subfolder(STEPS), 0).await?.pop() {
            Some(number) => Self::read(target, number).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn exists_after(target: &Location, number: u64) -> Result<bool> {
        objects::has_number_above(&Journal::new(target).subfolder(STEPS), number).await
    }

    pub(super) async fn read(target: &Location, number: u64) -> Result<Self> {
        let file = Journal::new(target).numbered(STEPS, number);
        let step = document::read::<Self>(&file).await?.filter(|step| step.number == number);
        step.ok_or_else(|| damaged(&file, "this step is missing or misnamed"))
    }

    /// Where it goes, and what that file holds.
    pub(super) fn encode(&self, target: &Location) -> Result<(Location, Bytes)> {
        Ok((Journal::new(target).numbered(STEPS, self.number), document::encode(self)?))
    }

    pub(super) fn tables(&self) -> Vec<String> {
        self.pending_changes.iter().map(|pending| pending.table.clone()).collect()
    }

    pub(super) fn is_taken_by(&self, table: &Table) -> bool {
        table.step() >= Some(self.number)
    }

    pub(super) async fn complete(&self, target: &Location) -> Result<()> {
        for pending in &self.pending_changes {
            self.complete_table(target, pending).await?;
        }
        Ok(())
    }

    /// The entry goes right after a version that lacks the step, so of several writers only one lands it.
    async fn complete_table(&self, target: &Location, pending: &PendingChange) -> Result<()> {
        loop {
            let table = Table::section(target, &pending.table).await?;
            if self.is_taken_by(&table) {
                return Ok(());
            }
            pending.check_applicable(&table).await?;
            let (file, entry) = table
                .next_entry(&pending.change(&table.folder)?, Mark::Step(self.number))
                .map_err(|error| error.with_hint(pending.remedy()))?;
            match format::put_if_absent(&file, entry, Syncing::Whole).await {
                PutOutcome::Ours => {
                    table.checkpoint_if_due().await;
                    return Ok(());
                }
                PutOutcome::Theirs => {}
                PutOutcome::Failed(error) | PutOutcome::Unknown(error) => return Err(error),
            }
        }
    }
}

/// A [`Change`] as stored. It is not a ready log entry, as another program may commit to the table first.
#[derive(Serialize, Deserialize)]
pub(super) struct PendingChange {
    pub(super) table: String,
    load_id: u64,
    #[serde(default)]
    operation: Operation,
    /// The version that the change was checked against, and its schema.
    version_before: Option<u64>,
    schema_before: Option<String>,
    /// Kept only if a type changes, since any other file would then hold the old one.
    files_before: Option<BTreeSet<String>>,
    /// As text, since a schema alone may nest as deep as JSON is parsed.
    schema: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    partition_columns: Vec<String>,
    pub(super) added: Vec<DataFile>,
    /// Names below the table's folder, or `None` for every file.
    removed: Option<Vec<String>>,
}

impl PendingChange {
    pub(super) fn new(name: &str, table: &Table, change: &Change) -> Result<Self> {
        let text = |schema: &StructType| serde_json::to_string(schema).map_err(Error::internal);
        let is_retyped = table
            .schema()
            .into_iter()
            .flat_map(StructType::fields)
            .any(|old| change.schema.field(&old.name).is_some_and(|new| new.data_type != old.data_type));
        let leaves_files = change.removed != Removal::Everything;
        Ok(Self {
            table: name.into(),
            load_id: change.load_id,
            operation: change.operation,
            version_before: table.snapshot.as_ref().map(|snapshot| snapshot.version),
            schema_before: table.schema().map(text).transpose()?,
            files_before: (is_retyped && leaves_files).then(|| table.live_names().collect()),
            schema: text(&change.schema)?,
            partition_columns: change.partition_columns.clone(),
            added: change.added.clone(),
            removed: match &change.removed {
                Removal::Files(paths) => Some(paths.iter().map(|path| table.name_of(path)).collect()),
                Removal::Everything => None,
            },
        })
    }

    fn change(&self, folder: &Location) -> Result<Change> {
        let paths = |names: &Vec<String>| Removal::Files(names.iter().map(|name| folder.child(name).path).collect());
        Ok(Change {
            load_id: self.load_id,
            operation: self.operation,
            schema: parse_schema(&self.schema, folder)?,
            partition_columns: self.partition_columns.clone(),
            added: self.added.clone(),
            removed: self.removed.as_ref().map_or(Removal::Everything, paths),
        })
    }

    /// Finds what someone else has done since the commit point that the change would undo or trip over.
    async fn check_applicable(&self, table: &Table) -> Result<()> {
        let broken = |cause: &str| {
            Error::new(
                ErrorCode::DamagedTarget,
                format!("load {} is committed but not in this table, and {cause}", self.load_id),
            )
            .in_file(&table.folder.shown)
        };
        let before = self.schema_before.as_ref().map(|text| parse_schema(text, &table.folder)).transpose()?;
        let is_redivided = table.snapshot.as_ref().is_some_and(|now| now.partition_columns() != self.partition_columns);
        if before.as_ref() != table.schema() || is_redivided && self.removed.is_some() {
            return Err(broken("the table has since been altered or removed").with_hint(self.remedy()));
        }
        if self.files_before.as_ref().is_some_and(|known| table.live_names().any(|name| !known.contains(&name))) {
            return Err(broken("another program has since added rows in the old types").with_hint(self.remedy()));
        }
        for file in &self.added {
            if objects::size(&table.folder.child(&file.name)).await?.is_none() {
                return Err(broken(&format!("its file {} is gone", file.name))
                    .with_hint("restore the table's folder from a backup, or load the files into a new folder"));
            }
        }
        Ok(())
    }

    fn remedy(&self) -> String {
        match self.version_before {
            Some(version) => format!("restore the table to its version {version}, or load the files into a new folder"),
            None => "remove the table that was made here since, but keep the `load-*.parquet` files".into(),
        }
    }

    /// Makes `state` what it will be once the change is applied.
    pub(super) fn preview(&self, folder: &Location, state: &mut TableState) -> Result<()> {
        let change = self.change(folder)?;
        let mut live = state.files.take().map_or_else(Vec::new, |files| files.live);
        live.retain(|file| matches!(&change.removed, Removal::Files(paths) if !paths.contains(&file.path)));
        live.extend(change.added.iter().map(|file| statistics::as_live(file, folder)));
        let stored_schema = schema::to_arrow(&change.schema)?;
        state.columns = Some(schema::to_columns(&stored_schema));
        state.has_rows = !live.is_empty();
        state.files = Some(statistics::table_files(folder, stored_schema, change.partition_columns, live));
        Ok(())
    }
}

fn parse_schema(text: &str, folder: &Location) -> Result<StructType> {
    serde_json::from_str(text).map_err(|cause| damaged(folder, cause))
}

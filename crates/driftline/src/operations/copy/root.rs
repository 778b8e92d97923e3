//! Where a copy's tables go, and where it leaves its mark.

use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Opt, Result, command};
use driftline_db::Address;
use driftline_store::{LEDGER_FOLDER, Location, storage_error};
use driftline_warehouse::{CopyTargets, Destination as WarehouseTable, Named};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::choice::Chosen;
use crate::input::database::retried;
use crate::target::{Destination, Folder};

#[derive(Clone, Debug)]
pub(super) enum Root {
    Folder(Location),
    Warehouse { address: Address, schema: Option<String>, targets: Option<Arc<CopyTargets>> },
}

impl Root {
    pub(super) async fn open(target: &str, schema: Option<&str>) -> Result<Self> {
        if let Some(address) = Address::parse(target)? {
            return Ok(Self::Warehouse { address, schema: schema.map(String::from), targets: None });
        }
        let folder = Location::parse(target)?;
        if schema.is_some() {
            let cause = format!("{} is for a database, and this is none", Opt::TargetSchema);
            return Err(Error::new(ErrorCode::ConflictingOptions, cause)
                .in_file(&folder.shown)
                .with_hint("leave it out"));
        }
        if folder.path.extension() == Some("parquet") || driftline_lake::is_table(&folder).await? {
            let error = Error::new(ErrorCode::InvalidTarget, "this is one table, and a copy makes a folder of tables");
            let hint = format!("give another folder, or use {} with {}", command("load"), Opt::Table);
            return Err(error.in_file(&folder.shown).with_hint(hint));
        }
        Ok(Self::Folder(folder))
    }

    /// Finds out which of a warehouse's tables refer to each other.
    pub(super) async fn link(&mut self, chosen: &[Chosen]) -> Result<()> {
        if let Self::Warehouse { address, schema, targets } = self {
            let tables: Vec<Named> = chosen.iter().map(|table| named(table, schema.clone())).collect();
            *targets = Some(retried(|| CopyTargets::open(address, &tables)).await?);
        }
        Ok(())
    }

    /// The same however a caller spells it.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Folder(folder) => folder.canonical(),
            Self::Warehouse { address, schema, .. } => format!("{address} {}", schema.as_deref().unwrap_or_default()),
        }
    }

    /// For each table, something that changes when anyone commits to it, or removes it.
    pub(super) async fn revisions(&self, tables: &[&Chosen]) -> Result<Vec<String>> {
        let folder = match self {
            _ if tables.is_empty() => return Ok(Vec::new()),
            Self::Folder(folder) => folder,
            Self::Warehouse { address, schema, .. } => {
                let tables: Vec<Named> = tables.iter().map(|table| named(table, schema.clone())).collect();
                return driftline_warehouse::revisions(address, &tables).await;
            }
        };
        let logs: Vec<Location> =
            tables.iter().map(|table| folder.child(&format!("{}/_delta_log", table.folder))).collect();
        let last_commit = |log: Location| async move {
            let files = log
                .store
                .list_with_delimiter(Some(&log.path))
                .await
                .map_err(|error| storage_error(error, &log.shown))?;
            let commits = files.objects.into_iter().filter(|file| file.location.extension() == Some("json"));
            let last = commits.max_by(|one, other| one.location.cmp(&other.location));
            Ok(last.map_or(String::new(), |last| {
                format!("{} {}", last.location.filename().unwrap_or_default(), last.size)
            }))
        };
        stream::iter(logs).map(last_commit).buffered(16).try_collect().await
    }

    pub(super) fn targets(&self) -> Option<&Arc<CopyTargets>> {
        match self {
            Self::Warehouse { targets, .. } => targets.as_ref(),
            Self::Folder(_) => None,
        }
    }

    pub(super) fn destination_of(&self, table: &Chosen) -> Arc<dyn Destination> {
        match self {
            Self::Folder(folder) => Arc::new(Folder(folder.child(&table.folder))),
            Self::Warehouse { address, schema, targets } => Arc::new(WarehouseTable {
                address: address.clone(),
                table: named(table, schema.clone()),
                copy: targets.clone(),
            }),
        }
    }

    /// Its name in a warehouse, if its commit waits for those of the tables that foreign keys join it to.
    pub(super) fn linked_name(&self, table: &Chosen) -> Option<Named> {
        let Self::Warehouse { schema, targets: Some(targets), .. } = self else { return None };
        Some(named(table, schema.clone())).filter(|name| targets.is_linked(name))
    }

    /// `name` is empty for the mark of the last copy.
    pub(super) async fn mark(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let file = match self {
            Self::Folder(folder) => mark_in(folder, name),
            Self::Warehouse { address, schema, .. } => {
                return Ok(driftline_warehouse::copy_mark(address, schema.as_deref(), name).await?.map(Vec::from));
            }
        };
        match async { file.store.get(&file.path).await?.bytes().await }.await {
            Ok(mark) => Ok(Some(mark.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(storage_error(error, &file.shown)),
        }
    }

    pub(super) async fn leave_mark(&self, name: &str, mark: String) -> Result<()> {
        let file = match self {
            Self::Folder(folder) => mark_in(folder, name),
            Self::Warehouse { address, schema, .. } => {
                return driftline_warehouse::leave_copy_mark(address, schema.as_deref(), name, &mark).await;
            }
        };
        file.store.put(&file.path, mark.into()).await.map(drop).map_err(|error| storage_error(error, &file.shown))
    }
}

/// The tables of the source's own schema go to the target's own.
pub(super) fn named(table: &Chosen, schema: Option<String>) -> Named {
    let (own, name) = table.folder.split_once('/').unwrap_or(("", &table.folder));
    match schema {
        _ if table.is_in_own_schema() => Named::Copied { schema, is_source_schema: false, name: name.into() },
        Some(_) => Named::Copied { schema, is_source_schema: false, name: format!("{own}_{name}") },
        None => Named::Copied { schema: Some(own.into()), is_source_schema: true, name: name.into() },
    }
}

fn mark_in(folder: &Location, name: &str) -> Location {
    folder.child(&format!("{LEDGER_FOLDER}/copy{name}.json"))
}

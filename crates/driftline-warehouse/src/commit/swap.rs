//! Gives a recreated table its name, where DDL commits by itself.

use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Warehouse;
use driftline_ddl::TableName;

use super::migration::digest;
use crate::manifest::Manifest;
use crate::metadata::Metadata;
use crate::plan::{rename, spare_of};
use crate::relations::Relations;
use crate::snapshot::table_of;

/// The name under which a table waits to be dropped.
pub(super) fn old_of(table: &TableName) -> TableName {
    table.with_suffix("_driftline_old")
}

/// It may be cut short anywhere, and run again.
pub(crate) async fn swap(metadata: &Metadata, manifest: &Manifest) -> Result<()> {
    let database = &*metadata.database;
    for section in manifest.tables.keys() {
        let table = table_of(metadata, section);
        let spare = spare_of(&table);
        let old = old_of(&table);
        if database.describe(&spare).await?.is_some() {
            let statements = match (database.describe(&table).await?, table.dialect().spec().ddl().swap_tables) {
                (None, _) => vec![rename(&spare, &table)],
                (Some(_), Some(swap)) => vec![swap(table.parts(), old.parts(), spare.parts())],
                (Some(_), None) => vec![rename(&table, &old), rename(&spare, &table)],
            };
            for statement in statements {
                database.execute(&statement).await?;
            }
        }
        // A foreign key follows a table that is renamed. If one has, the old table stays for the rows that refer to it.
        if database.describe(&table).await?.is_some()
            && let Some(old) = database.describe(&old).await?
            && Relations::read(database).await?.keys_to(&old.name).all(|key| key.child == old.name)
        {
            if let Some(copied) = manifest.copied.get(section)
                && digest(database, &old.name).await? != *copied
            {
                return Err(written_meanwhile(&table, &old.name));
            }
            database.execute(&format!("DROP TABLE {}", old.name)).await?;
        }
    }
    Ok(())
}

fn written_meanwhile(table: &TableName, old: &TableName) -> Error {
    let cause = format!("it is migrated, but lacks what another program wrote at the last moment; {old} has that");
    let hint = format!("carry those rows over, and then drop {old}; loads are refused until then");
    Error::new(ErrorCode::TargetConstraint, cause).in_file(table).with_hint(hint).commit_unknown()
}

pub(super) async fn drop_if_present(database: &dyn Warehouse, table: &TableName) -> Result<()> {
    if database.describe(table).await?.is_some() {
        database.execute(&format!("DROP TABLE {table}")).await?;
    }
    Ok(())
}

//! What a copy keeps in a warehouse beside its tables, and what it asks of all of them at once.

use std::sync::Arc;

use driftline_core::Result;
use driftline_db::{Address, connect_warehouse};

use crate::Named;
use crate::metadata::{Document, Metadata};
use crate::sql::first_row;

/// The marks are kept as if for tables whose names begin so.
const MARK: &str = "*";

async fn metadata_of_mark(address: &Address, schema: Option<&str>, name: &str, is_dry: bool) -> Result<Metadata> {
    let all =
        Named::Copied { schema: schema.map(String::from), is_source_schema: false, name: format!("{MARK}{name}") };
    Metadata::open(connect_warehouse(address, is_dry).await?, &all).await
}

/// What [`leave_copy_mark`] last kept in this schema under this name.
pub async fn copy_mark(address: &Address, schema: Option<&str>, name: &str) -> Result<Option<String>> {
    metadata_of_mark(address, schema, name, true).await?.read(Document::Copy).await
}

/// Keeps the little by which a copy into this schema goes on from an earlier one.
pub async fn leave_copy_mark(address: &Address, schema: Option<&str>, name: &str, mark: &str) -> Result<()> {
    let mut metadata = metadata_of_mark(address, schema, name, false).await?;
    metadata.create().await?;
    metadata.in_transaction(metadata.write(Document::Copy, &mark)).await
}

/// For each table, something that changes when it is loaded, emptied or dropped.
pub async fn revisions(address: &Address, tables: &[Named]) -> Result<Vec<String>> {
    let database = connect_warehouse(address, true).await?;
    let mut revisions = Vec::new();
    for table in tables {
        let metadata = Metadata::open(Arc::clone(&database), table).await?;
        let rows = match database.describe(&metadata.table).await? {
            Some(live) => Some(database.query(&first_row(&live.name, "")).await?.len()),
            None => None,
        };
        revisions.push(format!("{:?} {rows:?}", metadata.revision().await?));
    }
    Ok(revisions)
}

/// The tables beside this one that Driftline has loaded, and that are still there.
pub async fn loaded_tables(address: &Address, beside: &Named) -> Result<Vec<String>> {
    let metadata = Metadata::open(connect_warehouse(address, true).await?, beside).await?;
    let mut names = Vec::new();
    for name in metadata.table_names().await? {
        let table = metadata.table.beside(&name);
        names.extend(metadata.database.describe(&table).await?.map(|_| name));
    }
    Ok(names)
}

//! What a target remembers that its catalogue cannot hold. It is a stored format.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field};
use driftline_core::Column;
use driftline_core::ledger::RefusedFile;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The revision at which the ledger begins.
    pub since: u64,
    /// By section, or under an empty name.
    pub tables: BTreeMap<String, StoredTable>,
    /// The files whose rejects stand until they are tried again, with the load that refused each.
    pub refused: Vec<(u64, RefusedFile)>,
    /// The last commit filled new tables, which may have yet to take the old ones' names.
    pub is_swapping: bool,
    /// By section, the digest of each old table whose rows a migration has copied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub copied: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StoredTable {
    /// Another program created the table.
    pub foreign: bool,
    pub columns: Vec<StoredColumn>,
    /// What a load was about to make of the columns, where DDL commits by itself.
    pub planned: Vec<StoredColumn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredColumn {
    /// As the catalogue has them. If the type there is another, someone has changed the column.
    pub db_name: String,
    pub sql_type: String,
    name: String,
    /// The metadata that a lake's column has.
    #[serde(rename = "facts")]
    metadata: BTreeMap<String, String>,
}

impl StoredColumn {
    pub(crate) fn new(column: &Column, db_name: &str, sql_type: &str) -> Self {
        let metadata = column.to_field().metadata().clone().into_iter().collect();
        Self { db_name: db_name.into(), sql_type: sql_type.into(), name: column.name.clone(), metadata }
    }

    pub(crate) fn column(&self) -> Column {
        Column::from_field(
            &Field::new(&self.name, DataType::Utf8, true).with_metadata(self.metadata.clone().into_iter().collect()),
        )
    }
}

//! Warehouse tables as targets, over any [`driftline_db::Warehouse`].
//!
//! Rows wait in a `spool` until their load has passed. A `snapshot` is a target as its catalogue and its `metadata` show it,
//! `plan` the DDL that takes a table from there to a load's columns, and `commit` the transaction. `relations` are the
//! foreign keys and the inheritance by which a statement reaches other tables. What differs between systems is asked of
//! [`Dialect::spec`].
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod commit;
mod copy;
mod inserter;
mod limits;
mod manifest;
mod marks;
mod merge;
mod metadata;
mod plan;
mod relations;
mod repair;
mod row_size;
mod snapshot;
mod spool;
mod sql;
mod stored;
mod target;

use std::sync::Arc;

use driftline_core::target::Mode;
use driftline_core::{Column, NewNames, Result};
use driftline_db::Address;
use driftline_ddl::{Dialect, TableName};

pub use self::copy::{CopyTargets, LinkedLoads};
pub use self::marks::{copy_mark, leave_copy_mark, loaded_tables, revisions};
pub use self::spool::Spool;
pub use self::target::WarehouseTarget;

/// A table in a database, which need not exist.
#[derive(Clone, Debug)]
pub struct Destination {
    pub address: Address,
    pub table: Named,
    /// The copy that it is one table of.
    pub copy: Option<Arc<CopyTargets>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Named {
    /// As a user wrote it in SQL.
    Typed(String),
    /// After a source's table. With no schema it goes to the connection's own. Where the schema is the source's, and the
    /// target's system has no schemas within a database, the name is `<schema>_<name>`.
    Copied { schema: Option<String>, is_source_schema: bool, name: String },
}

/// What a load asks of its tables.
#[derive(Clone, Debug, Default)]
pub struct LoadSpec {
    /// One, or one for each section.
    pub tables: Vec<TableSpec>,
    pub mode: Mode,
    /// The column whose greatest value wins a merge.
    pub merge_order: Option<String>,
    /// A key may have several rows.
    pub keeps_history: bool,
}

#[derive(Clone, Debug, Default)]
pub struct TableSpec {
    /// A section goes to `<table>_<section>`.
    pub section: Option<String>,
    /// The contract's columns.
    pub agreed: Vec<Column>,
    /// If the commit is a migration's.
    pub migration: Option<MigrationSpec>,
}

#[derive(Clone, Debug, Default)]
pub struct MigrationSpec {
    names: NewNames,
    /// Of the table's rows, when the session was opened.
    digest: String,
}

impl TableSpec {
    /// Its name in the manifest.
    fn key(&self) -> String {
        self.section.clone().unwrap_or_default()
    }
}

impl Named {
    fn in_dialect(&self, dialect: Dialect) -> Result<TableName> {
        let has_schemas = dialect.spec().names().has_schemas;
        match self {
            Self::Typed(text) => TableName::parse(dialect, text),
            Self::Copied { schema: Some(schema), is_source_schema: true, name } if !has_schemas => {
                Ok(TableName::new(dialect, None, &format!("{schema}_{name}")))
            }
            Self::Copied { schema, name, .. } => Ok(TableName::new(dialect, schema.as_deref(), name)),
        }
    }
}

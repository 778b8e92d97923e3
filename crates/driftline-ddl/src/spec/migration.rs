//! How a table's columns are renamed, dropped and given other values, all or nothing.

use crate::{Identifier, QualifiedName};

/// A query for *obstacles* gives a row for each, with words for it such as ``the trigger `stamp` ``.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub method: MigrationMethod,
    /// A query whose answer changes when another session changes the table's rows.
    pub digest: fn(&QualifiedName) -> String,
    /// From the table, the old name and the new one.
    pub rename_column: fn(&QualifiedName, &Identifier, &Identifier) -> String,
    /// A change of type leaves a column's default, which `DROP DEFAULT` and `SET DEFAULT` change.
    pub alters_default: bool,
    /// What would be set off, broken or lost if all the rows were written again.
    pub rewrite_obstacles: fn(&QualifiedName) -> String,
    /// What would go with this column, or break without it. `None` where [`crate::Definition::used_by`] says.
    pub drop_obstacles: Option<fn(&QualifiedName, &str) -> String>,
    /// What would not follow this column to another name.
    pub rename_obstacles: Option<fn(&QualifiedName, &str) -> String>,
}

#[derive(Clone, Copy, Debug)]
pub enum MigrationMethod {
    /// The table is altered in the transaction. `lock` keeps other writers out, where a transaction does not.
    InPlace { lock: Option<fn(&QualifiedName) -> String> },
    /// DDL commits by itself, so a copy is altered and filled, and then takes the table's name. `create_like` makes the
    /// first table, empty, after the second.
    OnCopy { create_like: fn(&QualifiedName, &QualifiedName) -> String },
}

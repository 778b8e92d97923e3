//! The statements that make and change tables.

use super::Migration;
use crate::{Definition, Identifier, QualifiedName};

/// An *action* is what follows `ALTER TABLE` and the table's name.
#[derive(Clone, Copy, Debug)]
pub struct Ddl {
    /// `CREATE`, `ALTER` and `DROP` are all part of a transaction. If not, they are run before it.
    pub is_transactional: bool,
    /// A table can have a primary key and `NOT NULL`.
    pub has_constraints: bool,
    /// For a table's schema. The statement is run if the query finds no row, as `IF NOT EXISTS` alone would need the
    /// privilege even for a schema that exists.
    pub create_schema: fn(&QualifiedName, &Identifier) -> Option<Probe>,
    pub if_absent: IfAbsent,
    /// What follows the list of columns, from the clause of [`Comments::Clause`] or nothing.
    pub table_options: fn(&str) -> String,
    /// What follows a column's name, from the column and any comment that goes inside the statement.
    pub declare: fn(&Definition, &str) -> String,
    pub comments: Comments,
    /// An action, from the column's declaration.
    pub add_column: fn(&str) -> String,
    /// An action. Where there is none, a load declares no `NOT NULL`.
    pub drop_not_null: Option<fn(&ColumnSql) -> String>,
    /// Gives a new type what the old one says beside its size, such as that it pads or has no sign.
    pub keep_qualities: fn(&Definition, &mut Definition),
    /// Whether a column's default can stay through a change of its type.
    pub keeps_default: fn(&Definition) -> bool,
    /// `None` where every type is changed in place.
    pub replacement: Option<Replacement>,
    pub reorganize: Option<Reorganize>,
    pub obstacles: Obstacles,
    /// A query for a view that keeps the table from being dropped.
    pub dependent_view: Option<fn(&QualifiedName) -> String>,
    /// From the old name and the new one, in the same schema.
    pub rename_table: fn(&QualifiedName, &QualifiedName) -> String,
    /// One statement that gives the first table the second name, and the third table the first name.
    pub swap_tables: Option<fn(&QualifiedName, &QualifiedName, &QualifiedName) -> String>,
    /// `None` where a table is not migrated.
    pub migration: Option<Migration>,
    pub lock_timeout: Option<LockTimeout>,
}

/// A statement, and the query that tells whether it is needed.
#[derive(Clone, Debug)]
pub struct Probe {
    pub query: String,
    pub statement: String,
}

/// How `CREATE TABLE` is made safe to repeat.
#[derive(Clone, Copy, Debug)]
pub enum IfAbsent {
    /// By `IF NOT EXISTS`.
    Clause,
    /// From the table and the plain statement.
    Wrapped(fn(&QualifiedName, &str) -> String),
}

#[derive(Clone, Copy, Debug)]
pub enum Comments {
    /// By `COMMENT '…'` inside the statement.
    Clause,
    /// The system has none, but keeps the statement's text, and so a `/* … */` in it.
    InSource,
    /// By a statement of its own, from the table, the column if it is on one, and the comment as a literal.
    Statement(fn(&QualifiedName, Option<&Identifier>, &str) -> String),
}

/// A column as it is to be.
#[derive(Clone, Debug)]
pub struct ColumnSql<'a> {
    pub name: Identifier,
    pub definition: &'a Definition,
    /// As `CREATE TABLE` lists it.
    pub declaration: String,
}

#[derive(Clone, Debug)]
pub struct TypeChange<'a> {
    pub table: &'a QualifiedName,
    pub old: &'a Definition,
    pub new: ColumnSql<'a>,
    /// The column holds only nulls, and there may be no cast between its two types.
    pub is_empty: bool,
}

impl TypeChange<'_> {
    /// Whether only the sizes change.
    pub(crate) fn is_same_kind(&self) -> bool {
        self.old.kind() == self.new.definition.kind()
    }

    pub(crate) fn alter(&self, action: &str) -> String {
        format!("ALTER TABLE {} {action}", self.table)
    }
}

/// How a type is changed by filling a new column, which takes the old one's name.
#[derive(Clone, Copy, Debug)]
pub struct Replacement {
    pub steps: Steps,
    /// The new column's value, from its definition and the old column.
    pub convert: fn(&Definition, &Identifier) -> String,
    /// From the table, the old name and the new one.
    pub rename_column: fn(&QualifiedName, &Identifier, &Identifier) -> String,
}

/// What keeps the values whole if a replacement is cut short.
#[derive(Clone, Copy, Debug)]
pub enum Steps {
    InLoadTransaction,
    /// They have a `BEGIN` and a `COMMIT` of their own, as the system's other DDL runs outside the load's.
    InOwnTransaction,
    /// Each commits by itself, so the two columns change names before one is dropped. `set_not_null` gives an action.
    Renames {
        set_not_null: fn(&Identifier) -> String,
    },
}

/// After most changes, the table takes no rows until it has been reorganized.
#[derive(Clone, Copy, Debug)]
pub struct Reorganize {
    pub statement: fn(&QualifiedName) -> String,
    /// A query that finds a row if the table waits for that.
    pub is_pending: fn(&QualifiedName) -> String,
}

/// How to find what stands in the way of a change of type, or would be lost by it. A system whose catalogue needs more
/// than [`Self::Listed`] has a procedure of its own in `driftline-db`.
#[derive(Clone, Copy, Debug)]
pub enum Obstacles {
    /// From the old column, the new one, and whether it is a [`Replacement`].
    Listed(fn(&Definition, &Definition, bool) -> Vec<CatalogueCheck>),
    /// PostgreSQL's: views are made again, and the change is tried on a copy first.
    Dependencies,
    /// MySQL's.
    IndexesAndKeys,
    /// Snowflake's.
    PoliciesAndTags,
}

/// What is in the way, and what follows `select 1 from` to find it. `$schema`, `$name` and `$column` become literals, and
/// `$table` one of the table's whole name.
pub type CatalogueCheck = (&'static str, &'static str);

/// Statements for around DDL that is not worth a long wait, during which it would keep others from the table.
#[derive(Clone, Copy, Debug)]
pub struct LockTimeout {
    pub set: &'static str,
    pub reset: &'static str,
}

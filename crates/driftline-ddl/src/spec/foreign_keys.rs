//! How foreign keys are found, put off and held still.

use crate::{Identifier, QualifiedName};

#[derive(Clone, Copy, Debug)]
pub struct ForeignKeys {
    /// A query with a row for each column of each key, in order: the key's name; the schema, table and column that refer;
    /// those that are referred to; the rules for deleting and updating; whether it is deferrable, is deferred, and may be
    /// altered by this login; and, if it is not `=`, the operator that compares the two.
    pub list: &'static str,
    /// A query with a row for each table that inherits: its schema and name, its parent's, and whether it is a partition.
    pub inheritance: Option<&'static str>,
    pub hidden: Option<HiddenKeys>,
    pub deferral: Deferral,
    pub lock: TableLock,
    /// Where each deleted row makes the system read all of a table that refers and has no index: a query that finds a row
    /// if this table is large, and no index begins with this column.
    pub lacks_index: Option<fn(&QualifiedName, &str) -> String>,
    /// One statement for the deletes from tables that refer to each other in a circle.
    pub delete_together: Option<fn(&[String]) -> String>,
}

/// The system hides the keys of tables on which the login has no privilege, and still follows them.
#[derive(Clone, Copy, Debug)]
pub struct HiddenKeys {
    /// A query that finds a row if none is hidden from this login.
    pub sees_all: &'static str,
    /// Statements that keep the system from following any key, and let it again.
    pub checks_off: &'static str,
    pub checks_on: &'static str,
}

/// How the checks of keys that no order of the tables satisfies are put off, until all rows are in.
#[derive(Clone, Copy, Debug)]
pub enum Deferral {
    /// By a statement that lasts to the end of the transaction, and is always run.
    Always(&'static str),
    /// By `SET CONSTRAINTS`. A key that is not deferrable is made so for the while, if the login may alter it.
    SetConstraints,
    /// By actions of `ALTER TABLE` on each key. The second checks all rows.
    PerKey { off: fn(&Identifier) -> String, on: fn(&Identifier) -> String },
    /// By statements between which no row is checked, then or later.
    Unchecked { off: &'static str, on: &'static str },
}

/// What keeps others from referring to a table's rows until the commit. It is given the table as it follows `FROM`.
#[derive(Clone, Copy, Debug)]
pub enum TableLock {
    /// Only one transaction writes at a time.
    Needless,
    Statement(fn(&str) -> String),
    Query(fn(&str) -> String),
}

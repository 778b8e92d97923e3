//! The statements that read, delete and merge rows.

use super::Probe;
use crate::{Identifier, QualifiedName};

#[derive(Clone, Copy, Debug)]
pub struct Dml {
    /// A query that gives a row if there is any, from what follows `FROM`.
    pub first_row: fn(&str) -> String,
    /// The function that counts any number of rows.
    pub count: &'static str,
    /// `NOT EXISTS` would read a table with no index once for each row, so `NOT IN` is used.
    pub prefers_not_in: bool,
    /// What each transaction begins with, from the list of Driftline's own tables.
    pub lock_own_tables: Option<fn(&str) -> String>,
    /// For a table of Driftline's making whose rows are to be deleted or updated. It is run if the query finds a row.
    pub allow_deletes: Option<fn(&QualifiedName) -> Probe>,
    pub create_stage: fn(&StageSql) -> String,
    pub before_merge: BeforeMerge,
    pub update: UpdateSyntax,
    pub update_count: UpdateCount,
    /// A `TIMESTAMP` is compared and assigned by its local time, which repeats when clocks go back. `UNIX_TIMESTAMP` tells
    /// such times apart.
    pub has_local_timestamps: bool,
    /// What tells apart any two texts that a collation takes for equal. `None` if none does so.
    pub exact_text: Option<fn(&str) -> String>,
    /// A text's length with its trailing spaces, where every collation passes over them.
    pub padded_length: Option<fn(&str) -> String>,
    /// For a decimal that is kept as text: the position of its point, and its digits such that they compare as text.
    pub point_and_digits: fn(&str) -> [String; 2],
    /// `None` where tables are not loaded through ODBC.
    pub odbc: Option<OdbcDriver>,
}

/// The parts of the statement that makes an empty staging table from a query.
#[derive(Clone, Copy, Debug)]
pub struct StageSql<'a> {
    pub stage: &'a QualifiedName,
    /// `SELECT` and its list.
    pub select: &'a str,
    /// `FROM` and all that follows.
    pub from: &'a str,
    /// The column that numbers the rows.
    pub number: &'a Identifier,
}

/// What is done once the staging table has been filled.
#[derive(Clone, Copy, Debug)]
pub enum BeforeMerge {
    Nothing,
    /// Without statistics, the planner may take the new rows for a handful.
    Analyze,
    /// MariaDB's: its hash joins are turned off if a key has trailing spaces.
    CheckHashJoins,
    /// SQLite's: the target's collations, spellings and conflict policy are looked up.
    ReadCollations,
}

/// How a table is updated from another's rows.
#[derive(Clone, Copy, Debug)]
pub enum UpdateSyntax {
    /// `UPDATE … SET … FROM … WHERE …`
    From,
    /// `UPDATE … JOIN … SET … WHERE …`
    Join,
    /// `MERGE … WHEN MATCHED THEN UPDATE SET … WHERE …`
    MergeWhere,
    /// `MERGE … WHEN MATCHED AND … THEN UPDATE SET …`
    MergeAnd,
}

/// What it means if an update counts fewer rows than it matched.
#[derive(Clone, Copy, Debug)]
pub enum UpdateCount {
    /// Some were passed over.
    Exact,
    /// Nothing: only rows whose values differ are counted, and no trigger can pass over one.
    OnlyChanged,
    /// A trigger may have passed over those that would not change. `differ` compares any two lists of values.
    Recheck { differ: fn(&str, &str) -> String },
}

/// What `driftline-db` does for a system beside what ODBC has for all.
#[derive(Clone, Copy, Debug)]
pub enum OdbcDriver {
    /// Nothing.
    Standard,
    Postgres,
    Mysql,
    Mssql,
    Oracle,
}

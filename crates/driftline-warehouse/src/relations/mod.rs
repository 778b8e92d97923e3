//! How a database's tables hang together, and so how far a statement on one of them reaches.

mod catalogue;
mod order;

use std::collections::HashMap;

use driftline_core::Result;
use driftline_db::Warehouse;
use driftline_ddl::TableName;
use driftline_ddl::spec::{HiddenKeys, TableCase};

pub(crate) use self::order::Graph;
use crate::sql::first_row_of;

#[derive(Debug, Default)]
pub(crate) struct Relations {
    pub foreign_keys: Vec<ForeignKey>,
    /// The table that each partition, named as in SQL, is a part of.
    partitions: HashMap<String, TableName>,
    inheritance: Vec<Inheritance>,
    /// There may be more keys, which this login is not shown.
    pub hidden: Option<HiddenKeys>,
}

#[derive(Debug)]
pub(crate) struct ForeignKey {
    pub name: String,
    /// The table that refers.
    pub child: TableName,
    pub parent: TableName,
    /// Each of the child's, with the parent's that it refers to.
    pub columns: Vec<(String, String)>,
    /// What compares each of those, whatever the search path.
    operators: Vec<String>,
    pub on_delete: Action,
    pub on_update: Action,
    pub is_deferrable: bool,
    /// It is checked at the commit.
    pub is_deferred: bool,
    /// This login may alter the child.
    pub may_alter: bool,
}

/// What the database does when a row that others refer to goes, or changes its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// `NO ACTION`: it fails, unless the key is back by the time of the check.
    Check,
    Restrict,
    /// `CASCADE`, `SET NULL` or `SET DEFAULT`.
    Change,
}

#[derive(Debug)]
struct Inheritance {
    child: TableName,
    parent: TableName,
}

/// MySQL on some systems gives a key's parent in lower case.
fn is_same(one: &TableName, other: &TableName) -> bool {
    let is_alike =
        || one.name().eq_ignore_ascii_case(other.name()) && one.to_string().eq_ignore_ascii_case(&other.to_string());
    match one.dialect().spec().names().table_case {
        TableCase::Heeded | TableCase::Ignored => one == other,
        TableCase::BySetting(_) => is_alike(),
    }
}

impl Relations {
    pub(crate) fn is_empty(&self) -> bool {
        self.foreign_keys.is_empty() && self.inheritance.is_empty()
    }

    /// Whether `part` is `whole`, or one of its partitions.
    pub(crate) fn contains(&self, whole: &TableName, part: &TableName) -> bool {
        is_same(whole, part) || self.partitioned_table_of(part).is_some_and(|table| self.contains(whole, table))
    }

    pub(crate) fn partitioned_table_of(&self, partition: &TableName) -> Option<&TableName> {
        if self.partitions.is_empty() { None } else { self.partitions.get(&partition.to_string()) }
    }

    /// Whether they have rows in common.
    pub(crate) fn overlaps(&self, one: &TableName, other: &TableName) -> bool {
        self.contains(one, other) || self.contains(other, one)
    }

    /// The keys that refer to rows of this table.
    pub(crate) fn keys_to(&self, table: &TableName) -> impl Iterator<Item = &ForeignKey> {
        self.foreign_keys.iter().filter(move |key| self.overlaps(table, &key.parent))
    }

    /// The tables that inherit from this one, at any depth. Partitions are not among them.
    pub(crate) fn descendants(&self, table: &TableName) -> Vec<&TableName> {
        let children = self.inheritance.iter().filter(|link| link.parent == *table);
        children.flat_map(|link| [&link.child].into_iter().chain(self.descendants(&link.child))).collect()
    }

    /// The table as it follows `FROM` or `UPDATE`, without the rows of its descendants.
    pub(crate) fn own_rows(&self, table: &TableName) -> String {
        if self.descendants(table).is_empty() { table.to_string() } else { format!("ONLY {table}") }
    }

    /// Whether the condition, which calls the table `alias`, holds for any of its own rows.
    pub(crate) async fn has_row(
        &self,
        database: &dyn Warehouse,
        table: &TableName,
        alias: &str,
        condition: &str,
    ) -> Result<bool> {
        let rows = format!("{} {alias} WHERE {condition}", self.own_rows(table));
        Ok(!database.query(&first_row_of(table.dialect(), &rows)).await?.is_empty())
    }
}

impl ForeignKey {
    /// The condition under which a row of the alias `child` refers to one of the alias `parent`.
    pub(crate) fn join(&self, child: &str, parent: &str) -> String {
        let dialect = self.child.dialect();
        // SQLite compares by the collation of the left side, and a key by that of its parent.
        let equal = |((own, other), operator): (&(String, String), &String)| {
            format!("{parent}.{} {operator} {child}.{}", dialect.quote(other), dialect.quote(own))
        };
        self.columns.iter().zip(&self.operators).map(equal).collect::<Vec<_>>().join(" AND ")
    }

    /// The condition under which a row of the alias `child` refers to any row.
    pub(crate) fn is_set(&self, child: &str) -> String {
        let dialect = self.child.dialect();
        let is_set = |(own, _): &(String, String)| format!("{child}.{} IS NOT NULL", dialect.quote(own));
        self.columns.iter().map(is_set).collect::<Vec<_>>().join(" AND ")
    }
}

//! What a migration does to a table's columns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::keyword_enum;

/// By the name of each stored column that is not dropped, the name of the column that takes its values.
pub type NewNames = BTreeMap<String, String>;

keyword_enum! {
    /// One thing that a migration can do to a column.
    #[non_exhaustive]
    MigrationKind {
        /// It has another name.
        Renamed = "renamed",
        /// It takes the values of another, which goes.
        Joined = "joined",
        /// It has another type.
        Cast = "cast",
        /// It is new.
        Added = "added",
        /// Its default takes the place of its nulls.
        Filled = "filled",
        /// Its values are worked out anew.
        Derived = "derived",
        /// It goes, with its values.
        Dropped = "dropped",
    }
}

/// One thing that a migration did, or would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MigrationStep {
    /// The section's table, if the target has sections.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// What is done.
    pub kind: MigrationKind,
    /// The column, by its new name.
    pub column: String,
    /// The old name or type.
    pub from: Option<String>,
    /// The new name or type, the default, or the SQL.
    pub to: Option<String>,
    /// How many rows a default or a derivation gives another value.
    pub rows: Option<u64>,
}

#[doc(hidden)]
impl MigrationStep {
    pub fn new(section: Option<&str>, kind: MigrationKind, column: &str) -> Self {
        Self { section: section.map(String::from), kind, column: column.into(), from: None, to: None, rows: None }
    }
}

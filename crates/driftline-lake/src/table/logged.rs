//! A table's commits, whatever its format, as far as those who follow it need them.

use std::collections::BTreeMap;

/// By the name of each partition column, its value as the log spells it.
pub type PartitionValues = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug)]
pub(crate) struct LoggedFile {
    /// Below the table's folder.
    pub(crate) name: String,
    /// A removal may leave them out.
    pub(crate) partition: PartitionValues,
}

/// What a commit does to the rows of the files that it removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It keeps any, and adds rows.
    Appends,
    /// It keeps them, and adds none.
    Rearranges,
    /// It swaps some for later rows of their keys.
    Merges,
    /// It deletes or updates some, and the others keep their order.
    Amends,
    /// It swaps them for new rows.
    Replaces,
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct LoggedCommit {
    pub(crate) version: u64,
    /// In milliseconds.
    pub(crate) time: Option<i64>,
    /// If Driftline made it.
    pub(crate) load_id: Option<u64>,
    pub(crate) effect: Effect,
    pub(crate) added: Vec<LoggedFile>,
    pub(crate) removed: Vec<LoggedFile>,
}

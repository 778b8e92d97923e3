//! A load into lake tables, whatever their format. A format implements the two traits of [`format`].

pub(crate) mod format;
pub(crate) mod logged;
pub(crate) mod new_folder;
pub(crate) mod partitioning;
pub(crate) mod session;
pub(crate) mod sink;
pub(crate) mod untyped;

use object_store::path::Path;

pub(crate) const DATA_PREFIX: &str = "load-";

/// Whether Driftline wrote this data file.
pub(crate) fn is_ours(path: &Path) -> bool {
    path.filename().is_some_and(|name| name.starts_with(DATA_PREFIX))
}

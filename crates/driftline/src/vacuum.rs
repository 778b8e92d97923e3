//! Removing the files that lake tables no longer need.

use std::time::Duration;

use driftline_core::{Error, Result};
use driftline_lake::{Removed, Waste};
use driftline_store::Location;
use futures::{StreamExt, stream};
use serde::Serialize;

use crate::Engine;

/// A vacuum mostly waits for the store.
const TABLES_AT_ONCE: usize = 4;

/// How to vacuum.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VacuumOptions {
    /// How long a file stays after it has left its table. The default is the table's
    /// `delta.deletedFileRetentionDuration`, or else 7 days.
    pub retain: Option<Duration>,
    /// Only say what would be removed.
    pub dry_run: bool,
}

/// What a vacuum did to one table, or to one target with sections.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VacuumedTable {
    /// Its folder.
    pub table: String,
    /// The files that were removed, or would be.
    pub removed: Vec<RemovedFile>,
    /// Loads that may be running. What they need was left.
    pub running_loads: usize,
    /// Why it stopped. Some files may have been removed all the same.
    #[serde(serialize_with = "crate::load::error_as_text")]
    pub error: Option<Error>,
}

/// A file that a table no longer needed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RemovedFile {
    /// Its path below the table's folder.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// `data` that left the table, a `leftover` of a load, `rejects` that no longer stand, or a part of the `log`.
    pub kind: &'static str,
}

impl Engine {
    /// Removes what neither a reader within the retention nor a running load needs. `target` is a lake table, a
    /// target with sections, or a folder of tables, in which one that fails does not stop the others.
    pub async fn vacuum(&self, target: &str, options: &VacuumOptions) -> Result<Vec<VacuumedTable>> {
        let vacuum = |table: Location| async move {
            let outcome = driftline_lake::vacuum(&table, options.retain, options.dry_run).await;
            let error = outcome.as_ref().err().cloned();
            let done = outcome.unwrap_or_default();
            let removed = done.removed.into_iter().map(removed_file).collect();
            VacuumedTable { table: table.shown, removed, running_loads: done.running_loads, error }
        };
        let all = async {
            let tables = driftline_lake::targets_in(&Location::parse(target)?).await?;
            Ok(stream::iter(tables).map(vacuum).buffered(TABLES_AT_ONCE).collect().await)
        };
        self.monitor.unless_cancelled(all).await
    }
}

fn removed_file(file: Removed) -> RemovedFile {
    let kind = match file.waste {
        Waste::Data => "data",
        Waste::Leftover => "leftover",
        Waste::Rejects => "rejects",
        Waste::Log => "log",
    };
    RemovedFile { path: file.name, bytes: file.bytes, kind }
}

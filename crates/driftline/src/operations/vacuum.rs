//! Removing the files that lake tables no longer need.

use std::time::Duration;

use driftline_core::target::RemovedFile;
use driftline_core::{Error, Result};
use driftline_store::Location;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::Engine;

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
    #[serde(flatten, serialize_with = "crate::load::error_as_text")]
    pub error: Option<Error>,
}

impl Engine {
    /// Removes what neither a reader within the retention nor a running load needs. `target` is a lake table, a
    /// target with sections, or a folder of tables, in which one that fails does not stop the others.
    pub async fn vacuum(&self, target: &str, options: &VacuumOptions) -> Result<Vec<VacuumedTable>> {
        let runtime = self.begin();
        let syntax = runtime.settings.syntax;
        let vacuum = |table: Location| async move {
            let outcome =
                async { driftline_lake::open(&table).await?.vacuum(options.retain, options.dry_run).await }.await;
            let error = outcome.as_ref().err().map(|error| error.clone().spelled(syntax));
            let done = outcome.unwrap_or_default();
            VacuumedTable { table: table.shown, removed: done.removed, running_loads: done.running_loads, error }
        };
        let all = async {
            let tables = driftline_lake::targets_in(&Location::parse(target)?).await?;
            Ok(stream::iter(tables).map(vacuum).buffered(TABLES_AT_ONCE).collect().await)
        };
        runtime.unless_cancelled(all).await
    }
}

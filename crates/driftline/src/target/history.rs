//! What a target remembers of its loads.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use driftline_core::ledger::{Attempt, ColumnChange};
use driftline_core::{Report, Result};
use driftline_db::Address;
use driftline_store::Location;
use driftline_warehouse::{Destination as WarehouseTable, Named};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{Destination, Folder, parse_alone, tables_below};

const TABLES_AT_ONCE: usize = 8;

/// One load of a target, whether it committed or was refused. It serializes as its report with more keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PastLoad {
    /// What the load reported.
    #[serde(flatten)]
    pub report: Report,
    /// When it began, as in its rows' `_loaded_at`.
    pub loaded_at: DateTime<Utc>,
    /// Its [`crate::LoadOptions::job`], or else the dataset.
    pub job: String,
    /// The files that it loaded, as in their rows' `_source_file`.
    pub loaded_files: Vec<String>,
    /// The files that it refused after reading their rows. [`Report::error`] names any others.
    pub refused_files: Vec<String>,
    /// The columns that it brought to the table, or gave another type.
    pub columns: Vec<ColumnChange>,
    /// Its rows are earlier rejects, tried again.
    pub replay: bool,
    /// It took the place of all earlier rows.
    pub replaced: bool,
}

/// Oldest first.
pub(crate) async fn history(target: &str, table: Option<&str>) -> Result<Vec<PastLoad>> {
    let attempts = parse_alone(target, table)?.existing().await?.history().await?;
    Ok(attempts.into_iter().map(past_load).collect())
}

/// The loads of all the tables that a copy fills, oldest first. Of a warehouse, those of one schema are taken.
pub(crate) async fn history_of_copy(target: &str, schema: Option<&str>) -> Result<Vec<PastLoad>> {
    let mut tables: Vec<Arc<dyn Destination>> = Vec::new();
    if let Some(address) = Address::parse(target)? {
        let named = |name| Named::Copied { schema: schema.map(String::from), is_source_schema: false, name };
        for name in driftline_warehouse::loaded_tables(&address, &named("any".into())).await? {
            tables.push(Arc::new(WarehouseTable { address: address.clone(), table: named(name), copy: None }));
        }
    } else {
        let below = tables_below(&Location::parse(target)?).await?;
        tables.extend(below.into_iter().map(|(_, folder)| Arc::new(Folder(folder)) as _));
    }
    let mut readings = Vec::new();
    for table in tables {
        readings.push(async move { table.existing().await?.history().await });
    }
    let attempts: Vec<Attempt> = stream::iter(readings).buffered(TABLES_AT_ONCE).try_concat().await?;
    let mut loads: Vec<PastLoad> = attempts.into_iter().map(past_load).collect();
    loads.sort_by_key(|load| load.loaded_at);
    Ok(loads)
}

fn past_load(attempt: Attempt) -> PastLoad {
    let sources = attempt.sources();
    let Attempt { load_id, loaded_at, job, mut report, loaded, refused, columns, replayed, fresh_ledger, .. } = attempt;
    report.load_id = Some(load_id);
    report.sources = sources;
    PastLoad {
        report,
        loaded_at,
        job,
        columns,
        replay: !replayed.is_empty(),
        replaced: fresh_ledger,
        loaded_files: loaded.into_iter().flat_map(|entry| entry.source_files).collect(),
        refused_files: refused.into_iter().flat_map(|file| file.source_files).collect(),
    }
}

//! Driftline's file targets: lake tables with a ledger, plain Parquet files, and folders of plain files.
//!
//! A table format is one module, such as `delta`, that implements the traits in `table::format` and
//! `vacuum::TableLogs`. The functions here choose it, and no other crate names it.
//!
//! `docs/reference/lake-format.md` describes what they store. This crate is internal: the supported API is
//! the `driftline` crate.

mod delta;
mod existing;
pub mod folder;
mod ledger;
mod objects;
mod plain;
mod plain_rejects;
mod rejects;
mod source;
mod table;
mod vacuum;
mod write;

use driftline_core::Result;
use driftline_core::target::{TableState, Target};
use driftline_store::Location;

use self::delta::DeltaTarget;
pub use self::delta::{is_table, targets_in};
use self::existing::ExistingTarget;
pub use self::plain::ParquetTarget;
pub use self::source::{FoundFile, LakeTable, News, RowFilter};
pub use self::table::logged::PartitionValues;
pub use self::table::partitioning::Partitioning;
pub use self::table::sink::sink_on;

/// Whatever kind of target is here, for reading and for a vacuum. Each of its methods finds out only what it needs,
/// and refuses a place that has no answer.
pub async fn open(location: &Location) -> Result<Box<dyn Target>> {
    Ok(Box::new(ExistingTarget(location.clone())))
}

/// The target of a load: a table in the subfolder of each section, or with no sections one table in the folder.
pub fn tables(folder: Location, sections: Vec<String>, partitioning: Partitioning) -> Box<dyn Target> {
    Box::new(DeltaTarget { folder, sections, partitioning })
}

/// The lake table that is here, if there is one.
pub async fn table_at(location: &Location) -> Result<Option<TableState>> {
    Ok(LakeTable::at(location).await?.map(|table| table.state))
}

//! Driftline's file targets: Delta Lake tables with a ledger, and plain Parquet files.
//!
//! `docs/lake-format.md` describes what they store. This crate is internal: the supported API is
//! the `driftline` crate.

mod delta;
mod objects;
mod plain;
mod rejects;
mod write;

pub use delta::{DeltaTarget, is_table};
pub use plain::ParquetTarget;

//! From what a user types to an `ObjectStore`: locations, listing, and a durable local store.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod error;
mod listing;
mod local;
mod location;

pub use error::storage_error;
pub use listing::{Filter, Listing, SourceFile, is_litter, list};
pub use local::LocalStore;
pub use location::Location;

/// The folder of a table's Delta log.
pub const DELTA_LOG: &str = "_delta_log";
/// The folder of a table's ledger and rejects.
pub const LEDGER_FOLDER: &str = "_driftline";
/// What a plain target's name is followed by to name its rejects.
pub const REJECTS_SUFFIX: &str = ".rejects.jsonl";

//! From what a user types to an `ObjectStore`: locations, listing, a durable local store, and remote ones.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod address;
mod error;
mod listing;
mod local;
mod location;
mod remote;

pub use driftline_core::ignored::{DELTA_LOG, LEDGER_FOLDER, is_junk};
pub use error::storage_error;
pub use listing::{Filter, Listing, SourceFile, list};
pub use local::{LocalStore, Syncing, is_temporary};
pub use location::Location;
pub use remote::{Variables, mount};

/// What a plain target's name is followed by to name its rejects.
pub const REJECTS_SUFFIX: &str = ".rejects.jsonl";

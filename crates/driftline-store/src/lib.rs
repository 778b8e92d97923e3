//! From what a user types to an `ObjectStore`: locations, listing, a durable local store, and remote ones.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod address;
mod copy_marks;
mod error;
mod listing;
mod local;
mod location;
mod name_dates;
pub mod private;
mod remote;
mod source_file;
mod variables;

pub use copy_marks::without_copy_marks;
pub use driftline_core::ignored::{DELTA_LOG, LEDGER_FOLDER, is_junk};
pub use error::storage_error;
pub use listing::{Filter, Listing, folder_of, list};
pub use local::{LocalStore, Syncing, is_temporary};
pub use location::Location;
pub use name_dates::dates_in_names;
pub use remote::{forget_stores, mount};
pub use source_file::SourceFile;
pub use variables::Variables;

/// What a plain target's name is followed by to name its rejects.
pub const REJECTS_SUFFIX: &str = ".rejects.jsonl";

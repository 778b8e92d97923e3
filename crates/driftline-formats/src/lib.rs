//! From a file's bytes to a [`driftline_core::source::Source`]. Nothing here knows where the bytes
//! are kept, or what DataFusion is.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod blob;
mod context;
mod delimited;
mod hash;
mod open;

pub use blob::Blob;
pub use context::{Context, Scanner, Tuning};
pub use open::{OpenedFile, content_hash, open};

//! From a file's bytes to a [`driftline_core::source::Source`]. Nothing here knows where the bytes
//! are kept, or what DataFusion is.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod annotated;
mod blob;
mod blocking;
mod columnar;
mod container;
mod content_hash;
mod context;
mod delimited;
mod encoding;
mod fault;
mod format;
mod hash;
mod json;
mod limits;
mod open;
mod read_ahead;
mod sections;
mod sift;
mod sketch;
mod spool;
mod text;
mod workbook;
mod workbook_kind;
pub mod write;

pub use blob::Blob;
pub use columnar::{Frame, FrameWriter, TableFile, TableRows, bytes_in};
pub use content_hash::content_hash;
pub use context::{Context, Scanner, Tuning, spool};
pub use json::decode_json_cells;
pub use open::{OpenedFile, open, open_sections};
pub use sections::guess_sections;
pub use sift::{columns_to_decode, row_text, sift};
pub use spool::SpoolWriter;

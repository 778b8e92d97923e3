//! A fast Parquet writer with no I/O of its own.
//!
//! [`FileWriter`] takes Arrow batches and hands back bytes. The `parquet` crate writes page headers
//! and the footer, and encodes nested and uncommon types. The pages of flat columns are encoded
//! here, each column in the way that suits its values:
//!
//! | Values | While few are distinct | Otherwise |
//! |---|---|---|
//! | Integers, dates, times, decimals of up to 18 digits | `RLE_DICTIONARY` | `DELTA_BINARY_PACKED` or `PLAIN` |
//! | Floats, longer decimals | `RLE_DICTIONARY` | `PLAIN` |
//! | Text, binary | `RLE_DICTIONARY` | `DELTA_LENGTH_BYTE_ARRAY` |
//! | Booleans | `PLAIN` | `PLAIN` |
//!
//! A schema marked with [`for_hive`] gets an older form, which Hive reads.
//!
//! Each column chunk has the statistics that `ArrowWriter` would give it, but no bounds if it has a NaN. There is no
//! page index.

mod budget;
mod column;
mod delegated;
mod encoding;
mod file;
mod form;
mod page;
mod pieces;
mod snappy;
mod values;

pub use file::{FileWriter, is_own, is_written_as, row_group_range};
pub use form::for_hive;
pub use snappy::Snappy;

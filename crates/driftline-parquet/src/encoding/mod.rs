//! Parquet's encodings, as the format's `Encodings.md` defines them. Each appends to a page's body.

pub(crate) mod bits;
pub(crate) mod delta;
pub(crate) mod indices;
pub(crate) mod levels;

//! The flags that commands share.

mod global;
mod shape;
mod source;
mod tables;
mod tls;
mod write;

pub(crate) use self::global::GlobalFlags;
pub use self::shape::{Shape, shape, value_name};
pub(crate) use self::source::{SourceFlags, VerdictFlags, named_source, split_globs};
pub(crate) use self::tables::TableFlags;
pub(crate) use self::tls::TlsFlags;
pub(crate) use self::write::WriteFlags;

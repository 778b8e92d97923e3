//! Values as people write them, a column at a time. An [`Observer`] gathers the evidence for a
//! column's type, and a [`Decoder`] builds its array once the type is settled.
//!
//! Both try the kernels in `quick` first. Whatever those decline goes to the full parsers, which
//! alone are the plain twin.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod cells;
mod convert;
mod decode;
mod moment;
mod number;
mod observe;
mod pattern;
mod quick;
mod words;

pub use cells::{Cells, OwnedCells, Span, excerpt};
pub use convert::{convert, json_texts};
pub use decode::{Decoder, Misfit};
pub use observe::{Observer, Shape, shape};
pub use pattern::Pattern;

/// Whether to use the fast kernels. They give the same results as the plain code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Path {
    #[default]
    Fast,
    Plain,
}

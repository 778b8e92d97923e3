//! Values as people write them, a column at a time. An [`Observer`] gathers the evidence for a
//! column's type, and a [`Decoder`] builds its array once the type is settled.
//!
//! Both start from a [`Scan`], which parses the values that are spelled alike many at a time, in `lanes`. The others
//! go to the kernels in `quick`, and whatever those decline goes to the full parsers, which alone are the plain twin.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod amount;
mod calendar;
mod cells;
mod convert;
mod decode;
mod fraction;
mod lanes;
mod misfit;
mod moment;
mod number;
mod observe;
mod pattern;
mod quick;
mod quoted;
mod scan;
mod shape;
mod strings;
mod words;
mod zone;

pub use amount::{Amount, amount};
pub use cells::{Cells, OwnedCells, Span, excerpt};
pub use convert::{convert, json_texts};
pub use decode::{Decoder, EITHER_CENTURY, give_first_year};
pub use misfit::Misfit;
pub use number::MAX_EXACT_PLACES;
pub use observe::Observer;
pub use pattern::Pattern;
pub use quoted::QuotedNumbers;
pub use scan::Scan;
pub use shape::{Shape, shape};
pub use zone::Zone;

/// Whether to use the fast kernels. They give the same results as the plain code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Path {
    #[default]
    Fast,
    Plain,
}

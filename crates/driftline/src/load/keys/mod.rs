//! Brings together the staged and the stored rows that share a key, in bounded memory.

mod bits;
mod entry;
mod key_filter;
mod sorter;

pub(super) use self::bits::Bits;
pub(super) use self::entry::{Encoded, Entry, Origin, Place};
pub(super) use self::key_filter::{KeyFilter, KeySpans};
pub(super) use self::sorter::{Sorted, Sorter};

//! The sizes that a system allows a table.

use super::Length;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub longest_comment: Length,
    pub most_columns: usize,
    pub most_key_columns: usize,
    /// `None` where the types of a primary key need not be bounded.
    pub key_bytes: Option<KeyBytes>,
    /// What the declared sizes of all columns may add up to.
    pub rows: &'static [RowLimit],
    /// `None` where the values of a row need not fit a page.
    pub row_format: Option<RowFormat>,
}

/// The size of a primary key, with the default page size.
#[derive(Clone, Copy, Debug)]
pub struct KeyBytes {
    pub most: u32,
    /// For each column's length and null mark, where they count.
    pub overhead: u32,
    /// The type for a bounded number of bytes, and the most that it holds.
    pub varbinary: (&'static str, u32),
}

/// A limit on the sum of the columns' sizes.
#[derive(Clone, Copy, Debug)]
pub struct RowLimit {
    pub bytes: u32,
    /// What a new table leaves free if it can, for the columns to come.
    pub spare: u32,
    /// What a text column of this many bytes takes.
    pub text: fn(Option<u32>) -> u32,
    /// Every server of the dialect refuses a table that passes it.
    pub is_certain: bool,
}

/// How a row is laid out in its page. Both move long values out of the row, and keep short ones in it.
#[derive(Clone, Copy, Debug)]
pub enum RowFormat {
    /// PostgreSQL's.
    Heap,
    InnoDb,
}

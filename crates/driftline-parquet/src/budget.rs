//! How a writer's memory is shared out.

/// With less than this for each column, a file would be mostly headers and footer.
const LEAST_BYTES_PER_COLUMN: usize = 4 << 10;
/// Small enough that a page is still in the processor's cache when it is compressed.
const MOST_PAGE_BYTES: usize = 128 << 10;
const MOST_DICTIONARY_BYTES: usize = 1 << 20;

/// Sizes in bytes, all of memory and none of the file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// A row group ends when its columns hold this much.
    pub(crate) row_group: usize,
    /// How much of a batch is taken in before the row group's size is checked again.
    pub(crate) slice: usize,
    /// A page ends when its values take this much.
    pub(crate) page: usize,
    /// A column gives up a dictionary that outgrows this.
    pub(crate) dictionary: usize,
}

impl Budget {
    pub(crate) fn new(memory: usize, columns: usize) -> Self {
        let memory = memory.max(columns * LEAST_BYTES_PER_COLUMN);
        let eighth_per_column = memory / 8 / columns.max(1);
        Self {
            row_group: memory / 4 * 3,
            slice: (memory / 16).max(1),
            page: eighth_per_column.min(MOST_PAGE_BYTES),
            dictionary: eighth_per_column.min(MOST_DICTIONARY_BYTES),
        }
    }
}

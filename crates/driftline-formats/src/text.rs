//! Lines of text in which no header has been looked for yet: a text file's, or a sheet's rows.

use std::sync::Arc;

use bytes::Bytes;
use driftline_core::Result;

use crate::Blob;

/// How much of a file is read to learn what it is.
pub(crate) const HEAD_BYTES: u64 = 16 << 10;

/// A sheet's cells and rows end in bytes that UTF-8 never has, so nothing needs quotes.
pub(crate) const CELL_END: u8 = 0xFE;
pub(crate) const ROW_END: u8 = 0xFF;

/// A blob with its first bytes at hand, so that each step need not fetch them again.
#[derive(Clone, Debug)]
pub(crate) struct Content {
    pub blob: Arc<dyn Blob>,
    pub head: Bytes,
}

impl Content {
    pub(crate) async fn new(blob: Arc<dyn Blob>) -> Result<Self> {
        Ok(Self { head: blob.read(0..HEAD_BYTES).await?, blob })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub content: Content,
    pub origin: Origin,
}

/// What is known of a text's dialect.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// It is to be found from the text.
    File { named_for_tabs: bool },
    /// A line for each row from the sheet's first, without its trailing empty cells.
    Sheet(Arc<Grid>),
}

/// What a sheet's text does not show.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    /// For each column up to the last that has a value, whether a cell holds a fraction as a number.
    pub fractions: Vec<bool>,
}

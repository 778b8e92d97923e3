//! Lines of text in which no header has been looked for yet: a text file's, or a sheet's rows.

use std::sync::Arc;

use bytes::Bytes;
use driftline_core::Result;
use driftline_core::source::Naming;
use serde_json::{Map, Value};

use crate::Blob;

/// How much of a file is read to learn what it is.
pub(crate) const HEAD_BYTES: u64 = 16 << 10;
/// How far past its end a chunk is fetched at first, to finish its last record.
pub(crate) const OVERLAP_BYTES: u64 = 32 << 10;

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

/// One section of a file, in a sheet's dialect.
///
/// Each row is on the line that it had in the file, with blank lines between. After its values
/// comes one more cell, the record as a reject keeps it. A record that is a reject already has
/// empty values, and three cells before that last: its code, the column at fault, if any, and the reason.
#[derive(Debug)]
pub(crate) struct Routed {
    pub blob: Arc<dyn Blob>,
    pub first_line: u64,
    /// One for each value.
    pub headers: Vec<String>,
    pub naming: Naming,
    pub grid: Grid,
    pub shape: SectionShape,
}

/// What a section was like before it was routed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SectionShape {
    /// If this is not the count of headers, every row is a reject.
    pub columns: usize,
    pub allows_decimal_commas: bool,
    pub is_from_sheet: bool,
}

/// Whether those who write decimal commas separate their fields so.
pub(crate) fn allows_decimal_commas(delimiter: &[u8]) -> bool {
    delimiter.iter().any(|byte| matches!(byte, b';' | b'\t' | b'|'))
}

/// A sheet's row as an object. A cell with no header of its own goes by its position.
pub(crate) fn row_as_json(headers: &[String], row: &[u8]) -> String {
    let cells: Vec<&[u8]> = row.split(|byte| *byte == CELL_END).collect();
    let mut object = Map::new();
    for column in 0..headers.len().max(cells.len()) {
        let cell = String::from_utf8_lossy(cells.get(column).copied().unwrap_or_default());
        let header = headers.get(column).filter(|header| !header.is_empty());
        if header.is_some() || !cell.is_empty() {
            let mut key = header.cloned().unwrap_or_else(|| format!("column_{}", column + 1));
            while object.contains_key(&key) {
                key = format!("{key}_{}", column + 1);
            }
            object.insert(key, if cell.is_empty() { Value::Null } else { cell.into() });
        }
    }
    Value::Object(object).to_string()
}

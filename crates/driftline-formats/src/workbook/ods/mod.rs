//! Reads ods workbooks. They are kept as the file has them, with each run of equal rows or cells once.
//! `calamine` spells the runs out in memory, and tells neither merged cells nor number formats.

mod content;
mod styles;

use std::io::Read;

use driftline_core::{Error, ErrorCode, Opt, Result};

use super::area::Area;
use super::book::{Book, Tab};
use super::parts::Parts;
use super::row::{Row, Visitor};
use super::{encrypted, unreadable};
use crate::container::check_expansion;

/// The most cells that its runs may stand for.
const MAX_CELLS: u64 = 100_000_000;

#[derive(Default)]
pub(super) struct Ods {
    tabs: Vec<Tab>,
    sheets: Vec<Runs>,
}

/// One sheet.
#[derive(Default)]
struct Runs {
    rows: Vec<RowRun>,
    merged: Vec<Area>,
}

/// Equal rows, one after another.
struct RowRun {
    /// The first of them, with the first cell of each run of cells.
    first: Row,
    /// How long each run of cells is.
    widths: Vec<u32>,
    height: u32,
}

impl Ods {
    pub(super) fn open(mut parts: Parts, file_size: u64) -> Result<Self> {
        if !read_text(&mut parts, "mimetype")?.contains("spreadsheet") {
            return Err(Error::new(ErrorCode::UnsupportedFile, "this is a document, not a workbook")
                .with_hint(format!("leave it out with {}", Opt::Exclude)));
        }
        if read_text(&mut parts, "META-INF/manifest.xml")?.contains("encryption-data") {
            return Err(encrypted());
        }
        let mut styles = styles::Styles::default();
        if parts.has("styles.xml") {
            let mut xml = parts.xml("styles.xml")?;
            while let Some(node) = xml.next_node()? {
                styles.take(&node);
            }
        }
        let book = content::read(parts.xml("content.xml")?, styles)?;
        book.check_size(file_size)?;
        Ok(book)
    }

    fn check_size(&self, file_size: u64) -> Result<()> {
        let mut cells = 0_u64;
        let mut bytes = 0_u64;
        for run in self.sheets.iter().flat_map(|sheet| &sheet.rows) {
            for (text, width) in run.first.texts().zip(&run.widths) {
                let count = u64::from(*width) * u64::from(run.height);
                cells = cells.saturating_add(count);
                bytes = bytes.saturating_add(count.saturating_mul(text.len() as u64));
            }
            // Even the empty cells on its left are written.
            let reach = run.first.cells.last().map_or(0, |cell| cell.column);
            bytes = bytes.saturating_add(u64::from(reach) * u64::from(run.height));
        }
        if cells > MAX_CELLS {
            return Err(Error::new(
                ErrorCode::LimitExceeded,
                format!("the workbook has more than the limit of {MAX_CELLS} cells"),
            )
            .with_field("limit", MAX_CELLS)
            .with_hint("save the sheet as CSV"));
        }
        check_expansion(file_size, bytes)
    }
}

impl Book for Ods {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn merged_areas(&mut self, sheet: usize) -> Result<Vec<Area>> {
        Ok(self.sheets[sheet].merged.clone())
    }

    fn visit(&mut self, sheet: usize, visitor: Visitor) -> Result<()> {
        let mut row = Row::default();
        for RowRun { first, widths, height } in &self.sheets[sheet].rows {
            row.reset(first.index);
            for (cell, width) in first.cells.iter().zip(widths) {
                (cell.column..cell.column + width)
                    .try_for_each(|column| row.push_like(column, cell, first.text(cell)))?;
            }
            for index in first.index..first.index.saturating_add(*height) {
                row.index = index;
                if visitor(&row)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// Empty if there is no such part.
fn read_text(parts: &mut Parts, name: &str) -> Result<String> {
    let mut text = String::new();
    if parts.has(name) {
        parts.read(name)?.read_to_string(&mut text).map_err(unreadable)?;
    }
    Ok(text)
}

//! The four kinds of workbook behind one face.

use std::io::BufRead;
use std::ops::ControlFlow;

use calamine::{Data, DataRef, Ods, Reader, Sheet, SheetType, Sheets, Xls, Xlsb, Xlsx};
use driftline_core::Result;
use zip::ZipArchive;

use super::area::{Area, Position};
use super::parts::{self, DefinedTable, MAX_WHOLE_PART_BYTES, Parts};
use super::{Kind, cell, unreadable};
use crate::blocking::BlobReader;
use crate::format::COMPOUND_FILE;

pub(super) struct Book {
    sheets: Sheets<BlobReader>,
    /// An xls workbook has none.
    parts: Option<Parts>,
    mentions_merged_cells: bool,
}

/// A cell with a value, or with a formula whose result was never saved.
pub(super) type Cell<'a> = (Position, DataRef<'a>);

impl Book {
    pub(super) fn open(mut reader: BlobReader, kind: Option<Kind>) -> Result<Self> {
        let mut parts = None;
        if !reader.fill_buf().map_err(unreadable)?.starts_with(COMPOUND_FILE) {
            parts::check_sizes(parts.insert(ZipArchive::new(reader.clone()).map_err(unreadable)?), reader.size())?;
        } else if reader.size() > MAX_WHOLE_PART_BYTES {
            return Err(parts::too_large("the workbook"));
        } else {
            // Only this reader knows an encrypted workbook of the newer kinds for what it is.
            if let Err(cause @ calamine::XlsxError::Password) = Xlsx::new(reader.clone()) {
                return Err(unreadable(cause));
            }
        }
        let kind = kind.or_else(|| Kind::of_zip(parts.as_ref()?)).unwrap_or(Kind::Xls);
        let merge_tag = if kind == Kind::Ods { "covered-table-cell" } else { "mergeCell" };
        let mentions_merged_cells =
            parts.as_mut().map_or(Ok(false), |parts| parts::verify_and_search(parts, merge_tag))?;
        let sheets = match kind {
            Kind::Xlsx => Sheets::Xlsx(Xlsx::new(reader).map_err(unreadable)?),
            Kind::Xlsb => Sheets::Xlsb(Xlsb::new(reader).map_err(unreadable)?),
            Kind::Xls => Sheets::Xls(Xls::new(reader).map_err(unreadable)?),
            Kind::Ods => Sheets::Ods(Ods::new(reader).map_err(unreadable)?),
        };
        Ok(Self { sheets, parts, mentions_merged_cells })
    }

    /// The sheets that have cells, as a chart does not.
    pub(super) fn worksheets(&self) -> Vec<Sheet> {
        self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
    }

    /// Each defined table, after the name of its sheet. Only xlsx has them.
    pub(super) fn tables(&mut self) -> Result<Vec<(String, DefinedTable)>> {
        let (Sheets::Xlsx(book), Some(parts)) = (&mut self.sheets, &mut self.parts) else { return Ok(Vec::new()) };
        let tables = parts::defined_tables(parts)?;
        if !tables.is_empty() {
            book.load_tables().map_err(unreadable)?;
        }
        let with_sheet = |table: DefinedTable| {
            let holds_it = |sheet: &String| book.table_names_in_sheet(sheet).contains(&&table.name);
            Some((book.sheet_names().into_iter().find(holds_it)?, table))
        };
        Ok(tables.into_iter().filter_map(with_sheet).collect())
    }

    /// Gives `None` for an ods workbook that has some, since `calamine` does not say where they are.
    pub(super) fn merged_areas(&mut self, sheet: &str) -> Result<Option<Vec<Area>>> {
        let merged = match &mut self.sheets {
            Sheets::Xlsx(_) | Sheets::Ods(_) if !self.mentions_merged_cells => Vec::new(),
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable)?,
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable)?,
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable)?,
            Sheets::Ods(_) => return Ok(None),
        };
        Ok(Some(merged.iter().map(|cells| Area { first: cells.start, last: cells.end }).collect()))
    }

    pub(super) fn is_filled(&mut self, sheet: &str) -> Result<bool> {
        Ok(self.visit(sheet, |_| Ok(ControlFlow::Break(())))?.is_break())
    }

    /// Shows `visitor` a sheet's cells, row by row. Those of xlsx and xlsb are streamed.
    pub(super) fn visit(
        &mut self,
        sheet: &str,
        mut visitor: impl FnMut(Cell) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut stops_at = |position, value: DataRef, lacks_result: bool| -> Result<bool> {
            Ok((lacks_result || cell::is_filled(&value)) && visitor((position, value))?.is_break())
        };
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
                while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
                    let lacks_result = cell.formula.is_some() && cell.value == DataRef::Empty;
                    if stops_at(cell.pos, cell.value, lacks_result)? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
                while let Some(cell) = cells.next_cell().map_err(unreadable)? {
                    if stops_at(cell.get_position(), cell.get_value().clone(), false)? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            whole => {
                let cells = whole.worksheet_range(sheet).map_err(unreadable)?;
                let (top, left) = cells.start().unwrap_or_default();
                for (row, column, value) in cells.used_cells() {
                    if stops_at((top + row as u32, left + column as u32), borrowed(value), false)? {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(value) => DataRef::Int(*value),
        Data::Float(value) => DataRef::Float(*value),
        Data::String(value) => DataRef::SharedString(value),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(value) => DataRef::DateTime(*value),
        Data::DateTimeIso(value) => DataRef::DateTimeIso(value.clone()),
        Data::DurationIso(value) => DataRef::DurationIso(value.clone()),
        Data::Error(value) => DataRef::Error(value.clone()),
        Data::Empty => DataRef::Empty,
    }
}

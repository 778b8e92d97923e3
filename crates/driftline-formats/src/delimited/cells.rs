//! Decodes one column's cells, whether they hold plain values or JSON.

use arrow::array::ArrayRef;
use driftline_core::source::Reading;
use driftline_core::{Result, Type};
use driftline_values::{Cells, Decoder, Misfit, Path, Scan};

use super::Table;
use crate::decode_json_cells;

pub(super) enum CellDecoder {
    Scalar(Decoder),
    /// Lists and structs are written as JSON.
    Nested(Reading, Path),
}

impl CellDecoder {
    pub(super) fn new(reading: &Reading, table: &Table) -> Result<Self> {
        let layout = &table.layout;
        let path = table.context.tuning.scanner.value_path();
        if matches!(reading.ty, Type::List(_) | Type::Struct(_)) {
            return Ok(Self::Nested(reading.clone(), path));
        }
        let decoder = Decoder::new(reading, path)?;
        let is_from_sheet = layout.section.map_or(layout.dialect.is_sheet(), |section| section.is_from_sheet);
        Ok(Self::Scalar(if is_from_sheet { decoder.with_native_dates() } else { decoder }))
    }

    pub(super) fn decode(&self, cells: Cells, scan: &Scan, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
        match self {
            Self::Scalar(decoder) => decoder.decode_scanned(cells, scan, misfits),
            Self::Nested(reading, path) => decode_json_cells(cells, reading, *path, misfits),
        }
    }
}

//! One value of a column, from text that is no part of a file's rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use driftline_core::source::Reading;
use driftline_core::{Column, Type};
use driftline_values::{Decoder, OwnedCells, Path};

/// It may be spelled in the column's pattern, or in the usual way. The error says why it does not fit.
pub(crate) fn value_of(text: &str, column: &Column) -> Result<ArrayRef, String> {
    if text.is_empty() && matches!(column.ty, Type::String(_)) {
        return Ok(Arc::new(StringArray::from(vec![""])));
    }
    let decode = |pattern: Option<String>| {
        let reading =
            Reading { pattern, declared: true, required: true, ..Reading::new(&column.name, column.ty.clone()) };
        let mut misfits = Vec::new();
        let decoded = Decoder::new(&reading, Path::Plain)
            .and_then(|decoder| decoder.decode(OwnedCells::from_iter([text]).cells(), &mut misfits));
        misfits.pop().map_or(decoded.map_err(|error| error.marked()), |misfit| Err(misfit.reason))
    };
    decode(column.pattern.clone()).or_else(|_| decode(None))
}

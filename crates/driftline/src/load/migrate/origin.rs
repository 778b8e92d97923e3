//! Where stored rows came from, for messages and for a contract's SQL.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, new_empty_array, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::Int64Type;
use driftline_core::{Error, ErrorCode, Opt, Result, Type, audit};

use crate::plan::RowExpression;

fn files(batch: &RecordBatch) -> Option<&StringArray> {
    batch.column_by_name(audit::SOURCE_FILE)?.as_string_opt()
}

fn lines(batch: &RecordBatch) -> Option<&Int64Array> {
    batch.column_by_name(audit::SOURCE_ROW)?.as_primitive_opt::<Int64Type>()
}

fn file_of(files: &StringArray, row: usize) -> Option<&str> {
    files.is_valid(row).then(|| files.value(row))
}

/// The row's file and line in brackets, or nothing if they are not known.
pub(super) fn place_of(batch: &RecordBatch, row: usize) -> String {
    let file = files(batch).and_then(|files| file_of(files, row));
    let line = lines(batch).filter(|lines| lines.is_valid(row)).map(|lines| lines.value(row));
    file.zip(line).map(|(file, line)| format!(" ({file}, line {line})")).unwrap_or_default()
}

/// The values of an expression of `column`, which messages call `what`. One that needs a row's file is null where
/// another program has inserted the row.
pub(super) fn evaluate(
    expression: &RowExpression,
    ty: &Type,
    inputs: &[ArrayRef],
    batch: &RecordBatch,
    column: &str,
    what: &str,
) -> Result<ArrayRef> {
    let rows = batch.num_rows();
    let lacks = |name: &str| {
        Error::new(ErrorCode::MissingAuditColumns, format!("{what} needs `{name}`, which the table lacks"))
            .with_column(column)
            .with_hint(format!("load every file with {}", Opt::Mode.with("recreate")))
    };
    let files = expression.uses_path().then(|| files(batch).ok_or_else(|| lacks(audit::SOURCE_FILE))).transpose()?;
    let lines = match lines(batch) {
        None if expression.uses_row_number() => return Err(lacks(audit::SOURCE_ROW)),
        lines => lines.cloned().unwrap_or_else(|| Int64Array::new_null(rows)),
    };
    let file = |row: usize| files.map_or(Some(""), |files| file_of(files, row));

    let mut pieces = vec![new_empty_array(&ty.to_arrow())];
    let mut start = 0;
    while start < rows {
        let count = (start..rows).take_while(|row| file(*row) == file(start)).count();
        let inputs: Vec<ArrayRef> = inputs.iter().map(|values| values.slice(start, count)).collect();
        let results = match file(start) {
            Some(file) => expression.evaluate_in_pieces(Some(ty), file, &inputs, &lines.slice(start, count)),
            None => vec![(count, Ok(new_null_array(&ty.to_arrow(), count)))],
        };
        for (count, result) in results {
            pieces.push(result.map_err(|error| {
                let place = place_of(batch, start);
                let cause =
                    format!("in `{column}`, {what} cannot be worked out for a stored row{place}: {}", error.marked());
                Error::new(ErrorCode::RowsDoNotFit, cause)
                    .with_column(column)
                    .with_hint("let its SQL allow for that row")
            })?);
            start += count;
        }
    }
    Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

//! Kernels that give text, without an allocation for each row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringBuilder};
use arrow::datatypes::{DataType, Int64Type};

use crate::functions::Library;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::check_length;
use crate::value::types::TEXT;
use crate::{Fault, Result};

const MOST_MIB_IN_A_VALUE: usize = 256;

/// The arguments' values in one row.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub values: &'a [ArrayRef],
    row: usize,
}

impl<'a> Row<'a> {
    /// An argument's array and this row's place in it, unless it is null or was left out.
    pub(super) fn cell(self, position: usize) -> Option<(&'a ArrayRef, usize)> {
        let values = self.values.get(position)?;
        let row = if values.len() == 1 { 0 } else { self.row };
        values.is_valid(row).then_some((values, row))
    }

    /// Empty if it is null or was left out.
    pub(super) fn text(self, position: usize) -> &'a str {
        self.optional_text(position).unwrap_or_default()
    }

    pub(super) fn optional_text(self, position: usize) -> Option<&'a str> {
        let (values, row) = self.cell(position)?;
        Some(values.as_string_opt::<i32>()?.value(row))
    }

    /// Zero if it is null or was left out.
    pub(super) fn integer(self, position: usize) -> i64 {
        self.optional_integer(position).unwrap_or_default()
    }

    pub(super) fn optional_integer(self, position: usize) -> Option<i64> {
        let (values, row) = self.cell(position)?;
        Some(values.as_primitive_opt::<Int64Type>()?.value(row))
    }
}

/// Adds a row's result to a buffer that is empty.
pub(super) type Write = fn(Row, &mut String) -> Result<()>;

/// The result is null wherever one of the first `strict` arguments is.
pub(super) fn written(arguments: &Arguments, strict: usize, write: Write) -> Result<ArrayRef> {
    let nullable: Vec<usize> = (0..strict).filter(|position| arguments.values[*position].null_count() > 0).collect();
    let mut results = StringBuilder::with_capacity(arguments.rows, arguments.rows);
    let mut buffer = String::new();
    for row in 0..arguments.rows {
        let row = Row { values: arguments.values, row };
        if nullable.iter().any(|position| row.cell(*position).is_none()) {
            results.append_null();
            continue;
        }
        buffer.clear();
        write(row, &mut buffer)?;
        check_length(results.values_slice().len() + buffer.len())?;
        results.append_value(&buffer);
    }
    Ok(Arc::new(results.finish()))
}

fn kernel(usage: &str, parameters: &[DataType], write: Write) -> Kernel {
    let name = usage.split('(').next().unwrap_or(usage);
    let name = format!("{name} of {}", parameters.len());
    Kernel::new(&name, move |arguments| written(arguments, arguments.values.len(), write))
}

/// A function that may refuse a value.
pub(super) fn define_writer(library: &mut Library, usage: &'static str, parameters: &[DataType], write: Write) {
    library.kernel_form(usage, parameters, TEXT, kernel(usage, parameters, write));
}

/// A function that refuses no value.
pub(super) fn define_safe_writer(library: &mut Library, usage: &'static str, parameters: &[DataType], write: Write) {
    library.kernel_form(usage, parameters, TEXT, kernel(usage, parameters, write).safe());
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MOST_MIB_IN_A_VALUE << 20 {
        return Ok(());
    }
    Err(Fault::failed(format!("the text would be longer than the limit of {MOST_MIB_IN_A_VALUE} MiB"))
        .with_hint("ask for a shorter one"))
}

pub(super) fn append(buffer: &mut String, text: &str) -> Result<()> {
    check_size(buffer.len() + text.len())?;
    buffer.push_str(text);
    Ok(())
}

/// A count below zero is none.
pub(super) fn count_of(count: i64) -> usize {
    usize::try_from(count.max(0)).unwrap_or(usize::MAX)
}

//! A result as arrays of text, bytes and doubles, which are the forms in which no driver changes a value.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, BinaryBuilder, Float64Builder, StringBuilder};
use arrow::datatypes::{DataType, Field, Schema};
use arrow_odbc::{OdbcReaderBuilder, TextEncoding};
use driftline_core::{Error, Result};
use odbc_api::{Cursor, CursorRow, Nullable};

use super::connection::explain;
use crate::Chunk;

const BUFFER_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Text,
    Bytes,
    Double,
}

pub(super) type Emit<'a> = &'a mut dyn FnMut(Vec<ArrayRef>) -> Result<()>;

/// Many rows at a time, into buffers of the sizes that the driver gives. A longer value is an error.
pub(super) fn in_blocks(cursor: impl Cursor, forms: &[Form], as_utf8: bool, emit: Emit) -> Result<()> {
    let field = |form: &Form| match form {
        Form::Text => Field::new("", DataType::Utf8, true),
        Form::Bytes => Field::new("", DataType::Binary, true),
        Form::Double => Field::new("", DataType::Float64, true),
    };
    let batches = OdbcReaderBuilder::new()
        .with_schema(Arc::new(Schema::new(forms.iter().map(field).collect::<Vec<_>>())))
        .with_payload_text_encoding(if as_utf8 { TextEncoding::Utf8 } else { TextEncoding::Utf16 })
        .with_max_num_rows_per_batch(Chunk::ROWS)
        .with_max_bytes_per_batch(BUFFER_BYTES)
        .build(cursor)
        .map_err(Error::failed)?;
    for batch in batches {
        let batch = batch.map_err(|error| match error {
            arrow::error::ArrowError::ExternalError(cause) => {
                cause.downcast().map_or_else(Error::failed, |cause| explain(*cause))
            }
            other => other.into(),
        })?;
        emit(batch.columns().to_vec())?;
    }
    Ok(())
}

/// A value at a time, each whole however long it is.
pub(super) fn by_values(mut cursor: impl Cursor, forms: &[Form], as_utf8: bool, emit: Emit) -> Result<()> {
    let mut builders: Vec<Builder> = forms.iter().copied().map(Builder::new).collect();
    let (mut rows, mut bytes, mut scratch) = (0, 0, Scratch::default());
    while let Some(mut row) = cursor.next_row().map_err(explain)? {
        for (builder, at) in builders.iter_mut().zip(1..) {
            bytes += builder.push(&mut row, at, &mut scratch, as_utf8)?;
        }
        rows += 1;
        if rows == Chunk::ROWS || bytes >= Chunk::BYTES {
            emit(builders.iter_mut().map(Builder::finish).collect())?;
            (rows, bytes) = (0, 0);
        }
    }
    if rows > 0 { emit(builders.iter_mut().map(Builder::finish).collect()) } else { Ok(()) }
}

#[derive(Default)]
pub(super) struct Scratch {
    units: Vec<u16>,
    bytes: Vec<u8>,
    decoded: String,
}

/// Each fetch fills all of its buffer, so one long value would slow down all after it.
fn emptied<T>(buffer: &mut Vec<T>) -> &mut Vec<T> {
    buffer.clear();
    buffer.shrink_to(1024);
    buffer
}

impl Scratch {
    pub(super) fn text(&mut self, row: &mut CursorRow, at: u16, as_utf8: bool) -> Result<Option<&str>> {
        let text = if as_utf8 {
            let is_there = row.get_text(at, emptied(&mut self.bytes)).map_err(explain)?;
            is_there.then(|| str::from_utf8(&self.bytes).ok())
        } else {
            let is_there = row.get_wide_text(at, emptied(&mut self.units)).map_err(explain)?;
            is_there.then(|| {
                self.decoded.clear();
                for letter in char::decode_utf16(self.units.iter().copied()) {
                    self.decoded.push(letter.ok()?);
                }
                Some(self.decoded.as_str())
            })
        };
        let not_unicode = || {
            Error::failed(format!("column {at} has text that is not Unicode"))
                .with_hint("copy a query that casts the column to bytes")
        };
        text.map(|text| text.ok_or_else(not_unicode)).transpose()
    }
}

enum Builder {
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    Double(Float64Builder),
}

impl Builder {
    fn new(form: Form) -> Self {
        match form {
            Form::Text => Self::Text(StringBuilder::new()),
            Form::Bytes => Self::Bytes(BinaryBuilder::new()),
            Form::Double => Self::Double(Float64Builder::new()),
        }
    }

    /// Gives about the value's size.
    fn push(&mut self, row: &mut CursorRow, at: u16, scratch: &mut Scratch, as_utf8: bool) -> Result<usize> {
        match self {
            Self::Text(texts) => {
                let text = scratch.text(row, at, as_utf8)?;
                texts.append_option(text);
                Ok(text.map_or(0, str::len) + size_of::<i32>())
            }
            Self::Bytes(values) => {
                let bytes = emptied(&mut scratch.bytes);
                values.append_option(row.get_binary(at, bytes).map_err(explain)?.then_some(&*bytes));
                Ok(bytes.len() + size_of::<i32>())
            }
            Self::Double(numbers) => {
                let mut number = Nullable::<f64>::null();
                row.get_data(at, &mut number).map_err(explain)?;
                numbers.append_option(number.into_opt());
                Ok(size_of::<f64>())
            }
        }
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Text(builder) => ArrayBuilder::finish(builder),
            Self::Bytes(builder) => ArrayBuilder::finish(builder),
            Self::Double(builder) => ArrayBuilder::finish(builder),
        }
    }
}

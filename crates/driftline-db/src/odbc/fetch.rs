//! A result as arrays of text, bytes and doubles.

use arrow::array::{ArrayBuilder, ArrayRef, BinaryBuilder, Float64Builder, StringBuilder};
use driftline_core::Result;
use odbc_api::handles::StatementImpl;
use odbc_api::{Cursor, CursorImpl};

use super::buffers::{self, Block, Form};
use super::errors::explain;
use crate::Chunk;
use crate::errors::unreadable_table;

const BLOCK_BYTES: usize = 16 << 20;
/// The most that a character takes, in UTF-8 and in UTF-16.
const CHAR_BYTES: usize = 4;

pub(super) type Emit<'a> = &'a mut dyn FnMut(Vec<ArrayRef>) -> Result<()>;

/// Many rows at a time, given the most characters of each column. A longer value is an error.
///
/// A driver's own sizes are of no use: some leave out the zero of `-0.99`, and then cut its last digit.
pub(super) fn in_blocks(
    cursor: CursorImpl<StatementImpl>,
    forms: &[Form],
    longest: &[usize],
    emit: Emit,
) -> Result<()> {
    let room = |(form, chars): (&Form, &usize)| match form {
        Form::Double => (*form, size_of::<f64>()),
        _ => (*form, chars * CHAR_BYTES),
    };
    let columns: Vec<_> = forms.iter().zip(longest).map(room).collect();
    let rows = (BLOCK_BYTES / Block::row_bytes(&columns)).clamp(1, Chunk::ROWS);
    let mut arrays = Arrays::new(forms);
    Block::new(&columns, rows).fetch(cursor, |block, rows| {
        for row in 0..rows {
            for column in 0..forms.len() {
                arrays.push(column, block.get(row, column)?)?;
            }
            arrays.end_row(emit)?;
        }
        Ok(())
    })?;
    arrays.flush(emit)
}

/// A value at a time, each whole however long it is.
pub(super) fn by_values(mut cursor: impl Cursor, forms: &[Form], emit: Emit) -> Result<()> {
    let mut arrays = Arrays::new(forms);
    let mut value = Vec::new();
    while cursor.next_row().map_err(explain)?.is_some() {
        for (column, form) in forms.iter().enumerate() {
            let is_there = buffers::get(&cursor.as_stmt_ref(), column as u16 + 1, *form, &mut value)?;
            arrays.push(column, is_there.then_some(&value))?;
        }
        arrays.end_row(emit)?;
    }
    arrays.flush(emit)
}

enum Builder {
    Utf8(StringBuilder),
    Utf16(StringBuilder),
    Bytes(BinaryBuilder),
    Double(Float64Builder),
}

/// The rows of one chunk.
struct Arrays {
    builders: Vec<Builder>,
    decoded: String,
    rows: usize,
    bytes: usize,
}

impl Arrays {
    fn new(forms: &[Form]) -> Self {
        let builder = |form: &Form| match form {
            Form::Utf8 => Builder::Utf8(StringBuilder::new()),
            Form::Utf16 => Builder::Utf16(StringBuilder::new()),
            Form::Bytes => Builder::Bytes(BinaryBuilder::new()),
            Form::Double => Builder::Double(Float64Builder::new()),
        };
        Self { builders: forms.iter().map(builder).collect(), decoded: String::new(), rows: 0, bytes: 0 }
    }

    fn push(&mut self, column: usize, value: Option<&[u8]>) -> Result<()> {
        let not_unicode = || {
            unreadable_table(format!("column {} has text that is not Unicode", column + 1))
                .with_hint("copy a query that casts the column to bytes")
        };
        self.bytes += value.map_or(0, <[u8]>::len) + size_of::<i32>();
        match (&mut self.builders[column], value) {
            (Builder::Utf8(texts) | Builder::Utf16(texts), None) => texts.append_null(),
            (Builder::Utf8(texts), Some(bytes)) => {
                texts.append_value(str::from_utf8(bytes).map_err(|_| not_unicode())?)
            }
            (Builder::Utf16(texts), Some(bytes)) => {
                self.decoded.clear();
                for letter in char::decode_utf16(bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes)) {
                    self.decoded.push(letter.map_err(|_| not_unicode())?);
                }
                texts.append_value(&self.decoded);
            }
            (Builder::Bytes(values), _) => values.append_option(value),
            (Builder::Double(numbers), _) => {
                numbers.append_option(value.and_then(<[u8]>::first_chunk).copied().map(f64::from_ne_bytes));
            }
        }
        Ok(())
    }

    fn end_row(&mut self, emit: Emit) -> Result<()> {
        self.rows += 1;
        if self.rows == Chunk::ROWS || self.bytes >= Chunk::BYTES { self.flush(emit) } else { Ok(()) }
    }

    fn flush(&mut self, emit: Emit) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        self.rows = 0;
        self.bytes = 0;
        let finish = |builder: &mut Builder| match builder {
            Builder::Utf8(texts) | Builder::Utf16(texts) => ArrayBuilder::finish(texts),
            Builder::Bytes(values) => ArrayBuilder::finish(values),
            Builder::Double(numbers) => ArrayBuilder::finish(numbers),
        };
        emit(self.builders.iter_mut().map(finish).collect())
    }
}

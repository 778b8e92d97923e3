//! From the messages of a binary `COPY` to Arrow arrays. It does no I/O, and no input makes it panic.
//!
//! A block of rows is first divided into cells, and each column is then built from its own, so the choice of a
//! conversion is made once a block and not once a value.

mod builders;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod originals;
#[cfg(test)]
mod tests;
mod values;

use driftline_core::{Error, Result, Type};

use self::builders::Builder;
use self::values::Special;
pub(crate) use self::values::{EPOCH_DAYS, EPOCH_MICROS};
use super::wire::{COPY_DATA, message};
use crate::errors::database_failed;
use crate::{Chunk, Original, SpecialValue};

/// The signature, no flags and no extension.
pub(crate) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(crate) const TRAILER: &[u8] = &[0xff, 0xff];
/// A block's cells and their bytes stay in the processor's cache.
const BLOCK_CELLS: usize = 2000;

/// The binary form in which a column comes.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Format {
    Boolean,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    /// A numeric, for a decimal of this precision and scale.
    Numeric(u8, u8),
    /// A numeric's text, in which NaN and the infinities become null.
    NumericText,
    Text,
    Jsonb,
    Uuid,
    Bytes,
    Date,
    Time,
    Timestamp,
    Instant,
    List(Box<Format>),
}

impl Format {
    /// How a numeric comes that is to have this type.
    pub(super) fn of_number(ty: &Type) -> Self {
        if let Type::Decimal(precision, scale) = *ty { Self::Numeric(precision, scale) } else { Self::Text }
    }
}

/// A value's bytes, or a null.
type Cell<'a> = Option<&'a [u8]>;

/// The bytes are not what the format says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Malformed;

impl From<Malformed> for Error {
    fn from(_: Malformed) -> Self {
        database_failed("the server sent rows that are not in the binary form of the columns' types")
    }
}

/// The special values that one column has had in this chunk.
#[derive(Default)]
struct SpecialCounts {
    counts: Vec<(Special, u64)>,
    /// Some have come whose text is still to be kept.
    has_new: bool,
    /// By row.
    originals: Vec<(usize, String)>,
}

impl SpecialCounts {
    #[cold]
    fn count(&mut self, special: Special) {
        self.has_new = true;
        match self.counts.iter_mut().find(|(seen, _)| *seen == special) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((special, 1)),
        }
    }
}

pub(super) struct Decoder {
    columns: Vec<(Box<dyn Builder>, SpecialCounts)>,
    formats: Vec<Format>,
    rows: usize,
    bytes: usize,
    has_started: bool,
    has_ended: bool,
}

impl Decoder {
    pub(super) fn new(formats: &[Format]) -> Self {
        let columns = formats.iter().map(|format| (builders::new(format), SpecialCounts::default())).collect();
        Self { columns, formats: formats.into(), rows: 0, bytes: 0, has_started: false, has_ended: false }
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows >= Chunk::ROWS || self.bytes >= Chunk::BYTES
    }

    /// Whether the mark that follows the last row has come.
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Takes whole CopyData messages, of one row each, until the chunk is full. Gives the count of bytes taken.
    pub(super) fn feed(&mut self, messages: &[u8]) -> Result<usize> {
        let width = self.columns.len();
        let height = (BLOCK_CELLS / width.max(1)).max(8);
        let mut cells = vec![None; width * height];
        let mut rest = messages;
        while !rest.is_empty() && !self.is_full() {
            let mut rows = 0;
            while rows < height && !rest.is_empty() && !self.is_full() {
                let Some(mut row) = self.next_row(&mut rest)? else { continue };
                if usize::from(u16::from_be_bytes(take(&mut row)?)) != width {
                    return Err(Malformed.into());
                }
                self.bytes += row.len();
                for slot in cells.iter_mut().skip(rows).step_by(height) {
                    *slot = cell(&mut row)?;
                }
                if !row.is_empty() {
                    return Err(Malformed.into());
                }
                rows += 1;
                self.rows += 1;
            }
            for (((builder, specials), cells), format) in
                self.columns.iter_mut().zip(cells.chunks(height)).zip(&self.formats)
            {
                builder.append(&cells[..rows], specials)?;
                if std::mem::take(&mut specials.has_new) {
                    let original = |(row, cell): (usize, &Cell)| Some((row, originals::text(format, (*cell)?)?));
                    specials.originals.extend((self.rows - rows..).zip(&cells[..rows]).filter_map(original));
                }
            }
        }
        Ok(messages.len() - rest.len())
    }

    /// Gives `None` for a message that holds only the header or the trailer.
    #[inline]
    fn next_row<'a>(&mut self, rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Malformed> {
        let (_, mut row, after) =
            message(rest).filter(|(tag, ..)| *tag == COPY_DATA && !self.has_ended).ok_or(Malformed)?;
        *rest = after;
        if !self.has_started {
            row = row.strip_prefix(HEADER).ok_or(Malformed)?;
            self.has_started = true;
        }
        self.has_ended = row == TRAILER;
        Ok(Some(row).filter(|row| !row.is_empty() && !self.has_ended))
    }

    /// The rows fed since the last call, if there are any.
    pub(super) fn take_chunk(&mut self) -> Result<Option<Chunk>> {
        if self.rows == 0 {
            return Ok(None);
        }
        self.rows = 0;
        self.bytes = 0;
        let mut chunk = Chunk::default();
        for (column, (builder, specials)) in self.columns.iter_mut().enumerate() {
            chunk.columns.push(builder.finish(specials)?);
            chunk.originals.extend(specials.originals.drain(..).map(|(row, text)| Original { column, row, text }));
            for (special, count) in specials.counts.drain(..) {
                let (what, replacement) = special.describe();
                chunk.special_values.push(SpecialValue { column, what, replacement, count });
            }
        }
        Ok(Some(chunk))
    }
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (first, rest) = bytes.split_first_chunk().ok_or(Malformed)?;
    *bytes = rest;
    Ok(*first)
}

/// A length, which is -1 for a null, and that many bytes.
#[inline]
fn cell<'a>(bytes: &mut &'a [u8]) -> Result<Cell<'a>, Malformed> {
    match u32::from_be_bytes(take(bytes)?) {
        u32::MAX => Ok(None),
        length => bytes.split_off(..length as usize).ok_or(Malformed).map(Some),
    }
}

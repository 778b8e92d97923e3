//! Arrays of text, checked with vector instructions and not a value at a time as Arrow would.
#![allow(unsafe_code)]

use arrow::array::{BinaryArray, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::error::ArrowError;

use crate::cells::Cells;
use crate::scan::Filled;

/// The values of `cells`, of which none is longer than `longest`, end to end. `filled` says in which rows they stand.
#[inline(always)]
pub(crate) fn concatenate(
    cells: Cells,
    longest: u32,
    filled: Option<&Filled>,
    nulls: Option<NullBuffer>,
) -> Result<BinaryArray, ArrowError> {
    let total: u64 = cells.spans.iter().map(|span| span.len() as u64).sum();
    let total = i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total as usize))? as usize;
    let (mut offsets, bytes) = match longest {
        ..=16 => in_blocks::<16>(cells, total),
        17..=32 => in_blocks::<32>(cells, total),
        _ => in_blocks::<64>(cells, total),
    };
    if let Some(filled) = filled {
        let mut all = vec![0; filled.valid.len() + 1];
        let mut passed = 0;
        for (offset, is_filled) in all[1..].iter_mut().zip(filled.valid.inner()) {
            passed += usize::from(is_filled);
            *offset = offsets[passed];
        }
        offsets = all;
    }
    // SAFETY: the offsets start at zero, and are running sums of lengths whose total fits an `i32`.
    BinaryArray::try_new(unsafe { OffsetBuffer::new_unchecked(offsets.into()) }, bytes.into(), nulls)
}

/// A value of up to `BLOCK` bytes is copied as one block, whose end the next value overwrites.
#[inline(always)]
fn in_blocks<const BLOCK: usize>(Cells { text, spans }: Cells, total: usize) -> (Vec<i32>, Vec<u8>) {
    let mut bytes = vec![0; total + BLOCK];
    let mut offsets = vec![0; spans.len() + 1];
    let mut end = 0;
    for (offset, span) in offsets[1..].iter_mut().zip(spans) {
        let start = span.start as usize;
        let length = span.len();
        match (text.get(start..start + BLOCK), bytes.get_mut(end..end + BLOCK)) {
            (Some(block), Some(room)) if length <= BLOCK => room.copy_from_slice(block),
            _ => copy_exactly(&mut bytes[end..end + length], span.of(text)),
        }
        end += length;
        *offset = end as i32;
    }
    bytes.truncate(total);
    (offsets, bytes)
}

/// Kept apart, or the compiler would make one call of this and the copy of a block.
#[inline(never)]
fn copy_exactly(room: &mut [u8], value: &[u8]) {
    room.copy_from_slice(value);
}

#[inline(always)]
pub(crate) fn as_text(values: BinaryArray) -> Result<StringArray, ArrowError> {
    let (offsets, bytes, nulls) = values.into_parts();
    let splits_no_character = |text: &str| offsets.iter().all(|offset| text.is_char_boundary(*offset as usize));
    if !bytes.is_ascii() && !simdutf8::basic::from_utf8(&bytes).is_ok_and(splits_no_character) {
        return StringArray::try_new(offsets, bytes, nulls);
    }
    // SAFETY: the parts are those of a sound binary array, and each of its values has just been found to be UTF-8.
    Ok(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
}

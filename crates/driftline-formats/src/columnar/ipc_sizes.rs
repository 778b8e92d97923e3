//! How large an Arrow IPC batch becomes: once its buffers are unpacked, and once its shared values are spelled out.

use std::io::{self, Read};

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::DataType;
use arrow::ipc::{CompressionType, Message};
use driftline_core::Result;

use super::{damaged, unreadable};

/// A buffer's claim to its size is believed up to so many bytes, or so many times what is stored.
const BELIEVED_BYTES: u64 = 16 << 20;
const BELIEVED_RATIO: u64 = 16;

/// The decoder makes room for whatever size a compressed buffer claims, so a bold claim is tried first.
pub(super) fn check_claims(message: Message, body: &[u8]) -> Result<()> {
    let batch = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
    let Some((batch, compression)) = batch.and_then(|batch| Some((batch, batch.compression()?))) else { return Ok(()) };
    for buffer in batch.buffers().into_iter().flatten() {
        let stored = body.get(buffer.offset() as usize..).and_then(|rest| rest.get(..buffer.length() as usize));
        let stored = stored.ok_or_else(|| damaged("a buffer lies outside its batch"))?;
        let Some((claim, packed)) = stored.split_first_chunk() else { continue };
        // A negative size marks a buffer that is not compressed.
        let claim = u64::try_from(i64::from_le_bytes(*claim)).unwrap_or(0);
        if claim <= BELIEVED_BYTES.max(BELIEVED_RATIO * packed.len() as u64) {
            continue;
        }
        let unpacked: Box<dyn Read + '_> = match compression.codec() {
            CompressionType::ZSTD => Box::new(zstd::Decoder::with_buffer(packed).map_err(unreadable)?),
            _ => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        };
        if io::copy(&mut unpacked.take(claim), &mut io::sink()).map_err(unreadable)? < claim {
            return Err(damaged("a buffer is smaller than it claims"));
        }
    }
    Ok(())
}

/// The bytes that a row may take once the values that it shares with other rows are its own.
pub(super) fn shared_row_bytes(array: &ArrayRef) -> u64 {
    let children = || array.to_data().child_data().iter().cloned().map(make_array).collect::<Vec<_>>();
    match array.data_type() {
        DataType::Utf8View | DataType::BinaryView => longest(array),
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => children().iter().map(longest).sum(),
        nested if nested.is_nested() => {
            let items_per_row = |child: &ArrayRef| child.len().div_ceil(array.len().max(1)) as u64;
            let of_child = |child: &ArrayRef| shared_row_bytes(child).saturating_mul(items_per_row(child));
            children().iter().map(of_child).fold(0, u64::saturating_add)
        }
        _ => 0,
    }
}

fn longest(values: &ArrayRef) -> u64 {
    let length = match values.data_type() {
        DataType::Utf8 => values.as_string::<i32>().offsets().lengths().max(),
        DataType::LargeUtf8 => values.as_string::<i64>().offsets().lengths().max(),
        DataType::Binary => values.as_binary::<i32>().offsets().lengths().max(),
        DataType::LargeBinary => values.as_binary::<i64>().offsets().lengths().max(),
        DataType::Utf8View => values.as_string_view().lengths().max().map(|length| length as usize),
        DataType::BinaryView => values.as_binary_view().lengths().max().map(|length| length as usize),
        DataType::FixedSizeBinary(length) => Some(*length as usize),
        _ => None,
    };
    length.unwrap_or(0) as u64
}

//! The least and the greatest string of a column chunk.

use std::ops::Range;

use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::memory_of;

/// Longer bounds are cut, as `ArrowWriter` cuts them, to keep the footer small.
const MOST_BYTES: usize = 64;

pub(super) struct StringBounds {
    bounds: Option<(Vec<u8>, Vec<u8>)>,
    min_prefix: u64,
    max_prefix: u64,
}

impl Default for StringBounds {
    fn default() -> Self {
        Self { bounds: None, min_prefix: u64::MAX, max_prefix: 0 }
    }
}

impl StringBounds {
    pub(super) fn memory(&self) -> usize {
        self.bounds.as_ref().map_or(0, |(min, max)| memory_of(min) + memory_of(max))
    }

    /// Takes in `data[span]`. Most values are ruled out by their first eight bytes.
    #[inline(always)]
    pub(super) fn include_span(&mut self, data: &[u8], span: Range<usize>) {
        if let Some(window) = data[span.start..].first_chunk() {
            let beyond_end = u64::MAX.unbounded_shr((span.end - span.start).min(8) as u32 * 8);
            let prefix = u64::from_be_bytes(*window) & !beyond_end;
            if self.min_prefix < prefix && prefix < self.max_prefix {
                return;
            }
        }
        self.include(&data[span]);
    }

    #[inline(never)]
    pub(super) fn include(&mut self, value: &[u8]) {
        let (min, max) = self.bounds.get_or_insert_with(|| (value.to_vec(), value.to_vec()));
        if value <= min.as_slice() {
            value.clone_into(min);
            self.min_prefix = prefix_of(value);
        }
        if value >= max.as_slice() {
            value.clone_into(max);
            self.max_prefix = prefix_of(value);
        }
    }

    /// The bounds of text stay valid UTF-8 when they are cut.
    pub(super) fn into_statistics(self, nulls: u64, is_text: bool) -> Statistics {
        let Some((min, max)) = self.bounds else {
            return Statistics::byte_array(None, None, None, Some(nulls), false);
        };
        let short_min = (min.len() > MOST_BYTES)
            .then(|| if is_text { text_head(&min).as_bytes() } else { &min[..MOST_BYTES] }.to_vec());
        let short_max = (max.len() > MOST_BYTES)
            .then(|| if is_text { text_after(text_head(&max)) } else { bytes_after(&max[..MOST_BYTES]) })
            .flatten();
        let min_is_exact = short_min.is_none();
        let max_is_exact = short_max.is_none();
        let min = ByteArray::from(short_min.unwrap_or(min));
        let max = ByteArray::from(short_max.unwrap_or(max));
        ValueStatistics::new(Some(min), Some(max), None, Some(nulls), false)
            .with_min_is_exact(min_is_exact)
            .with_max_is_exact(max_is_exact)
            .into()
    }
}

/// A number that orders as the first eight bytes do.
fn prefix_of(value: &[u8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|index| value.get(index).copied().unwrap_or(0)))
}

/// The whole characters among the first [`MOST_BYTES`].
fn text_head(text: &[u8]) -> &str {
    text[..MOST_BYTES].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// Text that is no longer than `head`, and sorts after all that starts with it.
fn text_after(head: &str) -> Option<Vec<u8>> {
    head.char_indices().rev().find_map(|(position, last)| {
        let next = char::from_u32(u32::from(last) + 1).filter(|next| next.len_utf8() == last.len_utf8())?;
        Some(format!("{}{next}", &head[..position]).into_bytes())
    })
}

/// `head` plus one, as a big-endian number.
fn bytes_after(head: &[u8]) -> Option<Vec<u8>> {
    let position = head.iter().rposition(|&byte| byte < u8::MAX)?;
    let mut after = head.to_vec();
    after[position] += 1;
    after[position + 1..].fill(0);
    Some(after)
}

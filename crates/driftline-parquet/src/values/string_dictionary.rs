//! The distinct strings of a column chunk.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::table::{Key, SPREAD, Table};
use super::{memory_of, spans};

const KEY_BYTES: usize = 24;

/// For each length below [`KEY_BYTES`], the bits of a key that the string fills.
static MASKS: [[u64; 3]; KEY_BYTES] = {
    let mut masks = [[0; 3]; KEY_BYTES];
    let mut length = 1;
    while length < KEY_BYTES {
        masks[length] = masks[length - 1];
        masks[length][(length - 1) / 8] |= 0xFF << ((length - 1) % 8 * 8);
        length += 1;
    }
    masks
};

/// A short string itself, padded with zeros and ending in its length, or the hash of a longer one.
#[derive(Clone, Copy)]
struct StringKey([u64; 3]);

impl StringKey {
    /// Reads past the string's end and masks that off, so that no branch depends on its length.
    #[inline(always)]
    fn short(window: &[u8; KEY_BYTES], length: usize) -> Self {
        let words = window.as_chunks::<8>().0;
        let mask = &MASKS[length];
        let word = |index: usize| u64::from_le_bytes(words[index]) & mask[index];
        Self([word(0), word(1), word(2) | (length as u64) << 56])
    }

    fn of(value: &[u8]) -> Self {
        if value.len() >= KEY_BYTES {
            return Self([xxh3_64(value), 0, u64::MAX]);
        }
        let mut window = [0; KEY_BYTES];
        window[..value.len()].copy_from_slice(value);
        Self::short(&window, value.len())
    }
}

impl Key for StringKey {
    #[inline(always)]
    fn hash(self) -> u64 {
        let [a, b, c] = self.0;
        let product = u128::from(a ^ c.rotate_left(29) ^ SPREAD) * u128::from(b ^ SPREAD.rotate_left(32));
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(SPREAD)
    }

    #[inline(always)]
    fn is(self, other: Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) | (self.0[2] ^ other.0[2]) == 0
    }
}

pub(super) struct StringDictionary {
    table: Table<StringKey>,
    bytes: Vec<u8>,
    /// Where each entry lies in `bytes`.
    spans: Vec<Range<u32>>,
    longest: usize,
    most_bytes: usize,
}

impl StringDictionary {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { table: Table::default(), bytes: Vec::new(), spans: Vec::new(), longest: 0, most_bytes }
    }

    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    /// The length of the longest entry.
    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    pub(super) fn entry(&self, index: u16) -> &[u8] {
        let span = &self.spans[usize::from(index)];
        &self.bytes[span.start as usize..span.end as usize]
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.entry(index as u16))
    }

    pub(super) fn memory(&self) -> usize {
        self.table.memory() + memory_of(&self.bytes) + memory_of(&self.spans)
    }

    /// Finds or adds each value of `data` between one of `offsets` and the next, until there is no
    /// room for one. Counts the `indices` that it filled.
    pub(super) fn index_each(&mut self, data: &[u8], offsets: &[i32], indices: &mut [u16]) -> usize {
        let mut done = 0;
        loop {
            let mut start = offsets[done].cast_unsigned() as usize;
            let short_key = move |end: &i32| {
                let end = end.cast_unsigned() as usize;
                let window = data.get(start..start + KEY_BYTES)?.try_into().ok()?;
                let length = end - start;
                start = end;
                (length < KEY_BYTES).then(|| StringKey::short(window, length))
            };
            done += self.table.find_each(&offsets[done + 1..], short_key, &mut indices[done..]);
            let next = spans(&offsets[done..]).next();
            let Some((value, index)) = next.and_then(|span| Some((&data[span.clone()], self.index_of(&data[span])?)))
            else {
                return done;
            };
            // Long values often come in runs, as the name of a row's file does.
            let run = spans(&offsets[done..]).take_while(|span| data[span.clone()] == *value).count();
            indices[done..done + run].fill(index);
            done += run;
        }
    }

    /// Keeps the first `entries`, and is not searched again.
    pub(super) fn freeze(&mut self, entries: usize) {
        self.table.freeze(0);
        self.spans.truncate(entries);
        self.spans.shrink_to_fit();
        self.bytes.truncate(self.spans.last().map_or(0, |last| last.end as usize));
        self.bytes.shrink_to_fit();
    }

    /// Finds or adds a value. `None` if there is no room for it.
    pub(super) fn index_of(&mut self, value: &[u8]) -> Option<u16> {
        let key = StringKey::of(value);
        if let Some(index) = self.table.find(key) {
            // Two long strings with one hash are rare enough to end the dictionary.
            return (self.entry(index) == value).then_some(index);
        }
        let start = self.bytes.len();
        let end = self.bytes.len() + value.len();
        let index = self.table.insert(key, self.most_bytes.checked_sub(end)?)?;
        self.bytes.extend_from_slice(value);
        self.spans.push(start as u32..end as u32);
        self.longest = self.longest.max(value.len());
        Some(index)
    }
}

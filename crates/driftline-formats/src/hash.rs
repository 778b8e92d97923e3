//! The hash by which a ledger knows content. It is stored, so it must never change: XXH3-128 over
//! the little-endian XXH3-128 of each mebibyte. The leaves let all cores hash one file.

use xxhash_rust::xxh3::xxh3_128;

pub(crate) const LEAF_BYTES: u64 = 1 << 20;

/// The hashes of consecutive leaves.
#[derive(Debug, Default)]
pub(crate) struct Leaves(Vec<u8>);

impl Leaves {
    /// `bytes` starts on a leaf, and ends on one or at the end of the content.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(bytes.chunks(LEAF_BYTES as usize).flat_map(|leaf| xxh3_128(leaf).to_le_bytes()).collect())
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub(crate) fn finish(self) -> String {
        format!("{:032x}", xxh3_128(&self.0))
    }
}

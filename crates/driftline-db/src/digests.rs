//! A sum of hashes for each bucket of a table. A bucket whose sum is as before has the same rows as before.

use std::collections::{BTreeMap, BTreeSet};

use crate::buckets::Bucketing;

#[derive(Clone, Debug)]
pub struct Digests {
    /// Sums compare only while this stays the same.
    pub basis: String,
    pub bucketing: Bucketing,
    pub rows: u64,
    /// Of the buckets that have rows.
    pub sums: BTreeMap<i128, u64>,
}

impl Digests {
    pub(crate) fn new(basis: String, bucketing: Bucketing) -> Self {
        Self { basis, bucketing, rows: 0, sums: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, bucket: i128, sum: u64, rows: u64) {
        let known = self.sums.entry(bucket).or_default();
        *known = known.wrapping_add(sum);
        self.rows += rows;
    }

    /// Joins ranges to make these wider ones.
    pub(crate) fn widen(&mut self, wider: Bucketing) {
        let (Bucketing::Ranges { shift: from }, Bucketing::Ranges { shift: to }) = (self.bucketing, wider) else {
            return;
        };
        if to > from {
            self.bucketing = wider;
            for (bucket, sum) in std::mem::take(&mut self.sums) {
                self.add(bucket / (1 << (to - from)), sum, 0);
            }
        }
    }

    /// The buckets whose rows are not as they were. `None` if the two do not compare.
    pub fn changed_since(&self, mut earlier: Self) -> Option<BTreeSet<i128>> {
        earlier.widen(self.bucketing);
        let all = self.sums.keys().chain(earlier.sums.keys());
        let changed = all.filter(|bucket| self.sums.get(bucket) != earlier.sums.get(bucket));
        (self.basis == earlier.basis && self.bucketing == earlier.bucketing).then(|| changed.copied().collect())
    }
}

/// A server's sum, which has more digits than are kept.
pub(crate) fn wrapped_sum(digits: &str) -> Option<u64> {
    digits.parse::<i128>().ok().map(|sum| sum as u64)
}

//! What the staged keys rule out: stored files and row groups by their bounds, and stored rows by a Bloom filter.

use arrow::array::{Array, ArrayRef};
use driftline_core::source::Bounds;
use driftline_core::target::TableFiles;
use driftline_core::{Column, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::bits::Bits;
use super::entry::Encoded;

/// With three probes, this lets one absent key in 200 through.
const BITS_PER_KEY: u64 = 16;

/// A stored file's bounds in one column, where they are known.
struct Range {
    file: usize,
    least: Option<Vec<u8>>,
    greatest: Option<Vec<u8>>,
}

/// The least and the greatest staged value of a key column.
#[derive(Clone)]
struct Span {
    column: Column,
    least: Vec<u8>,
    greatest: Vec<u8>,
}

impl Span {
    /// No value is encoded as no bytes, so those stand for none yet.
    fn widen(&mut self, values: &[&[u8]]) {
        if let Some(least) = values.iter().min().filter(|least| self.least.is_empty() || ***least < self.least[..]) {
            self.least = least.to_vec();
        }
        if let Some(greatest) = values.iter().max().filter(|greatest| ***greatest > self.greatest[..]) {
            self.greatest = greatest.to_vec();
        }
    }
}

/// One for each key column that can rule out stored rows. The default rules out none.
#[derive(Clone, Default)]
pub(crate) struct KeySpans(Vec<Span>);

impl KeySpans {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For each of `count` row groups, whether it may hold a staged key.
    pub(crate) fn overlap(&self, count: usize, bounds_of: impl Fn(&Column) -> Option<Bounds>) -> Result<Vec<bool>> {
        let mut may_hold = vec![true; count];
        for span in &self.0 {
            let Some(bounds) = bounds_of(&span.column) else { continue };
            let ranges = each_known(bounds.least)?.into_iter().zip(each_known(bounds.greatest)?);
            for (may_hold, (least, greatest)) in may_hold.iter_mut().zip(ranges) {
                *may_hold &= least.is_none_or(|least| least <= span.greatest)
                    && greatest.is_none_or(|greatest| greatest >= span.least);
            }
        }
        Ok(may_hold)
    }
}

pub(crate) struct KeyFilter {
    /// For each key column, unless it has no bounds or a staged value of it is null.
    spans: Vec<Option<Span>>,
    /// For each key column, the ranges that no staged value has yet been in.
    unmet: Vec<Vec<Range>>,
    seen: Bits,
    size: u64,
}

impl KeyFilter {
    /// For `keys` staged keys. If `memory` is too little for them, more stored rows get through.
    pub(crate) fn new(key: &[Column], stored: Option<&TableFiles>, keys: u64, memory: usize) -> Result<Self> {
        let mut unmet = Vec::new();
        let mut spans = Vec::new();
        for column in key {
            // Statistics leave NaN out.
            let bounds = stored.filter(|_| !column.ty.is_float()).and_then(|files| files.statistics().bounds(column));
            spans.push(bounds.is_some().then(|| Span {
                column: column.clone(),
                least: Vec::new(),
                greatest: Vec::new(),
            }));
            let (least, greatest) = match bounds {
                Some(bounds) => (each_known(bounds.least)?, each_known(bounds.greatest)?),
                None => Default::default(),
            };
            let ranges = least.into_iter().zip(greatest).enumerate();
            unmet.push(ranges.map(|(file, (least, greatest))| Range { file, least, greatest }).collect());
        }
        let size = (keys * BITS_PER_KEY).clamp(1 << 16, (memory as u64 * 8).max(1 << 16));
        // The bit past the end gives the filter its whole length at once.
        Ok(Self { spans, unmet, seen: Bits::from_iter([size]), size })
    }

    /// Takes in staged keys, given both as columns and as rows.
    pub(crate) fn observe(&mut self, columns: &[ArrayRef], keys: &Encoded) -> Result<()> {
        let rows = 0..columns[0].len();
        for ((column, unmet), span) in columns.iter().zip(&mut self.unmet).zip(&mut self.spans) {
            span.take_if(|_| column.null_count() > 0);
            if unmet.is_empty() && span.is_none() {
                continue;
            }
            let encoded = Encoded::new(std::slice::from_ref(column))?;
            let mut values: Vec<&[u8]> = rows.clone().map(|row| encoded.get(row)).collect();
            if let Some(span) = span {
                span.widen(&values);
            }
            if !unmet.is_empty() {
                values.sort_unstable();
            }
            unmet.retain(|Range { least, greatest, .. }| {
                let next =
                    values.get(values.partition_point(|value| least.as_deref().is_some_and(|least| *value < least)));
                next.is_none_or(|next| greatest.as_deref().is_some_and(|greatest| *next > greatest))
            });
        }
        rows.flat_map(|row| probes(keys.get(row), self.size)).for_each(|bit| self.seen.insert(bit));
        Ok(())
    }

    /// The stored files that hold no staged key.
    pub(crate) fn ruled_out(&self) -> Bits {
        self.unmet.iter().flatten().map(|range| range.file as u64).collect()
    }

    pub(crate) fn spans(&self) -> KeySpans {
        KeySpans(self.spans.iter().flatten().cloned().collect())
    }

    pub(crate) fn may_be_staged(&self, key: &[u8]) -> bool {
        probes(key, self.size).into_iter().all(|bit| self.seen.contains(bit))
    }
}

fn each_known(bounds: ArrayRef) -> Result<Vec<Option<Vec<u8>>>> {
    let encoded = Encoded::new(std::slice::from_ref(&bounds))?;
    Ok((0..bounds.len()).map(|file| bounds.is_valid(file).then(|| encoded.get(file).to_vec())).collect())
}

fn probes(key: &[u8], size: u64) -> [u64; 3] {
    let hash = xxh3_64(key);
    [0, 21, 42].map(|turn| ((u128::from(hash.rotate_left(turn)) * u128::from(size)) >> 64) as u64)
}

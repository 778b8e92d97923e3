//! The deletes that files have brought. The ledger keeps them, so that an older row which comes late stays deleted.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray, new_null_array};
use arrow::compute::cast;
use driftline_core::Result;
use driftline_core::ledger::Tombstones;

use super::events::{Layout, NO_TIME, Priority, Row, times};
use crate::load::keys::Encoded;
use crate::load::order::{MergedTable, Ranks};
use crate::plan::RowHash;

/// In one ledger. Of later files' deletes it keeps only the greatest order.
const MOST_KEPT: usize = 100_000;

/// They are stored, and stay the same when a column is renamed or widened.
pub(super) fn key_hashes(key: &[ArrayRef]) -> Result<Vec<u64>> {
    let names: Vec<String> = (0..key.len()).map(|position| position.to_string()).collect();
    let hashes = RowHash::of_columns(key[0].len(), names.iter().map(String::as_str).zip(key))?;
    Ok(hashes
        .as_string::<i32>()
        .iter()
        .flatten()
        .map(|hash| u64::from_str_radix(&hash[..16], 16).unwrap_or(0))
        .collect())
}

pub(super) struct Tombstone {
    order: Vec<u8>,
    pub rank: u32,
    line: i64,
    /// If its order is one.
    pub time: i64,
}

impl Tombstone {
    pub(super) fn priority(&self) -> Priority<'_> {
        (&self.order, self.rank, self.line)
    }
}

#[derive(Default)]
pub(super) struct KnownDeletes {
    by_key: HashMap<u64, Vec<Tombstone>>,
    pub count: usize,
    /// The latest of those whose keys were not kept.
    pub forgotten: Option<Tombstone>,
}

impl KnownDeletes {
    pub(super) fn of(table: &MergedTable, ranks: &Ranks, layout: &Layout) -> Result<Self> {
        let mut known = Self::default();
        for (entry, kept) in table.standing_entries().filter_map(|entry| Some((entry, entry.tombstones.as_deref()?))) {
            let rank =
                ranks.of_stored(Some(entry.load_id.cast_signed()), entry.source_files.last().map(String::as_str));
            let texts: StringArray =
                kept.keys.iter().map(|(.., order)| order.as_deref()).chain([kept.greatest.as_deref()]).collect();
            let count = kept.keys.len();
            let orders = layout
                .order
                .map(|place| cast(&(Arc::new(texts) as ArrayRef), &layout.columns[place].ty.to_arrow()))
                .transpose()?;
            let encoded = Encoded::new(orders.as_slice())?;
            let no_times = || new_null_array(&driftline_core::Type::Timestamp.to_arrow(), count + 1);
            let times = times(&orders.filter(|_| layout.has_timed_order()).unwrap_or_else(no_times))?;
            let tombstone = |at: usize, line| Tombstone {
                order: encoded.get(at).into(),
                rank: rank.unwrap_or(0),
                line,
                time: times[at],
            };
            for (at, (key, line, _)) in kept.keys.iter().enumerate() {
                known.by_key.entry(*key).or_default().push(tombstone(at, *line));
            }
            known.count += count;
            let latest = tombstone(count, i64::MAX);
            if count == 0 && known.forgotten.as_ref().is_none_or(|other| other.priority() < latest.priority()) {
                known.forgotten = Some(Tombstone { time: NO_TIME, ..latest });
            }
        }
        Ok(known)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub(super) fn of_key(&self, hash: u64) -> &[Tombstone] {
        self.by_key.get(&hash).map_or(&[], Vec::as_slice)
    }
}

/// Those of one part of the load.
#[derive(Clone, Default)]
pub(super) struct NewDeletes {
    kept: Tombstones,
    greatest: Option<Vec<u8>>,
    is_too_many: bool,
}

impl NewDeletes {
    /// `earlier` is how many the ledger has, and the load has noted before.
    pub(super) fn note(&mut self, row: &Row, order: &[u8], earlier: usize) {
        let text =
            row.cells.last().filter(|text| !text.is_empty()).map(|text| String::from_utf8_lossy(text).into_owned());
        if self.greatest.as_deref().is_none_or(|greatest| greatest < order) {
            self.greatest = Some(order.into());
            self.kept.greatest.clone_from(&text);
        }
        self.is_too_many |= earlier >= MOST_KEPT;
        if self.is_too_many {
            self.kept.keys = Vec::new();
        } else {
            self.kept.keys.push((row.key_hash, row.line, text));
        }
    }

    pub(super) fn finish(self) -> Option<Tombstones> {
        self.greatest.map(|_| self.kept)
    }
}

//! Decides each key: its rows are taken in the order in which they came, as if loaded one at a time.

use driftline_core::Result;
use driftline_core::census::Matched;

use crate::load::keys::{Bits, Entry, Origin, Place, Sorted};

/// The rows of one file that do not stay as they are.
#[derive(Clone, Default)]
pub(in crate::load::revise) struct Losers {
    /// How many rows the file has, if it was read.
    pub(super) rows: u64,
    pub(super) lost: Bits,
    /// Those of them that have a part in a filled row.
    pub(super) folded: Bits,
}

impl Losers {
    pub(in crate::load::revise) fn into_rows(self) -> Bits {
        self.lost
    }

    pub(in crate::load::revise) fn is_empty(&self) -> bool {
        self.lost.is_empty()
    }

    pub(in crate::load::revise) fn is_all(&self) -> bool {
        !self.is_empty() && self.lost.count() == self.rows
    }
}

/// Marks the losers among entries whose values are their `merge_order`.
pub(super) async fn decide(mut entries: Sorted, shapes: &[Bits], losers: &mut [Losers]) -> Result<Matched> {
    let mut group = KeyGroup::default();
    let mut record = Vec::new();
    let mut count = 0_u16;
    while entries.next(&mut record)? {
        let entry = Entry::parse(&record);
        if entry.key != group.key {
            group.close(losers);
            entry.key.clone_into(&mut group.key);
        }
        group.enter(&entry, shapes, losers);
        count = count.wrapping_add(1);
        if count == 0 {
            // This is where a cancelled load stops.
            tokio::task::yield_now().await;
        }
    }
    group.close(losers);
    Ok(group.matched)
}

/// The rows of one key so far.
#[derive(Default)]
struct KeyGroup {
    key: Vec<u8>,
    /// The leader's `merge_order`.
    order: Vec<u8>,
    /// Places and shapes: the leader last, and before it the former leaders that give a column it lacks.
    standing: Vec<(Place, usize)>,
    /// Stored repeats of a key are left alone unless the load has that key.
    beaten: Vec<Place>,
    tally: Tally,
    /// Of all the keys before it.
    matched: Matched,
}

/// Where the rows of one key are from.
#[derive(Default)]
struct Tally {
    retired: u64,
    stored: u64,
    staged: u64,
    is_leader_staged: bool,
}

impl Tally {
    fn matched(&self) -> Matched {
        let wins = u64::from(self.is_leader_staged);
        Matched {
            updated: wins.min(self.stored + self.retired),
            superseded: self.staged - wins,
            repeats: self.stored.saturating_sub(1),
            retired: u64::from(self.stored == 0 && self.retired > 0),
            deleted: 0,
        }
    }
}

impl KeyGroup {
    fn enter(&mut self, entry: &Entry, shapes: &[Bits], losers: &mut [Losers]) {
        // A retired row gives way whatever its order, but may hold values that other files gave.
        let order = if entry.origin == Origin::Retired { &[] } else { entry.value };
        if order >= self.order.as_slice() {
            order.clone_into(&mut self.order);
            let outdone = self.standing.extract_if(.., |(_, shape)| shapes[entry.shape].covers(&shapes[*shape]));
            self.beaten.extend(outdone.map(|(place, _)| place));
            self.standing.push((entry.place, entry.shape));
            self.tally.is_leader_staged = entry.origin == Origin::Staged;
        } else {
            self.beaten.push(entry.place);
        }
        match entry.origin {
            Origin::Retired => self.tally.retired += 1,
            Origin::Stored => self.tally.stored += 1,
            Origin::Staged => self.tally.staged += 1,
        }
        if self.tally.staged > 0 {
            self.beaten.drain(..).for_each(|place| losers[place.file].lost.insert(place.row));
        }
    }

    fn close(&mut self, losers: &mut [Losers]) {
        let tally = std::mem::take(&mut self.tally);
        if tally.staged > 0 {
            self.matched.include(tally.matched());
        }
        if tally.staged > 0 && self.standing.len() > 1 {
            for (place, _) in &self.standing {
                losers[place.file].lost.insert(place.row);
                losers[place.file].folded.insert(place.row);
            }
        }
        self.order.clear();
        self.standing.clear();
        self.beaten.clear();
    }
}

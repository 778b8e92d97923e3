//! The hash table under every dictionary.

use super::memory_of;

/// A power of two that leaves an entry's number, plus one, room in a `u16`.
const MOST_ENTRIES: usize = 1 << 15;
/// A second probe is a mispredicted branch, which costs more than all the rest of a look-up.
const SLOTS_PER_ENTRY: usize = 8;
/// 2^64 over the golden ratio. It spreads runs of numbers evenly over the top bits.
pub(super) const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

pub(super) trait Key: Copy {
    /// Only the top bits are used.
    fn hash(self) -> u64;

    fn is(self, other: Self) -> bool;
}

/// Numbers distinct keys in the order of their arrival.
pub(super) struct Table<K> {
    keys: Vec<K>,
    /// A key's number plus one, or 0. Collisions move on to the next slot.
    slots: Vec<u16>,
    shift: u32,
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), slots: Vec::new(), shift: u64::BITS - 1 }
    }
}

impl<K: Key> Table<K> {
    pub(super) fn keys(&self) -> &[K] {
        &self.keys
    }

    pub(super) fn memory(&self) -> usize {
        memory_of(&self.keys) + memory_of(&self.slots)
    }

    #[inline(always)]
    pub(super) fn find(&self, key: K) -> Option<u16> {
        let mut slot = (key.hash() >> self.shift) as usize;
        loop {
            let index = self.slots.get(slot)?.wrapping_sub(1);
            // An empty slot has wrapped to a number that no key has.
            if self.keys.get(usize::from(index))?.is(key) {
                return Some(index);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    /// Fills `indices` up to the first key that is absent, and counts those found. With no insert
    /// in the loop, the table's fields stay in registers.
    #[inline(never)]
    pub(super) fn find_each<T>(
        &self,
        values: &[T],
        mut key_of: impl FnMut(&T) -> Option<K>,
        indices: &mut [u16],
    ) -> usize {
        let count = values.len().min(indices.len());
        for position in 0..count {
            let Some(key) = key_of(&values[position]) else { return position };
            let Some(index) = self.find(key) else { return position };
            indices[position] = index;
        }
        count
    }

    /// Adds a key that [`Self::find`] did not find, unless the table would outgrow `most_bytes`.
    #[cold]
    pub(super) fn insert(&mut self, key: K, most_bytes: usize) -> Option<u16> {
        let index = self.keys.len();
        if index == MOST_ENTRIES || (index + 1) * (size_of::<K>() + SLOTS_PER_ENTRY * size_of::<u16>()) > most_bytes {
            return None;
        }
        self.keys.push(key);
        if self.keys.len() * SLOTS_PER_ENTRY <= self.slots.len() {
            self.place(index);
        } else {
            // The smallest tables are the busiest, and can afford to be emptier still.
            let least = (most_bytes / 16).min(1024);
            let slots = (self.keys.len() * SLOTS_PER_ENTRY).max(least).next_power_of_two();
            self.slots = vec![0; slots];
            self.shift = u64::BITS - slots.ilog2();
            (0..=index).for_each(|index| self.place(index));
        }
        Some(index as u16)
    }

    /// Keeps the first `entries` keys, and finds none from now on.
    pub(super) fn freeze(&mut self, entries: usize) {
        self.slots = Vec::new();
        self.keys.truncate(entries);
        self.keys.shrink_to_fit();
    }

    fn place(&mut self, index: usize) {
        let mut slot = (self.keys[index].hash() >> self.shift) as usize;
        while self.slots[slot] != 0 {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        self.slots[slot] = index as u16 + 1;
    }
}

//! A set of small numbers, such as the positions of rows or of columns.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Bits(Vec<u64>);

impl Bits {
    pub(crate) fn insert(&mut self, number: u64) {
        let word = (number / 64) as usize;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (number % 64);
    }

    pub(crate) fn contains(&self, number: u64) -> bool {
        self.0.get((number / 64) as usize).is_some_and(|word| word & (1 << (number % 64)) != 0)
    }

    /// It may also count one that is within 64 of the range.
    pub(crate) fn may_contain_any(&self, numbers: Range<u64>) -> bool {
        let words = self.0.iter().take(numbers.end.div_ceil(64) as usize);
        words.skip((numbers.start / 64) as usize).any(|word| *word != 0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.0.len() <= self.0.len() && self.0.iter().zip(&other.0).all(|(ours, theirs)| theirs & !ours == 0)
    }
}

impl FromIterator<u64> for Bits {
    fn from_iter<T: IntoIterator<Item = u64>>(numbers: T) -> Self {
        let mut bits = Self::default();
        numbers.into_iter().for_each(|number| bits.insert(number));
        bits
    }
}

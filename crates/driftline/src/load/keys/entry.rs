//! A row as the sorter holds it: bytes that sort by its key, and then by when it came.

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, Rows, SortField};
use driftline_core::Result;

use super::sorter::Sorter;

/// Each row of some columns as bytes that compare as the values do, with null the least.
pub(crate) struct Encoded(Option<Rows>);

impl Encoded {
    pub(crate) fn new(arrays: &[ArrayRef]) -> Result<Self> {
        if arrays.is_empty() {
            return Ok(Self(None));
        }
        let fields = arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect();
        Ok(Self(Some(RowConverter::new(fields)?.convert_columns(arrays)?)))
    }

    pub(crate) fn get(&self, row: usize) -> &[u8] {
        self.0.as_ref().map_or(&[], |rows| rows.row(row).data())
    }
}

/// Where a row is from, earliest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Stored, from a source file that is being restated.
    Retired,
    Stored,
    Staged,
}

/// A row of one of the files that are sorted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub file: usize,
    pub row: u64,
}

const ROW_BITS: u32 = 40;

pub(crate) struct Entry<'a> {
    pub key: &'a [u8],
    pub origin: Origin,
    /// What orders the rows of one origin, ahead of their place.
    pub arrival: &'a [u8],
    pub place: Place,
    /// Which of the merge's shapes has the columns that the row gives.
    pub shape: usize,
    pub value: &'a [u8],
}

impl<'a> Entry<'a> {
    /// No key or arrival is the head of another, and no two places are equal, so what follows the
    /// place has no say in the order.
    pub(crate) fn push_to(&self, sorter: &mut Sorter) -> Result<()> {
        let place = ((self.place.file as u64) << ROW_BITS | self.place.row).to_be_bytes();
        let tail = [self.shape, self.key.len(), self.value.len()].map(|number| (number as u32).to_be_bytes());
        sorter.push(&[self.key, &[self.origin as u8], self.arrival, &place, self.value, tail.as_flattened()])
    }

    pub(crate) fn parse(mut record: &'a [u8]) -> Self {
        let mut last = |length: usize| {
            let taken;
            (record, taken) = record.split_at(record.len() - length);
            taken
        };
        let number = |bytes: &[u8]| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
        let [value_length, key_length, shape] = [(); 3].map(|()| number(last(4)) as usize);
        let value = last(value_length);
        let place = number(last(8));
        Self {
            key: &record[..key_length],
            origin: [Origin::Retired, Origin::Stored, Origin::Staged][usize::from(record[key_length])],
            arrival: &record[key_length + 1..],
            place: Place { file: (place >> ROW_BITS) as usize, row: place % (1 << ROW_BITS) },
            shape,
            value,
        }
    }
}

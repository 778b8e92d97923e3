//! Text and binary values.
//!
//! A chunk starts with a dictionary, and gives it up when it is full or if it does not make the
//! first page smaller. From then on a page holds all its lengths and then all its bytes, which
//! come from Arrow in one copy and compress better than with the lengths between them.

use std::marker::PhantomData;
use std::mem;

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ByteArrayType, DataType};
use parquet::basic::Encoding;
use parquet::file::statistics::Statistics;

use super::string_bounds::StringBounds;
use super::string_dictionary::StringDictionary;
use super::{Values, memory_of, recycle, spans};
use crate::budget::Budget;
use crate::encoding::{delta, indices};
use crate::form::Form;

pub(super) struct Strings<A> {
    form: Form,
    budget: Budget,
    dictionary: StringDictionary,
    uses_dictionary: bool,
    /// How many entries the finished pages may refer to.
    entries_in_use: usize,
    /// The waiting values, while the dictionary is used.
    indices: Vec<u16>,
    /// The waiting values, once it is not.
    lengths: Vec<i32>,
    bytes: Vec<u8>,
    /// Of the values that do without the dictionary.
    bounds: StringBounds,
    arrow_type: PhantomData<fn(A)>,
}

impl<A> Strings<A> {
    pub(super) fn new(form: Form, budget: Budget) -> Self {
        Self {
            form,
            budget,
            dictionary: StringDictionary::new(budget.dictionary),
            uses_dictionary: true,
            entries_in_use: 0,
            indices: Vec::new(),
            lengths: Vec::new(),
            bytes: Vec::new(),
            bounds: StringBounds::default(),
            arrow_type: PhantomData,
        }
    }

    /// Takes the values of `data` between each of `offsets` and the next.
    fn append_run(&mut self, data: &[u8], mut offsets: &[i32]) {
        if self.uses_dictionary {
            let taken = self.append_indices(data, offsets);
            if taken == offsets.len() - 1 {
                return;
            }
            self.give_up_dictionary();
            offsets = &offsets[taken..];
        }
        self.lengths.extend(offsets.windows(2).map(|pair| pair[1] - pair[0]));
        self.bytes.extend_from_slice(&data[offsets[0] as usize..offsets[offsets.len() - 1] as usize]);
        spans(offsets).for_each(|span| self.bounds.include_span(data, span));
    }

    /// Counts the values that it took before the dictionary was full.
    fn append_indices(&mut self, data: &[u8], offsets: &[i32]) -> usize {
        let start = self.indices.len();
        let count = offsets.len() - 1;
        self.indices.resize(start + count, 0);
        let taken = self.dictionary.index_each(data, offsets, &mut self.indices[start..]);
        self.indices.truncate(start + taken);
        taken
    }

    fn give_up_dictionary(&mut self) {
        for index in mem::take(&mut self.indices) {
            let value = self.dictionary.entry(index);
            self.lengths.push(value.len() as i32);
            self.bytes.extend_from_slice(value);
        }
        self.dictionary.entries().for_each(|entry| self.bounds.include(entry));
        self.dictionary.freeze(self.entries_in_use);
        self.uses_dictionary = false;
    }

    /// Spells the page out as `PLAIN` would, with four bytes for each length.
    fn dictionary_pays(&self) -> bool {
        let with: usize = self.dictionary.entries().map(|entry| 4 + entry.len()).sum();
        let without: usize = self.indices.iter().map(|&index| 4 + self.dictionary.entry(index).len()).sum();
        with + size_of_val(self.indices.as_slice()) < without
    }
}

impl<A: ByteArrayType<Offset = i32>> Values for Strings<A> {
    fn append(&mut self, array: &dyn Array, nulls: Option<&NullBuffer>) {
        let array = array.as_bytes::<A>();
        let data = array.value_data();
        let offsets = array.value_offsets();
        match nulls {
            None => self.append_run(data, offsets),
            Some(nulls) => nulls.valid_slices().for_each(|(start, end)| self.append_run(data, &offsets[start..=end])),
        }
    }

    fn append_constant(&mut self, dictionary: &dyn Array) -> bool {
        let values = dictionary.as_any_dictionary().values().as_bytes::<A>();
        if !self.uses_dictionary || values.len() != 1 || values.is_null(0) || dictionary.null_count() > 0 {
            return false;
        }
        let index = self.dictionary.index_of(values.value(0).as_ref());
        index.map(|index| self.indices.resize(self.indices.len() + dictionary.len(), index)).is_some()
    }

    fn pending_bytes(&self) -> usize {
        // Indices count for more than their size, as they are spelled out if the dictionary fills.
        let bytes_per_index = (self.dictionary.longest() / 8).max(8);
        self.indices.len() * bytes_per_index + size_of_val(self.lengths.as_slice()) + self.bytes.len()
    }

    fn memory(&self) -> usize {
        let pending = memory_of(&self.indices) + memory_of(&self.lengths) + memory_of(&self.bytes);
        pending + self.dictionary.memory() + self.bounds.memory()
    }

    fn encode_page(&mut self, out: &mut Vec<u8>) -> Encoding {
        if self.uses_dictionary && self.entries_in_use == 0 && !self.dictionary_pays() {
            self.give_up_dictionary();
        }
        if self.uses_dictionary {
            self.entries_in_use = self.dictionary.len();
            indices::encode(&self.indices, self.entries_in_use, out);
            recycle(&mut self.indices, self.budget);
            return Encoding::RLE_DICTIONARY;
        }
        let encoding = if self.form.has_deltas() {
            delta::encode(&self.lengths, out);
            out.extend_from_slice(&self.bytes);
            Encoding::DELTA_LENGTH_BYTE_ARRAY
        } else {
            let mut rest = self.bytes.as_slice();
            let values = self.lengths.iter().filter_map(|&length| rest.split_off(..length as usize));
            values.for_each(|value| encode_plain(value, out));
            Encoding::PLAIN
        };
        recycle(&mut self.lengths, self.budget);
        recycle(&mut self.bytes, self.budget);
        encoding
    }

    fn encode_dictionary(&self, out: &mut Vec<u8>) -> usize {
        self.dictionary.entries().for_each(|entry| encode_plain(entry, out));
        self.dictionary.len()
    }

    fn end_chunk(&mut self, nulls: u64) -> Statistics {
        let Self { dictionary, mut bounds, .. } = mem::replace(self, Self::new(self.form, self.budget));
        dictionary.entries().for_each(|entry| bounds.include(entry));
        bounds.into_statistics(nulls, A::DATA_TYPE == DataType::Utf8)
    }
}

fn encode_plain(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

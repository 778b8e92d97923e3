//! Integers, floats, decimals, dates and times.
//!
//! The first page of a chunk is encoded both with a dictionary and without, and the smaller way is
//! kept. A dictionary then stays in use until it is full.

use std::marker::PhantomData;

use arrow::array::{Array, ArrowPrimitiveType, AsArray};
use arrow::buffer::NullBuffer;
use driftline_core::cpu::vectorized;
use parquet::basic::Encoding;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::number::{Bounds, Number};
use super::table::Table;
use super::{Values, memory_of, recycle};
use crate::budget::Budget;
use crate::encoding::indices;
use crate::form::Form;

/// The values of Arrow type `A`, which `convert` makes into the physical type `N`.
pub(super) fn numbers<A: ArrowPrimitiveType, N: Number>(
    column: &ColumnDescriptor,
    form: Form,
    budget: Budget,
    convert: impl Fn(A::Native) -> N + Send + 'static,
) -> Box<dyn Values> {
    let width = usize::try_from(column.type_length()).unwrap_or(N::WIDTH);
    let encoder = Encoder::new(width, form, budget);
    Box::new(Numbers { pending: Vec::new(), encoder, convert, arrow_type: PhantomData::<fn(A)> })
}

struct Numbers<A, N, F> {
    pending: Vec<N>,
    encoder: Encoder<N>,
    convert: F,
    arrow_type: PhantomData<fn(A)>,
}

impl<A: ArrowPrimitiveType, N: Number, F: Fn(A::Native) -> N + Send> Values for Numbers<A, N, F> {
    fn append(&mut self, array: &dyn Array, nulls: Option<&NullBuffer>) {
        let values: &[A::Native] = array.as_primitive::<A>().values();
        match nulls {
            None => self.pending.extend(values.iter().map(|&value| (self.convert)(value))),
            Some(nulls) => self.pending.extend(nulls.valid_indices().map(|row| (self.convert)(values[row]))),
        }
    }

    fn pending_bytes(&self) -> usize {
        size_of_val(self.pending.as_slice())
    }

    fn memory(&self) -> usize {
        memory_of(&self.pending) + self.encoder.dictionary.memory()
    }

    fn encode_page(&mut self, out: &mut Vec<u8>) -> Encoding {
        let encoding = self.encoder.encode_page(&self.pending, out);
        recycle(&mut self.pending, self.encoder.budget);
        encoding
    }

    fn encode_dictionary(&self, out: &mut Vec<u8>) -> usize {
        let entries = self.encoder.dictionary.keys();
        N::encode_plain(entries, self.encoder.width, out);
        entries.len()
    }

    fn end_chunk(&mut self, nulls: u64) -> Statistics {
        let Encoder { width, form, budget, bounds, has_nan, .. } = self.encoder;
        // SQL engines take NaN for the greatest float, and would skip it by bounds that leave it out.
        let bounds = widest(bounds, bounds_of(self.encoder.dictionary.keys())).filter(|_| !has_nan);
        self.encoder = Encoder::new(width, form, budget);
        self.pending = Vec::new();
        N::statistics(bounds, nulls, width)
    }
}

/// The pages of one column chunk.
struct Encoder<N> {
    width: usize,
    form: Form,
    budget: Budget,
    dictionary: Table<N>,
    uses_dictionary: bool,
    /// Of the pages that do without the dictionary.
    bounds: Bounds<N>,
    has_nan: bool,
}

impl<N: Number> Encoder<N> {
    fn new(width: usize, form: Form, budget: Budget) -> Self {
        Self { width, form, budget, dictionary: Table::default(), uses_dictionary: true, bounds: None, has_nan: false }
    }

    fn encode_page(&mut self, values: &[N], out: &mut Vec<u8>) -> Encoding {
        self.has_nan |= values.iter().fold(false, |found, value| found | value.partial_cmp(value).is_none());
        if self.uses_dictionary {
            let start = out.len();
            let earlier_entries = self.dictionary.keys().len();
            if let Some(indices) = self.look_up(values) {
                indices::encode(&indices, self.dictionary.keys().len(), out);
                if earlier_entries > 0 || self.dictionary_pays(values, out.len() - start) {
                    return Encoding::RLE_DICTIONARY;
                }
            }
            out.truncate(start);
            self.dictionary.freeze(earlier_entries);
            self.uses_dictionary = false;
        }
        self.encode_directly(values, out)
    }

    /// `None` if the dictionary has no room for them all.
    fn look_up(&mut self, values: &[N]) -> Option<Vec<u16>> {
        let dictionary = &mut self.dictionary;
        let most_bytes = self.budget.dictionary;
        let first = *values.first()?;
        let mut indices = vec![dictionary.find(first).or_else(|| dictionary.insert(first, most_bytes))?; values.len()];
        if values.chunks(64).all(|chunk| chunk.iter().fold(true, |same, value| same & value.is(first))) {
            return Some(indices);
        }
        let mut done = 0;
        loop {
            done += dictionary.find_each(&values[done..], |&value| Some(value), &mut indices[done..]);
            let Some(&new) = values.get(done) else { return Some(indices) };
            indices[done] = dictionary.insert(new, most_bytes)?;
            done += 1;
        }
    }

    fn dictionary_pays(&mut self, values: &[N], index_bytes: usize) -> bool {
        let mut direct = Vec::new();
        self.encode_directly(values, &mut direct);
        index_bytes + self.dictionary.keys().len() * self.width < direct.len()
    }

    fn encode_directly(&mut self, values: &[N], out: &mut Vec<u8>) -> Encoding {
        let bounds = bounds_of(values);
        self.bounds = widest(self.bounds, bounds);
        let start = out.len();
        // Padding makes a handful of deltas larger than the values themselves.
        if self.form.has_deltas()
            && bounds.is_some_and(|bounds| N::encode_delta(values, bounds, out))
            && out.len() - start < values.len() * self.width
        {
            return Encoding::DELTA_BINARY_PACKED;
        }
        out.truncate(start);
        N::encode_plain(values, self.width, out);
        Encoding::PLAIN
    }
}

fn bounds_of<N: Number>(values: &[N]) -> Bounds<N> {
    // NaN has no order, even with itself, and so never replaces a bound either.
    let first = *values.iter().find(|value| value.partial_cmp(value).is_some())?;
    Some(vectorized(
        #[inline(always)]
        || {
            let mut bounds = (first, first);
            for &value in values {
                bounds = widen(bounds, (value, value));
            }
            bounds
        },
    ))
}

fn widest<N: Number>(a: Bounds<N>, b: Bounds<N>) -> Bounds<N> {
    a.into_iter().chain(b).reduce(widen)
}

fn widen<N: Number>((min, max): (N, N), (low, high): (N, N)) -> (N, N) {
    (if low < min { low } else { min }, if high > max { high } else { max })
}

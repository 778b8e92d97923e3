//! Booleans, a bit each.

use arrow::array::{Array, AsArray, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use parquet::basic::Encoding;
use parquet::file::statistics::Statistics;

use super::Values;

pub(super) struct Booleans {
    pending: BooleanBufferBuilder,
    any_false: bool,
    any_true: bool,
}

impl Default for Booleans {
    fn default() -> Self {
        Self { pending: BooleanBufferBuilder::new(0), any_false: false, any_true: false }
    }
}

impl Values for Booleans {
    fn append(&mut self, array: &dyn Array, nulls: Option<&NullBuffer>) {
        let values = array.as_boolean().values();
        match nulls {
            None => self.pending.append_buffer(values),
            Some(nulls) => nulls.valid_indices().for_each(|row| self.pending.append(values.value(row))),
        }
    }

    fn pending_bytes(&self) -> usize {
        self.pending.len() / 8
    }

    fn memory(&self) -> usize {
        self.pending.capacity() / 8
    }

    fn encode_page(&mut self, out: &mut Vec<u8>) -> Encoding {
        let bits = self.pending.finish();
        let trues = bits.count_set_bits();
        self.any_true |= trues > 0;
        self.any_false |= trues < bits.len();
        out.extend_from_slice(bits.values());
        Encoding::PLAIN
    }

    fn end_chunk(&mut self, nulls: u64) -> Statistics {
        let Self { any_false, any_true, .. } = std::mem::take(self);
        let (min, max) = (any_false || any_true).then_some((!any_false, any_true)).unzip();
        Statistics::boolean(min, max, None, Some(nulls), false)
    }
}

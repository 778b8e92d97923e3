//! Definition levels, which for a flat column are one bit a row: whether it has a value.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;

use super::bits::{start_packed_run, start_repeated_run};

/// The nulls of one page.
#[derive(Default)]
pub(crate) struct Levels {
    rows: usize,
    nulls: usize,
    /// Made only once the page has both nulls and values.
    present: Option<BooleanBufferBuilder>,
}

impl Levels {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn nulls(&self) -> usize {
        self.nulls
    }

    pub(crate) fn has_values(&self) -> bool {
        self.nulls < self.rows
    }

    pub(crate) fn memory(&self) -> usize {
        self.present.as_ref().map_or(0, |present| present.capacity() / 8)
    }

    pub(crate) fn append(&mut self, rows: usize, nulls: Option<&NullBuffer>) {
        let earlier_rows = self.rows;
        let earlier_were_present = self.nulls == 0;
        self.rows += rows;
        self.nulls += nulls.map_or(0, NullBuffer::null_count);
        if self.nulls == 0 || self.nulls == self.rows {
            return;
        }
        let present = self.present.get_or_insert_with(|| {
            let mut present = BooleanBufferBuilder::new(earlier_rows + rows);
            present.append_n(earlier_rows, earlier_were_present);
            present
        });
        match nulls {
            Some(nulls) => present.append_buffer(nulls.inner()),
            None => present.append_n(rows, true),
        }
    }

    /// Writes the levels after their length, as a version 1 data page has them.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        match &self.present {
            Some(present) => encode_bitmap(present.as_slice(), out),
            None => {
                start_repeated_run(self.rows, out);
                out.push(self.has_values().into());
            }
        }
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
}

/// Arrow's bitmap is already a packed run. Only whole words of one bit become repeated runs.
fn encode_bitmap(bitmap: &[u8], out: &mut Vec<u8>) {
    // The last byte may hold padding, which a repeated run must not count.
    let words = bitmap[..bitmap.len().saturating_sub(1)].as_chunks::<8>().0;
    let mut encoded = 0;
    let mut position = 0;
    for run in words.chunk_by(|a, b| a == b) {
        let end = position + run.len() * 8;
        if run[0] == [0; 8] || run[0] == [0xFF; 8] {
            put_packed_run(&bitmap[encoded..position], out);
            start_repeated_run(run.len() * 64, out);
            out.push(run[0][0] & 1);
            encoded = end;
        }
        position = end;
    }
    put_packed_run(&bitmap[encoded..], out);
}

fn put_packed_run(bitmap: &[u8], out: &mut Vec<u8>) {
    if !bitmap.is_empty() {
        start_packed_run(bitmap.len() * 8, out);
        out.extend_from_slice(bitmap);
    }
}

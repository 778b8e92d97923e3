//! Snappy, for pages that are long enough to be compressed as two halves at once. The `snap` crate is the plain twin.
//!
//! A search for repeats is slow for two reasons: no processor can predict where the next one is, and each step waits for the
//! loads of the last. So a step here has no branch on whether it found one, and the halves take steps in turn.

use std::hint::{cold_path, select_unpredictable};

use driftline_core::cpu::{differing_bytes, vectorized};

use crate::encoding::bits::put_varint;

const TABLE_BITS: u32 = 14;
/// So many bytes are compared, and copied, at once.
const WINDOW: usize = 32;
const SHORTEST_COPY: usize = 4;
const LONGEST_COPY: usize = 2 * WINDOW;
/// A half ends in a literal of about this length, so that no step looks past its end.
const MARGIN: usize = LONGEST_COPY + WINDOW;

/// Kept from page to page, so that its buffers are made once.
#[derive(Debug, Default)]
pub struct Snappy {
    outputs: [Vec<u8>; 2],
}

impl Snappy {
    /// Gives Snappy's raw format. `input` must be shorter than 4 GiB.
    pub fn compress(&mut self, input: &[u8]) -> Vec<u8> {
        let middle = input.len() / 2;
        for output in &mut self.outputs {
            output.resize(output.len().max(middle + middle / 6 + 2 * MARGIN), 0);
        }
        let [first_output, second_output] = &mut self.outputs;
        let [first, second] = vectorized(
            #[inline(always)]
            move || {
                let [first_table, second_table] = &mut [[0; 1 << TABLE_BITS]; 2];
                let mut first = Half::new(&input[..middle], first_table, first_output);
                let mut second = Half::new(&input[middle..], second_table, second_output);
                while first.has_more() && second.has_more() {
                    first.step();
                    second.step();
                }
                [first.finish(), second.finish()]
            },
        );
        let mut length = Vec::new();
        put_varint(input.len() as u64, &mut length);
        [&length, first, second].concat()
    }
}

struct Half<'a, 'o> {
    input: &'a [u8],
    /// For each hash of four bytes, the low bits of the position where they last stood.
    table: &'a mut [u16; 1 << TABLE_BITS],
    output: &'o mut [u8],
    at: usize,
    /// Where the bytes start that wait to be written as they are.
    literal: usize,
    written: usize,
}

impl<'a, 'o> Half<'a, 'o> {
    fn new(input: &'a [u8], table: &'a mut [u16; 1 << TABLE_BITS], output: &'o mut [u8]) -> Self {
        Self { input, table, output, at: 1, literal: 0, written: 0 }
    }

    #[inline(always)]
    fn has_more(&self) -> bool {
        self.at + MARGIN <= self.input.len()
    }

    /// Notes the bytes at a position, and gives how far back their hash was last seen, less any multiple of 65,536.
    #[inline(always)]
    fn remember(&mut self, at: usize) -> usize {
        let word = window(self.input, at).first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        let slot = &mut self.table[(word.wrapping_mul(0x9E37_79B1) >> (32 - TABLE_BITS)) as usize];
        usize::from((at as u16).wrapping_sub(std::mem::replace(slot, at as u16)))
    }

    #[inline(always)]
    fn step(&mut self) {
        let at = self.at;
        let offset = self.remember(at);
        let length = common_length(self.input, at - offset, at);
        let waiting = at - self.literal;
        // An offset of 0 is no repeat, but has a whole window in common.
        if waiting > WINDOW || length == WINDOW {
            cold_path();
            return self.long_step(offset, length);
        }
        // Both elements are written in any case, and count only if there is a repeat.
        let written = self.written as u32 as usize;
        let room = &mut self.output[written..written + WINDOW + 5];
        room[0] = (waiting.wrapping_sub(1) << 2) as u8;
        room[1..=WINDOW].copy_from_slice(window(self.input, self.literal));
        let literal_bytes = waiting + usize::from(waiting > 0);
        let (copy, copy_bytes) = copy_element(offset, length);
        room[literal_bytes..literal_bytes + 4].copy_from_slice(&copy);

        let is_repeat = length >= SHORTEST_COPY;
        self.written += select_unpredictable(is_repeat, literal_bytes + copy_bytes, 0);
        self.at += select_unpredictable(is_repeat, length, 1);
        self.literal = select_unpredictable(is_repeat, self.at, self.literal);
        self.remember(self.at - 1);
    }

    /// In or after a long literal, or at a long repeat.
    #[inline(always)]
    fn long_step(&mut self, offset: usize, mut length: usize) {
        let at = self.at;
        if length < SHORTEST_COPY || offset == 0 {
            // Bytes that do not compress are passed over ever faster.
            self.at += 1 + (at - self.literal) / WINDOW;
            return;
        }
        if length == WINDOW {
            length += common_length(self.input, at + WINDOW - offset, at + WINDOW);
        }
        self.written += write_literal(&self.input[self.literal..at], &mut self.output[self.written..]);
        let (copy, copy_bytes) = copy_element(offset, length);
        self.output[self.written..self.written + 4].copy_from_slice(&copy);
        self.written += copy_bytes;
        self.at += length;
        self.literal = self.at;
        self.remember(self.at - 1);
    }

    #[inline(always)]
    fn finish(mut self) -> &'o [u8] {
        while self.has_more() {
            self.step();
        }
        let last = write_literal(&self.input[self.literal..], &mut self.output[self.written..]);
        &self.output[..self.written + last]
    }
}

/// How many bytes of the windows at two positions are the same before the first that differs.
#[inline(always)]
fn common_length(input: &[u8], one: usize, other: usize) -> usize {
    differing_bytes(window(input, one), window(input, other)).trailing_zeros() as usize
}

#[inline(always)]
fn window(input: &[u8], at: usize) -> &[u8; WINDOW] {
    // A position of 32 bits cannot overflow, which leaves one check.
    let at = at as u32 as usize;
    &input[at..at + WINDOW].as_chunks().0[0]
}

/// With how many of its bytes count. It is meaningless for a length that is too short.
#[inline(always)]
fn copy_element(offset: usize, length: usize) -> ([u8; 4], usize) {
    let is_near = (length < 12) & (offset < 2048);
    let near = 1 | length.wrapping_sub(4) << 2 | (offset >> 8) << 5 | (offset & 0xFF) << 8;
    let far = 2 | length.wrapping_sub(1) << 2 | offset << 8;
    ((select_unpredictable(is_near, near, far) as u32).to_le_bytes(), 3 - usize::from(is_near))
}

/// Counts the bytes that it wrote.
fn write_literal(literal: &[u8], room: &mut [u8]) -> usize {
    const LONGEST_IN_TAG: usize = 60;
    let Some(last) = literal.len().checked_sub(1) else { return 0 };
    let length_bytes = if last < LONGEST_IN_TAG { 0 } else { last.ilog2() as usize / 8 + 1 };
    room[0] = (if length_bytes == 0 { last } else { LONGEST_IN_TAG - 1 + length_bytes } << 2) as u8;
    room[1..=length_bytes].copy_from_slice(&last.to_le_bytes()[..length_bytes]);
    room[1 + length_bytes..][..literal.len()].copy_from_slice(literal);
    1 + length_bytes + literal.len()
}

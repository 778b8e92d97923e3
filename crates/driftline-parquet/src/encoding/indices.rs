//! `RLE_DICTIONARY`: positions in the dictionary, as repeated and packed runs.

use driftline_core::cpu::vectorized;

use super::bits::{pack, start_packed_run, start_repeated_run, width_of};

/// Repeats are sought a stride at a time, which takes a few vector instructions and no branch for
/// each value. Shorter ones are left to the compressor.
const STRIDE: usize = 32;

/// Encodes indices into a dictionary of `entries` values.
pub(crate) fn encode(indices: &[u16], entries: usize, out: &mut Vec<u8>) {
    // A width of 0 is legal for a single entry, but not every reader takes it.
    let width = width_of(entries.saturating_sub(1) as u64).max(1);
    out.push(width as u8);

    let mut encoded = 0;
    let mut position = 0;
    while let Some(&index) = indices.get(position) {
        let same = |stride: &&[u16]| stride.iter().fold(0, |differing, &other| differing | (other ^ index)) == 0;
        let repeats: usize = indices[position..].chunks(STRIDE).take_while(same).map(<[u16]>::len).sum();
        if repeats == 0 {
            position += STRIDE;
            continue;
        }
        put_packed_run(&indices[encoded..position], width, out);
        start_repeated_run(repeats, out);
        out.extend_from_slice(&index.to_le_bytes()[..width.div_ceil(8) as usize]);
        position += repeats;
        encoded = position;
    }
    put_packed_run(&indices[encoded..], width, out);
}

fn put_packed_run(indices: &[u16], width: u32, out: &mut Vec<u8>) {
    if indices.is_empty() {
        return;
    }
    start_packed_run(indices.len(), out);
    let pack = |indices: &[u16], out: &mut Vec<u8>| {
        vectorized(
            #[inline(always)]
            || pack(indices, width, out),
        )
    };
    let (whole, rest) = indices.split_at(indices.len() / 8 * 8);
    pack(whole, out);
    if !rest.is_empty() {
        let mut padded = [0; 8];
        padded[..rest.len()].copy_from_slice(rest);
        pack(&padded, out);
    }
}

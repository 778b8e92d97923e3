//! What the encodings are made of: varints, packed bits and the headers of runs.

pub(crate) fn put_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn put_zigzag(value: i64, out: &mut Vec<u8>) {
    put_varint(((value << 1) ^ (value >> 63)).cast_unsigned(), out);
}

/// Announces one value that stands for `count`.
pub(super) fn start_repeated_run(count: usize, out: &mut Vec<u8>) {
    put_varint((count as u64) << 1, out);
}

/// Announces `count` packed values, padded to a multiple of eight.
pub(super) fn start_packed_run(count: usize, out: &mut Vec<u8>) {
    put_varint((count.div_ceil(8) as u64) << 1 | 1, out);
}

/// The bits that `value` needs.
pub(super) fn width_of(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Packs a multiple of eight values, each less than `1 << width`, lowest bit first.
#[inline(always)]
pub(super) fn pack<T: Copy + Into<u64>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    match width {
        0 => {}
        1..=8 => pack_in_groups::<T, 8>(values, width, out),
        9..=16 => pack_in_groups::<T, 4>(values, width, out),
        17..=32 => pack_in_groups::<T, 2>(values, width, out),
        _ => pack_in_groups::<T, 1>(values, width, out),
    }
}

/// Joins as many values as fit a word before it asks whether the output word is full.
#[inline(always)]
fn pack_in_groups<T: Copy + Into<u64>, const GROUP: usize>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let group_bits = GROUP as u32 * width;
    let mut word = 0u64;
    let mut filled = 0;
    for group in values.as_chunks::<GROUP>().0 {
        let joined = group.iter().rev().fold(0u64, |joined, &value| joined.wrapping_shl(width) | value.into());
        word |= joined << filled;
        filled += group_bits;
        if filled >= u64::BITS {
            out.extend_from_slice(&word.to_le_bytes());
            filled -= u64::BITS;
            word = joined.unbounded_shr(group_bits - filled);
        }
    }
    if filled > 0 {
        out.extend_from_slice(&word.to_le_bytes()[..filled as usize / 8]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_packs_as_it_would_bit_by_bit() {
        for width in 1..=64 {
            let values: Vec<u64> = (1..=72u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - width)).collect();
            let bits: Vec<u8> = values.iter().flat_map(|v| (0..width).map(move |bit| (v >> bit) as u8 & 1)).collect();
            let expected: Vec<u8> =
                bits.chunks(8).map(|byte| byte.iter().rfold(0, |all, bit| all << 1 | bit)).collect();
            let mut packed = Vec::new();
            pack(&values, width, &mut packed);
            assert_eq!(packed, expected, "width {width}");
        }
    }
}

//! The few steps of the vector tokenizer for which a processor may have instructions of its own.

pub(super) trait Bits: Copy {
    /// A bit for each byte that is `wanted`.
    fn find(self, bytes: &[u8; 64], wanted: u8) -> u64;

    /// Each bit becomes the XOR of itself and all below it.
    #[inline(always)]
    fn running_xor(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ (bits << shift))
    }

    /// Writes `base` plus the position of each bit. It may write anything in the rest of `room`.
    #[inline(always)]
    fn write_positions(self, room: &mut [u32; 64], bits: u64, base: u32, is_dense: bool) {
        if is_dense { write_by::<16>(room, bits, base) } else { write_by::<8>(room, bits, base) }
    }
}

/// Writes `AT_ONCE` positions at a time, whether or not there are so many.
#[inline(always)]
fn write_by<const AT_ONCE: usize>(room: &mut [u32; 64], mut bits: u64, base: u32) {
    for slots in room.as_chunks_mut::<AT_ONCE>().0 {
        for slot in slots {
            *slot = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}

/// Eight bytes at a time, in an integer.
#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Bits for Portable {
    #[inline(always)]
    fn find(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        const LOW_BITS: u64 = 0x7F7F_7F7F_7F7F_7F7F;
        bytes.as_chunks::<8>().0.iter().enumerate().fold(0, |found, (index, word)| {
            let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([wanted; 8]);
            let equal = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            // The product gathers the high bit of each byte in the top byte.
            found | ((equal >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * index)
        })
    }
}

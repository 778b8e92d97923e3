//! The vector tokenizer, compiled for AVX2 and for AVX-512, and chosen at run time.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use driftline_core::cpu::{has_avx2, has_avx512};

use super::bits::Bits;
use super::{Block, Tokenizer, vector};
use crate::Scanner;

/// As [`vector::take_regular`]. Returns false, having done nothing, on a processor without AVX2.
pub(super) fn take_regular(tokenizer: &mut Tokenizer, block: &mut Block, until: usize) -> bool {
    if tokenizer.scanner == Scanner::Best && has_avx512() {
        // SAFETY: the processor has every feature that the function enables.
        unsafe { take_with_avx512(tokenizer, block, until) };
    } else if has_avx2() {
        // SAFETY: likewise.
        unsafe { take_with_avx2(tokenizer, block, until) };
    }
    has_avx2()
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,pclmulqdq")]
fn take_with_avx2(tokenizer: &mut Tokenizer, block: &mut Block, until: usize) {
    vector::take_regular(tokenizer, block, until, Avx2);
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,pclmulqdq,avx512f,avx512bw,avx512vbmi2")]
fn take_with_avx512(tokenizer: &mut Tokenizer, block: &mut Block, until: usize) {
    vector::take_regular(tokenizer, block, until, Avx512);
}

/// For each byte, the positions of its bits that are set.
static BIT_POSITIONS: [__m256i; 256] = {
    let mut table = [[0_u32; 8]; 256];
    let mut byte = 0;
    while byte < table.len() {
        let mut bits = byte;
        let mut found = 0;
        while bits != 0 {
            table[byte][found] = bits.trailing_zeros();
            bits &= bits - 1;
            found += 1;
        }
        byte += 1;
    }
    // SAFETY: any eight integers are a vector.
    unsafe { transmute::<[[u32; 8]; 256], [__m256i; 256]>(table) }
};

/// Made only where [`has_avx2`] holds.
#[derive(Clone, Copy)]
struct Avx2;

impl Bits for Avx2 {
    #[inline(always)]
    fn find(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        // SAFETY: `self` vouches for the instructions, and any 64 bytes are two vectors.
        unsafe {
            let [low, high] = transmute::<[u8; 64], [__m256i; 2]>(*bytes);
            let wanted = _mm256_set1_epi8(wanted as i8);
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted)).cast_unsigned();
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted)).cast_unsigned();
            u64::from(low) | u64::from(high) << 32
        }
    }

    /// It is a product with all ones that has no carries.
    #[inline(always)]
    fn running_xor(self, bits: u64) -> u64 {
        // SAFETY: `self` vouches for the instructions.
        unsafe {
            _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1))) as u64
        }
    }

    /// Looks up eight bits at a time, since taking off one bit after another makes each wait for the last.
    #[inline(always)]
    fn write_positions(self, room: &mut [u32; 64], bits: u64, base: u32, _: bool) {
        let mut written = 0;
        // SAFETY: `self` vouches for the instructions. At most 56 bits come before a byte, so its eight slots fit.
        unsafe {
            let mut start = _mm256_set1_epi32(base.cast_signed());
            for byte in bits.to_le_bytes() {
                let positions = _mm256_add_epi32(BIT_POSITIONS[usize::from(byte)], start);
                _mm256_storeu_si256(room.as_mut_ptr().add(written).cast(), positions);
                written += byte.count_ones() as usize;
                start = _mm256_add_epi32(start, _mm256_set1_epi32(8));
            }
        }
    }
}

/// Made only where [`has_avx512`] holds, and so [`has_avx2`] too.
#[derive(Clone, Copy)]
struct Avx512;

impl Bits for Avx512 {
    #[inline(always)]
    fn find(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        // SAFETY: `self` vouches for the instructions, and any 64 bytes are a vector.
        unsafe { _mm512_cmpeq_epi8_mask(transmute::<[u8; 64], __m512i>(*bytes), _mm512_set1_epi8(wanted as i8)) }
    }

    #[inline(always)]
    fn running_xor(self, bits: u64) -> u64 {
        Avx2.running_xor(bits)
    }

    #[inline(always)]
    fn write_positions(self, room: &mut [u32; 64], bits: u64, base: u32, _: bool) {
        let every_position: [u8; 64] = std::array::from_fn(|at| at as u8);
        // SAFETY: `self` vouches for the instructions, and each `transmute` is between plain integers of 64 bytes.
        unsafe {
            let mut packed = _mm512_maskz_compress_epi8(bits, transmute::<[u8; 64], __m512i>(every_position));
            for (slots, written) in room.as_chunks_mut::<16>().0.iter_mut().zip([16, 32, 48, 64]) {
                let positions = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed));
                *slots = transmute::<__m512i, [u32; 16]>(_mm512_add_epi32(positions, _mm512_set1_epi32(base as i32)));
                if bits.count_ones() <= written {
                    break;
                }
                packed = _mm512_alignr_epi32::<4>(packed, packed);
            }
        }
    }
}

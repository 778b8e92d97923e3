//! One portable binary that still uses the vector instructions of the processor it runs on.
#![allow(unsafe_code)]

/// Whether [`vectorized`] has a second copy of its work to run.
#[inline]
pub fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
        && is_x86_feature_detected!("pclmulqdq");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// With VBMI2, which the first processors with AVX-512 lack. Those slow their clock to run it.
#[inline]
pub fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    static IS_ALLOWED: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("DRIFTLINE_NO_AVX512").is_none());
    #[cfg(target_arch = "x86_64")]
    return *IS_ALLOWED
        && has_avx2()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// A bit for each place at which two stretches differ.
#[inline(always)]
pub fn differing_bytes(one: &[u8; 32], other: &[u8; 32]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has SSE2, and any 32 bytes are two vectors.
    return unsafe {
        use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_movemask_epi8};
        let [one, other] = [*one, *other].map(|bytes| std::mem::transmute::<[u8; 32], [__m128i; 2]>(bytes));
        let same = |half: usize| _mm_movemask_epi8(_mm_cmpeq_epi8(one[half], other[half])).cast_unsigned();
        !(same(0) | same(1) << 16)
    };
    #[cfg(not(target_arch = "x86_64"))]
    (0..32).fold(0, |bits, at| bits | u32::from(one[at] != other[at]) << at)
}

/// Runs a copy of `work` that was compiled for AVX2 or AVX-512, where the processor has it. Only what is inlined is
/// compiled so: mark the closure and its inner loops `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx512() {
        // SAFETY: the processor has every feature that the function enables.
        return unsafe { with_avx512(work) };
    } else if has_avx2() {
        // SAFETY: likewise.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2")]
fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}

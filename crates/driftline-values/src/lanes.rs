//! Numbers and dates, many at a time. The bytes are gathered first, so that the arithmetic is a loop with neither
//! branch nor table, which the compiler spreads over vector lanes.

use std::ops::Range;

use crate::cells::Span;
use crate::quick::{ONES, POWERS_OF_TEN, non_digits};

/// How many values a kernel takes at most.
pub(crate) const STRETCH: usize = 64;
/// Stands for a value that a kernel declines.
pub(crate) const ODD: i64 = i64::MIN;
/// The mark and a digit before it must lie in a number's last eight bytes.
const MOST_PLACES: u32 = 6;

/// The bytes at `at` with each digit turned into its value, or no digits at all if the text ends among them.
#[inline(always)]
fn word_at(text: &[u8], at: u32) -> u64 {
    let Range { start, end } = at as usize..at as usize + 8;
    let bytes = text.get(start..end).and_then(<[u8]>::first_chunk);
    bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes)) ^ (u64::from(b'0') * ONES)
}

/// As `quick::fold_digits`, with products that AVX2 has an instruction for.
#[inline(always)]
fn fold_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10).wrapping_add(word >> 8)) & 0x00FF_00FF_00FF_00FF;
    let high = (pairs & 0xFFFF_FFFF) * (100 << 16 | 1);
    let low = (pairs >> 32) * (100 << 16 | 1);
    (high >> 16 & 0xFFFF) * 10_000 + (low >> 16 & 0xFFFF)
}

/// Numbers of up to 16 bytes, with at most a minus sign and no leading zero, that all have one count of places.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NumberShape {
    /// The bytes of the mark and the places.
    tail: i64,
    /// In a number's last eight bytes: the mark, its byte, and the bytes before it.
    mark: u64,
    mark_byte: u64,
    whole_bytes: u64,
    /// What a digit before the last eight bytes is worth.
    head_unit: u32,
}

impl NumberShape {
    pub(crate) fn new(places: u32, mark: u8) -> Option<Self> {
        if places == 0 {
            return Some(Self { tail: 0, mark: 0, mark_byte: 0, whole_bytes: 0, head_unit: POWERS_OF_TEN[8] as u32 });
        }
        let below = 8 * (MOST_PLACES.checked_sub(places)? + 1);
        Some(Self {
            tail: i64::from(places) + 1,
            mark: u64::from(mark ^ b'0') << below,
            mark_byte: 0xFF << below,
            whole_bytes: (1 << below) - 1,
            head_unit: POWERS_OF_TEN[7] as u32,
        })
    }

    /// Gives each number's digits, as if it had no mark. Without `LONG`, no span may be longer than eight bytes.
    #[inline(always)]
    pub(crate) fn parse<const LONG: bool>(self, text: &[u8], spans: &[Span], values: &mut [i64]) {
        let mut fronts = [0; STRETCH];
        let mut backs = [0; STRETCH];
        for ((span, front), back) in spans.iter().zip(&mut fronts).zip(&mut backs) {
            *front = word_at(text, span.start);
            if LONG {
                *back = word_at(text, span.end.wrapping_sub(8));
            }
        }
        for (((value, span), front), back) in values.iter_mut().zip(spans).zip(&fronts).zip(&backs) {
            *value = self.lane::<LONG>(*front, *back, i64::from(span.end) - i64::from(span.start));
        }
    }

    #[inline(always)]
    fn lane<const LONG: bool>(self, front: u64, back: u64, length: i64) -> i64 {
        let negative = front & 0xFF == u64::from(b'-' ^ b'0');
        let (front, first_digit) = if negative { (front & !0xFF, front & 0xFF00) } else { (front, front & 0xFF) };
        let whole_digits = length - i64::from(negative) - self.tail;
        // Moving bytes to the high end drops what follows them. Past eight, only those before the last eight are left.
        let moved = front << (length.wrapping_mul(-8) & 63);
        let (head, last) = if LONG && length > 8 { (moved, back ^ self.mark) } else { (0, moved ^ self.mark) };
        let joined = (last & !self.whole_bytes) | (last & self.whole_bytes) << 8;
        let digits = (fold_digits(head) & 0xFFFF_FFFF) * u64::from(self.head_unit) + fold_digits(joined);
        let is_odd = (non_digits(head) | non_digits(last) | (last & self.mark_byte) != 0)
            | (LONG && length > 16)
            | (whole_digits < 1)
            | ((first_digit == 0) & (whole_digits > 1))
            | (negative & (digits == 0));
        let signed = if negative { digits.cast_signed().wrapping_neg() } else { digits.cast_signed() };
        if is_odd { ODD } else { signed }
    }
}

/// `YYYY-MM-DD`, as days since 1970.
#[inline(always)]
pub(crate) fn dates(text: &[u8], spans: &[Span], values: &mut [i64]) {
    let mut years = [0; STRETCH];
    let mut months = [0; STRETCH];
    let mut days = [0; STRETCH];
    for (((span, year), month), day) in spans.iter().zip(&mut years).zip(&mut months).zip(&mut days) {
        if let Some(&[a, b, c, d, e, f, g, h, i, j]) = text.get(span.start as usize..span.end as usize) {
            *year = u32::from_le_bytes([a, b, c, d]);
            *month = u32::from_le_bytes([e, f, g, h]);
            *day = u32::from(u16::from_le_bytes([i, j]));
        }
    }
    let mut found = [0; STRETCH];
    for (((found, year), month), day) in found.iter_mut().zip(&years).zip(&months).zip(&days) {
        *found = date_lane(*year, *month, *day);
    }
    for (value, found) in values.iter_mut().zip(found) {
        *value = if found == i32::MIN { ODD } else { found.into() };
    }
}

/// Takes the bytes `YYYY`, `-MM-` and `DD`.
#[inline(always)]
fn date_lane(year: u32, month: u32, day: u32) -> i32 {
    let year = year ^ u32::from_le_bytes(*b"0000");
    let month = month ^ u32::from_le_bytes(*b"-00-");
    let month_and_day = (month >> 8 & 0xFFFF) | (day ^ 0x3030) << 16;
    let past_nine = |word: u32| (word.wrapping_add(0x7676_7676) | word) & 0x8080_8080;
    let is_misspelled = past_nine(year) | past_nine(month_and_day) | (month & 0xFF00_00FF) != 0;
    let pairs = |word: u32| {
        let both = word.wrapping_mul(10).wrapping_add(word >> 8);
        ((both & 0xFF).cast_signed(), (both >> 16 & 0xFF).cast_signed())
    };
    let (century, year_of_century) = pairs(year);
    let (month, day) = pairs(month_and_day);
    let is_leap = (if year_of_century == 0 { century } else { year_of_century }) & 3 == 0;
    let month_length = if month == 2 { 28 + i32::from(is_leap) } else { 30 + ((month + (month >> 3)) & 1) };
    let is_real = (year != 0) & (1..=12).contains(&month) & (day >= 1) & (day <= month_length);
    // Years that start in March have their leap day last.
    let is_early = i32::from(month < 3);
    let years = century * 100 + year_of_century - is_early;
    let months = month + 12 * is_early;
    let centuries = century - (is_early & i32::from(year_of_century == 0));
    let days = years * 365 + (years >> 2) - centuries + (centuries >> 2) + ((979 * months - 2919) >> 5) + day;
    if is_real & !is_misspelled { days - 719_469 } else { i32::MIN }
}

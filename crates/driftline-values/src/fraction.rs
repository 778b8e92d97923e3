//! Floats as programs print them, with up to 17 digits. Integer arithmetic finds the nearest float, and proves that it
//! gives the same digits back, which the plain parser finds out by printing it.

use driftline_core::evidence::Numbers;

use crate::cells::Span;
use crate::quick::{POWERS_OF_TEN, fold_digits, load, non_digits};

/// The greatest power of five that an `i64` holds.
const MOST_PLACES: usize = 27;
const MOST_DIGITS: usize = 17;

/// For each count of places, five to that power, and the float nearest to ten to that power.
const POWERS: [(u64, f64); MOST_PLACES + 1] = {
    let mut powers = [(1, 1.0); MOST_PLACES + 1];
    let mut places = 1;
    while places <= MOST_PLACES {
        let five = powers[places - 1].0 * 5;
        powers[places] = (five, five as f64 * (1_u64 << places) as f64);
        places += 1;
    }
    powers
};

/// A number that is not whole, that is a number only with a decimal point, and that its float does not round.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fraction {
    pub value: f64,
    /// What it adds to a column's evidence, at most.
    pub evidence: Numbers,
}

#[inline(always)]
pub(crate) fn fraction(text: &[u8], span: Span) -> Option<Fraction> {
    let negative = *span.of(text).first()? == b'-';
    let start = span.start as usize + usize::from(negative);
    let (end, power) = without_exponent(&text[..span.end as usize]);
    let exponent = end < span.end as usize;

    let head = load(text, start)?;
    let whole_length = (non_digits(head).trailing_zeros() / 8) as usize;
    let written_places = end.checked_sub(start + whole_length + 1).filter(|places| (1..=24).contains(places))?;
    let has_leading_zero = (head as u8 == 0) & (whole_length > 1);
    // With three places, the mark could be one for thousands.
    let is_in_doubt = (written_places == 3) & !exponent;
    if (whole_length == 0) | (text[start + whole_length] != b'.') | has_leading_zero | is_in_doubt {
        return None;
    }
    let whole = fold_digits(head << (64 - 8 * whole_length));
    let whole_length = if whole == 0 { 0 } else { whole_length };
    if (whole > 0) & (whole_length + written_places > MOST_DIGITS) {
        return None;
    }
    let digits = whole * POWERS_OF_TEN[written_places.min(MOST_DIGITS)] + last_digits(text, end, written_places)?;
    let places = written_places.checked_add_signed(-power).filter(|places| (1..=MOST_PLACES).contains(places))?;
    let (magnitude, is_shortest) = nearest(digits, places)?;
    let evidence = Numbers {
        whole_digits: whole_length.saturating_add_signed(power) as u8,
        places: places as u8,
        needed_places: places as u8,
        negative,
        exponent,
        inexact_float: !is_shortest,
        ..Numbers::default()
    };
    Some(Fraction { value: f64::from_bits(magnitude.to_bits() | u64::from(negative) << 63), evidence })
}

/// Where the digits end, and the power of ten after them.
#[inline(always)]
fn without_exponent(text: &[u8]) -> (usize, isize) {
    let (length, sign, power) = match *text {
        [.., b'e' | b'E', sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            (4, sign, (tens - b'0') * 10 + (ones - b'0'))
        }
        [.., b'e' | b'E', sign @ (b'+' | b'-'), ones @ b'0'..=b'9'] => (3, sign, ones - b'0'),
        _ => (0, b'+', 0),
    };
    (text.len() - length, if sign == b'-' { -isize::from(power) } else { isize::from(power) })
}

/// The value of the `count` digits before `end`, if all but the last 17 are zeros.
#[inline(always)]
fn last_digits(text: &[u8], end: usize, count: usize) -> Option<u64> {
    let word = |back: usize| {
        let kept = !u64::MAX.unbounded_shr(8 * count.saturating_sub(back - 8) as u32);
        Some(load(text, end.checked_sub(back)?)? & kept)
    };
    let high = word(24)?;
    let middle = word(16)?;
    let low = word(8)?;
    (non_digits(high) | non_digits(middle) | non_digits(low) | high << 8 == 0)
        .then(|| ((high >> 56) * POWERS_OF_TEN[8] + fold_digits(middle)) * POWERS_OF_TEN[8] + fold_digits(low))
}

/// The float nearest to `digits / 10^places`, if it gives these digits when it is written out to as many places, and
/// whether it is sure that no fewer would do.
#[inline(always)]
fn nearest(digits: u64, places: usize) -> Option<(f64, bool)> {
    const MANTISSA: u64 = (1 << 52) - 1;
    let (five, ten) = POWERS[places];
    let last_digit = digits % 10;
    // Rounded up to three times, so it may be the neighbour of the nearest.
    let guess = (digits.cast_signed() as f64 / ten).to_bits();
    let shift = (1075 - places as u64).checked_sub(guess >> 52).filter(|shift| (1..120).contains(shift))?;
    // Floats are not evenly spaced around a power of two.
    if (last_digit == 0) | !(2..MANTISSA - 1).contains(&(guess & MANTISSA)) {
        return None;
    }
    // Scaled so that all are whole: half the step from one float to the next, and half of one in the last place.
    let half_step = i128::from(five);
    let half_place = 1_i128 << shift;
    let error = 2 * ((i128::from(digits) << shift) - i128::from(guess & MANTISSA | 1 << 52) * half_step);
    let steps = i64::from(error > half_step) - i64::from(error < -half_step);
    let error = error - 2 * i128::from(steps) * half_step;
    let is_short = digits < POWERS_OF_TEN[f64::DIGITS as usize];
    if (error.abs() >= half_step) | (!is_short & (error.abs() >= half_place)) {
        return None;
    }
    let to_shorter = |places_away: u64| i128::from(2 * places_away) << shift;
    let is_shortest = (to_shorter(last_digit) - error > half_step) & (to_shorter(10 - last_digit) + error > half_step);
    Some((f64::from_bits(guess.wrapping_add_signed(steps)), is_short | is_shortest))
}

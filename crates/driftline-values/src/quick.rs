//! Word-at-a-time kernels for the commonest spellings. Each declines what it is not sure of.

use crate::calendar::{ACCENTED, MONTHS, Names, WEEKDAYS};
use crate::cells::Span;
use crate::moment::{MICROS_PER_DAY, MICROS_PER_SECOND, micros_of_day};

pub(crate) const ONES: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = 0x80 * ONES;

pub(crate) const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [1; 20];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// A number of up to 18 digits with at most a minus sign and one mark, and no leading zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bare {
    pub negative: bool,
    /// All the digits, as if there were no mark.
    pub digits: u64,
    /// Digits before the mark. A lone zero is none.
    pub whole_digits: u32,
    pub places: u32,
    /// `.` or `,`; 0 if `places` is.
    pub mark: u8,
}

/// Eight bytes with each digit turned into its value. It may read past a cell, but not past the text.
#[inline(always)]
pub(crate) fn load(text: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ (u64::from(b'0') * ONES))
}

/// The high bit of each byte that is not 0 to 9.
#[inline(always)]
pub(crate) fn non_digits(word: u64) -> u64 {
    (((word & !HIGH_BITS) + 0x76 * ONES) | word) & HIGH_BITS
}

/// The value of eight digits, the first of them in the lowest byte.
#[inline(always)]
pub(crate) fn fold_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
pub(crate) fn number(text: &[u8], span: Span) -> Option<Bare> {
    short_number(text, span).or_else(|| long_number(span.of(text)))
}

/// Up to 16 bytes, with any mark among the last eight.
#[inline(always)]
fn short_number(text: &[u8], span: Span) -> Option<Bare> {
    let negative = *text.get(span.start as usize)? == b'-';
    let start = span.start as usize + usize::from(negative);
    let length = (span.end as usize).checked_sub(start).filter(|length| (1..=16).contains(length))?;
    let loaded = load(text, start)?;
    // Moving a value to the high bytes drops what follows it, and pads it with zeros.
    let (head, last_eight) = match length {
        ..=8 => (0, loaded << (64 - 8 * length)),
        _ => (loaded << (128 - 8 * length), load(text, start + length - 8)?),
    };
    let odd = non_digits(last_eight);
    let mut bare = Bare { negative, digits: 0, whole_digits: length as u32, places: 0, mark: 0 };
    let mut tail = last_eight;
    if odd != 0 {
        let below = odd.trailing_zeros() - 7;
        bare.mark = (tail >> below) as u8 ^ b'0';
        bare.places = 7 - below / 8;
        if odd & (odd - 1) != 0 || bare.places == 0 || !matches!(bare.mark, b'.' | b',') {
            return None;
        }
        bare.whole_digits -= bare.places + 1;
        tail = (tail & (u64::MAX << (below + 8))) | ((tail & ((1 << below) - 1)) << 8);
    }
    bare.digits = fold_digits(tail);
    if head != 0 {
        if non_digits(head) != 0 {
            return None;
        }
        bare.digits += fold_digits(head) * POWERS_OF_TEN[8 - usize::from(odd != 0)];
    }
    bare.checked(loaded as u8 == 0)
}

/// Up to 18 bytes, one at a time.
pub(crate) fn long_number(value: &[u8]) -> Option<Bare> {
    let (negative, body) = value.strip_prefix(b"-").map_or((false, value), |body| (true, body));
    if body.len() > 18 {
        return None;
    }
    let mut bare = Bare { negative, digits: 0, whole_digits: body.len() as u32, places: 0, mark: 0 };
    for (index, byte) in body.iter().enumerate() {
        match byte {
            b'0'..=b'9' => bare.digits = bare.digits * 10 + u64::from(byte - b'0'),
            b'.' | b',' if bare.mark == 0 && index + 1 < body.len() => {
                bare.mark = *byte;
                bare.whole_digits = index as u32;
                bare.places = (body.len() - index - 1) as u32;
            }
            _ => return None,
        }
    }
    bare.checked(*body.first()? == b'0')
}

impl Bare {
    #[inline(always)]
    fn checked(mut self, starts_with_zero: bool) -> Option<Self> {
        let declined = (self.whole_digits == 0) | (starts_with_zero & (self.whole_digits > 1));
        self.whole_digits -= u32::from(starts_with_zero & !declined);
        (!declined).then_some(self)
    }

    #[inline(always)]
    pub(crate) fn signed(self) -> i64 {
        if self.negative { -self.digits.cast_signed() } else { self.digits.cast_signed() }
    }
}

/// `YYYY-MM-DD`, as days since 1970.
#[inline(always)]
pub(crate) fn date(text: &[u8], span: Span) -> Option<i32> {
    if span.len() == 10 { leading_date(text, span.start as usize) } else { None }
}

#[inline(always)]
fn leading_date(text: &[u8], start: usize) -> Option<i32> {
    const DASH: u64 = (b'-' ^ b'0') as u64;
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let front = load(text, start)?;
    let back = load(text, start + 2)?;
    let digits = (front & 0xFFFF_FFFF) | ((front >> 8) & (0xFFFF << 32)) | (back & (0xFFFF << 48));
    if front & (0xFF << 56 | 0xFF << 32) != (DASH << 56 | DASH << 32) || non_digits(digits) != 0 {
        return None;
    }
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8;
    let pair = |index: u32| u32::from((pairs >> (16 * index)) as u8);
    let century = pair(0);
    let year_of_century = pair(1);
    let month = pair(2) as usize;
    let day = pair(3);
    let past_years = (century * 100 + year_of_century).checked_sub(1)?;
    let leap = (if year_of_century == 0 { century } else { year_of_century }) % 4 == 0;
    let before = *DAYS_BEFORE.get(month.wrapping_sub(1))?;
    let through = *DAYS_BEFORE.get(month)?;
    if day.wrapping_sub(1) >= through - before + u32::from(leap & (month == 2)) {
        return None;
    }
    let leap_days = past_years / 4 - past_years / 100 + past_years / 400 + u32::from(leap & (month > 2));
    Some((past_years * 365 + leap_days + before + day).cast_signed() - 719_163)
}

/// A [`timestamp`] that ends in `Z` or an offset such as `+02:00`, as microseconds since 1970 in UTC.
#[inline(always)]
pub(crate) fn zoned_timestamp(text: &[u8], span: Span) -> Option<i64> {
    let (suffix, minutes_east) = match *span.of(text) {
        [.., b'Z'] => (1, 0),
        [.., sign @ (b'+' | b'-'), a @ b'0'..=b'1', b @ b'0'..=b'9', b':', c @ b'0'..=b'5', d @ b'0'..=b'9'] => {
            let pair = |tens: u8, ones: u8| i64::from((tens - b'0') * 10 + (ones - b'0'));
            let minutes = Some(pair(a, b)).filter(|hours| *hours <= 18)? * 60 + pair(c, d);
            (6, if sign == b'+' { minutes } else { -minutes })
        }
        _ => return None,
    };
    Some(timestamp(text, Span { end: span.end - suffix, ..span })? - minutes_east * 60 * MICROS_PER_SECOND)
}

/// `true` or `false`, in any case.
#[inline(always)]
pub(crate) fn boolean(text: &[u8], span: Span) -> Option<bool> {
    const LOWER_CASE: u64 = 0x20 * ONES;
    let word = u64::from_le_bytes(*text.get(span.start as usize..)?.first_chunk()?) | LOWER_CASE;
    let is_true = (span.len() == 4) & (word << 32 == u64::from_le_bytes(*b"\0\0\0\0true"));
    let is_false = (span.len() == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"));
    (is_true | is_false).then_some(is_true)
}

/// `YYYY-MM-DD HH:MM:SS`, with a space or a `T` and up to six places, as microseconds since 1970.
#[inline(always)]
pub(crate) fn timestamp(text: &[u8], span: Span) -> Option<i64> {
    const COLON: u64 = (b':' ^ b'0') as u64;
    const COLONS: u64 = 0xFF << 40 | 0xFF << 16;
    let start = span.start as usize;
    let micros = match span.of(text).get(19..)? {
        [] => 0,
        [b'.', places @ ..] if (1..=6).contains(&places.len()) => {
            let word = load(text, start + 20)? << (64 - 8 * places.len());
            (non_digits(word) == 0).then(|| fold_digits(word) * POWERS_OF_TEN[6 - places.len()])?
        }
        _ => return None,
    };
    let clock = load(text, start + 11)?;
    if !matches!(text[start + 10], b' ' | b'T')
        || clock & COLONS != (COLON << 40 | COLON << 16)
        || non_digits(clock & !COLONS) != 0
    {
        return None;
    }
    let pair = |byte: u32| u32::from((clock >> (8 * byte)) as u8) * 10 + u32::from((clock >> (8 * byte + 8)) as u8);
    let time = micros_of_day(pair(0), pair(3), pair(6))? + micros.cast_signed();
    Some(i64::from(leading_date(text, start)?) * MICROS_PER_DAY + time)
}

/// How the booleans, the null markers, NaN and infinity start. `?` is anything but a letter.
const WORD_STARTS: [&str; 9] = ["no?", "na?", "n/a", "nan", "nul", "yes", "tru", "fal", "inf"];
const NOT_A_LETTER: u64 = 1 << 63;
/// The bits of [`STARTS`] that do not stand for a month or a weekday.
const NOT_A_NAME: u64 = NOT_A_LETTER | ((1 << WORD_STARTS.len()) - 1);
/// As in `May4-31`.
const SHORTEST_NAMED_DATE: usize = 7;

/// For each of a value's first three bytes, a bit for each word or name that may have that byte there.
/// A value that starts like none of them, but with a letter, is nothing but text.
static STARTS: [[u64; 256]; 3] = {
    let mut starts = [[NOT_A_LETTER; 256]; 3];
    let mut index = 0;
    while index < 3 * 256 * WORD_STARTS.len() {
        let word = index / (3 * 256);
        let place = index / 256 % 3;
        let byte = index as u8;
        let wanted = WORD_STARTS[word].as_bytes()[place];
        if byte.to_ascii_lowercase() == wanted || (wanted == b'?' && !byte.is_ascii_alphabetic()) {
            starts[place][byte as usize] |= 1 << word;
        }
        if place == 0 && byte.is_ascii_alphabetic() {
            starts[0][byte as usize] &= !NOT_A_LETTER;
        }
        index += 1;
    }
    let free_bit = add_names(&mut starts, MONTHS, 1 << WORD_STARTS.len());
    assert!(add_names(&mut starts, WEEKDAYS, free_bit) != 0, "the names have taken the bit of what is no letter");
    starts
};

/// Gives the first bit that is still free.
const fn add_names(starts: &mut [[u64; 256]; 3], names: &Names, mut free_bit: u64) -> u64 {
    let mut number = 0;
    while number < names.len() {
        let mut language = 0;
        while language < names[number].len() {
            free_bit = add_name(starts, names[number][language].as_bytes(), free_bit);
            language += 1;
        }
        number += 1;
    }
    free_bit
}

/// Names share a bit if they share their first two letters. The second or the third may have an accent.
const fn add_name(starts: &mut [[u64; 256]; 3], name: &[u8], free_bit: u64) -> u64 {
    let shared = starts[0][name[0] as usize] & starts[1][name[1] as usize] & !NOT_A_NAME;
    let bit = if shared == 0 { free_bit } else { shared };
    let mut place = 0;
    while place < 3 {
        starts[place][name[place] as usize] |= bit;
        starts[place][name[place].to_ascii_uppercase() as usize] |= bit;
        place += 1;
    }
    starts[1][ACCENTED as usize] |= bit;
    let mut byte = 0x80;
    while byte <= ACCENTED as usize {
        starts[2][byte] |= bit;
        byte += 1;
    }
    if shared == 0 { free_bit << 1 } else { free_bit }
}

/// Whether a value is certain to be nothing but text.
#[inline(always)]
pub(crate) fn is_plain_text(text: &[u8], span: Span) -> bool {
    starts_as_text(text, span) || ends_as_text(span.of(text))
}

#[inline(always)]
fn starts_as_text(text: &[u8], span: Span) -> bool {
    let Some(&[first, second, third]) = text.get(span.start as usize..).and_then(<[u8]>::first_chunk) else {
        return false;
    };
    let third = if span.len() > 2 { third } else { 0 };
    let possible = if span.len() < SHORTEST_NAMED_DATE { NOT_A_NAME } else { u64::MAX };
    STARTS[0][usize::from(first)] & STARTS[1][usize::from(second)] & STARTS[2][usize::from(third)] & possible == 0
}

/// Whether a value that is no word is certain to be text, as `2-HIGH` and `12 Mill Lane` are. The only
/// letters that end a number or a moment are those of AM, PM and the zones.
#[inline(always)]
fn ends_as_text(value: &[u8]) -> bool {
    let [first, second, .., before, last] = *value else { return false };
    let is_longer_than_words = value.len() > 11 && (first.is_ascii_graphic() | second.is_ascii_graphic());
    (first.is_ascii_digit() | is_longer_than_words)
        && last.is_ascii_alphabetic()
        && !matches!(&[before | 32, last | 32], b"am" | b"pm" | b"tc" | b"mt" | [_, b'z'])
}

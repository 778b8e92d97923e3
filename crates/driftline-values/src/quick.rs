//! Word-at-a-time kernels for the commonest spellings. Each declines what it is not sure of.

use crate::cells::Span;
use crate::moment::{MICROS_PER_DAY, micros_of_day};
use crate::words::{MONTHS, WEEKDAYS, word};

const ONES: u64 = 0x0101_0101_0101_0101;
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
fn load(text: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ (u64::from(b'0') * ONES))
}

/// The high bit of each byte that is not 0 to 9.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (((word & !HIGH_BITS) + 0x76 * ONES) | word) & HIGH_BITS
}

/// The value of eight digits, the first of them in the lowest byte.
#[inline(always)]
fn fold_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
pub(crate) fn number(text: &[u8], span: Span) -> Option<Bare> {
    let negative = *text.get(span.start as usize)? == b'-';
    let start = span.start as usize + usize::from(negative);
    let length = (span.end as usize).checked_sub(start)?;
    if !(1..=8).contains(&length) {
        return long_number(text.get(start..span.end as usize)?, negative);
    }
    let loaded = load(text, start)?;
    // Moving the value to the high bytes drops what follows it, and pads it with zeros.
    let word = loaded << (64 - 8 * length);
    let starts_with_zero = loaded as u8 == 0;
    let odd = non_digits(word);
    if odd == 0 {
        let bare = Bare { negative, digits: fold_digits(word), whole_digits: length as u32, places: 0, mark: 0 };
        return bare.checked(starts_with_zero);
    }
    let below = odd.trailing_zeros() - 7;
    let (mark, places) = ((word >> below) as u8 ^ b'0', 7 - below / 8);
    if odd & (odd - 1) != 0 || places == 0 || !matches!(mark, b'.' | b',') {
        return None;
    }
    let closed_up = (word & (u64::MAX << (below + 8))) | ((word & ((1 << below) - 1)) << 8);
    let whole_digits = length as u32 - places - 1;
    Bare { negative, digits: fold_digits(closed_up), whole_digits, places, mark }.checked(starts_with_zero)
}

fn long_number(body: &[u8], negative: bool) -> Option<Bare> {
    if body.len() > 18 {
        return None;
    }
    let mut bare = Bare { negative, digits: 0, whole_digits: body.len() as u32, places: 0, mark: 0 };
    for (index, byte) in body.iter().enumerate() {
        match byte {
            b'0'..=b'9' => bare.digits = bare.digits * 10 + u64::from(byte - b'0'),
            b'.' | b',' if bare.mark == 0 && index + 1 < body.len() => {
                (bare.mark, bare.whole_digits, bare.places) = (*byte, index as u32, (body.len() - index - 1) as u32);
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
    let (front, back) = (load(text, start)?, load(text, start + 2)?);
    let digits = (front & 0xFFFF_FFFF) | ((front >> 8) & (0xFFFF << 32)) | (back & (0xFFFF << 48));
    if front & (0xFF << 56 | 0xFF << 32) != (DASH << 56 | DASH << 32) || non_digits(digits) != 0 {
        return None;
    }
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8;
    let pair = |index: u32| u32::from((pairs >> (16 * index)) as u8);
    let (century, year_of_century, month, day) = (pair(0), pair(1), pair(2) as usize, pair(3));
    let past_years = (century * 100 + year_of_century).checked_sub(1)?;
    let leap = (if year_of_century == 0 { century } else { year_of_century }) % 4 == 0;
    let (before, through) = (*DAYS_BEFORE.get(month.wrapping_sub(1))?, *DAYS_BEFORE.get(month)?);
    if day.wrapping_sub(1) >= through - before + u32::from(leap & (month == 2)) {
        return None;
    }
    let leap_days = past_years / 4 - past_years / 100 + past_years / 400 + u32::from(leap & (month > 2));
    Some((past_years * 365 + leap_days + before + day).cast_signed() - 719_163)
}

/// `YYYY-MM-DD HH:MM:SS`, with a space or a `T` and up to six places, as microseconds since 1970.
#[inline]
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

/// For each of a word's first three letters, a bit for each month or weekday that has it there.
const NAME_LETTERS: [[u32; 32]; 3] = {
    let mut letters = [[0; 32]; 3];
    let mut index = 0;
    while index < 3 * (MONTHS.len() + WEEKDAYS.len()) {
        let (name, place) = (index / 3, index % 3);
        let spelled = if name < MONTHS.len() { MONTHS[name] } else { WEEKDAYS[name - MONTHS.len()] };
        letters[place][(spelled.as_bytes()[place] & 31) as usize] |= 1 << name;
        index += 1;
    }
    letters
};

/// Whether a value that starts with an ASCII letter is certain to be nothing but text.
#[inline(always)]
pub(crate) fn is_plain_text(value: &[u8]) -> bool {
    let [first, second, ..] = *value else { return true };
    let letter = |place: usize, byte: u8| NAME_LETTERS[place][usize::from(byte & 31)];
    let third = value.get(2).copied().unwrap_or(0);
    let may_be_date = letter(0, first) & letter(1, second) & letter(2, third) != 0;
    // Booleans, null markers, NaN and infinity are short, unless spaces or a sign follow them.
    let may_be_word =
        matches!(&[first | 32, second | 32], b"no" | b"na" | b"n/" | b"nu" | b"ye" | b"tr" | b"fa" | b"in")
            && (!value[value.len() - 1].is_ascii_alphabetic() || (value.len() <= 8 && is_word(value)));
    !(may_be_date | may_be_word)
}

fn is_word(value: &[u8]) -> bool {
    word(value).is_some() || [&b"nan"[..], b"inf", b"infinity"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

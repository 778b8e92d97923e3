//! The binary form of single values.

use super::{Cell, Malformed, cell, take};
use crate::Replacement;
use crate::special_value::{FIRST_DAY, FIRST_MOMENT, LAST_DAY, LAST_MOMENT, MICROS_PER_DAY};

/// PostgreSQL counts from 2000, and Arrow from 1970.
pub(crate) const EPOCH_DAYS: i32 = 10_957;
pub(crate) const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;
const END_OF_9999: i64 = LAST_MOMENT + MICROS_PER_DAY;

const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Special {
    NotANumber,
    InfiniteNumber,
    TooManyDigits,
    Future,
    Past,
    JustAfter9999,
    JustBeforeYear1,
    OutsideTheYears,
    EndOfDay,
    NotUtf8,
    NotAList,
}

impl Special {
    pub(super) fn describe(self) -> (&'static str, Replacement) {
        match self {
            Self::NotANumber => ("of NaN", Replacement::Null),
            Self::InfiniteNumber => ("of Infinity or -Infinity", Replacement::Null),
            Self::TooManyDigits => ("with more digits than the column's type", Replacement::Null),
            Self::Future => ("of infinity", Replacement::StandIn("9999-12-31")),
            Self::Past => ("of -infinity", Replacement::StandIn("0001-01-01")),
            Self::JustAfter9999 => ("in the first hours of the year 10000 in UTC", Replacement::StandIn("9999-12-31")),
            Self::JustBeforeYear1 => ("in the last hours of 1 BC in UTC", Replacement::StandIn("0001-01-01")),
            Self::OutsideTheYears => ("with a date BC or after the year 9999", Replacement::Null),
            Self::EndOfDay => ("of 24:00:00", Replacement::StandIn("23:59:59.999999")),
            Self::NotUtf8 => ("with bytes that are not UTF-8", Replacement::Null),
            Self::NotAList => ("with several dimensions or a lower bound other than 1", Replacement::Null),
        }
    }
}

/// Why bytes do not simply give a value.
pub(super) enum Fault<T> {
    Null(Special),
    StandIn(Special, T),
    Malformed,
}

impl<T> From<Malformed> for Fault<T> {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

pub(super) type Value<T> = Result<T, Fault<T>>;

#[inline]
pub(super) fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Malformed> {
    bytes.try_into().map_err(|_| Malformed)
}

#[inline]
pub(super) fn date(bytes: &[u8]) -> Value<i32> {
    let days = i32::from_be_bytes(exactly(bytes)?);
    match (days.saturating_add(EPOCH_DAYS), days) {
        (day @ FIRST_DAY..=LAST_DAY, _) => Ok(day),
        (_, i32::MAX) => Err(Fault::StandIn(Special::Future, LAST_DAY)),
        (_, i32::MIN) => Err(Fault::StandIn(Special::Past, FIRST_DAY)),
        _ => Err(Fault::Null(Special::OutsideTheYears)),
    }
}

#[inline]
pub(super) fn time(bytes: &[u8]) -> Value<i64> {
    match i64::from_be_bytes(exactly(bytes)?) {
        micros @ 0..MICROS_PER_DAY => Ok(micros),
        MICROS_PER_DAY => Err(Fault::StandIn(Special::EndOfDay, MICROS_PER_DAY - 1)),
        _ => Err(Fault::Malformed),
    }
}

/// The first and the last day are often written to mean "ever", and their zone can push them out of the years.
#[inline]
pub(super) fn moment(bytes: &[u8], has_zone: bool) -> Value<i64> {
    let micros = i64::from_be_bytes(exactly(bytes)?);
    match (micros.saturating_add(EPOCH_MICROS), micros) {
        (moment @ FIRST_MOMENT..END_OF_9999, _) => Ok(moment),
        (_, i64::MAX) => Err(Fault::StandIn(Special::Future, LAST_MOMENT)),
        (_, i64::MIN) => Err(Fault::StandIn(Special::Past, FIRST_MOMENT)),
        (moment, _) if has_zone && (END_OF_9999..END_OF_9999 + MICROS_PER_DAY).contains(&moment) => {
            Err(Fault::StandIn(Special::JustAfter9999, LAST_MOMENT))
        }
        (moment, _) if has_zone && (FIRST_MOMENT - MICROS_PER_DAY..FIRST_MOMENT).contains(&moment) => {
            Err(Fault::StandIn(Special::JustBeforeYear1, FIRST_MOMENT))
        }
        _ => Err(Fault::Null(Special::OutsideTheYears)),
    }
}

/// A numeric is a count of groups of four digits, the first group's power of 10,000, a sign, a scale for display,
/// and the groups, of which the last is not zero.
#[inline]
pub(super) fn numeric(mut bytes: &[u8], precision: u8, scale: u8) -> Value<i128> {
    let header = u64::from_be_bytes(take(&mut bytes)?);
    let count = (header >> 48) as u16;
    let weight = (header >> 32) as i16;
    let sign = (header >> 16) as u16;
    let is_negative = match sign {
        0 => false,
        0x4000 => true,
        0xc000 => return Err(Fault::Null(Special::NotANumber)),
        0xd000 | 0xf000 => return Err(Fault::Null(Special::InfiniteNumber)),
        _ => return Err(Fault::Malformed),
    };
    if bytes.len() != 2 * usize::from(count) {
        return Err(Fault::Malformed);
    }
    let Some((last, groups)) = bytes.as_chunks().0.split_last() else { return Ok(0) };
    let shift = 4 * (i32::from(weight) + 1 - i32::from(count)) + i32::from(scale);
    match unscaled(groups, u16::from_be_bytes(*last), shift) {
        Some(digits) if POWERS_OF_TEN.get(usize::from(precision)).is_some_and(|limit| digits < *limit) => {
            Ok(if is_negative { -digits.cast_signed() } else { digits.cast_signed() })
        }
        _ => Err(Fault::Null(Special::TooManyDigits)),
    }
}

/// The groups' digits times ten to the `shift`, if that is whole. The last group sheds its spare zeros before it
/// joins the others, as with them 38 digits could overflow.
#[inline]
fn unscaled(groups: &[[u8; 2]], last: u16, shift: i32) -> Option<u128> {
    let (room, last, spare) = match shift {
        0.. => (10_000, last, 0),
        -1 => (1000, last / 10, last % 10),
        -2 => (100, last / 100, last % 100),
        -3 => (10, last / 1000, last % 1000),
        _ => return None,
    };
    if spare != 0 {
        return None;
    }
    let mut groups = groups.iter().map(|group| u16::from_be_bytes(*group));
    let digits = if groups.len() <= 3 {
        u128::from(groups.fold(0, |sum, group| sum * 10_000 + u64::from(group)) * room + u64::from(last))
    } else {
        let leading = groups.try_fold(0u128, |sum, group| sum.checked_mul(10_000)?.checked_add(group.into()))?;
        leading.checked_mul(room.into())?.checked_add(last.into())?
    };
    if shift > 0 { digits.checked_mul(*POWERS_OF_TEN.get(shift as usize)?) } else { Some(digits) }
}

/// An array is a count of dimensions, flags, its items' type, each dimension's length and lower bound, and the items.
pub(super) fn list_items<'a>(mut bytes: &'a [u8], items: &mut Vec<Cell<'a>>) -> Value<()> {
    let mut word = || take(&mut bytes).map(u32::from_be_bytes);
    let dimensions = word()?;
    let _flags = word()?;
    let _type = word()?;
    let (length, lower_bound) = if dimensions == 0 { (0, 1) } else { (word()?, word()?) };
    if dimensions > 1 || lower_bound != 1 {
        return Err(Fault::Null(Special::NotAList));
    }
    for _ in 0..length {
        items.push(cell(&mut bytes)?);
    }
    if bytes.is_empty() { Ok(()) } else { Err(Fault::Malformed) }
}

/// The functions from here on append a value's text or bytes.
#[inline]
pub(super) fn verbatim(bytes: &[u8], out: &mut Vec<u8>) -> Value<()> {
    out.extend_from_slice(bytes);
    Ok(())
}

pub(super) fn numeric_text(bytes: &[u8], out: &mut Vec<u8>) -> Value<()> {
    match bytes {
        b"NaN" => Err(Fault::Null(Special::NotANumber)),
        b"Infinity" | b"-Infinity" => Err(Fault::Null(Special::InfiniteNumber)),
        _ => verbatim(bytes, out),
    }
}

/// A version, and the text.
pub(super) fn jsonb(bytes: &[u8], out: &mut Vec<u8>) -> Value<()> {
    verbatim(bytes.strip_prefix(&[1]).ok_or(Malformed)?, out)
}

pub(super) fn uuid(bytes: &[u8], out: &mut Vec<u8>) -> Value<()> {
    const PLACES: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    let mut text = [b'-'; 36];
    for (byte, at) in exactly::<16>(bytes)?.into_iter().zip(PLACES) {
        [text[at], text[at + 1]] = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    }
    verbatim(&text, out)
}

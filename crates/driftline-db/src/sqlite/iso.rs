//! Dates and times in ISO 8601. Other spellings stay text: nothing in a database settles their order.

use chrono::NaiveDate;

use crate::special_value::MICROS_PER_DAY;

/// In microseconds: since midnight for a time, and else since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Iso {
    Time(i64),
    /// A date alone is its midnight.
    Local(i64),
    Instant(i64),
}

impl Iso {
    pub(super) fn parse(mut text: &[u8]) -> Option<Self> {
        let text = &mut text;
        if text.get(2) == Some(&b':') {
            return time(text).filter(|_| text.is_empty()).map(Self::Time);
        }
        let year = digits(text, 4)?;
        let month = field(text, b"-")?;
        let day = field(text, b"-")?;
        let date = NaiveDate::from_ymd_opt(year.cast_signed(), month, day).filter(|_| year > 0)?;
        let time = if eat(text, b"Tt ") { time(text)? } else { text.is_empty().then_some(0)? };
        let local = i64::from(date.to_epoch_days()) * MICROS_PER_DAY + time;
        if text.is_empty() {
            return Some(Self::Local(local));
        }
        offset(text).filter(|_| text.is_empty()).map(|offset| Self::Instant(local - offset))
    }
}

fn eat(text: &mut &[u8], any_of: &[u8]) -> bool {
    text.first().is_some_and(|first| any_of.contains(first)) && text.split_off_first().is_some()
}

fn digits(text: &mut &[u8], length: usize) -> Option<u32> {
    let add = |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0'));
    text.split_off(..length)?.iter().try_fold(0, add)
}

fn field(text: &mut &[u8], separator: &[u8]) -> Option<u32> {
    eat(text, separator).then(|| digits(text, 2))?
}

fn clock(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * 1_000_000)
}

fn time(text: &mut &[u8]) -> Option<i64> {
    let hour = digits(text, 2)?;
    let minute = field(text, b":")?;
    if !eat(text, b":") {
        return clock(hour, minute, 0);
    }
    let whole = clock(hour, minute, digits(text, 2)?)?;
    if !eat(text, b".") {
        return Some(whole);
    }
    let length = text.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
    let micros = digits(text, length)? * 10_u32.pow(6 - length as u32);
    // Any other digit past the sixth is left over, and so refused.
    while eat(text, b"0") {}
    (length > 0).then_some(whole + i64::from(micros))
}

fn offset(text: &mut &[u8]) -> Option<i64> {
    eat(text, b" ");
    if eat(text, b"Zz") {
        return Some(0);
    }
    let sign = if eat(text, b"+") { 1 } else { eat(text, b"-").then_some(-1)? };
    let hours = digits(text, 2)?;
    let minutes = if eat(text, b":") || !text.is_empty() { digits(text, 2)? } else { 0 };
    Some(sign * clock(hours, minutes, 0)?)
}

//! What a cast reads in text.

use arrow::array::timezone::Tz;
use chrono::{
    DateTime, Datelike, FixedOffset, LocalResult, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Utc,
};
use driftline_core::MAX_DECIMAL_DIGITS;

use super::intervals::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::rows::time_of;

const LAST_YEAR_OF_ZONES: i32 = 2099;

/// A number as a count of the units of its last place.
pub(crate) struct Units {
    pub count: i128,
    pub is_rounded: bool,
}

/// Halves are rounded away from zero.
pub(crate) fn units(text: &str, places: u8) -> Option<Units> {
    let text = text.trim();
    if let (Ok(count), 0) = (text.parse(), places) {
        return Some(Units { count, is_rounded: false });
    }
    for (prefix, radix) in [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2)] {
        if let (Some(digits), 0) = (text.strip_prefix(prefix), places) {
            return Some(Units { count: u64::from_str_radix(digits, radix).ok()?.into(), is_rounded: false });
        }
    }
    let text = without_underscores(text)?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).collect();
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(places);
    let digit = |at: i64| usize::try_from(at).ok().and_then(|at| digits.get(at)).map_or(0, |digit| digit - b'0');
    let mut count: i128 = 0;
    for at in 0..kept {
        count = count.checked_mul(10)?.checked_add(digit(at).into())?;
    }
    count = count.checked_add((digit(kept) >= 5).into())?;
    let is_rounded = (kept.max(0)..digits.len() as i64).any(|at| digit(at) != 0);
    let fits = count < 10_i128.pow(MAX_DECIMAL_DIGITS.into());
    fits.then_some(Units { count: if mantissa.starts_with('-') { -count } else { count }, is_rounded })
}

/// They may stand between digits.
fn without_underscores(text: &str) -> Option<String> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.match_indices('_')
        .all(|(at, _)| is_digit(at.wrapping_sub(1)) && is_digit(at + 1))
        .then(|| text.replace('_', ""))
}

pub(crate) fn float<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok().or_else(|| without_underscores(text.trim())?.parse().ok())
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        is_among(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

/// The day that a number such as 20310304 spells.
pub(crate) fn date_of_number(number: i64) -> Option<NaiveDate> {
    let number = u32::try_from(number).ok().filter(|number| (10_000_101..=99_991_231).contains(number))?;
    NaiveDate::from_ymd_opt((number / 10_000).cast_signed(), number / 100 % 100, number % 100)
}

/// A date, a time of day on it, and perhaps a zone.
pub(crate) struct Moment {
    pub date: NaiveDate,
    /// A whole day for `24:00`.
    micros: i64,
    zone: Option<Tz>,
}

impl Moment {
    /// The year comes first and has four digits, so that `13/03/55` is not taken for a day in the year 13.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut rest = text.trim();
        if rest.eq_ignore_ascii_case("epoch") {
            return Some(Self { date: DateTime::UNIX_EPOCH.date_naive(), micros: 0, zone: None });
        } else if let (8, Ok(number)) = (rest.len(), rest.parse()) {
            return Some(Self { date: date_of_number(number)?, micros: 0, zone: None });
        }
        let year = digits(&mut rest, 4, 6)?;
        let separator = rest.chars().next().filter(|separator| "-/ \\".contains(*separator))?;
        rest = &rest[1..];
        let month = digits(&mut rest, 1, 2)?;
        rest = rest.strip_prefix(separator)?;
        let date = NaiveDate::from_ymd_opt(year.cast_signed(), month, digits(&mut rest, 1, 2)?)?;
        if rest.is_empty() {
            return Some(Self { date, micros: 0, zone: None });
        }
        if rest.starts_with('+') {
            return Some(Self { date, micros: 0, zone: Some(zone(rest)?) });
        }
        rest = rest.strip_prefix([' ', 'T'])?.trim_start();
        let micros = clock(&mut rest)?;
        Some(Self { date, micros, zone: if rest.is_empty() { None } else { Some(zone(rest.trim_start())?) } })
    }

    /// As it is written, whatever its zone.
    pub(crate) fn local(&self) -> Option<NaiveDateTime> {
        self.date.and_time(NaiveTime::MIN).checked_add_signed(TimeDelta::microseconds(self.micros))
    }

    pub(crate) fn instant(&self) -> Option<DateTime<Utc>> {
        self.zone.map_or(Some(self.local()?.and_utc()), |zone| instant_in(zone, self.local()?))
    }
}

pub(crate) fn time(text: &str) -> Option<NaiveTime> {
    let mut rest = text.trim();
    match clock(&mut rest) {
        Some(micros) if rest.is_empty() || zone(rest.trim_start()).is_some() => time_of(micros).ok(),
        _ => Some(Moment::parse(text).filter(|_| text.contains(':'))?.local()?.time()),
    }
}

/// A name such as `Europe/Paris`, in any case, or an offset.
pub(crate) fn zone(name: &str) -> Option<Tz> {
    if ["z", "utc", "gmt"].iter().any(|utc| utc.eq_ignore_ascii_case(name)) {
        return "+00:00".parse().ok();
    }
    let mut names = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    name.parse().ok().or_else(|| names.find(|known| known.eq_ignore_ascii_case(name))?.parse().ok())
}

/// As in DuckDB and PostgreSQL, an hour that is repeated is the later one, and one that is skipped is on the old time.
pub(crate) fn instant_in(zone: Tz, local: NaiveDateTime) -> Option<DateTime<Utc>> {
    let offset = match zone.offset_from_local_datetime(&within_tables(local)) {
        LocalResult::Single(offset) | LocalResult::Ambiguous(_, offset) => offset.fix(),
        LocalResult::None => offset_at(zone, local.checked_sub_signed(TimeDelta::days(1))?),
    };
    Some(local.checked_sub_offset(offset)?.and_utc())
}

pub(crate) fn offset_at(zone: Tz, utc: NaiveDateTime) -> FixedOffset {
    zone.offset_from_utc_datetime(&within_tables(utc)).fix()
}

/// Past the end of the zones' tables, clocks change as in their last year that has this date on the same weekday.
fn within_tables(moment: NaiveDateTime) -> NaiveDateTime {
    if moment.year() <= LAST_YEAR_OF_ZONES {
        return moment;
    }
    let mut earlier = (0..=LAST_YEAR_OF_ZONES).rev().filter_map(|year| moment.with_year(year));
    earlier.find(|earlier| earlier.weekday() == moment.weekday()).unwrap_or(moment)
}

fn digits(rest: &mut &str, least: usize, most: usize) -> Option<u32> {
    let length = rest.bytes().take_while(u8::is_ascii_digit).count();
    let number = rest[..length].parse().ok().filter(|_| (least..=most).contains(&length))?;
    *rest = &rest[length..];
    Some(number)
}

/// Digits past the microsecond are dropped.
fn clock(rest: &mut &str) -> Option<i64> {
    let mut micros = i64::from(digits(rest, 1, 2)?) * MICROS_PER_HOUR;
    *rest = rest.strip_prefix(':')?;
    micros += i64::from(digits(rest, 1, 2).filter(|minutes| *minutes < 60)?) * MICROS_PER_MINUTE;
    if let Some(after) = rest.strip_prefix(':') {
        *rest = after;
        micros += i64::from(digits(rest, 1, 2).filter(|seconds| *seconds < 60)?) * MICROS_PER_SECOND;
        if let Some(after) = rest.strip_prefix('.') {
            let length = after.bytes().take_while(u8::is_ascii_digit).count();
            micros += format!("{:0<6.6}", &after[..length]).parse::<i64>().ok()?;
            *rest = &after[length..];
        }
    }
    (micros <= MICROS_PER_DAY).then_some(micros)
}

/// Text in which `\xFF` is a byte.
pub(crate) fn bytes(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.split("\\x");
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(piece.get(..2)?, 16).ok()?);
        bytes.extend(piece[2..].bytes());
    }
    Some(bytes)
}

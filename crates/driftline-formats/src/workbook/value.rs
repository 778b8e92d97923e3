//! A cell's value as the text that reads back as the same value.

use std::fmt::{self, Write};
use std::rc::Rc;

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use driftline_core::MAX_DECIMAL_DIGITS;

use super::number_format::NumberFormat;

const DAY_MILLIS: u64 = 86_400_000;
/// The serial numbers of 1900-01-01 to 9999-12-31.
const CALENDAR: std::ops::Range<f64> = 1.0..2_958_466.0;
/// The serial number of 1900-02-29, a day that only spreadsheets have.
const FALSE_LEAP_DAY: u64 = 60;
/// Below this, a number that is shown with no date is a sum of hours, not a day in 1900.
const MOST_DAYS_OF_HOURS: f64 = 366.0;
/// The digits that a spreadsheet shows. A float holds any number that has no more.
const SHOWN_DIGITS: usize = 15;
/// If the digits that are shown end in zeros from this one on, what follows them is noise.
const MOST_DIGITS_BEFORE_NOISE: usize = 13;

/// The year in which a workbook starts to count days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Epoch {
    #[default]
    Of1900,
    Of1904,
}

impl Epoch {
    pub(super) fn new(is_1904: bool) -> Self {
        if is_1904 { Self::Of1904 } else { Self::Of1900 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellKind {
    Text,
    Number,
    /// A number that its format pads with zeros.
    Code,
    Moment,
    Boolean,
    Error,
    /// A formula with no saved result.
    Missing,
}

#[derive(Debug)]
pub(super) enum Value<'a> {
    Text(&'a str),
    Number(f64, &'a NumberFormat),
    /// A number as XML spells it, which may have more digits than a float holds.
    Digits(&'a str, &'a NumberFormat),
    /// A date, a time or a duration in ISO 8601.
    Iso(&'a str),
    Boolean(bool),
    Error(&'a str),
    /// A formula's result that was never saved.
    Missing,
}

impl Value<'_> {
    /// Appends it to `text`.
    pub(super) fn write(&self, epoch: Epoch, text: &mut String) -> Result<CellKind, fmt::Error> {
        match *self {
            Self::Text(value) => text.write_str(value).and(Ok(CellKind::Text)),
            Self::Number(value, format) => write_formatted(value, format, epoch, text),
            Self::Digits(digits, format) => write_digits(digits, format, epoch, text),
            Self::Iso(value) => write_iso(value, text).and(Ok(CellKind::Moment)),
            Self::Boolean(value) => write!(text, "{value}").and(Ok(CellKind::Boolean)),
            Self::Error(value) => text.write_str(value).and(Ok(CellKind::Error)),
            Self::Missing => Ok(CellKind::Missing),
        }
    }

    pub(super) fn currency(&self) -> Option<Rc<str>> {
        match self {
            Self::Number(_, NumberFormat::Money(currency)) | Self::Digits(_, NumberFormat::Money(currency)) => {
                Some(Rc::clone(currency))
            }
            _ => None,
        }
    }
}

fn write_digits(digits: &str, format: &NumberFormat, epoch: Epoch, text: &mut String) -> Result<CellKind, fmt::Error> {
    let trimmed = digits.trim_ascii();
    let short = trimmed.strip_suffix(".0").unwrap_or(trimmed);
    match format {
        NumberFormat::Plain | NumberFormat::Money(_) if is_tidy(short) => {
            text.write_str(short).and(Ok(CellKind::Number))
        }
        NumberFormat::Code(pattern) if is_tidy(short) && is_digits(short) => {
            pattern.write(short, text);
            Ok(CellKind::Code)
        }
        _ => match trimmed.parse() {
            Ok(value) => write_formatted(value, format, epoch, text),
            Err(_) => text.write_str(digits).and(Ok(CellKind::Text)),
        },
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a number has no needless zero, and is whole or too short to have noise.
fn is_tidy(number: &str) -> bool {
    let unsigned = number.strip_prefix('-').unwrap_or(number);
    let (whole, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
    let has_tidy_end = match rest.strip_prefix('.') {
        None => rest.is_empty() && whole.len() <= MAX_DECIMAL_DIGITS.into() && number != "-0",
        Some(places) => unsigned.len() <= SHOWN_DIGITS && is_digits(places) && !places.ends_with('0'),
    };
    has_tidy_end && (whole.len() == 1 || whole.starts_with(|digit| digit != '0'))
}

fn write_formatted(value: f64, format: &NumberFormat, epoch: Epoch, text: &mut String) -> Result<CellKind, fmt::Error> {
    let is_clock = match format {
        NumberFormat::Duration => value.abs() < CALENDAR.end,
        NumberFormat::Time => value.abs() < MOST_DAYS_OF_HOURS,
        NumberFormat::Date => (0.0..1.0).contains(&value),
        _ => false,
    };
    match format {
        _ if is_clock => write_clock(value * DAY_MILLIS as f64, text).and(Ok(CellKind::Moment)),
        NumberFormat::Date | NumberFormat::Time if CALENDAR.contains(&value) => {
            write_serial(value, epoch, text).and(Ok(CellKind::Moment))
        }
        NumberFormat::Code(pattern) if value >= 0.0 && value.fract() == 0.0 => {
            pattern.write(&value.abs().to_string(), text);
            Ok(CellKind::Code)
        }
        _ => write_number(value, text).and(Ok(CellKind::Number)),
    }
}

fn write_number(value: f64, text: &mut String) -> fmt::Result {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return write!(text, "{}", value as i64);
    }
    let write_shortest = |value: f64, text: &mut String| {
        if (1e-9..1e21).contains(&value.abs()) { write!(text, "{value}") } else { write!(text, "{value:e}") }
    };
    let start = text.len();
    write_shortest(value, text)?;
    if text.len() - start > SHOWN_DIGITS && value.fract() != 0.0 {
        let shown = format!("{:.14e}", value.abs());
        let last_digits = shown.as_bytes().get(1 + MOST_DIGITS_BEFORE_NOISE..=SHOWN_DIGITS);
        if last_digits.is_some_and(|digits| digits == b"00")
            && let Ok(clean) = shown.parse::<f64>()
        {
            text.truncate(start);
            write_shortest(clean.copysign(value), text)?;
        }
    }
    Ok(())
}

fn write_serial(serial: f64, epoch: Epoch, text: &mut String) -> fmt::Result {
    let millis = (serial * DAY_MILLIS as f64).round() as u64;
    let days = millis / DAY_MILLIS;
    let day_zero = match epoch {
        Epoch::Of1904 => NaiveDate::from_ymd_opt(1904, 1, 1),
        Epoch::Of1900 if days < FALSE_LEAP_DAY => NaiveDate::from_ymd_opt(1899, 12, 31),
        Epoch::Of1900 if days > FALSE_LEAP_DAY => NaiveDate::from_ymd_opt(1899, 12, 30),
        Epoch::Of1900 => None,
    };
    match day_zero.and_then(|zero| zero.checked_add_days(Days::new(days))) {
        Some(day) => write_day(day, text)?,
        None => text.push_str("1900-02-29"),
    }
    if millis.is_multiple_of(DAY_MILLIS) {
        return Ok(());
    }
    text.push(' ');
    write_clock((millis % DAY_MILLIS) as f64, text)
}

fn write_day(day: NaiveDate, text: &mut String) -> fmt::Result {
    let Ok(year @ ..=9999) = u32::try_from(day.year()) else {
        return write!(text, "{:04}-{:02}-{:02}", day.year(), day.month(), day.day());
    };
    // Formatting would take as long as all else that is done for a cell.
    for (before, pair) in [("", year / 100), ("", year % 100), ("-", day.month()), ("-", day.day())] {
        text.push_str(before);
        text.extend([pair / 10, pair % 10].map(|digit| char::from(b'0' + digit as u8)));
    }
    Ok(())
}

/// A time of day, or a duration, whose hours go on past 23.
fn write_clock(millis: f64, text: &mut String) -> fmt::Result {
    let sign = if millis.round() < 0.0 { "-" } else { "" };
    let millis = millis.abs().round() as u64;
    write!(text, "{sign}{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60)?;
    if millis.is_multiple_of(1000) { Ok(()) } else { write!(text, ".{:03}", millis % 1000) }
}

fn write_iso(value: &str, text: &mut String) -> fmt::Result {
    if let Ok(moment) = value.parse::<NaiveDateTime>() {
        let moment = moment.checked_add_signed(noise_of(moment.time())).unwrap_or(moment);
        write_day(moment.date(), text)?;
        if moment.time() == NaiveTime::MIN { Ok(()) } else { write!(text, " {}", moment.time()) }
    } else if let Ok(time) = value.parse::<NaiveTime>() {
        write!(text, "{}", time + noise_of(time))
    } else if let Some(seconds) = iso_duration_seconds(value) {
        write_clock(seconds * 1000.0, text)
    } else {
        text.write_str(value)
    }
}

/// What to add to a time that was printed from a float: to the second if it is a hair from one, else to the microsecond.
fn noise_of(time: NaiveTime) -> chrono::TimeDelta {
    const SECOND: i64 = 1_000_000_000;
    const HAIR: i64 = 500_000;
    let nanos = i64::from(time.nanosecond());
    let unit = if (HAIR..=SECOND - HAIR).contains(&nanos) { 1000 } else { SECOND };
    chrono::TimeDelta::nanoseconds((nanos + unit / 2) / unit * unit - nanos)
}

/// Reads such as `PT10H30M05.5S` and `P1DT2H`.
fn iso_duration_seconds(text: &str) -> Option<f64> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (days, clock) = text.strip_prefix('P')?.split_once('T')?;
    let mut total = if days.is_empty() { 0.0 } else { days.strip_suffix('D')?.parse::<f64>().ok()? * 86_400.0 };
    let mut rest = clock;
    for (letter, seconds) in [('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((count, after)) = rest.split_once(letter) {
            total += count.parse::<f64>().ok()? * seconds;
            rest = after;
        }
    }
    rest.is_empty().then_some(sign * total)
}

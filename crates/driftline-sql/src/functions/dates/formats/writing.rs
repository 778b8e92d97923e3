//! Writes a moment or an interval by a format.

use std::fmt::Write;

use chrono::{Datelike, NaiveDateTime};

use super::pieces::{Case, Field, Format, Named, PLACES, Piece};
use crate::functions::dates::parts::{julian_day, period_of};
use crate::functions::dates::units::{DAYS_PER_WEEK, MONTHS_PER_YEAR};
use crate::value::intervals::{Interval, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::value::rows::micros_of_day;
use crate::{Fault, Result};

const HOURS_PER_HALF: i64 = 12;

pub(super) fn moment(format: &Format, moment: NaiveDateTime, zone: &str) -> Option<String> {
    let micros = micros_of_day(moment.time());
    write(format, micros, zone, |field| of_clock(field, micros).or_else(|| of_date(field, moment)))
}

pub(super) fn interval(format: &Format, length: Interval) -> Result<String> {
    if length.has_negative_part() {
        return Err(Fault::failed(format!("a pattern has no place for the sign of {length}"))
            .with_hint("negate it, or cast it to text"));
    }
    let number = |field| match field {
        Field::Year => Some(length.months / MONTHS_PER_YEAR),
        Field::Month => Some(length.months % MONTHS_PER_YEAR),
        Field::Day => Some(length.days),
        _ => of_clock(field, length.micros),
    };
    let is_monthly = |piece: &Piece| matches!(piece, Piece::Name(name) if name.of == Named::Month);
    let text = write(format, length.micros, "", number);
    text.filter(|_| !format.has_zone() && !format.pieces.iter().any(is_monthly)).ok_or_else(|| {
        Fault::invalid("the pattern asks for a part that an interval lacks")
            .with_hint("an interval has YYYY, MM, DD, HH24, MI, SS, MS and US")
    })
}

pub(super) fn check_for_times(format: &Format) -> Result<()> {
    match write(format, 0, "", |field| of_clock(field, 0)) {
        Some(_) if !format.has_zone() => Ok(()),
        _ => Err(no_date_in_time()),
    }
}

pub(super) fn no_date_in_time() -> Fault {
    Fault::invalid("the format asks for a part that a time lacks").with_hint("add the time to a date first")
}

/// `None` if there is no number for a field. `micros` are those of the clock.
fn write(format: &Format, micros: i64, zone: &str, number: impl Fn(Field) -> Option<i64>) -> Option<String> {
    let mut text = String::with_capacity(4 * format.pieces.len());
    for piece in &format.pieces {
        match *piece {
            Piece::Literal(letter) => text.push(letter),
            Piece::Padded(field) => write!(text, "{:01$}", number(field)?, field.width()).ok()?,
            Piece::Bare(field) => write!(text, "{}", number(field)?).ok()?,
            Piece::Fraction(places) => {
                let digits = format!("{:0PLACES$}", micros % MICROS_PER_SECOND);
                write!(text, "{digits:0<places$.places$}").ok()?;
            }
            Piece::Name(name) => {
                let position = match name.of {
                    Named::Month => number(Field::Month)? - 1,
                    Named::Day => number(Field::Weekday)?,
                    Named::HalfOfDay => number(Field::Hour)? / HOURS_PER_HALF % 2,
                };
                let word = name.choices().nth(position.try_into().ok()?)?;
                write!(text, "{:1$}", in_case(word, name.case), name.width).ok()?;
            }
            Piece::Offset(none) => text.push_str(none),
            Piece::Zone => text.push_str(zone),
            Piece::Ordinal(case) => text.push_str(&in_case(ordinal_suffix(&text), case)),
        }
    }
    Some(text)
}

fn in_case(word: &str, case: Case) -> String {
    match case {
        Case::Upper => word.to_uppercase(),
        Case::Title => word.into(),
        Case::Lower => word.to_lowercase(),
    }
}

/// For the number that the text ends with.
fn ordinal_suffix(text: &str) -> &'static str {
    match text.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

fn of_clock(field: Field, micros: i64) -> Option<i64> {
    Some(match field {
        Field::Hour => micros / MICROS_PER_HOUR,
        Field::HourOfHalf => (micros / MICROS_PER_HOUR + HOURS_PER_HALF - 1) % HOURS_PER_HALF + 1,
        Field::Minute => micros % MICROS_PER_HOUR / MICROS_PER_MINUTE,
        Field::Second => micros % MICROS_PER_MINUTE / MICROS_PER_SECOND,
        Field::SecondOfDay => micros / MICROS_PER_SECOND,
        _ => return None,
    })
}

fn of_date(field: Field, moment: NaiveDateTime) -> Option<i64> {
    let from_sunday = || i64::from(moment.weekday().num_days_from_sunday());
    let from_monday = || i64::from(moment.weekday().num_days_from_monday());
    let day_of_year = i64::from(moment.ordinal0());
    Some(match field {
        Field::Century => period_of(moment.date(), 100),
        Field::Year => moment.year().into(),
        Field::ShortYear => (moment.year().abs() % 100).into(),
        Field::IsoYear => moment.iso_week().year().into(),
        Field::ShortIsoYear => (moment.iso_week().year().abs() % 100).into(),
        Field::Quarter => moment.quarter().into(),
        Field::Month => moment.month().into(),
        Field::IsoWeek => moment.iso_week().week().into(),
        Field::SundayWeek => (day_of_year + DAYS_PER_WEEK - from_sunday()) / DAYS_PER_WEEK,
        Field::MondayWeek => (day_of_year + DAYS_PER_WEEK - from_monday()) / DAYS_PER_WEEK,
        Field::WeekOfYear => day_of_year / DAYS_PER_WEEK + 1,
        Field::WeekOfMonth => i64::from(moment.day0()) / DAYS_PER_WEEK + 1,
        Field::Day => moment.day().into(),
        Field::DayOfYear => day_of_year + 1,
        Field::DayOfIsoYear => i64::from(moment.iso_week().week0()) * DAYS_PER_WEEK + from_monday() + 1,
        Field::JulianDay => julian_day(moment),
        Field::Weekday => from_sunday(),
        Field::WeekdayFromOne => from_sunday() + 1,
        Field::IsoWeekday => from_monday() + 1,
        _ => return None,
    })
}

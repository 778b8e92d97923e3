//! `date_trunc`.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Weekday};

use super::kernels::{check, define_prepared, each_row, each_timestamp, micros_of, moment_of};
use super::parts::read_if_text;
use super::units::{DAYS_PER_WEEK, MONTHS_PER_YEAR, Unit};
use crate::Result;
use crate::fault::out_of_range;
use crate::functions::{self, Library};
use crate::value::intervals::{Interval, MICROS_PER_DAY};
use crate::value::kernel::Kernel;
use crate::value::rows::{micros_of_day, time_of};
use crate::value::types::{INTERVAL, TEXT, TIME, TIMESTAMP, timestamptz};

const USAGE: &str = "date_trunc(unit, moment)";
/// 3 January 2000, in microseconds since 1970.
pub(super) const A_MONDAY: i64 = 10_959 * MICROS_PER_DAY;

pub(super) fn define(library: &mut Library) {
    library.custom(USAGE, |call| match call.arguments {
        [unit, text] if text.ty == TEXT && text.constant().is_none() => {
            functions::call(call.name, [unit.clone(), read_if_text(text)?]).map(Some)
        }
        _ => check(call, 0, Unit::named),
    });
    library.alias("date_trunc", &["datetrunc"]);
    define_prepared(library, USAGE, &[TEXT, TIMESTAMP], TIMESTAMP, |word| of_timestamps(word, false));
    define_prepared(library, USAGE, &[TEXT, timestamptz()], timestamptz(), |word| of_timestamps(word, true));
    define_prepared(library, USAGE, &[TEXT, TIME], TIME, |word| {
        let unit = Unit::of_clock(word)?;
        each_row(move |time: NaiveTime| time_of(micros_of_day(time) / unit * unit))
    });
    define_prepared(library, USAGE, &[TEXT, INTERVAL], INTERVAL, |word| {
        let unit = Unit::named(word)?;
        each_row(move |length: Interval| of_interval(unit, length))
    });
}

fn of_timestamps(word: &str, has_zone: bool) -> Result<Kernel> {
    let by_length = |width: i64| each_timestamp(move |micros| floor_to(micros, width, A_MONDAY));
    match Unit::named(word)? {
        Unit::Micros(width) => by_length(width),
        Unit::Day => by_length(MICROS_PER_DAY),
        Unit::Week => by_length(DAYS_PER_WEEK * MICROS_PER_DAY),
        Unit::Months(width) if width > MONTHS_PER_YEAR => each_timestamp(move |micros| {
            let year = truncated_year(moment_of(micros)?.year().into(), width / MONTHS_PER_YEAR, has_zone);
            start_of_month(year * MONTHS_PER_YEAR).map(micros_of)
        }),
        Unit::Months(width) => each_timestamp(move |micros| {
            let month = month_number(moment_of(micros)?);
            start_of_month(month - month.rem_euclid(width)).map(micros_of)
        }),
        Unit::IsoYear => each_timestamp(|micros| {
            let first = NaiveDate::from_isoywd_opt(moment_of(micros)?.iso_week().year(), 1, Weekday::Mon);
            Ok(micros_of(first.ok_or_else(out_of_range)?.into()))
        }),
    }
}

/// Before the year 1, DuckDB rounds toward zero. With a zone, what it rounds is the number of the year BC.
fn truncated_year(year: i64, years: i64, has_zone: bool) -> i64 {
    if has_zone && year < 1 { 1 - (1 - year) / years * years } else { year / years * years }
}

fn of_interval(unit: Unit, length: Interval) -> Interval {
    match unit {
        Unit::Months(width) => Interval::of_months(length.months / width * width),
        Unit::IsoYear => Interval::of_months(length.months / MONTHS_PER_YEAR * MONTHS_PER_YEAR),
        Unit::Week => Interval { days: length.days / DAYS_PER_WEEK * DAYS_PER_WEEK, micros: 0, ..length },
        Unit::Day => Interval { micros: 0, ..length },
        Unit::Micros(width) => Interval { micros: length.micros / width * width, ..length },
    }
}

/// The greatest number up to `value` that is whole widths from the origin.
pub(super) fn floor_to(value: i64, width: i64, origin: i64) -> Result<i64> {
    let floor = value.checked_sub(origin).and_then(|distance| value.checked_sub(distance.rem_euclid(width)));
    floor.ok_or_else(out_of_range)
}

/// The months since the start of the year 0.
pub(super) fn month_number(moment: NaiveDateTime) -> i64 {
    i64::from(moment.year()) * MONTHS_PER_YEAR + i64::from(moment.month0())
}

pub(super) fn start_of_month(number: i64) -> Result<NaiveDateTime> {
    let year = i32::try_from(number.div_euclid(MONTHS_PER_YEAR)).map_err(|_| out_of_range())?;
    let month = number.rem_euclid(MONTHS_PER_YEAR) as u32 + 1;
    NaiveDate::from_ymd_opt(year, month, 1).map(Into::into).ok_or_else(out_of_range)
}

//! How far apart two moments are.

use chrono::{DateTime, Datelike, NaiveDateTime, NaiveTime, Utc};

use super::kernels::{check, define_prepared, each_row, micros_of};
use super::truncation::{A_MONDAY, month_number};
use super::units::{DAYS_PER_WEEK, MONTHS_PER_YEAR, Part, Unit};
use crate::fault::out_of_range;
use crate::functions::Library;
use crate::value::intervals::{Interval, MICROS_PER_DAY};
use crate::value::rows::micros_of_day;
use crate::value::types::{INTEGER, TEXT, TIME, TIMESTAMP, timestamptz};
use crate::{Fault, Result};

const DIFF: &str = "date_diff(unit, start, end)";
const SUB: &str = "date_sub(unit, start, end)";

pub(super) fn define(library: &mut Library) {
    library.custom(DIFF, |call| check(call, 0, Unit::named));
    library.alias("date_diff", &["datediff"]);
    define_prepared(library, DIFF, &[TEXT, TIMESTAMP, TIMESTAMP], INTEGER, |word| {
        let unit = Unit::named(word)?;
        each_row(move |start: NaiveDateTime, end: NaiveDateTime| boundaries(unit, start, end))
    });
    define_prepared(library, DIFF, &[TEXT, timestamptz(), timestamptz()], INTEGER, |word| {
        let unit = Unit::named(word)?;
        // Here alone, DuckDB counts the Mondays.
        let counts_mondays = Part::named(word)? == Part::YearWeek;
        each_row(move |start: DateTime<Utc>, end: DateTime<Utc>| {
            if counts_mondays {
                return Ok(week_number(end) - week_number(start));
            }
            boundaries(unit, start.naive_utc(), end.naive_utc())
        })
    });
    define_prepared(library, DIFF, &[TEXT, TIME, TIME], INTEGER, |word| {
        let unit = Unit::of_clock(word)?;
        each_row(move |start: NaiveTime, end: NaiveTime| micros_of_day(end) / unit - micros_of_day(start) / unit)
    });
    define_date_sub(library);
    library.in_sql("date_add(moment, length)", "moment + length");
    library.scalar("age(end, start)", age);
    library.in_sql("age(start)", "age(now()::date, start)");
}

fn define_date_sub(library: &mut Library) {
    library.custom(SUB, |call| if call.arguments.len() == 3 { check(call, 0, Unit::named) } else { Ok(None) });
    library.alias("date_sub", &["datesub"]);
    // Going back, DuckDB counts months from the earlier of two timestamps, but from the later if they have a zone.
    define_prepared(library, SUB, &[TEXT, TIMESTAMP, TIMESTAMP], INTEGER, |word| {
        let unit = Unit::named(word)?;
        each_row(move |start: NaiveDateTime, end: NaiveDateTime| {
            if start > end { whole_units(unit, end, start).map(|count| -count) } else { whole_units(unit, start, end) }
        })
    });
    define_prepared(library, SUB, &[TEXT, timestamptz(), timestamptz()], INTEGER, |word| {
        let unit = Unit::named(word)?;
        if unit == Unit::IsoYear {
            return Err(Fault::unsupported("whole ISO years are not counted between timestamps with a zone")
                .with_hint("write 'year', or use date_diff"));
        }
        each_row(move |start: DateTime<Utc>, end: DateTime<Utc>| whole_units(unit, start.naive_utc(), end.naive_utc()))
    });
    define_prepared(library, SUB, &[TEXT, TIME, TIME], INTEGER, |word| {
        let unit = Unit::of_clock(word)?;
        each_row(move |start: NaiveTime, end: NaiveTime| (micros_of_day(end) - micros_of_day(start)) / unit)
    });
    library.in_sql("date_sub(moment, length)", "moment - length::interval");
}

/// How many times a new unit begins on the way. Weeks are any seven days.
fn boundaries(unit: Unit, start: NaiveDateTime, end: NaiveDateTime) -> Result<i64> {
    let crossed = |width: i64| {
        micros_of(end).div_euclid(width).checked_sub(micros_of(start).div_euclid(width)).ok_or_else(out_of_range)
    };
    match unit {
        Unit::Months(width) => Ok(month_number(end).div_euclid(width) - month_number(start).div_euclid(width)),
        Unit::IsoYear => Ok((end.iso_week().year() - start.iso_week().year()).into()),
        Unit::Week => Ok(crossed(MICROS_PER_DAY)? / DAYS_PER_WEEK),
        Unit::Day => crossed(MICROS_PER_DAY),
        Unit::Micros(width) => crossed(width),
    }
}

fn week_number(instant: DateTime<Utc>) -> i64 {
    (instant.timestamp_micros() - A_MONDAY).div_euclid(DAYS_PER_WEEK * MICROS_PER_DAY)
}

fn whole_units(unit: Unit, start: NaiveDateTime, end: NaiveDateTime) -> Result<i64> {
    let micros = micros_of(end).checked_sub(micros_of(start)).ok_or_else(out_of_range)?;
    Ok(match unit {
        Unit::Months(width) => whole_months(start, end)? / width,
        Unit::IsoYear => whole_months(start, end)? / MONTHS_PER_YEAR,
        Unit::Week => micros / (DAYS_PER_WEEK * MICROS_PER_DAY),
        Unit::Day => micros / MICROS_PER_DAY,
        Unit::Micros(width) => micros / width,
    })
}

/// As many as can be added to the start without passing the end.
fn whole_months(start: NaiveDateTime, end: NaiveDateTime) -> Result<i64> {
    let months = month_number(end) - month_number(start);
    let reached = Interval::of_months(months).after(start)?;
    let has_passed = if months > 0 { reached > end } else { reached < end };
    Ok(if has_passed { months - months.signum() } else { months })
}

/// Field by field. A month that is borrowed has the days of the earlier moment's.
fn age(end: NaiveDateTime, start: NaiveDateTime) -> Result<Interval> {
    if end < start {
        return age(start, end)?.times(-1);
    }
    let mut months = month_number(end) - month_number(start);
    let mut days = i64::from(end.day()) - i64::from(start.day());
    let mut micros = micros_of_day(end.time()) - micros_of_day(start.time());
    if micros < 0 {
        micros += MICROS_PER_DAY;
        days -= 1;
    }
    if days < 0 {
        days += i64::from(start.num_days_in_month());
        months -= 1;
    }
    Ok(Interval { months, days, micros })
}

//! Dates, times and intervals from numbers.

use chrono::{NaiveDate, NaiveDateTime};

use super::kernels::{micros_of, moment_of};
use super::units::MICROS_PER_MILLISECOND;
use crate::fault::out_of_range;
use crate::functions::{self, Call, Library};
use crate::value::Value;
use crate::value::intervals::{
    DAYS_PER_MONTH, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};
use crate::value::rows::{date_of, instant_of, time_of};
use crate::{Fault, Result};

/// A leap second is the first of the next minute.
const MOST_SECONDS: f64 = 61.0;

const WHOLE_UNITS: [(&str, Interval); 11] = [
    ("to_millennia(count)", Interval::of_months(12_000)),
    ("to_centuries(count)", Interval::of_months(1200)),
    ("to_decades(count)", Interval::of_months(120)),
    ("to_years(count)", Interval::of_months(12)),
    ("to_quarters(count)", Interval::of_months(3)),
    ("to_months(count)", Interval::of_months(1)),
    ("to_weeks(count)", Interval::of_days(7)),
    ("to_days(count)", Interval::of_days(1)),
    ("to_hours(count)", Interval::of_micros(MICROS_PER_HOUR)),
    ("to_minutes(count)", Interval::of_micros(MICROS_PER_MINUTE)),
    ("to_microseconds(count)", Interval::of_micros(1)),
];

pub(super) fn define(library: &mut Library) {
    library.in_sql("date(value)", "value::date");
    library.scalar("make_date(year, month, day)", make_date);
    library.scalar("make_date(days)", |days: i64| date_of(days.try_into().map_err(|_| out_of_range())?));
    library.custom("make_date(struct)", date_of_struct);
    library.scalar("make_time(hour, minute, seconds)", |hour: i64, minute: i64, seconds: f64| {
        time_of(clock(hour, minute, seconds)?).map_err(|_| no_time(hour, minute, seconds))
    });
    library.scalar("make_timestamp(year, month, day, hour, minute, seconds)", make_timestamp);
    library.scalar("make_timestamp(microseconds)", moment_of);
    library.in_sql(
        "make_timestamptz(year, month, day, hour, minute, seconds)",
        "make_timestamp(year, month, day, hour, minute, seconds)::timestamptz",
    );
    library.in_sql(
        "make_timestamptz(year, month, day, hour, minute, seconds, zone)",
        "timezone(zone, make_timestamp(year, month, day, hour, minute, seconds))",
    );
    library.scalar("make_timestamptz(microseconds)", instant_of);
    library.scalar("isfinite(moment)", |_: NaiveDateTime| true);
    library.scalar("isinf(moment)", |_: NaiveDateTime| false);
}

pub(super) fn define_intervals(library: &mut Library) {
    for (usage, unit) in WHOLE_UNITS {
        library.scalar(usage, move |count: i64| unit.times(count));
    }
    for (usage, micros) in
        [("to_seconds(count)", MICROS_PER_SECOND), ("to_milliseconds(count)", MICROS_PER_MILLISECOND)]
    {
        library.scalar(usage, move |count: f64| Interval::of_micros(micros).scaled(|part| part * count));
    }
    library.scalar("normalized_interval(length)", |length: Interval| {
        let days = length.days + length.micros.div_euclid(MICROS_PER_DAY);
        Interval {
            months: length.months + days.div_euclid(DAYS_PER_MONTH),
            days: days.rem_euclid(DAYS_PER_MONTH),
            micros: length.micros.rem_euclid(MICROS_PER_DAY),
        }
    });
}

fn make_date(year: i64, month: i64, day: i64) -> Result<NaiveDate> {
    let date = || NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    date().ok_or_else(|| {
        Fault::failed(format!("there is no date {year}-{month:02}-{day:02}"))
            .with_hint("try(…) gives a null for it, and last_day gives the end of a month")
    })
}

fn date_of_struct(call: &Call) -> Result<Option<Value>> {
    let [holder] = call.arguments else { return Ok(None) };
    let field = |name: &str| functions::call("struct_extract", [holder.clone(), Value::literal(name)]);
    let date = || functions::call("make_date", [field("year")?, field("month")?, field("day")?]);
    holder.ty.is_nested().then(date).transpose()
}

fn make_timestamp(year: i64, month: i64, day: i64, hour: i64, minute: i64, seconds: f64) -> Result<NaiveDateTime> {
    moment_of(micros_of(make_date(year, month, day)?.into()) + clock(hour, minute, seconds)?)
}

/// The microseconds since midnight, which may be a whole day's.
fn clock(hour: i64, minute: i64, seconds: f64) -> Result<i64> {
    let is_valid = (0..24).contains(&hour) && (0..60).contains(&minute) && (0.0..MOST_SECONDS).contains(&seconds);
    if !is_valid && (hour, minute, seconds) != (24, 0, 0.0) {
        return Err(no_time(hour, minute, seconds));
    }
    Ok(hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + (seconds * MICROS_PER_SECOND as f64).round() as i64)
}

fn no_time(hour: i64, minute: i64, seconds: f64) -> Fault {
    Fault::failed(format!("there is no time {hour:02}:{minute:02}:{seconds:02}"))
        .with_hint("try(…) gives a null for it, and to_hours makes an interval")
}

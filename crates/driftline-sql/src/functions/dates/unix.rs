//! Moments as counts since 1970, and the functions that take either such a count or text.

use arrow::datatypes::DataType;
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::formats::{read_as_timestamp, takes_postgresql_pattern};
use super::kernels::{check, micros_of, moment_of};
use super::units::{MICROS_PER_MILLISECOND, NANOS_PER_MICROSECOND};
use super::zones::zone_named;
use crate::fault::out_of_range;
use crate::functions::{self, Call, Library};
use crate::value::Value;
use crate::value::cast::{cast, coerce, constant_as, is_quoted_text};
use crate::value::intervals::{Interval, MICROS_PER_SECOND};
use crate::value::rows::{date_of, instant_of, micros_of_day};
use crate::value::types::{DATE, FLOAT, TEXT, TIMESTAMP, has_date, timestamptz};
use crate::{Fault, Result};

const LAST_YEAR: i32 = 9999;

pub(super) fn define(library: &mut Library) {
    define_counts(library);
    library.custom("to_timestamp(text, format, …)", to_timestamp);
    library
        .scalar("to_timestamp(seconds)", |seconds: i64| after_1970(seconds, MICROS_PER_SECOND).map(|it| it.and_utc()));
    library.scalar("to_timestamp(seconds)", instant_of_seconds);
    library.in_sql("from_unixtime(seconds)", "to_timestamp(seconds + 0)::timestamp");
    library.custom("from_unixtime(seconds, zone)", |call| check(call, 1, zone_named));
    library.in_sql("from_unixtime(seconds, zone)", "to_timestamp(seconds + 0)");
    library.custom("to_date(text, format, …)", |call| moment_in(call)?.map(|it| cast(it, &DATE)).transpose());
    library.scalar("to_date(days)", date_of_days);
    define_by_unit(library);
}

fn define_counts(library: &mut Library) {
    let fit = |count: i128| i64::try_from(count).map_err(|_| too_many());
    let nanos = move |micros: i128| fit(micros * i128::from(NANOS_PER_MICROSECOND));
    library.scalar("epoch_ms(moment)", |moment: NaiveDateTime| {
        // Of a timestamp alone, DuckDB rounds them.
        let micros = micros_of(moment);
        (micros + micros.signum() * MICROS_PER_MILLISECOND / 2) / MICROS_PER_MILLISECOND
    });
    library.scalar("epoch_ms(milliseconds)", |count: i64| after_1970(count, MICROS_PER_MILLISECOND));
    library.scalar("epoch_ms(moment)", |time: NaiveTime| micros_of_day(time) / MICROS_PER_MILLISECOND);
    library.scalar("epoch_ms(moment)", move |length: Interval| {
        let of_days = Interval { micros: 0, ..length }.length() / i128::from(MICROS_PER_MILLISECOND);
        fit(of_days + i128::from(length.micros / MICROS_PER_MILLISECOND))
    });
    library.scalar("epoch_us(moment)", micros_of);
    library.scalar("epoch_us(moment)", micros_of_day);
    library.scalar("epoch_us(moment)", move |length: Interval| fit(length.length()));
    library.scalar("epoch_ns(moment)", move |moment: NaiveDateTime| nanos(micros_of(moment).into()));
    library.scalar("epoch_ns(moment)", move |time: NaiveTime| nanos(micros_of_day(time).into()));
    library.scalar("epoch_ns(moment)", move |length: Interval| nanos(length.length()));
    library.scalar("make_timestamp_ms(milliseconds)", |count: i64| after_1970(count, MICROS_PER_MILLISECOND));
    library.scalar("make_timestamp_ns(nanoseconds)", moment_of_nanos);
}

/// DataFusion's functions of these names go through nanoseconds, which reach only from 1677 to 2262.
fn define_by_unit(library: &mut Library) {
    library.custom("to_timestamp_seconds(text, format, …)", |call| truncated(call, "second"));
    library.custom("to_timestamp_millis(text, format, …)", |call| truncated(call, "millisecond"));
    library.custom("to_timestamp_micros(text, format, …)", moment_in);
    library.custom("to_timestamp_nanos(text, format, …)", moment_in);
    library.in_sql("to_timestamp_seconds(count)", "make_timestamp(trunc(count)::bigint * 1000000)");
    library.in_sql("to_timestamp_millis(count)", "make_timestamp_ms(trunc(count)::bigint)");
    library.in_sql("to_timestamp_micros(count)", "make_timestamp(trunc(count)::bigint)");
    library.in_sql("to_timestamp_nanos(count)", "make_timestamp_ns(trunc(count)::bigint)");
    library.custom("to_unixtime(text, format, …)", |call| {
        let Some(moment) = truncated(call, "second")? else { return Ok(None) };
        cast(functions::call("epoch", [moment])?, &DataType::Int64).map(Some)
    });
    library.in_sql("to_unixtime(seconds)", "trunc(seconds)::bigint");
}

fn too_many() -> Fault {
    Fault::failed("the count of so small a unit does not fit int64").with_hint("count in a larger one, as epoch does")
}

fn after_1970(count: i64, unit: i64) -> Result<NaiveDateTime> {
    moment_of(count.checked_mul(unit).ok_or_else(out_of_range)?)
}

fn moment_of_nanos(count: i64) -> Result<NaiveDateTime> {
    moment_of(count.div_euclid(NANOS_PER_MICROSECOND))
}

fn instant_of_seconds(seconds: f64) -> Result<DateTime<Utc>> {
    let micros = (seconds * MICROS_PER_SECOND as f64).round_ties_even();
    if micros.is_nan() { Err(out_of_range()) } else { instant_of(micros as i64) }
}

fn date_of_days(days: i64) -> Result<NaiveDate> {
    let date = i32::try_from(days).ok().and_then(|days| date_of(days).ok());
    date.filter(|date| date.year() <= LAST_YEAR).ok_or_else(|| {
        Fault::failed(format!("{days} days from 1970 are out of range"))
            .with_hint("a cast to date reads a number such as 20310304")
    })
}

/// With a pattern of PostgreSQL's the result has a zone, as it has there.
fn to_timestamp(call: &Call) -> Result<Option<Value>> {
    if let [only] = call.arguments
        && is_quoted_text(only)
        && let Some(seconds) = constant_as(only, &FLOAT)
    {
        return functions::call(call.name, [seconds]).map(Some);
    }
    let ty = if takes_postgresql_pattern(call) { timestamptz() } else { TIMESTAMP };
    moment_in(call)?.map(|moment| coerce(moment, &ty)).transpose()
}

fn truncated(call: &Call, unit: &str) -> Result<Option<Value>> {
    moment_in(call)?.map(|moment| functions::call("date_trunc", [Value::literal(unit), moment])).transpose()
}

/// The timestamp in UTC that the arguments spell, or `None` for a count.
fn moment_in(call: &Call) -> Result<Option<Value>> {
    match call.arguments {
        [only] if only.ty == TEXT || has_date(&only.ty) => {
            cast(cast(only.clone(), &timestamptz())?, &TIMESTAMP).map(Some)
        }
        [text, formats @ ..] if !formats.is_empty() => read_as_timestamp(text, formats),
        _ => Ok(None),
    }
}

//! `date_part`, and a function for each part.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use datafusion::common::ScalarValue;

use super::kernels::{define_prepared, each_row, kernel_name, micros_of, moment_of};
use super::units::{
    DAY_NAMES, DAYS_PER_WEEK, MICROS_PER_MILLISECOND, MONTH_NAMES, MONTHS_PER_YEAR, NANOS_PER_MICROSECOND, Part,
};
use crate::Result;
use crate::fault::out_of_range;
use crate::functions::{self, Call, Library, nested};
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::conditions::{is_present, only_if};
use crate::value::intervals::{Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::value::kernel::Kernel;
use crate::value::rows::micros_of_day;
use crate::value::types::{FLOAT, INTEGER, INTERVAL, TEXT, TIME, TIMESTAMP, timestamptz};

const JULIAN_DAY_OF_1970: i64 = 2_440_588;
/// In the seconds of an interval, a year has 365 days and a quarter, which is this much more than twelve months.
const MICROS_BEYOND_MONTHS: i64 = 5 * MICROS_PER_DAY + 6 * MICROS_PER_HOUR;

const WHOLE_PARTS: [(&str, Part); 23] = [
    ("millennium(moment)", Part::Millennium),
    ("century(moment)", Part::Century),
    ("decade(moment)", Part::Decade),
    ("year(moment)", Part::Year),
    ("quarter(moment)", Part::Quarter),
    ("month(moment)", Part::Month),
    ("day(moment)", Part::Day),
    ("hour(moment)", Part::Hour),
    ("minute(moment)", Part::Minute),
    ("second(moment)", Part::Second),
    ("millisecond(moment)", Part::Millisecond),
    ("microsecond(moment)", Part::Microsecond),
    ("nanosecond(moment)", Part::Nanosecond),
    ("era(moment)", Part::Era),
    ("week(moment)", Part::Week),
    ("yearweek(moment)", Part::YearWeek),
    ("isoyear(moment)", Part::IsoYear),
    ("dayofweek(moment)", Part::DayOfWeek),
    ("isodow(moment)", Part::IsoDayOfWeek),
    ("dayofyear(moment)", Part::DayOfYear),
    ("timezone(moment)", Part::Offset),
    ("timezone_hour(moment)", Part::Offset),
    ("timezone_minute(moment)", Part::Offset),
];

pub(super) fn define(library: &mut Library) {
    for (usage, part) in WHOLE_PARTS {
        define_whole(library, usage, part);
    }
    library.alias("day", &["dayofmonth"]);
    library.alias("dayofweek", &["weekday"]);
    library.alias("week", &["weekofyear"]);
    library.scalar("epoch(moment)", |moment: NaiveDateTime| seconds_of(micros_of(moment)));
    library.scalar("epoch(moment)", |time: NaiveTime| seconds_of(micros_of_day(time)));
    library.scalar("epoch(moment)", seconds_in);
    library.scalar("julian(moment)", julian);
    library.scalar("dayname(date)", |it: NaiveDateTime| name_at(&DAY_NAMES, it.weekday().num_days_from_sunday()));
    library.scalar("monthname(date)", |it: NaiveDateTime| name_at(&MONTH_NAMES, it.month0()));
    library.scalar("days_in_month(date)", |it: NaiveDateTime| i64::from(it.num_days_in_month()));
    library.scalar("last_day(date)", |it: NaiveDateTime| {
        it.date().with_day(it.num_days_in_month().into()).ok_or_else(out_of_range)
    });
    define_date_part(library);
}

fn name_at(names: &[&str], position: u32) -> Option<String> {
    names.get(position as usize).map(|name| (*name).into())
}

fn define_whole(library: &mut Library, usage: &'static str, part: Part) {
    let kernel = Kernel::new(&kernel_name(usage, &[TIMESTAMP]), move |arguments| {
        let timestamps = arguments.values[0].as_primitive::<TimestampMicrosecondType>();
        Ok(Arc::new(match (of_clock(part), of_date(part)) {
            (Some(read), _) => timestamps.unary::<_, Int64Type>(|micros| read(micros.rem_euclid(MICROS_PER_DAY))),
            (_, Some(read)) => timestamps.try_unary(|micros| moment_of(micros).map(|moment| read(moment.date())))?,
            _ => return Err(part.missing_in("a timestamp")),
        }))
    });
    library.kernel_form(usage, &[TIMESTAMP], INTEGER, kernel.safe());
    if let Some(read) = of_clock(part) {
        library.scalar(usage, move |time: NaiveTime| read(micros_of_day(time)));
    }
    if of_interval(part, Interval::default()).is_some() {
        library.scalar(usage, move |length: Interval| of_interval(part, length));
    }
}

fn define_date_part(library: &mut Library) {
    const USAGE: &str = "date_part(part, moment)";
    library.custom(USAGE, with_constant_part);
    library.alias("date_part", &["datepart"]);
    // A part that varies from row to row may be one with a fraction.
    define_prepared(library, USAGE, &[TEXT, TIMESTAMP], FLOAT, |word| {
        let part = Part::named(word)?;
        each_row(move |moment: NaiveDateTime| match (part, of_clock(part)) {
            (Part::Epoch, _) => Some(seconds_of(micros_of(moment))),
            (Part::Julian, _) => Some(julian(moment)),
            (_, Some(read)) => Some(read(micros_of_day(moment.time())) as f64),
            _ => of_date(part).map(|read| read(moment.date()) as f64),
        })
    });
    define_prepared(library, USAGE, &[TEXT, TIME], FLOAT, |word| match Part::named(word)? {
        Part::Epoch => each_row(|time: NaiveTime| seconds_of(micros_of_day(time))),
        part => {
            let read = of_clock(part).ok_or_else(|| part.missing_in("a time"))?;
            each_row(move |time: NaiveTime| read(micros_of_day(time)) as f64)
        }
    });
    define_prepared(library, USAGE, &[TEXT, INTERVAL], FLOAT, |word| match Part::named(word)? {
        Part::Epoch => each_row(seconds_in),
        part => each_row(move |length: Interval| {
            of_interval(part, length).map(|count| count as f64).ok_or_else(|| part.missing_in("an interval"))
        }),
    });
}

/// It is the part's own function. A list of parts gives a struct.
fn with_constant_part(call: &Call) -> Result<Option<Value>> {
    let [parts, moment] = call.arguments else { return Ok(None) };
    let moment = read_if_text(moment)?;
    if !(moment.ty.is_temporal() || moment.ty.is_null() || moment.ty == TEXT) {
        return Ok(None);
    }
    let one = |word: &str| {
        let part = Part::named(word)?;
        match moment.ty {
            _ if part == Part::Epoch => {}
            TIME if of_clock(part).is_none() => return Err(part.missing_in("a time")),
            INTERVAL if of_interval(part, Interval::default()).is_none() => return Err(part.missing_in("an interval")),
            _ => {}
        }
        functions::call(part.name(), [moment.clone()])
    };
    let Some(ScalarValue::List(lists)) = parts.constant().filter(|_| !parts.is_null()) else {
        return parts.constant_text().map(one).transpose();
    };
    let words = cast(&lists.value(0), &TEXT)?;
    let words = words.as_string::<i32>().iter().map(|word| word.unwrap_or("null"));
    let fields = words.map(|word| Ok((word.to_owned(), one(word)?))).collect::<Result<Vec<_>>>()?;
    (!fields.is_empty()).then(|| only_if(is_present(moment.clone()), nested::record(fields)?)).transpose()
}

/// A column of text is taken for timestamps, in UTC if they have a zone.
pub(super) fn read_if_text(value: &Value) -> Result<Value> {
    if value.ty != TEXT || value.constant().is_some() {
        return Ok(value.clone());
    }
    coerce(coerce(value.clone(), &timestamptz())?, &TIMESTAMP)
}

/// How to get the part from the microseconds since midnight.
fn of_clock(part: Part) -> Option<fn(i64) -> i64> {
    Some(match part {
        Part::Hour => |micros| micros / MICROS_PER_HOUR,
        Part::Minute => |micros| micros % MICROS_PER_HOUR / MICROS_PER_MINUTE,
        Part::Second => |micros| micros % MICROS_PER_MINUTE / MICROS_PER_SECOND,
        Part::Millisecond => |micros| micros % MICROS_PER_MINUTE / MICROS_PER_MILLISECOND,
        Part::Microsecond => |micros| micros % MICROS_PER_MINUTE,
        Part::Nanosecond => |micros| micros % MICROS_PER_MINUTE * NANOS_PER_MICROSECOND,
        Part::Offset => |_| 0,
        _ => return None,
    })
}

fn of_date(part: Part) -> Option<fn(NaiveDate) -> i64> {
    Some(match part {
        Part::Millennium => |date| period_of(date, 1000),
        Part::Century => |date| period_of(date, 100),
        Part::Decade => |date| (date.year() / 10).into(),
        Part::Year => |date| date.year().into(),
        Part::Quarter => |date| date.quarter().into(),
        Part::Month => |date| date.month().into(),
        Part::Day => |date| date.day().into(),
        Part::Era => |date| (date.year() > 0).into(),
        Part::Week => |date| date.iso_week().week().into(),
        Part::YearWeek => year_and_week,
        Part::IsoYear => |date| date.iso_week().year().into(),
        Part::DayOfWeek => |date| date.weekday().num_days_from_sunday().into(),
        Part::IsoDayOfWeek => |date| date.weekday().number_from_monday().into(),
        Part::DayOfYear => |date| date.ordinal().into(),
        _ => return None,
    })
}

/// The first century or millennium begins with the year 1.
pub(super) fn period_of(date: NaiveDate, years: i64) -> i64 {
    let year = i64::from(date.year());
    if year > 0 { (year - 1) / years + 1 } else { year / years - 1 }
}

fn year_and_week(date: NaiveDate) -> i64 {
    let year = i64::from(date.iso_week().year());
    let week = i64::from(date.iso_week().week());
    year * 100 + if year > 0 { week } else { -week }
}

fn of_interval(part: Part, length: Interval) -> Option<i64> {
    let years = length.months / MONTHS_PER_YEAR;
    let months = length.months % MONTHS_PER_YEAR;
    Some(match part {
        Part::Millennium => years / 1000,
        Part::Century => years / 100,
        Part::Decade => years / 10,
        Part::Year => years,
        Part::Quarter => months / 3 + 1,
        Part::Month => months,
        Part::Week => length.days / DAYS_PER_WEEK,
        Part::Day => length.days,
        Part::Offset => return None,
        _ => of_clock(part)?(length.micros),
    })
}

fn seconds_of(micros: i64) -> f64 {
    micros as f64 / MICROS_PER_SECOND as f64
}

fn seconds_in(length: Interval) -> f64 {
    let beyond = i128::from(length.months / MONTHS_PER_YEAR) * i128::from(MICROS_BEYOND_MONTHS);
    let of_days = (Interval { micros: 0, ..length }.length() + beyond) / i128::from(MICROS_PER_SECOND);
    of_days as f64 + seconds_of(length.micros)
}

pub(super) fn julian_day(moment: NaiveDateTime) -> i64 {
    micros_of(moment).div_euclid(MICROS_PER_DAY) + JULIAN_DAY_OF_1970
}

fn julian(moment: NaiveDateTime) -> f64 {
    julian_day(moment) as f64 + micros_of_day(moment.time()) as f64 / MICROS_PER_DAY as f64
}

//! The parts of a date or a time, by name, and the units that they count in.

use driftline_contract::nearest;

use crate::value::intervals::{MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::{Fault, Result};

pub(super) const MICROS_PER_MILLISECOND: i64 = 1000;
pub(super) const NANOS_PER_MICROSECOND: i64 = 1000;
pub(super) const DAYS_PER_WEEK: i64 = 7;
pub(super) const MONTHS_PER_YEAR: i64 = 12;

pub(super) const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The first name of each is that of its function.
const NAMES: [(Part, &str); 25] = [
    (Part::Year, "year years yr yrs y"),
    (Part::Month, "month months mon mons"),
    (Part::Day, "day days d dayofmonth"),
    (Part::Hour, "hour hours hr hrs h"),
    (Part::Minute, "minute minutes min mins m"),
    (Part::Second, "second seconds sec secs s"),
    (Part::Millisecond, "millisecond milliseconds msecond mseconds msec msecs ms"),
    (Part::Microsecond, "microsecond microseconds usecond useconds usec usecs us"),
    (Part::Nanosecond, "nanosecond nanoseconds"),
    (Part::Quarter, "quarter quarters"),
    (Part::Decade, "decade decades dec decs"),
    (Part::Century, "century centuries cent c"),
    (Part::Millennium, "millennium millennia millenniums millenium mil mils"),
    (Part::Era, "era"),
    (Part::Week, "week weeks w weekofyear"),
    (Part::YearWeek, "yearweek"),
    (Part::IsoYear, "isoyear"),
    (Part::DayOfWeek, "dayofweek dow weekday"),
    (Part::IsoDayOfWeek, "isodow"),
    (Part::DayOfYear, "dayofyear doy"),
    (Part::Epoch, "epoch"),
    (Part::Julian, "julian jd"),
    (Part::Offset, "timezone"),
    (Part::Offset, "timezone_hour"),
    (Part::Offset, "timezone_minute"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Millennium,
    Century,
    Decade,
    Year,
    Quarter,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
    Era,
    Week,
    YearWeek,
    IsoYear,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    Epoch,
    Julian,
    /// From UTC, which is the session's zone.
    Offset,
}

/// What a moment is truncated to, or a difference is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Months(i64),
    IsoYear,
    Week,
    Day,
    Micros(i64),
}

impl Part {
    pub(super) fn named(word: &str) -> Result<Self> {
        let is_named = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(word));
        NAMES.iter().find(|(_, names)| is_named(names)).map(|(part, _)| *part).ok_or_else(|| {
            let hint = match nearest(word, NAMES.iter().map(|(part, _)| part.name())) {
                Some(name) => format!("did you mean '{name}'?"),
                None => "write year, quarter, month, week, day, hour, minute or second".into(),
            };
            Fault::invalid(format!("`{word}` is no part of a date or a time")).with_hint(hint)
        })
    }

    pub(super) fn name(self) -> &'static str {
        let names = NAMES.iter().find(|(part, _)| *part == self);
        names.and_then(|(_, names)| names.split(' ').next()).unwrap_or_default()
    }

    /// Says that a value of this kind, such as "a time", lacks the part.
    pub(super) fn missing_in(self, kind: &str) -> Fault {
        Fault::invalid(format!("{kind} has no part `{}`", self.name())).with_hint("add it to a date first")
    }
}

impl Unit {
    pub(super) fn named(word: &str) -> Result<Self> {
        Ok(match Part::named(word)? {
            Part::Millennium => Self::Months(1000 * MONTHS_PER_YEAR),
            Part::Century => Self::Months(100 * MONTHS_PER_YEAR),
            Part::Decade => Self::Months(10 * MONTHS_PER_YEAR),
            Part::Year => Self::Months(MONTHS_PER_YEAR),
            Part::Quarter => Self::Months(3),
            Part::Month => Self::Months(1),
            Part::IsoYear => Self::IsoYear,
            Part::Week | Part::YearWeek => Self::Week,
            Part::Day | Part::DayOfWeek | Part::IsoDayOfWeek | Part::DayOfYear | Part::Julian => Self::Day,
            Part::Hour => Self::Micros(MICROS_PER_HOUR),
            Part::Minute => Self::Micros(MICROS_PER_MINUTE),
            Part::Second | Part::Epoch => Self::Micros(MICROS_PER_SECOND),
            Part::Millisecond => Self::Micros(MICROS_PER_MILLISECOND),
            Part::Microsecond => Self::Micros(1),
            Part::Nanosecond | Part::Era | Part::Offset => {
                return Err(Fault::invalid(format!("`{word}` is no unit of dates or times"))
                    .with_hint("write a unit from microsecond to millennium"));
            }
        })
    }

    /// The microseconds in a unit that a time of day has.
    pub(super) fn of_clock(word: &str) -> Result<i64> {
        match Self::named(word)? {
            Self::Micros(micros) => Ok(micros),
            _ => Err(Part::named(word)?.missing_in("a time")),
        }
    }
}

//! Lengths of time: months, days and microseconds, which are kept apart since months and days vary in length.

use std::fmt;

use arrow::datatypes::IntervalMonthDayNano;
use chrono::{Months, NaiveDateTime, TimeDelta};

use crate::fault::out_of_range;
use crate::{Fault, Result};

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub(crate) const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub(crate) const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// When intervals are compared, or a month is divided.
pub(crate) const DAYS_PER_MONTH: i64 = 30;

const UNITS: [(&str, Interval); 13] = [
    ("millennium millennia millenniums mil mils", Interval::of_months(12_000)),
    ("century centuries cent c", Interval::of_months(1200)),
    ("decade decades dec decs", Interval::of_months(120)),
    ("year years yr yrs y", Interval::of_months(12)),
    ("quarter quarters", Interval::of_months(3)),
    ("month months mon mons", Interval::of_months(1)),
    ("week weeks w", Interval::of_days(7)),
    ("day days d", Interval::of_days(1)),
    ("hour hours hr hrs h", Interval::of_micros(MICROS_PER_HOUR)),
    ("minute minutes min mins m", Interval::of_micros(MICROS_PER_MINUTE)),
    ("second seconds sec secs s", Interval::of_micros(MICROS_PER_SECOND)),
    ("millisecond milliseconds msecond mseconds msec msecs ms", Interval::of_micros(1000)),
    ("microsecond microseconds usecond useconds usec usecs us", Interval::of_micros(1)),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interval {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
}

/// Whether it is the whole word for a unit, as may follow `INTERVAL 3`. A short one there is an alias.
pub(crate) fn is_unit(word: &str) -> bool {
    UNITS.iter().any(|(names, _)| names.split(' ').take(2).any(|name| name.eq_ignore_ascii_case(word)))
}

fn too_long() -> Fault {
    Fault::failed("an interval is too long").with_hint("its hours may add up to 292 years; give more than that in days")
}

impl Interval {
    pub(crate) const fn of_months(months: i64) -> Self {
        Self { months, days: 0, micros: 0 }
    }

    pub(crate) const fn of_days(days: i64) -> Self {
        Self { months: 0, days, micros: 0 }
    }

    pub(crate) const fn of_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// One of the unit that this word names.
    pub(crate) fn unit(word: &str) -> Option<Self> {
        let is_named = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(word));
        UNITS.iter().find(|(names, _)| is_named(names)).map(|(_, unit)| *unit)
    }

    /// With whole days as days.
    pub(crate) fn between(later: NaiveDateTime, earlier: NaiveDateTime) -> Self {
        let micros = i128::from(later.and_utc().timestamp_micros()) - i128::from(earlier.and_utc().timestamp_micros());
        let day = i128::from(MICROS_PER_DAY);
        Self { months: 0, days: (micros / day) as i64, micros: (micros % day) as i64 }
    }

    /// By which intervals are compared.
    pub(crate) fn length(self) -> i128 {
        let days = i128::from(self.months) * i128::from(DAYS_PER_MONTH) + i128::from(self.days);
        days * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    /// The reverse of [`Self::length`], in the largest units.
    pub(crate) fn of_length(micros: i128) -> Self {
        let days = (micros / i128::from(MICROS_PER_DAY)) as i64;
        let micros = (micros % i128::from(MICROS_PER_DAY)) as i64;
        Self { months: days / DAYS_PER_MONTH, days: days % DAYS_PER_MONTH, micros }
    }

    pub(crate) fn has_negative_part(self) -> bool {
        self.months < 0 || self.days < 0 || self.micros < 0
    }

    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        let sum = |a: i64, b: i64| a.checked_add(b).ok_or_else(too_long);
        let months = sum(self.months, other.months)?;
        Ok(Self { months, days: sum(self.days, other.days)?, micros: sum(self.micros, other.micros)? })
    }

    pub(crate) fn times(self, factor: i64) -> Result<Self> {
        let product = |part: i64| part.checked_mul(factor).ok_or_else(too_long);
        Ok(Self { months: product(self.months)?, days: product(self.days)?, micros: product(self.micros)? })
    }

    /// As in PostgreSQL, a part of a month becomes days, and a part of a day becomes time.
    pub(crate) fn scaled(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        let to_micro = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let months = scale(self.months as f64);
        let days = scale(self.days as f64);
        let days_of_months = to_micro(months.fract() * DAYS_PER_MONTH as f64);
        let seconds_per_day = (MICROS_PER_DAY / MICROS_PER_SECOND) as f64;
        let seconds = to_micro((days.fract() + days_of_months.fract()) * seconds_per_day);
        let whole_days = (seconds / seconds_per_day).trunc();
        let micros = (scale(self.micros as f64) + (seconds - whole_days * seconds_per_day) * 1e6).round_ties_even();
        let whole = |value: f64| if value.abs() < i64::MAX as f64 { Ok(value as i64) } else { Err(too_long()) };
        let days = whole(days.trunc() + days_of_months.trunc() + whole_days)?;
        Ok(Self { months: whole(months)?, days, micros: whole(micros)? })
    }

    /// The months come first, and stop at a shorter month's last day.
    pub(crate) fn after(self, start: NaiveDateTime) -> Result<NaiveDateTime> {
        let moved = || {
            let months = Months::new(self.months.unsigned_abs().try_into().ok()?);
            let moved =
                if self.months < 0 { start.checked_sub_months(months) } else { start.checked_add_months(months) };
            let moved = moved?.checked_add_signed(TimeDelta::try_days(self.days)?)?;
            moved.checked_add_signed(TimeDelta::microseconds(self.micros))
        };
        moved().ok_or_else(out_of_range)
    }

    pub(crate) fn to_arrow(self) -> Result<IntervalMonthDayNano> {
        let fit = || {
            let nanos = self.micros.checked_mul(1000)?;
            Some(IntervalMonthDayNano::new(self.months.try_into().ok()?, self.days.try_into().ok()?, nanos))
        };
        fit().ok_or_else(too_long)
    }

    /// Such as `1 year 2 days 03:04:05`, or `2h ago`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        // A file's durations are written as ISO 8601 has them, in seconds.
        match text
            .split_once('P')
            .map(|(sign, rest)| (sign, rest.strip_prefix('T').and_then(|it| it.strip_suffix('S'))))
        {
            Some((sign @ ("" | "-"), Some(seconds))) => {
                return amount(&format!("{sign}{seconds}"), Self::unit("second")?);
            }
            _ if text == "P0D" => return Some(Self::default()),
            _ => {}
        }
        let mut rest = text.trim().trim_start_matches('@').trim_start();
        let mut total = Self::default();
        let mut is_first = true;
        while is_first || !rest.is_empty() {
            if !is_first && rest.eq_ignore_ascii_case("ago") {
                return total.times(-1).ok();
            }
            let (number, after) = split_while(rest, |letter| letter.is_ascii_digit() || "+-.:".contains(letter));
            let part = if number.contains(':') {
                rest = after;
                clock(number)?
            } else {
                let (word, after) = split_while(after, char::is_alphabetic);
                rest = after;
                let is_bare_number = is_first && word.is_empty() && rest.is_empty();
                amount(number, Self::unit(if is_bare_number { "second" } else { word })?)?
            };
            total = total.plus(part).ok()?;
            is_first = false;
        }
        Some(total)
    }
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    let (part, rest) = text.split_at(text.find(|letter| !belongs(letter)).unwrap_or(text.len()));
    (part, rest.trim_start())
}

fn amount(number: &str, unit: Interval) -> Option<Interval> {
    if let Ok(count) = number.parse() {
        return unit.times(count).ok();
    }
    let count: f64 = number.parse().ok()?;
    let length = unit.scaled(|part| part * count).ok()?;
    // A part of a year is rounded to months, and a part of a quarter to days.
    Some(match unit.months {
        0 | 1 => length,
        3 => Interval { days: length.days + length.micros * 2 / MICROS_PER_DAY, micros: 0, ..length },
        _ => Interval::of_months(length.months + length.days * 2 / DAYS_PER_MONTH),
    })
}

fn clock(text: &str) -> Option<Interval> {
    let mut parts = text.trim_start_matches(['-', '+']).split(':');
    let hours: i64 = parts.next()?.parse().ok()?;
    let minutes = parts.next()?.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
    let seconds = parts.next().map_or(Some(0.0), |seconds| seconds.parse::<f64>().ok());
    let seconds = seconds.filter(|seconds| (0.0..60.0).contains(seconds) && parts.next().is_none())?;
    let within_hour = i64::from(minutes) * MICROS_PER_MINUTE + (seconds * 1e6).round() as i64;
    let micros = hours.checked_mul(MICROS_PER_HOUR)?.checked_add(within_hour)?;
    Some(Interval::of_micros(if text.starts_with('-') { -micros } else { micros }))
}

impl From<IntervalMonthDayNano> for Interval {
    fn from(value: IntervalMonthDayNano) -> Self {
        Self { months: value.months.into(), days: value.days.into(), micros: value.nanoseconds / 1000 }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [(self.months / 12, "year"), (self.months % 12, "month"), (self.days, "day")];
        let counted = |(count, unit): (i64, &str)| format!("{count} {unit}{}", if count.abs() == 1 { "" } else { "s" });
        let mut parts: Vec<String> = counts.into_iter().filter(|(count, _)| *count != 0).map(counted).collect();
        if self.micros != 0 || parts.is_empty() {
            parts.push(format!("{}{}", if self.micros < 0 { "-" } else { "" }, clock_text(self.micros.abs())));
        }
        f.write_str(&parts.join(" "))
    }
}

/// As in `09:30:00.25`.
pub(crate) fn clock_text(micros: i64) -> String {
    let hours = micros / MICROS_PER_HOUR;
    let whole = format!("{hours:02}:{:02}:{:02}", micros / MICROS_PER_MINUTE % 60, micros / MICROS_PER_SECOND % 60);
    match micros % MICROS_PER_SECOND {
        0 => whole,
        fraction => format!("{whole}.{fraction:06}").trim_end_matches('0').into(),
    }
}

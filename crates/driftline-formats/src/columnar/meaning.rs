//! Stored values that mean something other than their Arrow type says.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, IntervalMonthDayNanoArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Date32Type, Int64Type, IntervalMonthDayNano, IntervalUnit, TimeUnit};
use driftline_core::{Error, ErrorCode, Result};

use super::calendar::{FIRST_DAY_OF_AGREED_ZONES, to_gregorian};
use super::pandas::Period;

#[derive(Clone, Debug)]
pub(super) enum Meaning {
    /// Twelve bytes: months, days and milliseconds. They have no sign in Parquet, but Arrow's writer gives them one.
    Interval {
        is_signed: bool,
    },
    /// Dates or timestamps in the older calendar, by a writer in UTC or in this zone.
    Julian {
        zone: Option<String>,
    },
    Period(Period),
}

impl Meaning {
    pub(super) fn data_type(&self, stored: &DataType) -> DataType {
        match self {
            Self::Interval { .. } => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Julian { .. } => plain_type(stored).clone(),
            Self::Period(period) => period.data_type(),
        }
    }

    /// The values in [`Self::data_type`].
    pub(super) fn interpret(&self, stored: &ArrayRef, column: &str) -> Result<ArrayRef> {
        let stored = &cast(stored, plain_type(stored.data_type()))?;
        let too_far = || {
            Error::new(ErrorCode::ValueDoesNotFit, format!("the column `{column}` has a date outside the calendar"))
                .with_column(column)
                .with_hint("have the file written again without it")
        };
        match (self, stored.data_type()) {
            (Self::Interval { is_signed }, DataType::FixedSizeBinary(12)) => {
                let values = stored.as_fixed_size_binary().iter().map(|bytes| Some(interval(bytes?, *is_signed)));
                Ok(Arc::new(values.collect::<IntervalMonthDayNanoArray>()))
            }
            (Self::Julian { .. }, DataType::Date32) => {
                let days = stored.as_primitive::<Date32Type>();
                Ok(Arc::new(days.try_unary::<_, Date32Type, _>(|day| to_gregorian(day).ok_or_else(too_far))?))
            }
            (Self::Julian { zone }, DataType::Timestamp(unit, _)) => {
                let per_day = counts_per_day(*unit);
                map_counts(stored, stored.data_type(), |count| {
                    let day = count.div_euclid(per_day);
                    if day >= FIRST_DAY_OF_AGREED_ZONES.into() {
                        return Ok(count);
                    } else if let Some(zone) = zone {
                        return Err(in_another_zone(column, zone));
                    }
                    let named = i32::try_from(day).ok().and_then(to_gregorian).ok_or_else(too_far)?;
                    count.checked_add((i64::from(named) - day) * per_day).ok_or_else(too_far)
                })
            }
            (Self::Period(period), _) => {
                map_counts(stored, &period.data_type(), |number| period.start(number).ok_or_else(too_far))
            }
            _ => Ok(Arc::clone(stored)),
        }
    }
}

pub(super) fn plain_type(stored: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = stored { values } else { stored }
}

fn map_counts(stored: &ArrayRef, to: &DataType, map: impl Fn(i64) -> Result<i64>) -> Result<ArrayRef> {
    let counts = cast(stored, &DataType::Int64)?.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(map)?;
    let checked = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(&counts, to, &checked).map_err(super::damaged)
}

fn counts_per_day(unit: TimeUnit) -> i64 {
    86_400
        * match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        }
}

fn in_another_zone(column: &str, zone: &str) -> Error {
    Error::new(
        ErrorCode::UnsupportedFile,
        format!("the column `{column}` has a time before 1900 in Spark's older calendar, as kept in {zone}"),
    )
    .with_column(column)
    .with_hint("have it written with Spark's datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED")
}

fn interval(bytes: &[u8], is_signed: bool) -> IntervalMonthDayNano {
    let [months, days, millis] = std::array::from_fn(|part| i32::from_le_bytes(bytes.as_chunks().0[part]));
    let millis = if is_signed { i64::from(millis) } else { i64::from(millis.cast_unsigned()) };
    IntervalMonthDayNano::new(months, days, millis * 1_000_000)
}

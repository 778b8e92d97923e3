//! The time zone of a column whose values give no offset.

use arrow::array::timezone::Tz;
use chrono::{DateTime, Datelike, LocalResult, NaiveDateTime, Offset, TimeZone};
use driftline_core::{Error, ErrorCode, Result};

/// The zones' tables end with this year.
const LAST_YEAR: i32 = 2099;

#[derive(Clone, Debug)]
pub struct Zone {
    name: String,
    rules: Tz,
}

impl Zone {
    pub fn named(name: &str) -> Result<Self> {
        let unknown = |_| {
            Error::new(ErrorCode::InvalidOption, format!("there is no time zone `{name}`"))
                .with_hint("write a name such as America/New_York, or UTC")
        };
        Ok(Self { name: name.into(), rules: name.parse().map_err(unknown)? })
    }

    /// Its seconds east of UTC when its clocks show `local`, in microseconds. The error follows the value in a sentence.
    pub(crate) fn offset_at(&self, local: i64) -> Result<i64, String> {
        let local = DateTime::from_timestamp_micros(local).ok_or("is out of range")?.naive_utc();
        match self.rules.offset_from_local_datetime(&within_tables(local)) {
            LocalResult::Single(offset) => Ok(offset.fix().local_minus_utc().into()),
            LocalResult::Ambiguous(..) => Err(format!("comes twice in {}, as the clocks go back", self.name)),
            LocalResult::None => Err(format!("never comes in {}, as the clocks go forward", self.name)),
        }
    }
}

/// Past the end of the tables, clocks change as in their last year that has this date on the same weekday.
fn within_tables(moment: NaiveDateTime) -> NaiveDateTime {
    if moment.year() <= LAST_YEAR {
        return moment;
    }
    let mut earlier = (0..=LAST_YEAR).rev().filter_map(|year| moment.with_year(year));
    earlier.find(|earlier| earlier.weekday() == moment.weekday()).unwrap_or(moment)
}

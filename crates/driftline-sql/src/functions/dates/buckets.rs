//! The start of the period of a given width that a moment falls in.

use arrow::array::timezone::Tz;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::kernels::{define_prepared, each_row, micros_of, moment_of};
use super::truncation::{A_MONDAY, floor_to, month_number, start_of_month};
use super::zones::{instant_at, local_time, zone_named};
use crate::fault::out_of_range;
use crate::functions::Library;
use crate::value::intervals::Interval;
use crate::value::types::{INTERVAL, TEXT, timestamptz};
use crate::{Fault, Result};

/// A type that is put in buckets as a timestamp.
trait Moment: Copy {
    fn to_timestamp(self) -> NaiveDateTime;

    fn of_timestamp(timestamp: NaiveDateTime) -> Self;
}

impl Moment for NaiveDateTime {
    fn to_timestamp(self) -> NaiveDateTime {
        self
    }

    fn of_timestamp(timestamp: NaiveDateTime) -> Self {
        timestamp
    }
}

impl Moment for DateTime<Utc> {
    fn to_timestamp(self) -> NaiveDateTime {
        self.naive_utc()
    }

    fn of_timestamp(timestamp: NaiveDateTime) -> Self {
        timestamp.and_utc()
    }
}

impl Moment for NaiveDate {
    fn to_timestamp(self) -> NaiveDateTime {
        self.into()
    }

    fn of_timestamp(timestamp: NaiveDateTime) -> Self {
        timestamp.date()
    }
}

impl Moment for NaiveTime {
    fn to_timestamp(self) -> NaiveDateTime {
        DateTime::UNIX_EPOCH.date_naive().and_time(self)
    }

    fn of_timestamp(timestamp: NaiveDateTime) -> Self {
        timestamp.time()
    }
}

pub(super) fn define(library: &mut Library) {
    macro_rules! define_for {
        ($($moment:ty),+) => {$(
            library.scalar("time_bucket(width, moment)", bucket::<$moment>);
            library.scalar("time_bucket(width, moment, origin)", bucket_from::<$moment>);
            library.scalar("time_bucket(width, moment, offset)", bucket_moved::<$moment>);
        )+};
    }
    define_for!(NaiveDateTime, DateTime<Utc>, NaiveDate, NaiveTime);
    define_prepared(
        library,
        "time_bucket(width, moment, zone)",
        &[INTERVAL, timestamptz(), TEXT],
        timestamptz(),
        |name| {
            let zone = zone_named(name)?;
            each_row(move |width: Interval, instant: DateTime<Utc>| bucket_in(zone, width, instant))
        },
    );
    library.scalar("date_bin(width, moment)", bin::<NaiveDateTime>);
    library.scalar("date_bin(width, moment)", bin::<DateTime<Utc>>);
    library.scalar("date_bin(width, moment)", bin::<NaiveTime>);
    library.scalar("date_bin(width, moment, origin)", bin_from::<NaiveDateTime>);
    library.scalar("date_bin(width, moment, origin)", bin_from::<DateTime<Utc>>);
    library.scalar("date_bin(width, moment, origin)", bin_from::<NaiveTime>);
}

enum Width {
    Months(i64),
    Micros(i64),
}

impl Width {
    fn of(width: Interval) -> Result<Self> {
        if width.months != 0 && (width.days != 0 || width.micros != 0) {
            return Err(Fault::failed(format!("a bucket cannot be {width} wide, since months vary in length"))
                .with_hint("give either months, or days and hours"));
        } else if width.length() <= 0 {
            return Err(Fault::failed(format!("a bucket cannot be {width} wide")).with_hint("give a width above zero"));
        } else if width.months != 0 {
            return Ok(Self::Months(width.months));
        }
        width.length().try_into().map(Self::Micros).map_err(|_| out_of_range())
    }
}

/// Of the origin of buckets of months, only the month counts.
fn start_of_bucket(width: Interval, moment: NaiveDateTime, origin: NaiveDateTime) -> Result<NaiveDateTime> {
    match Width::of(width)? {
        Width::Months(months) => start_of_month(floor_to(month_number(moment), months, month_number(origin))?),
        Width::Micros(micros) => moment_of(floor_to(micros_of(moment), micros, micros_of(origin))?),
    }
}

fn bucket<T: Moment>(width: Interval, moment: T) -> Result<T> {
    start_of_bucket(width, moment.to_timestamp(), moment_of(A_MONDAY)?).map(T::of_timestamp)
}

fn bucket_from<T: Moment>(width: Interval, moment: T, origin: T) -> Result<T> {
    start_of_bucket(width, moment.to_timestamp(), origin.to_timestamp()).map(T::of_timestamp)
}

fn bucket_moved<T: Moment>(width: Interval, moment: T, offset: Interval) -> Result<T> {
    let moved = offset.times(-1)?.after(moment.to_timestamp())?;
    offset.after(bucket(width, moved)?).map(T::of_timestamp)
}

/// Days and months begin at the zone's midnight. Hours keep their length when its clocks change.
fn bucket_in(zone: Tz, width: Interval, instant: DateTime<Utc>) -> Result<DateTime<Utc>> {
    if width.micros != 0 {
        return bucket_from(width, instant, instant_at(zone, moment_of(A_MONDAY)?)?);
    }
    instant_at(zone, bucket(width, local_time(zone, instant)?)?)
}

fn bin<T: Moment>(width: Interval, moment: T) -> Result<T> {
    bin_from(width, moment, T::of_timestamp(DateTime::UNIX_EPOCH.naive_utc()))
}

/// Bins of months begin on the origin's day of the month, and at its time.
fn bin_from<T: Moment>(width: Interval, moment: T, origin: T) -> Result<T> {
    let Width::Months(months) = Width::of(width)? else { return bucket_from(width, moment, origin) };
    let moment = moment.to_timestamp();
    let origin = origin.to_timestamp();
    let distance = floor_to(month_number(moment) - month_number(origin), months, 0)?;
    let start = Interval::of_months(distance).after(origin)?;
    let start = if start > moment { Interval::of_months(distance - months).after(origin)? } else { start };
    Ok(T::of_timestamp(start))
}

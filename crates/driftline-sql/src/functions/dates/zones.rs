//! `AT TIME ZONE`.

use arrow::array::timezone::Tz;
use chrono::{DateTime, NaiveDateTime, Utc};
use driftline_contract::nearest;

use super::kernels::{check, define_prepared, each_timestamp, micros_of, moment_of};
use crate::fault::out_of_range;
use crate::functions::Library;
use crate::value::from_text::{self, instant_in, offset_at};
use crate::value::rows::instant_of;
use crate::value::types::{TEXT, TIMESTAMP, timestamptz};
use crate::{Fault, Result};

const USAGE: &str = "timezone(zone, moment)";

pub(super) fn define(library: &mut Library) {
    library.custom(USAGE, |call| if call.arguments.len() == 2 { check(call, 0, zone_named) } else { Ok(None) });
    define_prepared(library, USAGE, &[TEXT, timestamptz()], TIMESTAMP, |name| {
        let zone = zone_named(name)?;
        each_timestamp(move |micros| local_time(zone, instant_of(micros)?).map(micros_of))
    });
    define_prepared(library, USAGE, &[TEXT, TIMESTAMP], timestamptz(), |name| {
        let zone = zone_named(name)?;
        each_timestamp(move |micros| Ok(instant_at(zone, moment_of(micros)?)?.timestamp_micros()))
    });
}

/// A bare offset is refused: PostgreSQL takes `+05:00` to be west of Greenwich here, and ISO 8601 to be east.
pub(super) fn zone_named(name: &str) -> Result<Tz> {
    if name.starts_with(['+', '-']) && name.contains(|digit| ('1'..='9').contains(&digit)) {
        return Err(Fault::unsupported(format!("the zone `{name}` could be east or west of Greenwich"))
            .with_hint("name it, as in 'Asia/Kolkata', or write 'UTC+5' for five hours east"));
    }
    from_text::zone(name).or_else(|| hours_from_utc(name)).ok_or_else(|| {
        let hint = match nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name())) {
            Some(known) if known.contains('/') => format!("did you mean '{known}'?"),
            _ => "write a name such as 'America/New_York'".into(),
        };
        Fault::invalid(format!("there is no time zone `{name}`")).with_hint(hint)
    })
}

/// As in `UTC+5`, which is east.
fn hours_from_utc(name: &str) -> Option<Tz> {
    let name = name.to_uppercase();
    let offset = name.strip_prefix("UTC").or_else(|| name.strip_prefix("GMT"))?;
    let hours: i8 = offset.parse().ok().filter(|_| offset.starts_with(['+', '-']))?;
    format!("{hours:+03}:00").parse().ok()
}

pub(super) fn local_time(zone: Tz, instant: DateTime<Utc>) -> Result<NaiveDateTime> {
    let utc = instant.naive_utc();
    utc.checked_add_offset(offset_at(zone, utc)).ok_or_else(out_of_range)
}

pub(super) fn instant_at(zone: Tz, local: NaiveDateTime) -> Result<DateTime<Utc>> {
    instant_in(zone, local).ok_or_else(out_of_range)
}

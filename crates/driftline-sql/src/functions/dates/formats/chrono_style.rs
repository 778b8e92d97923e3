//! The `%` formats of `to_char`, `to_date` and `to_timestamp`, which are chrono's as they are in DataFusion.

use chrono::format::{Item, Parsed, StrftimeItems, parse};
use chrono::{DateTime, NaiveDateTime, NaiveTime, Utc};

use super::writing::no_date_in_time;
use crate::value::from_text::{self, instant_in};
use crate::{Fault, Result};

pub(super) struct ChronoFormat {
    items: Vec<Item<'static>>,
    has_zone_name: bool,
}

impl ChronoFormat {
    pub(super) fn parse(format: &str) -> Result<Self> {
        let items = StrftimeItems::new(format).parse_to_owned().map_err(|_| {
            Fault::invalid(format!("the format '{format}' has an unknown specifier"))
                .with_hint("write specifiers such as %Y-%m-%d %H:%M:%S, and %% for a percent sign")
        })?;
        Ok(Self { items, has_zone_name: format.contains("%Z") })
    }

    pub(super) fn write(&self, instant: DateTime<Utc>) -> Result<String> {
        let mut text = String::new();
        instant.format_with_items(self.items.iter()).write_to(&mut text).map_err(|_| {
            Fault::invalid("the format has a specifier that can be read but not written")
                .with_hint("write %z for an offset")
        })?;
        Ok(text)
    }

    pub(super) fn write_time(&self, time: NaiveTime) -> Result<String> {
        let mut text = String::new();
        time.format_with_items(self.items.iter()).write_to(&mut text).map_err(|_| no_date_in_time())?;
        Ok(text)
    }

    /// In UTC, if the text has a zone.
    pub(super) fn read(&self, text: &str) -> Option<NaiveDateTime> {
        let mut parsed = Parsed::new();
        parse(&mut parsed, text, self.items.iter()).ok()?;
        if parsed.offset().is_some() {
            return Some(parsed.to_datetime().ok()?.naive_utc());
        }
        if parsed.timestamp().is_none() {
            // These leave a field that was read as it is.
            let _ = parsed.set_minute(0);
            if parsed.hour_mod_12().is_none() {
                let _ = parsed.set_hour(0);
            }
        }
        let local = parsed.to_naive_datetime_with_offset(0).ok()?;
        if !self.has_zone_name {
            return Some(local);
        }
        // chrono passes over a zone's name, which DataFusion takes from the end of the text.
        Some(instant_in(from_text::zone(text.split_whitespace().next_back()?)?, local)?.naive_utc())
    }
}

//! When a feed's new rows are due.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::Cron;
use driftline::{Result, nearest};

use super::document::invalid;

#[derive(Debug)]
pub(crate) struct Expectation {
    /// For a message.
    pub words: String,
    rule: Rule,
}

#[derive(Debug)]
enum Rule {
    Within(Duration),
    By(Box<Cron>, Tz),
}

impl Expectation {
    /// A cron line may end in its zone, which then holds in place of `zone`.
    pub(super) fn parse(text: &str, zone: Option<&str>) -> Result<Self> {
        if let Ok(longest) = humantime::parse_duration(text) {
            return Ok(Self { words: format!("within {text}"), rule: Rule::Within(longest) });
        }
        let fields: Vec<&str> = text.split_whitespace().collect();
        let (line, zone) = match fields[..] {
            [ref line @ .., own] if line.len() == 5 => (line.join(" "), own),
            _ => (fields.join(" "), zone.unwrap_or("UTC")),
        };
        let cron: Cron = line.parse().map_err(|error| {
            invalid(format!("`expect` is neither a time nor a cron line: {error}"))
                .with_hint(r#"write a time such as 26h, or a line such as "0 6 * * 1-5""#)
        })?;
        let zone: Tz = zone.parse().map_err(|_| {
            let near = nearest(zone, TZ_VARIANTS.iter().map(|zone| zone.name())).unwrap_or("Europe/London");
            invalid(format!("`{zone}` is no time zone")).with_hint(format!("write one such as {near}"))
        })?;
        if cron.find_next_occurrence(&Utc::now(), false).is_err() {
            return Err(invalid("the time in `expect` never comes").with_hint("check its day and its month"));
        }
        Ok(Self { words: format!("by `{line}` in {zone}"), rule: Rule::By(cron.into(), zone) })
    }

    /// After rows that came then. By a cron line, they count for its next time, and more are due by the one after.
    pub(crate) fn next_due(&self, last_rows: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match &self.rule {
            Rule::Within(longest) => last_rows.checked_add_signed(TimeDelta::from_std(*longest).ok()?),
            Rule::By(cron, zone) => {
                let came = last_rows.with_timezone(zone);
                let met = cron.find_next_occurrence(&came, true).ok()?;
                let before = cron.find_previous_occurrence(&came, false).ok()?;
                // Rows that came just after one time are that time's, and late. They do not stand for the next as well.
                let is_overdue = came - before < (met - came).min(TimeDelta::hours(12));
                let due = if is_overdue { met } else { cron.find_next_occurrence(&met, false).ok()? };
                Some(due.to_utc())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_count_for_the_time_that_they_are_near() {
        // 7 March 2031 is a Friday, and London's clocks go forward on the 30th.
        for (expect, came, due) in [
            ("26h", "2031-03-07T05:00", "2031-03-08T07:00"),
            ("0 6 * * 1-5", "2031-03-06T05:00", "2031-03-07T06:00"),
            ("0 6 * * 1-5", "2031-03-06T23:00", "2031-03-10T06:00"),
            ("0 6 * * 1-5", "2031-03-07T05:00", "2031-03-10T06:00"),
            ("0 6 * * 1-5", "2031-03-07T09:00", "2031-03-10T06:00"),
            ("0 6 * * 1-5", "2031-03-08T05:00", "2031-03-11T06:00"),
            ("0 6 * * * Europe/London", "2031-03-29T05:00", "2031-03-30T05:00"),
        ] {
            let at = |time: &str| format!("{time}:00Z").parse::<DateTime<Utc>>().unwrap();
            assert_eq!(Expectation::parse(expect, None).unwrap().next_due(at(came)), Some(at(due)), "{expect} {came}");
        }
    }
}

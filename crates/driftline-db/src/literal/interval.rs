//! What an interval that is restricted to some fields drops, for each way in which PostgreSQL reads one.

use super::{MOST_PLACES, ROUNDED};

/// Amounts are whole numbers of this many parts of their unit.
const PARTS: i128 = 1_000_000_000_000;
const DAY_SECONDS: i128 = 86_400;

/// An interval's field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// The server keeps these apart, but for a fraction, which spills into the next.
#[derive(Default)]
struct Span {
    months: i128,
    days: i128,
    seconds: i128,
}

pub(super) fn fault(text: &str, least: Unit, places: u32) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let span = match text.strip_prefix('p') {
        _ if text.ends_with("infinity") => return None,
        Some(fields) => iso(fields),
        None => worded(&text, least),
    };
    let Some(Span { months, days, seconds }) = span else {
        return Some(
            "it is not spelled so that its fields can be checked, as `1 year 2 mons 3 days 04:05:06` is".into(),
        );
    };
    let is_kept = match least {
        Unit::Year => months % (12 * PARTS) == 0 && days == 0 && seconds == 0,
        Unit::Month => days == 0 && seconds == 0,
        Unit::Day => seconds == 0,
        Unit::Hour => seconds % (3600 * PARTS) == 0,
        Unit::Minute => seconds % (60 * PARTS) == 0,
        Unit::Second => seconds % (PARTS / 10_i128.pow(places.min(MOST_PLACES))) == 0,
    };
    (!is_kept || months % PARTS != 0).then(|| ROUNDED.into())
}

impl Span {
    fn add(&mut self, amount: i128, unit: Unit) {
        let fraction = amount % PARTS;
        match unit {
            Unit::Year => self.months += amount * 12,
            Unit::Month => {
                self.months += amount - fraction;
                self.add(fraction * 30, Unit::Day);
            }
            Unit::Day => {
                self.days += amount - fraction;
                self.seconds += fraction * DAY_SECONDS;
            }
            Unit::Hour => self.seconds += amount * 3600,
            Unit::Minute => self.seconds += amount * 60,
            Unit::Second => self.seconds += amount,
        }
    }

    fn add_named(&mut self, amount: i128, named: NamedUnit) {
        self.add(amount * named.multiplier / named.divisor, named.field);
    }

    /// Adds `1-2` or `3:04:05`, whose sign is that of all their fields.
    fn add_joined(&mut self, joined: &str, mark: char, units: &[Unit]) -> Option<()> {
        let sign = if joined.starts_with('-') { -1 } else { 1 };
        for (at, field) in joined.trim_start_matches(['+', '-']).split(mark).enumerate() {
            self.add(sign * amount(field)?, *units.get(at)?);
        }
        Some(())
    }

    fn add_time(&mut self, time: &str) -> Option<()> {
        let has_no_hours = time.matches(':').count() == 1 && time.contains('.');
        self.add_joined(time, ':', &[Unit::Hour, Unit::Minute, Unit::Second][usize::from(has_no_hours)..])
    }
}

fn amount(number: &str) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fraction = fraction.trim_end_matches('0');
    let is_in_range = !number.is_empty() && whole.len() <= 19 && fraction.len() <= 12;
    is_in_range.then(|| format!("{whole}{fraction:0<12}").parse().ok())?
}

/// `1y2m3dt4h5m6s`, or `0001-02-03t04:05:06`.
fn iso(fields: &str) -> Option<Span> {
    let (date, time) = fields.split_once('t').unwrap_or((fields, ""));
    let mut span = Span::default();
    for (part, is_time) in [(date, false), (time, true)] {
        if !part.is_empty() && !part.contains(char::is_alphabetic) {
            if is_time {
                span.add_time(part)
            } else {
                span.add_joined(part, '-', &[Unit::Year, Unit::Month, Unit::Day])
            }?;
            continue;
        }
        for field in part.split_inclusive(char::is_alphabetic) {
            let (number, letter) = field.split_at(field.find(char::is_alphabetic)?);
            let named = named(if letter == "m" && !is_time { "mon" } else { letter })?;
            span.add_named(amount(number)?, named);
        }
    }
    Some(span)
}

/// `@ 1 year 2mons ago`, `1-2 3 4:05:06`, and mixtures of them.
fn worded(text: &str, least: Unit) -> Option<Span> {
    let mut spaced = String::new();
    for next in text.chars().map(|c| if matches!(c, '@' | ',') { ' ' } else { c }) {
        if spaced.ends_with(char::is_alphabetic) != next.is_alphabetic() {
            spaced.push(' ');
        }
        spaced.push(next);
    }
    let mut words = spaced.split_whitespace().filter(|word| *word != "ago").peekable();
    let mut span = Span::default();
    while let Some(word) = words.next() {
        if word.contains(':') {
            span.add_time(word)?;
        } else if word.trim_start_matches('-').contains('-') {
            span.add_joined(word, '-', &[Unit::Year, Unit::Month])?;
        } else {
            let named = match words.next_if(|next| next.starts_with(char::is_alphabetic)) {
                Some(name) => named(name)?,
                None if words.peek().is_some() => NamedUnit::multiple(Unit::Day, 1),
                None => NamedUnit::multiple(least, 1),
            };
            span.add_named(amount(word)?, named);
        }
    }
    Some(span)
}

/// A unit such as a week or a millisecond, in terms of the field that it counts.
struct NamedUnit {
    field: Unit,
    multiplier: i128,
    divisor: i128,
}

impl NamedUnit {
    fn multiple(field: Unit, multiplier: i128) -> Self {
        Self { field, multiplier, divisor: 1 }
    }

    fn fraction(field: Unit, divisor: i128) -> Self {
        Self { field, multiplier: 1, divisor }
    }
}

fn named(name: &str) -> Option<NamedUnit> {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    Some(match name {
        _ if starts(&["us", "micro"]) => NamedUnit::fraction(Unit::Second, 1_000_000),
        _ if starts(&["ms", "millis"]) => NamedUnit::fraction(Unit::Second, 1000),
        _ if starts(&["mil"]) => NamedUnit::multiple(Unit::Year, 1000),
        _ if starts(&["mon"]) => NamedUnit::multiple(Unit::Month, 1),
        _ if starts(&["dec"]) => NamedUnit::multiple(Unit::Year, 10),
        _ => match name.chars().next()? {
            'c' => NamedUnit::multiple(Unit::Year, 100),
            'y' => NamedUnit::multiple(Unit::Year, 1),
            'w' => NamedUnit::multiple(Unit::Day, 7),
            'd' => NamedUnit::multiple(Unit::Day, 1),
            'h' => NamedUnit::multiple(Unit::Hour, 1),
            'm' => NamedUnit::multiple(Unit::Minute, 1),
            's' => NamedUnit::multiple(Unit::Second, 1),
            _ => return None,
        },
    })
}

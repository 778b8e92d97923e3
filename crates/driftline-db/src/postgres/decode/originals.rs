//! Special values as the server would print them, in UTC and in ISO 8601.

use chrono::{Datelike, NaiveDate};

use super::values::{self, EPOCH_DAYS, exactly, list_items};
use super::{Format, take};
use crate::special_value::{MICROS_PER_DAY, hexadecimal};

/// The calendar repeats after so many.
const DAYS_IN_400_YEARS: i64 = 146_097;

/// `None` for a value that its column holds. A list is given whole.
#[cold]
pub(super) fn text(format: &Format, value: &[u8]) -> Option<String> {
    let Format::List(item) = format else { return is_special(format, value).then(|| print(format, value)) };
    let mut items = Vec::new();
    if list_items(value, &mut items).is_err() {
        return Some(bytes(value));
    }
    let quoted = |text: String| if text.contains(' ') { format!("\"{text}\"") } else { text };
    let texts = items.iter().map(|cell| cell.map_or("NULL".into(), |value| quoted(print(item, value))));
    let has_special = items.iter().flatten().any(|value| is_special(item, value));
    has_special.then(|| format!("{{{}}}", texts.collect::<Vec<_>>().join(",")))
}

pub(super) fn bytes(value: &[u8]) -> String {
    format!("\\x{}", hexadecimal(value))
}

fn is_special(format: &Format, value: &[u8]) -> bool {
    match *format {
        Format::Numeric(precision, scale) => values::numeric(value, precision, scale).is_err(),
        Format::NumericText => values::numeric_text(value, &mut Vec::new()).is_err(),
        Format::Date => values::date(value).is_err(),
        Format::Time => values::time(value).is_err(),
        Format::Timestamp | Format::Instant => values::moment(value, false).is_err(),
        _ => false,
    }
}

fn print(format: &Format, value: &[u8]) -> String {
    let micros = || exactly(value).ok().map(i64::from_be_bytes);
    let text = match format {
        Format::Numeric(..) => numeric(value),
        Format::Date => exactly(value).ok().map(i32::from_be_bytes).and_then(date),
        Format::Time => micros().map(time),
        Format::Timestamp => micros().and_then(|micros| moment(micros, "")),
        Format::Instant => micros().and_then(|micros| moment(micros, "+00")),
        _ => String::from_utf8(value.into()).ok(),
    };
    text.unwrap_or_else(|| bytes(value))
}

fn numeric(mut value: &[u8]) -> Option<String> {
    let mut word = || take(&mut value).ok().map(u16::from_be_bytes);
    let [_count, weight, sign, scale] = [word()?, word()?, word()?, word()?];
    let weight = i32::from(weight.cast_signed());
    let minus = match sign {
        0xc000 => return Some("NaN".into()),
        0xd000 => return Some("Infinity".into()),
        0xf000 => return Some("-Infinity".into()),
        0x4000 => "-",
        _ => "",
    };
    let groups = value.as_chunks::<2>().0;
    let group = |at: i32| usize::try_from(at).ok().and_then(|at| groups.get(at)).copied().map_or(0, u16::from_be_bytes);
    let digits = |first: i32, count: i32| {
        (first..first + count).map(|at| format!("{:04}", group(at))).collect::<Vec<_>>().concat()
    };
    let whole = digits(0, weight + 1);
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    let places = digits(weight + 1, i32::from(scale.div_ceil(4)));
    let point = if scale > 0 { "." } else { "" };
    Some(format!("{minus}{whole}{point}{}", places.get(..usize::from(scale))?))
}

fn date(days: i32) -> Option<String> {
    match days {
        i32::MAX => Some("infinity".into()),
        i32::MIN => Some("-infinity".into()),
        _ => day_with(days.into(), ""),
    }
}

fn moment(micros: i64, zone: &str) -> Option<String> {
    match micros {
        i64::MAX => Some("infinity".into()),
        i64::MIN => Some("-infinity".into()),
        _ => {
            day_with(micros.div_euclid(MICROS_PER_DAY), &format!(" {}{zone}", time(micros.rem_euclid(MICROS_PER_DAY))))
        }
    }
}

/// The era comes last. The server's years go further than the library's.
fn day_with(days_since_2000: i64, time: &str) -> Option<String> {
    let in_cycle = i32::try_from(days_since_2000.rem_euclid(DAYS_IN_400_YEARS)).ok()?;
    let alike = NaiveDate::from_epoch_days(EPOCH_DAYS + in_cycle)?;
    let year = i64::from(alike.year()) + 400 * days_since_2000.div_euclid(DAYS_IN_400_YEARS);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    Some(format!("{year:04}-{:02}-{:02}{time}{era}", alike.month(), alike.day()))
}

fn time(micros: i64) -> String {
    let seconds = micros / 1_000_000;
    let fraction = format!(".{:06}", micros % 1_000_000);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

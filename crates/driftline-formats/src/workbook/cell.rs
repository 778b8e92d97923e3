//! A cell's value as the text that reads back as the same value.

use std::fmt::{self, Write};

use calamine::{DataRef, ExcelDateTime};

const DAY_MILLIS: f64 = 86_400_000.0;
/// The serial numbers of 1900-01-01 to 9999-12-31.
const CALENDAR: std::ops::Range<f64> = 1.0..2_958_466.0;
/// Excel shows 15 digits. If those end in zeros from this one on, what follows them is noise.
const MOST_DIGITS_BEFORE_NOISE: usize = 13;

pub(super) fn is_filled(value: &DataRef) -> bool {
    !matches!(value, DataRef::Empty | DataRef::SharedString(""))
        && !matches!(value, DataRef::String(text) if text.is_empty())
}

/// Writes `value` to `text`, which is empty.
pub(super) fn write(value: &DataRef, text: &mut String) -> fmt::Result {
    match value {
        DataRef::Empty => Ok(()),
        DataRef::SharedString(value) => text.write_str(value),
        DataRef::String(value) | DataRef::DateTimeIso(value) => text.write_str(value),
        DataRef::Int(value) => write!(text, "{value}"),
        DataRef::Float(value) => write_number(*value, text),
        DataRef::Bool(value) => write!(text, "{value}"),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::DateTime(moment) => write_moment(moment, text),
        DataRef::DurationIso(value) => match iso_duration_seconds(value) {
            Some(seconds) => write_clock(seconds * 1000.0, text),
            None => text.write_str(value),
        },
    }
}

fn write_number(value: f64, text: &mut String) -> fmt::Result {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return write!(text, "{}", value as i64);
    }
    let write_shortest = |value: f64, text: &mut String| {
        if (1e-9..1e21).contains(&value.abs()) { write!(text, "{value}") } else { write!(text, "{value:e}") }
    };
    write_shortest(value, text)?;
    if text.len() > 15 && value.fract() != 0.0 {
        let shown = format!("{:.14e}", value.abs());
        let has_noise = shown.as_bytes().get(1 + MOST_DIGITS_BEFORE_NOISE..16).is_some_and(|rest| rest == b"00");
        if has_noise && let Ok(clean) = shown.parse::<f64>() {
            text.clear();
            write_shortest(clean.copysign(value), text)?;
        }
    }
    Ok(())
}

fn write_moment(moment: &ExcelDateTime, text: &mut String) -> fmt::Result {
    let serial = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&serial) {
        return write_clock(serial * DAY_MILLIS, text);
    }
    if !CALENDAR.contains(&serial) {
        return write_number(serial, text);
    }
    let (year, month, day, hours, minutes, seconds, millis) = moment.to_ymd_hms_milli();
    write!(text, "{year:04}-{month:02}-{day:02}")?;
    let seconds = (u32::from(hours) * 60 + u32::from(minutes)) * 60 + u32::from(seconds);
    if seconds > 0 || millis > 0 {
        text.push(' ');
        write_clock(f64::from(seconds * 1000 + u32::from(millis)), text)?;
    }
    Ok(())
}

/// A time of day, or a duration, whose hours go on past 23.
fn write_clock(millis: f64, text: &mut String) -> fmt::Result {
    let sign = if millis.round() < 0.0 { "-" } else { "" };
    let millis = millis.abs().round() as u64;
    write!(text, "{sign}{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60)?;
    if millis.is_multiple_of(1000) { Ok(()) } else { write!(text, ".{:03}", millis % 1000) }
}

/// Reads `PT10H30M05.5S`, as an ods file spells a time.
fn iso_duration_seconds(text: &str) -> Option<f64> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (hours, rest) = text.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    let total =
        [hours, minutes, seconds].iter().try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?));
    total.map(|total| sign * total)
}

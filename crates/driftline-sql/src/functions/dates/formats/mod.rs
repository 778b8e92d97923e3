//! Dates and times written as text, and read from it, by a format.
//!
//! There are three notations. `strftime` and `strptime` have DuckDB's specifiers. `to_char`, `to_date` and
//! `to_timestamp` have PostgreSQL's patterns, or, in a format with `%`, the specifiers of chrono.

mod chrono_style;
mod numbers;
mod patterns;
mod pieces;
mod reading;
mod specifiers;
mod writing;

use std::sync::Arc;

use arrow::array::{Array, AsArray, TimestampMicrosecondArray};
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDateTime, NaiveTime, Utc};
use datafusion::common::ScalarValue;

use self::chrono_style::ChronoFormat;
use self::numbers::NumberPattern;
use self::pieces::Format;
use super::kernels::{check, define_prepared, each_row, micros_of};
use crate::functions::{self, Call, Library};
use crate::value::Value;
use crate::value::cast::{cast, coerce};
use crate::value::intervals::Interval;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::micros_of_day;
use crate::value::types::{DATE, FLOAT, INTERVAL, TEXT, TIME, TIMESTAMP, digits, has_date, is_number, timestamptz};
use crate::{Fault, Result};

const STRFTIME: &str = "strftime(moment, format)";
const TO_CHAR: &str = "to_char(value, pattern)";
const MOST_CHARS_SHOWN: usize = 60;

pub(super) fn define(library: &mut Library) {
    define_strftime(library);
    define_to_char(library);
    library.custom("strptime(text, format)", strptime);
    library.custom("try_strptime(text, format)", strptime);
    library.section("");
    define_prepared(library, "digits to char", &[TEXT, TEXT], TEXT, |pattern| {
        let pattern = NumberPattern::parse(pattern)?;
        each_row(move |number: &str| pattern.write_exact(number))
    });
}

fn define_strftime(library: &mut Library) {
    library.custom(STRFTIME, |call| match call.arguments {
        [format, moment] if format.ty == TEXT && has_date(&moment.ty) => {
            functions::call(call.name, [moment.clone(), format.clone()]).map(Some)
        }
        _ => check(call, 1, specifiers::parse),
    });
    define_prepared(library, STRFTIME, &[TIMESTAMP, TEXT], TEXT, |format| write_timestamps(specifiers::parse(format)?));
    define_prepared(library, STRFTIME, &[timestamptz(), TEXT], TEXT, |format| {
        write_instants(specifiers::parse(format)?)
    });
    define_prepared(library, STRFTIME, &[TIME, TEXT], TEXT, |format| write_times(specifiers::parse(format)?));
}

fn define_to_char(library: &mut Library) {
    library.custom(TO_CHAR, to_char);
    library.alias("to_char", &["date_format"]);
    define_prepared(library, TO_CHAR, &[TIMESTAMP, TEXT], TEXT, |pattern| match Notation::of(pattern)? {
        Notation::Pieces(format) => write_timestamps(format),
        Notation::Chrono(format) => each_row(move |moment: NaiveDateTime| format.write(moment.and_utc())),
    });
    define_prepared(library, TO_CHAR, &[timestamptz(), TEXT], TEXT, |pattern| match Notation::of(pattern)? {
        Notation::Pieces(format) => write_instants(format),
        Notation::Chrono(format) => each_row(move |instant: DateTime<Utc>| format.write(instant)),
    });
    define_prepared(library, TO_CHAR, &[TIME, TEXT], TEXT, |pattern| match Notation::of(pattern)? {
        Notation::Pieces(format) => write_times(format),
        Notation::Chrono(format) => each_row(move |time: NaiveTime| format.write_time(time)),
    });
    define_prepared(library, TO_CHAR, &[INTERVAL, TEXT], TEXT, |pattern| {
        let format = patterns::parse(pattern)?;
        each_row(move |length: Interval| writing::interval(&format, length))
    });
    define_prepared(library, TO_CHAR, &[FLOAT, TEXT], TEXT, |pattern| {
        let pattern = NumberPattern::parse(pattern)?;
        each_row(move |number: f64| pattern.write_float(number))
    });
}

fn to_char(call: &Call) -> Result<Option<Value>> {
    let [value, pattern] = call.arguments else { return Ok(None) };
    if value.ty == DATE {
        return functions::call(call.name, [coerce(value.clone(), &timestamptz())?, pattern.clone()]).map(Some);
    } else if !is_number(&value.ty) {
        return if value.ty.is_temporal() { check(call, 1, Notation::of) } else { Ok(None) };
    }
    check(call, 1, NumberPattern::parse)?;
    if digits(&value.ty).is_none() || pattern.ty != TEXT {
        return Ok(None);
    }
    functions::call("digits to char", [cast(value.clone(), &TEXT)?, pattern.clone()]).map(Some)
}

fn write_timestamps(format: Format) -> Result<Kernel> {
    each_row(move |moment: NaiveDateTime| writing::moment(&format, moment, ""))
}

fn write_instants(format: Format) -> Result<Kernel> {
    each_row(move |instant: DateTime<Utc>| writing::moment(&format, instant.naive_utc(), "UTC"))
}

fn write_times(format: Format) -> Result<Kernel> {
    writing::check_for_times(&format)?;
    each_row(move |time: NaiveTime| writing::interval(&format, Interval::of_micros(micros_of_day(time))))
}

enum Notation {
    Pieces(Format),
    Chrono(ChronoFormat),
}

impl Notation {
    fn of(pattern: &str) -> Result<Self> {
        if pattern.contains('%') {
            return ChronoFormat::parse(pattern).map(Self::Chrono);
        }
        patterns::parse(pattern).map(Self::Pieces)
    }

    fn for_strptime(format: &str) -> Result<Self> {
        reading::checked(specifiers::parse(format)?).map(Self::Pieces)
    }

    fn for_to_timestamp(pattern: &str) -> Result<Self> {
        match Self::of(pattern)? {
            Self::Pieces(format) => reading::checked(format).map(Self::Pieces),
            other @ Self::Chrono(_) => Ok(other),
        }
    }

    /// In UTC, if the text has a zone.
    fn read(&self, text: &str) -> Option<NaiveDateTime> {
        match self {
            Self::Pieces(format) => reading::read(format, text),
            Self::Chrono(format) => format.read(text),
        }
    }
}

type Parse = fn(&str) -> Result<Notation>;

/// The result has a zone if a format has one.
fn strptime(call: &Call) -> Result<Option<Value>> {
    let [text, formats] = call.arguments else { return Ok(None) };
    let formats = match formats.constant() {
        Some(ScalarValue::List(lists)) if lists.is_valid(0) => {
            let items = lists.value(0);
            let item = |position| Ok(Value::literal(ScalarValue::try_from_array(&items, position)?));
            (0..items.len()).map(item).collect::<Result<_>>()?
        }
        _ => vec![formats.clone()],
    };
    let has_zone = |format: &str| specifiers::parse(format).is_ok_and(|format| format.has_zone());
    let ty = if formats.iter().filter_map(Value::constant_text).any(has_zone) { timestamptz() } else { TIMESTAMP };
    read_by(call.name, text, &formats, Notation::for_strptime, ty)
}

pub(super) fn read_as_timestamp(text: &Value, formats: &[Value]) -> Result<Option<Value>> {
    read_by("to_timestamp", text, formats, Notation::for_to_timestamp, TIMESTAMP)
}

pub(super) fn takes_postgresql_pattern(call: &Call) -> bool {
    call.arguments.iter().skip(1).filter_map(Value::constant_text).any(|pattern| !pattern.contains('%'))
}

/// A code such as 20310304 is text in one folder and a number in the next, so either is read.
fn read_by(name: &str, text: &Value, formats: &[Value], parse: Parse, ty: DataType) -> Result<Option<Value>> {
    let is_text = |value: &Value| value.ty == TEXT || value.ty.is_null();
    if !(is_text(text) || text.ty.is_integer()) || formats.is_empty() || !formats.iter().all(is_text) {
        return Ok(None);
    }
    formats.iter().filter_map(Value::constant_text).try_for_each(|format| parse(format).map(drop))?;
    let arguments = [text].into_iter().chain(formats).map(|argument| cast(argument.clone(), &TEXT));
    let gives_nulls = name == "try_strptime";
    let kernel = Kernel::new(name, move |arguments| Ok(Arc::new(read_rows(arguments, parse, gives_nulls)?)));
    Ok(Some(kernel.call(arguments.collect::<Result<Vec<_>>>()?, ty)))
}

/// The first argument is the text, and the others are formats, of which the first that fits counts.
fn read_rows(arguments: &Arguments, parse: Parse, gives_nulls: bool) -> Result<TimestampMicrosecondArray> {
    let text_at = |position: usize, row: usize| {
        let texts = arguments.values[position].as_string::<i32>();
        let row = row.min(texts.len() - 1);
        texts.is_valid(row).then(|| texts.value(row))
    };
    let mut formats: Vec<&str> = Vec::new();
    let mut notations: Vec<Notation> = Vec::new();
    let mut results = Vec::with_capacity(arguments.rows);
    let do_formats_vary = arguments.values.iter().skip(1).any(|formats| formats.len() > 1);
    for row in 0..arguments.rows {
        let of_row = (1..arguments.values.len()).filter_map(|position| text_at(position, row));
        if (row == 0 || do_formats_vary) && !of_row.clone().eq(formats.iter().copied()) {
            formats = of_row.collect();
            notations = formats.iter().copied().map(parse).collect::<Result<_>>()?;
        }
        let text = text_at(0, row).filter(|_| !formats.is_empty());
        let moment = text.and_then(|text| notations.iter().find_map(|notation| notation.read(text)));
        if let (Some(text), None, false) = (text, moment, gives_nulls) {
            return Err(does_not_fit(text, &formats));
        }
        results.push(moment.map(micros_of));
    }
    Ok(TimestampMicrosecondArray::from(results).with_data_type(arguments.result.clone()))
}

fn does_not_fit(text: &str, formats: &[&str]) -> Fault {
    let shown: String = text.chars().take(MOST_CHARS_SHOWN).collect();
    Fault::failed(format!("`{shown}` is no date or time in the format '{}'", formats.join("' or '")))
        .with_hint("try_strptime gives a null for such text, and takes a list of formats")
}

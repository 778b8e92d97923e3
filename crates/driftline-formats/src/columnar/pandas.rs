//! What pandas keeps in a file's metadata: the length of a period, and an index that is a range.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use driftline_core::{Error, ErrorCode, Result};
use serde_json::Value;

use super::calendar::first_of_month;

const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
/// 1 January 1970 was a Thursday.
const MONDAY_BEFORE_1970: i64 = -3;

/// A column of periods holds their numbers, counted from the one that has 1 January 1970.
#[derive(Clone, Copy, Debug)]
pub(super) enum Period {
    /// `first` is the month in which number 0 begins.
    Months {
        length: i64,
        first: i64,
    },
    Days {
        length: i64,
        first: i64,
    },
    BusinessDay,
    Clock {
        length: i64,
        unit: TimeUnit,
    },
}

impl Period {
    fn parse(frequency: &str) -> Option<Self> {
        // A multiple, as in `2M`, is still counted in the unit.
        let frequency = frequency.trim_start_matches(|c: char| c.is_ascii_digit());
        let (unit, end) = frequency.split_once('-').map_or((frequency, None), |(unit, end)| (unit, Some(end)));
        let months = |length| {
            let last = MONTHS.iter().position(|month| *month == end.unwrap_or("DEC"))?;
            Some(Self::Months { length, first: last as i64 - 11 })
        };
        let clock = |length, unit| Some(Self::Clock { length, unit });
        match unit {
            "Y" | "YE" | "A" => months(12),
            "Q" | "QE" => months(3),
            "M" | "ME" => months(1),
            "W" => {
                let last = WEEKDAYS.iter().position(|day| *day == end.unwrap_or("SUN"))?;
                Some(Self::Days { length: 7, first: MONDAY_BEFORE_1970 - 7 + last as i64 })
            }
            "D" => Some(Self::Days { length: 1, first: 0 }),
            "B" => Some(Self::BusinessDay),
            "h" | "H" => clock(3600, TimeUnit::Second),
            "min" | "T" => clock(60, TimeUnit::Second),
            "s" | "S" => clock(1, TimeUnit::Second),
            "ms" | "L" => clock(1, TimeUnit::Millisecond),
            "us" | "U" => clock(1, TimeUnit::Microsecond),
            "ns" | "N" => clock(1, TimeUnit::Nanosecond),
            _ => None,
        }
    }

    pub(super) fn data_type(self) -> DataType {
        if let Self::Clock { unit, .. } = self { DataType::Timestamp(unit, None) } else { DataType::Date32 }
    }

    /// When a period begins, in the unit of [`Self::data_type`].
    pub(super) fn start(self, number: i64) -> Option<i64> {
        match self {
            Self::Months { length, first } => {
                first_of_month(number.checked_mul(length)?.checked_add(first)?).map(i64::from)
            }
            Self::Days { length, first } => number.checked_mul(length)?.checked_add(first),
            Self::BusinessDay => {
                let from_monday = number.checked_sub(MONDAY_BEFORE_1970)?;
                from_monday.div_euclid(5).checked_mul(7)?.checked_add(from_monday.rem_euclid(5) + MONDAY_BEFORE_1970)
            }
            Self::Clock { length, .. } => number.checked_mul(length),
        }
    }
}

/// An index of evenly spaced integers, which is no column of the file.
#[derive(Clone, Debug)]
pub(super) struct RangeIndex {
    pub name: String,
    pub start: i64,
    pub step: i64,
}

pub(super) struct Frame {
    description: Value,
    /// By the column's name.
    frequencies: HashMap<String, String>,
}

impl Frame {
    pub(super) fn of(schema: &Schema) -> Self {
        let description = parsed(schema.metadata().get("pandas"));
        let frequency = |column: &Value| {
            let frequency = column["numpy_type"].as_str()?.strip_prefix("period[")?.strip_suffix(']')?;
            Some((column["field_name"].as_str().or(column["name"].as_str())?.to_owned(), frequency.to_owned()))
        };
        let frequencies = description["columns"].as_array().into_iter().flatten().filter_map(frequency).collect();
        Self { description, frequencies }
    }

    pub(super) fn period(&self, field: &Field) -> Result<Option<Period>> {
        let frequency = if field.extension_type_name() == Some("pandas.period") {
            let details = parsed(field.metadata().get("ARROW:extension:metadata"));
            Some(details["freq"].as_str().unwrap_or_default().to_owned())
        } else {
            self.frequencies.get(field.name()).cloned()
        };
        let Some(frequency) = frequency.filter(|_| *field.data_type() == DataType::Int64) else { return Ok(None) };
        Period::parse(&frequency).map(Some).ok_or_else(|| {
            Error::new(
                ErrorCode::UnsupportedFile,
                format!("the column `{}` counts periods of the unknown length `{frequency}`", field.name()),
            )
            .with_column(field.name())
            .with_hint("have it saved as dates, with pandas' to_timestamp()")
        })
    }

    /// An index without a name only numbers the rows. One of another length is left from a frame that was cut or joined.
    pub(super) fn range_index(&self, rows: u64) -> Option<RangeIndex> {
        let [index] = &self.description["index_columns"].as_array()?[..] else { return None };
        let name = match &index["name"] {
            Value::String(name) => name.clone(),
            Value::Number(name) => name.to_string(),
            _ => return None,
        };
        let start = index["start"].as_i64()?;
        let step = index["step"].as_i64().filter(|step| *step != 0)?;
        let span = (i128::from(index["stop"].as_i64()?) - i128::from(start)) * i128::from(step.signum());
        let length = span.max(0).unsigned_abs().div_ceil(step.unsigned_abs().into());
        (index["kind"] == "range" && length == u128::from(rows)).then_some(RangeIndex { name, start, step })
    }
}

fn parsed(json: Option<&String>) -> Value {
    // Python writes these among a frame's `attrs`, though JSON does not have them.
    let strict = |json: &String| {
        ["NaN", "-Infinity", "Infinity"].iter().fold(json.clone(), |json, word| {
            json.replace(&format!(" {word}"), " null").replace(&format!("[{word}"), "[null")
        })
    };
    json.and_then(|json| serde_json::from_str(json).or_else(|_| serde_json::from_str(&strict(json))).ok())
        .unwrap_or_default()
}

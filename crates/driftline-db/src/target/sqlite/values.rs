//! Each value in a form that its column's affinity leaves as it is.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Float64Array, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_ddl::Definition;
use driftline_values::excerpt;
use rusqlite::types::ValueRef;

use crate::measure::without_spare_places;
use crate::target::spelling::{spell, spell_as_sql};

/// What SQLite makes of the values that it is given, by the words in the column's declared type.
#[derive(Clone, Copy, PartialEq)]
enum Affinity {
    /// Numbers become text, with 15 digits.
    Text,
    /// Text that looks like a number becomes one.
    Number,
    None,
}

impl Affinity {
    fn of(sql_type: &str) -> Self {
        let upper = sql_type.to_ascii_uppercase();
        match upper {
            _ if upper.contains("INT") => Self::Number,
            _ if ["CHAR", "CLOB", "TEXT"].iter().any(|word| upper.contains(word)) => Self::Text,
            _ if upper.is_empty() || upper.contains("BLOB") => Self::None,
            _ => Self::Number,
        }
    }
}

pub(super) enum Values {
    Integers(Int64Array),
    Reals(Float64Array),
    Texts(StringArray),
    Blobs(BinaryArray),
    /// The numbers among the texts, which are read here, as SQLite does not always find the nearest float.
    Numbers(StringArray, Vec<Option<ValueRef<'static>>>),
}

impl Values {
    pub(super) fn new(array: &ArrayRef, column: &Definition) -> Result<Self> {
        let refuse = |why: String, remedy: &str| {
            Error::new(ErrorCode::ValueDoesNotFit, format!("the column `{}` ({}) {why}", column.name, column.sql_type))
                .with_column(&column.name)
                .with_hint(remedy)
        };
        if !column.nullable && array.null_count() > 0 {
            return Err(refuse("takes no null".into(), "give it a `default` in a contract, or make it required there"));
        }
        let from = array.data_type();
        let affinity = Affinity::of(&column.sql_type);
        let texts = match from {
            DataType::Binary => return Ok(Self::Blobs(array.as_binary().clone())),
            _ if from.is_signed_integer() || *from == DataType::Boolean => {
                return Ok(Self::Integers(cast(array, &DataType::Int64)?.as_primitive().clone()));
            }
            _ if from.is_floating() && affinity != Affinity::Text => {
                let reals: Float64Array = cast(array, &DataType::Float64)?.as_primitive().clone();
                if reals.iter().flatten().any(f64::is_nan) {
                    let remedy =
                        format!("add NaN to {}, or give the column the type string in a contract", Opt::NullValues);
                    return Err(refuse("would turn a NaN into a null".into(), &remedy));
                }
                return Ok(Self::Reals(reals));
            }
            // SQLite's own functions write a space, and text is compared as it is spelled.
            DataType::Timestamp(..) => spell_as_sql(array, "+00:00")?,
            _ => spell(array)?,
        };
        if affinity != Affinity::Number || from.is_temporal() {
            return Ok(Self::Texts(texts));
        }
        let read = |text: &str| {
            let meant = if from.is_numeric() { without_spare_places(text) } else { text };
            same_number(meant).ok_or_else(|| {
                let why = format!("would not keep `{}` as it is", excerpt(text.as_bytes(), 60));
                let recreate = Opt::Mode.with("recreate");
                refuse(
                    why,
                    &format!("SQLite keeps every digit only in a TEXT column: declare it so, or use {recreate}"),
                )
            })
        };
        let numbers = texts.iter().map(|text| text.filter(|text| looks_like_a_number(text)).map(read).transpose());
        let numbers = numbers.collect::<Result<_>>()?;
        Ok(Self::Numbers(texts, numbers))
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> ValueRef<'_> {
        match self {
            Self::Integers(values) if values.is_valid(row) => ValueRef::Integer(values.value(row)),
            Self::Reals(values) if values.is_valid(row) => ValueRef::Real(values.value(row)),
            Self::Blobs(values) if values.is_valid(row) => ValueRef::Blob(values.value(row)),
            Self::Numbers(_, numbers) if let Some(number) = numbers[row] => number,
            Self::Texts(values) | Self::Numbers(values, _) if values.is_valid(row) => values.value(row).into(),
            _ => ValueRef::Null,
        }
    }
}

fn looks_like_a_number(text: &str) -> bool {
    let text = text.trim_matches(|c: char| c.is_ascii_whitespace() || c == '\x0b');
    text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte)) && text.parse::<f64>().is_ok()
}

/// The number that is spelled just so, if SQLite has one.
fn same_number(text: &str) -> Option<ValueRef<'static>> {
    match text.parse::<i64>() {
        Ok(whole) => (whole.to_string() == text).then_some(ValueRef::Integer(whole)),
        Err(_) => text.parse::<f64>().ok().filter(|real| real.to_string() == text).map(ValueRef::Real),
    }
}

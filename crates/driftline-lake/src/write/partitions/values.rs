//! Partition values as text, and as the names of folders. Delta and Hive spell both alike.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use arrow::util::display::array_value_to_string;
use chrono::Datelike;
use driftline_core::names::{self, Spelling};
use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type};

/// What a folder's name has for a null.
const NULL_NAME: &str = "__HIVE_DEFAULT_PARTITION__";
/// What Hive escapes, and what Windows allows in no name.
const ESCAPED: &str = "\"#%'*/:=?\\{[]^<>|";

/// The names of the partition columns that a user gives. A blank one is none.
pub(crate) fn given_names(spelled: &[String]) -> Vec<String> {
    spelled.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

/// The position of the column that a user means by `name`.
pub(crate) fn find_column(name: &str, columns: &[Column]) -> Option<usize> {
    columns.iter().position(|column| column.name == name).or_else(|| {
        let known = columns.iter().map(|it| Spelling::of_header(&it.original_name, &it.name));
        names::match_columns(&known.collect::<Vec<_>>(), &[Spelling::of_name(name)])[0]
    })
}

/// The positions of the columns with these names, if rows can be divided by them.
pub(crate) fn partition_positions(names: &[String], columns: &[Column]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in names {
        let refusal = |cause: &str| {
            Error::new(ErrorCode::InvalidOption, format!("cannot partition by `{name}`: {cause}")).with_column(name)
        };
        let Some(position) = find_column(name, columns) else {
            let known: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            let hint = format!("give {} some of `{}`", Opt::PartitionBy, known.join("`, `"));
            return Err(refusal("there is no such column").with_code(ErrorCode::ColumnNotFound).with_hint(hint));
        };
        let ty = &columns[position].ty;
        if ty.is_float() || matches!(ty, Type::Binary | Type::List(_) | Type::Struct(_)) {
            return Err(refusal(&format!("its type is {ty}"))
                .with_hint("partition by text, whole or decimal numbers, booleans, dates or times"));
        } else if positions.contains(&position) {
            return Err(refusal("it is named twice").with_hint("name each column once"));
        }
        positions.push(position);
    }
    if !positions.is_empty() && positions.len() == columns.len() {
        return Err(Error::new(
            ErrorCode::InvalidOption,
            "cannot partition by every column, as the files would hold none",
        )
        .with_hint(format!("leave one out of {}", Opt::PartitionBy)));
    }
    Ok(positions)
}

/// One value as the Delta protocol spells it. One that a reader would take for another is refused.
pub(super) fn to_text(column: &str, array: &ArrayRef, row: usize) -> Result<Option<String>> {
    if array.is_null(row) {
        return Ok(None);
    }
    let refusal = |what: &str| {
        Error::new(ErrorCode::ValueDoesNotFit, format!("the partition column `{column}` holds {what}"))
            .with_column(column)
            .with_hint("partition by another column, or change that value at its source")
    };
    let out_of_range = || refusal("a year outside 1 to 9999, which readers do not take in a partition");
    let has_four_digits = |year: i32| (1..=9999).contains(&year);
    let text = match array.data_type() {
        DataType::Date32 => {
            let day = array.as_primitive::<Date32Type>().value_as_date(row);
            day.filter(|day| has_four_digits(day.year())).ok_or_else(out_of_range)?.to_string()
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            let moment = array.as_primitive::<TimestampMicrosecondType>().value_as_datetime(row);
            let moment = moment.filter(|moment| has_four_digits(moment.year())).ok_or_else(out_of_range)?;
            moment.format(if zone.is_some() { "%FT%T%.6fZ" } else { "%F %T%.6f" }).to_string()
        }
        _ => array_value_to_string(array, row)?,
    };
    match text.as_str() {
        "" => Err(refusal("empty text, which readers of a partition take for null")),
        NULL_NAME => Err(refusal(&format!("`{NULL_NAME}`, which readers of a partition take for null"))),
        _ => Ok(Some(text)),
    }
}

/// `column=value`, escaped as Hive does it.
pub(crate) fn folder_name(column: &str, value: Option<&str>) -> String {
    format!("{}={}", escaped(column), value.map_or(NULL_NAME.into(), escaped))
}

fn escaped(text: &str) -> String {
    let mut name = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        // Windows and Azure drop these from the end of a name.
        let would_be_dropped = at + 1 == text.len() && ". ".contains(c);
        if c.is_ascii_control() || ESCAPED.contains(c) || would_be_dropped {
            write!(name, "%{:02X}", u32::from(c)).ok();
        } else {
            name.push(c);
        }
    }
    name
}

//! Where a section's columns lie in a fixed-width line.

use driftline_core::sections::FixedColumn;
use driftline_core::{Error, MAX_DECIMAL_DIGITS, Result, Type};

use super::columns::is_dynamic;
use super::document::ColumnEntry;
use super::line_of;
use crate::ColumnRule;
use crate::contract::invalid;

/// `None` if the columns are delimited. `rules` were made from `entries`.
pub(super) fn columns(entries: &[ColumnEntry], rules: &[ColumnRule]) -> Result<Option<Vec<FixedColumn>>> {
    if entries.iter().all(|entry| entry.start.is_none()) {
        return refuse_positions(entries, "give each column of the section a `start` and a `length`").map(|()| None);
    }
    if let Some(entry) = entries.iter().find(|entry| entry.start.is_none() || is_dynamic(entry)) {
        return Err(fault(entry, "it has no place in the line, though other columns have")
            .with_hint("give every column of the section a `start` and a type of its own, or none a `start`"));
    }
    entries.iter().zip(rules).map(|(entry, rule)| column(entry, rule)).collect::<Result<_>>().map(Some)
}

pub(super) fn refuse_positions(entries: &[ColumnEntry], hint: &str) -> Result<()> {
    match entries.iter().find(|entry| entry.start.is_some() || entry.implied_scale.is_some()) {
        Some(entry) => Err(fault(entry, "`start` and `implied_scale` are for fixed-width sections").with_hint(hint)),
        None => Ok(()),
    }
}

fn fault(entry: &ColumnEntry, cause: &str) -> Error {
    invalid(format!("column `{}`: {cause}", entry.name.value))
        .with_column(&entry.name.value)
        .at_line(line_of(&entry.name))
}

fn column(entry: &ColumnEntry, rule: &ColumnRule) -> Result<FixedColumn> {
    let positive = |size: Option<i64>| u32::try_from(size?).ok().filter(|size| *size > 0).map(|size| size as usize);
    let (Some(start), Some(length)) = (positive(entry.start), positive(entry.length)) else {
        return Err(fault(entry, "`start` and `length` must both be 1 or more")
            .with_hint("a line's first character is at `start: 1`, and `length` is the column's width"));
    };
    let column = &rule.column;
    let places = match column.ty {
        Type::Decimal(_, places) if !rule.sized_by_values => places,
        Type::Decimal(..) | Type::Float32 | Type::Float64 => MAX_DECIMAL_DIGITS,
        _ => 0,
    };
    if let Some(scale) = entry.implied_scale.filter(|scale| *scale > places) {
        return Err(fault(entry, &format!("a {} cannot hold the {scale} place(s) of `implied_scale`", column.ty))
            .with_hint("give it a decimal type with at least that many places"));
    }
    // A number that has lost digits is still a number, so it must fill its column.
    let least_length = match (&column.ty, &column.pattern) {
        (Type::Boolean, _) => 0,
        (ty, _) if ty.is_textual() => 0,
        (_, Some(pattern)) => pattern.chars().filter(|letter| *letter != '\'').count().min(length),
        (Type::Date, None) => "yyyy-MM-dd".len().min(length),
        _ => length,
    };
    let implied_scale = entry.implied_scale;
    Ok(FixedColumn { name: column.name.clone(), offset: start - 1, length, least_length, implied_scale })
}

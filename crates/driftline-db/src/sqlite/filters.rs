//! A query's tests as conditions that leave out no row that passes them.
//!
//! A column's settled type says how its values are stored, which its declared type does not.

use chrono::{NaiveDateTime, TimeDelta};
use driftline_core::{Column, Type};
use driftline_ddl::Dialect::Sqlite;

use super::declared::Declared;
use crate::narrowing::{hexadecimal, is_sendable, list};
use crate::{Constant, Test};

/// Far more than SQLite can be out by in reading a number.
const RELATIVE_MARGIN: f64 = 1e-12;
const LEAST_MARGIN: f64 = 1e-290;

/// A view's column may have another affinity than it declares, so it matters whether it `is_stored`.
pub(super) fn condition(column: &Column, name: &str, is_stored: bool, test: &Test) -> Option<String> {
    // The sign takes the affinity away, and with it the use of an index.
    let value = if is_stored { name.into() } else { format!("+{name}") };
    // The column's own collation may be one that only its program has.
    let value = format!("{value} collate binary");
    match (test, &column.ty) {
        (Test::IsNotNull, _) => Some(format!("{name} is not null")),
        (Test::IsNull, Type::Decimal(..)) => Some(format!("{name} is null or {value} in (9e999, -9e999)")),
        (Test::IsNull, _) => Some(format!("{name} is null")),
        (_, Type::Boolean | Type::Int64) => test.exactly(&value, Constant::digits),
        (_, Type::Float64 | Type::Decimal(..)) => of_real(&value, test),
        (_, Type::Date | Type::Timestamp) => of_day(&value, TimeDelta::zero(), test),
        (_, Type::TimestampTz) => of_day(&value, TimeDelta::days(1), test),
        (_, Type::String(_)) => {
            let declared = Declared::parse(column.db_type.as_deref().unwrap_or_default());
            of_text(name, is_stored && matches!(declared, Declared::As(Type::String(_))), test)
        }
        _ => None,
    }
}

fn of_real(value: &str, test: &Test) -> Option<String> {
    let margin = |bound: f64| (bound.abs() * RELATIVE_MARGIN).max(LEAST_MARGIN);
    let bound = |symbol: &str, bound: f64| bound.is_finite().then(|| format!("{value} {symbol} {bound:e}"));
    test.roughly(Constant::float, |least| bound(">=", least - margin(least)), |most| bound("<=", most + margin(most)))
}

/// Each value is text that starts with its day, which its zone can put up to `offset` from that in UTC.
fn of_day(value: &str, offset: TimeDelta, test: &Test) -> Option<String> {
    let bound = |symbol: &str, day: NaiveDateTime| Some(format!("{value} {symbol} '{}'", day.format("%F")));
    let up_to = |most| bound("<", most + offset + TimeDelta::days(1));
    test.roughly(Constant::moment, |least| bound(">=", least - offset), up_to)
}

/// Numbers and blobs are read as text too. A column that is declared as text `has_no_numbers`.
fn of_text(name: &str, has_no_numbers: bool, test: &Test) -> Option<String> {
    // Bytes that are no text are read as X'00FF'.
    let is_own = |text: &&str| !text.starts_with("X'") && !"X'".starts_with(*text);
    let text = |constant: &Constant| Some(Sqlite.text(constant.text().filter(is_own)?));
    let condition = match test {
        Test::Among(constants) if has_no_numbers => {
            let blobs = list(constants, |constant| constant.text().map(hexadecimal))?;
            return Some(format!("{name} collate binary in ({}, {blobs})", list(constants, text)?));
        }
        Test::Among(constants) => format!("+{name} collate binary in ({})", list(constants, text)?),
        Test::StartsWith(start) if is_sendable(start) && is_own(&start.as_str()) => {
            format!("substr({name}, 1, {}) collate binary = {}", start.chars().count(), Sqlite.text(start))
        }
        _ => return None,
    };
    Some(format!("typeof({name}) not in ('text', 'null') or {condition}"))
}

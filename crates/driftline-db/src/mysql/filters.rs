//! A query's tests as conditions that leave out no row that passes them.

use chrono::{NaiveDateTime, TimeDelta};
use driftline_core::{Column, Type};

use super::types::{CLOCK_CHANGE_SECONDS, Field, Form};
use crate::narrowing::{hexadecimal, is_sendable};
use crate::{Constant, Test};

/// A view's numbers may be compared with more places than they are sent with, so it matters whether it `is_stored`.
pub(super) fn condition(column: &Column, field: &Field, is_stored: bool, test: &Test) -> Option<String> {
    let name = &field.sql;
    match (test, &field.form, &column.ty) {
        (Test::IsNotNull, ..) => Some(format!("{name} is not null")),
        // Zero dates and impossible ones are read as null.
        (Test::IsNull, form, ty) => (!ty.has_date() && *form != Form::Geometry).then(|| format!("{name} is null")),
        (_, Form::Integer | Form::Bits, _) => test.exactly(&field.value(), Constant::digits),
        (_, Form::Plain | Form::WideDecimal, Type::Decimal(..)) if is_stored => test.exactly(name, Constant::digits),
        // One with declared places is compared with a tolerance.
        (_, Form::Plain, Type::Float64) if is_stored && column.db_type.as_deref() == Some("double") => {
            let bound = |symbol: &str, bound: f64| Some(format!("{name} {symbol} {bound:e}"));
            test.roughly(Constant::float, |least| bound(">=", least), |most| bound("<=", most))
        }
        (_, Form::Plain, Type::Date) => test.exactly(name, |day| Some(day.moment()?.format("'%F'").to_string())),
        // The server may round a constant to the column's own places.
        (_, Form::Plain, Type::Timestamp) => {
            let bound =
                |symbol: &str, bound: NaiveDateTime| Some(format!("{name} {symbol} '{}'", bound.format("%F %T")));
            test.roughly(Constant::moment, |least| bound(">=", least), |most| bound("<", most + TimeDelta::seconds(1)))
        }
        (_, Form::Instant, _) => of_instant(name, test),
        (_, Form::Plain | Form::Legacy, Type::String(_)) => of_text(column, field, test),
        _ => None,
    }
}

/// The server compares local times, which repeat when clocks go back. Not every server has them past 2038.
fn of_instant(name: &str, test: &Test) -> Option<String> {
    let bound = |symbol: &str, second: i64| {
        let is_known = (CLOCK_CHANGE_SECONDS..=i32::MAX.into()).contains(&second);
        is_known.then(|| format!("{name} {symbol} from_unixtime({second})"))
    };
    test.roughly(
        |constant| Some(constant.moment()?.and_utc().timestamp()),
        |least| bound(">=", least - CLOCK_CHANGE_SECONDS),
        |most| bound("<=", most + CLOCK_CHANGE_SECONDS),
    )
}

/// The same text is equal under every collation. Only the column itself can use an index, but to compare it with a
/// character that its set lacks would fail the statement.
fn of_text(column: &Column, field: &Field, test: &Test) -> Option<String> {
    // It reads the same in every `sql_mode`, of which one takes empty text for null.
    let literal = |text: &str| (!text.is_empty()).then(|| format!("_utf8mb4 {}", hexadecimal(text)));
    let as_sent = format!("convert({} using utf8mb4)", field.sql);
    match test {
        Test::Among(constants) => {
            let has_labels =
                column.db_type.as_deref().is_some_and(|ty| ty.starts_with("enum") || ty.starts_with("set"));
            let is_plain = |constant: &Constant| constant.text().is_some_and(|it| it.is_ascii() && !it.ends_with(' '));
            let is_direct = field.form == Form::Plain && !has_labels && constants.iter().all(is_plain);
            test.exactly(if is_direct { &field.sql } else { &as_sent }, |constant| literal(constant.text()?))
        }
        Test::StartsWith(start) if is_sendable(start) => {
            Some(format!("left({as_sent}, {}) = {}", start.chars().count(), literal(start)?))
        }
        _ => None,
    }
}

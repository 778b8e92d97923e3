//! Comparisons that mean the same whatever the session's search path and time zone.

use driftline_core::Type;
use driftline_ddl::{Definition, Dialect};

/// The operator that compares a column's values. A type that is not built in, such as `citext`, brings its own.
pub(super) fn comparison(dialect: Dialect, column: &Definition, symbol: &str) -> String {
    let sql_type = column.sql_type.to_ascii_lowercase();
    let base = sql_type.split(['(', ' ']).next().unwrap_or_default();
    let is_built_in =
        !matches!(column.holds, Type::String(_)) || ["text", "varchar", "character", "uuid"].contains(&base);
    if is_built_in { dialect.operator(symbol) } else { symbol.into() }
}

/// MySQL compares two `TIMESTAMP`s by their local times, which repeat when clocks go back.
pub(super) fn is_compared_locally(dialect: Dialect, column: &Definition) -> bool {
    dialect.spec().dml().has_local_timestamps && column.sql_type.to_ascii_lowercase().starts_with("timestamp")
}

/// The condition that two values of a key's column are the same.
pub(crate) fn same_value(dialect: Dialect, column: &Definition, one: &str, other: &str) -> String {
    let is_equal = format!("{one} {} {other}", comparison(dialect, column, "="));
    if is_compared_locally(dialect, column) {
        return format!("{is_equal} AND UNIX_TIMESTAMP({one}) = UNIX_TIMESTAMP({other})");
    }
    is_equal
}

/// A condition that always holds, or never.
pub(crate) fn constant(dialect: Dialect, holds: bool) -> String {
    format!("1 {} {}", dialect.operator("="), u8::from(holds))
}

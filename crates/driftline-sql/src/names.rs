//! When two names are the same, and how one is written in a query.

use driftline_core::names::{field_name, normalize};

pub(crate) fn is_same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// A file's key answers to its spelling there too, as `unit_price` does to `Unit Price`.
pub(crate) fn is_same_key(a: &str, b: &str) -> bool {
    is_same_name(a, b) || field_name(a) == b || field_name(b) == a
}

/// A column's name, in quotes if it needs them.
pub fn name_in_sql(name: &str) -> String {
    if name.is_ascii() && normalize(name) == name { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

//! How an option's name and value may be written, in a URL and in an option file alike.

use driftline_core::{Error, Result};

use crate::errors::invalid_address;

/// A name or a keyword in lower case, with dashes.
pub(super) fn normalized(written: &str) -> String {
    written.to_ascii_lowercase().replace('_', "-").replace("sslmode", "ssl-mode")
}

pub(super) fn switch(name: &str, value: Option<String>) -> Result<Option<bool>> {
    match value.map(|value| normalized(&value)).as_deref() {
        None => Ok(None),
        Some("true" | "on" | "yes" | "1") => Ok(Some(true)),
        Some("false" | "off" | "no" | "0") => Ok(Some(false)),
        Some(_) => Err(must_be(name, "true or false")),
    }
}

pub(super) fn must_be(name: &str, expected: &str) -> Error {
    invalid_address(format!("`{name}` must be {expected}"))
}

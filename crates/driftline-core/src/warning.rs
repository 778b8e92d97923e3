//! What a person should know, though nothing was refused for it.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::codes::WarningCode;
use crate::syntax::Syntax;

/// A warning with its code, and what it is about. `Display` gives its files and its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warning {
    pub code: WarningCode,
    /// It may name options, and does not name the files.
    pub text: String,
    /// The files or tables that it is true of.
    pub files: Vec<String>,
    /// The column, if it only matters to those who use that one.
    pub column: Option<String>,
}

impl Warning {
    pub fn new(code: WarningCode, text: impl fmt::Display) -> Self {
        Self { code, text: text.to_string(), files: Vec::new(), column: None }
    }

    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.files.push(file.to_string());
        self
    }

    #[must_use]
    pub fn with_column(mut self, column: &str) -> Self {
        self.column = Some(column.into());
        self
    }

    /// With its options as this caller spells them.
    pub fn spelled(&self, syntax: Syntax) -> String {
        let text = syntax.spell(&self.text);
        if self.files.is_empty() { text } else { format!("{}: {text}", named_files(&self.files)) }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(Syntax::default()))
    }
}

/// Files for a message, up to a readable number.
pub fn named_files<Name: Borrow<str>>(files: &[Name]) -> String {
    const MOST: usize = 5;
    match files.split_at_checked(MOST) {
        Some((shown, more)) if !more.is_empty() => format!("{} and {} more file(s)", shown.join(", "), more.len()),
        _ => files.join(", "),
    }
}

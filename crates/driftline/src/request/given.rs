//! What a program hands over in memory, where a command line could only name a file.
// For the program and the Python package alone, and hidden from the documentation.
#![allow(missing_docs)]

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use driftline_core::urls::fill_variables;
use driftline_formats::Frame;

#[derive(Debug, Default)]
pub struct Given {
    /// By the names that stand for them as sources.
    pub frames: HashMap<String, Frame>,
    /// The text of contracts, by the names that stand for their paths.
    pub contracts: HashMap<String, String>,
    pub parameters: Option<Parameters>,
    /// The folder that the local paths in SQL are relative to, if not the current one.
    pub base: PathBuf,
    /// By the name of a source that is a database, the table that the name stands for.
    pub tables: HashMap<String, String>,
    /// The names of the sources that are folders of lake tables, as a copy makes them.
    pub copies: HashSet<String>,
}

/// A local path as seen from `base`. An address stays as it is.
pub fn relative_to(base: &Path, place: &str) -> String {
    if base.as_os_str().is_empty() {
        return place.into();
    }
    // A variable may hold a secret, and is only filled in if it holds a path.
    let filled = fill_variables(place).ok().filter(|_| place.starts_with("${"));
    let meant = filled.as_deref().unwrap_or(place);
    match meant.split_once(':') {
        Some(("sqlite", path)) if !path.starts_with('/') => format!("sqlite:{}", base.join(path).display()),
        Some((scheme, _)) if scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+') => place.into(),
        _ if meant == "-" || meant.starts_with("${") => place.into(),
        _ => base.join(meant).to_string_lossy().into(),
    }
}

/// The values of a script's placeholders, each as one operand of SQL.
#[derive(Debug, Default)]
pub struct Parameters {
    /// For `?` and `$1`.
    pub by_position: Vec<String>,
    /// For `$name`.
    pub by_name: HashMap<String, String>,
}

/// One that cannot be parsed is not.
pub fn is_database(place: &str) -> bool {
    driftline_db::Address::parse(place).is_ok_and(|address| address.is_some())
}

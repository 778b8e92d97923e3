//! Which part of a database table a contract takes.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A contract's keys that only a database table can obey. Columns are as the contract spells them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableRules {
    /// Empty if it names no column.
    pub cursor: Option<String>,
    pub look_back: Option<LookBack>,
    /// A condition in the database's own SQL.
    pub filter: Option<String>,
    pub exclude_columns: Vec<String>,
}

/// How far before its last value a cursor starts to read, so as to find rows that committed late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum LookBack {
    /// For a cursor of dates or timestamps. It is written as `15m` or `2d`.
    Time(Duration),
    /// For a cursor of numbers.
    Values(u64),
}

impl FromStr for LookBack {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = || humantime::parse_duration(text).map(Self::Time);
        let parsed = text.parse().map(Self::Values).or_else(|_| time());
        parsed.map_err(|_| format!("`{text}` is neither a time, such as 15m, nor a whole number"))
    }
}

impl TryFrom<String> for LookBack {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<LookBack> for String {
    fn from(look_back: LookBack) -> Self {
        look_back.to_string()
    }
}

impl fmt::Display for LookBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => humantime::format_duration(*time).fmt(f),
            Self::Values(count) => count.fmt(f),
        }
    }
}

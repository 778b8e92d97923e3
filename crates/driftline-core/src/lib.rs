//! The vocabulary that Driftline's crates share. Nothing here does I/O.
//!
//! This crate is internal: the supported API is the `driftline` crate.

pub mod audit;
pub mod census;
mod codes;
mod column;
pub mod cpu;
pub mod currency;
mod error;
pub mod evidence;
pub mod ignored;
pub mod ipc;
pub mod ledger;
mod migration;
pub mod names;
mod read_options;
mod reject;
mod report;
pub mod sections;
pub mod source;
mod stored_sources;
pub mod syntax;
pub mod target;
mod types;
pub mod urls;
mod warning;
mod widening;

pub use codes::{ErrorCode, ErrorKind, RejectCode, WarningCode};
pub use column::{Annotations, Column, Doubt, Partner, arrow_schema};
pub use error::{Error, Result};
pub use migration::{MigrationKind, MigrationStep, NewNames};
pub use names::NameStyle;
pub use read_options::{Alias, DateOrder, DecimalMark, Formulas, Merged, ReadOptions, ShortRows, Totals};
pub use reject::{KeptReject, Reject};
pub use report::{
    Changes, Drift, DriftKind, FileCounts, FileOutcome, Report, RowCounts, Seconds, SourceReport, Status, Verdict,
};
pub use syntax::{Opt, Syntax, command};
pub use types::{MAX_DECIMAL_DIGITS, Type};
pub use warning::{Warning, named_files};

/// Defines an enum whose variants are spelled as one word in flags, contracts and JSON.
#[macro_export]
macro_rules! keyword_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            /// The word for this value.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> std::result::Result<Self, String> {
                match word.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("`{word}` is not one of: {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}

//! How a copy ended, for its caller.

use driftline_core::{Error, ErrorCode, ErrorKind, Opt, Report, Status};
use serde::Serialize;

/// How a copy ended. It serializes as the `--json` report.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct Copied {
    /// The worst of the tables', or `Failed` if the copy could not begin.
    pub status: Status,
    /// In order of name.
    pub tables: Vec<CopiedTable>,
    /// Where it stands in the source's log, if it follows that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<FollowedLog>,
    /// How long it took.
    pub seconds: driftline_core::Seconds,
    /// What concerns the whole copy.
    pub warnings: Vec<String>,
    /// The [`crate::WarningCode`] of each of them.
    pub warning_codes: Vec<String>,
    /// Why it could not begin, or which tables were not copied.
    #[serde(flatten, serialize_with = "crate::load::error_as_text")]
    pub error: Option<Error>,
}

/// A database's log of changes, as a copy leaves it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FollowedLog {
    /// All tables have been brought to it, as the server spells it.
    pub position: String,
    /// PostgreSQL's replication slot.
    pub slot: Option<String>,
    /// How much log the server keeps for that.
    pub held_bytes: u64,
}

/// One table's part in a copy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CopiedTable {
    /// `schema.table`, or the name of a query.
    pub table: String,
    /// Where its rows go.
    pub target: String,
    /// What its load did.
    #[serde(flatten)]
    pub report: Report,
    /// Why it was refused or failed.
    #[serde(skip)]
    pub error: Option<Error>,
}

impl From<Error> for Copied {
    fn from(error: Error) -> Self {
        Self { status: Status::Failed, error: Some(error), ..Self::default() }
    }
}

pub(super) fn summed_up(tables: Vec<CopiedTable>) -> Copied {
    let worst_first = [Status::Failed, Status::Refused, Status::Loaded, Status::Passed];
    let status = worst_first.into_iter().find(|status| tables.iter().any(|table| table.report.status == *status));
    let errors = || tables.iter().flat_map(|table| &table.error);
    let error = errors().map(Error::kind).max_by_key(|kind| kind.exit_code()).map(|gravest| {
        let code = match gravest {
            ErrorKind::Cancelled => ErrorCode::Cancelled,
            ErrorKind::Drift if status == Some(Status::Refused) => ErrorCode::TablesDrifted,
            ErrorKind::Data if status == Some(Status::Refused) => ErrorCode::TablesRefused,
            _ => ErrorCode::TablesFailed,
        };
        let is_in_doubt = errors().any(Error::is_commit_unknown);
        let outcome = if is_in_doubt { "may not have been copied" } else { "were not copied, and are as they were" };
        Error::new(code, format!("{} of {} table(s) {outcome}", errors().count(), tables.len()))
            .with_hint(format!("once the cause is mended, {} copies only those", Opt::Resume))
    });
    Copied { status: status.unwrap_or_default(), tables, error, ..Copied::default() }
}

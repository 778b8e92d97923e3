//! The one value that describes a load or a check, whatever its outcome.

use serde::{Deserialize, Serialize};

use crate::{MigrationStep, keyword_enum};

keyword_enum! {
    /// How a load or a check ended.
    #[derive(Default)]
    #[non_exhaustive]
    Status {
        /// Rows were committed.
        Loaded = "loaded",
        /// There was nothing new.
        #[default]
        Unchanged = "unchanged",
        /// A check or a dry run found nothing to refuse.
        Passed = "passed",
        /// Drift or data was refused.
        Refused = "refused",
        /// The call was wrong, or storage failed.
        Failed = "failed",
        /// Rows were taken out again.
        Unloaded = "unloaded",
        /// The stored rows were made to fit other columns.
        Migrated = "migrated",
    }
}

keyword_enum! {
    /// A way in which a source's columns differ from what was expected.
    #[non_exhaustive]
    DriftKind {
        /// A column that was not expected.
        Added = "added",
        /// An expected column is missing.
        Removed = "removed",
        /// A removal and an addition that look like one column.
        Renamed = "renamed",
        /// The same kind of value, but larger.
        Widened = "widened",
        /// Another kind of value.
        Changed = "changed",
        /// The same names in another order.
        Reordered = "reordered",
    }
}

keyword_enum! {
    /// What is done about drift.
    #[non_exhaustive]
    Verdict {
        /// The target follows the source.
        Absorb = "absorb",
        /// The file is refused.
        Fail = "fail",
        /// An added column is left out.
        Ignore = "ignore",
        /// The rows with wider values are rejects.
        Reject = "reject",
    }
}

/// One difference, and its verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drift {
    /// What differs.
    pub kind: DriftKind,
    /// The column; for a rename, its old name.
    pub column: String,
    /// The old type, name or position.
    pub from: Option<String>,
    /// The new type, name or position.
    pub to: Option<String>,
    /// What was done about it.
    pub verdict: Verdict,
    /// The first file that showed it.
    pub file: String,
}

#[doc(hidden)]
impl Drift {
    pub fn new(kind: DriftKind, column: &str, verdict: Verdict, file: &str) -> Self {
        Self { kind, column: column.into(), from: None, to: None, verdict, file: file.into() }
    }

    #[must_use]
    pub fn between(self, from: impl ToString, to: impl ToString) -> Self {
        Self { from: Some(from.to_string()), to: Some(to.to_string()), ..self }
    }
}

/// Files that were loaded, and files that were not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileCounts {
    /// Files whose rows were loaded, or would be.
    pub loaded: u64,
    /// Files that were already loaded, or were passed over as bad.
    pub skipped: u64,
}

/// Rows read are always rows loaded plus rows rejected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowCounts {
    /// As the readers counted them. A load in which the three disagree fails.
    pub read: u64,
    /// Rows that were committed, or would be.
    pub loaded: u64,
    /// Rows that were set apart as rejects.
    pub rejected: u64,
}

/// What a load did to its table's rows. The rows loaded are those inserted, updated and superseded, and those that deleted one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// Rows that are new to the table.
    pub inserted: u64,
    /// Stored rows that a new row took the place of.
    pub updated: u64,
    /// New rows that lost to another.
    pub superseded: u64,
    /// Stored rows that left the table, with none in their place.
    pub removed: u64,
}

keyword_enum! {
    /// What became of a file.
    #[non_exhaustive]
    FileOutcome {
        /// Its rows were loaded, or would be.
        Loaded = "loaded",
        /// Its content has been loaded under another name.
        Duplicate = "duplicate",
        /// It was refused, or held back by one that was.
        Refused = "refused",
        /// It is left for a later run.
        Waiting = "waiting",
    }
}

/// A file that the target did not already know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceReport {
    /// As the source spelled it.
    pub path: String,
    /// What became of it.
    pub outcome: FileOutcome,
}

#[doc(hidden)]
impl SourceReport {
    pub fn new(path: &str, outcome: FileOutcome) -> Self {
        Self { path: path.into(), outcome }
    }
}

/// Time on the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seconds {
    /// From start to end.
    pub total: f64,
}

/// What a load or a check did. It serializes as the `--json` report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// The contract's dataset, or else the target's name.
    pub dataset: Option<String>,
    /// The contract's version.
    pub contract_version: Option<u64>,
    /// The contract's owner.
    pub owner: Option<String>,
    /// The load's number in its target, if it took one.
    pub load_id: Option<u64>,
    /// The size of the files that were read.
    pub bytes: u64,
    /// How long it took.
    pub seconds: Seconds,
    /// Files loaded and skipped.
    pub files: FileCounts,
    /// Rows read, loaded and rejected.
    pub rows: RowCounts,
    /// What became of the table's rows.
    #[serde(default)]
    pub changes: Changes,
    /// Each file that the target did not already know.
    #[serde(default)]
    pub sources: Vec<SourceReport>,
    /// Each difference that was found, with its verdict.
    pub drift: Vec<Drift>,
    /// What a person should know, though nothing was refused for it.
    pub warnings: Vec<String>,
    /// The [`crate::WarningCode`] of each of them. A report that an earlier release stored has none.
    #[serde(default)]
    pub warning_codes: Vec<String>,
    /// SQL that goes with the target, such as the `CREATE EXTERNAL TABLE` that reads plain files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statements: Vec<String>,
    /// The files whose rows an unload took out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unloaded_files: Vec<String>,
    /// What a migration did, or would do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migration: Vec<MigrationStep>,
    /// Each file that was refused, and why, in words that quote no value.
    #[doc(hidden)]
    #[serde(skip)]
    pub faults: Vec<(String, String)>,
    /// Why it was refused or failed, with the remedy.
    pub error: Option<String>,
    /// The [`crate::ErrorCode`] of that error.
    pub error_code: Option<String>,
}

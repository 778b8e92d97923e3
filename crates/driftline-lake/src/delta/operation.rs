//! What a commit says of itself in `commitInfo`, in the words that Spark uses.

use std::collections::BTreeMap;

use chrono::Utc;
use driftline_core::ledger::Attempt;
use driftline_core::target::{DataFile, Removal, TableChange};
use driftline_core::{Changes, RowCounts, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The key of a load's number.
pub(super) const LOAD_ID: &str = "driftline.loadId";
/// The key that marks a commit whose removed files have all their rows in its added ones.
pub(super) const KEEPS_ROWS: &str = "driftline.keepsRows";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// Of a stored step that does not say.
    #[default]
    Write,
    Append,
    Overwrite,
    /// Some files' rows give way to new ones.
    Restate,
    Merge,
    Delete,
    Update,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Operation {
    kind: Kind,
    /// A report does not count each section by itself.
    counts: Option<(RowCounts, Changes)>,
}

/// The files that a commit takes out.
#[derive(Clone, Copy)]
pub(super) struct Removed {
    pub(super) files: usize,
    /// If their statistics say.
    pub(super) rows: Option<u64>,
}

impl Operation {
    pub(super) fn of(attempt: &Attempt, change: &TableChange, is_section: bool) -> Self {
        let changes = attempt.report.changes;
        let removes_files = change.removed != Removal::Files(Vec::new());
        let has_key = change.columns.iter().any(|column| column.key);
        let is_merged =
            attempt.loaded.iter().any(|entry| entry.shape.is_some()) || changes.updated + changes.superseded > 0;
        let takes_rows_out = !attempt.restated.is_empty() || !attempt.unloaded.is_empty() || changes.removed > 0;
        let kind = if attempt.report.status == Status::Unloaded {
            Kind::Delete
        } else if attempt.loaded.is_empty() && !attempt.fresh_ledger && removes_files {
            if takes_rows_out { Kind::Delete } else { Kind::Update }
        } else if change.removed == Removal::Everything {
            Kind::Overwrite
        } else if has_key && is_merged {
            Kind::Merge
        } else if takes_rows_out {
            Kind::Restate
        } else {
            Kind::Append
        };
        Self { kind, counts: (!is_section).then_some((attempt.report.rows, changes)) }
    }

    /// A dry run knows this of a merge, though not from which files.
    pub(super) fn changes_stored_rows(&self) -> bool {
        self.counts.is_some_and(|(_, changes)| changes.updated + changes.removed > 0)
    }

    /// Without files of change data, a feed takes each row of a removed file for deleted, and of an added one for new.
    pub(super) fn is_told_by_its_files(&self, removed: Removed) -> bool {
        let takes_whole_files =
            |(_, changes): (_, Changes)| changes.updated == 0 && removed.rows == Some(changes.removed);
        match self.kind {
            Kind::Overwrite => true,
            Kind::Delete | Kind::Restate => self.counts.is_some_and(takes_whole_files),
            Kind::Write | Kind::Append | Kind::Merge | Kind::Update => false,
        }
    }

    pub(super) fn commit_info(
        &self,
        load_id: u64,
        added: &[DataFile],
        removed: Removed,
        partitions: &[String],
    ) -> Value {
        let write = |mode| ("WRITE", json!({"mode": mode, "partitionBy": json!(partitions).to_string()}));
        let (name, parameters) = match self.kind {
            Kind::Write if removed.files > 0 => write("Overwrite"),
            Kind::Write | Kind::Append => write("Append"),
            Kind::Overwrite | Kind::Restate => write("Overwrite"),
            Kind::Merge => ("MERGE", json!({})),
            Kind::Delete => ("DELETE", json!({})),
            Kind::Update => ("UPDATE", json!({})),
        };
        let written: u64 = added.iter().map(|file| file.rows).sum();
        let adds_up = |(rows, _): (RowCounts, _)| removed.rows.map(|old| old + rows.loaded) == Some(written);
        let metrics = self.metrics(added, removed).into_iter().map(|(name, count)| (name, count.to_string()));
        json!({"commitInfo": {
            "timestamp": Utc::now().timestamp_millis(),
            "operation": name,
            "operationParameters": parameters,
            "operationMetrics": metrics.collect::<BTreeMap<_, _>>(),
            "engineInfo": concat!("driftline/", env!("CARGO_PKG_VERSION")),
            LOAD_ID: load_id,
            KEEPS_ROWS: self.kind == Kind::Append && self.counts.is_none_or(adds_up),
        }})
    }

    fn metrics(&self, added: &[DataFile], removed: Removed) -> Vec<(&'static str, u64)> {
        let (added_name, removed_name) = match self.kind {
            Kind::Merge => ("numTargetFilesAdded", "numTargetFilesRemoved"),
            Kind::Delete | Kind::Update => ("numAddedFiles", "numRemovedFiles"),
            Kind::Write | Kind::Append | Kind::Overwrite | Kind::Restate => ("numFiles", "numRemovedFiles"),
        };
        let written = added.iter().map(|file| file.rows).sum();
        let mut metrics = vec![
            (added_name, added.len() as u64),
            (removed_name, removed.files as u64),
            ("numOutputRows", written),
            ("numOutputBytes", added.iter().map(|file| file.bytes).sum()),
        ];
        let Some((rows, changes)) = self.counts else { return metrics };
        metrics.extend(match self.kind {
            Kind::Merge => vec![
                ("numSourceRows", rows.loaded),
                ("numTargetRowsInserted", changes.inserted),
                ("numTargetRowsUpdated", changes.updated),
                ("numTargetRowsDeleted", changes.removed),
            ],
            Kind::Delete => vec![("numDeletedRows", changes.removed), ("numUpdatedRows", changes.updated)],
            Kind::Update => vec![("numUpdatedRows", written)],
            Kind::Write | Kind::Append | Kind::Overwrite | Kind::Restate => {
                vec![("numSourceRows", rows.loaded), ("numDeletedRows", changes.removed)]
            }
        });
        metrics
    }
}

//! What a table's log says of the files that have left it, and how much of the log is still needed.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{DELTA_LOG, Location};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::log::{self, Snapshot};
use crate::objects::{self, AT_ONCE};
use crate::vacuum::file_history::{FileHistory, RemovedAt, Retention, before_now};
use crate::vacuum::listing::{self, ListedFile, identity};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Delta's defaults, in days.
const FILE_RETENTION: (&str, u32) = ("delta.deletedFileRetentionDuration", 7);
const LOG_RETENTION: (&str, u32) = ("delta.logRetentionDuration", 30);

pub(super) async fn file_history(folder: &Location, snapshot: &Snapshot, wanted: Retention) -> Result<FileHistory> {
    let Retention { now, retain, in_use } = wanted;
    let in_table = |error: Error| error.in_file(&folder.shown);
    snapshot.check_understood().map_err(in_table)?;
    let retain = retain.map_or_else(|| retention(snapshot, FILE_RETENTION), Ok).map_err(in_table)?;
    // Listed after the snapshot was read, so it has every removal up to that.
    let log_folder = folder.child(DELTA_LOG);
    let log = listing::list(&log_folder).await?;
    let mut history = FileHistory {
        cutoff: before_now(now, retain),
        in_use,
        live: snapshot.paths().map(|path| identity(&objects::name_below(folder, path)).into()).collect(),
        removals: HashMap::new(),
        oldest_known: RemovedAt { at: now, version: snapshot.version },
        expired_log: Vec::new(),
    };
    read_entries(&mut history, &log_folder, &log, snapshot.version).await?;
    if history.oldest_known.version > 0 {
        for (name, millis) in snapshot.tombstones(folder).await? {
            let at = millis.and_then(DateTime::from_timestamp_millis).unwrap_or(history.oldest_known.at);
            history.removals.entry(identity(&name).into()).or_insert(RemovedAt { at, ..history.oldest_known });
        }
    }
    if !snapshot.property("delta.enableExpiredLogCleanup").is_some_and(|on| on.eq_ignore_ascii_case("false")) {
        let cutoff = before_now(now, retention(snapshot, LOG_RETENTION).map_err(in_table)?.max(retain));
        let kept_from = first_kept_version(&log_folder, &log, cutoff, in_use).await?;
        let expired = log.into_iter().filter(|file| version_of(file).is_some_and(|(version, _)| version < kept_from));
        history.expired_log =
            expired.map(|file| ListedFile { name: format!("{DELTA_LOG}/{}", file.name), ..file }).collect();
    }
    Ok(history)
}

/// Goes back from the newest entry to the first gap. Checkpoints would not do, as they drop old removals.
async fn read_entries(history: &mut FileHistory, log_folder: &Location, log: &[ListedFile], newest: u64) -> Result<()> {
    #[derive(Deserialize)]
    struct Action {
        remove: Option<Remove>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Remove {
        path: String,
        deletion_timestamp: Option<i64>,
    }

    struct Entry {
        version: u64,
        written: DateTime<Utc>,
        file: Location,
    }

    let mut entries = Vec::new();
    for file in log.iter().rev() {
        let Some((version, "json")) = version_of(file) else { continue };
        if version > newest {
            continue;
        }
        if newest - version != entries.len() as u64 {
            break;
        }
        entries.push(Entry { version, written: file.modified, file: log_folder.child(&file.name) });
    }
    let read = |entry: Entry| async move { (objects::read(&entry.file).await, entry) };
    let mut reads = stream::iter(entries).map(read).buffered(AT_ONCE);
    while let Some((content, Entry { version, written, file })) = reads.next().await {
        let Some(content) = content? else { break };
        for action in serde_json::Deserializer::from_slice(&content).into_iter::<Action>() {
            let damaged = |cause| {
                Error::new(ErrorCode::DamagedTarget, format!("this log entry is damaged: {cause}")).in_file(&file.shown)
            };
            if let Some(remove) = action.map_err(damaged)?.remove {
                let at = remove.deletion_timestamp.and_then(DateTime::from_timestamp_millis).unwrap_or(written);
                history
                    .removals
                    .entry(identity(&log::decoded(&remove.path)).into())
                    .or_insert(RemovedAt { at, version });
            }
        }
        history.oldest_known = RemovedAt { at: if version == 0 { DateTime::UNIX_EPOCH } else { written }, version };
    }
    Ok(())
}

/// The version in the name of a file of the log, and what follows it.
fn version_of(file: &ListedFile) -> Option<(u64, &str)> {
    let (digits, rest) = file.name.split_once('.').filter(|(digits, _)| digits.len() == 20)?;
    Some((digits.parse().ok()?, rest))
}

/// The newest checkpoint from which every version since the cutoff, or in use, can still be read.
async fn first_kept_version(
    log_folder: &Location,
    log: &[ListedFile],
    cutoff: DateTime<Utc>,
    in_use: u64,
) -> Result<u64> {
    #[derive(Deserialize)]
    struct LastCheckpoint {
        version: u64,
    }

    let hint = objects::read(&log_folder.child("_last_checkpoint")).await?;
    let hinted = hint.and_then(|hint| serde_json::from_slice::<LastCheckpoint>(&hint).ok());
    let limit = hinted.map_or(in_use, |hint| hint.version.min(in_use));
    let versions = log.iter().filter_map(|file| Some((version_of(file)?, file.modified)));
    let first_recent = versions.clone().find(|((_, kind), written)| *kind == "json" && *written > cutoff);
    let is_old = |version: u64| version <= limit && first_recent.is_none_or(|((recent, _), _)| version < recent);
    let checkpoints = versions.filter(|((version, kind), _)| *kind == "checkpoint.parquet" && is_old(*version));
    Ok(checkpoints.map(|((version, _), _)| version).max().unwrap_or(0))
}

fn retention(snapshot: &Snapshot, (property, days): (&str, u32)) -> Result<Duration> {
    snapshot.property(property).map_or(Ok(DAY * days), |text| {
        parse_interval(text).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidTarget,
                format!("the table's property {property} is `{text}`, which is no span of time"),
            )
            .with_hint("set it as in `interval 7 days`")
        })
    })
}

/// As in `interval 1 week 2 days`.
fn parse_interval(text: &str) -> Option<Duration> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split_whitespace().skip_while(|word| *word == "interval").collect();
    let term = |term: &[&str]| {
        let unit = match term.get(1)?.trim_end_matches('s') {
            "week" => DAY * 7,
            "day" => DAY,
            "hour" => DAY / 24,
            "minute" => Duration::from_secs(60),
            "second" => Duration::from_secs(1),
            "millisecond" => Duration::from_millis(1),
            "microsecond" => Duration::from_micros(1),
            "nanosecond" => Duration::from_nanos(1),
            _ => return None,
        };
        unit.checked_mul(term[0].parse().ok()?)
    };
    words.chunks(2).map(term).sum::<Option<Duration>>().filter(|_| !words.is_empty())
}

//! How each feed's last run on this machine ended. A target has no record of one that failed, or that found nothing new.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use driftline::internal::private;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Feed, Project};

const FORMAT: u64 = 1;

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct LastRun {
    format: u64,
    pub ended_at: DateTime<Utc>,
    pub trouble: Option<Refusal>,
}

/// Why a run was refused or failed.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Refusal {
    pub has_failed: bool,
    pub error: String,
    pub error_code: Option<String>,
}

impl LastRun {
    /// Of a file that is missing or damaged, nothing is known.
    pub(super) fn read(project: &Project, feed: &Feed) -> Option<Self> {
        let text = std::fs::read(file_of(project, feed)?).ok()?;
        serde_json::from_slice(&text).ok().filter(|run: &Self| run.format == FORMAT)
    }

    pub(super) fn write(project: &Project, feed: &Feed, trouble: Option<Refusal>) -> std::io::Result<()> {
        let file = file_of(project, feed).ok_or_else(|| std::io::Error::other("there is no state folder"))?;
        private::write(&file, &serde_json::to_vec(&Self { format: FORMAT, ended_at: Utc::now(), trouble })?)
    }
}

/// Each entry of `envs` has other targets, and so other files.
fn file_of(project: &Project, feed: &Feed) -> Option<PathBuf> {
    let folder = feed.text("state").map(PathBuf::from).or_else(private::state_folder)?;
    let identity = (std::fs::canonicalize(&project.path).ok()?, &feed.name, &feed.written_target, feed.target_table());
    Some(folder.join(format!("feeds/{:032x}.json", xxh3_128(&serde_json::to_vec(&identity).ok()?))))
}

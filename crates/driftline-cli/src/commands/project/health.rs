//! How a feed stands, by its target's own history and by what this machine remembers.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use driftline::{Drift, Engine, Error, ErrorCode, PastLoad, Result, Status, Trouble, Verdict, without_login};
use serde::Serialize;

use super::memory::{LastRun, Refusal};
use super::{Feed, Kind, Project};
use crate::syntax::KEYS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Failed,
    Refused,
    Late,
    New,
    Ok,
}

impl State {
    pub(crate) fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn is_well(self) -> bool {
        self >= Self::New
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Health {
    #[serde(skip)]
    pub name: String,
    pub status: State,
    pub target: String,
    pub last_rows_at: Option<DateTime<Utc>>,
    /// Those of the load that came then.
    pub rows: u64,
    pub rejected: u64,
    pub due_at: Option<DateTime<Utc>>,
    /// That of the last load that had any.
    pub drift: Vec<Drift>,
    pub error: Option<String>,
    pub error_code: Option<String>,
    /// If it is late, in what way.
    pub lateness: Option<String>,
    #[serde(skip)]
    pub loads: Vec<PastLoad>,
}

impl Health {
    pub(crate) async fn of(project: &Project, feed: &Feed, engine: &Engine) -> Result<Self> {
        let (loads, unreachable) = match history(feed, engine).await {
            Ok(loads) => (loads, None),
            Err(error) if error.code() == ErrorCode::Cancelled => return Err(error),
            Err(error) => (Vec::new(), Some(Refusal::of(&error))),
        };
        let last_run = LastRun::read(project, feed);
        let trouble = unreachable.or_else(|| trouble_of(feed.kind, &loads, last_run.as_ref()));
        let has_new_rows = |load: &&PastLoad| {
            let report = &load.report;
            !load.replay && report.files.loaded > 0 && report.rows.loaded + report.changes.removed > 0
        };
        let last = loads.iter().rfind(has_new_rows);
        // A feed that has only ever been empty is late from its first load.
        let since = last.or(loads.first()).map(|load| load.loaded_at);
        let due_at = feed.expect.as_ref().zip(since).and_then(|(expect, since)| expect.next_due(since));
        let lateness = feed.expect.as_ref().zip(since).filter(|_| due_at.is_some_and(|due| due < Utc::now()));
        let lateness = lateness.map(|(expect, since)| {
            format!("no new rows since {}, and they are expected {}", since.format("%F %T UTC"), expect.words)
        });
        let status = match &trouble {
            Some(trouble) if trouble.has_failed => State::Failed,
            Some(_) => State::Refused,
            None if lateness.is_some() => State::Late,
            None if loads.is_empty() && (last_run.is_none() || feed.keeps_history()) => State::New,
            None => State::Ok,
        };
        let counts = |drift: &&Drift| drift.verdict != Verdict::Ignore;
        let mut drift =
            loads.iter().rev().map(|load| load.report.drift.iter().filter(counts).cloned().collect::<Vec<_>>());
        Ok(Self {
            name: feed.name.clone(),
            status,
            target: without_login(&feed.written_target),
            last_rows_at: last.map(|load| load.loaded_at),
            rows: last.map_or(0, |load| load.report.rows.loaded),
            rejected: last.map_or(0, |load| load.report.rows.rejected),
            due_at,
            drift: drift.find(|drift| !drift.is_empty()).unwrap_or_default(),
            error_code: trouble.as_ref().and_then(|trouble| trouble.error_code.clone()),
            error: trouble.map(|trouble| trouble.error),
            lateness,
            loads,
        })
    }

    /// Tells once that it is late. Gives the warnings and their codes.
    pub(crate) async fn alert(&self, project: &Project, feed: &Feed, engine: &Engine) -> (Vec<String>, Vec<String>) {
        if self.lateness.is_none() && self.status == State::Failed {
            return Default::default();
        }
        engine.alert_of_feed(feed.alerts(&project.path), "late", self.lateness.as_deref().map(Trouble::Late)).await
    }
}

impl Refusal {
    pub(super) fn of(error: &Error) -> Self {
        let text = error.clone().spelled(KEYS).with_remedy();
        Self { has_failed: !error.is_refusal(), error: text, error_code: Some(error.code().to_string()) }
    }
}

impl Feed {
    /// Plain files keep none.
    fn keeps_history(&self) -> bool {
        self.text("format").is_none_or(|format| format.eq_ignore_ascii_case("delta"))
            && !self.target().to_lowercase().ends_with(".parquet")
    }
}

async fn history(feed: &Feed, engine: &Engine) -> Result<Vec<PastLoad>> {
    let loads = match feed.kind {
        _ if !feed.keeps_history() => return Ok(Vec::new()),
        Kind::Copy => engine.history_of_copy(feed.target(), feed.text("target_schema")).await,
        Kind::Source | Kind::Query => engine.history(feed.target(), feed.target_table()).await,
    };
    match loads {
        Err(error) if matches!(error.code(), ErrorCode::NotFound | ErrorCode::TableNotFound) => Ok(Vec::new()),
        loads => loads,
    }
}

/// Whichever is later decides: this machine's last run, or a table's last load.
fn trouble_of(kind: Kind, loads: &[PastLoad], last_run: Option<&LastRun>) -> Option<Refusal> {
    let is_load = |load: &&PastLoad| !load.replay && !matches!(load.report.status, Status::Unloaded | Status::Migrated);
    let is_later = |load: &&PastLoad| last_run.is_none_or(|run| load.loaded_at > run.ended_at);
    let later: Vec<&PastLoad> = loads.iter().filter(is_load).filter(is_later).collect();
    if later.is_empty() {
        return last_run?.trouble.clone();
    }
    let table = |load: &PastLoad| load.report.dataset.clone().filter(|_| kind == Kind::Copy);
    let last_of_tables: HashMap<_, _> = later.into_iter().map(|load| (table(load), load)).collect();
    let refused =
        last_of_tables.into_values().filter(|load| load.report.error.is_some()).max_by_key(|load| load.loaded_at)?;
    Some(Refusal {
        has_failed: false,
        error: refused.report.error.clone()?,
        error_code: refused.report.error_code.clone(),
    })
}

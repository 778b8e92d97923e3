//! One load's dealings with its target, from the first look to the commit.

use chrono::SubsecRound;
use driftline_contract::is_curated;
use driftline_core::ledger::{Attempt, Fingerprint, TableSettings};
use driftline_core::target::{Commit, CommitOutcome, Mode, Session, TableState, Target, TargetState};
use driftline_core::{Column, Error, ErrorCode, Opt, Report, Result, audit};

use super::dry_run::DryRun;
use super::spec::Load;
use crate::plan::Stamp;

/// A load gives up when this many other writers have each committed just before it.
const MOST_CONFLICTS: usize = 100;

pub(crate) struct Transaction {
    pub(super) target: Box<dyn Target>,
    pub(super) session: Box<dyn Session>,
    /// What messages call the target.
    pub(super) shown: String,
    /// Its load number is 0 until one has been claimed.
    pub(super) stamp: Stamp,
    conflicts: usize,
}

impl Transaction {
    /// `name` is the job's, unless the options or a contract give one.
    pub(crate) async fn open(load: &Load, target: Box<dyn Target>, shown: String, name: &str) -> Result<Self> {
        let contract = load.request.contract.as_deref();
        let session = if load.options.dry_run { Box::new(DryRun(target.peek().await?)) } else { target.open().await? };
        let is_curated = |table: &TableState| is_curated(contract, table.columns.as_deref().unwrap_or_default());
        if load.mode() == Mode::Recreate && session.state().tables.iter().any(is_curated) {
            session.close().await;
            let error = Error::new(ErrorCode::ConflictingOptions, "a curated table is never recreated").in_file(shown);
            return Err(error.with_hint(format!("{} swaps its rows and keeps its schema", Opt::Mode.with("replace"))));
        }
        let job = load.options.job.as_deref().or(contract.map(|contract| contract.dataset.as_str())).unwrap_or(name);
        let stamp = Stamp { job: job.into(), load_id: 0, loaded_at: chrono::Utc::now().trunc_subsecs(6) };
        Ok(Self { target, session, shown, stamp, conflicts: 0 })
    }

    /// As it was last seen.
    pub(crate) fn state(&self) -> &TargetState {
        self.session.state()
    }

    pub(super) async fn claim_load_id(&mut self) -> Result<()> {
        if self.stamp.load_id == 0 {
            self.stamp.load_id = self.session.claim_load_id().await?;
        }
        Ok(())
    }

    pub(super) fn load_id(&self) -> Option<u64> {
        Some(self.stamp.load_id).filter(|claimed| *claimed > 0)
    }

    /// This load's account of itself, as yet with no files.
    pub(super) fn attempt(&self, load: &Load, report: Report) -> Attempt {
        let Stamp { job, load_id, loaded_at } = self.stamp.clone();
        let stored = &self.state().ledger.settings;
        let settings = match load.mode() {
            Mode::Recreate => TableSettings::default(),
            _ => TableSettings { replaced_under: None, ..stored.clone() },
        };
        Attempt { load_id, loaded_at, job, report, read: load.remembered(self.state()), settings, ..Attempt::default() }
    }

    /// Once it has begun, it is not cancelled.
    pub(super) async fn commit(&mut self, load: &Load, commit: &Commit) -> Result<CommitOutcome> {
        if load.options.dry_run {
            self.target.rehearse(commit).await?;
        }
        load.request.runtime.begin_commit().await?;
        let outcome = self.session.commit(commit).await?;
        tracing::info!(load_id = self.stamp.load_id, ?outcome, dry_run = load.options.dry_run, "commit");
        self.conflicts += usize::from(outcome == CommitOutcome::Conflict);
        if self.conflicts == MOST_CONFLICTS {
            let error = Error::new(ErrorCode::CommitConflict, "other loads kept committing first");
            return Err(error.in_file(&self.shown).with_hint("run the command again"));
        }
        Ok(outcome)
    }

    /// Losing these only means reading the files again.
    pub(super) async fn note_sightings(&mut self, files: &[Fingerprint]) {
        if !files.is_empty() {
            let _ = self.session.note_sightings(files).await;
        }
    }

    /// Removes what was written and not kept.
    pub(crate) async fn close(self) {
        self.session.close().await;
    }
}

pub(super) fn has_column(table: &TableState, name: &str) -> bool {
    table.columns.iter().flatten().any(|column| column.name == name)
}

/// The audit columns that the table has.
pub(super) fn audit_names(table: &TableState, settings: &TableSettings) -> Vec<&'static str> {
    let versions = audit::VERSIONS.into_iter().filter(|name| settings.version_columns.iter().any(|own| own == name));
    audit::NAMES.into_iter().chain(versions).filter(|name| has_column(table, name)).collect()
}

/// Without the audit columns.
pub(crate) fn own_columns(table: &TableState, settings: &TableSettings) -> Vec<Column> {
    let audit_names = audit_names(table, settings);
    table.columns.iter().flatten().filter(|column| !audit_names.contains(&column.name.as_str())).cloned().collect()
}

//! `load` and `check`: from files to one commit, or to a refusal.
//!
//! `select` sets the files against the ledger. `round` judges them against the target as it is,
//! `stage` writes their rows, and `changes` finds and rewrites the stored rows that must change. If another writer
//! commits first, there is another round.

mod account;
mod changes;
mod check;
mod dry_run;
mod duplicates;
mod guess;
mod lake_source;
mod query;
mod remembered;
mod replay;
mod rewrite;
mod round;
mod select;
mod stage;
mod table;
mod target;
mod unload;

use std::time::Instant;

use chrono::SubsecRound;
use driftline_contract::is_curated;
use driftline_core::ledger::Attempt;
use driftline_core::target::{Commit, CommitOutcome, Session, TableState, Target};
use driftline_core::{Error, Report, Result, Status};
use driftline_store::Location;
use futures::FutureExt;
use serde::{Serialize, Serializer};

use self::dry_run::DryRun;
use self::round::Round;
use self::stage::Staged;
pub(crate) use self::table::TableJob;
use self::target::target_at;
pub use self::unload::Unload;
use crate::alerts::Alerts;
use crate::feed::{Feed, File, is_refusal};
use crate::monitor::Duty;
use crate::place::Place;
use crate::plan::Stamp;
use crate::{Engine, LoadOptions, Mode, SourceOptions};

/// A load gives up when this many other writers have each committed just before it.
const MOST_ROUNDS: usize = 100;

/// How a load or a check ended. There is a report whatever happened.
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Outcome {
    /// What was read, loaded, rejected and found.
    pub report: Report,
    /// Why it was refused or failed. Under [`crate::OnBadFile::Skip`], rows may have loaded all the same.
    pub error: Option<Error>,
}

impl Outcome {
    /// The report, unless there is an error.
    pub fn into_result(self) -> Result<Report> {
        self.error.map_or(Ok(self.report), Err)
    }

    /// An alert that cannot be sent is a warning, and changes nothing else.
    pub(crate) async fn alerting(mut self, alerts: Option<Alerts>) -> Self {
        if let Some(alerts) = alerts {
            let failures = alerts.send(&self.report).await;
            self.report.warnings.extend(failures);
        }
        self
    }

    /// For a load that had passed, and whose commit then failed.
    pub(crate) fn fail(&mut self, error: Error) {
        take_back_counts(&mut self.report, &error);
        note_error(&mut self.report, &error);
        self.error = Some(error);
    }

    pub(crate) fn new(mut report: Report, started: Instant, result: Result<()>) -> Self {
        conclude(&mut report, started, result.as_ref().err());
        Self { report, error: result.err() }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::new(Report::default(), Instant::now(), Err(error))
    }
}

fn conclude(report: &mut Report, started: Instant, error: Option<&Error>) {
    report.rows.read = report.rows.loaded + report.rows.rejected;
    report.seconds.total = (started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
    if let Some(error) = error {
        note_error(report, error);
    }
}

fn note_error(report: &mut Report, error: &Error) {
    report.status = if is_refusal(error) { Status::Refused } else { Status::Failed };
    report.error = Some(error.with_remedy());
}

/// After a commit that failed. Where the rows may have landed, the report does not say that none did.
fn take_back_counts(report: &mut Report, error: &Error) {
    if !error.is_commit_unknown() {
        report.files.loaded = 0;
        report.rows = Default::default();
    }
}

/// An error in JSON is as [`Report::error`] has it.
pub(crate) fn error_as_text<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::with_remedy).serialize(serializer)
}

fn too_many_rounds(target: &str) -> Error {
    Error::failed("other loads kept committing first").in_file(target).with_hint("run the command again")
}

pub(crate) fn named_by_contract(feed: &Feed) -> Report {
    let mut report = Report::default();
    if let Some(contract) = &feed.contract {
        (report.dataset, report.contract_version, report.owner) =
            (Some(contract.dataset.clone()), contract.version, contract.owner.clone());
    }
    report
}

/// Where a load's rows come from.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Source(&'a str),
    Query { query: &'a str, sources: &'a [(String, String)], options: &'a SourceOptions },
}

impl Engine {
    /// Loads files or a database table into a lake or a warehouse, or into one file if `target` ends in `.parquet`. It
    /// is all or nothing, and each file's rows land once however often it is run.
    pub async fn load(&self, source: &str, target: &str, options: &SourceOptions, load: &LoadOptions) -> Outcome {
        self.load_from(Origin::Source(source), target, options, load).await
    }

    /// Loads a query's rows, as [`Self::load`] does a file's. `query` is SQL as for [`Self::sql`], or the path of a `.sql`
    /// file. The contract in `options` is for its rows, and the other options are for the files that it reads.
    pub async fn load_query(
        &self,
        query: &str,
        sources: &[(String, String)],
        target: &str,
        options: &SourceOptions,
        load: &LoadOptions,
    ) -> Outcome {
        let (of_files, of_rows) = query::split_options(options);
        self.load_from(Origin::Query { query, sources, options: &of_files }, target, &of_rows, load).await
    }

    async fn load_from(
        &self,
        origin: Origin<'_>,
        target: &str,
        options: &SourceOptions,
        load: &LoadOptions,
    ) -> Outcome {
        let (started, mut report, mut alerts) = (Instant::now(), Report::default(), None);
        let source = if let Origin::Source(source) = origin { source } else { query::NAME };
        let result = async {
            let feed = Feed::new(self, options).await?;
            report = named_by_contract(&feed);
            alerts = Alerts::of(&feed, source, Some(target))?.filter(|_| !load.dry_run);
            let place = Place::parse(target, load.target_table.as_deref().or(options.table.as_deref()))?;
            let source_location = Location::parse(source).ok().filter(|_| matches!(origin, Origin::Source(_)));
            if let (Some(location), Some(source)) = (place.location(), &source_location)
                && source.url() == location.url()
            {
                return Err(Error::wrong_call("it is both the source and the target")
                    .in_file(&location.shown)
                    .with_hint("give the target a path of its own"));
            }
            let name = report.dataset.get_or_insert_with(|| place.name()).clone();
            if place.location().is_none() && !load.partition_by.is_empty() {
                return Err(Error::wrong_call("--partition-by is for a folder").with_hint("leave it out"));
            }
            let job = Job { options: as_agreed(load, &feed, Mode::Append), feed, place, name, started };
            if let Some(table) = job.feed.find_table(source).await? {
                let result = job.load_table(&table, &TableJob::default(), &mut report).await;
                report.warnings.extend(table.database.warnings());
                return result;
            }
            if load.cursor.is_some() {
                return Err(
                    Error::wrong_call("--cursor is for a database table").with_hint("for files, give --mode merge")
                );
            } else if job.place.location().is_some() && (options.table.is_some() || load.target_table.is_some()) {
                let error = Error::wrong_call("--table is for a database, and none is given");
                return Err(error.with_hint("a database is postgres://…, mysql://…, sqlite:PATH or odbc:…"));
            }
            let files = match origin {
                Origin::Source(_) => job.feed.list(source, job.place.location().cloned(), &mut report.warnings).await?,
                Origin::Query { query, sources, options } => {
                    let reading = query::as_file(self, query, sources, options, &mut report.warnings);
                    vec![self.monitor.unless_cancelled(reading.boxed()).await?]
                }
            };
            let loader = Loader { source: source_location, ..Loader::open(&job, &job.options).await? };
            loader.load(&files, &mut report).await
        }
        .await;
        Outcome::new(report, started, result).alerting(alerts).await
    }
}

/// The options, with what they leave open taken from the contract.
pub(crate) fn as_agreed(options: &LoadOptions, feed: &Feed, usual_mode: Mode) -> LoadOptions {
    let (mut options, rules) = (options.clone(), feed.table_rules());
    let asked = (options.insists_on_mode || options.mode != Mode::default()).then_some(options.mode);
    let mode = asked.or_else(|| feed.contract.as_ref()?.mode);
    // A table's own rules come before a flag for all tables.
    options.cursor =
        rules.cursor.or(options.cursor).filter(|_| asked.is_some() || mode.is_none_or(|mode| mode == Mode::Merge));
    options.look_back = rules.look_back.or(options.look_back);
    if let Some(contract) = feed.contract.as_ref().filter(|contract| !contract.partition_by.is_empty()) {
        options.partition_by = contract.partition_by.clone();
    }
    options.mode = mode.unwrap_or(if options.cursor.is_some() { Mode::Merge } else { usual_mode });
    options
}

/// One source's way to one target.
pub(crate) struct Job {
    pub feed: Feed,
    pub options: LoadOptions,
    pub place: Place,
    /// What a statement calls the table.
    pub name: String,
    pub started: Instant,
}

/// What outlasts a round.
struct Loader<'a> {
    feed: &'a Feed,
    options: LoadOptions,
    of_path: duplicates::OfPath,
    /// Where the files were listed, if on some storage.
    source: Option<Location>,
    /// The source is a database table, whose rows come from no file or line.
    reads_table: bool,
    /// The files are the target's own rejects: those of this load, or all.
    replays: Option<Option<u64>>,
    place: &'a Place,
    target: String,
    opened: Box<dyn Target>,
    started: Instant,
    session: Box<dyn Session>,
    /// Its load number is 0 until one has been claimed.
    stamp: Stamp,
    /// The files that an earlier round wrote, which the next commits if it would write the same.
    staged: Option<Staged>,
}

impl<'a> Loader<'a> {
    async fn open(job: &'a Job, options: &LoadOptions) -> Result<Self> {
        Self::open_tables(job, options, job.feed.sections().iter().map(|section| section.table.clone()).collect()).await
    }

    async fn open_tables(job: &'a Job, options: &LoadOptions, sections: Vec<String>) -> Result<Self> {
        let Job { feed, place, name, started, .. } = job;
        let of_path = duplicates::OfPath::compile(feed)?;
        let opened = target_at(place.clone(), name, feed, sections, options)?;
        let session = if options.dry_run { Box::new(DryRun(opened.peek().await?)) } else { opened.open().await? };
        let dataset = feed.contract.as_ref().map_or(name, |contract| &contract.dataset);
        let stamp = Stamp {
            job: options.job.as_ref().unwrap_or(dataset).clone(),
            load_id: 0,
            loaded_at: chrono::Utc::now().trunc_subsecs(6),
        };
        let (options, target) = (options.clone(), place.shown());
        Ok(Self {
            feed,
            options,
            of_path,
            source: None,
            reads_table: false,
            replays: None,
            place,
            target,
            opened,
            started: *started,
            session,
            stamp,
            staged: None,
        })
    }

    async fn load(mut self, files: &[File], report: &mut Report) -> Result<()> {
        let result = self.run(files, report).await;
        self.feed.engine.monitor.take_on(Duty::CleanUp);
        self.session.close().await;
        result
    }

    async fn run(&mut self, files: &[File], report: &mut Report) -> Result<()> {
        let is_curated = |table: &TableState| {
            is_curated(self.feed.contract.as_deref(), table.columns.as_deref().unwrap_or_default())
        };
        if self.options.mode == Mode::Recreate && self.session.state().tables.iter().any(is_curated) {
            let error = Error::wrong_call("a curated table is never recreated").in_file(&self.target);
            return Err(error.with_hint("--mode replace swaps its rows and keeps its schema"));
        }
        let (start, monitor) = (report.clone(), &self.feed.engine.monitor);
        for _ in 0..MOST_ROUNDS {
            let mut round = Round::new(self, start.clone());
            let prepared = monitor.unless_cancelled(round.prepare(self, files)).await;
            let error = prepared.as_ref().err().cloned().or_else(|| round.refusal());
            *report = round.report(self, error.as_ref());
            if let Ok(Some(tables)) = prepared {
                match self.commit(&round.commit(self, tables, report.clone())).await {
                    Ok(CommitOutcome::Committed) => {}
                    Ok(CommitOutcome::Conflict) => continue,
                    Err(error) => {
                        take_back_counts(report, &error);
                        return Err(error);
                    }
                }
            } else if error.as_ref().is_some_and(is_refusal) && self.replays.is_none() {
                // The refusal matters more than a failure to record it.
                if let Err(unrecorded) = round.record_refusal(self, report).await {
                    report.warnings.push(format!("the refusal and its rejects could not be kept: {unrecorded}"));
                }
            }
            round.note_sightings(self).await;
            return error.map_or(Ok(()), Err);
        }
        Err(too_many_rounds(&self.target))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        if self.options.dry_run {
            self.opened.rehearse(commit).await?;
        }
        self.feed.engine.monitor.begin_commit().await?;
        self.session.commit(commit).await
    }

    async fn claim_load_id(&mut self) -> Result<()> {
        if self.stamp.load_id == 0 {
            self.stamp.load_id = self.session.claim_load_id().await?;
        }
        Ok(())
    }

    fn load_id(&self) -> Option<u64> {
        Some(self.stamp.load_id).filter(|claimed| *claimed > 0)
    }

    /// This load's account of itself, as yet with no files.
    fn attempt(&self, report: Report) -> Attempt {
        let Stamp { job, load_id, loaded_at } = self.stamp.clone();
        Attempt { load_id, loaded_at, job, report, read: self.remembered(), ..Attempt::default() }
    }

    /// Whether every stored row gives way to this load's.
    fn replaces(&self) -> bool {
        matches!(self.options.mode, Mode::Replace | Mode::Recreate) || self.session.state().replaced_whole
    }
}

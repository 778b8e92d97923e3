//! `copy`: many tables of one database, each a load of its own.

mod choice;
mod inheritance;
mod root;
mod run;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use driftline_core::{Error, ErrorKind, Report, Result, Status};
use driftline_db::Address;
use driftline_warehouse::{Destination, LinkedLoads, Named};
use futures::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::Semaphore;

use self::choice::{Choice, Chosen};
use self::root::Root;
use self::run::Run;
use crate::alerts::Alerts;
use crate::feed::database::Lanes;
use crate::feed::{Feed, is_refusal};
use crate::load::{Job, TableJob, as_agreed, named_by_contract};
use crate::place::Place;
use crate::retry::retried;
use crate::{CopyOptions, Engine, LoadOptions, Mode, Outcome, Restated, Settings, SourceOptions};

/// What the writers of all tables in flight share, unless there is a limit.
const DEFAULT_MEMORY: usize = 288 << 20;

/// How a copy ended. It serializes as the `--json` report.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct Copied {
    /// The worst of the tables', or `Failed` if the copy could not begin.
    pub status: Status,
    /// In order of name.
    pub tables: Vec<CopiedTable>,
    /// How long it took.
    pub seconds: driftline_core::Seconds,
    /// What concerns the whole copy.
    pub warnings: Vec<String>,
    /// Why it could not begin, or which tables were not copied.
    #[serde(serialize_with = "crate::load::error_as_text")]
    pub error: Option<Error>,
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

impl Engine {
    /// Copies a database's tables to `target/<schema>/<table>` or to another database, each all or nothing. A table that fails does not stop
    /// the others. With `load.dry_run` it reads and judges only the catalogue.
    pub async fn copy(
        &self,
        database: &str,
        target: &str,
        options: &SourceOptions,
        load: &LoadOptions,
        copy: &CopyOptions,
    ) -> Copied {
        let (started, mut warnings) = (Instant::now(), Vec::new());
        let copier = Copier { engine: self.for_copy(copy), options: options.clone(), load: load.clone() };
        let mut copied = match Arc::new(copier).copy(database, target, copy, &mut warnings).await {
            Ok(tables) => summed_up(tables),
            Err(error) => error.into(),
        };
        copied.seconds = Outcome::new(Report::default(), started, Ok(())).report.seconds;
        Copied { warnings, ..copied }
    }

    /// Has a thread for each connection, since a thread mostly waits for its server.
    fn for_copy(&self, copy: &CopyOptions) -> Self {
        let settings = Settings {
            threads: Some(copy.connections.unwrap_or_else(|| self.threads().clamp(4, 16))),
            memory_limit: Some(self.settings.memory_limit.unwrap_or(DEFAULT_MEMORY)),
            ..self.settings.clone()
        };
        Self { settings, ..self.clone() }
    }
}

struct Copier {
    engine: Engine,
    options: SourceOptions,
    load: LoadOptions,
}

impl Copier {
    async fn copy(
        self: Arc<Self>,
        database: &str,
        target: &str,
        copy: &CopyOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<CopiedTable>> {
        let address = Address::parse(database)?.ok_or_else(|| {
            Error::wrong_call("the source of a copy is postgres://…, mysql://…, sqlite:PATH or odbc:…")
                .with_hint("`driftline load` takes files")
        })?;
        let connections = self.engine.threads();
        let begin = async {
            Feed::under(None, &self.engine, &self.options).await?;
            let choice = Choice::read(copy, &self.options.exclude).await?;
            let mut root = Root::open(target, copy.target_schema.as_deref()).await?;
            let connect = || async {
                let database = driftline_db::connect(&address, connections).await?;
                Ok((database.tables().await?, database))
            };
            let connected = chrono::Utc::now();
            let (tables, database) = retried(connect).await?;
            let chosen = choice.among(&tables, &database, connected, warnings).await?;
            check_places(&chosen, &root)?;
            root.link(&chosen).await?;
            let run = Run::begin(&root, database.identity(), copy.resume, self.load.dry_run, warnings).await?;
            Ok((database, chosen, root, run))
        };
        let (database, mut chosen, root, run) = self.engine.monitor.unless_cancelled(begin).await?;

        // A query's size is not known, and may be the greatest.
        chosen.sort_by_key(|table| std::cmp::Reverse(if table.is_query() { u64::MAX } else { table.found.bytes() }));
        self.engine.monitor.begin_copy(chosen.len());
        let lanes = Lanes { free: Arc::new(Semaphore::new(connections)), all: connections, least: 1 };
        let job = TableJob { is_copy: true, run: run.name().into(), lanes: Some(lanes), ..TableJob::default() };
        let spawn = |table: Chosen| {
            let (place, name) = (root.place_of(&table), table.found.name.clone());
            let target = place.location().map_or_else(|| place.name(), |location| location.shown.clone());
            let linked = match &place {
                Place::Warehouse(Destination { table, copy: Some(copy), .. }) if copy.is_linked(table) => {
                    Some(table.clone())
                }
                _ => None,
            };
            let task = tokio::spawn(Arc::clone(&self).copy_table(table, place, job.clone()));
            async move {
                let (outcome, alerts) = task.await.unwrap_or_else(|lost| (Error::failed(lost).into(), None));
                let table = Ended { name, target, linked, outcome, alerts };
                if table.linked.is_some() { table } else { table.alerting().await }
            }
        };
        let mut ended: Vec<Ended> = stream::iter(chosen).map(spawn).buffer_unordered(connections).collect().await;
        for loads in root.targets().map(|targets| targets.take_waiting()).unwrap_or_default() {
            self.commit_linked(&loads, &mut ended).await;
        }
        let mut tables = Vec::new();
        for table in ended {
            let Ended { name, target, outcome: Outcome { report, error }, .. } = table.alerting().await;
            tables.push(CopiedTable { table: name, target, report, error });
        }
        tables.sort_by(|a, b| a.table.cmp(&b.table));

        warnings.extend(database.warnings());
        if tables.iter().all(|table| table.error.is_none())
            && let Err(error) = run.finish().await
        {
            warnings.push(format!("the copy could not be marked as finished, so --resume would pass over it: {error}"));
        }
        Ok(tables)
    }

    /// A failure is that of each of the tables.
    async fn commit_linked(&self, loads: &LinkedLoads, ended: &mut [Ended]) {
        let commit = async {
            // A commit that has begun is not interrupted.
            self.engine.monitor.begin_commit().await?;
            retried(|| loads.commit()).await
        };
        let Err(mut error) = commit.await else { return };
        let count = loads.tables().count();
        if count > 1 {
            error = error.followed_by(format!("; {count} tables that foreign keys join are committed together"));
        }
        for table in ended.iter_mut().filter(|table| loads.tables().any(|named| Some(named) == table.linked.as_ref())) {
            table.outcome.fail(naming(&table.name, error.clone()));
        }
    }

    async fn copy_table(self: Arc<Self>, table: Chosen, place: Place, job: TableJob) -> (Outcome, Option<Alerts>) {
        let (started, mut report, mut alerts) = (Instant::now(), Report::default(), None);
        let engine = Engine { monitor: self.engine.monitor.begin_table(&table.found.name), ..self.engine.clone() };
        let result = async {
            let feed = Feed::under(table.contract, &engine, &self.options).await?;
            report = named_by_contract(&feed);
            alerts = Alerts::of(&feed, &table.found.name, Some(&place.shown()))?.filter(|_| !self.load.dry_run);
            report.dataset.get_or_insert_with(|| table.found.name.clone());
            let mut options = as_agreed(&self.load, &feed, Mode::Replace);
            (options.allow_empty, options.restated) = (true, options.restated.or(Some(Restated::Append)));
            let name = table.folder.replace('/', ".");
            Job { feed, options, place, name, started }.load_table(&table.found, &job, &mut report).await
        }
        .await;
        self.engine.monitor.end_table(&engine.monitor);
        (Outcome::new(report, started, result.map_err(|error| naming(&table.found.name, error))), alerts)
    }
}

/// A table whose load has ended.
struct Ended {
    name: String,
    target: String,
    /// Its name in a warehouse, if its commit waits for those of the tables that foreign keys join it to.
    linked: Option<Named>,
    outcome: Outcome,
    /// Until they have been sent.
    alerts: Option<Alerts>,
}

impl Ended {
    async fn alerting(self) -> Self {
        Self { outcome: self.outcome.alerting(self.alerts).await, alerts: None, ..self }
    }
}

/// Among many tables' errors, one that only names the database or the target is of little use.
fn naming(table: &str, error: Error) -> Error {
    if error.file() == Some(table) || is_refusal(&error) {
        return error;
    }
    let mut named = Error::new(error.kind(), &error).in_file(table);
    if error.is_commit_unknown() {
        named = named.commit_unknown();
    }
    error.hint().into_iter().fold(named, Error::with_hint)
}

/// A warehouse has fewer places than a lake has folders.
fn check_places(chosen: &[Chosen], root: &Root) -> Result<()> {
    let mut taken = HashMap::new();
    for table in chosen {
        if let Some(other) = taken.insert(root.place_of(table).shown(), &table.found.name) {
            let cause = format!("{other} and {} would go to one table", table.found.name);
            return Err(Error::wrong_call(cause).with_hint("--exclude one of them"));
        }
    }
    Ok(())
}

fn summed_up(tables: Vec<CopiedTable>) -> Copied {
    let worst_first = [Status::Failed, Status::Refused, Status::Loaded, Status::Passed];
    let status = worst_first.into_iter().find(|status| tables.iter().any(|table| table.report.status == *status));
    let kinds: Vec<ErrorKind> = tables.iter().filter_map(|table| Some(table.error.as_ref()?.kind())).collect();
    let error = kinds.iter().copied().max_by_key(|kind| kind.exit_code()).map(|highest| {
        let has_failed = status == Some(Status::Failed) && highest != ErrorKind::Cancelled;
        let is_in_doubt = tables.iter().flat_map(|table| &table.error).any(Error::is_commit_unknown);
        let outcome = if is_in_doubt { "may not have been copied" } else { "were not copied, and are as they were" };
        let cause = format!("{} of {} table(s) {outcome}", kinds.len(), tables.len());
        Error::new(if has_failed { ErrorKind::Failed } else { highest }, cause)
            .with_hint("once the cause is mended, --resume copies only those")
    });
    Copied { status: status.unwrap_or_default(), tables, error, ..Copied::default() }
}

//! `copy`: many tables of one database, each a load of its own.

mod choice;
mod inheritance;
mod report;
mod root;
mod run;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use driftline_alerts::Alerts;
use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode, command};
use driftline_db::Address;
use driftline_warehouse::{LinkedLoads, Named};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::Semaphore;
use tracing::Instrument;

pub(super) use self::choice::alerts_in_folder;
use self::choice::{Choice, Chosen};
use self::report::summed_up;
pub use self::report::{Copied, CopiedTable};
use self::root::Root;
use self::run::Run;
use super::Engine;
use super::alerts::{Subject, alert_all, alerting, alerts_of, check_alerts};
use super::load_table::{CopyRun, load_table};
use crate::input::database::{Slots, retried};
use crate::load::{Load, Outcome, Reporter, seconds_since};
use crate::plan::check_contract;
use crate::request::{CopyOptions, LoadOptions, Request, Restated, Runtime, SourceOptions};
use crate::target::Destination;

/// What the writers of all tables in flight share, unless there is a limit.
const DEFAULT_MEMORY: usize = 288 << 20;

impl Engine {
    /// Copies a database's tables to `target/<schema>/<table>` or to another database, each all or nothing. A table that
    /// fails does not stop the others. With `load.dry_run` it reads and judges only the catalogue.
    pub async fn copy(
        &self,
        database: &str,
        target: &str,
        options: &SourceOptions,
        load: &LoadOptions,
        copy: &CopyOptions,
    ) -> Copied {
        let started = Instant::now();
        let mut runtime = self.begin();
        // A thread for each connection, since a thread mostly waits for its server.
        runtime.settings.threads = Some(copy.connections.unwrap_or_else(|| runtime.threads().clamp(4, 16)));
        runtime.settings.memory_limit.get_or_insert(DEFAULT_MEMORY);
        let mut warnings = Vec::new();
        let copying = copy_tables(&runtime, database, target, options, load, copy, &mut warnings);
        let tables = copying.instrument(tracing::info_span!("copy")).boxed().await;
        if let (Err(error), false) = (&tables, load.dry_run) {
            // A copy that did not get as far as its tables has failed for each.
            let contracts = alerts_in_folder(&runtime, copy.contracts.as_deref()).boxed().await;
            warnings.extend(
                alert_all(&contracts, whole_copy(database, target), &runtime, options, Some(error)).boxed().await,
            );
        }
        let mut copied = tables.map_or_else(Copied::from, summed_up);
        copied.seconds = seconds_since(started);
        copied.error = copied.error.map(|error| error.spelled(runtime.settings.syntax));
        (copied.warnings, copied.warning_codes) = runtime.spell(&warnings);
        copied
    }
}

fn whole_copy<'a>(database: &'a str, target: &'a str) -> Option<Subject<'a>> {
    Some(Subject { source: database, table: None, target: Some(target) })
}

async fn copy_tables(
    runtime: &Runtime,
    database: &str,
    target: &str,
    options: &SourceOptions,
    load: &LoadOptions,
    copy: &CopyOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<CopiedTable>> {
    let address = Address::parse(database)?.ok_or_else(|| {
        Error::new(ErrorCode::InvalidAddress, "the source of a copy is postgres://…, mysql://…, sqlite:PATH or odbc:…")
            .with_hint(format!("{} takes files", command("load")))
    })?;
    let request = Request::new(runtime, options, None)?;
    let connections = runtime.threads();
    let begin = async {
        let choice = Choice::read(copy, &options.exclude).await?;
        let mut root = Root::open(target, copy.target_schema.as_deref()).await?;
        let connect = || async {
            let database = driftline_db::connect(&address, connections).await?;
            Ok((database.tables().await?, database))
        };
        let connected = chrono::Utc::now();
        let (tables, database) = retried(connect).await?;
        let chosen = choice.among(&tables, &database, connected, warnings).await?;
        check_destinations(&chosen, &root)?;
        root.link(&chosen).await?;
        let run = Run::begin(&root, database.identity(), copy.resume, load.dry_run, warnings).await?;
        Ok((database, chosen, root, run, choice.into_contracts()))
    };
    let subject = whole_copy(database, target);
    let (database, mut chosen, root, run, contracts) = runtime.unless_cancelled(begin).await?;
    if !load.dry_run {
        warnings.extend(alert_all(&contracts, subject, runtime, options, None).boxed().await);
    }
    tracing::info!(tables = chosen.len(), connections, "chosen");

    // A query's size is not known, and may be the greatest.
    chosen.sort_by_key(|table| std::cmp::Reverse(if table.is_query() { u64::MAX } else { table.found.bytes() }));
    runtime.monitor.begin_copy(chosen.len());
    let slots = Slots { free: Arc::new(Semaphore::new(connections)), all: connections, least: 1 };
    let shared = CopyRun { name: run.name().into(), slots, is_hopeless: AtomicBool::new(false) };
    let copier = Arc::new(Copier { request, load: load.clone(), shared });
    let spawn = |table| Arc::clone(&copier).spawn(table, &root);
    let mut ended: Vec<Ended> = stream::iter(chosen).map(spawn).buffer_unordered(connections).collect().await;
    for loads in root.targets().map(|targets| targets.take_waiting()).unwrap_or_default() {
        commit_linked(runtime, &loads, &mut ended).await;
    }
    let mut tables = Vec::new();
    for Ended { name, target, outcome, alerts, .. } in ended {
        let Outcome { report, error } = alerting(alerts, outcome).await;
        tables.push(CopiedTable { table: name, target, report, error });
    }
    tables.sort_by(|a, b| a.table.cmp(&b.table));

    warnings.extend(database.warnings());
    if tables.iter().all(|table| table.error.is_none())
        && let Err(error) = run.finish().await
    {
        let text = format!("the copy could not be marked as finished, so {} would pass over it: {error}", Opt::Resume);
        warnings.push(Warning::new(WarningCode::CopyResumed, text));
    }
    Ok(tables)
}

/// What the loads of all tables have in common.
struct Copier {
    request: Request,
    load: LoadOptions,
    shared: CopyRun,
}

/// A table whose load has ended.
struct Ended {
    name: String,
    target: String,
    /// As [`Root::linked_name`].
    linked: Option<Named>,
    outcome: Outcome,
    /// Those of a linked table wait for its commit.
    alerts: Option<Alerts>,
}

impl Copier {
    fn spawn(self: Arc<Self>, table: Chosen, root: &Root) -> BoxFuture<'static, Ended> {
        let name = table.found.name.clone();
        let linked = root.linked_name(&table);
        let destination = root.destination_of(&table);
        let target = destination.location().map_or_else(|| destination.name(), |location| location.shown.clone());
        let task = tokio::spawn(self.copy_table(table, destination).instrument(tracing::info_span!("table", name)));
        Box::pin(async move {
            let (mut outcome, mut alerts) = task.await.unwrap_or_else(|lost| (Error::internal(lost).into(), None));
            if linked.is_none() {
                outcome = alerting(alerts.take(), outcome).await;
            }
            Ended { name, target, linked, outcome, alerts }
        })
    }

    async fn copy_table(
        self: Arc<Self>,
        table: Chosen,
        destination: Arc<dyn Destination>,
    ) -> (Outcome, Option<Alerts>) {
        let Chosen { found, folder, contract } = table;
        let whole = &self.request.runtime;
        let own_monitor = whole.monitor.begin_table(&found.name);
        let mut request = Request { contract, ..self.request.clone() };
        request.runtime.monitor = Arc::clone(&own_monitor);
        let mut reporter = Reporter::new(whole.settings.syntax);
        let alerts = alerts_of(&request, &found.name, Some(&whole.settings.syntax.spell(&destination.shown())));
        let copying = async {
            check_contract(&request).await?;
            reporter.name_contract(request.contract.as_deref());
            check_alerts(alerts.as_ref())?;
            reporter.name_dataset(found.name.clone());
            let mut load = Load::new(request, &self.load, Mode::Replace);
            load.options.allow_empty = true;
            load.options.restated.get_or_insert(Restated::Append);
            load_table(&load, &found, &*destination, &folder.replace('/', "."), Some(&self.shared), &mut reporter).await
        };
        let result = copying.await.map_err(|error| naming(&found.name, error));
        whole.monitor.end_table(&own_monitor);
        (reporter.into_outcome(result), alerts.filter(|_| !self.load.dry_run))
    }
}

/// A failure is that of each of the tables.
async fn commit_linked(runtime: &Runtime, loads: &LinkedLoads, ended: &mut [Ended]) {
    let commit = async {
        runtime.begin_commit().await?;
        retried(|| loads.commit()).await
    };
    let Err(mut error) = commit.await else {
        for Ended { linked, outcome, .. } in ended {
            linked.iter().for_each(|named| loads.matched(named).apply_to(&mut outcome.report.changes));
        }
        return;
    };
    let count = loads.tables().count();
    if count > 1 {
        error = error.followed_by(format!("; {count} tables that foreign keys join are committed together"));
    }
    for table in ended.iter_mut().filter(|table| loads.tables().any(|named| Some(named) == table.linked.as_ref())) {
        table.outcome.fail(naming(&table.name, error.clone()).spelled(runtime.settings.syntax));
    }
}

/// Among many tables' errors, one that only names the database or the target is of little use.
fn naming(table: &str, error: Error) -> Error {
    if error.file() == Some(table) || error.is_refusal() { error } else { error.reworded(str::to_owned).in_file(table) }
}

/// A warehouse has fewer places than a lake has folders.
fn check_destinations(chosen: &[Chosen], root: &Root) -> Result<()> {
    let mut taken = HashMap::new();
    for table in chosen {
        if let Some(other) = taken.insert(root.destination_of(table).shown(), &table.found.name) {
            let cause = format!("{other} and {} would go to one table", table.found.name);
            return Err(Error::new(ErrorCode::NameClash, cause).with_hint(format!("{} one of them", Opt::Exclude)));
        }
    }
    Ok(())
}

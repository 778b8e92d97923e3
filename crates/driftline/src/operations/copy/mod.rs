//! `copy`: many tables of one database, each a load of its own.

mod choice;
mod copier;
mod follow;
mod inheritance;
mod log;
mod report;
mod root;
mod run;
mod verify;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use driftline_contract::Contract;
use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, ErrorKind, Opt, Report, Result, Warning, WarningCode, command};
use driftline_db::{Address, Changed, Database, Following};
use futures::FutureExt;
use tokio::sync::Semaphore;
use tracing::Instrument;

pub(super) use self::choice::alerts_in_folder;
use self::choice::{Choice, Chosen};
use self::copier::{Copier, shown};
use self::follow::Rounds;
use self::log::LogRun;
use self::report::summed_up;
pub use self::report::{Copied, CopiedTable, FollowedLog};
use self::root::Root;
use self::run::Run;
pub use self::verify::{Side, Verified, VerifiedTable};
use super::Engine;
use super::alerts::{Subject, alert_all};
use super::load_table::CopyRun;
use super::mirror::TableInLog;
use crate::input::database::{Slots, retried};
use crate::load::seconds_since;
use crate::request::{CopyOptions, LoadOptions, Request, Runtime, SourceOptions, TargetFormat};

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
        Call { database, target, options, load, copy }.run(&self.begin(), &mut Rounds::default()).await
    }
}

/// What a copy is asked.
#[derive(Clone, Copy)]
struct Call<'a> {
    database: &'a str,
    target: &'a str,
    options: &'a SourceOptions,
    load: &'a LoadOptions,
    copy: &'a CopyOptions,
}

/// A copy that knows its tables.
struct Begun {
    database: Arc<dyn Database>,
    chosen: Vec<Chosen>,
    root: Root,
    log: Option<LogRun>,
    contracts: Vec<Arc<Contract>>,
}

fn source_address(database: &str) -> Result<Address> {
    Address::parse(database)?.ok_or_else(|| {
        Error::new(ErrorCode::InvalidAddress, "the source of a copy is postgres://…, mysql://…, sqlite:PATH or odbc:…")
            .with_hint(format!("{} takes files", command("load")))
    })
}

/// A thread for each connection, since a thread mostly waits for its server.
fn for_copying(runtime: &Runtime, copy: &CopyOptions) -> Runtime {
    let mut runtime = runtime.clone();
    runtime.settings.threads = Some(copy.connections.unwrap_or_else(|| runtime.threads().clamp(4, 16)));
    runtime.settings.memory_limit.get_or_insert(DEFAULT_MEMORY);
    runtime
}

impl<'a> Call<'a> {
    async fn run(self, runtime: &Runtime, rounds: &mut Rounds) -> Copied {
        let started = Instant::now();
        let runtime = for_copying(runtime, self.copy);
        let mut warnings = Vec::new();
        let copied =
            self.copy_tables(&runtime, rounds, &mut warnings).instrument(tracing::info_span!("copy")).boxed().await;
        if let (Err(error), false) = (&copied, self.load.dry_run) {
            // A copy that did not get as far as its tables has failed for each.
            let contracts = alerts_in_folder(&runtime, self.copy.contracts.as_deref()).boxed().await;
            warnings.extend(alert_all(&contracts, self.subject(), &runtime, self.options, Some(error)).boxed().await);
        }
        let mut copied = copied.unwrap_or_else(Copied::from);
        // No mark leads to the slot, so it would only hold the server's log.
        if std::mem::take(&mut rounds.is_slot_new)
            && copied.log.is_none()
            && let Err(error) = follow::drop_slot(self.database, self.target, self.copy).boxed().await
        {
            let text =
                format!("the new replication slot holds the server's log until {} is given: {error}", Opt::StopChanges);
            warnings.push(Warning::new(WarningCode::ChangeLogGap, text));
        }
        copied.seconds = seconds_since(started);
        copied.error = copied.error.map(|error| error.spelled(runtime.settings.syntax));
        (copied.warnings, copied.warning_codes) = runtime.spell(&warnings);
        copied
    }

    fn subject(self) -> Option<Subject<'a>> {
        Some(Subject { source: self.database, table: None, target: Some(self.target) })
    }

    async fn begin(self, connections: usize, rounds: &mut Rounds, warnings: &mut Vec<Warning>) -> Result<Begun> {
        let address = source_address(self.database)?;
        self.check_options()?;
        let choice = Choice::read(self.copy, &self.options.exclude).await?;
        let mut root = Root::open(self.target, self.copy.target_schema.as_deref()).await?;
        if self.copy.changes && self.load.dry_run {
            driftline_db::check_log(&address).await?;
        }
        let reader = log::reader_of(&root);
        let connect = || async {
            if !self.copy.changes || self.load.dry_run {
                let database = driftline_db::connect(&address, connections).await?;
                return Ok((database.tables().await?, database, None));
            }
            let Following { database, log, slot, is_slot_new } =
                driftline_db::follow(&address, connections, &reader).await?;
            Ok((database.tables().await?, database, Some((log, slot, is_slot_new))))
        };
        let connected = chrono::Utc::now();
        let (tables, database, following) = retried(connect).await?;
        rounds.is_slot_new = following.as_ref().is_some_and(|(.., is_new)| *is_new);
        let chosen = choice.among(&tables, &database, connected, warnings).await?;
        check_destinations(&chosen, &root)?;
        root.link(&chosen).await?;
        let log = match following {
            Some((log, slot, _)) => Some(LogRun::open(log, slot, &root, &database.identity(), warnings).await?),
            None => None,
        };
        Ok(Begun { database, chosen, root, log, contracts: choice.into_contracts() })
    }

    fn check_options(self) -> Result<()> {
        let load = self.load;
        let other = [
            (load.cursor.is_some(), Opt::Cursor),
            (load.mode.is_some_and(|mode| mode != Mode::Merge), Opt::Mode),
            (load.format != TargetFormat::Delta, Opt::Format),
        ];
        let Some((_, other)) = other.into_iter().find(|(is_given, _)| *is_given && self.copy.changes) else {
            return Ok(());
        };
        let cause = format!("{} merges what the log shows into tables, and does not go with {other}", Opt::Changes);
        Err(Error::new(ErrorCode::ConflictingOptions, cause).with_hint("leave out one of the two"))
    }

    async fn copy_tables(self, runtime: &Runtime, rounds: &mut Rounds, warnings: &mut Vec<Warning>) -> Result<Copied> {
        let Self { options, copy, .. } = self;
        let request = Request::new(runtime, options, None)?;
        let connections = runtime.threads();
        let Begun { database, mut chosen, root, mut log, contracts } =
            runtime.unless_cancelled(self.begin(connections, rounds, warnings)).await?;
        let mut load = self.load.clone();
        let mut tables = Vec::new();
        let mut in_log = HashMap::new();
        if let Some(log) = &mut log {
            load.mode = None;
            in_log = runtime
                .unless_cancelled(log.read(&chosen, &request, &load, rounds.trusts_targets, warnings).boxed())
                .await?;
            let is_due = |name: &String| in_log.contains_key(name) && !rounds.is_resting(name);
            tables.extend(
                chosen.extract_if(.., |table| !is_due(&table.found.name)).map(|table| untouched(&table, &root)),
            );
        }
        // A log's own mark says which tables are done.
        let is_unmarked = load.dry_run || log.is_some();
        let run = Run::begin(&root, database.identity(), copy.resume && log.is_none(), is_unmarked, warnings);
        let run = runtime.unless_cancelled(run).await?;
        if !load.dry_run {
            warnings.extend(alert_all(&contracts, self.subject(), runtime, options, None).boxed().await);
        }

        tracing::info!(tables = chosen.len(), connections, "chosen");
        // A query's size is not known, and may be the greatest.
        chosen.sort_by_key(|table| std::cmp::Reverse(if table.is_query() { u64::MAX } else { table.found.bytes() }));
        let slots = Slots { free: Arc::new(Semaphore::new(connections)), all: connections, least: 1 };
        let shared = CopyRun { name: run.name().into(), slots, is_hopeless: AtomicBool::new(false), log: in_log };
        let copier = Arc::new(Copier { request, load, shared, follows_log: copy.changes });
        tables.extend(copier.copy_all(&chosen, &root).await);
        tables.sort_by(|a, b| a.table.cmp(&b.table));
        warnings.extend(database.warnings());
        if tables.iter().all(|table| table.error.is_none())
            && let Err(error) = run.finish().await
        {
            let text =
                format!("the copy could not be marked as finished, so {} would pass over it: {error}", Opt::Resume);
            warnings.push(Warning::new(WarningCode::CopyResumed, text));
        }
        let mut copied = summed_up(tables);
        if let Some(log) = log {
            copied.log = advance(log, &chosen, &copier.shared.log, &copied.tables, rounds).await?;
        }
        Ok(copied)
    }
}

/// Moves on in the log, unless the copy was interrupted or its connection lost, in which case the next reads the same again.
async fn advance(
    log: LogRun,
    opened: &[Chosen],
    in_log: &HashMap<String, TableInLog>,
    tables: &[CopiedTable],
    rounds: &mut Rounds,
) -> Result<Option<FollowedLog>> {
    let errors: HashMap<&String, &Error> =
        tables.iter().filter_map(|table| Some((&table.table, table.error.as_ref()?))).collect();
    if errors.values().any(|error| error.kind() == ErrorKind::Cancelled || error.is_transient()) {
        return Ok(None);
    }
    for name in opened.iter().map(|table| &table.found.name) {
        if errors.contains_key(name) || in_log.get(name).is_some_and(|it| matches!(it.changed, Changed::Unlogged)) {
            rounds.rest(name);
        }
    }
    let copied: Vec<&Chosen> = opened.iter().filter(|table| !errors.contains_key(&table.found.name)).collect();
    log.finish(&copied, in_log).await.map(Some)
}

/// For a table that the log shows no change of.
fn untouched(table: &Chosen, root: &Root) -> CopiedTable {
    let mut report = Report::default();
    report.dataset = Some(table.contract.as_ref().map_or(&table.found.name, |contract| &contract.dataset).clone());
    report.files.skipped = 1;
    CopiedTable { table: table.found.name.clone(), target: shown(&*root.destination_of(table)), report, error: None }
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

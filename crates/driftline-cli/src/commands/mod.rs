//! The commands. Each has a file with its arguments, its call of the engine, and its rendering.

mod check;
mod cluster;
mod contract;
mod copy;
mod help;
mod history;
mod init;
mod load;
mod migrate;
pub(crate) mod project;
mod rejects;
mod run;
mod schema;
mod sql;
mod status;
mod unload;
mod vacuum;
mod verify;

use std::sync::LazyLock;

use clap::{Parser, Subcommand};
use driftline::syntax::option_named;
use driftline::{Engine, Error, ErrorCode, Outcome, Report, Result, Syntax, WarningCode};
use tokio::runtime::Builder;

use crate::console::{Console, save};
use crate::flags::GlobalFlags;
use crate::render;
use crate::threads::workers;

static LONG_VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} ({})", env!("CARGO_PKG_VERSION"), Engine::scanner()));

const RAN_LOCALLY: &str = "a part of this cannot run on a cluster, and ran here; docs/guides/cluster.md lists what can";

const AFTER_HELP: &str = "\
Examples:
  driftline sql \"select count(*) from 'drops'\"
  driftline schema drops
  driftline load drops lake/customers

Exit codes:
  0  done, or nothing new
  1  failed: storage, the network, a database, or a query that could not be run
  2  wrong call: flags, SQL, contract, source or target
  3  refused for drift
  4  refused for data: too many rejects, or an unreadable, ambiguous or restated file";

/// Load and query data whose schema keeps changing.
#[derive(Debug, Parser)]
#[command(name = "driftline", version, long_version = LONG_VERSION.as_str(), after_help = AFTER_HELP, max_term_width = 110)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: GlobalFlags,
}

#[derive(Debug, Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is only one")]
pub(crate) enum Command {
    /// Run SQL over files, lake tables and databases, or start a shell
    Sql(sql::Sql),
    /// Show a source's columns and types, and how its files changed over time
    Schema(schema::Schema),
    /// Judge a source against a contract, and touch no target
    Check(check::Check),
    /// Load what is new into a lake, a warehouse or plain files
    Load(load::Load),
    /// Copy a database's tables to a lake or a warehouse
    Copy(copy::Copy),
    /// Compare every value of a copy with its database
    Verify(verify::Verify),
    /// Run the feeds of driftline.yaml, each once
    Run(run::Run),
    /// Say whether each feed is ok, late, refused, failed or new
    Status(status::Status),
    /// Draft driftline.yaml and its contracts from a folder of feeds
    Init(init::Init),
    /// List a target's loads, refused ones too
    History(history::History),
    /// Remove the files that a lake table no longer needs
    Vacuum(vacuum::Vacuum),
    /// List, count or replay the rows that loads into a target rejected
    Rejects(rejects::Rejects),
    /// Take a file's or a load's rows out of a target again
    Unload(unload::Unload),
    /// Rename, join, cast, fill or drop a target's columns, and keep its ledger
    Migrate(migrate::Migrate),
    /// Draft, edit, review and convert contracts
    #[command(
        subcommand,
        after_help = "Examples:
  driftline contract init drops > customers.yaml
  driftline contract accept customers.yaml drops --write"
    )]
    Contract(contract::Contract),
    /// Start a scheduler or an executor
    #[command(
        subcommand,
        hide = !cfg!(feature = "cluster"),
        after_help = "Examples:
  driftline cluster scheduler
  driftline cluster executor df://127.0.0.1:50050"
    )]
    Cluster(cluster::Cluster),
    /// Print completions for a shell
    Completions(help::Completions),
    /// Print the man page, or write one for each command into a folder
    Man(help::Man),
}

impl Cli {
    pub(crate) fn is_server(&self) -> bool {
        matches!(self.command, Command::Cluster(_))
    }

    pub(crate) fn workers(&self) -> Builder {
        // Each table's commit holds up a worker while the disk syncs.
        let cores = std::thread::available_parallelism().ok().filter(|_| matches!(self.command, Command::Copy(_)));
        workers(self.global.threads.map(usize::from).or(cores.map(|cores| 2 * cores.get())))
    }

    pub(crate) fn engine(&self, syntax: Syntax) -> Result<Engine> {
        let engine = Engine::new(self.global.settings(syntax));
        match (&self.global.cluster, &self.command) {
            (Some(scheduler), Command::Load(_) | Command::Copy(_) | Command::Sql(_)) => {
                cluster::on_cluster(engine, scheduler, &self.global.tls)
            }
            (Some(_), _) => {
                let error = Error::new(ErrorCode::ConflictingOptions, "--cluster is for load, copy and sql");
                Err(error.with_hint("leave it out"))
            }
            (None, _) if self.global.tls.is_given() && !self.is_server() => {
                let error = Error::new(ErrorCode::MissingOption, "a cluster's certificates are given, but no cluster");
                Err(error.with_hint(format!("name its scheduler with {}", option_named("cluster", None))))
            }
            (None, _) => Ok(engine),
        }
    }

    pub(crate) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        driftline::internal::private::close_folders();
        let result = match self.command {
            Command::Sql(sql) => sql.run(engine, console).await,
            Command::Schema(schema) => schema.run(engine, console).await,
            Command::Check(check) => check.run(engine, console).await,
            Command::Load(load) => load.run(engine, console).await,
            Command::Copy(copy) => copy.run(engine, console).await,
            Command::Verify(verify) => verify.run(engine, console).await,
            Command::Run(run) => run.run(engine, self.global.settings(console.syntax()), console).await,
            Command::Status(status) => status.run(engine, console).await,
            Command::Init(init) => init.run(engine, console).await,
            Command::History(history) => history.run(engine, console).await,
            Command::Vacuum(vacuum) => vacuum.run(engine, console).await,
            Command::Rejects(rejects) => rejects.run(engine, console).await,
            Command::Unload(unload) => unload.run(engine, console).await,
            Command::Migrate(migrate) => migrate.run(engine, console).await,
            Command::Contract(contract) => contract.run(engine, console).await,
            Command::Cluster(cluster) => cluster.run(&self.global.settings(console.syntax()), &self.global.tls).await,
            Command::Completions(completions) => completions.run(console),
            Command::Man(man) => man.run(console),
        };
        if engine.ran_locally() {
            console.warn(&[RAN_LOCALLY], &[WarningCode::RanLocally]);
        }
        result
    }
}

impl Command {
    /// The shell does so for each statement, as it does its progress bar.
    pub(crate) fn handles_its_own_signals(&self) -> bool {
        match self {
            Self::Sql(sql) => sql.is_shell(),
            Self::Cluster(_) => true,
            _ => false,
        }
    }
}

fn print_outcome(outcome: Outcome, console: Console<'_>) -> Result<()> {
    print_outcome_as(outcome, render::report, console)
}

fn print_outcome_as(outcome: Outcome, as_text: fn(&Report) -> String, console: Console<'_>) -> Result<()> {
    console.warn(&outcome.report.warnings, &outcome.report.warning_codes);
    console.summarize(&outcome.report, || as_text(&outcome.report))?;
    outcome.into_result().map(drop)
}

fn save_page(path: &str, page: &render::Page, console: Console<'_>) -> Result<()> {
    save(path, &page.html())?;
    if !console.is_quiet {
        console.tell(&format!("The report is in {}", render::printable(path)));
    }
    Ok(())
}

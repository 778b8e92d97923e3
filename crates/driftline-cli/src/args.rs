//! The commands, and the arguments that are each one's own.

use std::sync::LazyLock;

use clap::{Args, Parser, Subcommand, ValueEnum};
use driftline::{Duplicates, Engine, LoadOptions, Restated};

use crate::commands::{Contract, Copy, History, Rejects, Schema, Sql, Unload, Vacuum};
use crate::flags::{GlobalFlags, SourceFlags, named_source};
use crate::review::ReviewFlags;
use crate::write_flags::WriteFlags;

static LONG_VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} ({})", env!("CARGO_PKG_VERSION"), Engine::scanner()));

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
pub(crate) enum Command {
    /// Run SQL over files, lake tables and databases, or start a shell
    Sql(Sql),
    /// Show a source's columns and types, and how its files changed over time
    Schema(Schema),
    /// Judge a source against a contract, and touch no target
    #[command(after_help = "Example:\n  driftline check drops --contract customers.yaml --rows")]
    #[command(mut_arg("contract", |contract| contract.required(true)))]
    Check {
        /// A file, folder, glob, URL or lake table, - for standard input, or a database with --table
        source: String,
        /// Read every row, not only the headers
        #[arg(long)]
        rows: bool,
        #[command(flatten)]
        review: ReviewFlags,
        #[command(flatten)]
        flags: SourceFlags,
    },
    /// Load what is new into a lake, a warehouse or plain files
    #[command(after_help = "Examples:
  driftline load drops lake/customers --contract customers.yaml
  driftline load drops postgres://loader@db/dwh --table stg.customers
  driftline load snapshot.csv lake/prices --mode replace
  driftline load 'exports/*.xlsx' all.parquet --no-audit")]
    Load(Load),
    /// Copy a database's tables to a lake or a warehouse
    Copy(Copy),
    /// List a target's loads, refused ones too
    History(History),
    /// Remove the files that a lake table no longer needs
    Vacuum(Vacuum),
    /// List, count or replay the rows that loads into a target rejected
    Rejects(Rejects),
    /// Take a file's or a load's rows out of a target again
    Unload(Unload),
    /// Draft, edit, review and convert contracts
    #[command(
        subcommand,
        after_help = "Examples:
  driftline contract init drops > customers.yaml
  driftline contract accept customers.yaml drops --write"
    )]
    Contract(Contract),
    /// Start a scheduler or an executor
    #[cfg(feature = "cluster")]
    #[command(
        subcommand,
        after_help = "Examples:
  driftline cluster scheduler
  driftline cluster executor df://127.0.0.1:50050"
    )]
    Cluster(crate::commands::Cluster),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  driftline completions bash > ~/.local/share/bash-completion/completions/driftline"
    )]
    Completions {
        /// The shell
        #[arg(value_enum, ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command into a folder
    #[command(after_help = "Examples:\n  driftline man | man -l -\n  driftline man ~/.local/share/man/man1")]
    Man {
        /// The folder
        folder: Option<std::path::PathBuf>,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Json,
    Jsonl,
    Markdown,
    Arrow,
}

#[derive(Debug, Args)]
pub(crate) struct Load {
    /// A file, folder, glob, URL or lake table, - for standard input, or a database with --table
    pub source: String,
    /// The folder or URL of a Delta Lake table, a path that ends in .parquet, or a database with --table
    #[arg(required_unless_present = "query", conflicts_with = "query")]
    pub target: Option<String>,
    /// Load the rows of a query. The one path is then the target
    #[arg(long, value_name = "SQL|FILE.sql")]
    pub query: Option<String>,
    /// Name a source, for the query to use as a table
    #[arg(long = "source", id = "named_source", value_name = "NAME=SOURCE", value_parser = named_source, requires = "query")]
    pub sources: Vec<(String, String)>,
    /// The table to load into, where source and target are both databases [default: --table]
    #[arg(long, value_name = "TABLE")]
    target_table: Option<String>,
    /// What a loaded file that has since changed means
    #[arg(long, value_name = "replace|append")]
    restated: Option<Restated>,
    /// What to do with content that was loaded under another name [default: skip a plain copy, refuse any other]
    #[arg(long, value_name = "skip|load")]
    duplicates: Option<Duplicates>,
    /// Let a source with no rows replace a table that has some
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    pub flags: SourceFlags,
}

impl Load {
    pub(crate) fn options(&self) -> LoadOptions {
        let mut options = LoadOptions::from(self.write.clone());
        options.target_table = self.target_table.clone();
        options.restated = self.restated;
        options.duplicates = self.duplicates.unwrap_or_default();
        options.allow_empty = self.allow_empty;
        options
    }
}

//! `rejects`.

use clap::Args;
use driftline::{Engine, RejectsOptions, Result, SourceOptions};
use futures::FutureExt;

use crate::console::Console;
use crate::flags::VerdictFlags;
use crate::output::{Format, Printer};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline rejects lake/customers --summary
  driftline rejects lake/customers --load 7 --format csv
  driftline rejects lake/customers --replay --contract customers.yaml")]
pub(crate) struct Rejects {
    /// A lake table, plain files that Driftline wrote, or a database with --table
    target: String,
    /// The table of a database
    #[arg(long, value_name = "TABLE")]
    table: Option<String>,
    /// Only the rejects of this load
    #[arg(long, value_name = "N")]
    load: Option<u64>,
    /// Count them by reason, column and file
    #[arg(long, conflicts_with = "replay")]
    summary: bool,
    /// How rows are printed
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "replay")]
    format: Option<Format>,
    /// Show only the first and last of this many rows in a table [default: 40 on a terminal, and else all]
    #[arg(long, value_name = "N", conflicts_with = "replay")]
    max_rows: Option<usize>,
    /// Load those that pass under --contract, each once, and keep the rest
    #[arg(long, requires = "contract")]
    replay: bool,
    /// The contract to replay them under
    #[arg(long, value_name = "FILE", requires = "replay")]
    contract: Option<String>,
    #[command(flatten)]
    verdicts: VerdictFlags,
}

impl Rejects {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let mut which = RejectsOptions::default();
        which.table = self.table;
        which.load = self.load;
        which.summary = self.summary;
        if self.replay {
            let mut options = SourceOptions::from(self.verdicts);
            options.contract = self.contract;
            return super::print_outcome(engine.replay(&self.target, &which, &options).await, console);
        }
        let rows = engine.rejects(&self.target, &which).await?;
        let Some(caller) = console.caller else {
            return Printer::new(self.format, self.max_rows, console).print(rows, console).await;
        };
        let asked = (engine.clone(), self.target, which);
        let again = move || {
            let (engine, target, which) = asked.clone();
            async move { engine.rejects(&target, &which).await }.boxed()
        };
        caller.take_rows(rows, Box::new(again));
        Ok(())
    }
}

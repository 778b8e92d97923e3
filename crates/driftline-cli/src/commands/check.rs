//! `check`.

use clap::Args;
use driftline::{Engine, Result, SourceOptions};

use crate::console::Console;
use crate::flags::SourceFlags;
use crate::review::{Finding, ReviewFlags};

#[derive(Debug, Args)]
#[command(after_help = "Example:\n  driftline check drops --contract customers.yaml --rows")]
#[command(mut_arg("contract", |contract| contract.required(true)))]
pub(crate) struct Check {
    /// A file, folder, glob, URL or lake table, - for standard input, or a database with --table
    source: String,
    /// Read every row, not only the headers
    #[arg(long)]
    rows: bool,
    #[command(flatten)]
    review: ReviewFlags,
    #[command(flatten)]
    flags: SourceFlags,
}

impl Check {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let options = SourceOptions::from(self.flags);
        let outcome = engine.check(&self.source, &options, self.rows).await;
        let contract = options.contract.unwrap_or_default();
        let findings = Finding::of_check(&outcome.report, outcome.error.as_ref(), &contract);
        let published = self.review.publish("check", &findings, console);
        super::print_outcome(outcome, console).and(published)
    }
}

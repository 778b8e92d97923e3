//! `unload`.

use clap::{ArgGroup, Args};
use driftline::{Engine, Result};

use crate::console::Console;

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("which").required(true)), after_help = "Examples:
  driftline unload lake/customers --file drops/wrong.csv
  driftline unload postgres://loader@db/dwh --table stg.customers --load 7")]
pub(crate) struct Unload {
    /// A lake table, a target with sections, or a database with --table
    target: String,
    /// The table of a database
    #[arg(long, value_name = "TABLE")]
    table: Option<String>,
    /// Take out this file's rows
    #[arg(long, value_name = "PATH", group = "which")]
    file: Option<String>,
    /// Take out this load's rows
    #[arg(long, value_name = "N", group = "which")]
    load: Option<u64>,
}

impl Unload {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let which = self.file.map_or(driftline::Unload::Load(self.load.unwrap_or(0)), driftline::Unload::File);
        super::print_outcome(engine.unload(&self.target, self.table.as_deref(), &which).await, console)
    }
}

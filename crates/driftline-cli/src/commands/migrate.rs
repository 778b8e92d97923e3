//! `migrate`.

use clap::{ArgGroup, Args};
use driftline::{Alias, DateOrder, DecimalMark, Engine, MigrateOptions, Result};

use crate::console::Console;
use crate::render;

const READING: &str = "Reading stored values in their new types";

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true)), after_help = "Examples:
  driftline migrate lake/orders --alias net_amount=amount --drop fax --dry-run
  driftline migrate postgres://loader@db/dwh --table stg.orders --contract orders.yaml")]
pub(crate) struct Migrate {
    /// A lake table, a target with sections, or a database with --table
    target: String,
    /// The table of a database
    #[arg(long, value_name = "TABLE")]
    table: Option<String>,
    /// The contract whose names, types, defaults and derived columns the rows are to have
    #[arg(long, value_name = "FILE", group = "change")]
    contract: Option<String>,
    /// Rename a column, or join it to another, such as net_amount=amount
    #[arg(long, value_name = "HEADER=COLUMN", group = "change")]
    alias: Vec<Alias>,
    /// Take out these columns, with their values
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', group = "change")]
    drop: Vec<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The zone of values with no offset that become timestamptz, such as Europe/London
    #[arg(long, value_name = "ZONE", requires = "contract", help_heading = READING)]
    time_zone: Option<String>,
    /// Whether 04/05/2031 has the day or the month first
    #[arg(long, value_name = "dmy|mdy", requires = "contract", help_heading = READING)]
    date_order: Option<DateOrder>,
    /// The character before a number's fraction
    #[arg(long, value_name = ".|,", requires = "contract", help_heading = READING)]
    decimal_mark: Option<DecimalMark>,
    /// The first of the hundred years that two-digit years fall in, such as 1930
    #[arg(long, value_name = "YEAR", requires = "contract", help_heading = READING)]
    first_year: Option<u16>,
    /// Text that becomes null where its column gets another type, separated by commas
    #[arg(long, value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(requires = "contract", help_heading = READING)]
    null_values: Option<Vec<String>>,
}

impl Migrate {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let mut options = MigrateOptions::default();
        options.table = self.table;
        options.contract = self.contract;
        options.alias = self.alias;
        options.drop = self.drop.iter().map(|name| name.trim().into()).collect();
        options.dry_run = self.dry_run;
        options.time_zone = self.time_zone;
        options.date_order = self.date_order;
        options.decimal_mark = self.decimal_mark;
        options.first_year = self.first_year;
        options.null_values = self.null_values;
        super::print_outcome_as(engine.migrate(&self.target, &options).await, render::migration, console)
    }
}

//! `load`.

use clap::Args;
use driftline::{Duplicates, Engine, LoadOptions, Restated, Result, SourceOptions};

use crate::console::Console;
use crate::flags::{SourceFlags, WriteFlags, named_source};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline load drops lake/customers --contract customers.yaml
  driftline load drops postgres://loader@db/dwh --table stg.customers
  driftline load snapshot.csv lake/prices --mode replace
  driftline load 'exports/*.xlsx' all.parquet --no-audit")]
pub(crate) struct Load {
    /// A file, folder, glob, URL or lake table, - for standard input, or a database with --table
    source: String,
    /// The folder or URL of a Delta Lake table, a path that ends in .parquet, or a database with --table
    #[arg(required_unless_present = "query", conflicts_with = "query")]
    target: Option<String>,
    /// Load the rows of a query. The one path is then the target
    #[arg(long, value_name = "SQL|FILE.sql")]
    query: Option<String>,
    /// Name a source, for the query to use as a table
    #[arg(long = "source", id = "named_source", value_name = "NAME=SOURCE", value_parser = named_source, requires = "query")]
    sources: Vec<(String, String)>,
    /// The table to load into, where source and target are both databases [default: --table]
    #[arg(long, value_name = "TABLE")]
    target_table: Option<String>,
    /// Move each file there after its commit. It is relative to the source's folder, and is never read
    #[arg(long, value_name = "DIR", conflicts_with = "query")]
    archive: Option<String>,
    /// What _source_file and the ledger call standard input or a query
    #[arg(long, value_name = "NAME")]
    source_name: Option<String>,
    /// What a loaded file that has since changed means
    #[arg(long, value_name = "replace|append")]
    restated: Option<Restated>,
    /// What to do with content that was loaded under another name [default: skip a plain copy, refuse any other]
    #[arg(long, value_name = "skip|load")]
    duplicates: Option<Duplicates>,
    /// What decides between rows of one key: a column, the files' names, or the order of arrival
    #[arg(long, value_name = "COLUMN|_source_file|_load_id")]
    merge_order: Option<String>,
    /// Have a file's rows replace the stored ones that have the same values in these columns
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    replace_by: Vec<String>,

    /// Let a source with no rows replace a table that has some
    #[arg(long)]
    allow_empty: bool,

    /// Load a file that lacks the final line end which its feed has always had
    #[arg(long)]
    allow_unended: bool,
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    flags: SourceFlags,
}

impl Load {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let mut source = SourceOptions::from(self.flags);
        source.source_name = self.source_name;
        let mut options = LoadOptions::from(self.write);
        options.target_table = self.target_table;
        options.archive = self.archive;
        options.restated = self.restated;
        options.duplicates = self.duplicates.unwrap_or_default();
        options.merge_order = self.merge_order;
        options.replace_by = self.replace_by.iter().map(|name| name.trim().into()).collect();
        options.allow_empty = self.allow_empty;
        options.allow_unended = self.allow_unended;
        let outcome = match &self.query {
            Some(query) => engine.load_query(query, &self.sources, &self.source, &source, &options).await,
            None => engine.load(&self.source, &self.target.unwrap_or_default(), &source, &options).await,
        };
        super::print_outcome(outcome, console)
    }
}

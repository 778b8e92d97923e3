//! The arguments that `copy` and `verify` share.

use clap::Args;
use driftline::{CopyOptions, NameStyle, SourceOptions};

use super::{VerdictFlags, split_globs};

#[derive(Debug, Args)]
pub(crate) struct TableFlags {
    /// postgres://…, mysql://…, sqlite:PATH or odbc:CONNECTION-STRING
    pub database: String,
    /// A folder or URL, which gets a table at <schema>/<table> for each, or another database
    pub target: String,
    /// Take only the tables whose name or schema.name matches; a view must be named in full
    #[arg(long, value_name = "GLOBS")]
    tables: Vec<String>,
    /// Leave out the tables that match
    #[arg(long, value_name = "GLOBS")]
    exclude: Vec<String>,
    /// Take the SELECT in each <name>.sql of this folder as the table <name>, and tables only if --tables names some
    #[arg(long, value_name = "DIR")]
    queries: Option<String>,
    /// A folder with a <schema>.<table>.yaml for each table that has rules of its own
    #[arg(long, value_name = "DIR")]
    contracts: Option<String>,
    /// The schema of a target database that all tables go to
    #[arg(long, value_name = "SCHEMA")]
    target_schema: Option<String>,
    /// How many connections read at once [default: one for each thread, from 4 to 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    connections: Option<u16>,
    /// How columns are named [default: normalized]
    #[arg(long, value_name = "normalized|original")]
    names: Option<NameStyle>,
    #[command(flatten)]
    verdicts: VerdictFlags,
}

impl TableFlags {
    pub(crate) fn options(&self) -> (SourceOptions, CopyOptions) {
        let mut options = SourceOptions::from(self.verdicts.clone());
        options.exclude = split_globs(&self.exclude);
        options.read.names = self.names;
        let mut copy = CopyOptions::default();
        copy.tables = split_globs(&self.tables);
        copy.queries.clone_from(&self.queries);
        copy.contracts.clone_from(&self.contracts);
        copy.connections = self.connections.map(usize::from);
        copy.target_schema.clone_from(&self.target_schema);
        (options, copy)
    }
}

//! `copy`: its arguments, and its summary.

use std::collections::HashSet;

use bytesize::ByteSize;
use clap::Args;
use driftline::{Copied, CopiedTable, CopyOptions, Engine, ErrorKind, NameStyle, Result, SourceOptions, Status};

use crate::console::Console;
use crate::flags::{VerdictFlags, WriteFlags, split_globs};
use crate::render::{self, counted, printable};
use crate::syntax::SYNTAX;

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline copy postgres://reader@db/shop lake --exclude 'tmp_*'
  driftline copy 'mysql://reader:${DB_PASSWORD}@db/shop' s3://bucket/lake --cursor updated_at
  driftline copy odbc:DSN=ledger lake --queries queries --format parquet")]
pub(crate) struct Copy {
    /// postgres://…, mysql://…, sqlite:PATH or odbc:CONNECTION-STRING
    database: String,
    /// A folder or URL, which gets a table at <schema>/<table> for each, or another database
    target: String,
    /// Copy only the tables whose name or schema.name matches; a view must be named in full
    #[arg(long, value_name = "GLOBS")]
    tables: Vec<String>,
    /// Leave out the tables that match
    #[arg(long, value_name = "GLOBS")]
    exclude: Vec<String>,
    /// Copy the SELECT in each <name>.sql of this folder to <name>, and tables only if --tables names some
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
    /// Pass over the tables that an unfinished copy has done
    #[arg(long)]
    resume: bool,
    /// How columns are named [default: normalized]
    #[arg(long, value_name = "normalized|original")]
    names: Option<NameStyle>,
    #[command(flatten)]
    verdicts: VerdictFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Copy {
    pub(super) async fn run(self, engine: &Engine, console: Console) -> Result<()> {
        let mut options = SourceOptions::from(self.verdicts);
        options.exclude = split_globs(&self.exclude);
        options.read.names = self.names;
        let mut copy = CopyOptions::default();
        copy.tables = split_globs(&self.tables);
        copy.queries = self.queries;
        copy.contracts = self.contracts;
        copy.connections = self.connections.map(usize::from);
        copy.resume = self.resume;
        copy.target_schema = self.target_schema;
        let mut copied = engine.copy(&self.database, &self.target, &options, &self.write.into(), &copy).await;
        copied.error = copied.error.map(|error| error.spelled(SYNTAX));

        console.warn(&copied.warnings, &copied.warning_codes);
        let mut seen = HashSet::new();
        for CopiedTable { report, .. } in &copied.tables {
            for (at, warning) in report.warnings.iter().enumerate() {
                if seen.insert(warning) {
                    console.warn(&[warning], report.warning_codes.get(at..).unwrap_or_default());
                }
            }
        }
        if console.wants_json {
            console.json(&copied)?;
        } else if !console.is_quiet && !copied.tables.is_empty() {
            console.print(summary(&copied))?;
        }
        for error in copied.tables.iter().filter_map(|table| table.error.as_ref()) {
            if error.kind() != ErrorKind::Cancelled {
                console.error(error);
            }
        }
        copied.error.map_or(Ok(()), Err)
    }
}

/// A line for each table, and one for all.
fn summary(copied: &Copied) -> String {
    let width = copied.tables.iter().map(|table| table.table.chars().count()).max().unwrap_or_default();
    let lines = copied.tables.iter().map(|table| {
        let name = printable(&table.table);
        format!("{name:width$}  {}\n{}", outcome_of(table), render::details(&table.report))
    });
    let with_status = |status: Status| copied.tables.iter().filter(move |table| table.report.status == status);
    let tables = |status: Status| counted(with_status(status).count() as u64, "table");
    let rows = with_status(Status::Loaded).map(|table| table.report.rows.loaded).sum();
    let mut total = match with_status(Status::Passed).count() {
        0 => format!("Copied {} ({}, {:.2} s)", tables(Status::Loaded), counted(rows, "row"), copied.seconds.total),
        _ => format!("Would copy {}", tables(Status::Passed)),
    };
    for status in [Status::Unchanged, Status::Refused, Status::Failed] {
        if let count @ 1.. = with_status(status).count() {
            total += &format!(", {count} {status}");
        }
    }
    lines.collect::<String>() + &total + "\n"
}

fn outcome_of(CopiedTable { report, target, .. }: &CopiedTable) -> String {
    match report.status {
        Status::Loaded if report.rows.rejected > 0 => {
            format!("{}, {} rejected", counted(report.rows.loaded, "row"), report.rows.rejected)
        }
        Status::Loaded => counted(report.rows.loaded, "row"),
        Status::Passed if report.bytes > 0 => {
            format!("to {}, about {}", printable(target), ByteSize(report.bytes).display().si())
        }
        Status::Passed => format!("to {}", printable(target)),
        status => status.to_string(),
    }
}

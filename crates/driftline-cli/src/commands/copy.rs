//! `copy`: its arguments, and its summary.

use std::collections::HashSet;

use bytesize::ByteSize;
use clap::Args;
use driftline::{Copied, CopiedTable, Engine, ErrorKind, Result, Status};

use crate::console::Console;
use crate::flags::{TableFlags, WriteFlags};
use crate::render::{self, counted, printable};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline copy postgres://reader@db/shop lake --exclude 'tmp_*'
  driftline copy 'mysql://reader:${DB_PASSWORD}@db/shop' s3://bucket/lake --cursor
  driftline copy postgres://replicator@db/shop lake --changes --follow
  driftline copy odbc:DSN=ledger lake --queries queries --format parquet")]
pub(crate) struct Copy {
    #[command(flatten)]
    tables: TableFlags,

    /// Pass over the tables that an unfinished copy has done
    #[arg(long)]
    resume: bool,
    /// Find what has changed in the log of PostgreSQL, MySQL or MariaDB
    #[arg(long)]
    changes: bool,

    /// Go on doing so, until a signal
    #[arg(long, requires = "changes")]
    follow: bool,

    /// Remove what --changes has made on the server, and copy nothing
    #[arg(long, conflicts_with_all = ["changes", "dry_run"])]
    stop_changes: bool,

    #[command(flatten)]
    write: WriteFlags,
}

impl Copy {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let TableFlags { database, target, .. } = &self.tables;
        let (options, mut copy) = self.tables.options();
        copy.resume = self.resume;
        copy.changes = self.changes;
        let load = self.write.into();
        if self.stop_changes {
            return print_stopped(engine.stop_changes(database, target, &copy).await?, console);
        }
        if self.follow {
            return engine.follow(database, target, &options, &load, &copy, |round| print_round(round, console)).await;
        }
        let copied = engine.copy(database, target, &options, &load, &copy).await;
        print(&copied, console)?;
        copied.error.map_or(Ok(()), Err)
    }
}

fn print(copied: &Copied, console: Console<'_>) -> Result<()> {
    console.warn(&copied.warnings, &copied.warning_codes);
    let mut seen = HashSet::new();
    for CopiedTable { report, .. } in &copied.tables {
        for (at, warning) in report.warnings.iter().enumerate() {
            if seen.insert(warning) {
                console.warn(&[warning], report.warning_codes.get(at..).unwrap_or_default());
            }
        }
    }
    console.summarize(copied, || if copied.tables.is_empty() { String::new() } else { summary(copied) })?;
    for error in copied.tables.iter().filter_map(|table| table.error.as_ref()) {
        if error.kind() != ErrorKind::Cancelled {
            console.error(error);
        }
    }
    Ok(())
}

/// Only the tables that something happened to. The copy goes on whether or not anybody reads this.
fn print_round(mut round: Copied, console: Console<'_>) {
    round.tables.retain(|table| table.report.status != Status::Unchanged);
    if !round.tables.is_empty() || !round.warnings.is_empty() {
        let _ = print(&round, console);
    }
    if let Some(error) = round.error.filter(|_| round.tables.is_empty()) {
        console.error(&error);
    }
}

fn print_stopped(slot: Option<String>, console: Console<'_>) -> Result<()> {
    let (status, text) = match &slot {
        Some(slot) => ("stopped", format!("Dropped the replication slot {slot}\n")),
        None => ("unchanged", "The server holds nothing for this target\n".into()),
    };
    console.summarize(&serde_json::json!({"status": status, "slot": slot}), || text)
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
    if let Some(log) = &copied.log {
        total += &format!("\nThe log is read up to {}", printable(&log.position));
        if let Some(slot) = &log.slot {
            total += &format!(", and the slot {slot} holds {} of it", ByteSize(log.held_bytes).display().si());
        }
    }
    lines.collect::<String>() + &total + "\n"
}

fn outcome_of(CopiedTable { report, target, .. }: &CopiedTable) -> String {
    match report.status {
        Status::Loaded => {
            // A table that is replaced by as many rows needs no more words.
            let is_telling =
                report.changes.updated > 0 || ![0, report.changes.inserted].contains(&report.changes.removed);
            let changes = render::changes(&report.changes).filter(|_| is_telling).map(|words| format!(" ({words})"));
            let rejected = (report.rows.rejected > 0).then(|| format!(", {} rejected", report.rows.rejected));
            counted(report.rows.loaded, "row") + &changes.unwrap_or_default() + &rejected.unwrap_or_default()
        }
        Status::Passed if report.bytes > 0 => {
            format!("to {}, about {}", printable(target), ByteSize(report.bytes).display().si())
        }
        Status::Passed => format!("to {}", printable(target)),
        status => status.to_string(),
    }
}

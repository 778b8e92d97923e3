//! `driftline history`: a target's loads, each with its drift.

use clap::Args;
use driftline::{Engine, PastLoad, Result, SourceOptions};

use crate::console::Console;
use crate::render::{Align, Page, Table, changes, drift_lines, printable, reasons, step_words};

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  driftline history lake/customers\n  driftline history lake/customers --column segment\n  driftline history lake/customers --html loads.html"
)]
pub(crate) struct History {
    /// A lake table, a target with sections, or a database with --table
    target: String,
    /// The table of a database
    #[arg(long, value_name = "TABLE")]
    table: Option<String>,
    /// Only the loads in which this column appeared or drifted
    #[arg(long, value_name = "COLUMN")]
    column: Option<String>,
    /// Write a page that shows the columns, rows and rejects of every load at a glance
    #[arg(long, value_name = "FILE", conflicts_with = "column")]
    html: Option<String>,
}

impl History {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let mut loads = engine.history(&self.target, self.table.as_deref()).await?;
        if let Some(path) = &self.html {
            let mut options = SourceOptions::default();
            options.table.clone_from(&self.table);
            // The loads tell the names and types. A target with no single table to look at only lacks the profiles.
            let schema = engine.schema(&self.target, &options).await.unwrap_or_default();
            super::save_page(path, &Page::of_history(&self.target, &loads, &schema.timeline), console)?;
        }
        if let Some(wanted) = &self.column {
            let is_meant = |name: &str| driftline::normalize(name) == driftline::normalize(wanted);
            loads.retain_mut(|load| {
                load.columns.retain(|column| is_meant(&column.name));
                load.report.drift.retain(|drift| is_meant(&drift.column) || drift.to.as_deref().is_some_and(is_meant));
                load.report
                    .migration
                    .retain(|step| is_meant(&step.column) || step.from.as_deref().is_some_and(is_meant));
                !load.columns.is_empty() || !load.report.migration.is_empty() || !load.report.drift.is_empty()
            });
        }
        console
            .show(&loads, || if self.html.is_some() { String::new() } else { as_text(&loads, self.column.is_some()) })
    }
}

fn as_text(loads: &[PastLoad], shows_columns: bool) -> String {
    if loads.is_empty() {
        return "No loads\n".into();
    }
    let mut table = Table::new([
        ("load", Align::Right),
        ("time (UTC)", Align::Left),
        ("status", Align::Left),
        ("contract", Align::Right),
        ("files", Align::Right),
        ("rows", Align::Right),
        ("rejected", Align::Right),
    ]);
    let number = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
    for PastLoad { report, loaded_at, replay, .. } in loads {
        table.push([
            number(report.load_id),
            loaded_at.format("%F %T").to_string(),
            if *replay { "replayed".into() } else { report.status.to_string() },
            number(report.contract_version),
            report.files.loaded.to_string(),
            report.rows.loaded.to_string(),
            report.rows.rejected.to_string(),
        ]);
    }
    // The headings and their rule have no notes.
    let notes = [String::new(), String::new()].into_iter().chain(loads.iter().map(|load| notes(load, shows_columns)));
    table.lines().zip(notes).map(|(line, notes)| format!("{line}\n{notes}")).collect()
}

/// The drift that a load took, and why it refused the rest.
fn notes(load: &PastLoad, shows_columns: bool) -> String {
    let report = &load.report;
    let columns = load.columns.iter().filter(|_| shows_columns).map(|column| {
        let file = column.file.as_ref().map(|file| format!(", first in {file}")).unwrap_or_default();
        format!("{} is {} from here on{file}", column.name, column.ty)
    });
    let unloaded = report.unloaded_files.iter().map(|file| format!("took out {file}"));
    let facts: String = columns
        .chain(unloaded)
        .chain(changes(&report.changes))
        .chain(report.migration.iter().map(step_words))
        .map(|line| format!("  {}\n", printable(&line)))
        .collect();
    let drift = if report.files.loaded > 0 { drift_lines(&report.drift) } else { String::new() };
    let reasons: String = reasons(report).map(|line| format!("  {}\n", printable(line))).collect();
    (facts + &drift + &reasons).lines().map(|line| format!("    {line}\n")).collect()
}

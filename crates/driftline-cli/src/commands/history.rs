//! `driftline history`: a target's loads, each with its drift.

use std::sync::Arc;

use clap::Args;
use driftline::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use driftline::{Engine, PastLoad, Report, Result, SourceOptions};

use crate::console::Console;
use crate::render::{Grid, Page, Style, drift_lines, printable, reasons};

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
    pub(super) async fn run(self, engine: &Engine, console: &Console, json: bool) -> Result<()> {
        let mut loads = engine.history_of(&self.target, self.table.as_deref()).await?;
        if let Some(path) = &self.html {
            let mut options = SourceOptions::default();
            options.table.clone_from(&self.table);
            // The loads tell the names and types. A target with no single table to look at only lacks the profiles.
            let schema = engine.schema(&self.target, &options).await.unwrap_or_default();
            super::save_page(path, &Page::of_history(&self.target, &loads, &schema.story), console)?;
            if !json {
                return Ok(());
            }
        }
        if let Some(wanted) = &self.column {
            let is_meant = |name: &str| driftline::normalize(name) == driftline::normalize(wanted);
            loads.retain_mut(|load| {
                load.columns.retain(|column| is_meant(&column.name));
                load.report.drift.retain(|drift| is_meant(&drift.column) || drift.to.as_deref().is_some_and(is_meant));
                !load.columns.is_empty() || !load.report.drift.is_empty()
            });
        }
        if json { console.json(&loads) } else { console.print(as_text(&loads, self.column.is_some())?.as_bytes()) }
            .map(drop)
    }
}

fn as_text(loads: &[PastLoad], shows_columns: bool) -> Result<String> {
    if loads.is_empty() {
        return Ok("No loads\n".into());
    }
    let numbers = |number: fn(&Report) -> Option<u64>| {
        Arc::new(loads.iter().map(|load| number(&load.report)).collect::<UInt64Array>()) as ArrayRef
    };
    let texts = |text: fn(&PastLoad) -> String| Arc::new(StringArray::from_iter_values(loads.iter().map(text))) as _;
    let batch = RecordBatch::try_from_iter([
        ("load", numbers(|report| report.load_id)),
        ("time (UTC)", texts(|load| load.loaded_at.format("%F %T").to_string())),
        ("status", texts(|load| if load.replay { "replayed".into() } else { load.report.status.to_string() })),
        ("contract", numbers(|report| report.contract_version)),
        ("files", numbers(|report| Some(report.files.loaded))),
        ("rows", numbers(|report| Some(report.rows.loaded))),
        ("rejected", numbers(|report| Some(report.rows.rejected))),
    ])?;
    let mut grid = Grid::untyped(&batch.schema(), Style::Table);
    let table = grid.push_batch(&batch)? + &grid.finish();
    // The headings and their rule have no notes, and the count of rows at the end is left off.
    let notes = [String::new(), String::new()].into_iter().chain(loads.iter().map(|load| notes(load, shows_columns)));
    Ok(table.lines().zip(notes).map(|(line, notes)| format!("{line}\n{notes}")).collect())
}

/// The drift that a load took, and why it refused the rest.
fn notes(load: &PastLoad, shows_columns: bool) -> String {
    let report = &load.report;
    let columns = load.columns.iter().filter(|_| shows_columns).map(|column| {
        format!(
            "{} is {} from here on{}",
            column.name,
            column.ty,
            column.file.iter().map(|file| format!(", first in {file}")).collect::<String>()
        )
    });
    let unloaded = report.unloaded_files.iter().map(|file| format!("took out {file}"));
    let facts: String = columns.chain(unloaded).map(|line| format!("  {}\n", printable(&line))).collect();
    let drift = if report.files.loaded > 0 { drift_lines(&report.drift) } else { String::new() };
    let reasons: String = reasons(report).map(|line| format!("  {}\n", printable(line))).collect();
    (facts + &drift + &reasons).lines().map(|line| format!("    {line}\n")).collect()
}

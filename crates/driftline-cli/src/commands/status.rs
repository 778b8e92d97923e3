//! `status`.

use clap::Args;
use driftline::{Engine, Error, ErrorCode, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use super::project::{Health, Project, ProjectFlags, check, page};
use crate::console::{Console, save};
use crate::render::{Align, Table, counted, printable};

const FEEDS_AT_ONCE: usize = 8;

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  driftline status\n  driftline status --env prod --html status.html")]
pub(crate) struct Status {
    #[command(flatten)]
    project: ProjectFlags,
    /// Write a page with each feed's state, loads, drift and errors
    #[arg(long, value_name = "FILE")]
    html: Option<String>,
}

impl Status {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let project = &Project::read(&self.project)?;
        check(project)?;
        let look = |feed| async move {
            let health = Health::of(project, feed, engine).await?;
            let (warnings, codes) = health.alert(project, feed, engine).await;
            console.warn(&warnings, &codes);
            Ok::<_, Error>(health)
        };
        let feeds: Vec<Health> = stream::iter(&project.feeds).map(look).buffered(FEEDS_AT_ONCE).try_collect().await?;
        if let Some(path) = &self.html {
            save(path, &page(self.project.env.as_deref(), &feeds))?;
        }
        let objects: Map<String, Value> = feeds.iter().map(|feed| (feed.name.clone(), json!(feed))).collect();
        console.show(&json!({"feeds": objects}), || as_text(&feeds))?;
        let unwell = feeds.iter().filter(|feed| !feed.status.is_well());
        let unwell: Vec<String> = unwell.map(|feed| format!("`{}` ({})", feed.name, feed.status.word())).collect();
        if unwell.is_empty() {
            return Ok(());
        }
        let cause = format!("{} to look at: {}", counted(unwell.len() as u64, "feed"), unwell.join(", "));
        Err(Error::new(ErrorCode::FeedsNeedAttention, cause))
    }
}

fn as_text(feeds: &[Health]) -> String {
    let left = ["feed", "status", "last new rows (UTC)"].map(|heading| (heading, Align::Left));
    let mut table = Table::new(left.into_iter().chain(["rows", "rejected"].map(|heading| (heading, Align::Right))));
    for feed in feeds {
        let at = feed.last_rows_at.map(|at| at.format("%F %T").to_string());
        let count = |count: u64| at.as_ref().map(|_| count.to_string()).unwrap_or_default();
        table.push([
            feed.name.clone(),
            feed.status.word(),
            at.clone().unwrap_or_default(),
            count(feed.rows),
            count(feed.rejected),
        ]);
    }
    let notes = |feed: &Health| -> String {
        let lines = feed.lateness.iter().chain(&feed.error).flat_map(|text| text.lines());
        lines.map(|line| format!("    {}\n", printable(line))).collect()
    };
    // The headings and their rule have no notes.
    let notes = [String::new(), String::new()].into_iter().chain(feeds.iter().map(notes));
    table.lines().zip(notes).map(|(line, notes)| format!("{line}\n{notes}")).collect()
}

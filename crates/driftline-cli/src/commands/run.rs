//! `run`.

use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use driftline::{Engine, Error, ErrorCode, ErrorKind, Result, Settings};
use serde_json::{Map, Value, json};

use super::project::{Feed, Project, ProjectFlags, Ran, run_feeds};
use crate::console::Console;
use crate::render::{counted, printable};
use crate::syntax::KEYS;

/// The worst first.
const STATUSES: [&str; 6] = ["failed", "refused", "skipped", "loaded", "passed", "unchanged"];

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  driftline run\n  driftline run bank shop --env prod --dry-run")]
pub(crate) struct Run {
    /// The feeds to run [default: all]
    #[arg(value_name = "FEED")]
    feeds: Vec<String>,
    #[command(flatten)]
    project: ProjectFlags,
    /// Judge everything, but write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Run {
    pub(super) async fn run(self, engine: &Engine, settings: Settings, console: Console<'_>) -> Result<()> {
        let started = Instant::now();
        let mut feeds = Map::new();
        let result = self.run_feeds(engine, settings, console, &mut feeds).await;
        let count = |status: &str| feeds.values().filter(|report| report["status"] == status).count();
        let status = STATUSES.into_iter().find(|status| count(status) > 0).unwrap_or("failed");
        let counts = STATUSES.into_iter().rev().filter(|it| count(it) > 0).map(|it| format!("{} {it}", count(it)));
        let seconds = started.elapsed().as_secs_f64();
        let summary = format!(
            "{} ({seconds:.2} s): {}\n",
            counted(feeds.len() as u64, "feed"),
            counts.collect::<Vec<_>>().join(", ")
        );
        let error = result.clone().err().map(|error| error.spelled(console.syntax()));
        let object = json!({
            "status": status,
            "feeds": feeds,
            "seconds": {"total": seconds},
            "error": error.as_ref().map(Error::with_remedy),
            "error_code": error.as_ref().map(Error::code),
        });
        console.summarize(&object, || if feeds.is_empty() { String::new() } else { summary })?;
        result
    }

    async fn run_feeds(
        &self,
        engine: &Engine,
        settings: Settings,
        console: Console<'_>,
        reports: &mut Map<String, Value>,
    ) -> Result<()> {
        let project = Arc::new(Project::read(&self.project)?);
        let mut chosen = vec![self.feeds.is_empty(); project.feeds.len()];
        for name in &self.feeds {
            chosen[project.position(name).map_err(|error| error.in_file(&project.path))?] = true;
        }
        let width = project.feeds.iter().map(|feed| feed.name.chars().count()).max().unwrap_or_default();
        let tell = |feed: &Feed, ran: &Ran| tell(feed, ran, width, console);
        let ended = run_feeds(&project, &chosen, self.dry_run, engine, settings, tell).await?;

        let mut errors = Vec::new();
        for (feed, ran) in project.feeds.iter().zip(ended).filter_map(|(feed, ran)| Some((feed, ran?))) {
            errors.extend(ran.error.map(|error| (format!("`{}`", feed.name), error.kind())));
            reports.insert(feed.name.clone(), ran.report);
        }
        let has = |kinds: &[ErrorKind]| errors.iter().any(|(_, kind)| kinds.contains(kind));
        let code = match () {
            () if has(&[ErrorKind::Cancelled]) => ErrorCode::Cancelled,
            () if has(&[ErrorKind::Failed, ErrorKind::WrongCall]) => ErrorCode::FeedsFailed,
            () if has(&[ErrorKind::Data]) => ErrorCode::FeedsRefused,
            () if has(&[ErrorKind::Drift]) => ErrorCode::FeedsDrifted,
            () => return crate::signals::stop_if_signalled(),
        };
        let names: Vec<&str> = errors.iter().map(|(name, _)| name.as_str()).collect();
        Err(Error::new(code, format!("{} did not succeed: {}", counted(names.len() as u64, "feed"), names.join(", "))))
    }
}

fn tell(feed: &Feed, ran: &Ran, width: usize, console: Console<'_>) {
    let name = printable(&feed.name);
    for (warning, code) in &ran.warnings {
        console.warn(&[format!("{name}: {warning}")], code.as_slice());
    }
    if !console.wants_json && !console.is_quiet {
        let text = if ran.text.is_empty() { ran.status() } else { ran.text.trim_end() };
        let lines = format!("{name:width$}  {}", text.replace('\n', &format!("\n{:width$}  ", "")));
        match console.caller {
            Some(_) => console.tell(&lines),
            // The feeds go on whether or not anybody reads this.
            None => drop(console.print(lines + "\n")),
        }
    }
    for error in ran.other_errors.iter().chain(&ran.error).filter(|error| error.kind() != ErrorKind::Cancelled) {
        let error = error.clone().spelled(KEYS);
        let named = Error::new(error.code(), format!("{name}: {error}")).with_field("feed", &feed.name);
        console.error(&error.hint().into_iter().fold(named, Error::with_hint));
    }
}

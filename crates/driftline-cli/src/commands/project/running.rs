//! Runs feeds side by side, each once the feeds that it comes after have succeeded.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use driftline::{
    Engine, Error, ErrorCode, ErrorKind, Given, Outcome, Result, Rows, Settings, Syntax, Trouble, WarningCode,
};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::feed::Words;
use super::keys::{copy_command, load_command};
use super::memory::{LastRun, Refusal};
use super::{Feed, Health, Kind, Project};
use crate::caller::{Again, Caller, Output};
use crate::commands::copy::Copy;
use crate::commands::load::Load;
use crate::console::Console;
use crate::signals::stop_if_signalled;
use crate::syntax::KEYS;
use crate::threads::{command_thread, panic_as_error};
use crate::words::parse;

/// How one feed's run ended.
#[derive(Debug, Default)]
pub(crate) struct Ran {
    /// What its command prints with `--json`, and without.
    pub report: Value,
    pub text: String,
    pub warnings: Vec<(String, Option<String>)>,
    /// Those of a copy's tables.
    pub other_errors: Vec<Error>,
    pub error: Option<Error>,
}

impl Ran {
    fn skipped(reason: String) -> Self {
        let mut report = serde_json::to_value(driftline::Report::default()).unwrap_or_default();
        report["status"] = "skipped".into();
        Self { report, text: format!("Skipped: {reason}\n"), ..Self::default() }
    }

    pub(crate) fn status(&self) -> &str {
        self.report["status"].as_str().unwrap_or("failed")
    }

    fn has_succeeded(&self) -> bool {
        self.error.is_none() && self.status() != "skipped"
    }

    fn warn(&mut self, (warnings, codes): (Vec<String>, Vec<String>)) {
        self.warnings.extend(warnings.into_iter().zip(codes.into_iter().map(Some)));
    }
}

enum Command {
    Load(Box<Load>),
    Copy(Box<Copy>),
}

/// Parses every feed's command, so that a slip in any stops all.
pub(crate) fn check(project: &Project) -> Result<()> {
    project.feeds.iter().try_for_each(|feed| command(project, feed, false).map(drop))
}

fn command(project: &Project, feed: &Feed, is_dry_run: bool) -> Result<Command> {
    let mut more: Vec<String> = is_dry_run.then(|| "--dry-run".into()).into_iter().collect();
    let others = project.feeds.iter().filter(|other| feed.kind == Kind::Query && other.name != feed.name);
    more.extend(others.map(|other| format!("--source={}={}", other.name, other.written_target)));
    let Words { words, undivided } = feed.words(more);
    let command = match feed.kind {
        Kind::Copy => parse(copy_command(), &words, &undivided).map(|copy| Command::Copy(Box::new(copy))),
        _ => parse(load_command(), &words, &undivided).map(|load| Command::Load(Box::new(load))),
    };
    command.map_err(|error| feed.at_its_line(error).in_file(&project.path))
}

/// Runs those that are `chosen`, by position. `tell` is given each as it ends.
pub(crate) async fn run_feeds(
    project: &Arc<Project>,
    chosen: &[bool],
    is_dry_run: bool,
    engine: &Engine,
    mut settings: Settings,
    mut tell: impl FnMut(&Feed, &Ran),
) -> Result<Vec<Option<Ran>>> {
    let feeds = &project.feeds;
    let commands = feeds.iter().map(|feed| command(project, feed, is_dry_run).map(Some));
    let mut commands = commands.collect::<Result<Vec<_>>>()?;
    let positions = |feed: &Feed| feed.after.iter().map(|name| project.position(name)).collect::<Result<Vec<_>>>();
    let mut after = feeds.iter().map(positions).collect::<Result<Vec<_>>>()?;
    after.iter_mut().for_each(|earlier| earlier.retain(|at| chosen[*at]));

    // They share one pool of workers, and each has its part of the memory.
    let at_once = Handle::current().metrics().num_workers().min(chosen.iter().filter(|it| **it).count()).max(1);
    settings.memory_limit = settings.memory_limit.map(|bytes| (bytes / at_once).max(1));
    settings.syntax = KEYS;

    let (sender, mut endings) = mpsc::unbounded_channel();
    let mut ended: Vec<Option<Ran>> = feeds.iter().map(|_| None).collect();
    let mut running = 0;
    let mut is_cancelled = false;
    loop {
        is_cancelled |= stop_if_signalled().is_err();
        let is_ready =
            |at: &usize| chosen[*at] && commands[*at].is_some() && after[*at].iter().all(|at| ended[*at].is_some());
        let next = (0..feeds.len()).filter(|_| running < at_once).find(is_ready);
        let (at, ran) = match next.and_then(|at| Some((at, commands[at].take()?))) {
            Some((at, _)) if is_cancelled => (at, Ran::skipped("the run was interrupted".into())),
            Some((at, command)) => {
                match after[at].iter().find(|at| !ended[**at].as_ref().is_some_and(Ran::has_succeeded)) {
                    Some(earlier) => (at, Ran::skipped(format!("`{}` did not succeed", feeds[*earlier].name))),
                    None => {
                        let engine = engine.for_feed(settings.clone(), given_to(project, &feeds[at]));
                        let job = Job { project: Arc::clone(project), at, engine, is_dry_run };
                        job.start(command, sender.clone())?;
                        running += 1;
                        continue;
                    }
                }
            }
            None if running == 0 => return Ok(ended),
            None => {
                running -= 1;
                endings.recv().await.ok_or_else(panic_as_error)?
            }
        };
        is_cancelled |= ran.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Cancelled);
        tell(&feeds[at], &ran);
        ended[at] = Some(ran);
    }
}

/// In a query, a feed's name is its table.
fn given_to(project: &Project, feed: &Feed) -> Given {
    let mut given = Given { base: project.folder.clone(), ..Given::default() };
    for other in project.feeds.iter().filter(|_| feed.kind == Kind::Query) {
        if other.kind != Kind::Copy {
            given.tables.extend(other.target_table().map(|table| (other.name.clone(), table.into())));
        } else if !other.has_warehouse() {
            given.copies.insert(other.name.clone());
        }
    }
    given
}

struct Job {
    project: Arc<Project>,
    at: usize,
    engine: Engine,
    is_dry_run: bool,
}

impl Job {
    fn start(self, command: Command, endings: mpsc::UnboundedSender<(usize, Ran)>) -> Result<()> {
        let workers = Handle::current();
        let log = tracing::dispatcher::get_default(Clone::clone);
        let work = move || {
            let run = || tracing::dispatcher::with_default(&log, || workers.block_on(self.run(command)));
            let ran = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
                let Outcome { report, error, .. } = panic_as_error().into();
                Ran { report: serde_json::to_value(report).unwrap_or_default(), error, ..Ran::default() }
            });
            let _ = endings.send((self.at, ran));
        };
        command_thread().spawn(work).map(drop).map_err(Error::internal)
    }

    async fn run(&self, command: Command) -> Ran {
        let Self { project, engine, .. } = self;
        let feed = &project.feeds[self.at];
        let listener = Listener::default();
        let result = match command {
            Command::Load(load) => load.run(engine, Console::of(&listener)).await,
            Command::Copy(copy) => copy.run(engine, Console::of(&listener)).await,
        };
        let mut ran = Ran { error: result.err(), ..listener.0.into_inner().unwrap_or_else(PoisonError::into_inner) };
        match ran.error.as_ref().map(Error::code) {
            Some(ErrorCode::NotFound | ErrorCode::TableNotFound) if self.is_dry_run && !feed.after.is_empty() => {
                return Ran::skipped("what it reads has not been loaded yet".into());
            }
            Some(ErrorCode::Cancelled) => return ran,
            _ if self.is_dry_run => return ran,
            _ => {}
        }

        let mut trouble = ran.error.as_ref().map(Refusal::of);
        if let Some(trouble) = &mut trouble {
            trouble.error = ran
                .other_errors
                .iter()
                .map(|error| error.with_remedy() + "\n")
                .chain([trouble.error.clone()])
                .collect();
        }
        if let Err(error) = LastRun::write(project, feed, trouble) {
            let text = format!("how it ended could not be remembered for its status: {error}");
            ran.warnings.push((text, Some(WarningCode::RunNotRemembered.to_string())));
        }
        let to = feed.alerts(&project.path);
        ran.warn(engine.alert_of_feed(to, "ending", ran.error.as_ref().map(Trouble::Ended)).await);
        if feed.expect.is_some()
            && let Ok(health) = Health::of(project, feed, engine).await
        {
            ran.warn(health.alert(project, feed, engine).await);
            ran.warnings.extend(health.lateness.map(|words| (words, Some(WarningCode::FeedLate.to_string()))));
        }
        ran
    }
}

/// Keeps what a feed says, so that those that run side by side do not mix their lines.
#[derive(Debug, Default)]
struct Listener(Mutex<Ran>);

impl Caller for Listener {
    fn syntax(&self) -> Syntax {
        KEYS
    }

    fn take(&self, output: Output) {
        let mut ran = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match output {
            Output::Result { json, text } => {
                ran.report = serde_json::from_str(&json).unwrap_or_default();
                ran.text = text;
            }
            Output::Warning { message, code } => ran.warnings.push((message, code)),
            Output::Error(error) => ran.other_errors.push(error),
            Output::Picture(_) | Output::Printed(_) | Output::Note(_) => {}
        }
    }

    /// Loads and copies give none.
    fn take_rows(&self, _: Rows, _: Again) {}
}

//! A progress bar on standard error, with rate and time left.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use driftline::{CopyProgress, Engine, Phase};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::render::{counted, printable};

/// Work that is over sooner than this shows no bar.
const TICK: Duration = Duration::from_millis(120);
const TEMPLATE: &str = "{msg:9} {wide_bar} {decimal_bytes}/{decimal_total_bytes}  {decimal_bytes_per_sec}  {eta} left";
const COPY_TEMPLATE: &str = "{pos}/{len} tables  {elapsed}  {wide_msg}";

/// There is one terminal, and any thread may log to it.
static CURRENT: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn current() -> MutexGuard<'static, Option<ProgressBar>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes any bar off the screen while `write` runs.
pub(crate) fn above(write: impl FnOnce()) {
    let bar = current().clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Takes any bar off the screen for good.
pub(crate) fn clear() {
    if let Some(bar) = current().take() {
        bar.finish_and_clear();
    }
}

/// It is cleared when this is dropped.
#[derive(Debug)]
pub(crate) struct Bar(());

impl Bar {
    /// Polls from a thread of its own, since the runtime's are all busy.
    pub(crate) fn follow(engine: Engine) -> Self {
        let bar = ProgressBar::hidden().with_style(style(TEMPLATE));
        *current() = Some(bar.clone());
        std::thread::spawn(move || keep_drawing(&bar, &engine));
        Self(())
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

fn keep_drawing(bar: &ProgressBar, engine: &Engine) {
    let mut pass = None;
    loop {
        std::thread::sleep(TICK);
        if bar.is_finished() {
            return;
        }
        if let Some(copy) = engine.copy_progress() {
            show_copy(bar, &copy);
            continue;
        }
        let Some(progress) = engine.progress() else { continue };
        if pass != Some((progress.phase, progress.total)) {
            pass = Some((progress.phase, progress.total));
            bar.set_length(progress.total);
            bar.set_message(if progress.phase == Phase::Profiling { "profiling" } else { "reading" });
            bar.set_position(progress.done);
            bar.reset_eta();
            if bar.is_hidden() {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
        }
        bar.set_position(progress.done);
    }
}

fn show_copy(bar: &ProgressBar, copy: &CopyProgress) {
    if bar.is_hidden() {
        bar.set_style(style(COPY_TEMPLATE));
        bar.set_length(copy.total as u64);
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    let tables = copy.in_flight.iter().map(|(name, rows)| format!("{} ({})", printable(name), counted(*rows, "row")));
    bar.set_message(tables.collect::<Vec<_>>().join(", "));
    bar.set_position(copy.done as u64);
}

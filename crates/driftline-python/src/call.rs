//! One command, from its start to its end.
//!
//! Each has threads of its own, which end with it. So calls need not wait for each other, and a fork inherits no pool.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Condvar, Mutex, Once, OnceLock, PoisonError};
use std::time::Duration;

use driftline::{Engine, Error, Given, Parameters, Phase, Result};
use driftline_cli::{cancel_until_stuck, command_thread, keep_panics_quiet, panic_as_error, shut_down};
use pyo3::prelude::*;
use tracing::{Dispatch, Level};

use crate::cursor::Query;
use crate::error::{exception, locked};
use crate::events::{Event, Listener};
use crate::feed::Feed;
use crate::frame::Frame;
use crate::rows::Rows;

#[pyclass(frozen, module = "driftline._native")]
pub(crate) struct Call {
    state: Arc<State>,
    events: Mutex<Receiver<Event>>,
}

#[derive(Default)]
struct State {
    /// Once the arguments have been parsed.
    engine: OnceLock<Engine>,
    ending: Mutex<Option<Ending>>,
    has_ended: Condvar,
}

/// A query that passed over a bad file has both.
struct Ending {
    error: Option<Error>,
    query: Option<Arc<Query>>,
}

struct Job {
    words: Vec<String>,
    undivided: Vec<String>,
    given: Given,
    listener: Listener,
    log: Dispatch,
}

#[pymethods]
impl Call {
    #[new]
    fn start(
        words: Vec<String>,
        undivided: Vec<String>,
        frames: HashMap<String, Py<Frame>>,
        contracts: HashMap<String, String>,
        parameters: (Vec<String>, HashMap<String, String>),
        log_level: Option<&str>,
    ) -> PyResult<Self> {
        // The hook is this library's own. Other libraries in the process keep theirs.
        static QUIET: Once = Once::new();
        QUIET.call_once(keep_panics_quiet);

        let frames = frames.into_iter().map(|(name, frame)| (name, frame.get().0.clone())).collect();
        let (by_position, by_name) = parameters;
        let given =
            Given { frames, contracts, parameters: Some(Parameters { by_position, by_name }), ..Given::default() };
        let (sender, events) = channel();
        let listener = Listener::new(sender);
        let log =
            log_level.and_then(|level| level.parse::<Level>().ok()).map_or_else(Dispatch::none, |it| listener.log(it));
        let job = Job { words, undivided, given, listener, log };

        let state = Arc::new(State::default());
        let shared = Arc::clone(&state);
        let work = move || {
            let ran = catch_unwind(AssertUnwindSafe(|| job.run(&shared))).unwrap_or_else(|_| Err(panic_as_error()));
            shared.end(Ending { error: ran.err(), query: None });
        };
        command_thread().spawn(work)?;
        Ok(Self { state, events: Mutex::new(events) })
    }

    /// Whether it has ended within this time.
    fn wait(&self, py: Python<'_>, seconds: f64) -> bool {
        py.detach(|| {
            let State { ending, has_ended, .. } = &*self.state;
            let waited =
                has_ended.wait_timeout_while(locked(ending), Duration::from_secs_f64(seconds), |it| it.is_none());
            waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
        })
    }

    fn events(&self) -> Vec<Event> {
        locked(&self.events).try_iter().collect()
    }

    /// What it is doing, how much of that is done, and how much there is.
    fn progress(&self) -> Option<(&'static str, u64, u64)> {
        let engine = self.state.engine.get()?;
        if let Some(copy) = engine.copy_progress() {
            return Some(("copying", copy.done as u64, copy.total as u64));
        }
        let pass = engine.progress()?;
        Some((if pass.phase == Phase::Profiling { "profiling" } else { "reading" }, pass.done, pass.total))
    }

    /// Returns once it has removed what it wrote, or has finished a commit that it had begun.
    fn stop(&self, py: Python<'_>) {
        let has_ended = || locked(&self.state.ending).is_some();
        while self.state.engine.get().is_none() && !self.wait(py, 0.001) {}
        if let Some(engine) = self.state.engine.get().cloned() {
            py.detach(|| cancel_until_stuck(&engine, has_ended));
            // A step that could not be cancelled must not be followed by another.
            let state = Arc::clone(&self.state);
            std::thread::spawn(move || {
                while locked(&state.ending).is_none() {
                    engine.cancel();
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
        }
    }

    fn error(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        let error = locked(&self.state.ending).as_ref()?.error.clone()?;
        Some(exception(error).into_value(py).into_any())
    }

    /// It gives them once.
    fn rows(&self) -> Option<Rows> {
        locked(&self.state.ending).as_mut()?.query.take().map(Rows)
    }
}

impl State {
    /// Only the first ending counts.
    fn end(&self, ending: Ending) {
        locked(&self.ending).get_or_insert(ending);
        self.has_ended.notify_all();
    }
}

impl Job {
    fn run(self, state: &State) -> Result<()> {
        let Self { words, undivided, given, listener, log } = self;
        let _log = tracing::dispatcher::set_default(&log);
        // The environment may have changed since the last call.
        driftline::forget_stores();
        let call = driftline_cli::Call::new(&words, &undivided, given, &listener)?;
        state.engine.get_or_init(|| call.engine.clone());

        let log_here = move || std::mem::forget(tracing::dispatcher::set_default(&log));
        let workers = call.workers().on_thread_start(log_here).build().map_err(Error::internal)?;
        let result = workers.block_on(call.run(&listener));
        if let Some((rows, again)) = listener.rows() {
            let schema = rows.with_distinct_names();
            let (feed, feeder) = Feed::new(&schema);
            let query = Query::running(schema, feed, again, workers.metrics().num_workers());
            state.end(Ending { error: result.clone().err(), query: Some(Arc::new(query)) });
            workers.block_on(feeder.give(async { Ok(rows) }));
        }
        shut_down(workers, result.as_ref().err());
        result
    }
}

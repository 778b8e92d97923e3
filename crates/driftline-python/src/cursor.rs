//! A result that can be read more than once, and that may be larger than memory.
//!
//! A reader leaves the rows that it has seen for the next, unless they are many. The next then
//! runs the query again. Each reader gets all its rows from one run.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use driftline::arrow::array::RecordBatch;
use driftline::arrow::datatypes::SchemaRef;
use driftline::{Error, ErrorCode, Result, bytes_in};
use driftline_cli::Again;

use crate::error::locked;
use crate::feed::{Feed, Piece};

const MOST_KEPT_BYTES: usize = 64 << 20;

pub(crate) struct Query {
    pub schema: SchemaRef,
    /// Those that came with the end of its rows.
    pub late_warnings: Mutex<Vec<String>>,
    /// A run that has all its rows so far, and that no reader is taking further.
    idle: Mutex<Option<Run>>,
    /// With the number of its threads.
    again: Option<(Again, usize)>,
}

struct Run {
    batches: Vec<RecordBatch>,
    /// `None` once the rows have ended.
    rest: Option<Feed>,
}

impl Query {
    pub(crate) fn running(schema: SchemaRef, feed: Feed, again: Again, threads: usize) -> Self {
        let idle = Mutex::new(Some(Run { batches: Vec::new(), rest: Some(feed) }));
        Self { schema, late_warnings: Mutex::default(), idle, again: Some((again, threads)) }
    }

    pub(crate) fn of_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self {
            schema,
            late_warnings: Mutex::default(),
            idle: Mutex::new(Some(Run { batches, rest: None })),
            again: None,
        }
    }

    /// If all its rows are at hand.
    pub(crate) fn count(&self) -> Option<usize> {
        let idle = locked(&self.idle);
        Some(idle.as_ref().filter(|run| run.rest.is_none())?.batches.iter().map(RecordBatch::num_rows).sum())
    }

    fn begin(&self) -> Result<Run> {
        let mut idle = locked(&self.idle);
        if let Some(Run { batches, rest: None }) = &*idle {
            return Ok(Run { batches: batches.clone(), rest: None });
        }
        if let Some(run) = idle.take() {
            if run.rest.as_ref().is_some_and(Feed::is_of_this_process) {
                return Ok(run);
            }
            // To drop it would wake threads that are not here.
            std::mem::forget(run);
        }
        let (again, threads) = self.again.as_ref().ok_or_else(|| Error::internal("the result has lost its rows"))?;
        Ok(Run { batches: Vec::new(), rest: Some(Feed::run(again, &self.schema, *threads)?) })
    }
}

pub(crate) enum Step {
    Batch(RecordBatch),
    End,
    /// Nothing came in the time that was allowed.
    Pending,
}

/// One reading, from the first row. It takes nothing until it is first asked.
pub(crate) struct Cursor {
    pub query: Arc<Query>,
    state: State,
    /// The reader holds all the rows, so the query need not wait for it.
    wants_all: bool,
}

enum State {
    Unread,
    /// `at` batches of the run have been given, which have `bytes` between them.
    Keeping {
        run: Run,
        at: usize,
        bytes: usize,
    },
    Streaming(Feed),
    Ended,
    Failed(Error),
}

impl Cursor {
    pub(crate) fn new(query: &Arc<Query>, wants_all: bool) -> Self {
        Self { query: Arc::clone(query), state: State::Unread, wants_all }
    }

    pub(crate) fn step(&mut self, deadline: Instant) -> Result<Step> {
        self.advance(deadline).inspect_err(|error| self.state = State::Failed(error.clone()))
    }

    /// Stops the query, where dropping the cursor would leave it for the next reader.
    pub(crate) fn cancel(&mut self) {
        self.state = State::Failed(Error::new(ErrorCode::Cancelled, "interrupted"));
    }

    fn advance(&mut self, deadline: Instant) -> Result<Step> {
        let piece = match &mut self.state {
            State::Unread => {
                let run = self.query.begin()?;
                run.rest.iter().filter(|_| self.wants_all).for_each(Feed::want_all);
                self.state = State::Keeping { run, at: 0, bytes: 0 };
                return self.advance(deadline);
            }
            State::Keeping { run, at, bytes } if *at < run.batches.len() => {
                let batch = run.batches[*at].clone();
                *at += 1;
                *bytes += bytes_in(&batch);
                return Ok(Step::Batch(batch));
            }
            State::Keeping { run, bytes, .. } => match run.rest.take_if(|_| *bytes > MOST_KEPT_BYTES) {
                Some(feed) => {
                    self.state = State::Streaming(feed);
                    return self.advance(deadline);
                }
                None => run.rest.as_ref().map_or(Ok(Some(Piece::End(Vec::new()))), |feed| feed.next(deadline))?,
            },
            State::Streaming(feed) => feed.next(deadline)?,
            State::Ended => return Ok(Step::End),
            State::Failed(error) => return Err(error.clone()),
        };
        match (piece, &mut self.state) {
            (None, _) => Ok(Step::Pending),
            (Some(Piece::Batch(batch)), State::Keeping { run, .. }) => {
                run.batches.push(batch);
                self.advance(deadline)
            }
            (Some(Piece::Batch(batch)), _) => Ok(Step::Batch(batch)),
            (Some(Piece::End(warnings)), state) => {
                if let State::Keeping { run, .. } = state {
                    run.rest = None;
                }
                locked(&self.query.late_warnings).extend(warnings);
                self.leave_run();
                Ok(Step::End)
            }
        }
    }

    fn leave_run(&mut self) {
        if let State::Keeping { run, .. } = std::mem::replace(&mut self.state, State::Ended) {
            let mut idle = locked(&self.query.idle);
            if idle.as_ref().is_none_or(|other| other.rest.is_some() && run.rest.is_none()) {
                *idle = Some(run);
            }
        }
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        self.leave_run();
    }
}

//! A query's rows as Python reads them. No wait holds the interpreter, and each heeds Ctrl-C.

use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use driftline::arrow::array::{RecordBatch, RecordBatchReader};
use driftline::arrow::compute::concat_batches;
use driftline::arrow::datatypes::SchemaRef;
use driftline::arrow::error::ArrowError;
use driftline::arrow::ffi::FFI_ArrowSchema;
use driftline::arrow::ffi_stream::FFI_ArrowArrayStream;
use driftline::{Error, Result, bytes_in};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyCapsule, PyList};

use crate::cursor::{Cursor, Query, Step};
use crate::error::{exception, locked};
use crate::syntax::SYNTAX;
use crate::{layout, values};

/// How long a wait lasts before it looks for signals.
const TICK: Duration = Duration::from_millis(50);

#[pyclass(frozen, module = "driftline._native")]
pub(crate) struct Rows(pub Arc<Query>);

/// Reads until the rows end or `is_enough` has said so of a batch. `on_tick` is told the rows so far.
fn read(
    py: Python<'_>,
    cursor: &mut Cursor,
    on_tick: Option<&Bound<'_, PyAny>>,
    mut is_enough: impl FnMut(&RecordBatch) -> bool + Send,
) -> PyResult<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    loop {
        // Taking the interpreter back for each batch would cost a turn of every other busy thread.
        let for_a_tick = || -> Result<bool> {
            let deadline = Instant::now() + TICK;
            while Instant::now() < deadline {
                let is_done = match cursor.step(deadline)? {
                    Step::Batch(batch) => is_enough(batches.push_mut(batch)),
                    Step::End => true,
                    Step::Pending => false,
                };
                if is_done {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        if py.detach(for_a_tick).map_err(exception)? {
            return Ok(batches);
        }
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let ticked = py.check_signals().and_then(|()| on_tick.map(|on_tick| on_tick.call1((rows,))).transpose());
        ticked.inspect_err(|_| cursor.cancel())?;
    }
}

impl Rows {
    fn of(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self(Arc::new(Query::of_batches(schema, batches)))
    }

    fn all(&self, py: Python<'_>, on_tick: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<RecordBatch>> {
        read(py, &mut Cursor::new(&self.0, true), on_tick, |_| false)
    }
}

#[pymethods]
impl Rows {
    /// No columns and no rows.
    #[new]
    fn empty() -> Self {
        Self::of(Arc::new(driftline::arrow::datatypes::Schema::empty()), Vec::new())
    }

    fn names(&self) -> Vec<String> {
        self.0.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// `None` until they have all been read and kept.
    fn count(&self) -> Option<usize> {
        self.0.count()
    }

    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.0.late_warnings))
    }

    /// Reads about so many bytes, and keeps them.
    fn prefetch(&self, py: Python<'_>, mut bytes: usize, on_tick: &Bound<'_, PyAny>) -> PyResult<()> {
        let is_enough = |batch: &RecordBatch| {
            bytes = bytes.saturating_sub(bytes_in(batch));
            bytes == 0
        };
        read(py, &mut Cursor::new(&self.0, false), Some(on_tick), is_enough).map(drop)
    }

    /// All of them, in the types that suit `library`.
    fn gather(&self, py: Python<'_>, library: &str, on_tick: &Bound<'_, PyAny>) -> PyResult<Self> {
        let batches = self.all(py, Some(on_tick))?;
        if library == "pyarrow" {
            return Ok(Self::of(Arc::clone(&self.0.schema), batches));
        }
        let convert = || layout::for_frames(&self.0.schema, batches, library == "polars");
        let (schema, batches) = py.detach(convert).map_err(exception)?;
        Ok(Self::of(schema, batches))
    }

    fn batches(&self) -> Batches {
        Batches(Mutex::new(Cursor::new(&self.0, false)))
    }

    /// A list of values for each column.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyList>>> {
        let columns: Vec<_> = self.0.schema.fields().iter().map(|_| PyList::empty(py)).collect();
        for batch in self.all(py, None)? {
            for (list, array) in columns.iter().zip(batch.columns()) {
                values::of(py, array)?.into_iter().try_for_each(|value| list.append(value))?;
            }
        }
        Ok(columns)
    }

    /// The first rows as JSON, for showing.
    fn preview(&self, py: Python<'_>, rows: usize, width: usize) -> PyResult<String> {
        let mut wanted = rows;
        let mut first = Vec::new();
        let is_enough = |batch: &RecordBatch| {
            wanted -= first.push_mut(batch.slice(0, wanted.min(batch.num_rows()))).num_rows();
            wanted == 0
        };
        read(py, &mut Cursor::new(&self.0, false), None, is_enough)?;
        let preview = driftline_cli::preview(&concat_batches(&self.0.schema, &first).map_err(exception)?, width);
        serde_json::to_string(&preview.map_err(exception)?).map_err(|error| exception(Error::internal(error)))
    }

    fn schema_capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.0.schema).map_err(exception)?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    fn stream_capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let stream = Stream { cursor: Cursor::new(&self.0, false), asker: std::thread::current().id() };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(stream)), c"arrow_array_stream")
    }
}

#[pyclass(frozen, module = "driftline._native")]
pub(crate) struct Batches(Mutex<Cursor>);

#[pymethods]
impl Batches {
    /// The next batches, with at least so many rows between them unless they are the last. `None` at the end.
    fn take(&self, py: Python<'_>, mut rows: usize) -> PyResult<Option<Rows>> {
        let mut cursor = self.0.lock_py_attached(py).unwrap_or_else(std::sync::PoisonError::into_inner);
        let is_enough = |batch: &RecordBatch| {
            rows = rows.saturating_sub(batch.num_rows());
            rows == 0
        };
        let batches = read(py, &mut cursor, None, is_enough)?;
        Ok((!batches.is_empty()).then(|| Rows::of(Arc::clone(&cursor.query.schema), batches)))
    }
}

/// For another library, which may read it on any thread.
struct Stream {
    cursor: Cursor,
    /// Any other thread must not wait for the interpreter, which this one may hold while it waits in turn.
    asker: ThreadId,
}

impl Stream {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        // Most often a batch is ready.
        let mut wait = Duration::from_millis(1);
        loop {
            let deadline = Instant::now() + wait;
            let step = if wait < TICK || std::thread::current().id() != self.asker {
                self.cursor.step(deadline)
            } else {
                Python::attach(|py| {
                    self.heed_signals(py);
                    py.detach(|| self.cursor.step(deadline))
                })
            };
            match step? {
                Step::Batch(batch) => return Ok(Some(batch)),
                Step::End => return Ok(None),
                Step::Pending => wait = TICK,
            }
        }
    }

    /// No exception can pass through the other library. So the stream fails, and Ctrl-C is raised again after that.
    fn heed_signals(&mut self, py: Python<'_>) {
        let Err(raised) = py.check_signals() else { return };
        self.cursor.cancel();
        if raised.is_instance_of::<PyKeyboardInterrupt>(py) {
            let _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
        }
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The message becomes a C string.
        let message = |error: Error| error.spelled(SYNTAX).with_remedy().replace('\0', "\\0");
        self.next_batch().map_err(|error| ArrowError::ExternalError(message(error).into())).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.cursor.query.schema)
    }
}

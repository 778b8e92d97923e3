//! Another library's rows as a source.

use driftline::arrow::error::ArrowError;
use driftline::{Error, ErrorCode, FrameWriter};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::exception;
use crate::import::Stream;
use crate::meaning;

#[pyclass(frozen, module = "driftline._native")]
pub(crate) struct Frame(pub driftline::Frame);

#[pymethods]
impl Frame {
    /// Reads the stream on the calling thread, which may be the only one that can. The rows of one that `is_in_memory`
    /// are shared, and those of any other go to a temporary file.
    #[new]
    fn read(py: Python<'_>, name: &str, stream: &Bound<'_, PyCapsule>, is_in_memory: bool) -> PyResult<Self> {
        let failure = |code: ErrorCode, hint: &str, cause: ArrowError| {
            exception(Error::new(code, format!("its rows cannot be read: {cause}")).in_file(name).with_hint(hint))
        };
        let (schema, mut reader) = Stream::take(stream)?.into_batches().map_err(|cause| {
            failure(ErrorCode::InvalidOption, "give a table, in the types of Arrow's own format", cause)
        })?;
        let schema = meaning::schema_of(&schema);
        let mut writer = (!is_in_memory).then(|| FrameWriter::new(&schema)).transpose().map_err(exception)?;
        let mut batches = Vec::new();
        while let Some(batch) = py.detach(|| reader.next()) {
            py.check_signals()?;
            let batch = batch.map_err(|cause| failure(ErrorCode::QueryFailed, "mend what makes the rows", cause))?;
            let batch =
                py.detach(|| meaning::rows_of(&batch, &schema)).map_err(|error| exception(error.in_file(name)))?;
            match &mut writer {
                Some(writer) => py.detach(|| writer.write(&batch)).map_err(exception)?,
                None => batches.push(batch),
            }
        }
        let frame = writer.map_or_else(|| Ok(driftline::Frame::new(schema, batches)), FrameWriter::finish);
        frame.map(Self).map_err(exception)
    }
}

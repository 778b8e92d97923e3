//! The engine's errors as the package's exceptions.

use std::sync::{Mutex, MutexGuard, PoisonError};

use driftline::Error;
use pyo3::prelude::*;

use crate::syntax::SYNTAX;

pub(crate) fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into().spelled(SYNTAX);
    let place = (error.file(), error.line(), error.fields().clone());
    let facts = (error.kind().exit_code(), error.to_string(), error.code().to_string(), error.hint(), place);
    Python::attach(|py| {
        let made = py.import("driftline._errors").and_then(|errors| errors.call_method1("of_engine", facts));
        made.map_or_else(std::convert::identity, PyErr::from_value)
    })
}

pub(crate) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

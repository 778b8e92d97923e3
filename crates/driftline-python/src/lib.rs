//! `driftline._native`: runs the program's commands on threads of their own, and hands their rows to Python.
//!
//! The package around it is in `python/driftline`, and `_native.pyi` there has these classes' types.

mod call;
mod cursor;
mod definition;
mod error;
mod events;
mod feed;
mod frame;
#[cfg(target_os = "linux")]
mod huge_pages;
mod import;
mod layout;
mod meaning;
mod rows;
mod syntax;
mod values;
mod views;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Only this library's own memory comes from it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `driftline` program, and ends the process.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) {
    #[cfg(target_os = "linux")]
    huge_pages::allow(false);
    py.detach(|| std::process::exit(driftline_cli::main(arguments).into()))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[cfg(target_os = "linux")]
    huge_pages::allow(true);
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(definition::commands, module)?)?;
    module.add_class::<call::Call>()?;
    module.add_class::<frame::Frame>()?;
    module.add_class::<rows::Rows>()?;
    module.add_class::<rows::Batches>()
}

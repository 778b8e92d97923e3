//! Driftline's commands: their arguments and their rendering. The work is done by the `driftline` crate.
//!
//! [`main`] runs one as the `driftline` program, and a [`Call`] for the Python package. This crate is internal.

mod call;
mod caller;
mod commands;
mod console;
mod flags;
mod logging;
mod output;
mod program;
mod progress;
#[cfg(test)]
mod reference;
mod render;
mod review;
mod shell;
mod signals;
mod syntax;
mod threads;
mod words;
mod wrong_call;

pub use self::call::{Call, definition, leaves};
pub use self::caller::{Again, Caller, Output};
pub use self::flags::{Shape, shape, value_name};
pub use self::program::main;
pub use self::render::{Preview, preview};
pub use self::signals::cancel_until_stuck;
pub use self::threads::{command_thread, keep_panics_quiet, panic_as_error, shut_down, workers};

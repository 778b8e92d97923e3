//! A program that runs a command in its own process, and takes what a terminal would be shown.

use std::fmt;

use driftline::{Error, Result, Rows, Syntax};
use futures::future::BoxFuture;

pub trait Caller: fmt::Debug + Sync {
    /// How its messages name options and commands.
    fn syntax(&self) -> Syntax;

    fn take(&self, output: Output);

    /// The rows of the command's last query. They need the command's workers until they end.
    fn take_rows(&self, rows: Rows, again: Again);
}

/// Runs a query anew.
pub type Again = Box<dyn Fn() -> BoxFuture<'static, Result<Rows>> + Send + Sync>;

#[derive(Debug)]
pub enum Output {
    /// What `--json` prints, and what is printed without it.
    Result {
        json: String,
        text: String,
    },
    /// The result as a piece of HTML.
    Picture(String),
    /// Text that an option has asked to be printed.
    Printed(String),
    Note(String),
    Warning {
        message: String,
        code: Option<String>,
    },
    /// One that the command goes on after.
    Error(Error),
}

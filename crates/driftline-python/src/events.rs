//! What a command has to say. It is queued for the thread that called, so that no worker ever waits for the interpreter.

use std::fmt;
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::mpsc::Sender;

use driftline::{Rows, Syntax};
use driftline_cli::{Again, Caller, Output};
use tracing::{Dispatch, Level, Metadata};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use crate::error::locked;
use crate::syntax::SYNTAX;

/// Its kind, its text, and a second text that some kinds have.
pub(crate) type Event = (&'static str, String, Option<String>);

pub(crate) struct Listener {
    events: Sender<Event>,
    rows: Mutex<Option<(Rows, Again)>>,
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").finish_non_exhaustive()
    }
}

impl Listener {
    pub(crate) fn new(events: Sender<Event>) -> Self {
        Self { events, rows: Mutex::default() }
    }

    pub(crate) fn rows(&self) -> Option<(Rows, Again)> {
        locked(&self.rows).take()
    }

    /// Other libraries may log secrets, so only Driftline's own crates are heard.
    pub(crate) fn log(&self, level: Level) -> Dispatch {
        let lines =
            tracing_subscriber::fmt::layer().with_ansi(false).without_time().with_level(false).with_target(false);
        let lines = lines.with_writer(Log(self.events.clone(), Level::INFO));
        tracing_subscriber::registry().with(Targets::new().with_target("driftline", level)).with(lines).into()
    }
}

impl Caller for Listener {
    fn syntax(&self) -> Syntax {
        SYNTAX
    }

    fn take(&self, output: Output) {
        let _ = self.events.send(match output {
            Output::Result { json, text } => ("result", json, Some(text)),
            Output::Picture(html) => ("picture", html, None),
            Output::Printed(text) => ("printed", text, None),
            Output::Warning { message, code } => ("warning", message, code),
            Output::Note(text) => ("log", text, Some(Level::INFO.to_string())),
            Output::Error(error) => ("log", error.with_remedy(), Some(Level::ERROR.to_string())),
        });
    }

    fn take_rows(&self, rows: Rows, again: Again) {
        *locked(&self.rows) = Some((rows, again));
    }
}

/// It is given each line of the log in one piece.
#[derive(Clone)]
struct Log(Sender<Event>, Level);

impl MakeWriter<'_> for Log {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        self.clone()
    }

    fn make_writer_for(&self, about: &Metadata<'_>) -> Self {
        Self(self.0.clone(), *about.level())
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.send(("log", String::from_utf8_lossy(line).trim().into(), Some(self.1.to_string())));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

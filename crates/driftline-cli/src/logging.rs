//! The log, and the one way to standard error.

use std::io::{self, Write};

use clap::ValueEnum;
use driftline::{Error, ErrorCode, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::progress;
use crate::render::{is_control, printable};

const FILTER_VARIABLE: &str = "DRIFTLINE_LOG";
/// What the names of all our crates begin with. Other libraries may log secrets, so they log only when named.
const OWN_CRATES: &str = "driftline";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// A cluster's server has nothing else to say what goes wrong in it, so it logs the warnings of every library.
pub(crate) fn start(verbosity: u8, format: LogFormat, is_server: bool) -> Result<()> {
    let mut filter = match std::env::var(FILTER_VARIABLE).unwrap_or_default().trim() {
        "" if is_server => Targets::new().with_default(Level::WARN),
        "" if verbosity == 0 => return Ok(()),
        "" => Targets::new(),
        given => given.parse().map_err(|error| {
            Error::new(ErrorCode::InvalidOption, format!("{FILTER_VARIABLE} is not a filter: {error}"))
                .with_hint("write a level or NAME=LEVEL, as in warn,driftline=debug")
        })?,
    };
    if verbosity > 0 {
        filter = filter.with_target(OWN_CRATES, if verbosity == 1 { Level::INFO } else { Level::DEBUG });
    }
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(move || Stderr(format));
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_current_span(false).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).try_init().map_err(Error::internal)
}

/// Writes whole lines above the progress bar, with no character that could drive a terminal.
pub(crate) fn write_lines(text: &str, format: LogFormat) {
    let mut safe = String::new();
    for line in text.lines() {
        match format {
            LogFormat::Text => safe += &printable(line),
            LogFormat::Json => safe.extend(line.chars().map(escape_in_json)),
        }
        safe.push('\n');
    }
    // If even standard error cannot be written, there is nobody left to tell.
    progress::above(|| drop(io::stderr().write_all(safe.as_bytes())));
}

fn escape_in_json(c: char) -> String {
    if is_control(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }
}

/// It is given each event in one piece.
struct Stderr(LogFormat);

impl Write for Stderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        write_lines(&String::from_utf8_lossy(event), self.0);
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

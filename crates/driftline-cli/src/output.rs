//! Prints rows as they come.

use std::io::{self, IsTerminal};

use clap::ValueEnum;
use driftline::{Error, ErrorCode, LateWarnings, Result, Rows, SqlSession, TextFormat, WarningCode};
use futures::TryStreamExt;

use crate::console::{Console, Flow};
use crate::render::{Excerpt, Style, TableStream};

const ROWS_ON_A_TERMINAL: usize = 40;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Json,
    Jsonl,
    Markdown,
    Arrow,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Printer {
    pub format: Format,
    pub max_rows: Option<usize>,
}

impl Printer {
    pub(crate) fn new(format: Option<Format>, max_rows: Option<usize>, console: Console<'_>) -> Self {
        let usual = if console.wants_json { Format::Json } else { Format::Table };
        Self { format: format.unwrap_or(usual), max_rows }
    }

    pub(crate) async fn print(self, rows: Rows, console: Console<'_>) -> Result<()> {
        let mut text = match self.format {
            Format::Table => match self.max_rows.or_else(|| io::stdout().is_terminal().then_some(ROWS_ON_A_TERMINAL)) {
                Some(most) => return print_excerpt(rows, most, console).await,
                None => return print_all(rows, Style::Table, console).await,
            },
            Format::Arrow => return print_arrow(rows, console).await,
            Format::Markdown => return print_all(rows, Style::Markdown, console).await,
            Format::Csv => rows.into_text(TextFormat::Csv),
            Format::Json => rows.into_text(TextFormat::Json),
            Format::Jsonl => rows.into_text(TextFormat::Jsonl),
        };
        while let Some(piece) = text.try_next().await? {
            if console.print(&piece)? == Flow::Closed {
                break;
            }
        }
        Ok(())
    }
}

/// Prints the warnings of the sources that a statement read, and gives the reason why any files were passed over.
pub(crate) fn warn_of_sources(session: &mut SqlSession, rows: Option<&Rows>, console: Console<'_>) -> Option<Error> {
    if let Some(rows) = rows {
        console.warn(rows.warnings(), &rows.warning_codes());
    }
    let notes = session.take_notes();
    console.warn(&notes.warnings(), &notes.warning_codes());
    rows.and_then(Rows::refusal).cloned().or(notes.refusal)
}

pub(crate) fn warn_late(warnings: &LateWarnings, console: Console<'_>) {
    for warning in warnings.take() {
        console.warn(&[warning], &[WarningCode::ValuesReplaced]);
    }
}

async fn print_arrow(rows: Rows, console: Console<'_>) -> Result<()> {
    if io::stdout().is_terminal() {
        return Err(Error::new(ErrorCode::ConflictingOptions, "an Arrow stream is not for a terminal")
            .with_hint("pipe it to a program or a file"));
    }
    let mut pieces = rows.into_arrow_stream()?;
    while let Some(piece) = pieces.try_next().await? {
        if console.print_raw(&piece)? == Flow::Closed {
            break;
        }
    }
    Ok(())
}

async fn print_all(rows: Rows, style: Style, console: Console<'_>) -> Result<()> {
    let mut rows = rows.printable();
    let mut table = TableStream::new(&rows.schema(), style);
    while let Some(batch) = rows.try_next().await? {
        if console.print(table.push(&batch)?)? == Flow::Closed {
            return Ok(());
        }
    }
    console.print(table.finish()).map(drop)
}

async fn print_excerpt(rows: Rows, most: usize, console: Console<'_>) -> Result<()> {
    let mut rows = rows.printable();
    let mut excerpt = Excerpt::new(rows.schema(), most);
    while let Some(batch) = rows.try_next().await? {
        excerpt.push(&batch);
    }
    let width = terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into());
    let is_plain = !io::stdout().is_terminal()
        || std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
        || std::env::var("TERM").is_ok_and(|it| it == "dumb");
    console.print_raw(excerpt.text(width, !is_plain)?.as_bytes()).map(drop)
}

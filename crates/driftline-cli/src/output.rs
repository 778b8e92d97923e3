//! Prints rows as they come.

use std::io::{self, IsTerminal};

use driftline::{Error, Result, Rows, TextFormat};
use futures::TryStreamExt;

use crate::args::Format;
use crate::console::{Console, Flow};
use crate::render::{Excerpt, Grid, Style};

const ROWS_ON_A_TERMINAL: usize = 40;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Printer {
    pub format: Format,
    pub max_rows: Option<usize>,
}

impl Printer {
    pub(crate) async fn print(self, rows: Rows, console: &Console) -> Result<()> {
        let mut text = match self.format {
            Format::Table => match self.max_rows.or_else(|| io::stdout().is_terminal().then_some(ROWS_ON_A_TERMINAL)) {
                Some(most) => return print_excerpt(rows, most, console).await,
                None => return print_grid(rows, Style::Table, console).await,
            },
            Format::Arrow => return print_arrow(rows, console).await,
            Format::Markdown => return print_grid(rows, Style::Markdown, console).await,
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

async fn print_arrow(rows: Rows, console: &Console) -> Result<()> {
    if io::stdout().is_terminal() {
        return Err(
            Error::wrong_call("an Arrow stream is not for a terminal").with_hint("pipe it to a program or a file")
        );
    }
    let mut pieces = rows.into_arrow_stream()?;
    while let Some(piece) = pieces.try_next().await? {
        if console.print_raw(&piece)? == Flow::Closed {
            break;
        }
    }
    Ok(())
}

async fn print_grid(rows: Rows, style: Style, console: &Console) -> Result<()> {
    let mut rows = rows.printable();
    let mut grid = Grid::of_schema(&rows.schema(), style);
    while let Some(batch) = rows.try_next().await? {
        if console.print(grid.push_batch(&batch)?.as_bytes())? == Flow::Closed {
            return Ok(());
        }
    }
    console.print(grid.finish().as_bytes()).map(drop)
}

async fn print_excerpt(rows: Rows, most: usize, console: &Console) -> Result<()> {
    let mut rows = rows.printable();
    let mut excerpt = Excerpt::new(rows.schema(), most);
    while let Some(batch) = rows.try_next().await? {
        excerpt.push(&batch);
    }
    let width = terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into());
    let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
        || std::env::var("TERM").is_ok_and(|it| it == "dumb");
    console.print_raw(excerpt.text(width, io::stdout().is_terminal() && !is_unwanted)?.as_bytes()).map(drop)
}

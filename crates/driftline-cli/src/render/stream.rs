//! A result of any length in aligned columns, for a pipe or for Markdown.
//!
//! `Table` will not do here: it needs all rows at once, and breaks a very long value over several lines.

use driftline::Result;
use driftline::arrow::array::RecordBatch;
use driftline::arrow::datatypes::SchemaRef;
use unicode_width::UnicodeWidthStr;

use super::table::{Align, GAP, alignment, cells, type_name};
use super::{counted, escape_markdown, printable};

/// Widths are taken from this many lines. A wider value in a later one pushes its neighbours along.
const MEASURED_LINES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Table,
    Markdown,
}

#[derive(Debug)]
pub(crate) struct TableStream {
    style: Style,
    alignments: Vec<Align>,
    /// The headings, and then rows, until the widths are known.
    held: Vec<Vec<String>>,
    widths: Vec<usize>,
    rows: usize,
}

impl TableStream {
    pub(crate) fn new(schema: &SchemaRef, style: Style) -> Self {
        let fields = schema.fields();
        let alignments = fields.iter().map(|field| alignment(field)).collect();
        let mut table = Self { style, alignments, held: Vec::new(), widths: Vec::new(), rows: 0 };
        table.hold(fields.iter().map(|field| field.name().clone()));
        if style == Style::Table {
            table.hold(fields.iter().map(|field| type_name(field)));
        }
        table
    }

    fn hold(&mut self, cells: impl IntoIterator<Item = String>) {
        let escape = |cell: String| match self.style {
            Style::Table => printable(&cell).into_owned(),
            Style::Markdown => escape_markdown(&cell),
        };
        self.held.push(cells.into_iter().map(escape).collect());
    }

    /// Gives the text that is ready to print.
    pub(crate) fn push(&mut self, batch: &RecordBatch) -> Result<String> {
        cells(batch)?.into_iter().for_each(|row| self.hold(row));
        self.rows += batch.num_rows();
        Ok(if self.rows >= MEASURED_LINES { self.take_text() } else { String::new() })
    }

    pub(crate) fn finish(mut self) -> String {
        let text = self.take_text();
        if self.style == Style::Table { format!("{text}({})\n", counted(self.rows as u64, "row")) } else { text }
    }

    fn take_text(&mut self) -> String {
        let mut held = std::mem::take(&mut self.held);
        if self.alignments.is_empty() {
            return String::new();
        }
        if self.widths.is_empty() {
            let least = if self.style == Style::Markdown { 3 } else { 1 };
            let measured = &held[..held.len().min(MEASURED_LINES)];
            let widest = |column: usize| measured.iter().map(|row| row[column].width()).fold(least, usize::max);
            self.widths = (0..self.alignments.len()).map(widest).collect();
            held.insert(held.len() - self.rows, self.rules());
        }
        held.iter().map(|row| self.line(row)).collect()
    }

    fn rules(&self) -> Vec<String> {
        let rule = |(width, alignment): (&usize, &Align)| match (self.style, alignment) {
            (Style::Table, _) => "─".repeat(*width),
            (Style::Markdown, Align::Right) => "-".repeat(width - 1) + ":",
            (Style::Markdown, _) => "-".repeat(*width),
        };
        self.widths.iter().zip(&self.alignments).map(rule).collect()
    }

    fn line(&self, cells: &[String]) -> String {
        let padded = cells.iter().zip(&self.widths).zip(&self.alignments).map(|((cell, width), alignment)| {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if *alignment == Align::Right { padding + cell } else { cell.clone() + &padding }
        });
        let padded: Vec<String> = padded.collect();
        match self.style {
            Style::Table => padded.join(GAP).trim_end().to_owned() + "\n",
            Style::Markdown => format!("| {} |\n", padded.join(" | ")),
        }
    }
}

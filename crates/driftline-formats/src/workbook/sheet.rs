//! Turns one sheet into text.

use std::ops::ControlFlow;
use std::sync::Arc;

use driftline_core::source::Setting;
use driftline_core::{ReadOptions, Result, Warning};
use tokio::runtime::Handle;

use super::Sheet;
use super::area::Area;
use super::book::{Book, DefinedTable};
use super::extent::{Extent, Walk};
use super::findings::Findings;
use super::lines::{LineWriter, Spelling};
use super::merged::{Filler, Tiers};
use super::row::Row;
use super::sample::{Expected, Sample};
use crate::Context;
use crate::annotated::Notes;
use crate::delimited::DelimitedSource;
use crate::text::{Content, Origin, Text};

/// What all the sheets of one workbook are read with.
pub(super) struct Job {
    pub options: ReadOptions,
    pub expected: Expected,
    pub context: Context,
    /// Sections will say where its tables are, so neither a header nor a defined table is looked for.
    pub has_sections: bool,
}

impl Job {
    pub(super) fn new(options: &ReadOptions, context: &Context) -> Self {
        let expected = Expected::new(&context.expected_names);
        Self { options: options.clone(), expected, context: context.clone(), has_sections: false }
    }
}

struct Plan<'a> {
    job: &'a Job,
    sheet: usize,
    options: ReadOptions,
    tables: Vec<DefinedTable>,
    extent: Extent,
    merged: Vec<Area>,
    /// The first row beneath the header.
    body: u32,
    /// Takes the place of its own row and of the next.
    header: Option<Row>,
}

struct Written {
    text: Text,
    findings: Findings,
    warning: Option<Warning>,
}

/// It blocks, so it must run off the runtime's threads.
pub(super) fn read(book: &mut dyn Book, sheet: usize, job: &Job) -> Result<Sheet> {
    let mut plan = Plan::new(book, sheet, job)?;
    let mut settings = vec![Setting::new("sheet", &book.tabs()[sheet].name, job.options.sheet.is_some())];
    settings.extend(plan.settle());
    if !job.has_sections {
        plan.find_body(book)?;
    }
    let mut written = plan.write(book, &[])?;
    if plan.options.formulas.is_none() {
        written.findings.check_formulas(book.awaits_calculation(sheet))?;
    }
    let spellings = written.findings.spellings(&plan.options);
    if spellings.iter().any(|spelling| *spelling != Spelling::default()) {
        written = plan.write(book, &spellings)?;
    }
    let warnings = written.warning.into_iter().collect();
    let notes = Notes { settings, warnings, columns: written.findings.into_notes(), is_derived: true };
    Ok(Sheet { path: String::new(), text: written.text, options: plan.options, notes })
}

impl<'a> Plan<'a> {
    fn new(book: &mut dyn Book, sheet: usize, job: &'a Job) -> Result<Self> {
        let options = job.options.clone();
        let tables = if job.has_sections && options.range.is_none() { Vec::new() } else { book.tables(sheet)? };
        let extent = Extent::choose(&tables, &options, &job.expected)?;
        let mut merged = book.merged_areas(sheet)?;
        merged.retain(|area| extent.area.has_column(area.first.1));
        Ok(Self { job, sheet, options, tables, extent, merged, body: 0, header: None })
    }

    /// Fills in the options that a defined table settles, and gives the settings to show.
    fn settle(&mut self) -> Vec<Setting> {
        let options = &mut self.options;
        let table = self.extent.table.as_ref();
        let range = table.map(|table| &table.name).or(options.range.as_ref());
        let mut settings = Vec::from_iter(range.map(|range| Setting::new("range", range, options.range.is_some())));
        if let Some(table) = table {
            if options.header.is_none() {
                settings.push(Setting::new("header", options.header.insert(table.has_header), false));
            }
            if options.skip.is_none() {
                settings.push(Setting::new("skip", options.skip.insert(table.area.first.0.into()), false));
            }
        }
        settings
    }

    /// Has the reader of text find the header among the first rows. Only the cells beneath it are values.
    fn find_body(&mut self, book: &mut dyn Book) -> Result<()> {
        let area = self.extent.area;
        let skipped = self.options.skip.map_or(0, |skip| u32::try_from(skip).unwrap_or(u32::MAX));
        let sample = Sample::of(book, self.sheet, area.first.0.max(skipped))?;
        let rows = sample.rows.iter().filter(|row| row.index <= area.last.0);
        let rows: Vec<Row> = rows.map(|row| row.only(|cell| area.has_column(cell.column))).collect();
        let mut lines = LineWriter::new(area.first.1, &[], &self.job.context);
        rows.iter().try_for_each(|row| lines.push(row, &row.cells))?;
        let opening = DelimitedSource::open("", as_text(lines)?, &self.options, &self.job.context);
        // Whatever is wrong with these rows is found again in the whole sheet.
        let Ok(source) = Handle::current().block_on(opening) else { return Ok(()) };
        self.body = u32::try_from(source.first_line().saturating_sub(1)).unwrap_or(u32::MAX);

        if self.options.header.is_none()
            && let Some([upper, lower]) = rows.windows(2).find(|pair| pair[1].index == self.body)
        {
            let tiers = Tiers::new(upper, lower, &self.merged);
            if tiers.are_one_header(rows.iter().find(|row| row.index > lower.index)) {
                self.header = Some(tiers.joined()?);
                self.body += 1;
            }
        }
        Ok(())
    }

    fn write(&self, book: &mut dyn Book, spellings: &[Spelling]) -> Result<Written> {
        let extent = &self.extent;
        let (first_row, first_column) = extent.area.first;
        let beneath_header = self.merged.iter().copied().filter(|area| !(first_row..self.body).contains(&area.first.0));
        let mut filler = Filler::new(beneath_header, self.options.merged);
        let mut walk = Walk::new(extent, &self.tables);
        let mut lines = LineWriter::new(first_column, spellings, &self.job.context);
        let mut findings = Findings::default();
        book.visit(self.sheet, &mut |row| {
            if row.index > extent.last_row() {
                return Ok(ControlFlow::Break(()));
            }
            let row = match &self.header {
                Some(header) if row.index == header.index => header,
                Some(header) if row.index == header.index + 1 => return Ok(ControlFlow::Continue(())),
                _ => row,
            };
            let (row, refusal) = filler.fill(row, !extent.cells(row).is_empty())?;
            let cells = if walk.takes(row) { extent.cells(row) } else { &[] };
            findings.add_formulas(row, cells);
            if row.index >= self.body && !cells.is_empty() {
                refusal.map_or(Ok(()), Err)?;
                findings.add_values(row, cells, first_column, &self.options);
            }
            lines.push(row, cells).map(ControlFlow::Continue)
        })?;
        Ok(Written { warning: walk.finish(&self.job.expected)?, text: as_text(lines)?, findings })
    }
}

fn as_text(lines: LineWriter) -> Result<Text> {
    let (blob, grid) = lines.finish()?;
    Ok(Text { content: Handle::current().block_on(Content::new(blob))?, origin: Origin::Sheet(Arc::new(grid)) })
}

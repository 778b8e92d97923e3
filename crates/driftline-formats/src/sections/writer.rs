//! Cuts one section's records into values, and spools them as [`Routed`] rows.

use std::borrow::Cow;
use std::sync::Arc;

use driftline_core::sections::{Fields, FixedColumn, PARENT_ROW, SectionRule};
use driftline_core::source::{MAX_COLUMNS, Naming, Setting};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Reject, RejectCode, Result, ShortRows, Warning, WarningCode};

use super::fixed_width::FixedLine;
use crate::annotated::Notes;
use crate::delimited::Lines;
use crate::fault::{BROKEN_QUOTE, Fault};
use crate::spool::{Spool, SpoolWriter};
use crate::text::{CELL_END, Grid, Origin, ROW_END, Routed, SectionShape, row_as_json};

pub(super) struct Written {
    pub routed: Routed,
    pub notes: Notes,
}

pub(super) struct SectionWriter {
    pub rule: SectionRule,
    /// It has a header or a row.
    pub has_begun: bool,
    /// Its own rows, rejects included.
    pub rows: u64,
    /// The line of the last of them.
    pub last_row: Option<u64>,
    /// One for each field. There are none until the header has been read.
    headers: Vec<String>,
    null_values: Vec<String>,
    pads_short_rows: bool,
    counts: FieldCounts,
    output: Output,
}

/// What a delimited section's counts of fields have shown.
#[derive(Default)]
struct FieldCounts {
    /// The most in a sound line, with the empty ones that a spreadsheet adds.
    widest: usize,
    /// That of the first row that did not fit.
    first_wrong: Option<usize>,
    padded_rows: u64,
}

struct Output {
    spool: SpoolWriter,
    /// The cells of the row that is being built.
    row: Vec<u8>,
    first_line: Option<u64>,
    next_line: u64,
}

/// The current record as a reject keeps it.
pub(super) fn raw_line<'a>(lines: &'a Lines, headers: &[String]) -> Cow<'a, [u8]> {
    match lines.is_sheet() {
        true => row_as_json(headers, lines.raw()).into_bytes().into(),
        false => lines.raw().into(),
    }
}

impl SectionWriter {
    pub(super) fn new(rule: SectionRule, options: &ReadOptions, spool: &Arc<Spool>) -> Self {
        let awaits_header = rule.header && matches!(rule.fields, Fields::Delimited(_));
        Self {
            has_begun: false,
            rows: 0,
            last_row: None,
            headers: vec![String::new(); if awaits_header { 0 } else { rule.fields.count() }],
            null_values: options.null_values.clone().unwrap_or_default(),
            pads_short_rows: options.short_rows == Some(ShortRows::Pad),
            counts: FieldCounts::default(),
            output: Output { spool: SpoolWriter::new(spool), row: Vec::new(), first_line: None, next_line: 0 },
            rule,
        }
    }

    pub(super) fn knows_width(&self) -> bool {
        !self.headers.is_empty()
    }

    /// A section that is missing has the contract's columns, by position.
    pub(super) fn give_up_on_header(&mut self) {
        if !self.knows_width() {
            self.headers = vec![String::new(); self.rule.fields.count()];
        }
    }

    /// Takes the record that starts on the current line.
    pub(super) fn take(&mut self, lines: &mut Lines, parent_row: Option<u64>) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) && self.rule.header {
            return if self.knows_width() { Ok(()) } else { self.read_header(lines) };
        }
        self.rows += 1;
        self.last_row = Some(lines.number());
        let outcome = match &self.rule.fields {
            Fields::Fixed(columns) => self.output.push_fixed(lines.text(), columns, &self.null_values),
            Fields::Delimited(_) => {
                lines.cut(self.headers.len()..=self.headers.len().max(self.counts.widest))?;
                self.push_delimited(lines)
            }
        };
        match outcome {
            Ok(()) if self.rule.parent.is_some() => {
                self.output.push(parent_row.map(|line| line.to_string()).unwrap_or_default().as_bytes());
            }
            Ok(()) => {}
            Err(fault) => self.push_fault(fault.code, fault.column.as_deref(), &fault.reason),
        }
        self.output.end_row(lines.number(), &raw_line(lines, &self.headers))
    }

    /// Keeps a line that belongs to no section.
    pub(super) fn reject_stray(&mut self, stray: &Reject) -> Result<()> {
        self.push_fault(stray.code, None, &stray.reason);
        self.output.end_row(stray.row_number, stray.raw_line.as_bytes())
    }

    fn push_fault(&mut self, code: RejectCode, column: Option<&str>, reason: &str) {
        self.output.row.clear();
        self.output.row.resize(self.headers.len() + usize::from(self.rule.parent.is_some()), CELL_END);
        self.output.push(code.as_str().as_bytes());
        self.output.push(column.unwrap_or_default().as_bytes());
        self.output.push(reason.as_bytes());
    }

    fn read_header(&mut self, lines: &mut Lines) -> Result<()> {
        lines.cut(1..=usize::MAX)?;
        self.headers = lines.values().map(|name| String::from_utf8_lossy(&name).into_owned()).collect();
        self.counts.widest = self.headers.len();
        self.headers.truncate(self.headers.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        let code = if self.headers.is_empty() { ErrorCode::AmbiguousLayout } else { ErrorCode::LimitExceeded };
        let fault = match self.headers.len() {
            0 if self.counts.widest == 0 => BROKEN_QUOTE.into(),
            0 => "there is no name".into(),
            1..=MAX_COLUMNS => return Ok(()),
            columns => format!("there are {columns} columns, and the limit is {MAX_COLUMNS}"),
        };
        Err(Error::new(code, format!("in the header of the section `{}`, {fault}", self.rule.name))
            .with_field("section", &self.rule.name)
            .at_line(lines.number())
            .with_hint(format!("mend the header, or check {} and {}", Opt::Delimiter, Opt::Quote)))
    }

    fn push_delimited(&mut self, lines: &Lines) -> Result<(), Fault> {
        let width = self.headers.len();
        let mut fields = 0;
        let mut filled = 0;
        let mut names = 0;
        for value in lines.values() {
            if let Some(header) = self.headers.get(fields) {
                names += usize::from(header.as_bytes() == &*value);
                self.output.push(if is_null(&self.null_values, &value) { &[] } else { &value });
            }
            fields += 1;
            filled = if value.trim_ascii().is_empty() { filled } else { fields };
        }
        let is_short = fields < width && !lines.is_sheet();
        if fields == 0 {
            return Err(Fault::broken_quote());
        } else if is_short && lines.lacks_line_end() {
            return Err(Fault::cut_off_row(fields, width));
        } else if filled > width || (is_short && !self.pads_short_rows) {
            let count = if is_short { fields } else { filled };
            self.counts.first_wrong.get_or_insert(count);
            return Err(Fault::wrong_count(count, width));
        } else if self.rule.header && names == width && width > 1 {
            return Err(Fault::new(RejectCode::InvalidRecord, "the row repeats the section's header"));
        }
        (fields..width).for_each(|_| self.output.push(&[]));
        self.counts.widest = self.counts.widest.max(fields);
        self.counts.padded_rows += u64::from(is_short);
        Ok(())
    }

    /// `source` is what the section was read from, unless its sheet is missing.
    pub(super) fn finish(mut self, source: Option<(&Lines, &Origin)>) -> Result<Written> {
        self.give_up_on_header();
        let Self { rule, mut headers, counts, output, .. } = self;
        let (lines, origin) = source.unzip();
        let mut fractions = match origin {
            Some(Origin::Sheet(grid)) => grid.fractions.clone(),
            _ => Vec::new(),
        };
        if let Fields::Fixed(columns) = &rule.fields {
            fractions = columns.iter().map(|column| column.implied_scale.is_some()).collect();
        }
        let naming = if headers.iter().all(String::is_empty) { Naming::Position } else { Naming::Header };
        // With no header, a count of fields that no row has is drift, not a run of bad rows.
        let found = counts.first_wrong.filter(|_| counts.widest == 0).unwrap_or(headers.len()).min(MAX_COLUMNS);
        let has_parent = rule.parent.is_some();
        if has_parent {
            headers.push(if naming == Naming::Header { PARENT_ROW.into() } else { String::new() });
        }
        let shape = SectionShape {
            columns: found + usize::from(has_parent),
            allows_decimal_commas: lines.is_some_and(Lines::allows_decimal_commas)
                && matches!(rule.fields, Fields::Delimited(_)),
            is_from_sheet: lines.is_some_and(Lines::is_sheet),
        };

        let mut notes = Notes { is_derived: true, ..Notes::default() };
        notes.settings.extend(lines.iter().flat_map(|lines| lines.settings()).cloned());
        notes.settings.push(Setting::new("header", rule.header, true));
        if counts.padded_rows > 0 {
            let text = format!("padded {} short row(s) of `{}` with nulls", counts.padded_rows, rule.name);
            notes.warnings.push(Warning::new(WarningCode::RowsPadded, text));
        }
        let blob = output.spool.finish()?.blob;
        let first_line = output.first_line.unwrap_or(1);
        Ok(Written { routed: Routed { blob, first_line, headers, naming, grid: Grid { fractions }, shape }, notes })
    }
}

fn is_null(null_values: &[String], value: &[u8]) -> bool {
    null_values.iter().any(|null| null.as_bytes() == value)
}

impl Output {
    fn push(&mut self, value: &[u8]) {
        self.row.extend_from_slice(value);
        self.row.push(CELL_END);
    }

    fn push_fixed(&mut self, text: &[u8], columns: &[FixedColumn], null_values: &[String]) -> Result<(), Fault> {
        let line = FixedLine::new(text);
        for column in columns {
            let value = line.value(column, |value| is_null(null_values, value));
            let fault = |reason| Fault { code: RejectCode::InvalidValue, column: Some(column.name.clone()), reason };
            self.push(&value.map_err(fault)?);
        }
        Ok(())
    }

    fn end_row(&mut self, line: u64, raw: &[u8]) -> Result<()> {
        if *self.first_line.get_or_insert(line) < line {
            (self.next_line..line).try_for_each(|_| self.spool.write(&[ROW_END]))?;
        }
        self.next_line = line + 1;
        self.row.extend_from_slice(raw);
        self.row.push(ROW_END);
        self.spool.write(&self.row)?;
        self.row.clear();
        Ok(())
    }
}

//! Gives each record of a text to its section.

use driftline_core::sections::{Extent, Fields, SectionRule};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Reject, RejectCode, Result};
use regex::bytes::Regex;

use super::fixed_width;
use super::writer::{SectionWriter, Written, raw_line};
use crate::blocking::BlobReader;
use crate::delimited::Lines;
use crate::fault::Fault;
use crate::text::Origin;

/// Lines of no section wait in memory until some section's width is known, up to this many bytes.
const MAX_WAITING_BYTES: usize = 4 << 20;

struct State {
    writer: SectionWriter,
    pattern: Option<Regex>,
    parent: Option<usize>,
}

struct Router {
    states: Vec<State>,
    by_record_type: bool,
    /// Where sections follow one another, the one that the next line is for.
    current: usize,
    strays: Vec<Reject>,
    waiting_bytes: usize,
}

/// Fills each of `writers`, which are all the sections of this text.
pub(super) fn route(
    reader: BlobReader,
    origin: &Origin,
    options: &ReadOptions,
    writers: Vec<SectionWriter>,
) -> Result<Vec<Written>> {
    let delimited = writers.iter().map(|writer| &writer.rule.fields).filter(|it| matches!(it, Fields::Delimited(_)));
    let widths: Vec<usize> = delimited.map(Fields::count).collect();
    let mut lines = Lines::open(reader, origin, options, &widths)?;
    let mut router = Router::new(writers)?;
    let mut records = 0_u64;
    let mut run_together = None;
    while lines.advance()? {
        if lines.is_blank() {
            router.pass_blank_row();
            continue;
        }
        records += 1;
        if records == 1 && widths.is_empty() {
            run_together = fixed_width::run_together(lines.text(), router.states.iter().map(|it| &it.writer.rule));
        }
        match router.section_of(&lines) {
            Some(section) => router.take(section, &mut lines)?,
            None => router.set_aside(&lines),
        }
        router.reject_strays()?;
    }
    if let Some(error) = run_together.filter(|_| records == 1) {
        return Err(error);
    }
    router.states.iter().try_for_each(|state| check_complete(&state.writer))?;
    router.states.iter_mut().for_each(|state| state.writer.give_up_on_header());
    router.reject_strays()?;
    router.states.into_iter().map(|state| state.writer.finish(Some((&lines, origin)))).collect()
}

pub(super) fn missing(rule: &SectionRule, why: &str) -> Error {
    Error::new(ErrorCode::MissingPart, format!("the section `{}` is missing: {why}", rule.name))
        .with_field("section", &rule.name)
        .with_hint("if the file is cut off, ask for it again; if the section may be left out, give it `optional: true`")
}

fn check_complete(writer: &SectionWriter) -> Result<()> {
    let rule = &writer.rule;
    match (&rule.extent, writer.has_begun) {
        (_, false) if rule.optional => Ok(()),
        (Extent::Matching(pattern), false) => Err(missing(rule, &format!("its `match`, `{pattern}`, takes no line"))),
        (_, false) => Err(missing(rule, "no line is left for it")),
        (Extent::Rows(rows), true) if writer.rows < *rows => Err(Error::new(
            ErrorCode::MissingPart,
            format!("the file ends after {} of the {rows} rows of `{}`", writer.rows, rule.name),
        )
        .with_field("section", &rule.name)
        .with_field("expected", rows)
        .with_field("found", writer.rows)
        .with_hint("if the file is cut off, ask for it again; if not, change the section's `until`")),
        _ => Ok(()),
    }
}

impl State {
    fn finds(&self, lines: &Lines) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| {
            pattern.is_match(lines.text()) || lines.unpadded().is_some_and(|line| pattern.is_match(line))
        })
    }
}

impl Router {
    fn new(writers: Vec<SectionWriter>) -> Result<Self> {
        let mut states: Vec<State> = Vec::new();
        for writer in writers {
            let pattern = match &writer.rule.extent {
                Extent::Matching(pattern) | Extent::UntilMatch(pattern) => {
                    Some(Regex::new(pattern).map_err(|error| Error::wrap(ErrorCode::InvalidContract, error))?)
                }
                Extent::ToEnd | Extent::UntilBlankRow | Extent::Rows(_) => None,
            };
            let parent = states.iter().position(|state| Some(&state.writer.rule.name) == writer.rule.parent.as_ref());
            states.push(State { writer, pattern, parent });
        }
        let by_record_type = states.iter().any(|state| matches!(state.writer.rule.extent, Extent::Matching(_)));
        Ok(Self { states, by_record_type, current: 0, strays: Vec::new(), waiting_bytes: 0 })
    }

    fn pass_blank_row(&mut self) {
        let ends = |state: &State| state.writer.has_begun && state.writer.rule.extent == Extent::UntilBlankRow;
        self.current += usize::from(self.states.get(self.current).is_some_and(ends));
    }

    fn section_of(&mut self, lines: &Lines) -> Option<usize> {
        if self.by_record_type {
            return self.states.iter().position(|state| state.finds(lines));
        }
        // The line that starts a section does not also end it, unless the section may be missing.
        let mut starts_it = false;
        loop {
            let state = self.states.get(self.current)?;
            if (starts_it && !state.writer.rule.optional) || !state.finds(lines) {
                return Some(self.current);
            }
            self.current += 1;
            starts_it = true;
        }
    }

    fn take(&mut self, section: usize, lines: &mut Lines) -> Result<()> {
        let parent_row = self.states[section].parent.and_then(|parent| self.states[parent].writer.last_row);
        let writer = &mut self.states[section].writer;
        writer.take(lines, parent_row)?;
        self.current += usize::from(writer.rule.extent == Extent::Rows(writer.rows));
        Ok(())
    }

    fn set_aside(&mut self, lines: &Lines) {
        let reason = match self.by_record_type {
            true => "no section's `match` finds the line",
            false => "the line comes after the end of the last section",
        };
        let raw_line = String::from_utf8_lossy(&raw_line(lines, &[])).into_owned();
        self.waiting_bytes += raw_line.len() + size_of::<Reject>();
        self.strays.push(Fault::new(RejectCode::InvalidRecord, reason).into_reject(lines.number(), raw_line));
    }

    /// Lines of no section are kept with the largest so far, whose share of rejects is nearest the file's.
    fn reject_strays(&mut self) -> Result<()> {
        let Some(first) = self.strays.first() else { return Ok(()) };
        let ready = self.states.iter_mut().map(|state| &mut state.writer).filter(|writer| writer.knows_width());
        match ready.rev().max_by_key(|writer| writer.rows) {
            Some(writer) => self.strays.drain(..).try_for_each(|stray| writer.reject_stray(&stray)),
            None if self.waiting_bytes <= MAX_WAITING_BYTES => Ok(()),
            None => Err(Error::new(
                ErrorCode::MissingPart,
                format!("no section takes any of the first {} lines", self.strays.len()),
            )
            .at_line(first.row_number)
            .with_hint(format!("check each section's `match`, or leave the file out with {}", Opt::Exclude))),
        }
    }
}

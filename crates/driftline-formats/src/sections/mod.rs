//! Files with sections.
//!
//! `router` reads a file once and gives each record to a section. `writer` cuts it into values and
//! spools it as a [`Routed`](crate::text::Routed) row, and the delimited reader takes it from there.

mod fixed_width;
mod guess;
mod router;
mod writer;

use std::sync::Arc;

use driftline_core::sections::SectionRule;
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};

pub use self::guess::guess_sections;
use self::writer::{SectionWriter, Written};
use crate::annotated::{Annotated, Notes};
use crate::blocking::read_blocking;
use crate::delimited::DelimitedSource;
use crate::text::Text;
use crate::workbook;
use crate::workbook_kind::Kind;
use crate::{Blob, Context};

/// Opens the sections of one file or member, a table for each rule.
pub(crate) struct Sections<'a> {
    pub name: &'a str,
    pub rules: &'a [SectionRule],
    pub context: &'a Context,
}

impl Sections<'_> {
    pub(crate) async fn of_text(&self, text: Text, options: &ReadOptions, notes: &Notes) -> Result<Vec<Annotated>> {
        if self.sheets().len() > 1 {
            return Err(Error::new(
                ErrorCode::MissingPart,
                "the contract's sections are on several sheets, but this is a text file",
            )
            .with_hint(format!("ask for the workbook, or leave the file out with {}", Opt::Exclude)));
        }
        self.route(text, self.rules.to_vec(), options, notes).await
    }

    pub(crate) async fn of_workbook(
        &self,
        blob: &Arc<dyn Blob>,
        kind: Option<Kind>,
        options: &ReadOptions,
    ) -> Result<Vec<Annotated>> {
        let mut tables = Vec::new();
        for sheet in self.sheets() {
            let (places, rules): (Vec<usize>, Vec<SectionRule>) =
                self.rules.iter().cloned().enumerate().filter(|(_, rule)| rule.sheet.as_ref() == sheet).unzip();
            let opened = match sheet {
                Some(sheet) if !workbook::has_sheet(blob, kind, sheet).await? => self.absent(rules, sheet)?,
                _ => {
                    let mut options = options.clone();
                    options.sheet = sheet.cloned().or(options.sheet);
                    let sheet = workbook::read_whole_sheet(blob, kind, &options, self.context).await?;
                    self.route(sheet.text, rules, &options, &sheet.notes).await?
                }
            };
            tables.extend(places.into_iter().zip(opened));
        }
        tables.sort_by_key(|(place, _)| *place);
        Ok(tables.into_iter().map(|(_, table)| table).collect())
    }

    fn sheets(&self) -> Vec<Option<&String>> {
        let mut sheets: Vec<_> = self.rules.iter().map(|rule| rule.sheet.as_ref()).collect();
        sheets.sort();
        sheets.dedup();
        sheets
    }

    fn absent(&self, rules: Vec<SectionRule>, sheet: &str) -> Result<Vec<Annotated>> {
        if let Some(rule) = rules.iter().find(|rule| !rule.optional) {
            return Err(router::missing(rule, &format!("there is no sheet `{sheet}`")));
        }
        let empty = |rule| SectionWriter::new(rule, &ReadOptions::default(), &self.context.spool).finish(None);
        rules.into_iter().map(|rule| Ok(self.table(empty(rule)?, &Notes::default(), false))).collect()
    }

    async fn route(
        &self,
        text: Text,
        rules: Vec<SectionRule>,
        options: &ReadOptions,
        notes: &Notes,
    ) -> Result<Vec<Annotated>> {
        let writers = rules.into_iter().map(|rule| SectionWriter::new(rule, options, &self.context.spool)).collect();
        let origin = text.origin;
        let options = options.clone();
        let job = move |reader| router::route(reader, &origin, &options, writers);
        let written = read_blocking(&text.content.blob, job).await?;
        Ok(written.into_iter().enumerate().map(|(place, written)| self.table(written, notes, place == 0)).collect())
    }

    /// Warnings about the whole file or sheet go with its first section only.
    fn table(&self, written: Written, shared: &Notes, is_first: bool) -> Annotated {
        let Written { routed, mut notes } = written;
        notes.settings.splice(..0, shared.settings.iter().cloned());
        if is_first {
            notes.warnings.extend_from_slice(&shared.warnings);
        }
        Annotated { source: Arc::new(DelimitedSource::of_section(self.name, routed, self.context)), notes }
    }
}

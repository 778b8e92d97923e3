//! Adds to a source's profile what was learnt before its reader saw the bytes.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::source::{Bounds, Decoded, Offer, Profile, ReadRequest, Setting, Source, Split};
use driftline_core::{Error, ErrorCode, Result, Warning};
use driftline_values::QuotedNumbers;
use futures::stream::BoxStream;

#[derive(Debug, Default)]
pub(crate) struct Notes {
    /// They replace the reader's own of the same name.
    pub settings: Vec<Setting>,
    pub warnings: Vec<Warning>,
    /// By position.
    pub columns: Vec<ColumnNotes>,
    /// The reader's bytes are not the file's, so their hash must not be taken for the file's.
    pub is_derived: bool,
}

/// What the cells of a sheet's column say beside their text.
#[derive(Debug)]
pub(crate) struct ColumnNotes {
    /// Of its text cells.
    pub quoted: QuotedNumbers,
    /// A number format pads it with zeros.
    pub has_codes: bool,
    /// The sign that its number formats show.
    pub currency: Option<char>,
    pub warning: Option<Warning>,
}

#[derive(Debug)]
pub(crate) struct Annotated {
    pub source: Arc<dyn Source>,
    pub notes: Notes,
}

impl Annotated {
    fn annotate(&self, mut profile: Profile) -> Profile {
        let Notes { settings, warnings, columns, is_derived } = &self.notes;
        profile.settings.retain(|own| settings.iter().all(|setting| setting.name != own.name));
        profile.settings.splice(..0, settings.iter().cloned());
        profile.warnings.splice(..0, warnings.iter().cloned());
        if *is_derived {
            profile.hash = None;
        }
        for (position, (column, notes)) in profile.columns.iter_mut().zip(columns).enumerate() {
            if let Some(warning) = &notes.warning {
                profile.column_warnings.push((position, warning.clone()));
            }
            if let Offer::Text(evidence) = &mut column.offer {
                notes.quoted.add_to(evidence);
                evidence.text_as_numbers |= notes.has_codes;
                let unseen = notes.currency.filter(|sign| !evidence.currencies.contains(sign));
                evidence.currencies.extend(unseen);
            }
        }
        profile
    }

    /// A sign in a number format is not in the text, where the reader would reject it.
    fn check_currencies(&self, request: &ReadRequest) -> Result<()> {
        for (reading, notes) in request.plan.columns.iter().zip(&self.notes.columns) {
            if let (Some(reading), Some(own)) = (reading, notes.currency)
                && let Some(other) = reading.currency.filter(|other| *other != own)
            {
                let [own, other] = [own, other].map(|sign| driftline_core::currency::shown(&[sign]));
                let cause =
                    format!("the column `{}` has the currency {own}, but this feed has had {other}", reading.name);
                return Err(Error::new(ErrorCode::ValueDoesNotFit, cause)
                    .with_column(&reading.name)
                    .with_field("expected", other)
                    .with_field("found", own)
                    .in_file(self.name())
                    .with_hint("load each currency into a table of its own"));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Source for Annotated {
    fn name(&self) -> &str {
        self.source.name()
    }

    fn discover(&self) -> Option<Profile> {
        self.source.discover().map(|profile| self.annotate(profile))
    }

    async fn profile(&self) -> Result<Profile> {
        Ok(self.annotate(self.source.profile().await?))
    }

    async fn sketch(&self, sample_bytes: usize) -> Result<Option<Profile>> {
        Ok(self.source.sketch(sample_bytes).await?.map(|profile| self.annotate(profile)))
    }

    fn recall(&self, memo: &str) -> Result<()> {
        self.source.recall(memo)
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        self.check_currencies(&request)?;
        self.source.read(split, request).await
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        self.source.bounds(column)
    }

    fn nulls(&self, column: usize) -> Option<u64> {
        self.source.nulls(column)
    }
}

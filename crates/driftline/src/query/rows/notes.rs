//! What the sources of a query have had to say of their files and their columns.
// For the program alone, and hidden from the documentation.
#![allow(missing_docs)]

use driftline_core::{Error, Syntax, Warning, WarningCode};

use crate::input::database::LateWarnings;
use crate::query::schema::Schema;
use crate::request::Runtime;

#[derive(Clone, Debug, Default)]
pub struct SourceNotes {
    pub(crate) warnings: Vec<Warning>,
    /// Why files were passed over.
    pub refusal: Option<Error>,
    pub(super) late: LateWarnings,
    syntax: Syntax,
}

impl SourceNotes {
    pub(crate) fn new(runtime: &Runtime) -> Self {
        Self { syntax: runtime.settings.syntax, ..Self::default() }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.iter().map(|warning| warning.spelled(self.syntax)).collect()
    }

    pub fn warning_codes(&self) -> Vec<WarningCode> {
        self.warnings.iter().map(|warning| warning.code).collect()
    }

    pub(crate) fn take_in(&mut self, source: &Schema, is_used: impl Fn(&str) -> bool) {
        let mut news = source.warnings_for(is_used);
        news.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(news);
        self.refusal = self.refusal.take().or_else(|| source.refusal.clone());
        self.late.include(&source.late_warnings);
    }

    /// For once the rows have been read.
    pub(crate) fn complete(&mut self) {
        self.warnings.extend(std::mem::take(&mut self.late).take_warnings());
    }
}

//! What a source holds.

use driftline_core::source::Setting;
use driftline_core::{Column, Drift, Error, Warning};
use serde::Serialize;

use super::timeline::Timeline;
use crate::input::database::LateWarnings;
use crate::inspect::readable_number_of;
use crate::request::Runtime;

/// What a source holds. It serializes as the output of `schema --json`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Schema {
    /// The section's name, if this is one of [`Self::sections`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The union of the files' columns, with types from every value.
    pub columns: Vec<Column>,
    /// How many files were read.
    pub files: u64,
    /// How many rows they have, rejects included. Not counted for a table of a lake or a database.
    pub rows: Option<u64>,
    /// The distinct ways in which the files are written.
    pub layouts: Vec<Layout>,
    /// Under a contract with sections, each one's schema. The source then has no columns of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Schema>,
    /// How the files differ from the contract, if there is one.
    pub drift: Vec<Drift>,
    /// What was set aside, assumed or left in doubt.
    pub warnings: Vec<String>,
    /// The [`crate::WarningCode`] of each of them.
    pub warning_codes: Vec<String>,
    #[doc(hidden)]
    #[serde(rename = "story")]
    pub timeline: Timeline,
    /// Why files were passed over, under [`crate::OnBadFile::Skip`].
    #[serde(skip)]
    pub refusal: Option<Error>,
    /// A section's table.
    #[serde(skip)]
    pub(crate) table: Option<String>,
    /// The columns as the contract has them.
    #[serde(skip)]
    pub(crate) agreed: Vec<Column>,
    /// The two parts of [`Self::warnings`].
    #[serde(skip)]
    pub(crate) file_warnings: Vec<Warning>,
    #[serde(skip)]
    pub(crate) column_warnings: Vec<Warning>,
    #[serde(skip)]
    pub(crate) late_warnings: LateWarnings,
}

impl Schema {
    /// The first as it is, unless they are those of sections.
    pub(super) fn of_sections(mut tables: Vec<Self>) -> Self {
        if tables[0].name.is_none() {
            return tables.swap_remove(0);
        }
        let mut whole = Self { name: None, columns: Vec::new(), layouts: Vec::new(), ..tables[0].clone() };
        whole.timeline = Timeline::default();
        whole.rows = tables.iter().map(|section| section.rows).sum();
        let own =
            |table| Self { drift: Vec::new(), warnings: Vec::new(), warning_codes: Vec::new(), refusal: None, ..table };
        whole.sections = tables.into_iter().map(own).collect();
        whole
    }

    pub(super) fn set_warnings(&mut self, runtime: &Runtime, of_files: Vec<Warning>, of_columns: Vec<Warning>) {
        self.file_warnings = of_files;
        self.column_warnings = of_columns;
        (self.warnings, self.warning_codes) = runtime.spell(&self.warnings_for(|_| true));
    }

    /// Its warnings, without those about a column that is not used.
    pub(super) fn warnings_for(&self, is_used: impl Fn(&str) -> bool) -> Vec<Warning> {
        let relevant = self.column_warnings.iter().filter(|warning| warning.column.as_deref().is_none_or(&is_used));
        [self.file_warnings.clone(), readable_number_of(relevant)].concat()
    }
}

/// Files that have the same header and are read the same way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Layout {
    /// The first of them.
    pub first_file: String,
    /// How many there are.
    pub files: u64,
    /// Their header, as written.
    pub headers: Vec<String>,
    /// Their delimiter, encoding and so on.
    pub settings: Vec<Setting>,
}

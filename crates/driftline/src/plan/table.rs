//! A judged table with its rules: all that a scan needs to know.

use std::sync::Arc;

use arrow::array::ArrayRef;
use driftline_core::{Column, audit};

use super::rules::Rules;
use crate::inspect::JudgedSource;
use crate::request::OpenSettings;

#[derive(Clone, Debug, Default)]
pub struct TablePlan {
    /// The judge's, and then those that the contract derives.
    pub columns: Vec<Column>,
    pub defaults: Vec<Option<ArrayRef>>,
    pub sources: Arc<[Arc<JudgedSource>]>,
    pub rules: Rules,
    pub recipe: Option<Recipe>,
}

/// What an executor needs of the judged table to come by the same rules.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub settings: Arc<OpenSettings>,
    pub index: usize,
    pub agreed: Vec<usize>,
}

impl TablePlan {
    /// With no rows.
    pub(crate) fn of_columns(columns: Vec<Column>) -> Self {
        Self { defaults: vec![None; columns.len()], columns, ..Self::default() }
    }

    pub(crate) fn of_source(&self, source: &Arc<JudgedSource>) -> Self {
        Self { sources: Arc::new([Arc::clone(source)]), ..self.clone() }
    }

    /// One source with nothing but these columns and no rules, so that only they can make a reject.
    pub(crate) fn only_columns_of(&self, source: &JudgedSource, wanted: &[usize]) -> Self {
        let mut source = source.clone();
        for (reading, place) in Arc::make_mut(&mut source.plan).columns.iter_mut().zip(&mut source.places) {
            if place.take_if(|place| !wanted.contains(place)).is_some() {
                *reading = None;
            }
        }
        Self { sources: Arc::new([Arc::new(source)]), rules: Rules::default(), recipe: None, ..self.clone() }
    }

    /// Of `_source_file` and `_source_row`, those that a query can have besides its own columns.
    pub(crate) fn hidden_columns(&self) -> Vec<&'static str> {
        let is_free = |name: &&str| self.columns.iter().all(|column| column.name != *name);
        [audit::SOURCE_FILE, audit::SOURCE_ROW].into_iter().filter(is_free).collect()
    }

    /// Whether a row of the right shape can still be a reject.
    pub(crate) fn may_reject(&self) -> bool {
        !self.rules.is_empty() || self.sources.iter().any(|source| source.plan.may_reject())
    }

    /// Whether no two rows of a source start on one line, as records of JSON may.
    pub(crate) fn has_a_line_for_each_row(&self) -> bool {
        self.sources.iter().all(|judged| judged.source.discover().is_some())
    }

    /// Whether processes that share nothing would reject the same rows as this one.
    pub fn can_run_elsewhere(&self) -> bool {
        let knows_first_rows =
            self.rules.repeats.iter().all(|it| it.has_steady_lines && self.has_a_line_for_each_row());
        let needs_target = !self.rules.of_target.is_empty() || !self.rules.standing.is_empty();
        knows_first_rows && !needs_target && self.sources.iter().all(|source| source.origin.is_some())
    }

    /// For each column, whether the source has it. A derived one counts unless the source lacks all that it comes from.
    pub(crate) fn sent_by(&self, source: &JudgedSource) -> Vec<bool> {
        self.with_derived(source.given())
    }

    /// The same, with the columns that its rows are written with from standing ones.
    pub(crate) fn given_by(&self, source: &JudgedSource) -> Vec<bool> {
        let filled = self.rules.standing.get(source.name()).into_iter().flat_map(|standing| &standing.written);
        self.with_derived(source.given().chain(filled.copied()))
    }

    fn with_derived(&self, places: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut is_given = vec![false; self.columns.len()];
        places.for_each(|place| is_given[place] = true);
        for derived in &self.rules.derived {
            let inputs = &derived.expression.places;
            is_given[derived.place] = inputs.is_empty() || inputs.iter().any(|input| is_given[*input]);
        }
        is_given
    }
}

//! A table that has been judged.

use std::sync::Arc;

use arrow::array::ArrayRef;
use driftline_core::source::RowRule;
use driftline_core::{Column, audit};

use super::Repeats;
use crate::plan::{RowExpression, ScanSource};
use crate::remote::Recipe;

/// One table's columns, and how to read each of its sources into them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conformed {
    pub columns: Vec<Column>,
    pub defaults: Vec<Option<ArrayRef>>,
    pub sources: Arc<[Arc<ScanSource>]>,
    /// A row that one of them objects to is a reject.
    pub rules: Vec<Arc<dyn RowRule>>,
    /// The columns that no source has, by position.
    pub derived: Vec<(usize, Arc<RowExpression>)>,
    /// The parts of their SQL that depend on nothing but a file's path.
    pub of_path: Vec<Arc<RowExpression>>,
    /// A check or a derivation names `_source_row`.
    pub uses_row_numbers: bool,
    /// The unique columns that [`Self::find_repeats`] has yet to make rules of.
    pub unique: Vec<usize>,
    /// What [`Self::find_repeats`] has made rules of.
    pub repeats: Vec<Arc<Repeats>>,
    /// How an executor comes by the same rules. `None` without a cluster.
    pub recipe: Option<Recipe>,
}

impl Conformed {
    /// With no rows.
    pub(crate) fn of_columns(columns: Vec<Column>) -> Self {
        Self { defaults: vec![None; columns.len()], columns, ..Self::default() }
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
        self.sources.iter().all(|scanned| scanned.source.discover().is_some())
    }

    /// For each column, whether the source has it. A derived one counts unless the source lacks all that it comes from.
    pub(crate) fn given_by(&self, source: &ScanSource) -> Vec<bool> {
        let mut is_given = vec![false; self.columns.len()];
        source.given().for_each(|place| is_given[place] = true);
        for (place, expression) in &self.derived {
            is_given[*place] = expression.places.is_empty() || expression.places.iter().any(|input| is_given[*input]);
        }
        is_given
    }
}

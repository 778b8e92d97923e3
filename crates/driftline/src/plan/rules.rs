//! What a row must pass beyond its types, and the columns that are derived from it. Each expression is worked out once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, new_null_array};
use arrow::compute::concat;
use datafusion::physical_expr::PhysicalExpr;
use driftline_core::source::{RowRule, Violation};
use driftline_core::{Column, Error, RejectCode, Result};

use super::deletes::DeleteRule;
use super::expression::RowExpression;
use super::repeats::{Repeats, Taken};
use super::standing::StandingRows;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(crate) checks: Vec<Arc<Check>>,
    pub(crate) derived: Vec<Arc<Derived>>,
    /// The parts of their SQL that depend on nothing but a file's path.
    pub(crate) of_path: Vec<Arc<RowExpression>>,
    pub(crate) deletes: Option<Arc<DeleteRule>>,
    pub(crate) of_target: Vec<Arc<dyn RowRule>>,
    /// The unique columns whose repeated values have yet to be found.
    pub(crate) unique: Vec<usize>,
    /// Each source may have each of their values once.
    pub(crate) is_unique_by_source: bool,
    pub repeats: Vec<Arc<Repeats>>,
    /// By the name of a source, where a merge cannot just take its rows after the stored ones.
    pub(crate) standing: HashMap<String, Arc<StandingRows>>,
}

#[derive(Debug)]
pub(crate) struct Check {
    pub column: String,
    pub sql: String,
    pub expression: RowExpression,
}

#[derive(Debug)]
pub(crate) struct Derived {
    pub place: usize,
    pub column: Column,
    pub sql: String,
    pub expression: RowExpression,
}

/// Some rows of one source, in the table's types and before any default.
pub(super) struct SourceRows<'a> {
    pub source: &'a str,
    pub lines: Int64Array,
    /// Those that the source has, by their position among `table`.
    pub columns: BTreeMap<usize, ArrayRef>,
    pub table: &'a [Column],
}

impl SourceRows<'_> {
    fn column(&self, place: usize) -> ArrayRef {
        let nulls = || new_null_array(&self.table[place].ty.to_arrow(), self.lines.len());
        self.columns.get(&place).cloned().unwrap_or_else(nulls)
    }

    fn columns_at(&self, places: &[usize]) -> Vec<ArrayRef> {
        places.iter().map(|place| self.column(*place)).collect()
    }
}

impl Rules {
    /// Whether no row can fail them.
    pub(crate) fn is_empty(&self) -> bool {
        self.checks.is_empty()
            && self.derived.is_empty()
            && self.deletes.is_none()
            && self.of_target.is_empty()
            && self.repeats.is_empty()
    }

    pub(crate) fn is_derived(&self, place: usize) -> bool {
        self.derived.iter().any(|derived| derived.place == place)
    }

    /// The positions of the columns that they look at.
    pub(super) fn inputs(&self) -> BTreeSet<usize> {
        let of_sql = self.row_expressions().flat_map(|expression| &expression.places);
        let of_target = self.of_target.iter().flat_map(|rule| rule.columns());
        let of_merge = self.standing.values().take(1).flat_map(|standing| standing.columns.places());
        of_sql
            .chain(of_target)
            .chain(self.deletes.iter().flat_map(|rule| rule.required.iter().chain(&rule.expression.places)))
            .copied()
            .chain(self.repeats.iter().map(|repeats| repeats.place))
            .chain(of_merge)
            .collect()
    }

    /// The positions of the columns that a source lacks, and whose stored values may change what they make of its rows.
    pub(crate) fn lacking_inputs(&self, table: &[Column], is_given: &[bool]) -> Vec<usize> {
        let strict = self.checks.iter().filter(|check| check.fails_on_nulls(table)).map(|check| &check.expression);
        let mixed = self.row_expressions().filter(|expression| expression.places.iter().any(|place| is_given[*place]));
        let inputs: BTreeSet<usize> = strict.chain(mixed).flat_map(|expression| &expression.places).copied().collect();
        inputs.into_iter().filter(|place| !is_given[*place]).collect()
    }

    /// Leaves only what derives the columns at these positions.
    pub(crate) fn keep_only_derivations_of(&mut self, places: impl Iterator<Item = usize>) {
        let places: BTreeSet<usize> = places.collect();
        let derived = self.derived.iter().filter(|derived| places.contains(&derived.place)).cloned().collect();
        *self = Self { derived, ..Self::default() };
    }

    /// Gives the rows the standing values of the columns that they lack, and says which of them lose to a standing row.
    pub(super) fn meet_standing_rows(&self, rows: &mut SourceRows) -> Result<Vec<usize>> {
        let Some(standing) = self.standing.get(rows.source) else { return Ok(Vec::new()) };
        let is_needed = |derived: &&Arc<Derived>| standing.columns.places().any(|place| place == derived.place);
        for derived in self.derived.iter().filter(is_needed) {
            let values = derived.evaluate(rows, &mut Vec::new())?;
            rows.columns.insert(derived.place, values);
        }
        let keys = standing.columns.encode(|place| rows.column(place))?;
        rows.columns.extend(standing.kept_values(&keys, rows.lines.len())?);
        Ok(standing.losers(&keys, &rows.lines))
    }

    /// Whether a row's fate or values depend on its place among the others.
    pub(super) fn depend_on_order(&self) -> bool {
        !self.repeats.is_empty() || self.row_expressions().any(RowExpression::uses_row_number)
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Arc<dyn PhysicalExpr>> {
        self.row_expressions().map(|row| &row.expression)
    }

    fn row_expressions(&self) -> impl Iterator<Item = &RowExpression> {
        self.checks.iter().map(|check| &check.expression).chain(self.derived.iter().map(|derived| &derived.expression))
    }

    /// Adds the derived columns, and gives the first violation of each row that has any, by its position.
    pub(super) fn apply(&self, rows: &mut SourceRows, taken: &Taken) -> Result<BTreeMap<usize, Violation>> {
        let mut found = Vec::new();
        for check in &self.checks {
            check.apply(rows, &mut found);
        }
        for derived in &self.derived {
            let values = derived.evaluate(rows, &mut found)?;
            rows.columns.insert(derived.place, values);
        }
        for rule in &self.of_target {
            found.extend(rule.violations(&rows.columns_at(rule.columns()))?);
        }
        if let Some(rule) = &self.deletes {
            let marks = rule.evaluate(rows.source, &rows.columns_at(&rule.expression.places), &rows.lines);
            rule.amend(&marks, &rows.columns_at(&rule.required), rows.table, &mut found);
        }
        let mut violations = BTreeMap::new();
        for violation in found {
            violations.entry(violation.row).or_insert(violation);
        }
        for repeats in &self.repeats {
            repeats.reject_later_rows(rows.source, &rows.column(repeats.place), &rows.lines, taken, &mut violations)?;
        }
        Ok(violations)
    }
}

impl Check {
    fn fails_on_nulls(&self, table: &[Column]) -> bool {
        let mut found = Vec::new();
        self.apply(&SourceRows { source: "", lines: vec![1].into(), columns: BTreeMap::new(), table }, &mut found);
        !found.is_empty()
    }

    fn apply(&self, rows: &SourceRows, found: &mut Vec<Violation>) {
        let Self { column, sql, expression } = self;
        let name = format!("the check `{sql}`");
        let mut first = 0;
        for (count, result) in
            expression.evaluate_in_pieces(None, rows.source, &rows.columns_at(&expression.places), &rows.lines)
        {
            match result {
                Ok(passes) if passes.as_boolean().false_count() == 0 => {}
                Ok(passes) => {
                    let failed = (first..).zip(passes.as_boolean()).filter(|(_, passes)| *passes == Some(false));
                    found.extend(failed.map(|(row, _)| Violation {
                        row,
                        column: column.clone(),
                        code: RejectCode::CheckFailed,
                        reason: format!("the row fails {name}"),
                    }));
                }
                Err(error) => found.extend((first..first + count).map(|row| failure(row, column, &name, &error))),
            }
            first += count;
        }
    }
}

impl Derived {
    /// With a null for each row that has no value of the column's type.
    fn evaluate(&self, rows: &SourceRows, found: &mut Vec<Violation>) -> Result<ArrayRef> {
        let Self { column, sql, expression, .. } = self;
        let inputs = rows.columns_at(&expression.places);
        let mut pieces = Vec::new();
        let mut first = 0;
        for (count, result) in expression.evaluate_in_pieces(Some(&column.ty), rows.source, &inputs, &rows.lines) {
            pieces.push(result.unwrap_or_else(|error| {
                let name = format!("the derivation `{sql}`");
                found.extend((first..first + count).map(|row| failure(row, &column.name, &name, &error)));
                new_null_array(&column.ty.to_arrow(), count)
            }));
            first += count;
        }
        Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

fn failure(row: usize, column: &str, name: &str, error: &Error) -> Violation {
    let reason = format!("{name} cannot be worked out; {error}");
    Violation { row, column: column.into(), code: RejectCode::ExpressionFailed, reason }
}

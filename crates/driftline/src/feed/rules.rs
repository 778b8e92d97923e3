//! A contract's `check` and `derive`, as rules and columns of a judged table.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::DataType;
use driftline_contract::{Contract, Derivation, Sql};
use driftline_core::source::{Violation, RowRule};
use driftline_core::{Error, Result, Type};

use super::Conformed;
use crate::plan::{RowExpression, Scope};

#[derive(Debug)]
struct Rule {
    expression: Arc<RowExpression>,
    column: String,
    /// What a reject calls it.
    name: String,
    /// The derived column's type. A row is then a reject only if it has no such value.
    derives: Option<Type>,
}

/// A table of the contract's own columns. Making it compiles the contract's SQL, before any data is read.
pub(crate) fn without_rows(contract: &Contract) -> Result<Conformed> {
    let mut table = Conformed::of_columns(contract.columns.iter().map(|rule| rule.column.clone()).collect());
    apply(contract, &Vec::from_iter(0..contract.columns.len()), &mut table).map(|()| table)
}

/// `agreed` are the positions of the contract's columns in the table.
pub(crate) fn apply(contract: &Contract, agreed: &[usize], table: &mut Conformed) -> Result<()> {
    let rules = || contract.columns.iter().zip(agreed.iter().copied());
    table.unique = rules().filter(|(rule, _)| rule.unique).map(|(_, place)| place).collect();
    if contract.derived.is_empty() && rules().all(|(rule, _)| rule.check.is_none()) {
        return Ok(());
    }
    let mut scope = Scope::new(rules().map(|(rule, place)| (rule.column.name.clone(), place)).collect(), table);
    let fault = |what: String, sql: &Sql, error: Error| {
        let hint = error.hint().unwrap_or("it is one SQL expression over the row's own columns");
        contract.fault(Error::wrong_call(format!("in {what}, {error}")).at_line(sql.line).with_hint(hint))
    };
    let mut derivations = Vec::new();
    for derivation @ Derivation { column, sql, .. } in &contract.derived {
        let what = format!("the derived column `{}`", column.name);
        let compiled = if derivation.is_typed {
            scope.compile_as(&sql.text, &column.ty, table)
        } else {
            scope.compile(&sql.text, table)
        };
        let (expression, parsed) = compiled.map_err(|error| fault(what, sql, error))?;
        table.of_path.extend(scope.parts_of_path(&parsed, table)?.into_iter().map(Arc::new));
        table.uses_row_numbers |= expression.uses_row_number();
        scope.define(&column.name, &parsed);
        let place = add_column(table, derivation, &expression.data_type)?;
        let (expression, name) = (Arc::new(expression), format!("the derivation `{}`", sql.text));
        table.derived.push((place, Arc::clone(&expression)));
        derivations.push(Rule {
            expression,
            column: column.name.clone(),
            name,
            derives: Some(table.columns[place].ty.clone()),
        });
    }
    for (sql, place) in rules().filter_map(|(rule, place)| Some((rule.check.as_ref()?, place))) {
        let column = table.columns[place].name.clone();
        let compiled = scope.compile(&sql.text, table).and_then(|(expression, _)| match &expression.data_type {
            DataType::Boolean => Ok(Arc::new(expression)),
            other => Err(Error::wrong_call(format!("the result is {}, not true or false", Type::from_arrow(other)))),
        });
        let expression = compiled.map_err(|error| fault(format!("the check of `{column}`"), sql, error))?;
        table.uses_row_numbers |= expression.uses_row_number();
        table.rules.push(Arc::new(Rule {
            expression,
            column,
            name: format!("the check `{}`", sql.text),
            derives: None,
        }));
    }
    table.rules.extend(derivations.into_iter().map(|rule| Arc::new(rule) as _));
    Ok(())
}

/// Gives the column's position. One that the target has already widens if it must.
fn add_column(table: &mut Conformed, derivation: &Derivation, result: &DataType) -> Result<usize> {
    let mut column = derivation.column.clone();
    if !derivation.is_typed {
        column.ty = Type::from_arrow(result);
    }
    column.annotations.curated = table.columns.iter().any(|other| other.annotations.curated);
    let Some(place) = table.columns.iter().position(|known| known.name == column.name) else {
        table.columns.push(column);
        table.defaults.push(None);
        return Ok(table.columns.len() - 1);
    };
    let stored = &table.columns[place];
    let is_sent = table.sources.iter().any(|source| source.places.contains(&Some(place)));
    if !stored.annotations.untyped && !is_sent {
        let are_numbers = stored.ty.is_number() && column.ty.is_number();
        let kept = (are_numbers || stored.ty == Type::TEXT).then(|| stored.ty.clone());
        column.ty = stored.ty.widen_across_kinds(&column.ty).or(kept).ok_or_else(|| {
            Error::drift(format!(
                "the derived column `{}` is {} in the target, but its SQL gives {}",
                column.name, stored.ty, column.ty
            ))
            .with_hint("cast it in the contract, or start the table afresh with --mode recreate")
        })?;
    }
    table.columns[place] = column;
    Ok(place)
}

impl RowRule for Rule {
    fn columns(&self) -> &[usize] {
        &self.expression.places
    }

    fn objections(&self, source: &str, values: &[ArrayRef], lines: &Int64Array) -> Result<Vec<Violation>> {
        let (mut found, mut first) = (Vec::new(), 0);
        for (rows, result) in self.expression.evaluate_in_pieces(self.derives.as_ref(), source, values, lines) {
            let objection = |row: usize, reason| Violation { row: first + row, column: self.column.clone(), reason };
            match result {
                Ok(result) => {
                    let passes =
                        result.as_boolean_opt().filter(|passes| self.derives.is_none() && passes.false_count() > 0);
                    let failed = passes.into_iter().flatten().enumerate().filter(|(_, passes)| *passes == Some(false));
                    found.extend(failed.map(|(row, _)| objection(row, format!("the row fails {}", self.name))));
                }
                Err(error) => found.extend(
                    (0..rows).map(|row| objection(row, format!("{} cannot be worked out; {error}", self.name))),
                ),
            }
            first += rows;
        }
        Ok(found)
    }
}

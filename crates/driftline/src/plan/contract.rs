//! Compiles a contract's `check`, `derive` and `unique` into a table's rules.

use std::sync::Arc;

use arrow::datatypes::DataType;
use driftline_contract::{Contract, Derivation, Sql};
use driftline_core::{Error, ErrorCode, Opt, Result, Type, command};

use super::deletes::DeleteRule;
use super::expression::{RowExpression, Scope};
use super::rules::{Check, Derived};
use super::table::{Recipe, TablePlan};
use crate::inspect::JudgedTable;

/// Gives a judged table the columns and the rules of its contract.
pub fn compile(judged: JudgedTable) -> Result<TablePlan> {
    let JudgedTable { columns, defaults, agreed, sources, settings, index } = judged;
    let mut table = TablePlan { columns, defaults, sources, ..TablePlan::default() };
    if let Some(contract) = settings.contract.as_deref() {
        apply(contract.sections.get(index).map_or(contract, |section| &section.contract), &agreed, &mut table)?;
    }
    table.recipe = Some(Recipe { settings, index, agreed });
    Ok(table)
}

pub(crate) fn compile_all(judged: Vec<JudgedTable>) -> Result<Vec<TablePlan>> {
    judged.into_iter().map(compile).collect()
}

/// A table of the contract's own columns, for before any data is read.
pub(crate) fn without_rows(contract: &Contract) -> Result<TablePlan> {
    let mut table = TablePlan::of_columns(contract.columns.iter().map(|rule| rule.column.clone()).collect());
    apply(contract, &Vec::from_iter(0..contract.columns.len()), &mut table)?;
    Ok(table)
}

/// `agreed` are the positions of the contract's columns in the table.
fn apply(contract: &Contract, agreed: &[usize], table: &mut TablePlan) -> Result<()> {
    let rules = || contract.columns.iter().zip(agreed.iter().copied());
    table.rules.unique = rules().filter(|(rule, _)| rule.unique).map(|(_, place)| place).collect();
    if contract.derived.is_empty() && contract.delete_when.is_none() && rules().all(|(rule, _)| rule.check.is_none()) {
        return Ok(());
    }
    let names = rules().map(|(rule, place)| (rule.column.name.clone(), place)).collect();
    let mut scope = Scope::new(names, &table.columns, &table.defaults)?;
    for derivation @ Derivation { column, sql, .. } in &contract.derived {
        let declared = derivation.is_typed.then_some(&column.ty);
        let what = format!("the derived column `{}`", column.name);
        let (expression, bound) =
            scope.compile(&sql.text, declared).map_err(|error| invalid(contract, &what, sql, &error))?;
        table.rules.of_path.extend(scope.parts_of_path(&bound)?.into_iter().map(Arc::new));
        scope.define(&column.name, &bound);
        let place = add_column(table, derivation, &expression.data_type)?;
        let column = table.columns[place].clone();
        table.rules.derived.push(Arc::new(Derived { place, column, sql: sql.text.clone(), expression }));
    }
    for (sql, place) in rules().filter_map(|(rule, place)| Some((rule.check.as_ref()?, place))) {
        let column = table.columns[place].name.clone();
        let expression = condition(contract, &scope, sql, &format!("the check of `{column}`"))?;
        table.rules.checks.push(Arc::new(Check { column, sql: sql.text.clone(), expression }));
    }
    if let Some(sql) = &contract.delete_when {
        let expression = condition(contract, &scope, sql, "`delete_when`")?;
        table.rules.deletes = Some(Arc::new(DeleteRule::new(expression, &table.columns, &mut table.sources)));
    }
    Ok(())
}

/// `what` is what a message calls it.
fn condition(contract: &Contract, scope: &Scope, sql: &Sql, what: &str) -> Result<RowExpression> {
    let fault = |error: Error| invalid(contract, what, sql, &error);
    let (expression, _) = scope.compile(&sql.text, None).map_err(fault)?;
    if expression.data_type != DataType::Boolean {
        let cause = format!("the result is {}, not true or false", Type::from_arrow(&expression.data_type));
        return Err(fault(Error::new(ErrorCode::InvalidContract, cause)));
    }
    Ok(expression)
}

fn invalid(contract: &Contract, what: &str, sql: &Sql, error: &Error) -> Error {
    let hint = error.marked_hint().unwrap_or("it is one SQL expression over the row's own columns");
    let error = Error::new(ErrorCode::InvalidContract, format!("in {what}, {}", error.marked()));
    contract.fault(error.at_line(sql.line).with_hint(hint))
}

/// Gives the column's position. One that the target has already widens if it must.
fn add_column(table: &mut TablePlan, derivation: &Derivation, result: &DataType) -> Result<usize> {
    let mut column = derivation.column.clone();
    if !derivation.is_typed {
        column.ty = Type::from_arrow(result);
    }
    column.annotations.derivation = Some(derivation.sql.text.clone());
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
            Error::new(
                ErrorCode::DerivationChanged,
                format!(
                    "the derived column `{}` is {} in the target, but its SQL gives {}",
                    column.name, stored.ty, column.ty
                ),
            )
            .with_column(&column.name)
            .with_hint(format!(
                "cast it in the contract, or have the stored values worked out anew by {}",
                command(format!("migrate {}", Opt::Contract))
            ))
        })?;
    }
    table.columns[place] = column;
    Ok(place)
}

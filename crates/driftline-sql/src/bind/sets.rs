//! `UNION`, `INTERSECT` and `EXCEPT`.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Operator, binary_expr};

use super::scope::header_of;
use super::{Binder, Bound};
use crate::plan::{Branch, JoinKind, Node, Rel, Var};
use crate::syntax::ast::{Query, SetKind, SetOperator};
use crate::value::Value;
use crate::value::cast::{coerce, do_not_mix};
use crate::value::compare::equality_key;
use crate::value::types::{TEXT, common, concrete};
use crate::{Fault, Result};

impl<'a> Binder<'a> {
    pub(super) fn set(&mut self, operator: SetOperator, operands: &'a [Query]) -> Result<Bound> {
        let mut operands = operands.iter().map(|operand| self.query(operand)).collect::<Result<Vec<_>>>()?;
        if operator.is_by_name {
            align_by_name(&mut operands)?;
        }
        let columns = shared_columns(&operands)?;
        let types: Vec<DataType> = columns.iter().map(|(_, value)| concrete(&value.ty)).collect();
        let mut branches =
            operands.into_iter().map(|operand| self.branch(operand, &types)).collect::<Result<Vec<_>>>()?;
        let (mut rel, vars) = match operator.kind {
            SetKind::Union => {
                let vars: Vec<Var> =
                    columns.iter().zip(types).map(|((name, _), ty)| self.vars.fresh(name, ty)).collect();
                (Rel::new(Node::Union { branches, vars: vars.clone() }), vars)
            }
            _ => {
                let right = branches.remove(1);
                self.matched(branches.remove(0), right, operator)?
            }
        };
        if !operator.keeps_repeats {
            rel = self.distinct(rel, vars.clone())?;
        }
        Ok(Bound { rel, columns: in_vars(columns, &vars) })
    }

    pub(super) fn branch(&mut self, operand: Bound, types: &[DataType]) -> Result<Branch> {
        let values = operand.columns.into_iter().zip(types).map(|((_, value), ty)| coerce(value, ty));
        self.vars.columns_for(operand.rel, values.collect::<Result<Vec<_>>>()?)
    }

    /// With `ALL`, a row on the right answers for just one of its repeats on the left.
    fn matched(&mut self, left: Branch, right: Branch, operator: SetOperator) -> Result<Branch> {
        let vars = left.1.clone();
        let mut with_keys = |(rel, vars): Branch| -> Result<_> {
            let mut keys: Vec<_> = vars.iter().map(|var| equality_key(var.value()).expr).collect();
            if !operator.keeps_repeats {
                return Ok((rel, keys));
            }
            let (numbered, number) = self.vars.number_rows(rel, keys.clone(), Vec::new())?;
            keys.push(number.expr());
            Ok((numbered, keys))
        };
        let (left, ours) = with_keys(left)?;
        let (right, theirs) = with_keys(right)?;
        let tests = ours.into_iter().zip(theirs).map(|(a, b)| binary_expr(a, Operator::IsNotDistinctFrom, b)).collect();
        let kind = if operator.kind == SetKind::Intersect { JoinKind::Semi } else { JoinKind::Anti };
        Ok((left.join(right, kind, tests), vars))
    }
}

pub(super) fn in_vars(columns: Vec<(String, Value)>, vars: &[Var]) -> Vec<(String, Value)> {
    let moved = |((name, value), var): ((String, Value), &Var)| match value.ty {
        DataType::Null => (name, value),
        _ => (name, Value { expr: var.expr(), ty: var.ty.clone(), ..value }),
    };
    columns.into_iter().zip(vars).map(moved).collect()
}

/// Gives each operand every column that any has, with nulls for those that it lacks.
fn align_by_name(operands: &mut [Bound]) -> Result<()> {
    let mut names = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::new();
    for (name, value) in operands.iter().flat_map(|operand| &operand.columns) {
        // A column answers to its header too.
        let spellings = [name.to_lowercase(), header_of(name, value).to_lowercase()];
        let position = spellings.iter().find_map(|spelling| positions.get(spelling).copied()).unwrap_or_else(|| {
            names.push(name.clone());
            names.len() - 1
        });
        for spelling in spellings {
            positions.entry(spelling).or_insert(position);
        }
    }
    for operand in operands {
        let mut values = vec![None; names.len()];
        for (name, value) in operand.columns.drain(..) {
            if values[positions[&name.to_lowercase()]].replace(value).is_some() {
                return Err(Fault::no_column(
                    &name,
                    format!("there is more than one column `{name}` to unite by name"),
                ));
            }
        }
        operand.columns =
            names.iter().cloned().zip(values.into_iter().map(|it| it.unwrap_or_else(Value::null))).collect();
    }
    Ok(())
}

/// The first operand's names, with the type that holds each column's values. Anything goes with text.
fn shared_columns(operands: &[Bound]) -> Result<Vec<(String, Value)>> {
    let first = &operands[0].columns;
    if let Some(other) = operands.iter().find(|other| other.columns.len() != first.len()) {
        let cause = format!("one side has {} columns, and the other {}", first.len(), other.columns.len());
        return Err(Fault::invalid(cause).with_hint("UNION BY NAME fills the missing ones with nulls"));
    }
    let column = |(position, (name, _)): (usize, &(String, Value))| {
        let values = || operands.iter().map(|operand| &operand.columns[position].1);
        let has_text = values().any(|value| value.ty == TEXT);
        let unite = |all: DataType, value: &Value| common(&all, &value.ty).ok_or_else(|| do_not_mix(&all, &value.ty));
        let ty = if has_text { TEXT } else { values().try_fold(DataType::Null, unite)? };
        Ok((name.clone(), Value { ty, ..Value::null() }.taken_from(values())))
    };
    first.iter().enumerate().map(column).collect()
}

//! `USING` and `NATURAL`, written out as `ON`.
//!
//! DataFusion takes the shared key from one side whatever the kind of join, so that it is null in rows that only the other
//! side has.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments,
    JoinConstraint, TableFactor, TableWithJoins, Value,
};
use driftline_core::{Error, Result};

use super::ast::{KeyFrom, binary, condition_of, normalized, only_part, quoted};
use super::keys;

/// A column that a `FROM` gives to its query.
#[derive(Clone, Debug)]
pub(super) struct Offered {
    pub name: String,
    pub value: Expr,
    /// Neither `*` nor `NATURAL` takes it.
    pub is_hidden: bool,
    /// It stands for the columns of this name on both sides of a join.
    pub is_key: bool,
}

/// The columns of a chain of joins. `tables` has those of each table that is yet to come.
pub(super) fn spell_out(
    chain: &mut TableWithJoins,
    tables: &mut impl Iterator<Item = Vec<Offered>>,
) -> Result<Vec<Offered>> {
    let mut columns_of = |table: &mut TableFactor| match table {
        TableFactor::NestedJoin { table_with_joins, alias: None } => spell_out(table_with_joins, tables),
        _ => Ok(tables.next().unwrap_or_default()),
    };
    let mut left = columns_of(&mut chain.relation)?;
    for join in &mut chain.joins {
        let mut right = columns_of(&mut join.relation)?;
        let Some((condition, key_from)) = condition_of(&mut join.join_operator) else {
            left.append(&mut right);
            continue;
        };
        let Some(keys) = keys_of(condition, &left, &right) else {
            keys::spell(condition, &[&left[..], &right[..]].concat());
            left = joined(left, right, key_from);
            continue;
        };
        let mut equalities = Vec::new();
        for key in keys {
            let (ours, theirs) = (position(&key, &left, "left")?, position(&key, &right, "right")?);
            let (a, b) = (left[ours].value.clone(), right[theirs].value.clone());
            equalities.push(binary(a.clone(), BinaryOperator::Eq, b.clone()));
            left[ours].is_key = true;
            left[ours].value = match key_from {
                KeyFrom::Both | KeyFrom::Left | KeyFrom::LeftAlone => a,
                KeyFrom::RightAlone => b,
                // The brackets tell the key from the right side's own column, which may be selected beside it.
                KeyFrom::Right => Expr::Nested(b.into()),
                KeyFrom::Either => coalesce([a, b]),
            };
            if key_from != KeyFrom::RightAlone {
                right.remove(theirs);
            }
        }
        let all = equalities.into_iter().reduce(|a, b| binary(a, BinaryOperator::And, b));
        *condition = JoinConstraint::On(all.unwrap_or_else(|| Expr::value(Value::Boolean(true))));
        left = joined(left, right, key_from);
    }
    Ok(left)
}

fn keys_of(condition: &JoinConstraint, left: &[Offered], right: &[Offered]) -> Option<Vec<String>> {
    match condition {
        JoinConstraint::Using(keys) => keys.iter().map(|key| only_part(key).map(normalized)).collect(),
        JoinConstraint::Natural => {
            let is_shared = |it: &&Offered| left.iter().any(|own| own.name == it.name && !own.is_hidden);
            Some(right.iter().filter(|it| !it.is_hidden).filter(is_shared).map(|it| it.name.clone()).collect())
        }
        JoinConstraint::On(_) | JoinConstraint::None => None,
    }
}

fn joined(left: Vec<Offered>, right: Vec<Offered>, key_from: KeyFrom) -> Vec<Offered> {
    match key_from {
        KeyFrom::LeftAlone => left,
        KeyFrom::RightAlone => right,
        _ => left.into_iter().chain(right).collect(),
    }
}

fn position(key: &str, columns: &[Offered], side: &str) -> Result<usize> {
    let mut found = columns.iter().enumerate().filter(|(_, column)| column.name == key);
    let how_many = match (found.next(), found.next()) {
        (Some((at, _)), None) => return Ok(at),
        (None, _) => "no",
        _ => "more than one",
    };
    let error = Error::wrong_call(format!("there is {how_many} column `{key}` on the {side} of a join"));
    Err(error.with_hint("name the column of each side, as in JOIN … ON a.id = b.order_id"))
}

/// One call however long the chain, since the time to plan nested ones doubles with each.
fn coalesce(values: [Expr; 2]) -> Expr {
    let arguments_of = |value| match value {
        Expr::Function(Function { args: FunctionArguments::List(list), .. }) => list.args,
        column => vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(column))],
    };
    let args = values.into_iter().flat_map(arguments_of).collect();
    Expr::Function(Function {
        name: vec![quoted("coalesce")].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

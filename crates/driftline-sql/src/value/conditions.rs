//! Truth values, and the choices that are made by them.

use std::sync::Arc;

use arrow::compute::is_not_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::split_binary_owned;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, binary_expr, lit};

use super::Value;
use super::cast::{coerce, unify};
use super::kernel::{Kernel, can_fail};
use super::types::{BOOLEAN, TEXT, is_number};
use crate::{Fault, Result, tree};

/// From so many on, a column's equalities are looked up as a list.
const LONG_LIST: usize = 4;

/// A value where true or false is wanted.
pub(crate) fn truth(value: Value) -> Result<Value> {
    if matches!(value.ty, DataType::Boolean | DataType::Null) || value.ty == TEXT || is_number(&value.ty) {
        return coerce(value, &BOOLEAN);
    }
    Err(Fault::invalid(format!("this is {}, and not true or false", value.type_name()))
        .with_hint("compare it with a value"))
}

pub(crate) fn not(test: Value) -> Value {
    let expr = match test.expr {
        Expr::IsNull(value) => Expr::IsNotNull(value),
        Expr::Not(inner) => *inner,
        Expr::InList(list) if !list.negated => list.expr.in_list(list.list, true),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::IsDistinctFrom, right }) => {
            binary_expr(*left, Operator::IsNotDistinctFrom, *right)
        }
        other => Expr::Not(other.into()),
    };
    Value::new(expr, BOOLEAN)
}

pub(crate) fn is_null(value: Value) -> Value {
    Value::new(value.expr.is_null(), BOOLEAN)
}

pub(crate) fn is_present(value: Value) -> Value {
    Value::new(value.expr.is_not_null(), BOOLEAN)
}

pub(crate) fn all(tests: Vec<Value>) -> Value {
    Value::new(joined(tests.into_iter().map(|test| test.expr).collect(), Operator::And), BOOLEAN)
}

pub(crate) fn any(tests: Vec<Value>) -> Value {
    let tests: Vec<Expr> = tests.into_iter().map(|test| test.expr).collect();
    Value::new(as_list(&tests).unwrap_or_else(|| joined(tests, Operator::Or)), BOOLEAN)
}

/// `a = 1 OR a = 2 OR …` as `a IN (1, 2, …)`.
fn as_list(tests: &[Expr]) -> Option<Expr> {
    let Expr::BinaryExpr(first) = tests.first().filter(|_| tests.len() >= LONG_LIST)? else { return None };
    let candidate = |test: &Expr| match test {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if *left == first.left => {
            let ty = right.as_literal()?.data_type();
            (!ty.is_floating() && !ty.is_nested()).then(|| (**right).clone())
        }
        _ => None,
    };
    Some(first.left.clone().in_list(tests.iter().map(candidate).collect::<Option<_>>()?, false))
}

/// By `AND` or `OR`, in a balanced tree, so that many tests are not deep.
pub(crate) fn joined(mut tests: Vec<Expr>, operator: Operator) -> Expr {
    if tests.len() < 2 {
        return tests.pop().unwrap_or(lit(operator == Operator::And));
    }
    let later = tests.split_off(tests.len().div_ceil(2));
    binary_expr(joined(tests, operator), operator, joined(later, operator))
}

/// The tests that a condition joins by `AND`. Those that all its alternatives share are among them, as they may be the
/// keys of a join.
pub(crate) fn conjuncts(condition: Expr) -> Vec<Expr> {
    let mut all = Vec::new();
    for test in split_binary_owned(condition, Operator::And) {
        if !matches!(&test, Expr::BinaryExpr(either) if either.op == Operator::Or) {
            all.push(test);
            continue;
        }
        let alternatives = split_binary_owned(test, Operator::Or);
        let mut alternatives: Vec<_> =
            alternatives.into_iter().map(|it| split_binary_owned(it, Operator::And)).collect();
        let is_shared = |test: &&Expr| alternatives.iter().all(|tests| tests.contains(test));
        let shared: Vec<Expr> = alternatives[0].iter().filter(is_shared).cloned().collect();
        alternatives.iter_mut().for_each(|tests| tests.retain(|test| !shared.contains(test)));
        all.extend(shared);
        all.push(joined(alternatives.into_iter().map(|tests| joined(tests, Operator::And)).collect(), Operator::Or));
    }
    all.retain(|test| *test != lit(true));
    all
}

/// The result of the first test that is true. A result is only worked out for its own rows.
pub(crate) fn case(branches: Vec<(Value, Value)>, otherwise: Value) -> Result<Value> {
    let (tests, mut results): (Vec<Value>, Vec<Value>) = branches.into_iter().unzip();
    results.push(otherwise);
    let mut results = unify(results)?;
    // What has no type is taken for a constant null, which a call of `error` is not.
    if results.iter().any(|result| result.ty.is_null() && !result.is_null()) {
        results = results.into_iter().map(|result| coerce(result, &TEXT)).collect::<Result<_>>()?;
    }
    let chosen = Value::new(lit(ScalarValue::Null), results[0].ty.clone()).taken_from(&results);
    let mut results = results.into_iter().map(|result| result.expr);
    let mut branches = Vec::new();
    for (test, result) in tests.into_iter().zip(&mut results) {
        branches.push((truth(test)?.expr.into(), result.into()));
    }
    let expr = Value::new(Expr::Case(Case::new(None, branches, results.next().map(Box::new))), chosen.ty.clone()).expr;
    Ok(Value { expr, ..chosen })
}

pub(crate) fn only_if(test: Value, value: Value) -> Result<Value> {
    case(vec![(test, value)], Value::null())
}

pub(crate) fn coalesce(values: Vec<Value>) -> Result<Value> {
    let mut values = unify(values)?;
    let last = values.pop().unwrap_or_else(Value::null);
    if values.is_empty() {
        return Ok(last);
    } else if values[1..].iter().chain([&last]).any(|value| can_fail(&value.expr)) {
        return case(values.into_iter().map(|value| (is_present(value.clone()), value)).collect(), last);
    }
    values.push(last);
    let chosen = Value::new(lit(ScalarValue::Null), values[0].ty.clone()).taken_from(&values);
    Ok(Value { expr: coalesce_kernel().call(values, chosen.ty.clone()).expr, ..chosen })
}

pub(crate) fn coalesce_kernel() -> Kernel {
    let kernel = Kernel::new("first_present", |arguments| {
        let mut result = arguments.array(0)?;
        for next in &arguments.values[1..] {
            if result.null_count() > 0 {
                result = zip(&is_not_null(&result)?, &Arc::clone(&result), &*arguments.datum(next))?;
            }
        }
        Ok(result)
    });
    kernel.safe()
}

/// Makes `b <> 0 AND a / b > 1` divide only where `b` is not zero. DataFusion works out both sides for every row.
///
/// In a filter, unknown is as good as false.
#[recursive::recursive]
pub(crate) fn guarded(expr: Expr, is_filter: bool) -> datafusion::error::Result<Expr> {
    let operator = match &expr {
        Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => *op,
        _ => return Ok(tree::map_children(expr, &mut |part| guarded(part, false).map(Transformed::yes))?.data),
    };
    if !can_fail(&expr) {
        return Ok(expr);
    }
    let tests = split_binary_owned(expr, operator).into_iter().map(|test| guarded(test, is_filter));
    let (fallible, safe): (Vec<Expr>, Vec<Expr>) =
        tests.collect::<Result<Vec<_>, _>>()?.into_iter().partition(can_fail);
    let mut tests = if safe.is_empty() { Vec::new() } else { vec![joined(safe, operator)] };
    tests.extend(fallible);
    let undecided = (!is_filter).then(|| joined(tests.clone(), operator));
    let last = tests.pop();
    let decides = |test: Expr| match operator {
        Operator::Or => (test.into(), lit(true).into()),
        _ if is_filter => (test.is_not_true().into(), lit(false).into()),
        _ => (test.is_false().into(), lit(false).into()),
    };
    Ok(Expr::Case(Case::new(None, tests.into_iter().map(decides).collect(), undecided.or(last).map(Box::new))))
}

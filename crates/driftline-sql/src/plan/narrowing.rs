//! Rewrites that leave rows out sooner than the query does.

use datafusion::logical_expr::Expr;

use super::estimate::is_key;
use super::{JoinKind, Node, Rel, names_in};
use crate::value::arithmetic::can_fail_or_overflow;

/// A list of keys is read a second time if it has at most this share of the rows that it thins out, and keeps as little of its own.
const SMALL_SHARE: f64 = 0.25;

/// Moves tests beneath new columns that they do not need, to where they may be the keys of joins.
pub(super) fn filtered_first(rel: &Rel) -> Option<Rel> {
    let Node::Filter { input, tests } = rel.node() else { return None };
    let Node::Extend { input: rows, definitions } = input.node() else { return None };
    let (first, later): (Vec<Expr>, _) =
        tests.iter().cloned().partition(|test| names_in([test]).all(|name| rows.has_column(name)));
    // One that can fail may need any of the others to guard it.
    let can_move = !first.is_empty() && !first.iter().any(|test| test.is_volatile() || can_fail_or_overflow(test));
    can_move.then(|| rows.clone().filter(first).extend(definitions.clone()).filter(later))
}

/// A correlated aggregate is worked out for every key of its table. This leaves out keys that no `outer` row can have.
pub(super) fn wanted_groups(outer: &Rel, groups: &Rel, tests: &[Expr]) -> Option<Rel> {
    let Node::Aggregate { input, keys, calls } = groups.node() else { return None };
    let most_rows = input.estimate().filter(|_| !keys.is_empty())?.unfiltered * SMALL_SHARE;
    let is_worth_reading = |source: &Rel| {
        let is_small = source.estimate().is_some_and(|it| it.unfiltered <= most_rows && it.share_kept() <= SMALL_SHARE);
        is_small && source.is_repeatable() && !source.columns().iter().any(|var| input.has_column(&var.name))
    };
    filtered_tables(outer).into_iter().find_map(|source| {
        let test = tests
            .iter()
            .find(|test| is_key(test, source, input) && !can_fail_or_overflow(test) && !test.is_volatile())?;
        let rows = || input.clone().join(source.clone(), JoinKind::Semi, vec![test.clone()]);
        is_worth_reading(source).then(|| rows().aggregate(keys.clone(), calls.clone()))
    })
}

/// Each row of the plan has, in the columns of any of these, the values of one of its rows.
fn filtered_tables(rel: &Rel) -> Vec<&Rel> {
    let mut found = Vec::new();
    let mut waiting = vec![rel];
    while let Some(part) = waiting.pop() {
        match part.node() {
            Node::Filter { tests, .. } if !part.has_join() => {
                found.extend((!tests.iter().any(can_fail_or_overflow)).then_some(part))
            }
            Node::Filter { input, .. } | Node::Extend { input, .. } => waiting.push(input),
            Node::Join { left, right, kind: JoinKind::Inner, .. } => waiting.extend([left, right]),
            _ => {}
        }
    }
    found
}

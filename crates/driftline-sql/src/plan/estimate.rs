//! Rough counts of a plan's rows, from those of its tables alone. They choose among plans, and never change an answer.

use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::{JoinKind, Node, Rel, names_in};

/// The shares of rows that are taken to pass a test of each sort.
const EQUAL: f64 = 0.1;
const MATCHING: f64 = 0.2;
const BEYOND_BOUND: f64 = 0.4;
const UNKNOWN: f64 = 0.5;
const ROWS_PER_GROUP: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub rows: f64,
    /// What it would have with no filters.
    pub unfiltered: f64,
}

impl Estimate {
    fn of_rows(rows: f64) -> Self {
        Self { rows: rows.max(1.0), unfiltered: rows.max(1.0) }
    }

    fn with_rows(self, rows: f64) -> Self {
        Self { rows: rows.clamp(1.0, self.unfiltered), ..self }
    }

    pub(super) fn share_kept(self) -> f64 {
        self.rows / self.unfiltered
    }

    fn filtered<'a>(self, tests: impl IntoIterator<Item = &'a Expr>) -> Self {
        self.with_rows(self.rows * tests.into_iter().map(selectivity).product::<f64>())
    }

    /// As in most schemas, each row of the larger table is taken to refer to one of the smaller.
    pub(super) fn joined_by_key(self, other: Self) -> Self {
        let whole = Self::of_rows(self.unfiltered.max(other.unfiltered));
        whole.with_rows(whole.rows * self.share_kept() * other.share_kept())
    }
}

/// `None` if one of its tables does not say how many rows it has.
#[recursive::recursive]
pub(super) fn estimate(node: &Node) -> Option<Estimate> {
    Some(match node {
        Node::Scan { table, .. } => Estimate::of_rows(*table.provider.statistics()?.num_rows.get_value()? as f64),
        Node::OneRow => Estimate::of_rows(1.0),
        Node::Aggregate { keys, .. } if keys.is_empty() => Estimate::of_rows(1.0),
        Node::Aggregate { input, .. } => {
            let input = input.estimate()?;
            Estimate::of_rows(input.unfiltered / ROWS_PER_GROUP).with_rows(input.rows / ROWS_PER_GROUP)
        }
        Node::Extend { input, .. } | Node::Window { input, .. } | Node::Sort { input, .. } => input.estimate()?,
        Node::Filter { input, tests } => input.estimate()?.filtered(tests),
        Node::Limit { input, fetch, .. } => {
            let input = input.estimate()?;
            input.with_rows(fetch.map_or(input.rows, |fetch| input.rows.min(fetch as f64)))
        }
        Node::Join { left, right, kind, tests } => of_join(left, right, kind, tests)?,
        Node::Union { branches, .. } => {
            Estimate::of_rows(branches.iter().map(|(branch, _)| Some(branch.estimate()?.rows)).sum::<Option<f64>>()?)
        }
        Node::Unnest { .. } | Node::Recursive { .. } => return None,
    })
}

fn of_join(left: &Rel, right: &Rel, kind: &JoinKind, tests: &[Expr]) -> Option<Estimate> {
    let ours = left.estimate()?;
    let theirs = right.estimate()?;
    let (keys, others): (Vec<&Expr>, Vec<&Expr>) = tests.iter().partition(|test| is_key(test, left, right));
    let pairs = if keys.is_empty() { Estimate::of_rows(ours.rows * theirs.rows) } else { ours.joined_by_key(theirs) };
    let pairs = pairs.filtered(others);
    Some(match kind {
        JoinKind::Inner => pairs,
        JoinKind::Left => pairs.with_rows(pairs.rows.max(ours.rows)),
        JoinKind::Right => pairs.with_rows(pairs.rows.max(theirs.rows)),
        JoinKind::Full => Estimate::of_rows(ours.rows + theirs.rows),
        JoinKind::Semi => ours.with_rows(ours.rows * theirs.share_kept()),
        JoinKind::RightSemi => theirs.with_rows(theirs.rows * ours.share_kept()),
        JoinKind::Anti => ours.with_rows(ours.rows * UNKNOWN),
        JoinKind::RightAnti => theirs.with_rows(theirs.rows * UNKNOWN),
        JoinKind::Mark(_) => ours,
    })
}

/// Whether it says that a value of one side equals a value of the other.
pub(super) fn is_key(test: &Expr, one: &Rel, other: &Rel) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) = test else {
        return false;
    };
    let is_of = |side: &Expr, rel: &Rel| side.any_column_refs() && names_in([side]).all(|name| rel.has_column(name));
    (is_of(left, one) && is_of(right, other)) || (is_of(left, other) && is_of(right, one))
}

#[recursive::recursive]
fn selectivity(test: &Expr) -> f64 {
    let unless = |is_negated: bool, share: f64| if is_negated { 1.0 - share } else { share };
    match test {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => match op {
            Operator::And => split_binary(test, *op).into_iter().map(selectivity).product(),
            Operator::Or => split_binary(test, *op).into_iter().map(selectivity).sum::<f64>().min(1.0),
            Operator::Eq | Operator::IsNotDistinctFrom => EQUAL,
            Operator::NotEq | Operator::IsDistinctFrom => 1.0 - EQUAL,
            _ => BEYOND_BOUND,
        },
        Expr::InList(among) => unless(among.negated, (EQUAL * among.list.len() as f64).min(UNKNOWN)),
        Expr::Like(like) => unless(like.negated, MATCHING),
        Expr::Not(inner) => 1.0 - selectivity(inner),
        Expr::IsNull(_) => EQUAL,
        Expr::IsNotNull(_) => 1.0 - EQUAL,
        _ => UNKNOWN,
    }
}

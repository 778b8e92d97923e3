//! The order that a plan's rows are expected in. DataFusion drops any sort that no step above it asks for.

use datafusion::logical_expr::SortExpr;

use super::{JoinKind, Node, Origin, Rel};

/// The input whose rows it passes on, or expands, in their order.
fn passed_on(rel: &Rel) -> Option<&Rel> {
    match rel.node() {
        Node::Extend { input, .. }
        | Node::Filter { input, .. }
        | Node::Limit { input, .. }
        | Node::Unnest { input, .. } => Some(input),
        _ => None,
    }
}

/// That of an `ORDER BY` beneath it.
#[recursive::recursive]
pub(crate) fn sorted_by(rel: &Rel) -> Vec<SortExpr> {
    let keys = match rel.node() {
        Node::Sort { keys, .. } => return keys.clone(),
        Node::Scan { table, vars } if let Origin::Shared { rel: shared, .. } = &table.origin => {
            let renamed = shared.columns().iter().zip(vars).map(|(old, new)| (old.expr(), new.expr())).collect();
            let rename = |key: SortExpr| Some(key.with_expr(super::replaced(key.expr.clone(), &renamed).ok()?));
            return sorted_by(shared).into_iter().map_while(rename).collect();
        }
        Node::Window { input, .. } => sorted_by(input),
        Node::Join { left, kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), .. } => sorted_by(left),
        Node::Join { left, right, kind: JoinKind::Inner, .. } if left.is_one_row() => sorted_by(right),
        _ => passed_on(rel).map(sorted_by).unwrap_or_default(),
    };
    match rel.node() {
        Node::Unnest { position, .. } if !keys.is_empty() => [keys, vec![position.expr().sort(true, false)]].concat(),
        _ => keys,
    }
}

/// The plan, sorted again if it takes that to give its rows in the order of an `ORDER BY` beneath it.
pub(crate) fn in_its_order(rel: Rel) -> Rel {
    let mut top = &rel;
    while let Node::Extend { input, .. } | Node::Limit { input, .. } = top.node() {
        top = input;
    }
    let keys = if matches!(top.node(), Node::Sort { .. }) { Vec::new() } else { sorted_by(&rel) };
    rel.sort(keys)
}

/// Keys that keep the items of each list in order, among rows that a sort takes for equal.
pub(crate) fn item_positions(rel: &Rel) -> Vec<SortExpr> {
    let position = |rel: &Rel| match rel.node() {
        Node::Unnest { position, .. } => Some(position.expr().sort(true, false)),
        _ => None,
    };
    let mut keys: Vec<_> = std::iter::successors(Some(rel), |rel| passed_on(rel)).filter_map(position).collect();
    keys.reverse();
    keys
}

/// Whether its rows come in the order of their files, if one thread reads them.
#[recursive::recursive]
pub(crate) fn has_file_order(rel: &Rel) -> bool {
    match rel.node() {
        Node::Scan { .. } => true,
        Node::Window { input, .. } => has_file_order(input),
        Node::Union { branches, .. } => branches.iter().any(|(branch, _)| has_file_order(branch)),
        _ => passed_on(rel).is_some_and(has_file_order),
    }
}

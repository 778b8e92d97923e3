//! Orders the tables of `FROM a, b, c` so that each is joined to one before it.

use std::collections::{HashMap, HashSet};

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::{JoinKind, Node, Rel, names_in};

/// The same rows, if it is a cross join that `tests` will filter.
pub(super) fn connected(rel: Rel, tests: &[Expr]) -> Rel {
    let mut tables = Vec::new();
    let mut waiting = vec![&rel];
    while let Some(part) = waiting.pop() {
        match part.node() {
            Node::Join { left, right, kind: JoinKind::Inner, tests } if tests.is_empty() => {
                waiting.extend([right, left])
            }
            _ => tables.push(part),
        }
    }
    if tables.len() < 3 {
        return rel;
    }
    let columns =
        tables.iter().enumerate().flat_map(|(at, table)| table.columns().iter().map(move |it| (&*it.name, at)));
    let owners: HashMap<&str, usize> = columns.collect();
    let owner_of = |side: &Expr| {
        let owners: HashSet<usize> = names_in([side]).filter_map(|name| owners.get(name).copied()).collect();
        owners.iter().next().copied().filter(|_| owners.len() == 1)
    };
    let mut neighbours = vec![Vec::new(); tables.len()];
    for test in tests {
        if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = test
            && let (Some(ours), Some(theirs)) = (owner_of(left), owner_of(right))
        {
            neighbours[ours].push(theirs);
            neighbours[theirs].push(ours);
        }
    }
    let mut remaining: Vec<usize> = (0..tables.len()).collect();
    let mut is_reached = vec![false; tables.len()];
    let mut joined: Option<Rel> = None;
    while !remaining.is_empty() {
        let next = remaining.remove(remaining.iter().position(|table| is_reached[*table]).unwrap_or(0));
        neighbours[next].iter().for_each(|neighbour| is_reached[*neighbour] = true);
        let table = tables[next].clone();
        joined = Some(match joined {
            Some(joined) => joined.join(table, JoinKind::Inner, Vec::new()),
            None => table,
        });
    }
    joined.unwrap_or_else(|| rel.clone())
}

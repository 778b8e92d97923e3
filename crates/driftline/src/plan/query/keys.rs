//! How a query's text comes to mean the key that both sides of a join share.

use std::ops::ControlFlow;

use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Distinct, Expr, OrderBy, Query, Select, SelectItem, Value, VisitMut, VisitorMut, visit_expressions,
};

use super::ast::{binary, normalized, quoted};
use super::joins::Offered;

/// The table of a key in a result. DataFusion does not let a bare `id` stand beside an `orders.id`.
const OWNER: &str = "shared";
/// An operator that no query can spell: `AS`, with [`OWNER`] for a table.
const AS_SHARED: &str = "as shared";

#[derive(Debug)]
pub(crate) struct SharedKey;

impl ExprPlanner for SharedKey {
    fn plan_binary_op(&self, call: RawBinaryExpr, _: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        Ok(match (&call.op, call.right.as_literal().and_then(|name| name.try_as_str()?)) {
            (BinaryOperator::Custom(op), Some(name)) if op == AS_SHARED => {
                PlannerResult::Planned(call.left.alias_qualified(Some(OWNER), name))
            }
            _ => PlannerResult::Original(call),
        })
    }
}

/// A column as a part of the result. It keeps its table, if it has one, so that the query can name it by that.
pub(super) fn item_of(column: &Offered) -> SelectItem {
    match column.value.clone() {
        expr @ Expr::CompoundIdentifier(_) => SelectItem::UnnamedExpr(expr),
        expr => SelectItem::ExprWithAlias { expr, alias: quoted(&column.name) },
    }
}

/// Spells the keys in all of a `SELECT` but its `FROM`.
pub(super) fn spell_in_select(select: &mut Select, order: &mut Option<OrderBy>, columns: &[Offered]) {
    // In ORDER BY and DISTINCT ON, a name is first that of a column of the result.
    let mut sortable = columns.to_vec();
    sortable.retain_mut(|column| {
        let Some(at) = select.projection.iter().position(|item| column.is_key && *item == item_of(column)) else {
            return select.projection.iter().all(|item| name_of(item).as_ref() != Some(&column.name));
        };
        if matches!(column.value, Expr::CompoundIdentifier(_)) {
            return true;
        }
        let has_namesake = has_namesake(&column.name, select, order);
        if has_namesake {
            let name = Expr::value(Value::SingleQuotedString(column.name.clone()));
            let owned = binary(column.value.clone(), BinaryOperator::Custom(AS_SHARED.into()), name);
            select.projection[at] = SelectItem::UnnamedExpr(owned);
            if select.distinct == Some(Distinct::Distinct) {
                column.value = Expr::CompoundIdentifier(vec![quoted(OWNER), quoted(&column.name)]);
            }
        }
        has_namesake
    });
    let (from, mut distinct) = (std::mem::take(&mut select.from), select.distinct.take());
    spell(select, columns);
    spell(&mut distinct, &sortable);
    spell(order, &sortable);
    (select.from, select.distinct) = (from, distinct);
}

/// Whether one side's own column of this name may be selected, or is sorted by.
fn has_namesake(name: &str, select: &Select, order: &Option<OrderBy>) -> bool {
    let is_namesake = |expr: &Expr| match expr {
        Expr::CompoundIdentifier(parts) => parts.last().is_some_and(|last| normalized(last) == name),
        _ => false,
    };
    let may_be_namesake = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) => is_namesake(expr),
        other => matches!(other, SelectItem::QualifiedWildcard(..)),
    };
    let stop_at_namesake =
        |expr: &Expr| if is_namesake(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    select.projection.iter().any(may_be_namesake) || visit_expressions(order, stop_at_namesake).is_break()
}

fn name_of(item: &SelectItem) -> Option<String> {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(normalized(alias)),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last().map(normalized),
        _ => None,
    }
}

/// Replaces each bare name of a key with its value, except in subqueries, which have columns of their own.
pub(super) fn spell(node: &mut impl VisitMut, columns: &[Offered]) {
    let is_alone = |key: &&Offered| columns.iter().filter(|other| other.name == key.name).count() == 1;
    let keys = columns.iter().filter(|column| column.is_key).filter(is_alone).collect();
    let _ = node.visit(&mut Keys { keys, depth: 0 });
}

struct Keys<'a> {
    keys: Vec<&'a Offered>,
    depth: usize,
}

impl VisitorMut for Keys<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (Expr::Identifier(name), 0) = (&*expr, self.depth)
            && let Some(key) = self.keys.iter().find(|key| key.name == normalized(name))
        {
            *expr = key.value.clone();
        }
        ControlFlow::Continue(())
    }
}

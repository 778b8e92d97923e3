//! Walks over DataFusion's expressions and plans, and a map with expressions for keys.
//!
//! DataFusion's own walks are compiled anew for each closure, and the `Hash` of an expression brings in that of sqlparser's
//! whole syntax tree. These are compiled once, which keeps the crate small and quick to build.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

type Rewrite<'a, T> = &'a mut dyn FnMut(T) -> Result<Transformed<T>>;

pub(crate) fn map_children(expr: Expr, rewrite: Rewrite<Expr>) -> Result<Transformed<Expr>> {
    expr.map_children(rewrite)
}

#[recursive::recursive]
pub(crate) fn transform_up(expr: Expr, rewrite: Rewrite<Expr>) -> Result<Transformed<Expr>> {
    map_children(expr, &mut |child| transform_up(child, rewrite))?.transform_parent(&mut *rewrite)
}

#[recursive::recursive]
pub(crate) fn transform_down(expr: Expr, rewrite: Rewrite<Expr>) -> Result<Transformed<Expr>> {
    rewrite(expr)?.transform_children(|expr| map_children(expr, &mut |child| transform_down(child, rewrite)))
}

pub(crate) fn map_expressions(plan: LogicalPlan, rewrite: Rewrite<Expr>) -> Result<Transformed<LogicalPlan>> {
    plan.map_expressions(rewrite)
}

/// Each step after its inputs and its subqueries.
pub(crate) fn transform_plan(plan: LogicalPlan, rewrite: Rewrite<LogicalPlan>) -> Result<LogicalPlan> {
    Ok(plan.transform_up_with_subqueries(rewrite)?.data)
}

pub(crate) fn for_each_child<'a>(expr: &'a Expr, visit: &mut dyn FnMut(&'a Expr)) {
    // The visit cannot fail.
    let _ = expr.apply_children(|child| {
        visit(child);
        Ok(TreeNodeRecursion::Continue)
    });
}

/// Whether it, or any part of it, passes the test.
#[recursive::recursive]
pub(crate) fn any_part(expr: &Expr, test: &mut dyn FnMut(&Expr) -> bool) -> bool {
    let mut is_found = test(expr);
    for_each_child(expr, &mut |child| is_found = is_found || any_part(child, test));
    is_found
}

#[derive(Debug)]
pub(crate) struct ExprMap<V> {
    buckets: HashMap<u64, Vec<(Expr, V)>>,
}

impl<V> ExprMap<V> {
    pub(crate) fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    pub(crate) fn get(&self, key: &Expr) -> Option<&V> {
        self.buckets.get(&hash_of(key))?.iter().rfind(|(known, _)| known == key).map(|(_, value)| value)
    }

    /// It hides any earlier value of the key.
    pub(crate) fn insert(&mut self, key: Expr, value: V) {
        self.buckets.entry(hash_of(&key)).or_default().push((key, value));
    }
}

impl<V> Default for ExprMap<V> {
    fn default() -> Self {
        Self { buckets: HashMap::new() }
    }
}

impl<V> FromIterator<(Expr, V)> for ExprMap<V> {
    fn from_iter<I: IntoIterator<Item = (Expr, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}

/// Equal expressions have equal hashes, and few others do.
fn hash_of(expr: &Expr) -> u64 {
    let mut hasher = DefaultHasher::new();
    let mut waiting = vec![expr];
    while let Some(part) = waiting.pop() {
        std::mem::discriminant(part).hash(&mut hasher);
        match part {
            Expr::Column(column) => column.name.hash(&mut hasher),
            Expr::Literal(value, _) => value.hash(&mut hasher),
            Expr::BinaryExpr(binary) => binary.op.hash(&mut hasher),
            Expr::ScalarFunction(call) => call.name().hash(&mut hasher),
            Expr::AggregateFunction(call) => call.func.name().hash(&mut hasher),
            _ => {}
        }
        for_each_child(part, &mut |child| waiting.push(child));
    }
    hasher.finish()
}

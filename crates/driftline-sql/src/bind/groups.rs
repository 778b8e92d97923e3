//! What a query's expressions ask of its groups.

use std::collections::HashSet;

use datafusion::logical_expr::Expr as PlanExpr;

use crate::aggregates::Aggregation;
use crate::plan::{Var, names_in};
use crate::tree::ExprMap;
use crate::value::Value;

#[derive(Debug, Default)]
pub(super) struct Grouping {
    pub aggregations: Vec<(Var, Aggregation)>,
    /// Among `aggregations`, by their calls.
    pub positions: ExprMap<usize>,
    /// The calls of `grouping`.
    pub flags: Vec<(Var, Vec<PlanExpr>)>,
    /// The columns that the keys name, once there is a `GROUP BY`.
    pub key_columns: Option<HashSet<String>>,
    /// A test that every aggregate's rows must pass too, as in a pivot.
    pub filter: Option<Value>,
}

impl Grouping {
    pub(super) fn has_aggregates(&self) -> bool {
        !self.aggregations.is_empty()
    }

    pub(super) fn results(&self) -> impl Iterator<Item = &str> {
        self.aggregations.iter().map(|(var, _)| var).chain(self.flags.iter().map(|(var, _)| var)).map(|var| &*var.name)
    }

    /// Whether the rows are grouped, and this column has no part in a key.
    pub(super) fn leaves_out(&self, column: &Value, has_having: bool) -> bool {
        let is_key = |name: &str| self.key_columns.as_ref().is_some_and(|keys| keys.contains(name));
        (has_having || self.key_columns.is_some() || self.has_aggregates()) && !names_in([&column.expr]).all(is_key)
    }
}

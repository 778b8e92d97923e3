//! The dialect in a DataFusion session of someone else's, whose own parser and planner read the SQL.
//!
//! It gets our operators, casts, functions and exact sums. The other files here each correct one answer that DataFusion's
//! planner gets wrong, and that our own has no need of.

mod bags;
mod conditions;
mod dependent;
mod membership;
mod redefined;
mod totals;

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

pub use self::conditions::has_subquery;
use self::redefined::{Operators, OwnTypes, Redefinitions};
use crate::tree;

/// Doing it twice changes nothing. Functions that the session's owner has added stay as they are.
pub fn install(session: &SessionContext) {
    let shared = session.state_ref();
    let mut state = shared.write();
    let others = state.analyzer().rules.clone();
    if others.iter().any(|rule| rule.name() == Workarounds.name()) {
        return;
    }
    let rules = [Arc::new(Redefinitions) as _].into_iter().chain(others).chain([Arc::new(Workarounds) as _]).collect();
    let mut builder = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().into())
        .with_analyzer_rules(rules);
    builder.type_planner().get_or_insert(Arc::new(OwnTypes));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(Operators));
    builder.scalar_functions().get_or_insert_default().extend(redefined::scalar_functions(state.scalar_functions()));
    builder.aggregate_functions().get_or_insert_default().extend(redefined::aggregate_functions());
    if let Some(config) = builder.config() {
        let parser = &mut config.options_mut().sql_parser;
        parser.parse_float_as_decimal = true;
        parser.map_string_types_to_utf8view = false;
        parser.default_null_ordering = "nulls_last".into();
    }
    *state = builder.build();
}

/// Comes after types are settled, and changes no column's name or type.
#[derive(Debug)]
struct Workarounds;

impl AnalyzerRule for Workarounds {
    fn name(&self) -> &str {
        "driftline_workarounds"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rules = [
            dependent::refuse_unliftable,
            conditions::subqueries_after_join,
            totals::as_scalars,
            membership::with_unknown,
            bags::counting_repeats,
        ];
        let mut rewrite = |plan| rules.into_iter().try_fold(Transformed::no(plan), Transformed::transform_data);
        tree::transform_plan(plan, &mut rewrite)
    }
}

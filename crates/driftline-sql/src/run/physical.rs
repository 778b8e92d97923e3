//! Those of DataFusion's rules for physical plans that keep the answer.

use std::sync::Arc;

use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

/// It moves a projection beneath a sort-merge join, and leaves the join's condition reading the old positions.
const WRONG_FOR_MERGE_JOINS: &str = "ProjectionPushdown";

pub(super) fn rules(has_merge_joins: bool) -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| !(has_merge_joins && rule.name() == WRONG_FOR_MERGE_JOINS));
    rules
}

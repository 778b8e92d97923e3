//! DataFusion, set up to optimize and run plans that are already bound.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::push_down_limit::PushDownLimit;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::ordered::ReadAhead;
use crate::plan::lower::Lowered;
use crate::value::conditions::guarded;
use crate::{Fault, Host, Limits, Result, tree};

/// Past so many columns, the rules that look each one up among all others cost more than they save.
const MOST_COLUMNS_TO_TIDY: usize = 500;
/// One thread builds a hash table for all, which saves dealing out the other side's rows. The others wait meanwhile, so
/// this is the most rows times threads.
const SHARED_TABLE_ROWS: f64 = 4e6;
/// Whole numbers that lie within so wide a range are looked up in an array, of four bytes for each, and not by their hashes.
const WIDEST_KEY_RANGE: usize = 8 << 20;
const SLOW_WHEN_WIDE: [&str; 3] = ["FilterPushdown", "FilterPushdown(Post)", "ProjectionPushdown"];

pub(super) struct Engine {
    state: SessionState,
    optimizer: Optimizer,
    pub read_ahead: ReadAhead,
}

impl Engine {
    pub(super) fn new(
        host: &dyn Host,
        limits: Limits,
        saves_memory: bool,
        lowered: &Lowered,
        always_sorts: bool,
    ) -> Result<Self> {
        let width = lowered.width;
        let (mut config, runtime) = limits.setup(saves_memory)?;
        let options = config.options_mut();
        options.optimizer.max_passes = 1;
        options.optimizer.repartition_joins =
            saves_memory || lowered.most_held_rows * limits.threads as f64 > SHARED_TABLE_ROWS;
        // Our plans say of every column that it may be null, and have none of its metadata.
        options.execution.skip_physical_aggregate_schema_check = true;
        let mut config = host.restrict(config);
        if !config.repartition_joins() {
            config.options_mut().execution.perfect_hash_join_small_build_threshold = WIDEST_KEY_RANGE;
        }
        let state = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime);
        let mut physical_rules = super::physical::rules(saves_memory, always_sorts);
        physical_rules.retain(|rule| width <= MOST_COLUMNS_TO_TIDY || !SLOW_WHEN_WIDE.contains(&rule.name()));
        let state = state.with_physical_optimizer_rules(physical_rules).build();

        // Its simplifier is left out: binding has folded the constants, and some of its rules are wrong for nulls.
        let mut rules: Vec<Arc<dyn OptimizerRule + Send + Sync>> = vec![
            Arc::new(ExtractEquijoinPredicate::new()),
            Arc::new(PushDownFilter::new()),
            Arc::new(ExtractEquijoinPredicate::new()),
            Arc::new(PushDownLimit::new()),
            Arc::new(Guards),
        ];
        if width <= MOST_COLUMNS_TO_TIDY {
            rules.push(Arc::new(CommonSubexprEliminate::new()));
            rules.push(Arc::new(OptimizeProjections::new()));
        }
        Ok(Self { state, optimizer: Optimizer::with_rules(rules), read_ahead: ReadAhead::default() })
    }

    pub(super) fn physical(&self, plan: LogicalPlan) -> BoxFuture<'_, Result<Arc<dyn ExecutionPlan>>> {
        async move {
            let optimized = self.optimizer.optimize(plan, &self.state, |_, _| {})?;
            Ok(DefaultPhysicalPlanner::default().create_physical_plan(&optimized, &self.state).await?)
        }
        .boxed()
    }

    pub(super) fn execute(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        host: &dyn Host,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        match host.run_elsewhere(plan) {
            Some(batches) => Ok(batches.map_err(Fault::from).boxed()),
            None => self.read_ahead.in_order(Arc::clone(plan), &self.state.task_ctx()),
        }
    }
}

/// Applies [`guarded`], once the filters have found their places.
#[derive(Debug)]
struct Guards;

impl OptimizerRule for Guards {
    fn name(&self) -> &str {
        "guards"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> datafusion::error::Result<Transformed<LogicalPlan>> {
        match plan {
            LogicalPlan::TableScan(_) => Ok(Transformed::no(plan)),
            LogicalPlan::Join(mut join) => {
                join.filter = join.filter.map(|filter| guarded(filter, true)).transpose()?;
                if !config.options().optimizer.prefer_hash_join {
                    super::physical::fit_keys_to_merging(&mut join)?;
                }
                Ok(Transformed::yes(LogicalPlan::Join(join)))
            }
            _ => {
                let is_filter = matches!(plan, LogicalPlan::Filter(_));
                tree::map_expressions(plan, &mut |expr| guarded(expr, is_filter).map(Transformed::yes))
            }
        }
    }
}

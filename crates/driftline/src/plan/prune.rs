//! Skips the splits and the stored files whose own statistics rule out a query's filter.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use driftline_core::source::Bounds;
use driftline_core::target::{FileStatistics, LiveFile, TableFiles};
use driftline_sql::has_subquery;

use super::scan::{Task, all_tasks};
use super::table::TablePlan;
use crate::inspect::JudgedSource;

/// DataFusion's time to prepare a filter for statistics grows with the square of its size.
const MOST_PARTS: usize = 500;
const MOST_FILTERS: usize = 100;

/// A subquery cannot be put to statistics, and must stay in the plan to become a join.
pub(super) fn pushdown(filters: &[&Expr]) -> Vec<TableProviderFilterPushDown> {
    use TableProviderFilterPushDown::{Inexact, Unsupported};
    filters.iter().map(|filter| if has_subquery(filter) { Unsupported } else { Inexact }).collect()
}

fn predicate(schema: &SchemaRef, filters: &[Expr], state: &dyn Session) -> Result<Option<PruningPredicate>> {
    let is_short = |filter: &&Expr| {
        let mut parts = 0;
        let is_long = filter.exists(|_| {
            parts += 1;
            Ok(parts > MOST_PARTS)
        });
        is_long.is_ok_and(|is_long| !is_long)
    };
    let Some(filter) = conjunction(filters.iter().filter(is_short).take(MOST_FILTERS).cloned()) else {
        return Ok(None);
    };
    let filter = state.create_physical_expr(filter, &DFSchema::try_from(Arc::clone(schema))?)?;
    PruningPredicateBuilder::new().with_file_schema(Arc::clone(schema)).try_build(filter).map(Some)
}

pub(super) fn files_that_may_match<'a>(
    files: &'a TableFiles,
    columns: &[driftline_core::Column],
    schema: &SchemaRef,
    filters: &[Expr],
    state: &dyn Session,
) -> Result<Vec<&'a LiveFile>> {
    let live = files.live.iter();
    let Some(predicate) = predicate(schema, filters, state)? else { return Ok(live.collect()) };
    let may_match =
        predicate.prune(&StoredStatistics { columns, count: files.live.len(), files: files.statistics() })?;
    Ok(live.zip(may_match).filter_map(|(file, may_match)| may_match.then_some(file)).collect())
}

struct StoredStatistics<'a> {
    columns: &'a [driftline_core::Column],
    count: usize,
    files: Box<dyn FileStatistics + 'a>,
}

impl StoredStatistics<'_> {
    fn bounds(&self, column: &Column) -> Option<Bounds> {
        self.files.bounds(self.columns.iter().find(|known| known.name == column.name)?)
    }
}

impl PruningStatistics for StoredStatistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds(column)?.least)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds(column)?.greatest)
    }

    fn num_containers(&self) -> usize {
        self.count
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.files.null_counts(&column.name))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(self.files.row_counts())
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

pub(super) fn tasks_that_may_match(
    table: &TablePlan,
    schema: &SchemaRef,
    filters: &[Expr],
    state: &dyn Session,
) -> Result<Vec<Task>> {
    let Some(predicate) = predicate(schema, filters, state)? else { return Ok(all_tasks(table).collect()) };
    let mut tasks = Vec::new();
    for (source, scanned) in table.sources.iter().enumerate().filter(|(_, scanned)| !scanned.splits.is_empty()) {
        let statistics = SplitStatistics { table, scanned };
        let has_bounds = filters.iter().flat_map(Expr::column_refs).any(|column| statistics.bounds(column).is_some());
        let may_match = if has_bounds { predicate.prune(&statistics)? } else { vec![true; scanned.splits.len()] };
        tasks.extend(
            scanned
                .splits
                .iter()
                .zip(may_match)
                .filter(|(_, may_match)| *may_match)
                .map(|(&split, _)| Task { source, split }),
        );
    }
    Ok(tasks)
}

struct SplitStatistics<'a> {
    table: &'a TablePlan,
    scanned: &'a JudgedSource,
}

impl SplitStatistics<'_> {
    /// In the table's type. Numbers that became text sort another way, and a default is a value
    /// that no statistic knows.
    fn bounds(&self, column: &Column) -> Option<Bounds> {
        let place = self.table.columns.iter().position(|known| known.name == column.name)?;
        if let Some(value) = self.scanned.constant(place, self.scanned.splits.len()) {
            return Some(Bounds { least: Arc::clone(&value), greatest: value });
        }
        let Bounds { least, greatest } =
            self.scanned.source.bounds(self.scanned.places.iter().position(|found| *found == Some(place))?)?;
        let ty = &self.table.columns[place].ty;
        let keeps_order =
            ty.holds(&driftline_core::Type::from_arrow(least.data_type())) && self.table.defaults[place].is_none();
        let convert =
            |bound: &ArrayRef| driftline_values::convert(bound, ty, &mut Vec::new()).ok().filter(|_| keeps_order);
        Some(Bounds { least: convert(&least)?, greatest: convert(&greatest)? })
    }
}

impl PruningStatistics for SplitStatistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds(column)?.least)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds(column)?.greatest)
    }

    fn num_containers(&self) -> usize {
        self.scanned.splits.len()
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        None
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        None
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

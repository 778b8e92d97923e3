//! Judged files as a DataFusion table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;
use driftline_core::{Column, arrow_schema, audit};

use super::batches::Output;
use super::conform::with_defaults;
use super::narrow::narrowed;
use super::prune::{pushdown, tasks_that_may_match};
use super::scan::scan;
use super::table::TablePlan;
use crate::input::database::Queried;
use crate::request::Runtime;

#[derive(Debug)]
pub(crate) struct FilesProvider {
    runtime: Runtime,
    table: TablePlan,
    /// Its one source, if that is a database table to which filters and limits are sent.
    database: Option<Queried>,
    outputs: Vec<Output>,
    schema: SchemaRef,
}

impl FilesProvider {
    /// `extra` may name `_source_file` and `_source_row`, to come after the table's own columns.
    pub(crate) fn new(runtime: &Runtime, table: TablePlan, extra: &[&str]) -> Self {
        let output = |name: &&str| {
            if *name == audit::SOURCE_FILE { Output::SourceFile { dictionary: false } } else { Output::SourceRow }
        };
        let outputs = (0..table.columns.len()).map(Output::Column).chain(extra.iter().map(output)).collect();
        let columns: Vec<Column> =
            table.columns.iter().cloned().chain(extra.iter().map(|name| audit::column(name))).collect();
        Self { runtime: runtime.clone(), table, database: None, outputs, schema: arrow_schema(&columns) }
    }

    pub(crate) fn over(self, database: Option<Queried>) -> Self {
        Self { database, ..self }
    }
}

#[async_trait]
impl TableProvider for FilesProvider {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// A database's rows are not counted beforehand.
    fn statistics(&self) -> Option<Statistics> {
        let rows = self.table.sources.iter().map(|source| source.rows()).sum();
        self.database.is_none().then(|| driftline_sql::row_count(&self.schema, rows))
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(pushdown(filters))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let outputs: Vec<Output> = projection
            .map_or_else(|| self.outputs.clone(), |wanted| wanted.iter().map(|index| self.outputs[*index]).collect());
        let part = self.database.as_ref().and_then(|whole| narrowed(whole, &self.table, &outputs, filters, limit));
        let table = part.as_ref().unwrap_or(&self.table);
        let tasks = tasks_that_may_match(table, &self.schema, filters, state)?;
        // One partition makes a limit take the first rows, whatever the number of threads.
        let runs = if limit.is_some() { 1 } else { state.config().target_partitions() };
        let scanned = scan(&self.runtime, table, outputs.clone(), &tasks, Some(runs));
        with_defaults(table, &outputs, scanned)
    }
}

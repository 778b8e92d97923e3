//! A source that has been profiled and judged, ready to describe or to query.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::prelude::SessionContext;
use driftline_core::{Result, Type};

use super::rows::{Rows, SourceNotes};
use super::schema::Schema;
use super::timeline::Timeline;
use crate::input::database::Queried;
use crate::plan::{FilesProvider, StoredTable, TablePlan, from_datafusion, rows_in_order};
use crate::request::Runtime;

/// A folder of drops, a file or a lake table, as one table. It is of the files as they were when it
/// was opened, and fails if one changes before it is read.
#[derive(Clone, Debug)]
pub struct Table {
    runtime: Runtime,
    schema: Schema,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    /// With the database table that it reads, if it reads one.
    Files(Box<TablePlan>, Option<Queried>),
    Lake(StoredTable),
}

impl Table {
    pub(super) fn of_sources(runtime: &Runtime, schema: Schema, plan: TablePlan, database: Option<Queried>) -> Self {
        Self { runtime: runtime.clone(), schema, content: Content::Files(Box::new(plan), database) }
    }

    pub(super) fn of_lake(runtime: &Runtime, table: StoredTable, timeline: Timeline) -> Self {
        let files = table.files.live.len() as u64;
        let schema = Schema { columns: table.columns.clone(), files, timeline, ..Schema::default() };
        Self { runtime: runtime.clone(), schema, content: Content::Lake(table) }
    }

    pub(super) fn is_lake(&self) -> bool {
        matches!(self.content, Content::Lake(_))
    }

    /// Its columns, and what was found in opening it.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Streams its rows in the order of its files, with every batch in the one schema.
    pub async fn rows(&self) -> Result<Rows> {
        let runtime = self.runtime.begin();
        let frame = runtime.session()?.read_table(self.provider(&[])).map_err(from_datafusion)?;
        let (schema, batches) = rows_in_order(&runtime, frame).await?;
        let mut notes = SourceNotes::new(&runtime);
        notes.take_in(&self.schema, |_| true);
        Ok(Rows::new(&runtime, schema, batches).with_notes(notes))
    }

    /// Makes it a table of your own DataFusion session, which gets Driftline's operators, casts and functions too.
    pub fn register(&self, session: &SessionContext, name: &str) -> Result<()> {
        driftline_sql::install(session);
        session.register_table(name, self.provider(&[])).map(drop).map_err(from_datafusion)
    }

    /// Of `_source_file` and `_source_row`, those that it can add to its columns.
    pub(super) fn hidden_columns(&self) -> Vec<&'static str> {
        match &self.content {
            Content::Files(table, _) => table.hidden_columns(),
            Content::Lake(_) => Vec::new(),
        }
    }

    /// The positions of the columns in which no file has a value. Another program may have filled one of a lake's.
    pub(super) fn empty_columns(&self) -> Vec<usize> {
        let Content::Files(table, _) = &self.content else { return Vec::new() };
        let is_made = |place: &usize| table.defaults[*place].is_some() || table.rules.is_derived(*place);
        let is_empty =
            |place: &usize| table.columns[*place].annotations.untyped && table.columns[*place].ty == Type::TEXT;
        (0..table.columns.len()).filter(|place| is_empty(place) && !is_made(place)).collect()
    }

    pub(super) fn provider(&self, hidden_columns: &[&str]) -> Arc<dyn TableProvider> {
        match &self.content {
            Content::Files(table, database) => Arc::new(
                FilesProvider::new(&self.runtime, TablePlan::clone(table), hidden_columns).over(database.clone()),
            ),
            Content::Lake(table) => Arc::new(table.clone()),
        }
    }
}

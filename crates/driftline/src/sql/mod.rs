//! SQL over files and lake tables.

mod syntax;

use std::collections::HashMap;

use datafusion::common::TableReference;
use datafusion::config::Dialect;
use datafusion::execution::context::SQLOptions;
use driftline_core::{Error, Result};

use crate::feed::{Feed, read_text};
use crate::plan::from_datafusion;
use crate::{Engine, Rows, SourceOptions, Table};

impl Engine {
    /// Runs one query. A table is a quoted source, as in `from 'drops/*.csv'`, or one of the
    /// `sources`, which pair a name with a source. `options` apply to all sources that are files.
    pub async fn sql(&self, query: &str, sources: &[(String, String)], options: &SourceOptions) -> Result<Rows> {
        let feed = Feed::new(self, options).await?;
        self.monitor.unless_cancelled(run(&feed, query, sources)).await
    }

    /// As [`Self::sql`], for the query in a file.
    pub async fn sql_file(&self, path: &str, sources: &[(String, String)], options: &SourceOptions) -> Result<Rows> {
        self.sql(&read_text(path, "SQL file").await?, sources, options).await
    }
}

async fn run(feed: &Feed, query: &str, sources: &[(String, String)]) -> Result<Rows> {
    let session = feed.engine.session()?;
    let mut statement = session.state().sql_to_statement(query, &Dialect::Generic).map_err(from_datafusion)?;
    let mentions = syntax::mentions(&mut statement);

    let mut tables: Vec<(String, Table)> = Vec::new();
    for name in &mentions.quoted_tables {
        tables.push((name.clone(), feed.open(name, true).await?.swap_remove(0)));
    }
    for name in &mentions.bare_tables {
        if let Some((_, source)) = sources.iter().rfind(|(given, _)| given == name || given.to_lowercase() == *name) {
            tables.push((name.clone(), feed.open(source, true).await?.swap_remove(0)));
        }
    }
    let mut hidden = HashMap::new();
    for (name, table) in &tables {
        let mut named = table.hidden_columns();
        named.retain(|column| mentions.columns.contains(*column));
        session.register_table(TableReference::bare(name.as_str()), table.provider(&named)).map_err(from_datafusion)?;
        hidden.insert(name.clone(), named);
    }
    syntax::keep_out_of_wildcards(&mut statement, &hidden);

    let plan =
        session.state().statement_to_plan(statement).await.map_err(|error| with_advice(from_datafusion(error)))?;
    let only_queries = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    only_queries
        .verify_plan(&plan)
        .map_err(|error| from_datafusion(error).with_hint("`sql` only reads; -o FILE saves a result"))?;
    let frame = session.execute_logical_plan(plan).await.map_err(from_datafusion)?;
    Rows::of_frame(&feed.engine, frame, tables.iter().map(|(_, table)| table.schema())).await
}

fn with_advice(error: Error) -> Error {
    match error.to_string().strip_prefix("table 'datafusion.public.").and_then(|rest| rest.strip_suffix("' not found"))
    {
        Some(name) => Error::wrong_call(format!("there is no table `{name}`"))
            .with_hint(format!("put a path in single quotes, as in from '{name}', or give --source {name}=PATH")),
        None => error,
    }
}

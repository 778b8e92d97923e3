//! `schema`.

use clap::Args;
use driftline::{Branch, Dialect, Engine, Error, Result, SourceOptions, stem};

use crate::console::{Console, Flow};
use crate::flags::SourceFlags;
use crate::render;

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline schema drops
  driftline schema drops --html drift.html
  driftline schema drops --contract customers.yaml --ddl snowflake --table stg.customers")]
pub(crate) struct Schema {
    /// A file, folder, glob, URL or lake table, - for standard input, or a database with --table
    source: String,
    /// Print CREATE TABLE for --table, in postgres, mysql, sqlite, mssql, oracle, db2, snowflake, redshift or hive
    #[arg(long, value_name = "DIALECT")]
    ddl: Option<Dialect>,
    /// Show the columns that a load under --contract gives its rows or its rejects, from headers alone
    #[arg(long, value_name = "main|reject", requires = "contract")]
    branch: Option<Branch>,
    /// Write a page that shows the columns of every file at a glance
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ddl", "branch"])]
    html: Option<String>,
    #[command(flatten)]
    flags: SourceFlags,
}

impl Schema {
    pub(super) async fn run(self, engine: &Engine, console: Console) -> Result<()> {
        let options = SourceOptions::from(self.flags);
        let schema = match self.branch {
            Some(branch) => engine.branch_schema(&self.source, &options, branch).await?,
            None => engine.schema(&self.source, &options).await?,
        };
        console.warn(&schema.warnings, &schema.warning_codes);
        if let Some(path) = &self.html {
            super::save_page(path, &render::Page::of_schema(&self.source, &schema), console)?;
        }
        let table = options.table.as_deref().unwrap_or_else(|| stem(&self.source));
        let statements = self.ddl.map(|dialect| schema.ddl(dialect, table)).transpose()?;
        match (statements, console.wants_json) {
            (Some(statements), true) => {
                let mut object = serde_json::to_value(&schema).map_err(Error::internal)?;
                object["statements"] = statements.into();
                console.json(&object)?
            }
            (Some(statements), false) => console.print(render::statements(&statements))?,
            (None, true) => console.json(&schema)?,
            (None, false) if self.html.is_some() => Flow::Open,
            (None, false) => console.print(render::schema(&schema))?,
        };
        schema.refusal.map_or(Ok(()), Err)
    }
}

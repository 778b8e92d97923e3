//! `schema`.

use clap::Args;
use driftline::{Branch, Dialect, Engine, Error, Result, SourceOptions, stem};

use crate::caller::Output;
use crate::console::Console;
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
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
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
        match statements {
            Some(statements) => {
                let mut object = serde_json::to_value(&schema).map_err(Error::internal)?;
                object["statements"] = statements.as_slice().into();
                console.show(&object, || render::statements(&statements))?;
            }
            None => {
                if let Some(caller) = console.caller {
                    caller.take(Output::Picture(render::Page::of_schema(&self.source, &schema).fragment()));
                }
                console.show(&schema, || if self.html.is_some() { String::new() } else { render::schema(&schema) })?;
            }
        }
        schema.refusal.map_or(Ok(()), Err)
    }
}

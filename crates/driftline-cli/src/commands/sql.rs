//! `sql`.

use std::io::{self, IsTerminal};

use clap::Args;
use driftline::{Compression, Engine, Error, ErrorCode, Opt, Result, Script, SqlSession, Statement};
use futures::{FutureExt, TryStreamExt};

use crate::caller::Again;
use crate::console::Console;
use crate::flags::{SourceFlags, named_source};
use crate::output::{Format, Printer, warn_late, warn_of_sources};
use crate::{shell, signals};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline sql \"select country, sum(fee) from 'drops/*.csv' group by 1\"
  driftline sql \"summarize 'drops'\"
  driftline sql -f report.sql --source orders=lake/orders -o report.xlsx
  driftline sql \"select * from 'new.csv' join crm.customers using (id)\" --source crm=postgres://reader@db/crm
  driftline sql")]
pub(crate) struct Sql {
    /// The SQL, in which a path in single quotes is a table. Without it, a terminal gets a shell
    #[arg(conflicts_with = "file")]
    query: Option<String>,
    /// Read the SQL from a file
    #[arg(short, long, value_name = "FILE.sql")]
    file: Option<String>,
    /// Name a source, to use as a table. A database's tables are NAME.TABLE, and a contract's sections are tables too
    #[arg(long = "source", value_name = "NAME=SOURCE", value_parser = named_source)]
    sources: Vec<(String, String)>,
    /// How rows are printed
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "output")]
    format: Option<Format>,
    /// Show only the first and last of this many rows in a table [default: 40 on a terminal, and else all]
    #[arg(long, value_name = "N", conflicts_with = "output")]
    max_rows: Option<usize>,
    /// Save the last query's rows as .parquet, .csv, .json, .jsonl or .xlsx
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// How a Parquet file is compressed
    #[arg(long, value_name = "snappy|zstd|none", default_value_t)]
    compression: Compression,
    #[command(flatten)]
    flags: SourceFlags,
}

impl Sql {
    pub(crate) fn is_shell(&self) -> bool {
        self.query.is_none() && self.file.is_none() && self.output.is_none() && io::stdin().is_terminal()
    }

    async fn script(&self) -> Result<Script> {
        Ok(match (&self.query, self.file.as_deref()) {
            (Some(query), _) => Script::new(query, None),
            (None, None) if io::stdin().is_terminal() => Script::default(),
            (None, None | Some("-")) => {
                let read = tokio::task::spawn_blocking(|| io::read_to_string(io::stdin()));
                let read = read.await.map_err(Error::internal)?;
                let text = read.map_err(|error| Error::wrap(ErrorCode::InvalidSql, error).in_file("standard input"))?;
                Script::new(&text, None)
            }
            (None, Some(path)) => Script::read(path).await?,
        })
    }

    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let printer = Printer::new(self.format, self.max_rows, console);
        let script = match console.caller {
            Some(_) if self.query.is_none() && self.file.is_none() => Some(Script::default()),
            None if self.is_shell() => None,
            _ => Some(self.script().await?),
        };
        let mut session = engine.sql_session(&self.sources, &self.flags.into()).await?;
        session.compression = self.compression;
        let Some(script) = script else { return shell::run(engine, session, printer, console).await };
        let statements = session.with_parameters(script)?.statements;
        if statements.is_empty() {
            return Err(Error::new(ErrorCode::MissingOption, "there is no SQL to run")
                .with_hint(format!("give a query, or {}", Opt::File.with("FILE.sql"))));
        }
        let mut refusal = None;
        let mut has_printed = false;
        for (at, statement) in statements.iter().enumerate() {
            let is_last = at + 1 == statements.len();
            let output = self.output.as_ref().filter(|_| is_last);
            signals::stop_if_signalled()?;
            let rows = session.run(statement).await?;
            refusal = refusal.or(warn_of_sources(&mut session, rows.as_ref(), console));
            let late_warnings = rows.as_ref().map(driftline::Rows::late_warnings).unwrap_or_default();
            match (rows, output) {
                (Some(rows), Some(path)) => rows.save(path, self.compression).await?,
                (Some(rows), None) if let Some(caller) = console.caller => match is_last {
                    true => caller.take_rows(rows, again(&session, statement)),
                    false => rows.try_for_each(|_| async { Ok(()) }).await?,
                },
                (Some(_), None) if has_printed && matches!(printer.format, Format::Arrow) => {
                    return Err(Error::new(ErrorCode::ConflictingOptions, "an Arrow stream holds one query's rows")
                        .with_hint("save the others with COPY"));
                }
                (Some(rows), None) => {
                    has_printed = true;
                    printer.print(rows, console).await?;
                }
                (None, Some(_)) => {
                    return Err(Error::new(ErrorCode::ConflictingOptions, "the last statement gives no rows to save"));
                }
                (None, None) => {}
            }
            warn_late(&late_warnings, console);
        }
        refusal.map_or(Ok(()), Err)
    }
}

fn again(session: &SqlSession, query: &Statement) -> Again {
    let asked = (session.clone(), query.clone());
    Box::new(move || {
        let (mut session, query) = asked.clone();
        async move { session.run(&query).await?.ok_or_else(|| Error::internal("the query gave no rows")) }.boxed()
    })
}

//! SQL over files, lake tables and databases.

mod copy;
mod doubts;
mod parameters;
mod read;
mod records;
mod renames;
mod script;
mod tables;

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline_core::target::Compression;
use driftline_core::{Error, ErrorCode, Result};
use driftline_sql::{Answer, Outcome, Session, TokenKind, Usage, name_in_sql, tokens};
use futures::{FutureExt, StreamExt, TryStreamExt};

use self::doubts::with_migration_hint;
pub use self::script::{Script, Statement, without_passwords};
use self::tables::{Opening, Sources};
use super::open::{Depth, open};
use super::rows::{Rows, SourceNotes};
use crate::plan::checked_request;
use crate::request::{Runtime, SourceOptions, read_text};

impl Script {
    /// That in a file.
    pub async fn read(path: &str) -> Result<Self> {
        Ok(Self::new(&read_text(path, "SQL file").await?, Some(&driftline_db::without_password(path))))
    }
}

/// Statements that share sources, views and tables. Each reads its sources as they then are.
#[derive(Clone, Debug)]
pub struct SqlSession {
    sources: Sources,
    session: Session,
    /// Of the Parquet files that `COPY` writes.
    pub compression: Compression,
    /// What the sources have had to say since the last rows.
    notes: SourceNotes,
}

impl SourceNotes {
    fn add(&mut self, opening: &Opening, usage: &Usage) {
        let used =
            usage.tables.iter().flat_map(|(schema, used)| used.iter().map(|at| schema.field(*at).name().as_str()));
        let used: BTreeSet<&str> = used.collect();
        opening.tables().iter().for_each(|table| self.take_in(table.schema(), |column| used.contains(column)));
    }
}

impl SqlSession {
    pub(crate) async fn open(runtime: &Runtime, named: &[(String, String)], options: &SourceOptions) -> Result<Self> {
        let request = checked_request(runtime, options).await?;
        let sources = Sources { request, named: named.into(), input: Arc::default() };
        Ok(Self {
            sources,
            session: Session::default(),
            compression: Compression::default(),
            notes: SourceNotes::new(runtime),
        })
    }

    /// With the values that the engine was given for its placeholders.
    pub fn with_parameters(&self, script: Script) -> Result<Script> {
        match &self.sources.request.runtime.given.parameters {
            Some(given) => parameters::bind(script, given),
            None => Ok(script),
        }
    }

    /// Each statement is an operation of its own. One that makes, drops or saves something gives no rows.
    pub async fn run(&mut self, statement: &Statement) -> Result<Option<Rows>> {
        self.sources.request.runtime = self.sources.request.runtime.begin();
        self.run_unless_cancelled(statement).await
    }

    async fn run_unless_cancelled(&mut self, statement: &Statement) -> Result<Option<Rows>> {
        let runtime = self.sources.request.runtime.clone();
        runtime.unless_cancelled(self.carry_out(statement).boxed()).await
    }

    /// Those of the statements since the last that gave rows.
    pub fn take_notes(&mut self) -> SourceNotes {
        std::mem::replace(&mut self.notes, SourceNotes::new(&self.sources.request.runtime))
    }

    pub(crate) async fn only_result(mut self, script: Script) -> Result<Rows> {
        let mut results = Vec::new();
        for statement in &script.statements {
            results.extend(self.run_unless_cancelled(statement).await?);
        }
        let count = results.len();
        results
            .pop()
            .filter(|_| count == 1)
            .ok_or_else(|| Error::new(ErrorCode::InvalidSql, format!("there are {count} queries, not one")))
    }

    /// The rows of a script's last statement, in an order that is the same each time.
    pub(crate) async fn stable_result(mut self, script: Script) -> Result<Rows> {
        let Some((last, earlier)) = script.statements.split_last() else {
            return Err(Error::new(ErrorCode::InvalidSql, "there is no SQL to run"));
        };
        for statement in earlier {
            let writes = tokens(&statement.text).0.first().is_some_and(|first| first.is("copy"));
            if writes || self.run_unless_cancelled(statement).await?.is_some() {
                return Err(Error::new(
                    ErrorCode::InvalidSql,
                    "before the query, a load's script can only make views and tables",
                ));
            }
        }
        let mut opening = self.sources.opening();
        opening.parameters = &last.parameters;
        let answer = self.session.stable_query(&last.text, &opening).await;
        let answer = answer.map_err(|fault| with_migration_hint(last.locate(fault), &opening.tables()))?;
        self.notes.add(&opening, &answer.usage);
        Ok(self.rows(answer, last))
    }

    async fn carry_out(&mut self, statement: &Statement) -> Result<Option<Rows>> {
        let mut opening = self.sources.opening();
        opening.parameters = &statement.parameters;
        let outcome = self.session.run(&statement.text, &opening).await;
        let outcome = outcome.map_err(|fault| with_migration_hint(statement.locate(fault), &opening.tables()))?;
        let (answer, path, options) = match outcome {
            Outcome::Done => return Ok(None),
            Outcome::Made(usage) => {
                self.notes.add(&opening, &usage);
                self.notes.complete();
                return Ok(None);
            }
            Outcome::Rows(answer) => {
                self.notes.add(&opening, &answer.usage);
                return Ok(Some(self.rows(answer, statement)));
            }
            Outcome::Copy { rows, path, options } => (rows, path, options),
        };
        self.notes.add(&opening, &answer.usage);
        let saving = copy::saving(&options, self.compression)?;
        let rows = self.rows(answer, statement);
        self.notes = rows.notes().clone();
        rows.save_as(&path, saving).await?;
        self.notes.complete();
        Ok(None)
    }

    fn rows(&mut self, answer: Answer, statement: &Statement) -> Rows {
        let statement = statement.clone();
        let batches = answer.batches.map_err(move |fault| statement.locate(fault)).boxed();
        let mut rows = Rows::new(&self.sources.request.runtime, answer.schema, batches).with_notes(self.take_notes());
        rows.read_ahead = answer.read_ahead;
        rows
    }

    /// What could be typed in this unfinished SQL: tables, and the columns of those that it names.
    pub async fn words(&self, sql: &str) -> BTreeSet<String> {
        let defined = self.session.names();
        let mut words: BTreeSet<String> = self.sources.names().into_iter().chain(defined.clone()).collect();
        let mut names_a_view = false;
        let mut sources = Vec::new();
        for token in tokens(sql).0 {
            if token.kind == TokenKind::Text {
                sources.push(token.text);
            } else if defined.contains(&token.text) {
                let query = format!("from {}", name_in_sql(&token.text));
                let schema = self.session.columns(&query, &self.sources.opening()).await;
                words.extend(schema.iter().flat_map(|schema| schema.fields()).map(|field| field.name().clone()));
                names_a_view = true;
            } else {
                sources.extend(self.sources.named.iter().filter(|it| it.0 == token.text).map(|it| it.1.clone()));
            }
        }
        if sources.is_empty() && !names_a_view {
            sources.extend(self.sources.named.iter().map(|(_, source)| source.clone()));
        }
        for source in sources.iter().filter(|source| !["-", "", "/"].contains(&source.as_str())) {
            let tables = open(&self.sources.request, source, Depth::Headers).await.unwrap_or_default();
            words.extend(tables.iter().flat_map(|table| &table.schema().columns).map(|column| column.name.clone()));
        }
        words
    }
}

//! Statements that share views and tables.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{Schema, SchemaRef};
use driftline_core::ErrorCode;

use crate::bind::{Defined, distinct_names};
use crate::names::is_same_name;
use crate::plan::spool::Spool;
use crate::run::{Answer, Run};
use crate::syntax::ast::{IfExists, Name, Object, Query, Statement};
use crate::syntax::parse_statement;
use crate::{Fault, Host, Result, Table, Usage};

#[derive(Debug)]
pub enum Outcome {
    /// A view was made, or something was dropped.
    Done,
    /// A table was made from these columns.
    Made(Usage),
    Rows(Answer),
    /// For the host to write. The options are as in `(FORMAT csv, HEADER)`, with their keys in lower case.
    Copy {
        rows: Answer,
        path: String,
        options: Vec<(String, Option<String>)>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    /// By their names in lower case.
    defined: HashMap<String, Defined>,
}

impl Session {
    pub async fn run(&mut self, sql: &str, host: &dyn Host) -> Result<Outcome> {
        let parsed = parse_statement(sql, host.mask(), host.parameters())?;
        let mut run = Run::new(host, self.defined.clone());
        for path in &parsed.quoted_tables {
            run.open_quoted(path).await?;
        }
        Ok(match parsed.statement {
            Statement::Query(query) => Outcome::Rows(run.answer(&query).await?),
            Statement::Explain { query, runs } => Outcome::Rows(run.explain(&query, runs).await?),
            Statement::Copy { query, path, options } => {
                Outcome::Copy { rows: run.answer(&query).await?, path, options }
            }
            Statement::Create { object, name, query, if_exists } => {
                if !self.is_free(&name, object, if_exists, host)? {
                    return Ok(Outcome::Done);
                }
                let (defined, outcome) = define(run, object, &name, query).await?;
                self.defined.insert(name.text.to_lowercase(), defined);
                outcome
            }
            Statement::Drop { object, names, must_exist } => {
                names.iter().try_for_each(|name| self.drop_one(name, object, must_exist))?;
                Outcome::Done
            }
            Statement::Nothing => Outcome::Done,
            Statement::ShowTables => {
                let names = StringArray::from_iter_values(host.table_names().into_iter().chain(self.names()));
                Outcome::Rows(Answer::of_batch(RecordBatch::try_from_iter([("name", Arc::new(names) as _)])?))
            }
        })
    }

    /// Runs a statement that is just a query, and refuses any other.
    pub async fn query(&self, sql: &str, host: &dyn Host) -> Result<Answer> {
        Run::new(host, self.defined.clone()).answer(&*only_query(sql, host)?).await
    }

    /// As [`Self::query`], with the same rows in the same order each time, so that they can be known again.
    pub async fn stable_query(&self, sql: &str, host: &dyn Host) -> Result<Answer> {
        let mut run = Run::new(host, self.defined.clone());
        run.is_stable = true;
        run.answer(&*only_query(sql, host)?).await
    }

    /// The columns that a query would give.
    pub async fn columns(&self, sql: &str, host: &dyn Host) -> Result<SchemaRef> {
        Run::new(host, self.defined.clone()).columns(&*only_query(sql, host)?, None).await
    }

    /// Those of its views and tables.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.defined.keys().cloned().collect();
        names.sort();
        names
    }

    fn object(&self, name: &Name) -> Option<Object> {
        let defined = self.defined.get(&name.text.to_lowercase())?;
        Some(if matches!(defined, Defined::View(_)) { Object::View } else { Object::Table })
    }

    fn is_free(&self, name: &Name, object: Object, if_exists: IfExists, host: &dyn Host) -> Result<bool> {
        let is_hosts = host.table_names().iter().any(|known| is_same_name(known, &name.text));
        match (self.object(name), if_exists) {
            (None, _) if !is_hosts => Ok(true),
            (Some(known), IfExists::Replace) if known == object => Ok(true),
            (_, IfExists::Keep) => Ok(false),
            _ => Err(Fault::new(ErrorCode::NameClash, format!("there is already a table `{}`", name.text))
                .with_hint(format!(
                    "choose another name, or for one of this session write CREATE OR REPLACE {}",
                    word_for(object).to_uppercase()
                ))
                .at(name.place)),
        }
    }

    fn drop_one(&mut self, name: &Name, object: Object, must_exist: bool) -> Result<()> {
        if self.object(name) == Some(object) {
            self.defined.remove(&name.text.to_lowercase());
        } else if must_exist {
            let cause = format!("there is no {} `{}` that this session has made", word_for(object), name.text);
            return Err(Fault::no_table(&name.text, cause).with_hint("see SHOW TABLES").at(name.place));
        }
        Ok(())
    }
}

fn word_for(object: Object) -> &'static str {
    if object == Object::View { "view" } else { "table" }
}

fn only_query(sql: &str, host: &dyn Host) -> Result<Arc<Query>> {
    match parse_statement(sql, host.mask(), host.parameters())?.statement {
        Statement::Query(query) => Ok(query),
        _ => Err(Fault::unsupported("only a query can be run here")),
    }
}

async fn define(mut run: Run<'_>, object: Object, name: &Name, query: Arc<Query>) -> Result<(Defined, Outcome)> {
    if object == Object::View {
        return run.columns(&query, Some(name)).await.map(|_| (Defined::View(query), Outcome::Done));
    }
    let answer = run.answer(&query).await?;
    let fields = answer.schema.fields();
    let names = distinct_names(fields.iter().map(|field| field.name().as_str()));
    let fields: Vec<_> = fields.iter().zip(names).map(|(field, name)| field.as_ref().clone().with_name(name)).collect();
    let positions = (0..fields.len()).collect();
    let spool = Spool::new(Schema::new(fields).into());
    spool.fill(positions, answer.batches).await?;
    Ok((Defined::Table(Table::new(&name.text, Arc::new(spool))), Outcome::Made(answer.usage)))
}

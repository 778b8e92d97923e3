//! Opens the tables that a query names.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use driftline_contract::choices_hint;
use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_db::{Address, without_password};
use driftline_sql::{Host, Limits, TableArgument, TableName, Usage};
use driftline_store::Location;
use futures::stream::BoxStream;
use tokio::sync::OnceCell;

use super::{read, records, renames};
use crate::plan::StoredTable;
use crate::query::open::{Depth, only, open, open_one};
use crate::query::table::Table;
use crate::query::timeline::Timeline;
use crate::request::{Gathering, Request, relative_to};
use crate::target::tables_below;

/// A name that ends in one of these is a path, even without single quotes.
const FILE_ENDINGS: [&str; 9] = ["csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx", "gz", "zst"];

/// What a session's statements can read.
#[derive(Clone, Debug)]
pub(super) struct Sources {
    pub request: Request,
    /// Each source with its name.
    pub named: Vec<(String, String)>,
    /// Standard input can be read only once.
    pub input: Arc<OnceCell<Vec<Table>>>,
}

/// The tables of one statement.
pub(super) struct Opening<'a> {
    sources: &'a Sources,
    pub parameters: &'a [(usize, String)],
    opened: Mutex<Vec<Table>>,
}

impl Sources {
    pub(super) fn opening(&self) -> Opening<'_> {
        Opening { sources: self, parameters: &[], opened: Mutex::default() }
    }

    pub(super) fn names(&self) -> Vec<String> {
        let sections = self.request.sections().iter().map(|section| &section.rule.name);
        self.named.iter().map(|(name, _)| name).chain(sections).cloned().collect()
    }

    fn source_named(&self, wanted: &str) -> Option<&str> {
        self.named.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, source)| source.as_str())
    }

    fn located(&self, source: &str) -> String {
        relative_to(&self.request.runtime.given.base, source)
    }

    /// `name` is `table` or `schema.table`.
    async fn open_in_copy(&self, root: &str, name: &[String]) -> Result<Table> {
        let wanted = format!("/{}", name.join("/").to_lowercase());
        let folders = tables_below(&Location::parse(&self.located(root))?).await?;
        let mut found = folders.iter().filter(|(folder, _)| format!("/{folder}").to_lowercase().ends_with(&wanted));
        let (Some((folder, _)), None) = (found.next(), found.next()) else {
            let names: Vec<String> = folders.iter().map(|(folder, _)| folder.replace('/', ".")).collect();
            let error = Error::new(ErrorCode::TableNotFound, format!("it has no one table `{}`", name.join(".")));
            let hint = choices_hint(&name.join("."), &names.iter().map(String::as_str).collect::<Vec<_>>());
            return Err(error.in_file(root).with_hint(hint));
        };
        let source = format!("{root}/{folder}");
        only(self.open(&self.request, &source).await?, &source)
    }

    async fn open(&self, request: &Request, source: &str) -> Result<Vec<Table>> {
        let source = &self.located(source);
        let read = || open(request, source, Depth::Rejects);
        if source == "-" { self.input.get_or_try_init(read).await.cloned() } else { read().await }
    }

    async fn open_in(&self, address: &str, table: String) -> Result<Table> {
        if Address::parse(address)?.is_none() {
            let error =
                Error::new(ErrorCode::TableNotFound, format!("it is no database, and so has no table `{table}`"))
                    .in_file(address);
            return Err(error.with_hint("leave out the point and what follows it"));
        }
        let mut request = self.request.clone();
        request.options.table = Some(table);
        request.contract = None;
        open_one(&request, &self.located(address)).await
    }

    /// A source, or a section of one.
    async fn open_named(&self, wanted: &str) -> Result<Option<Table>> {
        let has_sections = !self.request.sections().is_empty();
        let mut found = None;
        for (name, source) in &self.named {
            let is_database = || Address::parse(source).is_ok_and(|address| address.is_some());
            // Which of several sources has sections is only known by opening them.
            if !name.eq_ignore_ascii_case(wanted) && (!has_sections || is_database()) {
                continue;
            } else if let Some(table) = self.request.runtime.given.tables.get(name) {
                return self.open_in(source, table.clone()).await.map(Some);
            } else if self.request.options.table.is_none() && Address::parse(source)?.is_some() {
                let error =
                    Error::new(ErrorCode::TableNotFound, format!("`{name}` is a database, which has many tables"));
                return Err(error.with_hint(format!("write {name}.TABLE, or {name}.SCHEMA.TABLE")));
            }
            for table in self.open(&self.request, source).await? {
                let section = table.schema().name.as_ref();
                let names = section.map_or_else(|| vec![name.clone()], |it| vec![it.clone(), format!("{name}_{it}")]);
                if names.iter().any(|name| name.eq_ignore_ascii_case(wanted)) && found.replace(table).is_some() {
                    let error =
                        Error::new(ErrorCode::TableNotFound, format!("more than one source has the table `{wanted}`"));
                    return Err(error.with_hint(format!(
                        "give each {} its own NAME, and write a section as NAME_SECTION",
                        Opt::Source
                    )));
                }
            }
        }
        Ok(found)
    }

    async fn open_path(&self, parts: &[String], is_quoted: bool) -> Result<Option<Table>> {
        let path = parts.join(".");
        let is_file =
            path.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending.to_lowercase().as_str()));
        Ok(match parts {
            [first, ..] if is_file && !is_quoted && self.source_named(first).is_none() => {
                Some(only(self.open(&self.request, &path).await?, &without_password(&path))?)
            }
            [source] if is_quoted => Some(only(self.open(&self.request, source).await?, &without_password(source))?),
            [name] => self.open_named(name).await?,
            [first, rest @ ..] => match if is_quoted { Some(first.as_str()) } else { self.source_named(first) } {
                Some(root) if self.request.runtime.given.copies.iter().any(|it| it.eq_ignore_ascii_case(first)) => {
                    Some(self.open_in_copy(root, rest).await?)
                }
                Some(address) => Some(self.open_in(address, rest.join(".")).await?),
                None => None,
            },
            [] => None,
        })
    }

    /// The arguments without a name, with its source for each word. `None` if one is something else.
    fn plain_arguments<'a>(&'a self, arguments: &'a [TableArgument]) -> Option<Vec<&'a str>> {
        let text = |argument: &'a TableArgument| match &argument.values[..] {
            [word] if argument.is_word => self.source_named(word),
            [text] => Some(text.as_str()),
            _ => None,
        };
        arguments.iter().filter(|argument| argument.name.is_none()).map(text).collect()
    }
}

impl Opening<'_> {
    pub(super) fn tables(&self) -> Vec<Table> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn offer(&self, name: &str, table: Table) -> driftline_sql::Table {
        let hidden = table.hidden_columns();
        let provider = table.provider(&hidden);
        let empty_columns = table.empty_columns();
        self.opened.lock().unwrap_or_else(PoisonError::into_inner).push(table);
        driftline_sql::Table { name: without_password(name), provider, hidden_columns: hidden.len(), empty_columns }
    }

    async fn call(&self, function: &str, arguments: &[TableArgument]) -> Result<Option<driftline_sql::Table>> {
        let Sources { request, .. } = self.sources;
        let plain = self.sources.plain_arguments(arguments).unwrap_or_default();
        let has_no_names = plain.len() == arguments.len();
        let as_table = |provider: Arc<dyn TableProvider>| driftline_sql::Table::new(function, provider);
        let example = match (function, &plain[..]) {
            (_, [source]) if read::is_reader(function) => {
                let tables = self.sources.open(&read::request_for(request, function, arguments).await?, source).await?;
                return Ok(Some(self.offer(source, only(tables, &without_password(source))?)));
            }
            ("as_of", [source, load]) if has_no_names && let Ok(load) = load.parse() => {
                let state =
                    driftline_lake::open(&Location::parse(&self.sources.located(source))?).await?.as_of(load).await?;
                return Ok(StoredTable::of(&state)
                    .map(|table| self.offer(function, Table::of_lake(&request.runtime, table, Timeline::default()))));
            }
            ("rejects", [target, table @ ..]) if has_no_names && table.len() < 2 => {
                return records::rejects(&self.sources.located(target), table.first().copied())
                    .await
                    .map(as_table)
                    .map(Some);
            }
            ("history", [target, table @ ..]) if has_no_names && table.len() < 2 => {
                return records::history(&self.sources.located(target), table.first().copied())
                    .await
                    .map(as_table)
                    .map(Some);
            }
            ("as_of", _) => "('lake/orders', 7), with the number of a load",
            ("rejects" | "history", _) => "('lake/orders'), or give a database and its table",
            _ if read::is_reader(function) => "('drops/*.csv', date_order => 'dmy'), with one file, folder or glob",
            _ => return Ok(None),
        };
        Err(Error::new(ErrorCode::InvalidSql, format!("`{function}` does not take these arguments"))
            .with_hint(format!("write {function}{example}")))
    }
}

#[async_trait]
impl Host for Opening<'_> {
    async fn open(&self, name: &TableName) -> Result<Option<driftline_sql::Table>> {
        match name {
            TableName::Path { parts, is_quoted } => {
                let table = self.sources.open_path(parts, *is_quoted).await?;
                Ok(table.zip(parts.last()).map(|(table, name)| self.offer(name, table)))
            }
            TableName::Call { function, arguments } => self.call(function, arguments).await,
        }
    }

    fn table_names(&self) -> Vec<String> {
        self.sources.names()
    }

    fn limits(&self) -> Limits {
        self.sources.request.runtime.limits()
    }

    fn approve(&self, usage: &Usage) -> Result<()> {
        renames::refuse_half_of_a_column(usage, &self.tables(), &self.sources.request.options)
    }

    fn mask(&self) -> fn(&str) -> String {
        without_password
    }

    fn parameters(&self) -> &[(usize, String)] {
        self.parameters
    }

    fn restrict(&self, config: SessionConfig) -> SessionConfig {
        self.sources.request.runtime.restrict(config)
    }

    fn run_elsewhere(&self, plan: &Arc<dyn ExecutionPlan>) -> Option<BoxStream<'static, Result<RecordBatch>>> {
        self.sources.request.runtime.run_on_cluster(plan, Gathering::Streamed)
    }
}

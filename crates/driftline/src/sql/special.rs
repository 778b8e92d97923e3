//! The tables that are not a source as it stands: a database's, a lake's past, and a target's books.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::datasource::MemTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, TableAlias, TableFactor, Value, VisitorMut,
};
use driftline_core::{Error, Result};
use driftline_db::without_password;
use futures::{TryStreamExt, stream};

use crate::plan::ast::{normalized, visit};
use crate::plan::{from_datafusion, to_datafusion};
use crate::{Engine, PastLoad, RejectsOptions};

#[derive(Debug)]
pub(super) enum Special {
    /// A quoted source with a password. A table's name is a part of the names of its results, so this needs another.
    Secret { source: String },
    /// `SOURCE.table`
    InDatabase { address: String, table: String },
    /// `as_of(SOURCE, LOAD)`
    AsOf { source: String, load: u64 },
    /// `rejects(TARGET [, TABLE])`
    Rejects { target: String, table: Option<String> },
    /// `history(TARGET [, TABLE])`
    History { target: String, table: Option<String> },
}

/// Gives each of them a plain name in the statement, under which it is to be registered.
pub(super) fn extract(statement: &mut Statement, sources: &[(String, String)]) -> Result<Vec<(String, Special)>> {
    let mut extractor = Extractor { sources, found: Vec::new(), error: None };
    visit(statement, &mut extractor);
    extractor.error.map_or(Ok(extractor.found), Err)
}

struct Extractor<'a> {
    sources: &'a [(String, String)],
    found: Vec<(String, Special)>,
    error: Option<Error>,
}

impl Extractor<'_> {
    /// A quoted source, or the name of one.
    fn source(&self, ident: &Ident) -> Option<String> {
        let named = || self.sources.iter().find(|(name, _)| name.eq_ignore_ascii_case(&ident.value));
        if ident.quote_style == Some('\'') { Some(ident.value.clone()) } else { named().map(|it| it.1.clone()) }
    }

    fn argument(&self, argument: &FunctionArg) -> Option<String> {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) = argument else { return None };
        match expression {
            Expr::Identifier(name) => self.source(name),
            Expr::Value(value) if let Value::Number(text, _) | Value::SingleQuotedString(text) = &value.value => {
                Some(text.clone())
            }
            _ => None,
        }
    }

    fn call(&mut self, function: &str, arguments: &[FunctionArg]) -> Option<Special> {
        let arguments: Option<Vec<String>> = arguments.iter().map(|argument| self.argument(argument)).collect();
        let example = match (function, arguments.as_deref().unwrap_or_default()) {
            ("as_of", [source, load]) if let Ok(load) = load.parse() => {
                return Some(Special::AsOf { source: source.clone(), load });
            }
            ("rejects", [target, rest @ ..]) if rest.len() < 2 => {
                return Some(Special::Rejects { target: target.clone(), table: rest.first().cloned() });
            }
            ("history", [target, rest @ ..]) if rest.len() < 2 => {
                return Some(Special::History { target: target.clone(), table: rest.first().cloned() });
            }
            ("as_of", _) => "('lake/orders', 7), with the number of a load",
            ("rejects" | "history", _) => "('lake/orders'), or give a database and its table",
            _ => return None,
        };
        let error = Error::wrong_call(format!("`{function}` does not take these arguments"));
        self.error = Some(error.with_hint(format!("write {function}{example}")));
        None
    }
}

impl VisitorMut for Extractor<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        let TableFactor::Table { name, alias, args, .. } = table else { return ControlFlow::Continue(()) };
        let mut parts: Vec<Ident> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
        let special = match (&mut parts[..], &args) {
            ([source], None) if source.quote_style == Some('\'') => {
                let shown = without_password(&source.value);
                (shown != source.value).then(|| Special::Secret { source: std::mem::replace(&mut source.value, shown) })
            }
            ([function], Some(call)) => self.call(&normalized(function), &call.args),
            ([source, rest @ ..], None) if !rest.is_empty() => self.source(source).map(|address| {
                let table = rest.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
                Special::InDatabase { address, table }
            }),
            _ => None,
        };
        if let (Some(special), Some(last)) = (special, parts.last()) {
            let own = format!("{}#{}", last.value, self.found.len() + 1);
            alias.get_or_insert_with(|| TableAlias {
                explicit: true,
                name: last.clone(),
                columns: Vec::new(),
                at: None,
            });
            (*name, *args) = (vec![Ident::with_quote('"', &own)].into(), None);
            self.found.push((own, special));
        }
        ControlFlow::Continue(())
    }
}

#[derive(Clone, Debug)]
struct Rejects {
    engine: Engine,
    target: String,
    options: RejectsOptions,
    schema: SchemaRef,
}

impl PartitionStream for Rejects {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { engine, target, options, schema } = self.clone();
        let rows = stream::once(async move { engine.rejects_with(&target, &options).await }).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(schema, rows.map_err(to_datafusion)))
    }
}

pub(super) async fn rejects(engine: &Engine, target: String, table: Option<String>) -> Result<Arc<dyn TableProvider>> {
    let options = RejectsOptions { table, ..RejectsOptions::default() };
    let schema = engine.rejects_with(&target, &options).await?.schema();
    let rejects = Rejects { engine: engine.clone(), target, options, schema: Arc::clone(&schema) };
    Ok(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(rejects)]).map_err(from_datafusion)?))
}

pub(super) fn history(loads: &[PastLoad]) -> Result<Arc<dyn TableProvider>> {
    let texts =
        |text: fn(&PastLoad) -> Option<String>| Arc::new(loads.iter().map(text).collect::<StringArray>()) as ArrayRef;
    let numbers = |number: fn(&PastLoad) -> Option<u64>| {
        Arc::new(loads.iter().map(|load| number(load).map(u64::cast_signed)).collect::<Int64Array>()) as ArrayRef
    };
    let times = TimestampMicrosecondArray::from_iter_values(loads.iter().map(|load| load.loaded_at.timestamp_micros()));
    let batch = RecordBatch::try_from_iter([
        ("load_id", numbers(|load| load.report.load_id)),
        ("loaded_at", Arc::new(times.with_timezone("UTC"))),
        ("job", texts(|load| Some(load.job.clone()))),
        ("status", texts(|load| Some(load.report.status.to_string()))),
        ("contract_version", numbers(|load| load.report.contract_version)),
        ("files_loaded", numbers(|load| Some(load.report.files.loaded))),
        ("rows_read", numbers(|load| Some(load.report.rows.read))),
        ("rows_loaded", numbers(|load| Some(load.report.rows.loaded))),
        ("rows_rejected", numbers(|load| Some(load.report.rows.rejected))),
        ("files", texts(|load| serde_json::to_string(&load.loaded_files).ok())),
        ("drift", texts(|load| serde_json::to_string(&load.report.drift).ok())),
        ("error", texts(|load| load.report.error.clone())),
    ])?;
    Ok(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]]).map_err(from_datafusion)?))
}

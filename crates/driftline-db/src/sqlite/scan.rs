//! Reads the selected rows twice: for their types, and then for their values.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::source::Split;
use driftline_core::{Column, Result, Type, Warning};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use rusqlite::{Connection, Rows};

use super::builder::Builder;
use super::catalogue::Described;
use super::declared::Declared;
use super::errors::explain;
use super::filters;
use super::measure::ValueStats;
use super::worker::{ResultSender, Worker};
use crate::sql::where_all;
use crate::{Chunk, CursorValue, Narrowing, Scan, Selection, Since, Table};

#[derive(Debug)]
pub(super) struct SqliteTable {
    pub described: Described,
    pub worker: Arc<Worker>,
}

#[derive(Debug)]
struct SqliteScan {
    columns: Vec<Column>,
    /// One for each column, quoted.
    names: Vec<String>,
    from: String,
    is_stored: bool,
    conditions: Vec<String>,
    limit_clause: String,
    warnings: Vec<Warning>,
    worker: Arc<Worker>,
}

#[async_trait]
impl Table for SqliteTable {
    fn columns(&self) -> &[Column] {
        &self.described.columns
    }

    async fn scan(&self, selection: &Selection) -> Result<Arc<dyn Scan>> {
        let Described { columns, names, from, is_stored } = &self.described;
        let since = match &selection.since {
            Some(Since::Value { column, least }) => at_least(&columns[*column], &names[*column], least),
            Some(Since::Position(_)) | None => None,
        };
        let conditions: Vec<String> = selection.filter.iter().cloned().chain(since).collect();
        let names_of = |chosen: &[usize]| chosen.iter().map(|at| names[*at].clone()).collect::<Vec<_>>();
        let measured: Vec<_> =
            selection.columns.iter().copied().filter(|at| columns[*at].annotations.measured).collect();
        let mut stats: Vec<_> = measured.iter().map(|at| ValueStats::new(declared(&columns[*at]))).collect();
        if !measured.is_empty() {
            let select = select(&names_of(&measured), from, &conditions);
            let work = async move |connection: &Connection, results: &ResultSender<_>| {
                measure(connection, &select, &mut stats, results).map_err(explain)?;
                results.send(stats).await
            };
            stats = self.worker.stream(work).try_concat().await?;
        }
        let mut columns: Vec<_> = selection.columns.iter().map(|at| columns[*at].clone()).collect();
        let unsettled = columns.iter_mut().filter(|column| column.annotations.measured);
        let settle = |(column, stats): (&mut Column, ValueStats)| {
            let earlier = selection.earlier_types.get(&column.name);
            stats.settle(column, earlier)
        };
        let warnings = unsettled.zip(stats).filter_map(settle).collect();
        Ok(Arc::new(SqliteScan {
            columns,
            names: names_of(&selection.columns),
            from: from.clone(),
            is_stored: *is_stored,
            conditions,
            limit_clause: String::new(),
            warnings,
            worker: Arc::clone(&self.worker),
        }))
    }
}

#[async_trait]
impl Scan for SqliteScan {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn splits(&self) -> Vec<Split> {
        vec![Split::default()]
    }

    async fn read(&self, _: &Split) -> Result<BoxStream<'static, Result<Chunk>>> {
        let select = select(&self.names, &self.from, &self.conditions) + &self.limit_clause;
        let columns = self.columns.clone();
        Ok(self.worker.stream(async move |connection, results| {
            let mut select = connection.prepare(&select).map_err(explain)?;
            let mut rows = select.query([]).map_err(explain)?;
            while let Some(chunk) = next_chunk(&mut rows, &columns)? {
                results.send(chunk).await?;
            }
            Ok(())
        }))
    }

    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan> {
        let more = narrowing.conditions(|at, test| {
            filters::condition(self.columns.get(at)?, self.names.get(at)?, self.is_stored, test)
        });
        Arc::new(Self {
            columns: narrowing.pick(&self.columns),
            names: narrowing.pick(&self.names),
            from: self.from.clone(),
            is_stored: self.is_stored,
            conditions: [self.conditions.clone(), more].concat(),
            limit_clause: narrowing.limit_clause(),
            warnings: Vec::new(),
            worker: Arc::clone(&self.worker),
        })
    }

    fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }
}

fn select(names: &[String], from: &str, conditions: &[String]) -> String {
    format!("select {} from {from}{}", names.join(", "), where_all(conditions))
}

fn declared(column: &Column) -> Declared {
    Declared::parse(column.db_type.as_deref().unwrap_or_default())
}

fn measure<T>(
    connection: &Connection,
    select: &str,
    stats: &mut [ValueStats],
    results: &ResultSender<T>,
) -> rusqlite::Result<()> {
    let mut select = connection.prepare(select)?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()?.filter(|_| !results.is_abandoned()) {
        for (at, stats) in stats.iter_mut().enumerate() {
            stats.observe(row.get_ref(at)?);
        }
    }
    Ok(())
}

fn next_chunk(rows: &mut Rows, columns: &[Column]) -> Result<Option<Chunk>> {
    let mut builders: Vec<_> = columns.iter().map(|column| Builder::new(&column.ty)).collect();
    let mut count = 0;
    let mut bytes = 0;
    while count < Chunk::ROWS
        && bytes < Chunk::BYTES
        && let Some(row) = rows.next().map_err(explain)?
    {
        for (at, builder) in builders.iter_mut().enumerate() {
            let value = row.get_ref(at).map_err(explain)?;
            bytes += size_of::<i64>() + value.as_bytes().map_or(0, <[u8]>::len);
            builder.push(value)?;
        }
        count += 1;
    }
    let mut chunk = Chunk::default();
    builders.into_iter().for_each(|builder| builder.finish(&mut chunk));
    Ok((count > 0).then_some(chunk))
}

/// A condition that leaves out only rows known to be below `least`.
fn at_least(column: &Column, name: &str, least: &CursorValue) -> Option<String> {
    let moment = match least {
        // A text column would compare the number as text.
        CursorValue::Number(_) if matches!(declared(column), Declared::As(Type::String(_))) => return None,
        CursorValue::Number(digits) => {
            let bound = match digits.parse::<i64>() {
                Ok(integer) => integer.to_string(),
                Err(_) => format!("{:e}", digits.parse::<f64>().ok().filter(|real| real.is_finite())?.next_down()),
            };
            // Text and blobs sort above all numbers. In a decimal column, -9e999 comes out as null.
            return Some(format!("{name} >= {bound} or {name} is null or {name} = -9e999"));
        }
        _ => least.moment()?,
    };
    // `julianday` rounds both sides alike, and gives null for a spelling that it does not know.
    Some(format!("{name} not glob '????-??-??*' or (julianday({name}) >= julianday('{moment}')) is not false"))
}

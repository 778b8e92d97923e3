//! Reads the selected rows: first the measured columns for their types, and then all for their values.

use std::sync::Arc;

use arrow::array::AsArray;
use async_trait::async_trait;
use chrono::{Days, NaiveDateTime};
use driftline_core::source::Split;
use driftline_core::{Column, Result, Type, Warning};
use driftline_ddl::Dialect;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::buffers::Form;
use super::connection::Connection;
use super::errors::explain;
use super::fetch::{self, Emit};
use super::table::OdbcTable;
use super::types::enforces_types;
use super::values::{ValueStats, chunk};
use crate::errors::database_failed;
use crate::sql::where_all;
use crate::{Chunk, Constant, CursorValue, Narrowing, Scan, Selection, Since, Table, Test, blocking};

#[derive(Clone, Debug)]
struct Select {
    sql: String,
    forms: Vec<Form>,
    /// The characters of each column's longest value, if all are known.
    longest: Option<Vec<usize>>,
    /// A user's SQL decides its rows.
    is_open_ended: bool,
}

#[derive(Debug)]
struct OdbcScan {
    /// With its columns in their settled types.
    table: OdbcTable,
    /// The positions of `columns` in it.
    chosen: Vec<usize>,
    conditions: Vec<String>,
    columns: Vec<Column>,
    select: Select,
    warnings: Vec<Warning>,
}

impl Select {
    fn run(&self, connection: &Connection, emit: Emit) -> Result<()> {
        connection.read_whole(self.is_open_ended, || {
            let cursor = connection.driver.execute(connection.sendable(&self.sql)?, (), None).map_err(explain)?;
            let cursor = cursor.ok_or_else(|| database_failed("the query gave no result"))?;
            match &self.longest {
                Some(longest) => fetch::in_blocks(cursor, &self.forms, longest, emit),
                None => fetch::by_values(cursor, &self.forms, emit),
            }
        })
    }
}

impl OdbcTable {
    fn select(&self, chosen: &[usize], conditions: &[String], types: &[Column]) -> Select {
        let list: Vec<_> = chosen.iter().map(|at| self.fields[*at].value.as_str()).collect();
        let whole = self.query.clone().filter(|_| conditions.is_empty() && chosen.len() == self.fields.len());
        let form = |column: &Column| match column.ty {
            Type::Binary => Form::Bytes,
            Type::Float32 | Type::Float64 if !column.annotations.measured => Form::Double,
            _ => self.sessions.text_form,
        };
        Select {
            sql: whole
                .unwrap_or_else(|| format!("select {} from {}{}", list.join(", "), self.from, where_all(conditions))),
            forms: chosen.iter().map(|at| form(&types[*at])).collect(),
            longest: chosen.iter().map(|at| self.fields[*at].longest).collect(),
            is_open_ended: self.is_derived || !conditions.is_empty(),
        }
    }

    /// Only integers are sure to be compared alike behind every driver, and only in a system that has types.
    fn condition(&self, column: usize, test: &Test) -> Option<String> {
        let Column { ty, db_type, annotations, .. } = self.columns.get(column)?;
        let is_integer = ty.is_integer() && !annotations.measured && db_type.as_deref()?.contains("int");
        if !is_integer || !enforces_types(self.sessions.dialect) {
            return None;
        }
        let name = &self.fields.get(column)?.name;
        match test {
            Test::IsNull => Some(format!("{name} is null")),
            Test::IsNotNull => Some(format!("{name} is not null")),
            _ => test.exactly(name, Constant::digits),
        }
    }

    /// A condition that leaves out only rows known to be below `least`.
    fn at_least(&self, column: usize, least: &CursorValue) -> Option<String> {
        let dialect = self.sessions.dialect;
        let name = &self.fields[column].name;
        let is_instant = self.columns[column].ty == Type::TimestampTz;
        // Whole seconds, which every system takes.
        let seconds = |moment: NaiveDateTime| moment.format("%F %T");
        let bound = match (dialect, least) {
            // It would compare by how each value happens to be stored.
            _ if !enforces_types(dialect) => return None,
            (_, CursorValue::Number(digits)) => digits.clone(),
            (Some(Dialect::Postgres), _) if is_instant => format!("'{}+00'", seconds(least.moment()?)),
            (Some(Dialect::Oracle), _) if is_instant => format!("timestamp '{} +00:00'", seconds(least.moment()?)),
            // A literal is in the session's zone, and so only narrows the search for an index.
            (Some(Dialect::Mysql), _) if is_instant => {
                let moment = least.moment()?;
                let day_before = seconds(moment.checked_sub_days(Days::new(1))?);
                format!("'{day_before}' and unix_timestamp({name}) >= {}", moment.and_utc().timestamp())
            }
            (_, CursorValue::Date(date)) => format!("{{d '{date}'}}"),
            _ => format!("{{ts '{}'}}", seconds(least.moment()?)),
        };
        Some(format!("{name} >= {bound} or {name} is null"))
    }
}

/// Settles the types of the measured ones among the columns that `select` reads, whose positions are `read`.
fn measure(connection: &Connection, select: &Select, read: &[usize], columns: &mut [Column]) -> Result<Vec<Warning>> {
    let mut stats: Vec<ValueStats> = read.iter().map(|_| ValueStats::default()).collect();
    select.run(connection, &mut |arrays| {
        for (place, array) in arrays.iter().enumerate() {
            let column = &columns[read[place]];
            if column.annotations.measured {
                stats[place].observe(array.as_string(), &column.ty)?;
            }
        }
        Ok(())
    })?;
    let mut warnings = Vec::new();
    for (stats, at) in stats.into_iter().zip(read) {
        if columns[*at].annotations.measured
            && let Some(warning) = stats.settle(&mut columns[*at])
        {
            warnings.push(warning);
        }
    }
    Ok(warnings)
}

#[async_trait]
impl Table for OdbcTable {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn scan(&self, selection: &Selection) -> Result<Arc<dyn Scan>> {
        let since = match &selection.since {
            Some(Since::Value { column, least }) => self.at_least(*column, least),
            Some(Since::Position(_)) | None => None,
        };
        let conditions: Vec<String> = selection.filter.iter().cloned().chain(since).collect();
        let mut columns = self.columns.clone();
        // Values that were read as text before keep that spelling.
        let was_text = |column: &&mut Column| selection.earlier_types.get(&column.name) == Some(&Type::TEXT);
        for column in columns.iter_mut().filter(|column| column.annotations.measured).filter(was_text) {
            column.ty = Type::TEXT;
            column.annotations.measured = false;
        }
        let mut warnings = Vec::new();
        if selection.columns.iter().any(|at| columns[*at].annotations.measured) {
            let is_read = |at: &usize| self.query.is_some() || columns[*at].annotations.measured;
            let read: Vec<usize> = selection.columns.iter().copied().filter(is_read).collect();
            let select = self.select(&read, &conditions, &columns);
            let measure = move |connection: &Connection| {
                let warnings = measure(connection, &select, &read, &mut columns)?;
                Ok((columns, warnings))
            };
            (columns, warnings) = self.sessions.run(measure).await?;
        }
        Ok(Arc::new(OdbcScan {
            select: self.select(&selection.columns, &conditions, &columns),
            columns: selection.columns.iter().map(|at| columns[*at].clone()).collect(),
            table: Self { columns, ..self.clone() },
            chosen: selection.columns.clone(),
            conditions,
            warnings,
        }))
    }
}

#[async_trait]
impl Scan for OdbcScan {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn splits(&self) -> Vec<Split> {
        vec![Split::default()]
    }

    async fn read(&self, _: &Split) -> Result<BoxStream<'static, Result<Chunk>>> {
        let select = self.select.clone();
        let columns = self.columns.clone();
        let lease = self.table.sessions.lease().await?;
        let address = self.table.sessions.address.clone();
        let chunks = blocking::stream(move |send| {
            super::using(lease, |connection| select.run(connection, &mut |arrays| send(chunk(arrays, &columns)?)))
        });
        Ok(chunks.map_err(move |error| error.in_file(&address)).boxed())
    }

    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan> {
        let table = self.table.clone();
        let chosen = narrowing.pick(&self.chosen);
        let mut conditions = self.conditions.clone();
        conditions.extend(narrowing.conditions(|at, test| table.condition(*self.chosen.get(at)?, test)));
        let mut select = table.select(&chosen, &conditions, &table.columns);
        select.is_open_ended = self.select.is_open_ended;
        let has_limit = matches!(table.sessions.dialect, Some(Dialect::Postgres | Dialect::Mysql | Dialect::Sqlite));
        if has_limit && table.query.is_none() {
            select.sql += &narrowing.limit_clause();
        }
        let columns = narrowing.pick(&self.columns);
        Arc::new(Self { table, chosen, conditions, columns, select, warnings: Vec::new() })
    }

    fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }
}

//! Reads the selected rows: first the measured columns for their types, and then all for their values.

use std::sync::Arc;

use arrow::array::AsArray;
use async_trait::async_trait;
use driftline_core::source::Split;
use driftline_core::{Column, Error, Result, Type};
use driftline_ddl::Dialect;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::Sessions;
use super::connection::{Connection, explain};
use super::fetch::{self, Emit, Form};
use super::types::Field;
use super::values::{Seen, typed};
use crate::sql::where_all;
use crate::{Chunk, CursorValue, Scan, Selection, Since, Table, blocking};

#[derive(Debug)]
pub(super) struct OdbcTable {
    pub sessions: Arc<Sessions>,
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
    pub from: String,
    /// A user's query, which is run as it is where that will do: not every SELECT may stand in brackets.
    pub query: Option<String>,
}

#[derive(Clone, Debug)]
struct Select {
    sql: String,
    forms: Vec<Form>,
    is_bounded: bool,
}

#[derive(Debug)]
struct OdbcScan {
    sessions: Arc<Sessions>,
    columns: Vec<Column>,
    select: Select,
    warnings: Vec<String>,
}

impl Select {
    fn run(&self, connection: &Connection, emit: Emit) -> Result<()> {
        let cursor = connection.driver.execute(connection.sendable(&self.sql)?, (), None).map_err(explain)?;
        let cursor = cursor.ok_or_else(|| Error::failed("the query gave no result"))?;
        if self.is_bounded {
            fetch::in_blocks(cursor, &self.forms, connection.takes_utf8(), emit)
        } else {
            fetch::by_values(cursor, &self.forms, connection.takes_utf8(), emit)
        }
    }
}

impl OdbcTable {
    fn select(&self, chosen: &[usize], conditions: &str, types: &[Column]) -> Select {
        let list: Vec<_> = chosen.iter().map(|at| self.fields[*at].value.as_str()).collect();
        let whole = self.query.clone().filter(|_| conditions.is_empty() && chosen.len() == self.fields.len());
        let form = |column: &Column| match column.ty {
            Type::Binary => Form::Bytes,
            Type::Float32 | Type::Float64 if !column.habits.measured => Form::Double,
            _ => Form::Text,
        };
        Select {
            sql: whole.unwrap_or_else(|| format!("select {} from {}{conditions}", list.join(", "), self.from)),
            forms: chosen.iter().map(|at| form(&types[*at])).collect(),
            is_bounded: chosen.iter().all(|at| self.fields[*at].is_bounded),
        }
    }

    /// A condition that leaves out only rows known to be below `least`.
    fn at_least(&self, column: usize, least: &CursorValue) -> Option<String> {
        let dialect = self.sessions.dialect;
        let bound = match least {
            // These compare by how each value happens to be stored.
            _ if matches!(dialect, None | Some(Dialect::Sqlite)) => return None,
            CursorValue::Number(digits) => digits.clone(),
            CursorValue::Date(date) => format!("{{d '{date}'}}"),
            // Whole seconds, which every system takes. The session's zone is UTC.
            _ => format!("{{ts '{}'}}", least.moment()?.format("%F %T")),
        };
        let name = &self.fields[column].name;
        Some(format!("{name} >= {bound} or {name} is null"))
    }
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
        let (conditions, mut columns) = (where_all(selection.filter.iter().chain(&since)), self.columns.clone());
        let mut warnings = Vec::new();
        if selection.columns.iter().any(|at| columns[*at].habits.measured) {
            let is_read = |at: &usize| self.query.is_some() || columns[*at].habits.measured;
            let read: Vec<usize> = selection.columns.iter().copied().filter(is_read).collect();
            let select = self.select(&read, &conditions, &columns);
            let measure = move |connection: &Connection| {
                let mut seen: Vec<Seen> = read.iter().map(|_| Seen::default()).collect();
                select.run(connection, &mut |arrays| {
                    let measured =
                        seen.iter_mut().zip(&arrays).zip(&read).filter(|(_, at)| columns[**at].habits.measured);
                    measured
                        .into_iter()
                        .try_for_each(|((seen, array), at)| seen.observe(array.as_string(), &columns[*at].ty))
                })?;
                for (seen, at) in seen.into_iter().zip(read) {
                    warnings.extend(columns[at].habits.measured.then(|| seen.settle(&mut columns[at])).flatten());
                }
                Ok((columns, warnings))
            };
            (columns, warnings) = self.sessions.run(measure).await?;
        }
        Ok(Arc::new(OdbcScan {
            sessions: Arc::clone(&self.sessions),
            select: self.select(&selection.columns, &conditions, &columns),
            columns: selection.columns.iter().map(|at| columns[*at].clone()).collect(),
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
        let (select, columns, lease) = (self.select.clone(), self.columns.clone(), self.sessions.lease().await?);
        let address = self.sessions.address.clone();
        let chunks = blocking::stream(move |send| {
            super::using(lease, |connection| {
                select.run(connection, &mut |arrays| {
                    let mut oddities = Vec::new();
                    let typed = |(at, array): (usize, _)| typed(array, &columns[at].ty, at, &mut oddities);
                    let columns = arrays.into_iter().enumerate().map(typed).collect::<Result<_>>()?;
                    send(Chunk { columns, oddities })
                })
            })
        });
        Ok(chunks.map_err(move |error| error.in_file(&address)).boxed())
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

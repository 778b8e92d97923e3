//! SQLite as a target: prepared inserts in one transaction, which is also the only lock.

mod dependents;
mod describe;
mod session;
mod values;

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use driftline_core::{Error, Result};
use driftline_ddl::{Dialect, TableName};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use self::session::{Session, Shared};
use self::values::Values;
use crate::warehouse::Texts;
use crate::{Address, BulkWriter, LiveColumn, LiveTable, Warehouse};

#[derive(Debug)]
struct Sqlite {
    session: Shared,
    is_dry: bool,
}

pub(crate) async fn connect(address: &Address, is_dry: bool) -> Result<Arc<dyn Warehouse>> {
    Ok(Arc::new(Sqlite { session: Shared::open(address, is_dry).await?, is_dry }))
}

#[async_trait]
impl Warehouse for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn inserts_in_one_statement(&self) -> bool {
        false
    }

    async fn execute(&self, sql: &str) -> Result<u64> {
        let sql = sql.to_owned();
        let execute = move |connection: &Connection| {
            let before = connection.total_changes();
            texts(connection, &sql)?;
            // After any other statement, `changes` is still that of the last one that changed rows.
            Ok(if connection.total_changes() == before { 0 } else { connection.changes() })
        };
        self.session.run(execute).await
    }

    async fn query(&self, sql: &str) -> Result<Texts> {
        let sql = sql.to_owned();
        self.session.run(move |connection| texts(connection, &sql)).await
    }

    async fn begin(&self) -> Result<()> {
        let sql = if self.is_dry { "begin" } else { "begin immediate" };
        self.session.with(move |session| session.begin(sql)).await
    }

    async fn commit(&self) -> Result<()> {
        self.session.with(Session::commit).await
    }

    async fn rollback(&self) -> Result<()> {
        self.session.with(Session::rollback).await
    }

    async fn lock(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>> {
        let name = table.clone();
        let found = self.session.run(move |connection| describe::find(connection, &name)).await?;
        describe::table(table, found).map_err(|error| error.in_file(&self.session.address))
    }

    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>> {
        Ok(Box::new(Writer { sqlite: self, table: table.clone(), columns: columns.into(), insert: None, taken: 0 }))
    }
}

fn text(value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into()),
    }
}

fn texts(connection: &Connection, sql: &str) -> rusqlite::Result<Texts> {
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    let mut rows = statement.query([])?;
    let mut found = Vec::new();
    while let Some(row) = rows.next()? {
        found.push((0..width).map(|at| row.get_ref(at).map(text)).collect::<rusqlite::Result<_>>()?);
    }
    Ok(found)
}

struct Writer {
    sqlite: Arc<Sqlite>,
    table: TableName,
    columns: Vec<LiveColumn>,
    insert: Option<Arc<str>>,
    taken: u64,
}

impl Writer {
    async fn insert(&mut self) -> Result<Arc<str>> {
        if let Some(insert) = &self.insert {
            return Ok(Arc::clone(insert));
        }
        let name = self.table.name().to_owned();
        let has_policy = self.sqlite.session.run(move |connection| describe::has_conflict_policy(connection, &name));
        // The table's own policy could drop rows or fill nulls. Ours also overrides those of its triggers, so it is
        // given only where it is needed.
        let verb = if has_policy.await? { "insert or abort" } else { "insert" };
        let names: Vec<_> = self.columns.iter().map(|column| Dialect::Sqlite.quote(&column.definition.name)).collect();
        let marks = vec!["?"; names.len()].join(", ");
        let insert = format!("{verb} into {} ({}) values ({marks})", self.table, names.join(", "));
        Ok(Arc::clone(self.insert.insert(insert.into())))
    }
}

#[async_trait]
impl BulkWriter for Writer {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let insert = self.insert().await?;
        let rows = batch.num_rows();
        let session = &self.sqlite.session;
        if batch.num_columns() != self.columns.len() {
            return Err(Error::internal(format!("the rows do not have the columns of {}", self.table))
                .in_file(&session.address));
        }
        let columns = batch.columns().iter().zip(&self.columns);
        let columns: Result<Vec<_>> = columns.map(|(array, column)| Values::new(array, &column.definition)).collect();
        let columns = columns.map_err(|error: Error| error.in_file(&session.address))?;
        let insert_all = move |connection: &Connection| {
            let mut statement = connection.prepare_cached(&insert)?;
            (0..rows).try_fold(0, |taken, row| {
                for (at, column) in columns.iter().enumerate() {
                    statement.raw_bind_parameter(at + 1, column.get(row))?;
                }
                Ok(taken + statement.raw_execute()? as u64)
            })
        };
        self.taken += session.with(move |session| session.write(&insert_all)).await?;
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<u64> {
        Ok(self.taken)
    }
}

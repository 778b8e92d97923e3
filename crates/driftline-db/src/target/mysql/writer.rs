//! `LOAD DATA LOCAL`, or prepared inserts of many rows where the server forbids it.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_ddl::TableName;
use futures::{StreamExt, stream};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};
use tokio::sync::OwnedMutexGuard;
use tokio::task::JoinHandle;

use super::MySql;
use super::zone::{Localized, Zone};
use crate::mysql::connection::Connection;
use crate::mysql::errors::code;
use crate::mysql::sql::quote;
use crate::target::spelling::spell_as_sql;
use crate::{BulkWriter, LiveColumn};

/// Each block is a statement.
const BLOCK_BYTES: usize = 4 << 20;
/// Far below any server's `max_allowed_packet`.
const PACKET_BYTES: usize = 256 << 10;
const MOST_PARAMETERS: usize = 16_000;
/// How MariaDB and MySQL refuse a local file.
const FORBIDDEN: [u16; 3] = [1148, 3948, 4166];

/// The statements for one table's columns.
struct Statements {
    mysql: Arc<MySql>,
    load: String,
    insert: String,
    /// The parameters of one row, in brackets.
    row: String,
    width: usize,
}

/// Rows as the lines of a file, and as the arrays of text that those were made from.
#[derive(Default)]
struct Block {
    lines: Vec<u8>,
    batches: Vec<Vec<StringArray>>,
    /// The zone of its local times, if that is not the session's.
    fixed_zone: Option<String>,
}

pub(super) struct Writer {
    statements: Arc<Statements>,
    zone: Zone,
    block: Block,
    /// The block that the server is taking, while the next is encoded.
    sending: Option<JoinHandle<Result<u64>>>,
    taken: u64,
}

impl Writer {
    pub(super) fn new(mysql: Arc<MySql>, table: &TableName, columns: &[LiveColumn]) -> Self {
        let mut names = Vec::new();
        let mut fields = Vec::new();
        let mut assignments = Vec::new();
        let mut values = Vec::new();
        for (at, LiveColumn { definition, .. }) in columns.iter().enumerate() {
            let value = match definition.holds {
                Type::Binary => "unhex(?)",
                _ if definition.sql_type.starts_with("bit") => "cast(? as unsigned)",
                _ => "?",
            };
            let name = quote(&definition.name);
            let variable = format!("@v{at}");
            if value == "?" {
                fields.push(name.clone());
            } else {
                assignments.push(format!("{name} = {}", value.replace('?', &variable)));
                fields.push(variable);
            }
            names.push(name);
            values.push(value);
        }
        let set = if assignments.is_empty() { String::new() } else { format!(" set {}", assignments.join(", ")) };
        let statements = Statements {
            mysql,
            load: format!(
                "load data local infile 'driftline' into table {table} character set utf8mb4 ({}){set}",
                fields.join(", ")
            ),
            insert: format!("insert into {table} ({}) values ", names.join(", ")),
            row: format!("({})", values.join(", ")),
            width: columns.len(),
        };
        Self {
            statements: Arc::new(statements),
            zone: Zone::new(columns),
            block: Block::default(),
            sending: None,
            taken: 0,
        }
    }

    async fn wait(&mut self) -> Result<()> {
        if let Some(sending) = self.sending.take() {
            self.taken += sending
                .await
                .map_err(|lost| Error::wrap(ErrorCode::Internal, lost).in_file(&self.statements.mysql.address))??;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        self.wait().await?;
        let block = mem::take(&mut self.block);
        let statements = Arc::clone(&self.statements);
        if !block.lines.is_empty() {
            // The connection is taken here, so that no later statement comes before these rows.
            let connection = Arc::clone(&statements.mysql.connection).lock_owned().await;
            self.sending = Some(tokio::spawn(async move { statements.send(connection, block).await }));
        }
        Ok(())
    }

    async fn append(&mut self, rows: Localized) -> Result<()> {
        if rows.fixed_zone != self.block.fixed_zone {
            self.flush().await?;
            self.block.fixed_zone = rows.fixed_zone;
        }
        let columns = rows.columns.iter().map(texts).collect::<Result<Vec<_>>>()?;
        let lines = &mut self.block.lines;
        for row in 0..columns.first().map_or(0, Array::len) {
            for column in &columns {
                if column.is_null(row) {
                    lines.extend(br"\N")
                } else {
                    escape(column.value(row).as_bytes(), lines)
                }
                lines.push(b'\t');
            }
            lines.pop();
            lines.push(b'\n');
        }
        self.block.batches.push(columns);
        if self.block.lines.len() >= BLOCK_BYTES { self.flush().await } else { Ok(()) }
    }
}

#[async_trait]
impl BulkWriter for Writer {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for rows in self.zone.localize(&*self.statements.mysql, batch).await? {
            self.append(rows).await?;
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> Result<u64> {
        self.flush().await?;
        if let Some(zone) = self.zone.fixed() {
            *self.statements.mysql.fixed_zone.lock().await = Some(zone);
        }
        self.wait().await.map(|()| self.taken)
    }
}

impl Statements {
    async fn send(&self, mut connection: OwnedMutexGuard<Connection>, mut block: Block) -> Result<u64> {
        let driver = connection.driver().map_err(|error| self.mysql.explain(error))?;
        let zone = block.fixed_zone.take();
        self.mysql.enter_zone(driver, zone.as_deref()).await?;
        let outcome = self.load_or_insert(driver, block).await;
        self.mysql.leave_zone(driver, zone.as_deref(), outcome).await
    }

    /// `LOAD DATA LOCAL` turns errors into warnings, so any warning is an error.
    async fn load_or_insert(&self, driver: &mut Conn, block: Block) -> Result<u64> {
        let mysql = &self.mysql;
        if mysql.allows_local_files.load(Ordering::Relaxed) {
            let lines = Bytes::from(block.lines);
            let packets: Vec<_> = lines.chunks(PACKET_BYTES).map(|packet| Ok(lines.slice_ref(packet))).collect();
            driver.set_infile_handler(async move { Ok(stream::iter(packets).boxed()) });
            match driver.query_drop(&self.load).await {
                Ok(()) => return mysql.outcome(driver, |_| true).await,
                Err(error) if code(&error).is_some_and(|code| FORBIDDEN.contains(&code)) => {
                    tracing::debug!("the server forbids LOAD DATA LOCAL, so rows are inserted");
                    mysql.allows_local_files.store(false, Ordering::Relaxed);
                }
                Err(error) => return Err(mysql.explain(error)),
            }
        }
        let mut taken = 0;
        for values in block.batches.into_iter().flat_map(parameters) {
            let insert = format!("{}{}", self.insert, vec![self.row.as_str(); values.len() / self.width].join(", "));
            driver.exec_drop(insert, values).await.map_err(|error| mysql.explain(error))?;
            taken += mysql.outcome(driver, |_| true).await?;
        }
        Ok(taken)
    }
}

/// The values of each insert.
fn parameters(columns: Vec<StringArray>) -> Vec<Vec<Value>> {
    let mut inserts = Vec::<Vec<Value>>::new();
    let mut bytes = 0;
    for row in 0..columns.first().map_or(0, Array::len) {
        let values = columns.iter().map(|column| Value::from(column.is_valid(row).then(|| column.value(row))));
        match inserts.last_mut() {
            Some(last) if bytes < PACKET_BYTES && last.len() < MOST_PARAMETERS => last.extend(values),
            _ => {
                inserts.push(values.collect());
                bytes = 0;
            }
        }
        bytes += columns.iter().map(|column| column.value(row).len()).sum::<usize>();
    }
    inserts
}

/// Bytes go in hexadecimal, since the file is read as UTF-8.
fn texts(array: &ArrayRef) -> Result<StringArray> {
    match array.data_type() {
        DataType::Binary => {
            let hex = |row| array.is_valid(row).then(|| array_value_to_string(array, row)).transpose();
            Ok((0..array.len()).map(hex).collect::<Result<_, _>>()?)
        }
        DataType::Int16 | DataType::Int32 | DataType::Int64 => Ok(cast(array, &DataType::Utf8)?.as_string().clone()),
        _ => spell_as_sql(array, ""),
    }
}

fn escape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = text.iter().position(|byte| b"\\\t\n".contains(byte)) {
        out.extend_from_slice(&text[..at]);
        out.extend([b'\\', text[at]]);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

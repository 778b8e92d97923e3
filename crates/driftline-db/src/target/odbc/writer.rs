//! Inserts of many rows at once. Numbers and dates go as text, which the server reads without rounding.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Float64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType as Arrow;
use async_trait::async_trait;
use driftline_core::Result;
use driftline_ddl::TableName;
use odbc_api::handles::AsStatementRef;
use odbc_api::{BindParamDesc, DataType};

use super::driver::{Driver, RowCount};
use super::{Odbc, in_zone, mssql};
use crate::odbc::buffers::{Binding, Block, Form};
use crate::odbc::connection::Connection;
use crate::odbc::errors::explain;
use crate::target::mysql::zone::{Localized, Zone};
use crate::target::spelling::spell_as_sql;
use crate::{BulkWriter, LiveColumn};

/// A block has room for each column's longest value in every row.
const BLOCK_BYTES: usize = 8 << 20;
/// MySQL's rows are one statement, which must fit its `max_allowed_packet`.
const FLAT_BYTES: usize = 512 << 10;
const FLAT_PARAMETERS: usize = 4000;
const LONGEST_SHORT_BINARY: usize = 2000;

pub(super) struct Writer {
    odbc: Arc<Odbc>,
    insert: Arc<Insert>,
    /// MySQL's.
    zone: Option<Zone>,
    taken: u64,
}

struct Insert {
    driver: &'static Driver,
    table: TableName,
    /// The statement, up to its rows.
    head: String,
    /// The parameters of one row, in brackets.
    row: String,
}

enum Values {
    Texts(StringArray),
    Bytes(BinaryArray),
    Doubles(Float64Array),
}

impl Writer {
    pub(super) fn new(odbc: Arc<Odbc>, table: &TableName, columns: &[LiveColumn]) -> Self {
        let names: Vec<_> = columns.iter().map(|column| odbc.dialect.quote(&column.definition.name)).collect();
        let values: Vec<_> = columns.iter().map(|column| (odbc.driver.parameter)(&column.definition)).collect();
        let insert = Insert {
            driver: odbc.driver,
            table: table.clone(),
            head: format!("INSERT INTO {table} ({}) VALUES ", names.join(", ")),
            row: format!("({})", values.join(", ")),
        };
        let zone = odbc.driver.has_zones_and_warnings.then(|| Zone::new(columns));
        Self { odbc, insert: Arc::new(insert), zone, taken: 0 }
    }
}

#[async_trait]
impl BulkWriter for Writer {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let offset = if self.zone.is_some() { "" } else { "+00:00" };
        let runs = match &mut self.zone {
            Some(zone) => zone.localize(&*self.odbc, batch).await?,
            None => vec![Localized { columns: batch.columns().into(), fixed_zone: None }],
        };
        for Localized { columns, fixed_zone } in runs {
            let rows = columns.first().map_or(0, |column| column.len());
            let columns = columns.iter().map(|array| Values::new(array, offset)).collect::<Result<Vec<_>>>()?;
            let insert = Arc::clone(&self.insert);
            let run = move |connection: &Connection| {
                in_zone(connection, fixed_zone.as_deref(), || insert.run(connection, &columns, rows))
            };
            self.taken += self.odbc.run(run).await?;
        }
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<u64> {
        if let Some(zone) = self.zone.as_ref().and_then(Zone::fixed) {
            *self.odbc.fixed_zone.lock().await = Some(zone);
        }
        Ok(self.taken)
    }
}

impl Insert {
    /// Gives the number of rows that the table took.
    fn run(&self, connection: &Connection, columns: &[Values], rows: usize) -> Result<u64> {
        let send = || self.send(connection, columns, 0..rows);
        match self.driver.row_count {
            RowCount::Reported => send(),
            RowCount::UnlessInsteadOf if mssql::has_instead_of_insert(connection, &self.table)? => {
                let before = mssql::count_rows(connection, &self.table)?;
                send()?;
                Ok(mssql::count_rows(connection, &self.table)?.saturating_sub(before))
            }
            RowCount::AllSent | RowCount::UnlessInsteadOf => send().map(|_| rows as u64),
        }
    }

    /// Gives the driver's count.
    fn send(&self, connection: &Connection, columns: &[Values], rows: Range<usize>) -> Result<u64> {
        if rows.is_empty() {
            return Ok(0);
        }
        // MySQL keeps the warnings of one statement, and its drivers may make one of each row of an array.
        let is_flat = self.driver.has_zones_and_warnings;
        let sizes: Vec<_> = columns.iter().map(|values| values.size(rows.clone(), connection.text_form())).collect();
        let bytes = rows.len() * Block::row_bytes(&sizes);
        let fits = match is_flat {
            true => bytes <= FLAT_BYTES && rows.len() * columns.len() <= FLAT_PARAMETERS,
            false => bytes <= BLOCK_BYTES,
        };
        if !fits && rows.len() > 1 {
            let middle = rows.start.midpoint(rows.end);
            let first = self.send(connection, columns, rows.start..middle)?;
            return Ok(first + self.send(connection, columns, middle..rows.end)?);
        }
        let mut block = Block::new(&sizes, rows.len());
        for (at, values) in columns.iter().enumerate() {
            values.fill(&mut block, at, rows.clone(), connection.text_form());
        }
        let (binding, listed) = if is_flat { (Binding::Flat, rows.len()) } else { (Binding::Array, 1) };
        let sql = format!("{}{}", self.head, vec![self.row.as_str(); listed].join(", "));
        let types: Vec<_> = sizes.into_iter().map(sql_type).collect();
        let mut statement = connection.driver.prepare(connection.sendable(&sql)?).map_err(explain)?;
        let count = block.send(&mut statement.as_stmt_ref(), &types, binding)?;
        if is_flat {
            connection.warnings()?.check_unchanged(|_| true)?;
        }
        Ok(count)
    }
}

fn sql_type((form, bytes): (Form, usize)) -> DataType {
    let length = NonZeroUsize::new(bytes);
    match form {
        Form::Utf8 => BindParamDesc::text(bytes).data_type,
        Form::Utf16 => BindParamDesc::wide_text(bytes / size_of::<u16>()).data_type,
        Form::Bytes if bytes <= LONGEST_SHORT_BINARY => DataType::Varbinary { length },
        Form::Bytes => DataType::LongVarbinary { length },
        Form::Double => DataType::Double,
    }
}

impl Values {
    fn new(array: &ArrayRef, zone: &str) -> Result<Self> {
        Ok(match array.data_type() {
            Arrow::Binary => Self::Bytes(array.as_binary().clone()),
            Arrow::Float32 | Arrow::Float64 => Self::Doubles(cast(array, &Arrow::Float64)?.as_primitive().clone()),
            _ => Self::Texts(spell_as_sql(array, zone)?),
        })
    }

    /// Their form, and room for the longest. Text has no more units in UTF-16 than in UTF-8.
    fn size(&self, rows: Range<usize>, text_form: Form) -> (Form, usize) {
        match self {
            Self::Texts(texts) => {
                let unit = if text_form == Form::Utf16 { size_of::<u16>() } else { 1 };
                (text_form, unit * rows.map(|row| texts.value(row).len()).fold(1, usize::max))
            }
            Self::Bytes(values) => (Form::Bytes, rows.map(|row| values.value(row).len()).fold(1, usize::max)),
            Self::Doubles(_) => (Form::Double, size_of::<f64>()),
        }
    }

    fn fill(&self, block: &mut Block, column: usize, rows: Range<usize>, text_form: Form) {
        let mut encoded = Vec::new();
        for (cell, row) in rows.enumerate() {
            encoded.clear();
            let (is_valid, bytes) = match self {
                Self::Texts(texts) if text_form == Form::Utf16 => {
                    encoded.extend(texts.value(row).encode_utf16().flat_map(u16::to_ne_bytes));
                    (texts.is_valid(row), encoded.as_slice())
                }
                Self::Texts(texts) => (texts.is_valid(row), texts.value(row).as_bytes()),
                Self::Bytes(values) => (values.is_valid(row), values.value(row)),
                Self::Doubles(numbers) => {
                    encoded.extend(numbers.value(row).to_ne_bytes());
                    (numbers.is_valid(row), encoded.as_slice())
                }
            };
            block.set(cell, column, is_valid.then_some(bytes));
        }
    }
}

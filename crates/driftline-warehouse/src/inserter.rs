//! Writes arrays into a table's columns, each in the type that the column holds.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_db::{BulkWriter, LiveColumn, LiveTable, Warehouse};
use driftline_ddl::TableName;
use driftline_values::{Misfit, convert};

/// An instant in a column with no zone is its time in UTC, and a boolean in one of numbers is 1 or 0.
pub(crate) fn as_stored(values: &ArrayRef, holds: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    match (values.data_type(), holds) {
        (DataType::Timestamp(_, Some(_)), Type::Timestamp) => {
            Ok(Arc::new(values.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(None::<String>)))
        }
        (DataType::Boolean, _) if holds.is_number() => convert(&cast(values, &DataType::Int16)?, holds, misfits),
        _ => convert(values, holds, misfits),
    }
}

pub(crate) struct Inserter {
    table: TableName,
    columns: Vec<LiveColumn>,
    writer: Box<dyn BulkWriter>,
    sent: u64,
}

impl Inserter {
    pub(crate) fn new(database: &Arc<dyn Warehouse>, table: &TableName, columns: Vec<LiveColumn>) -> Result<Self> {
        Ok(Self { writer: Arc::clone(database).writer(table, &columns)?, table: table.clone(), columns, sent: 0 })
    }

    /// For a few rows, of the table's first columns.
    pub(crate) async fn put(database: &Arc<dyn Warehouse>, table: &LiveTable, arrays: Vec<ArrayRef>) -> Result<()> {
        let mut inserter =
            Self::new(database, &table.name, table.columns.iter().take(arrays.len()).cloned().collect())?;
        inserter.write(&arrays).await?;
        inserter.finish().await
    }

    pub(crate) async fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let stored = |(values, LiveColumn { definition, .. }): (&ArrayRef, &LiveColumn)| {
            if definition.fills_nulls && values.logical_null_count() > 0 {
                let cause = format!("the column `{}` would be given a made-up value for a null", definition.name);
                let hint = "give each row a value, or leave the column out of the source for the database to fill";
                return Err(Error::new(ErrorCode::ValueDoesNotFit, cause)
                    .in_file(&self.table)
                    .with_column(&definition.name)
                    .with_hint(hint));
            }
            let mut misfits = Vec::new();
            let values = as_stored(values, &definition.holds, &mut misfits)?;
            match misfits.first() {
                None => Ok((definition.name.clone(), values, true)),
                Some(Misfit { reason, .. }) => Err(Error::new(
                    ErrorCode::ValueDoesNotFit,
                    format!("the column `{}` cannot take a value: {reason}", definition.name),
                )
                .in_file(&self.table)
                .with_column(&definition.name)
                .with_hint("make the column wider, and run the load again")),
            }
        };
        let batch = RecordBatch::try_from_iter_with_nullable(
            arrays.iter().zip(&self.columns).map(stored).collect::<Result<Vec<_>>>()?,
        )?;
        self.sent += batch.num_rows() as u64;
        self.writer.write(&batch).await
    }

    pub(crate) async fn finish(self) -> Result<()> {
        match self.writer.finish().await? {
            taken if taken == self.sent => Ok(()),
            taken => Err(Error::new(
                ErrorCode::RowCountMismatch,
                format!("it was sent {} row(s), and took {taken}", self.sent),
            )
            .in_file(&self.table)
            .with_field("expected", self.sent)
            .with_field("found", taken)
            .with_hint("look for a trigger or a rule that passes over rows")),
        }
    }
}

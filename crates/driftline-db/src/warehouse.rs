//! What every system gives as a target: one connection that runs SQL, describes tables and loads rows in bulk.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use driftline_core::{Error, Result};
use driftline_ddl::{Definition, Dialect, TableName};
use futures::stream::BoxStream;

use crate::Literal;

/// Rows of values, as the database spells them.
pub type Texts = Vec<Vec<Option<String>>>;

/// One session with a database. Statements run one at a time, in the order of their calls, and each commits by itself
/// outside [`Self::begin`]. It never reconnects, and dropping it rolls back and frees its locks.
#[async_trait]
pub trait Warehouse: Debug + Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Whether all that a [`Self::writer`] sends is one statement, at whose end a table's keys to itself are checked.
    fn inserts_in_one_statement(&self) -> bool;

    /// Gives the number of rows that the statement changed. A warning that a value was cut or changed is an error.
    async fn execute(&self, sql: &str) -> Result<u64>;

    /// For small results of text and whole numbers. Text of any length comes whole.
    async fn query(&self, sql: &str) -> Result<Texts>;

    /// As [`Self::execute`], for a statement on Driftline's own tables, named with their schema. None of its
    /// functions and operators can be taken for a user's.
    async fn execute_own(&self, sql: &str) -> Result<u64> {
        self.execute(sql).await
    }

    /// As [`Self::execute_own`], for a query of those tables or of the catalogue.
    async fn query_own(&self, sql: &str) -> Result<Texts> {
        self.query(sql).await
    }

    /// Each statement of the transaction sees what has been committed before it.
    async fn begin(&self) -> Result<()>;

    async fn commit(&self) -> Result<()>;

    /// Does nothing if there is no transaction.
    async fn rollback(&self) -> Result<()>;

    /// Waits until no other session holds the lock of this name in this database, and keeps it to the session's end.
    /// Gives `false` where the system, or the login, has no such locks.
    async fn lock(&self, name: &str) -> Result<bool>;

    /// From the catalogue. `None` if there is no such table, and an error if it is something else, such as a view.
    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>>;

    /// The statement that makes a schema, or in MySQL a database, if it does not exist and the system has them.
    async fn missing_schema(&self, table: &TableName) -> Result<Option<String>> {
        let create_schema = self.dialect().spec().ddl().create_schema;
        let Some(probe) = table.parts().schema.as_ref().and_then(|schema| create_schema(table.parts(), schema)) else {
            return Ok(None);
        };
        Ok(self.query_own(&probe.query).await?.is_empty().then_some(probe.statement))
    }

    /// Something that changes when rows leave a table. `None` where the system has nothing of the kind, and for a table
    /// so small that its rows are better looked at.
    async fn deletion_mark(&self, _table: &TableName) -> Result<Option<String>> {
        Ok(None)
    }

    /// All the rows of a table, some at a time, for a system that has no [`crate::Database`]. No digit is lost: moments are
    /// in ISO 8601, instants in UTC with no zone, booleans 1 and 0, and bytes in hexadecimal. It uses up the session.
    async fn rows_as_text(
        self: Arc<Self>,
        _table: &TableName,
        _columns: &[Definition],
    ) -> Result<BoxStream<'static, Result<Texts>>> {
        Err(Error::internal("this system's rows are read as a source's"))
    }

    /// Loads rows into these columns of a table, in the session's transaction. Several writers may be in use at once.
    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveTable {
    /// As the catalogue spells it, with its schema.
    pub name: TableName,
    pub columns: Vec<LiveColumn>,
    /// Its rows take part in transactions, which those of a MyISAM table do not.
    pub is_transactional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveColumn {
    /// Its `holds` is the nearest of Driftline's types. One with no counterpart is text, which the database parses.
    pub definition: Definition,
    /// The database computes it, and takes no value for it.
    pub is_generated: bool,
    /// Where it holds only some of the values of `holds`.
    pub limit: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Of a number's unscaled value, as for a one-byte or an unsigned integer.
    Range(RangeInclusive<i128>),
    /// A time or a timestamp is a multiple of this many microseconds, or a number's unscaled value of this many units.
    Step(u64),
    /// The labels of an enum.
    OneOf(Vec<String>),
    /// Shorter bytes would be padded to this length.
    Length(u32),
    /// A decimal is kept as a float, of 32 bits or of 64.
    Float { is_single: bool },
    /// Text that the server parses, or cuts.
    Literal(Literal),
    /// The characters of a code page, in order.
    Letters(Vec<RangeInclusive<char>>),
}

/// Holds a few megabytes at most. It does its encoding without holding the connection, so that writers work in parallel.
#[async_trait]
pub trait BulkWriter: Send {
    /// Each array is of its column's `holds`, or is `Utf8` where that is a list or a struct kept as JSON. Its values are
    /// within the column's limits. No value is ever changed: one that cannot be stored is an error.
    async fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Gives the number of rows that the database took.
    async fn finish(self: Box<Self>) -> Result<u64>;
}

//! What a session asks of the program that runs it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use driftline_core::Result;
use futures::stream::BoxStream;

use crate::Limits;
use crate::names::is_same_name;

/// A table as a query names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableName {
    /// `orders`, `crm.sales.orders`, or with `is_quoted` `'drops/*.csv'`.
    Path { parts: Vec<String>, is_quoted: bool },
    /// `as_of('lake', 7)`
    Call { function: String, arguments: Vec<TableArgument> },
}

impl TableName {
    pub(crate) fn of_word(word: &str) -> Self {
        Self::Path { parts: vec![word.into()], is_quoted: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableArgument {
    /// In lower case, as in `date_order => 'dmy'`.
    pub name: Option<String>,
    /// A constant as text, or each item of a list.
    pub values: Vec<String>,
    /// It is a word without quotes, such as a source's name.
    pub is_word: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// What its columns may be qualified by. Plans and errors show it.
    pub name: String,
    pub provider: Arc<dyn TableProvider>,
    /// So many of its last columns are no part of a `*`.
    pub hidden_columns: usize,
    /// The positions of the columns that hold only nulls, and so go with any type.
    pub empty_columns: Vec<usize>,
}

impl Table {
    pub fn new(name: &str, provider: Arc<dyn TableProvider>) -> Self {
        Self { name: name.into(), provider, hidden_columns: 0, empty_columns: Vec::new() }
    }
}

/// What a [`TableProvider`] says of itself, so that its joins can be ordered. The count need not be exact.
pub fn row_count(schema: &Schema, rows: u64) -> Statistics {
    Statistics::new_unknown(schema).with_num_rows(Precision::Inexact(rows as usize))
}

/// The columns that a query reads.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// For each table, the positions of those that have a part in the result.
    pub tables: Vec<(SchemaRef, BTreeSet<usize>)>,
    /// Those that are named in so many words, and not just by a `*`.
    pub named: BTreeSet<String>,
}

#[async_trait]
pub trait Host: Send + Sync {
    /// `None` if there is no such table. A statement asks once for each.
    async fn open(&self, name: &TableName) -> Result<Option<Table>>;

    /// The tables that have a plain name.
    fn table_names(&self) -> Vec<String>;

    fn limits(&self) -> Limits;

    /// Comes before any of a query is run, and may refuse it.
    fn approve(&self, _: &Usage) -> Result<()> {
        Ok(())
    }

    /// A text as it may be shown, without any password.
    fn mask(&self) -> fn(&str) -> String {
        str::to_owned
    }

    /// By its offset in the statement, the value of each placeholder, as one operand of SQL.
    fn parameters(&self) -> &[(usize, String)] {
        &[]
    }

    /// The settings under which plans can be run by [`Self::run_elsewhere`].
    fn restrict(&self, config: SessionConfig) -> SessionConfig {
        config
    }

    /// `None` leaves the plan to this process.
    fn run_elsewhere(
        &self,
        _: &Arc<dyn ExecutionPlan>,
    ) -> Option<BoxStream<'static, Result<arrow::array::RecordBatch>>> {
        None
    }
}

/// A host that has just these tables.
#[derive(Clone, Debug)]
pub struct Tables {
    pub tables: Vec<Table>,
    pub limits: Limits,
}

#[async_trait]
impl Host for Tables {
    async fn open(&self, name: &TableName) -> Result<Option<Table>> {
        let TableName::Path { parts, .. } = name else { return Ok(None) };
        Ok(self.tables.iter().find(|table| is_same_name(&table.name, &parts.join("."))).cloned())
    }

    fn table_names(&self) -> Vec<String> {
        self.tables.iter().map(|table| table.name.clone()).collect()
    }

    fn limits(&self) -> Limits {
        self.limits
    }
}

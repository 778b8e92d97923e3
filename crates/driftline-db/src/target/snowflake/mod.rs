//! Snowflake as a target.

mod client;
mod http;
mod login;
mod stage;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use driftline_core::{Result, Type};
use driftline_ddl::{Definition, Dialect, TableName};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde_json::Value;
use tokio::sync::OnceCell;
use uuid::Uuid;

use self::client::{Client, page_count};
use self::login::Login;
use self::stage::Folder;
use super::information_schema::{self, Spellings};
use super::parquet_files;
use crate::warehouse::Texts;
use crate::{Address, BulkWriter, LiveColumn, LiveTable, Warehouse};

const SPELLINGS: Spellings = Spellings { decimal: "NUMBER", longest_text: 1 << 24, counts_bytes: false };

#[derive(Debug)]
struct Snowflake {
    address: Address,
    client: Client,
    stage: String,
    /// To make the stage commits, so it is made before the first transaction.
    has_stage: OnceCell<Value>,
    /// The number of columns of each table that has been described.
    widths: Mutex<HashMap<String, usize>>,
}

pub(crate) async fn connect(address: &Address) -> Result<Arc<dyn Warehouse>> {
    let client = async { Client::log_in(Login::new(address.reveal())?).await }.await;
    Ok(Arc::new(Snowflake {
        address: address.clone(),
        client: client.map_err(|error| error.in_file(address))?,
        stage: format!("DRIFTLINE_{:X}", Uuid::new_v4().simple()),
        has_stage: OnceCell::new(),
        widths: Mutex::default(),
    }))
}

impl Snowflake {
    async fn run(&self, sql: &str) -> Result<Value> {
        self.client.run(sql).await.map_err(|error| error.in_file(&self.address))
    }
}

/// A session outlives its connection by hours, and would keep its locks.
impl Drop for Snowflake {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(self.client.logout_request().send());
        }
    }
}

#[async_trait]
impl Warehouse for Snowflake {
    fn dialect(&self) -> Dialect {
        Dialect::Snowflake
    }

    fn inserts_in_one_statement(&self) -> bool {
        false
    }

    async fn execute(&self, sql: &str) -> Result<u64> {
        let first = self.query(sql).await?.into_iter().flatten().next().flatten();
        Ok(first.and_then(|count| count.parse().ok()).unwrap_or(0))
    }

    async fn query(&self, sql: &str) -> Result<Texts> {
        self.client.rows(&self.run(sql).await?).await.map_err(|error| error.in_file(&self.address))
    }

    async fn begin(&self) -> Result<()> {
        let create = format!("CREATE TEMPORARY STAGE {} ENCRYPTION = (TYPE = 'SNOWFLAKE_SSE')", self.stage);
        self.has_stage.get_or_try_init(|| self.run(&create)).await?;
        self.run("BEGIN").await.map(drop)
    }

    async fn commit(&self) -> Result<()> {
        self.run("COMMIT").await.map(drop)
    }

    async fn rollback(&self) -> Result<()> {
        self.run("ROLLBACK").await.map(drop)
    }

    async fn lock(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>> {
        let Some((name, _)) = information_schema::find(self, table).await? else { return Ok(None) };
        let rows = self.query(&format!("DESCRIBE TABLE {name}")).await?;
        let columns: Vec<LiveColumn> = rows.iter().map(|row| described_column(row)).collect();
        self.widths.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_string(), columns.len());
        Ok(Some(LiveTable { name, columns, is_transactional: true }))
    }

    async fn rows_as_text(
        self: Arc<Self>,
        table: &TableName,
        columns: &[Definition],
    ) -> Result<BoxStream<'static, Result<Texts>>> {
        let list: Vec<String> = columns.iter().map(as_text).collect();
        let data = Arc::new(self.run(&format!("SELECT {} FROM {table}", list.join(", "))).await?);
        let pages = stream::iter(0..page_count(&data));
        let fetch = move |page: usize| {
            let session = Arc::clone(&self);
            let data = Arc::clone(&data);
            async move { session.client.page(&data, page).await.map_err(|error| error.in_file(&session.address)) }
        };
        Ok(pages.then(fetch).boxed())
    }

    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>> {
        let width = self.widths.lock().unwrap_or_else(PoisonError::into_inner).get(&table.to_string()).copied();
        Ok(Box::new(parquet_files::Writer::new(Folder::new(self, table, columns, width == Some(columns.len())))))
    }
}

/// The session's own formats may leave digits out.
fn as_text(column: &Definition) -> String {
    let name = Dialect::Snowflake.quote(&column.name);
    let moment = |value: &str| format!("TO_CHAR(CAST({value} AS TIMESTAMP_NTZ), 'YYYY-MM-DD HH24:MI:SS.FF9')");
    match column.holds {
        Type::Boolean => format!("CASE WHEN {name} THEN '1' WHEN NOT {name} THEN '0' END"),
        // A cast would round it.
        Type::Float32 | Type::Float64 => name,
        Type::Date => format!("TO_CHAR(CAST({name} AS DATE), 'YYYY-MM-DD')"),
        Type::Time => format!("TO_CHAR({name}, 'HH24:MI:SS.FF9')"),
        Type::Timestamp => moment(&name),
        Type::TimestampTz => moment(&format!("CONVERT_TIMEZONE('UTC', {name})")),
        Type::Binary => format!("HEX_ENCODE({name})"),
        Type::Json => format!("TO_JSON({name})"),
        _ => format!("CAST({name} AS VARCHAR)"),
    }
}

/// A row of `DESCRIBE TABLE` spells a type with its sizes and its collation.
fn described_column(row: &[Option<String>]) -> LiveColumn {
    let value = |at: usize| row.get(at).cloned().flatten();
    let ty = value(1).unwrap_or_default();
    let [kind, size, scale] = [0, 1, 2].map(|at| ty.split(['(', ',', ')']).nth(at).map(String::from));
    let row = [value(0), kind, size.clone(), size.clone(), scale, size, value(3), value(4), value(9)];
    let mut column = information_schema::column(row, &SPELLINGS);
    column.definition.attributes = ty.find(" COLLATE ").map(|at| ty[at..].into()).unwrap_or_default();
    column
}

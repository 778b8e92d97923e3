//! MySQL and MariaDB as a target.

pub(super) mod describe;
mod hidden_values;
mod writer;
pub(super) mod zone;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use driftline_core::{Error, Result};
use driftline_ddl::{Dialect, TableName};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use tokio::sync::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use self::writer::Writer;
use self::zone::Zoned;
use super::LEAST_MARKED_BYTES;
use crate::mysql::connection::{Connection, Connector};
use crate::mysql::errors::explain;
use crate::mysql::options::Options;
use crate::mysql::warnings::{Warnings, is_changed_value};
use crate::sql::starts_with_any;
use crate::warehouse::Texts;
use crate::{Address, BulkWriter, LiveColumn, LiveTable, Warehouse};

/// Strict, with backslashes as the DDL expects them. Without hash joins, MariaDB merges into a table that has no
/// index in quadratic time.
pub(super) const VARIABLES: &str = "set sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',
    sql_notes = 1, sql_safe_updates = 0, innodb_lock_wait_timeout = 86400 /*M!100100 , join_cache_level = 4 */";
pub(super) const ISOLATION: &str = "set session transaction isolation level read committed";

#[derive(Debug)]
struct MySql {
    address: Address,
    database: Option<String>,
    /// Until the server has refused `LOAD DATA LOCAL`.
    allows_local_files: AtomicBool,
    /// The fixed zone that some of this transaction's rows were sent in. MySQL may pass them through local time
    /// wherever it copies or compares them, so the statements that follow run in that zone too.
    fixed_zone: Mutex<Option<String>>,
    connection: Arc<Mutex<Connection>>,
}

pub(crate) async fn connect(address: &Address) -> Result<Arc<dyn Warehouse>> {
    let connected = async { Connector::new(Options::new(address)?, format!("{VARIABLES}; {ISOLATION}")).await };
    let (connector, connection) = connected.await.map_err(|error| error.in_file(address))?;
    Ok(Arc::new(MySql {
        address: address.clone(),
        database: connector.database().map(String::from),
        allows_local_files: true.into(),
        fixed_zone: Mutex::default(),
        connection: Arc::new(Mutex::new(connection)),
    }))
}

impl MySql {
    fn explain(&self, error: mysql_async::Error) -> Error {
        explain(error).in_file(&self.address)
    }

    /// The rows that the last statement matched, unless it left a warning that `is_grave`, or one that is not listed.
    async fn outcome(&self, driver: &mut Conn, is_grave: impl Fn(u16) -> bool) -> Result<u64> {
        let rows = driver.affected_rows();
        let warnings = Warnings::read(driver).await.map_err(|error| self.explain(error))?;
        warnings.check_unchanged(is_grave).map(|()| rows).map_err(|error| error.in_file(&self.address))
    }

    /// Puts the session in a fixed time zone, if one is given, until [`Self::leave_zone`].
    async fn enter_zone(&self, driver: &mut Conn, zone: Option<&str>) -> Result<()> {
        let Some(zone) = zone else { return Ok(()) };
        driver.query_drop(zone::enter(zone)).await.map_err(|error| self.explain(error))
    }

    /// Passes on the outcome of what ran in that zone.
    async fn leave_zone<T>(&self, driver: &mut Conn, zone: Option<&str>, outcome: Result<T>) -> Result<T> {
        if zone.is_none() {
            return outcome;
        }
        let left = driver.query_drop(zone::LEAVE).await;
        outcome.and_then(|rows| left.map(|()| rows).map_err(|error| self.explain(error)))
    }
}

impl Zoned for MySql {
    async fn query_in(&self, zone: Option<&str>, sql: &str) -> Result<Texts> {
        let mut connection = self.connection.lock().await;
        let driver = connection.driver().map_err(|error| self.explain(error))?;
        self.enter_zone(driver, zone).await?;
        let rows: Result<Vec<Row>> = driver.query(sql).await.map_err(|error| self.explain(error));
        let rows = self.leave_zone(driver, zone, rows).await?;
        let text = |value| {
            if let Some(Value::Bytes(bytes)) = value { Some(String::from_utf8_lossy(&bytes).into()) } else { None }
        };
        let texts = |row: Row| row.unwrap_raw().into_iter().map(text).collect();
        Ok(rows.into_iter().map(texts).collect())
    }
}

#[async_trait]
impl Warehouse for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::Mysql
    }

    fn inserts_in_one_statement(&self) -> bool {
        false
    }

    async fn execute(&self, sql: &str) -> Result<u64> {
        let mut connection = self.connection.lock().await;
        let driver = connection.driver().map_err(|error| self.explain(error))?;
        let fixed = self.fixed_zone.lock().await.clone();
        let zone = zone::for_statement(sql).or(fixed.as_deref());
        self.enter_zone(driver, zone).await?;
        let outcome = match driver.query_drop(sql).await {
            Err(error) => Err(self.explain(error)),
            Ok(()) if changes_no_value(sql) => Ok(driver.affected_rows()),
            Ok(()) => self.outcome(driver, is_changed_value).await,
        };
        self.leave_zone(driver, zone, outcome).await
    }

    async fn query(&self, sql: &str) -> Result<Texts> {
        let zone = self.fixed_zone.lock().await.clone();
        self.query_in(zone.as_deref(), sql).await
    }

    async fn begin(&self) -> Result<()> {
        self.execute("start transaction").await.map(drop)
    }

    async fn commit(&self) -> Result<()> {
        self.fixed_zone.lock().await.take();
        self.execute("commit").await.map(drop)
    }

    async fn rollback(&self) -> Result<()> {
        self.fixed_zone.lock().await.take();
        self.execute("rollback").await.map(drop)
    }

    async fn lock(&self, name: &str) -> Result<bool> {
        let taken = self.query(&lock_statement(self.database.as_deref().unwrap_or_default(), name)).await?;
        Ok(taken == [[Some("1".into())]])
    }

    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>> {
        describe::table(self, table).await.map_err(|error| error.in_file(&self.address))
    }

    /// The time of the last change is in whole seconds, so a fresh one may yet serve another. It is lost at a restart.
    async fn deletion_mark(&self, table: &TableName) -> Result<Option<String>> {
        self.execute("set @driftline = null /*!80003 , information_schema_stats_expiry = 0 */").await?;
        let schema = table.schema().map_or("database()".into(), |schema| Dialect::Mysql.text(schema));
        let query = format!(
            "select concat(create_time, ' ', update_time) from information_schema.tables
             where table_schema = {schema} and table_name = {}
               and data_length >= {LEAST_MARKED_BYTES} and update_time < now() - interval 2 second",
            Dialect::Mysql.text(table.name())
        );
        Ok(self.query_own(&query).await?.concat().pop().flatten())
    }

    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>> {
        Ok(Box::new(Writer::new(self, table, columns)))
    }
}

/// Such statements often leave a note.
pub(super) fn changes_no_value(sql: &str) -> bool {
    starts_with_any(sql, &["create", "drop", "commit", "rollback"])
}

/// Locks are the server's, and their names are short.
pub(super) fn lock_statement(database: &str, name: &str) -> String {
    format!("select get_lock('driftline {:032x}', 31536000)", xxh3_128(format!("{database}.{name}").as_bytes()))
}

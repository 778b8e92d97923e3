//! Any database with an ODBC driver as a target, if its DDL is known.

mod describe;
mod driver;
mod mssql;
mod oracle;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_ddl::{Dialect, TableName};
use tokio::sync::Mutex;

use self::describe::CodePages;
use self::driver::{Catalogue, Driver};
use self::writer::Writer;
use super::mysql::zone::{self, Zoned};
use super::{mysql, postgres};
use crate::blocking::at_once;
use crate::mysql::warnings::is_changed_value;
use crate::odbc::connection::Connection;
use crate::odbc::errors::explain;
use crate::postgres::catalogue::Catalogue as _;
use crate::postgres::locals::Settings;
use crate::warehouse::Texts;
use crate::{Address, BulkWriter, LiveColumn, LiveTable, Warehouse, blocking};

#[derive(Debug)]
struct Odbc {
    address: Address,
    dialect: Dialect,
    driver: &'static Driver,
    connection: Arc<Mutex<Connection>>,
    in_transaction: AtomicBool,
    /// The zone that some of this transaction's rows went to MySQL in, and that its later statements must keep to.
    fixed_zone: Mutex<Option<String>>,
    code_pages: Arc<Mutex<CodePages>>,
}

pub(crate) async fn connect(address: &Address) -> Result<Arc<dyn Warehouse>> {
    let target = address.clone();
    blocking::run(move || Odbc::open(target))
        .await
        .map(|odbc| Arc::new(odbc) as _)
        .map_err(|error| error.in_file(address))
}

impl Odbc {
    fn open(address: Address) -> Result<Self> {
        let connection = Connection::open(&address)?;
        let refuse = |hint: &str| {
            let cause = format!("{} cannot be loaded through ODBC", connection.system);
            Error::new(ErrorCode::UnsupportedTarget, cause).with_hint(hint)
        };
        let dialect = connection.dialect.ok_or_else(|| refuse("Driftline knows no DDL for it"))?;
        let driver = Driver::of(dialect.spec().dml().odbc.ok_or_else(|| refuse(&format!("load it as {dialect}:…")))?);
        for statement in driver.setup {
            connection.execute(statement)?;
        }
        Ok(Self {
            address,
            dialect,
            driver,
            connection: Arc::new(Mutex::new(connection)),
            in_transaction: false.into(),
            fixed_zone: Mutex::default(),
            code_pages: Arc::default(),
        })
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Connection) -> Result<T> + Send + 'static) -> Result<T> {
        let connection = Arc::clone(&self.connection).lock_owned().await;
        blocking::run(move || work(&connection)).await.map_err(|error| error.in_file(&self.address))
    }

    /// In PostgreSQL, settings need a transaction. So `work` gets one of its own if there is none.
    async fn run_under<T: Send + 'static>(
        &self,
        settings: Settings,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let driver = self.driver;
        let needs_transaction = driver.has_local_settings && !self.in_transaction.load(Ordering::Relaxed);
        self.run(move |connection| {
            if !needs_transaction {
                return connection.under(settings, || work(connection));
            }
            let outcome = begin(connection, driver).and_then(|()| connection.under(settings, || work(connection)));
            let ended = end(connection, outcome.is_ok());
            outcome.and_then(|outcome| ended.map(|()| outcome))
        })
        .await
    }

    async fn execute_under(&self, settings: Settings, sql: &str) -> Result<u64> {
        let sql = sql.to_owned();
        let fixed = self.fixed_zone.lock().await.clone();
        let checks_warnings = self.driver.has_zones_and_warnings && !mysql::changes_no_value(&sql);
        self.run_under(settings, move |connection| {
            if !checks_warnings {
                return connection.execute(&sql);
            }
            in_zone(connection, zone::for_statement(&sql).or(fixed.as_deref()), || {
                let rows = connection.execute(&sql)?;
                connection.warnings()?.check_unchanged(is_changed_value).map(|()| rows)
            })
        })
        .await
    }

    async fn query_under(&self, settings: Settings, sql: &str) -> Result<Texts> {
        let sql = sql.to_owned();
        let fixed = self.fixed_zone.lock().await.clone();
        self.run_under(settings, move |connection| in_zone(connection, fixed.as_deref(), || connection.query(&sql)))
            .await
    }

    async fn end(&self, commits: bool) -> Result<()> {
        self.fixed_zone.lock().await.take();
        self.in_transaction.store(false, Ordering::Relaxed);
        self.run(move |connection| end(connection, commits)).await
    }
}

impl Zoned for Odbc {
    async fn query_in(&self, zone: Option<&str>, sql: &str) -> Result<Texts> {
        let zone = zone.map(String::from);
        let sql = sql.to_owned();
        self.run(move |connection| in_zone(connection, zone.as_deref(), || connection.query(&sql))).await
    }
}

fn begin(connection: &Connection, driver: &Driver) -> Result<()> {
    connection.driver.set_autocommit(false).map_err(explain)?;
    if driver.has_local_settings {
        connection.execute("set transaction isolation level read committed")?;
        connection.open_transaction()?;
    }
    Ok(())
}

fn end(Connection { driver, .. }: &Connection, commits: bool) -> Result<()> {
    let ended = if commits { driver.commit() } else { driver.rollback() };
    ended.and_then(|()| driver.set_autocommit(true)).map_err(explain)
}

/// Does `work` with MySQL's session in a fixed time zone, if one is given.
fn in_zone<T>(connection: &Connection, fixed: Option<&str>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(fixed) = fixed else { return work() };
    connection.execute(&zone::enter(fixed))?;
    let outcome = work();
    let left = connection.execute(zone::LEAVE);
    outcome.and_then(|outcome| left.map(|_| outcome))
}

async fn describe_in_postgres(connection: &Connection, table: &TableName) -> Result<Option<LiveTable>> {
    let server: postgres::Server = connection.ask(postgres::SERVER, &[]).await?.pop().unwrap_or_default();
    let mut found = postgres::describe::table(connection, table, server.money_places).await?;
    // Through ODBC an array is its text, both ways.
    let columns = found.iter_mut().flat_map(|table| &mut table.columns);
    for column in columns.filter(|column| matches!(column.definition.holds, Type::List(_))) {
        column.definition.holds = Type::TEXT;
        column.definition.most_bytes = None;
        column.limit = None;
    }
    Ok(found)
}

#[async_trait]
impl Warehouse for Odbc {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn inserts_in_one_statement(&self) -> bool {
        false
    }

    async fn execute(&self, sql: &str) -> Result<u64> {
        self.execute_under(postgres::settings_for(sql), sql).await
    }

    async fn query(&self, sql: &str) -> Result<Texts> {
        self.query_under(Settings::OurSpellings, sql).await
    }

    async fn execute_own(&self, sql: &str) -> Result<u64> {
        self.execute_under(Settings::Ours, sql).await
    }

    async fn query_own(&self, sql: &str) -> Result<Texts> {
        self.query_under(Settings::Ours, sql).await
    }

    async fn begin(&self) -> Result<()> {
        self.in_transaction.store(true, Ordering::Relaxed);
        let driver = self.driver;
        self.run(move |connection| begin(connection, driver)).await
    }

    async fn commit(&self) -> Result<()> {
        self.end(true).await
    }

    async fn rollback(&self) -> Result<()> {
        self.end(false).await
    }

    async fn lock(&self, name: &str) -> Result<bool> {
        let Some(lock) = self.driver.lock else { return Ok(false) };
        let name = name.to_owned();
        self.run(move |connection| connection.query(&lock(&connection.catalog, &name)).map(|_| true)).await
    }

    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>> {
        let table = table.clone();
        match self.driver.catalogue {
            Catalogue::Mysql => mysql::describe::table(self, &table).await,
            Catalogue::Postgres => {
                let describe = move |connection: &Connection| at_once(describe_in_postgres(connection, &table));
                postgres::type_details::add(self, self.run_under(Settings::Theirs, describe).await?).await
            }
            Catalogue::Odbc(amend) => {
                let mut code_pages = Arc::clone(&self.code_pages).lock_owned().await;
                let describe = move |connection: &Connection| {
                    let Some(mut found) = describe::table(connection, &table)? else { return Ok(None) };
                    amend(connection, &mut found, &mut code_pages)?;
                    Ok(Some(found))
                };
                self.run(describe).await
            }
        }
    }

    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>> {
        Ok(Box::new(Writer::new(self, table, columns)))
    }
}

//! Any database with an ODBC driver.

pub(crate) mod catalogue;
pub(crate) mod connection;
mod fetch;
mod scan;
pub(crate) mod types;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use driftline_core::{Error, Result};
use driftline_ddl::Dialect;

use self::catalogue::bare_default;
use self::connection::Connection;
use self::scan::OdbcTable;
use crate::pool::{Lease, Pool};
use crate::{Address, Database, Listed, Relation, Table, blocking, sql};

#[derive(Debug)]
struct Odbc {
    sessions: Arc<Sessions>,
    identity: String,
    own_schema: Option<String>,
}

/// A snapshot cannot be shared through ODBC, so where there is one, there is one connection.
#[derive(Debug)]
struct Sessions {
    address: Address,
    dialect: Option<Dialect>,
    pool: Pool<Connection>,
    has_snapshot: bool,
    has_reconnected: AtomicBool,
}

pub(crate) async fn connect(address: &Address, connections: usize) -> Result<Arc<dyn Database>> {
    let target = address.clone();
    let open = move || {
        let (connection, has_snapshot) = begin(&target)?;
        Ok((connection.own_schema()?, connection, has_snapshot))
    };
    let (own_schema, connection, has_snapshot) = blocking::run(open).await.map_err(|error| error.in_file(address))?;
    let (identity, dialect) = (identity(address, &connection), connection.dialect);
    let pool = Pool::new(if has_snapshot { 1 } else { connections }, vec![connection]);
    let sessions = Sessions { address: address.clone(), dialect, pool, has_snapshot, has_reconnected: false.into() };
    Ok(Arc::new(Odbc { sessions: Arc::new(sessions), identity, own_schema }))
}

/// A connection in a transaction that is never committed, and whether that sees a single moment.
fn begin(address: &Address) -> Result<(Connection, bool)> {
    const ALLOWS_SNAPSHOTS: &str = "select snapshot_isolation_state from sys.databases where database_id = db_id()";
    let connection = Connection::open(address)?;
    let isolation = match connection.dialect {
        Some(Dialect::Postgres) => {
            Some("set session characteristics as transaction isolation level repeatable read, read only")
        }
        Some(Dialect::Mysql) => Some("set session transaction isolation level repeatable read, read only"),
        Some(Dialect::Sqlite) => Some("pragma query_only = 1"),
        Some(Dialect::Mssql) if connection.value(ALLOWS_SNAPSHOTS)?.as_deref() == Some("1") => {
            Some("set transaction isolation level snapshot")
        }
        _ => None,
    };
    isolation.map(|statement| connection.execute(statement)).transpose()?;
    // A driver with no transactions refuses this.
    let has_transaction = connection.driver.set_autocommit(false).is_ok();
    let is_oracle = connection.dialect == Some(Dialect::Oracle);
    is_oracle.then(|| connection.execute("set transaction read only")).transpose()?;
    Ok((connection, has_transaction && (isolation.is_some() || is_oracle)))
}

fn identity(address: &Address, connection: &Connection) -> String {
    const PLACES: [&str; 8] = ["dsn", "server", "servername", "host", "hostname", "port", "dbq", "database"];
    let pairs = address.reveal()["odbc:".len()..].split(';').filter_map(|pair| pair.split_once('='));
    let pairs: Vec<(String, &str)> =
        pairs.map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim())).collect();
    let place = PLACES.iter().filter_map(|key| pairs.iter().find(|(given, _)| given == key)).map(|(_, value)| *value);
    format!("odbc:{}/{}", connection.system, place.collect::<Vec<_>>().join("/"))
}

/// Keeps the connection, and so its snapshot, unless it has been lost.
fn using<T>(lease: Lease<Connection>, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let outcome = work(&lease);
    match outcome {
        Err(error) if error.is_passing() || lease.driver.is_dead().unwrap_or(false) => return Err(error.passing()),
        _ => lease.release(),
    }
    outcome
}

impl Sessions {
    async fn lease(&self) -> Result<Lease<Connection>> {
        let address = self.address.clone();
        let open = async {
            self.has_reconnected.store(true, Ordering::Relaxed);
            Ok(blocking::run(move || begin(&address)).await?.0)
        };
        self.pool.lease(open).await.map_err(|error| error.in_file(&self.address))
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Connection) -> Result<T> + Send + 'static) -> Result<T> {
        let lease = self.lease().await?;
        blocking::run(move || using(lease, work)).await.map_err(|error| error.in_file(&self.address))
    }
}

#[async_trait]
impl Database for Odbc {
    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn search_path(&self) -> Vec<String> {
        self.own_schema.iter().cloned().collect()
    }

    async fn tables(&self) -> Result<Vec<Listed>> {
        self.sessions.run(Connection::tables).await
    }

    async fn open(&self, relation: &Relation) -> Result<Arc<dyn Table>> {
        let (relation, sessions) = (relation.clone(), Arc::clone(&self.sessions));
        let open = move |connection: &Connection| {
            let mut table =
                OdbcTable { sessions, columns: Vec::new(), fields: Vec::new(), from: String::new(), query: None };
            let (described, names): (Vec<_>, Vec<_>) = match relation {
                Relation::Table(Listed { schema, name, .. }) => {
                    table.from = connection.qualified(&schema, &name);
                    let entries = connection.columns(&schema, &name)?;
                    table.columns.extend(entries.iter().map(|entry| {
                        let mut column = entry.described.column(connection.dialect);
                        (column.nullable, column.key, column.comment) =
                            (entry.nullable, entry.is_key, entry.comment.clone());
                        column.default = entry.default.as_deref().map(bare_default);
                        column
                    }));
                    let names = entries.iter().map(|entry| connection.quote(&entry.described.name)).collect();
                    (entries.into_iter().map(|entry| entry.described).collect(), names)
                }
                Relation::Query(query) => {
                    let query = sql::only_select(&query, sql::token)?;
                    let results = connection.results(query)?;
                    table.columns.extend(results.iter().map(|result| result.column(connection.dialect)));
                    let names = results.iter().map(|result| result.name.as_str());
                    // Their drivers change some values that are selected bare, and any SELECT may stand in brackets.
                    let names = if matches!(connection.dialect, Some(Dialect::Postgres | Dialect::Sqlite)) {
                        let names: Vec<_> = sql::distinct_names(names).iter().map(|it| connection.quote(it)).collect();
                        table.from = format!("{} driftline_query", sql::with_names(query, &names));
                        names
                    } else {
                        (table.from, table.query) = (format!("({query}\n) driftline_query"), Some(query.into()));
                        names.map(|name| connection.quote(name)).collect()
                    };
                    (results, names)
                }
            };
            if described.is_empty() {
                return Err(Error::failed(format!("the catalogue shows no columns of {}", table.from))
                    .with_hint("the table was dropped, or this login may not read it"));
            }
            let fields = described.iter().zip(&table.columns).zip(names);
            table.fields = fields.map(|((it, column), name)| it.field(column, name, connection.dialect)).collect();
            Ok(table)
        };
        Ok(Arc::new(self.sessions.run(open).await?))
    }

    fn warnings(&self) -> Vec<String> {
        let Sessions { has_snapshot, has_reconnected, .. } = &*self.sessions;
        let warning = match (has_snapshot, has_reconnected.load(Ordering::Relaxed)) {
            (true, false) => return Vec::new(),
            (true, true) => "the connection was lost, so the tables read since are from a later snapshot",
            (false, _) => {
                "this database gives no snapshot, so rows that change while they are read may be missed or come twice"
            }
        };
        vec![warning.into()]
    }
}

//! Any database with an ODBC driver.

pub(crate) mod buffers;
pub(crate) mod catalogue;
pub(crate) mod connection;
pub(crate) mod errors;
mod fetch;
mod listing;
mod mysql;
mod policies;
mod postgres;
mod scan;
mod session;
mod table;
pub(crate) mod types;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use driftline_core::{Result, Warning, WarningCode};
use driftline_ddl::Dialect;

use self::buffers::Form;
use self::connection::Connection;
use self::session::begin;
use self::table::OdbcTable;
use crate::pool::{Lease, Pool};
use crate::{Address, Database, Heir, Listed, Relation, Table, blocking};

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
    text_form: Form,
    pool: Pool<Connection>,
    has_snapshot: bool,
    has_reconnected: AtomicBool,
}

pub(crate) async fn connect(address: &Address, connections: usize) -> Result<Arc<dyn Database>> {
    let target = address.clone();
    let database = blocking::run(move || open(target, connections)).await;
    Ok(Arc::new(database.map_err(|error| error.in_file(address))?))
}

fn open(address: Address, connections: usize) -> Result<Odbc> {
    let (connection, has_snapshot) = begin(&address)?;
    let own_schema = connection.own_schema()?;
    let identity = identity(&address, &connection);
    let sessions = Sessions {
        address,
        dialect: connection.dialect,
        text_form: connection.text_form(),
        pool: Pool::new(if has_snapshot { 1 } else { connections }, vec![connection]),
        has_snapshot,
        has_reconnected: AtomicBool::new(false),
    };
    Ok(Odbc { sessions: Arc::new(sessions), identity, own_schema })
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
        Err(error) if error.is_transient() || lease.driver.is_dead().unwrap_or(false) => return Err(error.transient()),
        Err(_) if !lease.is_still_reading() => {}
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

    async fn heirs(&self) -> Result<Vec<Heir>> {
        self.sessions.run(Connection::heirs).await
    }

    async fn open(&self, relation: &Relation) -> Result<Arc<dyn Table>> {
        let relation = relation.clone();
        let sessions = Arc::clone(&self.sessions);
        let open = move |connection: &Connection| OdbcTable::open(sessions, connection, &relation);
        Ok(Arc::new(self.sessions.run(open).await?))
    }

    fn warnings(&self) -> Vec<Warning> {
        let Sessions { has_snapshot, has_reconnected, .. } = &*self.sessions;
        let warning = match (has_snapshot, has_reconnected.load(Ordering::Relaxed)) {
            (true, false) => return Vec::new(),
            (true, true) => "the connection was lost, so the tables read since are from a later snapshot",
            (false, _) => {
                "this database gives no snapshot, so rows that change while they are read may be missed or come twice"
            }
        };
        vec![Warning::new(WarningCode::SourceCaveat, warning)]
    }
}

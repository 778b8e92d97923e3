//! Any database with an ODBC driver.

pub(crate) mod buffers;
pub(crate) mod catalogue;
pub(crate) mod connection;
mod fetch;
mod listing;
mod mysql;
mod policies;
pub(crate) mod postgres;
mod scan;
mod session;
pub(crate) mod types;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use driftline_core::{Error, Result, Type};
use driftline_ddl::Dialect;

use self::buffers::Form;
use self::catalogue::bare_default;
use self::connection::Connection;
use self::scan::OdbcTable;
use self::session::begin;
use crate::pool::{Lease, Pool};
use crate::{Address, Database, Heir, Listed, Relation, Table, blocking, sql};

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
    let open = move || {
        let (connection, has_snapshot) = begin(&target)?;
        Ok((connection.own_schema()?, connection, has_snapshot))
    };
    let (own_schema, connection, has_snapshot) = blocking::run(open).await.map_err(|error| error.in_file(address))?;
    let (identity, dialect) = (identity(address, &connection), connection.dialect);
    let text_form = connection.text_form();
    let pool = Pool::new(if has_snapshot { 1 } else { connections }, vec![connection]);
    let sessions =
        Sessions { address: address.clone(), dialect, text_form, pool, has_snapshot, has_reconnected: false.into() };
    Ok(Arc::new(Odbc { sessions: Arc::new(sessions), identity, own_schema }))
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
        let (relation, sessions) = (relation.clone(), Arc::clone(&self.sessions));
        let open = move |connection: &Connection| {
            let is_derived = !matches!(relation, Relation::Table(Listed { is_view: false, .. }));
            let mut table = OdbcTable {
                sessions,
                columns: Vec::new(),
                fields: Vec::new(),
                from: String::new(),
                is_derived,
                query: None,
            };
            let (described, names): (Vec<_>, Vec<_>) = match relation {
                Relation::Table(Listed { schema, name, .. }) => {
                    connection.check_no_policy(&schema, &name)?;
                    table.from = connection.own_rows(&schema, &name)?;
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
                    let distinct = sql::distinct_names(names.clone());
                    let has_repeats = !names.clone().eq(distinct.iter().map(String::as_str));
                    // These drivers change some values that are selected bare, and any SELECT may stand in brackets.
                    let is_wrapped = matches!(connection.dialect, Some(Dialect::Postgres | Dialect::Sqlite));
                    let has_instants = table.columns.iter().any(|column| column.ty == Type::TimestampTz);
                    let names = if is_wrapped || (has_instants && has_repeats) {
                        let names: Vec<_> = distinct.iter().map(|name| connection.quote(name)).collect();
                        table.from = format!("{} driftline_query", sql::with_names(query, &names));
                        names
                    } else {
                        table.from = format!("({query}\n) driftline_query");
                        table.query = (!has_instants).then(|| query.into());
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
            table.fields = fields
                .map(|((it, column), name)| it.field(column, name, connection.dialect, &connection.locals))
                .collect();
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

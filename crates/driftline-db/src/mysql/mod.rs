//! MySQL and MariaDB.
//!
//! `options`, `connection`, `errors`, `sql` and `types` serve any use of a server. The rest reads: `scan` plans a
//! table's SELECTs, and `read` streams each through a connection of the one `snapshot`.

mod builder;
mod catalogue;
pub(crate) mod connection;
mod digests;
pub(crate) mod errors;
mod filters;
pub(crate) mod log;
mod logged;
mod option_file;
mod option_values;
pub(crate) mod options;
mod read;
mod scan;
mod selects;
mod snapshot;
pub(crate) mod sql;
mod swaps;
mod tls;
pub(crate) mod types;
pub(crate) mod warnings;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use driftline_core::{Error, Result, Warning, WarningCode};
use tokio::sync::OnceCell;

use self::connection::{Connection, Connector};
use self::errors::explain;
use self::options::Options;
use self::scan::MySqlTable;
use self::snapshot::{READ_ONLY, Snapshot};
use self::swaps::PlannedRead;
use crate::pool::{Lease, Pool};
use crate::{Address, Database, Listed, Relation, Table};

/// Results are not cut short. Recursion keeps a bound, past which it is refused, lest a query that never ends fill
/// the server's disk. Notes and divisions by zero, which give null in any case, would only crowd out other warnings.
pub(crate) const WHOLE_RESULTS: &str = "set sql_notes = 0,
    group_concat_max_len = cast(greatest(@@group_concat_max_len, 1073741824) as unsigned),
    sql_mode = replace(replace(@@sql_mode, 'TRADITIONAL', ''), 'ERROR_FOR_DIVISION_BY_ZERO', '')
    /*!80003 , cte_max_recursion_depth = cast(greatest(@@cte_max_recursion_depth, 10000000) as unsigned) */
    /*M!100202 , max_recursive_iterations = cast(greatest(@@max_recursive_iterations, 10000000) as unsigned) */";

#[derive(Debug)]
struct MySql(Arc<Source>);

/// What a database's tables and scans share.
#[derive(Debug)]
struct Source {
    address: Address,
    connector: Connector,
    /// One connection outside the snapshot, for the catalogue and the lock.
    control: Pool<Connection>,
    most_readers: usize,
    /// Taken when rows are first wanted, so that to read the catalogue locks nothing.
    snapshot: OnceCell<Snapshot>,
    /// What is known to be coming when the snapshot is taken.
    planned: Mutex<Vec<PlannedRead>>,
    /// Some reader has a later snapshot than the first.
    is_renewed: AtomicBool,
    warnings: Mutex<Vec<Warning>>,
}

pub(crate) async fn connect(address: &Address, connections: usize) -> Result<Arc<dyn Database>> {
    Ok(Arc::new(MySql(open(address, connections).await?)))
}

async fn open(address: &Address, connections: usize) -> Result<Arc<Source>> {
    let connected = async { Connector::new(Options::new(address)?, format!("{WHOLE_RESULTS}; {READ_ONLY}")).await };
    let (connector, first) = connected.await.map_err(|error| error.in_file(address))?;
    Ok(Arc::new(Source {
        address: address.clone(),
        connector,
        control: Pool::new(1, vec![first]),
        most_readers: connections,
        snapshot: OnceCell::new(),
        planned: Mutex::default(),
        is_renewed: AtomicBool::new(false),
        warnings: Mutex::default(),
    }))
}

impl Source {
    /// It may be released after any error, as one that has been lost is replaced here.
    async fn control(&self) -> Result<Lease<Connection>> {
        let mut lease = self.control.lease(self.connector.open()).await?;
        if lease.run("do 0").await.is_err() {
            *lease = self.connector.open().await?;
        }
        Ok(lease)
    }

    fn add_planned(&self, planned: PlannedRead) {
        self.planned.lock().unwrap_or_else(PoisonError::into_inner).push(planned);
    }

    fn locate(&self, error: Error) -> Error {
        error.in_file(&self.address)
    }

    /// Warnings are kept once each, in an order that does not depend on which reader came first.
    fn warn(&self, text: &str) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(at) = warnings.binary_search_by(|warning| warning.text.as_str().cmp(text)) {
            warnings.insert(at, Warning::new(WarningCode::SourceCaveat, text));
        }
    }
}

#[async_trait]
impl Database for MySql {
    fn identity(&self) -> String {
        let connector = &self.0.connector;
        format!("mysql://{}/{}", connector.server.name, connector.database().unwrap_or_default())
    }

    fn search_path(&self) -> Vec<String> {
        self.0.connector.database().map_or(Vec::new(), |database| vec![database.into()])
    }

    async fn tables(&self) -> Result<Vec<Listed>> {
        let source = &self.0;
        let mut control = source.control().await.map_err(|error| source.locate(error))?;
        let tables = catalogue::tables(&mut control, source.connector.database()).await;
        control.release();
        tables.map_err(|error| source.locate(explain(error)))
    }

    fn announce(&self, relation: &Relation, filter: Option<&str>) {
        self.0.add_planned(PlannedRead::new(relation, filter));
    }

    async fn open(&self, relation: &Relation) -> Result<Arc<dyn Table>> {
        self.announce(relation, None);
        let source = Arc::clone(&self.0);
        let mut control = source.control().await.map_err(|error| source.locate(error))?;
        let described = match relation {
            Relation::Table(listed) => catalogue::table(&mut control, &source.connector.server, listed).await,
            Relation::Query(query) => catalogue::query(&mut control, query).await,
        };
        control.release();
        let described = described.map_err(|error| source.locate(error))?;
        if described.may_lack_columns {
            let table = &described.from;
            source
                .warn(&format!("this login may read {table} only by column, so any invisible column may be left out"));
        }
        Ok(Arc::new(MySqlTable { relation: relation.clone(), described, source }))
    }

    fn warnings(&self) -> Vec<Warning> {
        self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

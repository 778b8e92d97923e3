//! PostgreSQL.
//!
//! `connector`, `connection`, `errors`, `sql`, `catalogue` and `field` serve any use of a server. The rest reads: a
//! table is divided into `pieces`, and each is a binary `COPY` under the one `snapshot`, for `decode` to make arrays of.

pub(crate) mod catalogue;
mod changes;
pub(crate) mod connection;
pub(crate) mod connector;
pub(crate) mod decode;
mod digests;
pub(crate) mod errors;
pub(crate) mod field;
mod filters;
pub(crate) mod guard;
pub(crate) mod locals;
pub(crate) mod log;
mod logged;
mod measure;
mod passfile;
mod pieces;
mod read;
mod revocation;
mod scan;
mod settings;
mod shared;
mod snapshot;
pub(crate) mod sql;
mod table;
mod tls;
pub(crate) mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{Result, Warning, WarningCode};

use self::connection::Connection;
pub(crate) use self::decode::{EPOCH_DAYS, EPOCH_MICROS, HEADER, TRAILER};
pub(crate) use self::shared::read_shared;
use self::snapshot::{Reader, Snapshot};
use self::table::PgTable;
use crate::{Address, Database, Heir, Listed, Relation, Table};

#[derive(Debug)]
struct Postgres {
    reader: Arc<Reader>,
    identity: String,
    search_path: Vec<String>,
}

pub(crate) async fn connect(address: &Address, connections: usize) -> Result<Arc<dyn Database>> {
    Ok(Arc::new(open(address, connections).await?))
}

async fn open(address: &Address, connections: usize) -> Result<Postgres> {
    let reader = Arc::new(Reader::new(address, connections).await?);
    let snapshot = reader.snapshot().await?;
    let cluster = snapshot.cluster().await?.unwrap_or_else(|| reader.connector.host());
    let identity = format!("postgres://{cluster}/{}", snapshot.server.database);
    Ok(Postgres { reader, identity, search_path: snapshot.server.search_path.clone() })
}

#[async_trait]
impl Database for Postgres {
    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn search_path(&self) -> Vec<String> {
        self.search_path.clone()
    }

    async fn tables(&self) -> Result<Vec<Listed>> {
        let list = |connection: Arc<Connection>| async move { catalogue::tables(&*connection).await };
        self.reader.with_snapshot(|snapshot: Arc<Snapshot>| async move { self.reader.run(&snapshot, list).await }).await
    }

    async fn heirs(&self) -> Result<Vec<Heir>> {
        let list = |connection: Arc<Connection>| async move { catalogue::heirs(&*connection).await };
        self.reader.with_snapshot(|snapshot: Arc<Snapshot>| async move { self.reader.run(&snapshot, list).await }).await
    }

    async fn open(&self, relation: &Relation) -> Result<Arc<dyn Table>> {
        Ok(Arc::new(self.reader.with_snapshot(|snapshot| PgTable::open(&self.reader, snapshot, relation)).await?))
    }

    fn warnings(&self) -> Vec<Warning> {
        if self.reader.renewals() == 0 {
            return Vec::new();
        }
        let text = "the connection that held the snapshot was lost, and tables read since then are of a later moment";
        vec![Warning::new(WarningCode::SourceCaveat, text)]
    }
}

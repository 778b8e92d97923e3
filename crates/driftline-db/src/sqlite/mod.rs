//! SQLite, whose values need not match their declared types.

mod builder;
mod catalogue;
pub(crate) mod connection;
pub(crate) mod declared;
pub(crate) mod errors;
mod filters;
mod iso;
mod measure;
mod scan;
mod worker;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{Result, Warning};

use self::scan::SqliteTable;
use self::worker::Worker;
use crate::{Address, Database, Listed, Relation, Table};

const SCHEMA: &str = "main";

#[derive(Debug)]
struct Sqlite {
    identity: String,
    worker: Arc<Worker>,
}

/// SQLite cannot share a snapshot between connections, so there is only one.
pub(crate) async fn connect(address: &Address, _connections: usize) -> Result<Arc<dyn Database>> {
    let path = connection::existing_path(address).map_err(|error| error.in_file(address))?;
    let identity = format!("sqlite:{}", path.display());
    Ok(Arc::new(Sqlite { identity, worker: Arc::new(Worker::start(address, path).await?) }))
}

#[async_trait]
impl Database for Sqlite {
    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn search_path(&self) -> Vec<String> {
        vec![SCHEMA.into()]
    }

    async fn tables(&self) -> Result<Vec<Listed>> {
        self.worker.run(catalogue::tables).await
    }

    async fn open(&self, relation: &Relation) -> Result<Arc<dyn Table>> {
        let relation = relation.clone();
        let described = self.worker.run(move |connection| match relation {
            Relation::Table(listed) => catalogue::table(connection, &listed.name),
            Relation::Query(query) => catalogue::query(connection, &query),
        });
        Ok(Arc::new(SqliteTable { described: described.await?, worker: Arc::clone(&self.worker) }))
    }

    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }
}

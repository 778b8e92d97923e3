//! Databases: their catalogues and rows, one module a system, and under `target` their bulk writers.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod address;
mod blocking;
mod database;
mod literal;
mod measure;
mod mysql;
mod narrowing;
mod odbc;
mod oddity;
mod pool;
mod postgres;
mod sql;
mod sqlite;
mod target;
mod warehouse;

use std::sync::Arc;

pub use address::{Address, System, without_password};
pub use database::{Chunk, CursorValue, Database, Heir, Listed, Relation, Scan, Selection, Since, Table};
use driftline_core::{Error, Result};
pub use literal::{Literal, Unit, survives_as_double};
pub use narrowing::{Comparison, Constant, Filter, Narrowing, Test};
pub use oddity::{Oddity, Outcome};
pub use postgres::SharedScan;
#[cfg(fuzzing)]
pub use postgres::decode::fuzzing::decode_copy;
pub use target::alteration::{Alteration, Retyping};
pub use warehouse::{BulkWriter, Limit, LiveColumn, LiveTable, Warehouse};

/// Opens a database for reading, through at most `connections` at a time and one that holds the snapshot.
pub async fn connect(address: &Address, connections: usize) -> Result<Arc<dyn Database>> {
    match address.system {
        System::Postgres => postgres::connect(address, connections).await,
        System::MySql => mysql::connect(address, connections).await,
        System::Sqlite => sqlite::connect(address, connections).await,
        System::Odbc => odbc::connect(address, connections).await,
        System::Snowflake | System::Redshift => Err(Error::wrong_call("this system can be loaded, but not read from")
            .in_file(address)
            .with_hint("read it through its ODBC driver, with odbc:…")),
    }
}

/// Opens one session for writing. With `is_dry`, nothing is made, not even a SQLite file.
pub async fn connect_warehouse(address: &Address, is_dry: bool) -> Result<Arc<dyn Warehouse>> {
    match address.system {
        System::Postgres => target::postgres::connect(address).await,
        System::MySql => target::mysql::connect(address).await,
        System::Sqlite => target::sqlite::connect(address, is_dry).await,
        System::Odbc => target::odbc::connect(address).await,
        System::Snowflake => target::snowflake::connect(address).await,
        System::Redshift => target::redshift::connect(address).await,
    }
}

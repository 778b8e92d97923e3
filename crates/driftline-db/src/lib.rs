//! Databases: their catalogues and rows, one module a system, and under `target` their bulk writers.
//!
//! This crate is internal: the supported API is the `driftline` crate.

// ODBC and Snowflake share code with the other systems. A build with both finds what is dead.
#![cfg_attr(not(all(feature = "odbc", feature = "snowflake")), allow(dead_code))]

mod address;
mod blocking;
mod buckets;
mod change_log;
mod database;
mod digests;
mod errors;
mod in_order;
mod literal;
mod logged;
mod measure;
mod mysql;
mod narrowing;
#[cfg(feature = "odbc")]
mod odbc;
mod pool;
mod postgres;
mod special_value;
mod sql;
mod sqlite;
mod summing;
mod target;
mod warehouse;

use std::sync::Arc;

pub use address::{Address, System, without_password};
pub use buckets::{Bucketing, Buckets};
pub use change_log::{ChangeLog, Changed, Followed, Following, LogPosition, LogRead, TableLog};
pub use database::{
    Chunk, CursorValue, Database, Heir, Listed, Relation, Rows, Scan, Selection, SharedScan, Since, Table,
};
pub use digests::Digests;
use driftline_core::{Error, ErrorCode, Result};
use futures::stream::BoxStream;
pub use literal::{Literal, Unit, survives_as_double};
pub use logged::{Change, Logged, Values};
pub use narrowing::{Comparison, Constant, Filter, Narrowing, Test};
#[cfg(fuzzing)]
pub use postgres::decode::fuzzing::decode_copy;
pub use special_value::{Original, Replacement, SpecialValue};
pub use target::alteration::{Alteration, Retyping};
pub use warehouse::{BulkWriter, Limit, LiveColumn, LiveTable, Texts, Warehouse};

/// Opens a database for reading, through at most `connections` at a time and one that holds the snapshot.
pub async fn connect(address: &Address, connections: usize) -> Result<Arc<dyn Database>> {
    tracing::debug!(%address, connections, "connecting to read");
    match address.system {
        System::Postgres => postgres::connect(address, connections).await,
        System::MySql => mysql::connect(address, connections).await,
        System::Sqlite => sqlite::connect(address, connections).await,
        #[cfg(feature = "odbc")]
        System::Odbc => odbc::connect(address, connections).await,
        #[cfg(not(feature = "odbc"))]
        System::Odbc => Err(missing_feature(address, "odbc")),
        System::Snowflake | System::Redshift => {
            Err(Error::new(ErrorCode::InvalidAddress, "this system can be loaded, but not read from")
                .in_file(address)
                .with_hint("read it through its ODBC driver, with odbc:…"))
        }
    }
}

/// As [`connect`], with the database's log. `name` tells this reader of the log from others, and is a plain word.
pub async fn follow(address: &Address, connections: usize, name: &str) -> Result<Following> {
    match address.system {
        System::Postgres => postgres::log::follow(address, connections, name).await,
        System::MySql => mysql::log::follow(address, connections, name).await,
        _ => Err(has_no_log(address)),
    }
}

/// Refuses a server that [`follow`] would refuse for its settings, and makes nothing on it.
pub async fn check_log(address: &Address) -> Result<()> {
    match address.system {
        System::Postgres => postgres::log::check(address).await,
        System::MySql => mysql::log::check(address).await,
        _ => Err(has_no_log(address)),
    }
}

/// Removes what [`follow`] has made on the server, and gives its name if there was any.
pub async fn stop_following(address: &Address, name: &str) -> Result<Option<String>> {
    match address.system {
        System::Postgres => postgres::log::stop(address, name).await,
        System::MySql => Ok(None),
        _ => Err(has_no_log(address)),
    }
}

fn has_no_log(address: &Address) -> Error {
    let hint = format!("{} finds the changes of any database", driftline_core::Opt::Cursor);
    change_log::unavailable("only the logs of postgres:// and mysql:// can be read", hint).in_file(address)
}

/// Opens one session for writing. With `is_dry`, nothing is made, not even a SQLite file.
pub async fn connect_warehouse(address: &Address, is_dry: bool) -> Result<Arc<dyn Warehouse>> {
    match address.system {
        System::Postgres => target::postgres::connect(address).await,
        System::MySql => target::mysql::connect(address).await,
        System::Sqlite => target::sqlite::connect(address, is_dry).await,
        #[cfg(feature = "odbc")]
        System::Odbc => target::odbc::connect(address).await,
        #[cfg(not(feature = "odbc"))]
        System::Odbc => Err(missing_feature(address, "odbc")),
        #[cfg(feature = "snowflake")]
        System::Snowflake => target::snowflake::connect(address).await,
        #[cfg(not(feature = "snowflake"))]
        System::Snowflake => Err(missing_feature(address, "snowflake")),
        System::Redshift => target::redshift::connect(address).await,
    }
}

impl SharedScan {
    /// Reads the split at this position in [`Scan::splits`], on a connection of its own.
    pub async fn read(&self, position: usize) -> Result<BoxStream<'static, Result<Chunk>>> {
        match Address::parse(&self.address)? {
            Some(address) if address.system == System::Postgres => {
                postgres::read_shared(&address, &self.plan, position).await
            }
            _ => Err(Error::internal("this system shares no scans")),
        }
    }
}

#[cfg(not(all(feature = "odbc", feature = "snowflake")))]
fn missing_feature(address: &Address, feature: &str) -> Error {
    Error::new(ErrorCode::MissingFeature, format!("this build of Driftline lacks the feature `{feature}`"))
        .in_file(address)
        .with_field("feature", feature)
        .with_hint(format!("use a build with the Cargo feature `{feature}`, which is on by default"))
}

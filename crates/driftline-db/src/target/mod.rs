//! Each system as a [`crate::Warehouse`].

pub(crate) mod alteration;
mod information_schema;
pub(crate) mod mysql;
#[cfg(feature = "odbc")]
pub(crate) mod odbc;
mod parquet_files;
pub(crate) mod postgres;
pub(crate) mod redshift;
#[cfg(feature = "snowflake")]
pub(crate) mod snowflake;
mod spelling;
pub(crate) mod sqlite;

use driftline_core::{Error, ErrorCode};
use driftline_ddl::TableName;

use crate::Limit;

/// A smaller table is read in a few milliseconds.
const LEAST_MARKED_BYTES: u64 = 8 << 20;

fn not_a_table(name: &TableName) -> Error {
    Error::new(ErrorCode::InvalidTarget, format!("{name} is a view"))
        .with_field("table", name)
        .with_hint("name an ordinary table, or one that does not exist yet")
}

/// For a time or a timestamp with this many digits after its seconds.
fn fraction_limit(places: u32) -> Option<Limit> {
    (places < 6).then(|| Limit::Step(10_u64.pow(6 - places)))
}

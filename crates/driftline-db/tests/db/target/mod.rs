//! Each system as a warehouse.

mod conformance;
mod mysql;
#[cfg(feature = "odbc")]
mod odbc;
mod postgres;
#[cfg(feature = "snowflake")]
mod snowflake;
mod sqlite;

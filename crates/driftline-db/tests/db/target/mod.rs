//! Each system as a warehouse.

mod conformance;
mod mysql;
mod odbc;
mod postgres;
mod snowflake;
mod sqlite;

//! Each system, against a real server.
#![cfg(test)]

mod conformance;
mod mysql;
#[cfg(feature = "odbc")]
mod odbc;
mod postgres;
mod sqlite;
mod support;
mod target;

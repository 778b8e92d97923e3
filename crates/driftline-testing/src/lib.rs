//! The servers and independent readers that Driftline's tests use.
//!
//! `scripts/test` starts the servers and names them in `DRIFTLINE_TEST_*` variables. Everything here blocks, and is
//! done by other people's clients, so that a test never checks Driftline against itself.

// Only tests call this crate, and a panic is how a test fails.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod alert_sink;
mod bucket;
mod chance;
mod client;
mod database;
mod environment;
mod folders;
mod own_server;
mod pooler;
mod proxy;
mod python;
mod screens;
mod services;
mod spark;
mod unreliable;

pub use alert_sink::AlertSink;
pub use bucket::Bucket;
pub use chance::{Chance, effort};
pub use client::Session;
pub use database::TestDatabase;
pub use environment::sealed_environment;
pub use folders::copy_folder;
pub use own_server::OwnServer;
pub use pooler::Pooler;
pub use proxy::{Loss, Proxy};
pub use python::{delta_rows, fakesnow_python, python};
pub use screens::{Screen, in_browser, on_terminal};
pub use services::certificates;
pub use spark::spark_sql;
pub use unreliable::{Mishap, Unreliable};

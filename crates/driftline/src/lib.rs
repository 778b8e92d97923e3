//! Load and query data whose schema is known only at run time and keeps changing.
//!
//! An [`Engine`] has one method for each operation of the `driftline` program:
//!
//! ```no_run
//! use driftline::{Engine, LoadOptions, Settings, SourceOptions};
//!
//! # async fn example() -> driftline::Result<()> {
//! let engine = Engine::new(Settings::default());
//! let mut options = SourceOptions::default();
//! options.contract = Some("customers.yaml".into());
//!
//! let report = engine.load("drops", "lake/customers", &options, &LoadOptions::default()).await.into_result()?;
//! assert_eq!(report.rows.read, report.rows.loaded + report.rows.rejected);
//! # Ok(())
//! # }
//! ```
//!
//! [`Engine::open`] gives a [`Table`], which streams conformed batches, or joins your own
//! DataFusion session; `examples/query_drops.rs` does both. Work runs on the caller's Tokio
//! runtime, which needs several threads to use several cores.
#![warn(missing_docs)]

mod alerts;
mod contracts;
mod copy;
mod ddl;
mod engine;
mod feed;
mod history;
mod load;
mod monitor;
mod options;
mod place;
mod plan;
mod rejects;
#[doc(hidden)]
pub mod remote;
mod retry;
mod rows;
mod sql;
mod story;
mod table;
mod vacuum;

pub use arrow;
pub use contracts::ContractText;
#[doc(hidden)]
pub use contracts::stem;
pub use copy::{Copied, CopiedTable};
pub use datafusion;
#[doc(hidden)]
pub use driftline_contract::json_schema;
pub use driftline_contract::{Difference, LookBack};
pub use driftline_core::ledger::ColumnChange;
#[doc(hidden)]
pub use driftline_core::names::normalize;
pub use driftline_core::source::Setting;
pub use driftline_core::target::{Compression, Mode};
pub use driftline_core::{
    Alias, Column, DateOrder, DecimalMark, Drift, DriftKind, Error, ErrorKind, FileCounts, Formulas, Merged, NameStyle,
    ReadOptions, Report, Result, RowCounts, Seconds, ShortRows, Status, Totals, Type, Verdict,
};
#[doc(hidden)]
pub use driftline_db::without_password;
pub use driftline_ddl::Dialect;
pub use engine::Engine;
pub use feed::database::LateWarnings;
pub use history::*;
pub use load::{Outcome, Unload};
#[doc(hidden)]
pub use monitor::Duty;
pub use monitor::{CopyProgress, Phase, Progress};
pub use options::{
    CopyOptions, Duplicates, LoadOptions, OnBadFile, RejectsOptions, Restated, Settings, SourceOptions, TargetFormat,
};
#[doc(hidden)]
pub use rows::Notes;
pub use rows::{Rows, TextFormat};
#[doc(hidden)]
pub use sql::{Script, SqlSession, Statement, without_passwords};
#[doc(hidden)]
pub use story::{Change, ChangeKind, ColumnFacts, Story};
pub use table::{Branch, Layout, Schema, Table};
pub use vacuum::*;

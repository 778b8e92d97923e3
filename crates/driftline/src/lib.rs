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

// A stage uses only those before it: request, input, inspect, plan, load, target, query, operations.
#[allow(missing_docs)]
mod input;
#[allow(missing_docs)]
mod inspect;
mod load;
mod operations;
#[allow(missing_docs)]
mod plan;
mod query;
mod request;
mod target;

pub use arrow;
pub use datafusion;
pub use driftline_contract::{Difference, LookBack};
pub use driftline_core::ledger::ColumnChange;
pub use driftline_core::source::Setting;
pub use driftline_core::target::{Compression, Deletes, Mode, RemovedFile};
pub use driftline_core::{
    Alias, Changes, Column, DateOrder, DecimalMark, Drift, DriftKind, Error, ErrorCode, ErrorKind, FileCounts,
    FileOutcome, Formulas, Merged, MigrationKind, MigrationStep, NameStyle, ReadOptions, RejectCode, Report, Result,
    RowCounts, Seconds, ShortRows, SourceReport, Status, Totals, Type, Verdict, WarningCode,
};
pub use driftline_ddl::Dialect;

pub use self::input::database::LateWarnings;
pub use self::load::{Outcome, Unload};
pub use self::operations::{
    Branch, ContractText, Copied, CopiedTable, Engine, FollowedLog, Side, VacuumOptions, VacuumedTable, Verified,
    VerifiedTable,
};
pub use self::query::{Layout, Rows, Schema, Table, TextFormat};
pub use self::request::{
    CopyOptions, CopyProgress, Duplicates, LoadOptions, MigrateOptions, MissingRows, OnBadFile, Phase, Progress,
    RejectsOptions, Restated, Settings, SourceOptions, TargetFormat,
};
pub use self::target::PastLoad;
// For the `driftline` program and the Python package alone.
#[doc(hidden)]
pub use {
    self::operations::{FeedAlerts, stem},
    self::query::{
        Change, ChangeKind, ColumnFacts, Script, SourceNotes, SqlSession, Statement, Timeline, without_passwords,
    },
    self::request::{Given, Parameters, Unfinished, is_database, relative_to},
    driftline_alerts::{Trouble, shown as without_login},
    driftline_contract::json_schema,
    driftline_contract::{choices_hint, nearest},
    driftline_core::{Opt, Syntax, Warning, names::normalize, syntax},
    driftline_db::without_password,
    driftline_formats::{Frame, FrameWriter, bytes_in},
    driftline_sql::ReadAhead,
    driftline_store::forget_stores,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct LibraryGuide;

/// What `driftline-cluster` needs to run plans in other processes. It is no supported API.
#[doc(hidden)]
pub mod internal {
    pub use driftline_store::private;

    pub use crate::input::{File, Part, SharedTable};
    pub use crate::inspect::{JudgedSource, JudgedTable, Origin, Profiled, ProfiledSource};
    pub use crate::plan::{
        Convert, Nowhere, Output, Repeats, RowHash, ScanExec, Stamp, TablePlan, Task, WriteExec, compile, converted,
        from_datafusion, properties, row_hash, runs_of, to_datafusion,
    };
    pub use crate::request::{Cluster, FileAddress, Gathering, OpenSettings, RemoteProfile};
}

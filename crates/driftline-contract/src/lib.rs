//! Contracts: reading, writing, editing, comparing and exchanging them, and the judge that sets files against a contract
//! and a target. Nothing here does I/O.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod accept;
mod contract;
mod diff;
pub mod draft;
pub mod exchange;
mod judge;
mod parse;
mod policy;
mod selection;
mod suggest;
mod value;
mod yaml;

pub use accept::Amendment;
pub use contract::{ColumnRule, Contract, Control, Derivation, Section, Sql};
pub use diff::{Difference, diff};
pub use judge::{FilePlan, Input, Judgement, Refusal, explain, folder_values, judge};
pub use parse::{json_schema, refuse_variables};
pub use policy::{Purpose, Rules, check_verdict, is_curated};
pub use selection::{LookBack, TableRules};
pub use suggest::{choices_hint, nearest};

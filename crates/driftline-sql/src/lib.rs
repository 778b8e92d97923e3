//! Driftline's SQL: DuckDB's dialect, run by DataFusion. It knows nothing of files.
//!
//! ```text
//! text -> syntax -> bind -> plan -> run
//! ```
//!
//! Those steps build on `value` (types, casts and operators), then `functions`, then `aggregates`. A folder uses only
//! those before it in this order: `value`, `syntax`, `functions`, `aggregates`, `plan`, `bind`, `run`, `foreign`.
//!
//! A [`Session`] runs statements over the tables of a [`Host`], and a [`RowScope`] compiles a contract's expressions.
//! [`install`] gives a DataFusion session of someone else's as much of the dialect as its own parser allows.

mod aggregates;
mod bind;
mod changes;
mod fault;
mod foreign;
mod functions;
mod host;
mod limits;
mod manual;
mod memory;
mod names;
mod plan;
pub mod portable;
mod printable;
mod row;
mod run;
mod session;
mod syntax;
mod tree;
mod value;

pub use self::changes::Change;
pub use self::fault::{Fault, Result};
pub use self::foreign::{has_subquery, install};
pub use self::host::{Host, Table, TableArgument, TableName, Tables, Usage, row_count};
pub use self::limits::Limits;
pub use self::manual::list_of_functions;
pub use self::names::name_in_sql;
pub use self::printable::{printable, printable_schema};
pub use self::row::{RowExpression, RowScope};
pub use self::run::{Answer, ReadAhead, in_order};
pub use self::session::{Outcome, Session};
pub use self::syntax::{Token, TokenKind, tokens};
pub use self::value::to_text::to_text;
pub use self::value::types::name_of as type_name;

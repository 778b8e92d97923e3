//! Driftline's columns as each warehouse's types, names and SQL. Nothing here does I/O.
//!
//! [`spec::SqlDialect`] is all that differs between systems, and `dialects/` has one file that answers it for each. Other
//! code asks [`Dialect::spec`], and never which dialect it has.
//!
//! [`Table::design`] gives each column a [`Definition`]. The table then gives the statements that
//! create it, add a column and widen one. They come without a closing `;`, except for Oracle's
//! PL/SQL blocks, of which it is a part.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod alter;
mod create;
mod db_type;
mod definition;
mod dialects;
mod fit;
mod identifier;
mod literals;
mod migrate;
mod replace;
pub mod spec;
mod table;
mod table_name;

pub use definition::Definition;
pub use dialects::{Dialect, with_hive_fields};
pub use identifier::{Identifier, QualifiedName};
pub use replace::Repair;
pub use table::{Rules, Table};
pub use table_name::TableName;

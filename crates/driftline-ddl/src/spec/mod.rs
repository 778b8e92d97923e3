//! The questions that every system's SQL must answer.
//!
//! Most answers are the fields of a table, such as [`Names`]. Neither a method nor a field has a default, so a dialect
//! compiles only once it has them all, and a new question must be answered by every dialect.

mod ddl;
mod dml;
mod foreign_keys;
mod length;
mod limits;
mod migration;
mod names;
mod types;

pub use self::ddl::{
    CatalogueCheck, ColumnSql, Comments, Ddl, IfAbsent, LockTimeout, Obstacles, Probe, Reorganize, Replacement, Steps,
    TypeChange,
};
pub use self::dml::{BeforeMerge, Dml, OdbcDriver, StageSql, UpdateCount, UpdateSyntax};
pub use self::foreign_keys::{Deferral, ForeignKeys, HiddenKeys, TableLock};
pub use self::length::Length;
pub use self::limits::{KeyBytes, Limits, RowFormat, RowLimit};
pub use self::migration::{Migration, MigrationMethod};
pub use self::names::{Case, Names, SearchPath, TableCase};
pub use self::types::{Affinity, Defaults, Keeps, Nested, StandIns, Types};
pub(crate) use self::types::{DECIMAL_CHARS, TIME_CHARS};

/// One system's SQL.
pub trait SqlDialect: Sync {
    fn names(&self) -> Names;

    fn types(&self) -> Types;

    fn limits(&self) -> Limits;

    fn ddl(&self) -> Ddl;

    fn dml(&self) -> Dml;

    /// `None` where the system enforces none.
    fn foreign_keys(&self) -> Option<ForeignKeys>;

    /// A string literal, of text that has no NUL. A quote should be doubled wherever that works, so that no setting about
    /// backslashes can let text out of its quotes.
    fn string(&self, text: &str) -> String;

    /// The statements that change a column's type in place. With `None`, it takes [`Ddl::replacement`].
    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>>;

    /// A string literal. A NUL, which would end the statement, becomes U+FFFD.
    fn text(&self, text: &str) -> String {
        self.string(&text.replace('\0', "\u{fffd}"))
    }
}

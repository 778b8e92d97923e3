//! Sources as tables, SQL over them, and the rows that it gives.

mod ddl;
mod open;
mod rows;
mod schema;
mod sql;
mod table;
mod timeline;

pub(crate) use self::open::{Depth, open_one, schema_of};
pub use self::rows::{Rows, SourceNotes, TextFormat};
pub use self::schema::{Layout, Schema};
pub use self::sql::{Script, SqlSession, Statement, without_passwords};
pub use self::table::Table;
pub use self::timeline::{Change, ChangeKind, ColumnFacts, Timeline};

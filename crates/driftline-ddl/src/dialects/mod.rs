//! The systems. To add one, copy the nearest one's file, answer each question anew, and give it a line in `dialects!`.

mod db2;
mod hive;
mod mssql;
mod mysql;
mod oracle;
mod postgres;
mod redshift;
mod snowflake;
mod sqlite;
mod standard;

use driftline_core::{Column, Type, keyword_enum};

pub use self::hive::with_hive_fields;
use crate::Identifier;
use crate::spec::SqlDialect;

macro_rules! dialects {
    ($($variant:ident = $word:literal, $spec:path, $doc:literal;)+) => {
        keyword_enum! {
            /// A system's kind of SQL.
            #[non_exhaustive]
            Dialect { $(#[doc = $doc] $variant = $word),+ }
        }

        #[doc(hidden)]
        impl Dialect {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// All in which this system differs from others.
            pub fn spec(self) -> &'static dyn SqlDialect {
                match self {
                    $(Self::$variant => &$spec),+
                }
            }
        }
    };
}

dialects! {
    Postgres = "postgres", postgres::Postgres, "PostgreSQL.";
    Mysql = "mysql", mysql::Mysql, "MySQL 8 and MariaDB.";
    Sqlite = "sqlite", sqlite::Sqlite, "SQLite.";
    Mssql = "mssql", mssql::Mssql, "SQL Server.";
    Oracle = "oracle", oracle::Oracle, "Oracle.";
    Db2 = "db2", db2::Db2, "Db2 for Linux, UNIX and Windows.";
    Snowflake = "snowflake", snowflake::Snowflake, "Snowflake.";
    Redshift = "redshift", redshift::Redshift, "Amazon Redshift.";
    Hive = "hive", hive::Hive, "Hive, and Spark with Hive's catalogue.";
}

impl Dialect {
    /// Exactly this name, as SQL.
    pub fn quote(self, name: &str) -> String {
        self.identifier(name).to_string()
    }

    #[doc(hidden)]
    pub fn identifier(self, name: &str) -> Identifier {
        self.spec().names().identifier(name)
    }

    /// A string literal. A NUL, which would end the statement, becomes U+FFFD.
    pub fn text(self, text: &str) -> String {
        self.spec().text(text)
    }

    /// The system's own operator, where a user may define another of that name. In PostgreSQL all that are
    /// so written have one precedence, and bind to the left.
    pub fn operator(self, symbol: &str) -> String {
        match self.spec().names().search_path {
            Some(path) => format!("operator({}.{symbol})", path.builtins),
            None => symbol.into(),
        }
    }

    /// The name that the system takes this one for when it is typed without quotes.
    pub fn fold(self, name: &str) -> String {
        self.spec().names().unquoted.apply(name)
    }

    /// A column's name as the catalogue has it, which depends on no other column. A `db_name` in
    /// double quotes keeps its case.
    pub fn column_name(self, column: &Column) -> String {
        self.spec().names().column_name(column)
    }

    /// Whether the system has no type for these values, which are then stored as text: JSON for a
    /// list or a struct.
    pub fn keeps_as_text(self, ty: &Type) -> bool {
        self.spec().types().keeps_as_text(ty)
    }
}

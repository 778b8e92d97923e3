//! Names that know their own quotes.

use std::fmt;

/// One name. `Display` writes it as SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identifier {
    /// As the catalogue has it.
    pub name: String,
    sql: String,
}

impl Identifier {
    pub(crate) fn new(name: &str, [open, close]: [&str; 2]) -> Self {
        Self { name: name.into(), sql: format!("{open}{}{close}", name.replace(close, &close.repeat(2))) }
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sql)
    }
}

/// The parts of a table's name. `Display` writes it as SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QualifiedName {
    pub database: Option<Identifier>,
    /// In MySQL and Hive, the database.
    pub schema: Option<Identifier>,
    pub table: Identifier,
}

impl QualifiedName {
    /// The database and a dot, or nothing.
    pub fn database_prefix(&self) -> String {
        self.database.as_ref().map_or(String::new(), |database| format!("{database}."))
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for qualifier in [&self.database, &self.schema].into_iter().flatten() {
            write!(f, "{qualifier}.")?;
        }
        self.table.fmt(f)
    }
}

//! Which of a catalogue's objects are users' tables, and which of their rows are their own.

use std::collections::HashSet;

use driftline_core::Result;
use driftline_ddl::Dialect;

use super::catalogue::text;
use super::connection::Connection;
use super::errors::explain;
use crate::blocking::at_once;
use crate::postgres::catalogue::{self, RelationKind};
use crate::{Heir, Listed};

const DB2_SCHEMAS: [&str; 14] = [
    "NULLID",
    "QSYS",
    "QSYS2",
    "SQLJ",
    "SYSCAT",
    "SYSFUN",
    "SYSIBM",
    "SYSIBMADM",
    "SYSIBMINTERNAL",
    "SYSIBMTS",
    "SYSPROC",
    "SYSPUBLIC",
    "SYSSTAT",
    "SYSTOOLS",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Table,
    /// Its rows are kept elsewhere, so it is copied only when named.
    View,
    /// It holds none of the users' rows.
    Internal,
}

impl Kind {
    /// From ODBC's `TABLE_TYPE`, to which each driver adds its own. One that is not known is a table.
    fn of(table_type: &str) -> Self {
        let table_type = table_type.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| table_type.contains(word));
        if has(&["SYSTEM TABLE", "SYSTEM VIEW", "TEMPORARY", "SEQUENCE", "INDEX", "HIERARCHY", "AUXILIARY"]) {
            Self::Internal
        } else if has(&["VIEW", "ALIAS", "SYNONYM", "NICKNAME", "FOREIGN", "EXTERNAL"]) {
            Self::View
        } else {
            Self::Table
        }
    }
}

/// A name such as `sys` is one system's own, and free for the users of another.
fn is_system_schema(dialect: Option<Dialect>, schema: &str) -> bool {
    match dialect {
        Some(Dialect::Redshift) => schema == "information_schema" || schema.starts_with("pg_"),
        Some(Dialect::Mysql) => ["information_schema", "mysql", "performance_schema", "sys"].contains(&schema),
        Some(Dialect::Mssql) => ["INFORMATION_SCHEMA", "sys"].contains(&schema),
        Some(Dialect::Oracle) => ["SYS", "SYSTEM"].contains(&schema),
        Some(Dialect::Db2) => DB2_SCHEMAS.contains(&schema),
        _ => schema.eq_ignore_ascii_case("information_schema"),
    }
}

impl Connection {
    /// The rows of `SQLTables` whose schema and name match the patterns, in which `_` and `%` are wild.
    fn objects(&self, schema: &str, name: &str) -> Result<Vec<(Listed, String)>> {
        // These have no other kinds but synonyms, of which Oracle has many thousands.
        let is_plain = matches!(self.dialect, Some(Dialect::Mssql | Dialect::Oracle | Dialect::Sqlite));
        let kinds = if is_plain { "TABLE,VIEW" } else { "" };
        let (catalog, schema) = self.scope(schema);
        let mut statement = self.driver.preallocate().map_err(explain)?;
        let rows = self.rows(statement.tables_cursor(catalog, schema, name, kinds).map_err(explain)?)?;
        let object = |row: &Vec<_>| {
            let kind = Kind::of(text(row, 3));
            let schema = self.schema_of(row).into();
            let table = Listed { schema, name: text(row, 2).into(), is_view: kind == Kind::View, bytes: 0 };
            (kind != Kind::Internal).then(|| (table, text(row, 3).into()))
        };
        Ok(rows.iter().filter_map(object).collect())
    }

    /// The tables and views that match the patterns.
    pub(crate) fn list(&self, schema: &str, name: &str) -> Result<Vec<Listed>> {
        Ok(self.objects(schema, name)?.into_iter().map(|(table, _)| table).collect())
    }

    pub(super) fn tables(&self) -> Result<Vec<Listed>> {
        if self.dialect == Some(Dialect::Postgres) {
            return at_once(catalogue::tables(self));
        }
        let mut tables = self.list("%", "%")?;
        let maintained = match self.dialect {
            Some(Dialect::Oracle) => {
                self.query_if_known("select username from sys.all_users where oracle_maintained = 'Y'")?
            }
            _ => Vec::new(),
        };
        let maintained: HashSet<&str> = maintained.iter().map(|row| text(row, 0)).collect();
        tables.retain(|Listed { schema, name, .. }| {
            !(is_system_schema(self.dialect, schema)
                || maintained.contains(schema.as_str())
                || (self.dialect == Some(Dialect::Sqlite) && name.starts_with("sqlite_")))
        });
        Ok(tables)
    }

    /// What follows `FROM` to give a table's rows, without those of the tables that inherit from it.
    pub(super) fn own_rows(&self, schema: &str, name: &str) -> Result<String> {
        let table = self.qualified(schema, name);
        let can_have_heirs = match self.dialect {
            Some(Dialect::Postgres) => {
                at_once(catalogue::table(self, schema, name))?.is_some_and(|entry| entry.kind == RelationKind::Table)
            }
            Some(Dialect::Db2) => self
                .objects(schema, name)?
                .iter()
                .any(|(found, kind)| found.schema == schema && found.name == name && kind == "TYPED TABLE"),
            _ => false,
        };
        Ok(if can_have_heirs { format!("only ({table})") } else { table })
    }

    pub(super) fn heirs(&self) -> Result<Vec<Heir>> {
        const DB2_PARENTS: &str = "select rtrim(sub_schema), sub_name, rtrim(super_schema), super_name
                                   from syscat.hierarchies where metatype = 'U'";
        match self.dialect {
            Some(Dialect::Postgres) => at_once(catalogue::heirs(self)),
            Some(Dialect::Db2) => Ok(with_all_ancestors(&self.query_if_known(DB2_PARENTS)?)),
            _ => Ok(Vec::new()),
        }
    }
}

/// Each row has the schema and the name of a table, and those of its one parent.
fn with_all_ancestors(parents: &[Vec<Option<String>>]) -> Vec<Heir> {
    let mut heirs = Vec::new();
    for table in parents {
        let line = std::iter::successors(Some(table), |link| parents.iter().find(|next| next[..2] == link[2..]));
        heirs.extend(line.take(parents.len()).map(|link| Heir {
            schema: text(table, 0).into(),
            name: text(table, 1).into(),
            is_partition: false,
            ancestor_schema: text(link, 2).into(),
            ancestor_name: text(link, 3).into(),
        }));
    }
    heirs
}

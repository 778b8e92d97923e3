//! Each system as a [`crate::Warehouse`].

pub(crate) mod alteration;
pub(crate) mod mysql;
#[cfg(feature = "odbc")]
pub(crate) mod odbc;
mod parquet_files;
pub(crate) mod postgres;
pub(crate) mod redshift;
#[cfg(feature = "snowflake")]
pub(crate) mod snowflake;
mod spelling;
pub(crate) mod sqlite;
mod standard;

use driftline_core::{Error, Result};
use driftline_ddl::{Dialect, TableName};

use crate::{Limit, Warehouse};

fn not_a_table(name: &TableName) -> Error {
    Error::wrong_call(format!("{name} is a view")).with_hint("name an ordinary table, or one that does not exist yet")
}

/// For a time or a timestamp with this many digits after its seconds.
fn fraction_limit(places: u32) -> Option<Limit> {
    (places < 6).then(|| Limit::Step(10_u64.pow(6 - places)))
}

/// It is looked for first, as `IF NOT EXISTS` alone would need the privilege even for a schema that exists.
async fn missing_schema(warehouse: &dyn Warehouse, table: &TableName) -> Result<Option<String>> {
    let (dialect, Some(schema)) = (table.dialect(), table.schema()) else { return Ok(None) };
    let find = match dialect {
        // In Oracle a schema is a user, and Db2 makes one with its first table.
        Dialect::Oracle | Dialect::Db2 => return Ok(None),
        Dialect::Postgres if schema == "pg_temp" => return Ok(None),
        // Their standard view shows only the schemas that the login owns.
        Dialect::Postgres | Dialect::Redshift => "pg_catalog.pg_namespace where nspname".into(),
        Dialect::Mssql => "sys.schemas where name".into(),
        _ => format!("{} where schema_name", standard::catalogue(table, "schemata")),
    };
    let found = warehouse.query_own(&format!("select 1 from {find} = {}", dialect.text(schema))).await?;
    let name = dialect.quote(schema);
    Ok(found.is_empty().then(|| match (dialect, table.database()) {
        (Dialect::Mssql, _) => format!("CREATE SCHEMA {name}"),
        (Dialect::Mysql, _) => format!("CREATE DATABASE IF NOT EXISTS {name}"),
        (Dialect::Postgres, _) | (_, None) => format!("CREATE SCHEMA IF NOT EXISTS {name}"),
        (_, Some(database)) => format!("CREATE SCHEMA IF NOT EXISTS {}.{name}", dialect.quote(database)),
    }))
}

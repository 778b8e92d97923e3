//! What the columns of a live table take, in SQL Server, Oracle and Db2.

use driftline_core::{Error, Result, Type};
use driftline_ddl::{Definition, Dialect, TableName};
use odbc_api::DataType;

use super::mssql::{self, CodePages};
use crate::measure::{UNSIZED, UNSIZED_PLACES};
use crate::odbc::catalogue::Entry;
use crate::odbc::connection::Connection;
use crate::target::{fraction_limit, not_a_table};
use crate::{Limit, Literal, LiveColumn, LiveTable};

/// What a `NUMBER` of no size keeps.
const ORACLE_DIGITS: u32 = 38;

pub(super) fn table(
    connection: &Connection,
    asked: &TableName,
    code_pages: &mut CodePages,
) -> Result<Option<LiveTable>> {
    let dialect = asked.dialect();
    if asked.database().is_some_and(|database| !database.eq_ignore_ascii_case(&connection.catalog)) {
        return Err(Error::wrong_call(format!("{asked} is in another database"))
            .with_hint("name that in the connection string"));
    }
    let schema =
        asked.schema().map_or_else(|| connection.own_schema(), |schema| Ok(Some(schema.into())))?.unwrap_or_default();
    let is_same = |found: &str, wanted: &str| {
        found == wanted || (dialect == Dialect::Mssql && found.eq_ignore_ascii_case(wanted))
    };
    let listed = connection.list(&schema, asked.name())?;
    let Some(found) = listed.iter().find(|it| is_same(&it.schema, &schema) && is_same(&it.name, asked.name())) else {
        return Ok(None);
    };
    if found.is_view {
        return Err(not_a_table(asked));
    }
    let name = TableName::parse(dialect, &connection.qualified(&found.schema, &found.name))?;
    let entries = connection.columns(&found.schema, &found.name)?;
    let mut columns: Vec<_> = entries.into_iter().map(|entry| column(entry, dialect)).collect();
    if dialect == Dialect::Mssql {
        mssql::add_collations(connection, &name, &mut columns, code_pages)?;
    }
    Ok(Some(LiveTable { name, columns, is_transactional: true }))
}

fn column(entry: Entry, dialect: Dialect) -> LiveColumn {
    let Entry { described, nullable, is_key, default, comment } = entry;
    let column = described.column(Some(dialect));
    let sql_type = column.db_type.unwrap_or_default();
    let holds = match column.ty {
        // Oracle's NUMBER(38) is the one that Driftline itself declares for the largest whole numbers.
        Type::Decimal(..)
            if column.annotations.measured
                && !matches!(described.data_type, DataType::Decimal { precision: 38, .. }) =>
        {
            UNSIZED
        }
        ty => ty,
    };
    let limit = match described.data_type {
        DataType::TinyInt => Some(Limit::Range(0..=255)),
        // SQL Server rounds these two to minutes, and to a 300th of a second.
        _ if sql_type == "smalldatetime" => Some(Limit::Step(60_000_000)),
        _ if sql_type == "datetime" => fraction_limit(2),
        DataType::Timestamp { precision: places } | DataType::Time { precision: places } => {
            fraction_limit(places.unsigned_abs().into())
        }
        // A size that no decimal has, such as a negative scale, still rounds.
        DataType::Numeric { precision, scale } | DataType::Decimal { precision, scale } if holds == UNSIZED => {
            let missing = (precision > 0).then(|| i32::from(UNSIZED_PLACES) - i32::from(scale));
            missing.filter(|places| *places > 0).map(|places| Limit::Step(10_u64.saturating_pow(places.unsigned_abs())))
        }
        DataType::Other { decimal_digits: places, .. } if holds.has_date() || holds == Type::Time => {
            fraction_limit(places.unsigned_abs().into())
        }
        _ => None,
    };
    let sql_type = match (dialect, &holds) {
        (Dialect::Mssql, Type::String(None) | Type::Binary) if sql_type.contains("var") && !sql_type.contains('_') => {
            format!("{sql_type}(max)")
        }
        _ => sql_type,
    };
    let is_generated = dialect == Dialect::Mssql && (sql_type.contains("identity") || sql_type == "timestamp");
    let is_unsized =
        dialect == Dialect::Oracle && holds == UNSIZED && limit.is_none() && sql_type.eq_ignore_ascii_case("number");
    let limit = if is_unsized { Some(Limit::Literal(Literal::Digits(ORACLE_DIGITS))) } else { limit };
    let definition = Definition {
        nullable,
        is_unsized,
        // It may be `DEFAULT ON NULL`, which ODBC does not tell.
        fills_nulls: dialect == Dialect::Oracle && !nullable && default.is_some(),
        primary_key: is_key,
        default,
        comment,
        ..Definition::new(described.name, sql_type, holds)
    };
    LiveColumn { definition, is_generated, limit }
}

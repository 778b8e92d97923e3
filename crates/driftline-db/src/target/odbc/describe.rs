//! What the columns of a live table take, as ODBC's own functions tell it.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_ddl::spec::TableCase;
use driftline_ddl::{Definition, Dialect, TableName};
use odbc_api::DataType;

use crate::measure::{UNSIZED, UNSIZED_PLACES};
use crate::odbc::catalogue::Entry;
use crate::odbc::connection::Connection;
use crate::target::{fraction_limit, not_a_table};
use crate::{Limit, LiveColumn, LiveTable};

/// The letters of each code page that has been asked about.
pub(super) type CodePages = HashMap<String, Vec<RangeInclusive<char>>>;

/// Adds what a system's driver does not tell.
pub(super) type Amend = fn(&Connection, &mut LiveTable, &mut CodePages) -> Result<()>;

pub(super) fn table(connection: &Connection, asked: &TableName) -> Result<Option<LiveTable>> {
    let dialect = asked.dialect();
    if asked.database().is_some_and(|database| !database.eq_ignore_ascii_case(&connection.catalog)) {
        return Err(Error::new(ErrorCode::InvalidTarget, format!("{asked} is in another database"))
            .with_hint("name that in the connection string"));
    }
    let schema =
        asked.schema().map_or_else(|| connection.own_schema(), |schema| Ok(Some(schema.into())))?.unwrap_or_default();
    let is_same = |found: &str, wanted: &str| match dialect.spec().names().table_case {
        TableCase::Ignored => found.eq_ignore_ascii_case(wanted),
        TableCase::Heeded | TableCase::BySetting(_) => found == wanted,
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
    let columns = entries.into_iter().map(|entry| column(entry, dialect)).collect();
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
    let definition = Definition {
        nullable,
        primary_key: is_key,
        default,
        comment,
        ..Definition::new(described.name, sql_type, holds)
    };
    LiveColumn { definition, is_generated: false, limit }
}

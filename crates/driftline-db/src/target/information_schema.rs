//! Live tables from `information_schema`, as Snowflake and Redshift have it.

use driftline_core::{Result, Type};
use driftline_ddl::{Definition, TableName};

use super::{fraction_limit, not_a_table};
use crate::{Limit, Literal, LiveColumn, Warehouse};

/// How a system's catalogue shows types.
pub(super) struct Spellings {
    /// The name under which Driftline declares an exact number.
    pub decimal: &'static str,
    /// The length that is shown for unbounded text.
    pub longest_text: u32,
    pub counts_bytes: bool,
}

/// The table's name as the catalogue has it, and the condition that finds its rows there.
pub(super) async fn find(warehouse: &dyn Warehouse, asked: &TableName) -> Result<Option<(TableName, String)>> {
    let dialect = asked.dialect();
    let schema = asked.schema().map_or("current_schema()".into(), |schema| dialect.text(schema));
    let database = asked.database().map_or("current_database()".into(), |database| dialect.text(database));
    let named = format!(
        "table_catalog = {database} and table_schema = {schema} and table_name = {}",
        dialect.text(asked.name())
    );
    let tables = format!("{}information_schema.tables", asked.parts().database_prefix());
    let found = warehouse.query(&format!("select table_schema, table_type from {tables} where {named}")).await?;
    let Some([Some(schema), Some(kind)]) = found.first().map(Vec::as_slice) else { return Ok(None) };
    if kind.contains("VIEW") {
        return Err(not_a_table(asked));
    }
    let parts = asked.database().into_iter().chain([schema, asked.name()]).map(|part| dialect.quote(part));
    let name = TableName::parse(dialect, &parts.collect::<Vec<_>>().join("."))?;
    Ok(Some((name, named)))
}

/// From a column's name, type, length, precision, scale, digits of a second, nullability, default and comment. No column
/// is marked as a key: neither system enforces one.
pub(super) fn column(row: [Option<String>; 9], spellings: &Spellings) -> LiveColumn {
    let [name, kind, length, precision, scale, fraction, nullable, default, comment] = row;
    let [length, precision, scale, fraction] =
        [length, precision, scale, fraction].map(|size| size?.parse::<u32>().ok());
    let kind = kind.unwrap_or_default().to_ascii_uppercase();
    let scale = scale.unwrap_or(0);
    let mut sql_type = kind.clone();
    let mut most_bytes = None;
    let holds = match kind.as_str() {
        "BOOLEAN" => Type::Boolean,
        "SMALLINT" => Type::Int16,
        "INTEGER" => Type::Int32,
        "BIGINT" => Type::Int64,
        "REAL" => Type::Float32,
        "FLOAT" | "DOUBLE PRECISION" => Type::Float64,
        "NUMBER" | "NUMERIC" => {
            let precision = precision.unwrap_or(38);
            sql_type = format!("{}({precision},{scale})", spellings.decimal);
            Type::decimal(precision.saturating_sub(scale), scale).unwrap_or(Type::TEXT)
        }
        "TEXT" | "VARCHAR" | "CHARACTER VARYING" | "CHARACTER" => {
            sql_type = length.map_or("VARCHAR".into(), |length| format!("VARCHAR({length})"));
            most_bytes = length.filter(|_| spellings.counts_bytes);
            Type::String(length.filter(|length| *length < spellings.longest_text))
        }
        "BINARY" | "BINARY VARYING" | "BYTEA" => Type::Binary,
        "DATE" => Type::Date,
        "TIME" | "TIME WITHOUT TIME ZONE" => Type::Time,
        "TIMESTAMP_NTZ" | "TIMESTAMP WITHOUT TIME ZONE" => Type::Timestamp,
        "TIMESTAMP_TZ" | "TIMESTAMP_LTZ" | "TIMESTAMP WITH TIME ZONE" => Type::TimestampTz,
        "VARIANT" | "OBJECT" | "ARRAY" | "SUPER" => Type::Json,
        _ => Type::TEXT,
    };
    let has_fraction = matches!(holds, Type::Time | Type::Timestamp | Type::TimestampTz);
    let definition = Definition {
        most_bytes,
        nullable: nullable.is_some_and(|nullable| nullable.starts_with('Y')),
        default,
        comment: comment.filter(|comment| !comment.is_empty()),
        fixed_by: (kind == "CHARACTER").then(|| "it is a CHAR, whose length cannot be changed".into()),
        ..Definition::new(name.unwrap_or_default(), sql_type, holds)
    };
    let limit = match kind.as_str() {
        "CHARACTER" => Some(Limit::Literal(Literal::Spaceless { padded: length })),
        _ => fraction.filter(|_| has_fraction).and_then(fraction_limit),
    };
    LiveColumn { definition, is_generated: false, limit }
}

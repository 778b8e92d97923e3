//! What the columns of a live table take.

use driftline_core::{Error, ErrorCode, MAX_DECIMAL_DIGITS, Result, Type};
use driftline_ddl::{Definition, Dialect, TableName};

use super::hidden_values;
use crate::mysql::sql::{qualified, unquote};
use crate::mysql::types;
use crate::target::{fraction_limit, not_a_table};
use crate::{Limit, Literal, LiveColumn, LiveTable, Warehouse};

pub(in crate::target) async fn table(mysql: &dyn Warehouse, asked: &TableName) -> Result<Option<LiveTable>> {
    let session = mysql.query("select database(), version()").await?.concat();
    let is_mariadb = session.iter().skip(1).flatten().any(|version| version.contains("MariaDB"));
    let schema = asked.schema().or(session.first().and_then(Option::as_deref)).ok_or_else(|| {
        Error::new(ErrorCode::InvalidAddress, "no database is named")
            .with_hint("end the URL with a database's name, or write DATABASE.TABLE")
    })?;
    let named = format!(
        "table_schema = {} and table_name = {}",
        Dialect::Mysql.text(schema),
        Dialect::Mysql.text(asked.name())
    );
    let find = format!(
        "select table_schema, table_name, table_type, transactions from information_schema.tables
         left join information_schema.engines using (engine) where {named}"
    );
    let found = mysql.query(&find).await?;
    let Some([Some(schema), Some(name), Some(kind), transactions]) = found.first().map(Vec::as_slice) else {
        return Ok(None);
    };
    if kind.contains("VIEW") {
        return Err(not_a_table(asked));
    }
    let list = format!(
        "select column_name, column_type, collation_name, is_nullable, column_default, column_key, extra, column_comment
         from information_schema.columns where {named} order by ordinal_position"
    );
    let rows = mysql.query(&list).await?.into_iter();
    let mut columns: Vec<_> = rows.filter_map(|row| Some(column(row.try_into().ok()?, is_mariadb))).collect();
    if is_mariadb {
        add_checks(mysql, &named, &mut columns).await?;
    }
    let name = TableName::parse(Dialect::Mysql, &qualified(schema, name))?;
    for column in &mut columns {
        hidden_values::add(mysql, &name, column, is_mariadb).await?;
    }
    Ok(Some(LiveTable { name, columns, is_transactional: transactions.as_deref() == Some("YES") }))
}

/// In MariaDB a column's `CHECK` is part of its definition, so a `MODIFY` that leaves it out drops it.
async fn add_checks(mariadb: &dyn Warehouse, named: &str, columns: &mut [LiveColumn]) -> Result<()> {
    let list = format!(
        "select constraint_name, check_clause from information_schema.check_constraints
         where {} /*M!100510 and level = 'Column' */",
        named.replacen("table_schema", "constraint_schema", 1)
    );
    for row in mariadb.query(&list).await? {
        if let [Some(name), Some(clause)] = row.as_slice()
            && let Some(column) = columns.iter_mut().find(|column| column.definition.name == *name)
        {
            column.definition.attributes += &format!(" CHECK ({clause})");
        }
    }
    Ok(())
}

fn column(row: [Option<String>; 8], is_mariadb: bool) -> LiveColumn {
    let [name, sql_type, collation, nullable, default, key, extra, comment] = row;
    let [name, sql_type, extra] = [name, sql_type, extra].map(Option::unwrap_or_default);
    let (holds, limit) = holds_and_limit(&sql_type);
    let most_bytes = most_bytes(&sql_type);
    let extra = extra.to_ascii_uppercase();
    // MariaDB gives a default as SQL, and MySQL gives a constant bare.
    let default = default.filter(|default| !is_mariadb || default != "NULL").map(|default| match default {
        _ if is_mariadb || default.starts_with("CURRENT_TIMESTAMP") || sql_type.starts_with("bit") => default,
        _ if extra.contains("DEFAULT_GENERATED") => format!("({})", expression(&default)),
        _ => Dialect::Mysql.text(&default),
    });
    let is_generated = extra.contains("VIRTUAL") || extra.contains("STORED") || extra.contains("PERSISTENT");
    let collation = collation.map(|collation| format!("COLLATE {collation}"));
    let extra = extra.replace("DEFAULT_GENERATED", "").replace(',', "");
    let nullable = nullable.as_deref() == Some("YES");
    let fixed_by = match limit {
        Some(Limit::Float { .. }) => Some("its values would show digits that they were not given"),
        _ if sql_type.starts_with("bit") || sql_type.starts_with("year") => {
            Some("its values would become plain numbers")
        }
        _ => None,
    };
    let definition = Definition {
        most_bytes,
        nullable,
        fills_nulls: extra.contains("AUTO_INCREMENT") || (!nullable && sql_type.starts_with("timestamp")),
        fixed_by: fixed_by.map(String::from),
        primary_key: key.as_deref() == Some("PRI"),
        default,
        comment: comment.filter(|comment| !comment.is_empty()),
        attributes: extra.split_whitespace().chain(collation.as_deref()).map(|word| format!(" {word}")).collect(),
        ..Definition::new(name, sql_type, holds)
    };
    LiveColumn { definition, is_generated, limit }
}

/// MySQL shows a default's expression with its quotes and backslashes escaped, and each byte as a character.
fn expression(shown: &str) -> String {
    let plain = shown.split(r"\\").map(|piece| piece.replace(r"\'", "'")).collect::<Vec<_>>().join(r"\");
    let bytes: Option<Vec<u8>> = plain.chars().map(|c| u8::try_from(c).ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(plain)
}

/// The type of the values that fit, with any further limit on them.
fn holds_and_limit(sql_type: &str) -> (Type, Option<Limit>) {
    let base = sql_type.split(['(', ' ']).next().unwrap_or_default();
    let inside = sql_type.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')).map_or("", |(inside, _)| inside);
    let sizes: Vec<u32> = inside.split(',').filter_map(|size| size.parse().ok()).collect();
    let ty = types::column(String::new(), sql_type.into(), None).0.ty;
    let integer = |bits: u32| match sql_type.contains("unsigned") {
        true => Some(Limit::Range(0..=(1 << bits) - 1)),
        false => (bits < 64).then(|| Limit::Range(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1)),
    };
    let labels = || labels(inside);
    match (base, &sizes[..]) {
        _ if sql_type == "tinyint(1)" => (Type::Boolean, None),
        ("tinyint", _) => (ty, integer(8)),
        ("smallint", _) => (ty, integer(16)),
        ("mediumint", _) => (ty, integer(24)),
        ("int", _) => (ty, integer(32)),
        ("bigint", _) => (ty, integer(64)),
        ("bit", [bits @ 2..=64]) => (ty, Some(Limit::Range(0..=(1 << bits) - 1))),
        ("year", [2]) => (ty, Some(Limit::Range(1970..=2069))),
        ("year", _) => (ty, Some(Limit::Range(1901..=2155))),
        ("decimal", _) if sql_type.contains("unsigned") => (ty, Some(Limit::Range(0..=i128::MAX))),
        // These round to their places without a warning.
        ("float" | "double", [digits, places]) => {
            let holds = Type::Decimal((*digits).min(MAX_DECIMAL_DIGITS.into()) as u8, *places as u8);
            (holds, Some(Limit::Float { is_single: base == "float" }))
        }
        ("time" | "datetime" | "timestamp", _) => (ty, fraction_limit(sizes.first().copied().unwrap_or(0))),
        ("enum", _) => (ty, Some(Limit::OneOf(labels()))),
        ("set", _) => (ty, Some(Limit::Literal(Literal::Set(labels())))),
        ("char", _) => (ty, Some(Limit::Literal(Literal::Spaceless { padded: None }))),
        ("json", _) => (ty, Some(Limit::Literal(Literal::Json { has_floats: true }))),
        ("binary", [bytes]) => (ty, Some(Limit::Length(*bytes))),
        _ => (ty, None),
    }
}

fn most_bytes(sql_type: &str) -> Option<u32> {
    let mut words = sql_type.split(['(', ')', ' ']);
    match words.next()? {
        "binary" | "varbinary" => words.next()?.parse().ok(),
        "tinytext" | "tinyblob" => Some(0xff),
        "text" | "blob" => Some(0xffff),
        "mediumtext" | "mediumblob" => Some(0xff_ffff),
        _ => None,
    }
}

/// Of `'a','it''s'`. A comma parts two labels only after an even number of quotes.
fn labels(list: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_between = |c| {
        is_quoted ^= c == '\'';
        c == ',' && !is_quoted
    };
    list.split(is_between).filter_map(unquote).collect()
}

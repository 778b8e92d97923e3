//! What the columns of a live table take.

use driftline_core::{Error, ErrorCode, MAX_DECIMAL_DIGITS, Result, Type};
use driftline_ddl::{Definition, Dialect, TableName};
use serde::Deserialize;
use tokio_postgres::types::Type as Pg;

use crate::postgres::catalogue::{self, Argument, Attribute, Catalogue, RelationKind};
use crate::postgres::field::{self, Field};
use crate::postgres::sql::{literal, qualified};
use crate::target::fraction_limit;
use crate::{Limit, LiveColumn, LiveTable};

/// A temporary table that is found by a bare name was left in a pooler's session by somebody else.
const FIND: &str = "
    select nspname, relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.oid = pg_catalog.to_regclass($1) and (c.relpersistence <> 't' or $1 like '%pg_temp%')";
/// The server cuts a longer `name` without a word.
const NAME_BYTES: u32 = 63;

#[derive(Deserialize)]
struct Found {
    nspname: String,
    relname: String,
}

pub(in crate::target) async fn table(
    connection: &impl Catalogue,
    name: &TableName,
    money_places: u8,
) -> Result<Option<LiveTable>> {
    let Some(Found { nspname, relname }) = connection.ask(FIND, &[Argument::Text(&name.to_string())]).await?.pop()
    else {
        return Ok(None);
    };
    let refuse = |what: &str| {
        connection
            .locate(Error::new(ErrorCode::InvalidTarget, format!("{name} is {what}")).with_field("table", name))
            .with_hint("name an ordinary or a partitioned table, or one that does not exist yet")
    };
    let entry = catalogue::table(connection, &nspname, &relname).await?.ok_or_else(|| refuse("not a table"))?;
    match entry.kind {
        RelationKind::Table | RelationKind::Partitioned => {}
        RelationKind::View | RelationKind::MaterializedView => return Err(refuse("a view")),
        RelationKind::Foreign => return Err(refuse("a foreign table")),
    }
    let fields = field::fields(connection, &entry.attributes, money_places, true).await?;
    Ok(Some(LiveTable {
        name: TableName::parse(Dialect::Postgres, &qualified(&nspname, &relname))?,
        columns: entry.attributes.into_iter().zip(fields).map(column).collect(),
        is_transactional: true,
    }))
}

fn column((attribute, mut field): (Attribute, Field)) -> LiveColumn {
    let mut limit = field.labels.take().map(Limit::OneOf);
    let mut most_bytes = None;
    match (Pg::from_oid(field.value_oid), field.modifier) {
        (Some(Pg::TIME | Pg::TIMESTAMP | Pg::TIMESTAMPTZ), places @ 0..) => {
            limit = fraction_limit(places.unsigned_abs());
        }
        (Some(Pg::NUMERIC), modifier) if let Some((precision, scale)) = field::precision_and_scale(modifier) => {
            if field.is_unsized {
                field.set_type(nearest_decimal(precision, scale));
            }
            limit = numeric_limit(precision, scale);
        }
        (Some(Pg::MONEY), _) => limit = Some(Limit::Range(i64::MIN.into()..=i64::MAX.into())),
        (Some(Pg::OID), _) => limit = Some(Limit::Range(0..=u32::MAX.into())),
        (Some(Pg::NAME), _) => most_bytes = Some(NAME_BYTES),
        (Some(Pg::CHAR), _) => most_bytes = Some(1),
        _ => {}
    }
    let definition = Definition {
        most_bytes,
        nullable: field.column.nullable,
        primary_key: attribute.is_key,
        default: attribute.sequence.map(|sequence| format!("nextval({})", literal(&sequence))).or(field.default),
        comment: attribute.comment,
        ..Definition::new(attribute.name, attribute.type_name, field.column.ty)
    };
    LiveColumn { definition, is_generated: attribute.is_generated, limit }
}

/// For a numeric of more than 38 digits. Its places give way, down to half of them.
fn nearest_decimal(precision: i32, scale: i32) -> Type {
    let most = i32::from(MAX_DECIMAL_DIGITS);
    let places = scale.min((most - (precision - scale)).max(most / 2)).clamp(0, most);
    Type::Decimal(MAX_DECIMAL_DIGITS, places as u8)
}

/// A negative scale rounds to tens or more, and one past the precision leaves zeros after the point.
fn numeric_limit(precision: i32, scale: i32) -> Option<Limit> {
    if scale < 0 {
        return Some(Limit::Step(10_u64.saturating_pow(scale.unsigned_abs())));
    }
    let is_narrower = precision < scale && scale <= MAX_DECIMAL_DIGITS.into();
    is_narrower.then(|| 10_i128.pow(precision.unsigned_abs()) - 1).map(|most| Limit::Range(-most..=most))
}

//! What the catalogue says of tables, columns and types. It is read as of the connection's snapshot.

use std::collections::HashMap;

use driftline_core::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::sql::unquote;
use crate::warehouse::Texts;
use crate::{Heir, Listed};

/// A table that was never analysed has no estimate. Its file is measured instead, but for a bounded number of
/// tables, and not where that would wait for a lock.
const TABLES: &str = "
    with recursive listed as (
        select c.oid, n.nspname, c.relname, c.relkind
        from pg_class c join pg_namespace n on n.oid = c.relnamespace
        where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition and c.relpersistence <> 't'
          and n.nspname <> 'information_schema' and n.nspname !~ '^pg_'
    ), tree (root, oid, is_parent) as (
        select oid, oid, relkind = 'p' from listed
        union all
        select root, inhrelid, true from tree join pg_inherits on inhparent = tree.oid where is_parent
    ), parts as (
        select root, c.oid, c.relkind in ('r', 'm') and c.relpages = 0 as is_unknown,
               (greatest(c.relpages, 0)::int8 + coalesce(toast.relpages, 0)) as pages
        from tree join pg_class c on c.oid = tree.oid left join pg_class toast on toast.oid = c.reltoastrelid
    ), unknown as (
        select root, oid from parts where is_unknown and oid not in (
            select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null
        ) limit 1000
    )
    select nspname, relname, relkind not in ('r', 'p') as is_view, coalesce(sum(bytes), 0)::int8 as bytes from (
        select root, pages * current_setting('block_size')::int8 as bytes from parts
        union all
        select root, pg_catalog.pg_relation_size(oid) from unknown
    ) as sizes join listed on listed.oid = root
    group by 1, 2, 3 order by 1, 2";

/// Each table with each of its ancestors. Indexes have partitions too.
const HEIRS: &str = "
    with recursive line (heir, ancestor) as (
        select inhrelid, inhparent from pg_inherits
        union
        select heir, inhparent from line join pg_inherits on inhrelid = ancestor
    )
    select hn.nspname as schema, h.relname as name, h.relispartition as is_partition,
           an.nspname as ancestor_schema, a.relname as ancestor_name
    from line join pg_class h on h.oid = heir join pg_namespace hn on hn.oid = h.relnamespace
    join pg_class a on a.oid = ancestor join pg_namespace an on an.oid = a.relnamespace
    where h.relkind in ('r', 'p', 'f') order by 1, 2, 4, 5";

const TABLE: &str = "
    select c.oid::int8, c.relkind as kind,
           coalesce(pg_catalog.has_table_privilege(c.oid, 'select'), false) as is_readable,
           c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid) as has_heirs,
           array(
               select pg_catalog.to_json(a) from (
                   select attname as name, attnum as number, atttypid::int8 as type_oid, atttypmod as modifier,
                          format_type(atttypid, atttypmod) as type_name, attnotnull as not_null,
                          coalesce(attnum = any (k.conkey), false) as is_key,
                          attgenerated <> '' or attidentity = 'a' as is_generated,
                          case when attidentity <> '' then pg_get_serial_sequence(c.oid::regclass::text, attname)
                          end as sequence,
                          case when attgenerated = '' then pg_get_expr(adbin, adrelid) end as default,
                          (select description from pg_description
                           where objoid = c.oid and classoid = c.tableoid and objsubid = attnum) as comment
                   from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
                   where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum
               ) as a
           ) as attributes
    from pg_class c left join pg_constraint k on k.conrelid = c.oid and k.contype = 'p'
    where c.relname = $2 and c.relnamespace = (select oid from pg_namespace where nspname = $1)
      and c.relkind in ('r', 'p', 'v', 'm', 'f')";

/// The given types, and all those that they are domains over or arrays of.
const TYPES: &str = "
    with recursive wanted (oid) as (
        select pg_catalog.unnest($1::oid[])
        union
        select (select case typtype when 'd' then typbasetype else typelem end from pg_type t where t.oid = wanted.oid)
        from wanted where wanted.oid <> 0
    )
    select t.oid::int8, nullif(typbasetype, 0)::int8 as base, typtypmod as modifier, typnotnull as not_null,
           typdefault as default,
           case when typinput = 'pg_catalog.array_in'::regproc and typdelim = ',' and typtype <> 'd'
                then typelem::int8 end as item,
           case typtype when 'e' then array(select enumlabel from pg_enum where enumtypid = t.oid order by oid)
           end as labels
    from pg_type t where t.oid = any (array(select oid from wanted))";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub(crate) enum RelationKind {
    #[serde(rename = "r")]
    Table,
    #[serde(rename = "p")]
    Partitioned,
    #[serde(rename = "m")]
    MaterializedView,
    #[serde(rename = "v")]
    View,
    #[serde(rename = "f")]
    Foreign,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub(crate) struct Entry {
    pub oid: u32,
    pub kind: RelationKind,
    /// The user may select from all of it, and so its system columns too, not merely from some columns.
    pub is_readable: bool,
    /// Other tables inherit from it, in the old style.
    pub has_heirs: bool,
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
pub(crate) struct Attribute {
    pub name: String,
    pub number: i16,
    pub type_oid: u32,
    pub modifier: i32,
    pub type_name: String,
    pub not_null: bool,
    pub is_key: bool,
    /// It is computed, or is an identity that is `GENERATED ALWAYS`.
    pub is_generated: bool,
    /// That of an identity.
    pub sequence: Option<String>,
    /// As SQL. A generated column has none.
    pub default: Option<String>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct TypeEntry {
    oid: u32,
    /// What a domain is over. The next three are a domain's too.
    pub base: Option<u32>,
    pub modifier: i32,
    pub not_null: bool,
    pub default: Option<String>,
    /// What an array holds, if its text has commas between the items.
    pub item: Option<u32>,
    /// An enum's labels.
    pub labels: Option<Vec<String>>,
}

pub(crate) type Types = HashMap<u32, TypeEntry>;

pub(crate) enum Argument<'a> {
    Text(&'a str),
    Oids(&'a [u32]),
}

/// A way to the server: its own protocol, or ODBC.
pub(crate) trait Catalogue {
    /// Each row's values as the server spells them.
    async fn texts(&self, sql: &str) -> Result<Texts>;

    /// The rows of a query of the catalogue, as structs with its columns' names. It must be within a transaction.
    async fn ask<T: DeserializeOwned>(&self, sql: &str, arguments: &[Argument<'_>]) -> Result<Vec<T>>;

    /// Names the database in an error, unless the caller will.
    fn locate(&self, error: Error) -> Error;
}

pub(crate) async fn tables(connection: &impl Catalogue) -> Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Row {
        nspname: String,
        relname: String,
        is_view: bool,
        bytes: u64,
    }
    let listed = |row: Row| Listed { schema: row.nspname, name: row.relname, is_view: row.is_view, bytes: row.bytes };
    Ok(connection.ask(TABLES, &[]).await?.into_iter().map(listed).collect())
}

pub(crate) async fn heirs(connection: &impl Catalogue) -> Result<Vec<Heir>> {
    connection.ask(HEIRS, &[]).await
}

pub(crate) async fn table(connection: &impl Catalogue, schema: &str, name: &str) -> Result<Option<Entry>> {
    Ok(connection.ask(TABLE, &[Argument::Text(schema), Argument::Text(name)]).await?.pop())
}

pub(crate) async fn types(connection: &impl Catalogue, oids: &[u32]) -> Result<Types> {
    let found: Vec<TypeEntry> =
        if oids.is_empty() { Vec::new() } else { connection.ask(TYPES, &[Argument::Oids(oids)]).await? };
    Ok(found.into_iter().map(|entry| (entry.oid, entry)).collect())
}

/// A constant's bare value, any other default as it is, and nothing for a null.
pub(crate) fn bare_default(default: &str) -> Option<String> {
    let is_type = |cast: &str| !cast.contains('\'') && cast.matches('(').count() == cast.matches(')').count();
    let mut value = default;
    while let Some((inner, _)) = value.rsplit_once("::").filter(|(_, cast)| is_type(cast)) {
        value = inner.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(inner);
    }
    match unquote(value, "'") {
        Some(text) => Some(text),
        None if value == "NULL" => None,
        None if value.parse::<f64>().is_ok() => Some(value.into()),
        None => Some(default.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_lose_their_quotes_and_casts() {
        for (default, bare) in [
            ("'it''s::a'::character varying(8)", "it's::a"),
            ("('-1'::integer)::bigint", "-1"),
            ("(0)::numeric", "0"),
            ("true", "true"),
        ] {
            assert_eq!(bare_default(default).unwrap(), bare);
        }
        for expression in ["nextval('s'::regclass)", "('a'::text || 'b'::text)", "(now())::date"] {
            assert_eq!(bare_default(expression).unwrap(), expression);
        }
        assert_eq!(bare_default("NULL::text"), None);
    }
}

//! What stands in the way of a change of a PostgreSQL table, and what the change would reset.

mod rehearsal;
mod views;

use driftline_core::{Error, ErrorCode, Result};
use driftline_ddl::Table;

use self::views::Views;
use super::{Alteration, Retyping, about, column};
use crate::Warehouse;

/// Why the table cannot be altered at all. Its partitions are part of it.
const TABLE: &str = "
    select 'the table ' || i.inhrelid::regclass::text || ' inherits from it, and would be altered too'
    from pg_inherits i join pg_class c on c.oid = i.inhparent where c.oid = $table::regclass and c.relkind = 'r'
    union all
    select 'its owner is ' || relowner::regrole::text from pg_class
    where oid = $table::regclass and not pg_has_role(relowner, 'usage')
    union all
    select 'it is a partition of ' || inhparent::regclass::text from pg_inherits join pg_class on oid = inhrelid
    where oid = $table::regclass and relispartition
    union all
    select 'it has the columns of the type ' || reloftype::regtype::text from pg_class
    where oid = $table::regclass and reloftype <> 0";

/// The column, in the table and in each of its partitions.
const CHANGED: &str = "
    tree (oid) as (
        select $table::regclass::oid union select inhrelid from pg_inherits join tree on inhparent = tree.oid
    ), changed as (
        select a.* from tree join pg_attribute a on attrelid = tree.oid where attname = $column
    )";

/// Why the column's type cannot be changed. The server itself rebuilds indexes, constraints and statistics.
const COLUMN: &str = "
    select 'it is inherited from another table' from changed where attrelid = $table::regclass and attinhcount > 0
    union all
    select 'it is part of a partition key' from changed join pg_depend d
        on d.classid = 'pg_class'::regclass and d.objid = attrelid and d.objsubid = attnum and d.deptype = 'i'
    union all
    select case when d.classid = 'pg_attrdef'::regclass then 'the generated column `' || (
               select g.attname from pg_attrdef f join pg_attribute g on (g.attrelid, g.attnum) = (adrelid, adnum)
               where f.oid = d.objid) || '`'
           else pg_describe_object(d.classid, d.objid, d.objsubid) end || ' depends on it'
    from changed c join pg_depend d
        on d.refclassid = 'pg_class'::regclass and d.refobjid = c.attrelid and d.refobjsubid = c.attnum
    where case d.classid
        when 'pg_class'::regclass then d.objsubid > 0
        when 'pg_constraint'::regclass then false
        when 'pg_statistic_ext'::regclass then false
        when 'pg_attrdef'::regclass then (select adnum from pg_attrdef where oid = d.objid) <> c.attnum
        when 'pg_rewrite'::regclass then (
            select relkind not in ('v', 'm') from pg_rewrite r join pg_class on pg_class.oid = ev_class where r.oid = d.objid)
        else true end
    union all
    select pg_describe_object(d.classid, d.objid, d.objsubid) || ' holds whole rows of the table'
    from pg_class t join pg_type y on y.oid = t.reltype
    join pg_depend d on d.refclassid = 'pg_type'::regclass and d.refobjid in (y.oid, y.typarray)
    join pg_class holder on d.classid = 'pg_class'::regclass and holder.oid = d.objid and holder.relkind in ('r', 'p', 'm')
    where t.oid = $table::regclass";

/// Each foreign key, and whether the column is the one that is referred to.
const FOREIGN_KEYS: &str = "
    select conname, (confrelid = attrelid and attnum = any (confkey))::int from changed, pg_constraint
    where contype = 'f' and (conrelid = attrelid and attnum = any (conkey) or confrelid = attrelid and attnum = any (confkey))";

/// A change of type resets these. Compression came with version 14.
const STORAGE: &str = "
    select format('ALTER TABLE ONLY %s ALTER COLUMN %I SET %s', attrelid::regclass, attname, setting)
    from changed c join pg_type t on t.oid = atttypid, lateral (values
        ('STORAGE ' || case nullif(attstorage, typstorage)
            when 'p' then 'PLAIN' when 'e' then 'EXTERNAL' when 'm' then 'MAIN' when 'x' then 'EXTENDED' end),
        ('COMPRESSION ' || case to_jsonb(c) ->> 'attcompression' when 'p' then 'pglz' when 'l' then 'lz4' end)
    ) settings (setting) where setting is not null";

pub(super) async fn prepare(warehouse: &dyn Warehouse, alteration: Alteration<'_>) -> Result<Vec<String>> {
    warehouse.begin().await?;
    let found = read(warehouse, alteration).await;
    let ended = warehouse.rollback().await;
    let (views, resets) = found?;
    ended?;
    rehearsal::check(warehouse, alteration, &views).await?;
    let statements = views.remove().chain(alteration.statements.iter().cloned()).chain(resets);
    Ok(statements.chain(views.restore()).collect())
}

/// The views that must make way, and the statements that restore what the server resets.
async fn read(warehouse: &dyn Warehouse, alteration: Alteration<'_>) -> Result<(Views, Vec<String>)> {
    // No user's function can then be taken for the catalogue's, and the server prints each name with its schema.
    // This is for ODBC: the native driver sees to it for each query.
    warehouse.execute("set local search_path = pg_catalog, pg_temp").await?;
    let table = alteration.table;
    if let Some(why) = column(warehouse, &about(TABLE, table, "")).await?.first() {
        return Err(Error::new(
            ErrorCode::TargetCannotChange,
            format!("{} would have to be altered, but {why}", table.name),
        )
        .with_field("table", &table.name)
        .with_hint(format!("have its owner run: {};", alteration.statements.join("; "))));
    }
    let mut resets = Vec::new();
    for retyping in alteration.retypings {
        let ask = |sql: &str| about(&format!("with recursive {CHANGED} {sql}"), table, &retyping.old.name);
        if let Some(why) = column(warehouse, &ask(COLUMN)).await?.first() {
            return Err(retyping.refusal(table, why));
        }
        check_foreign_keys(table, retyping, &warehouse.query_own(&ask(FOREIGN_KEYS)).await?)?;
        if retyping.new.fixed_bytes(table.dialect()).is_none() {
            resets.extend(column(warehouse, &ask(STORAGE)).await?);
        }
    }
    Ok((Views::read(warehouse, alteration).await?, resets))
}

/// The two ends of a foreign key must still compare, which they do if the referring one is cast to the other unasked.
fn check_foreign_keys(table: &Table, retyping: &Retyping, keys: &[Vec<Option<String>>]) -> Result<()> {
    let old = &retyping.old.holds;
    let new = &retyping.new.holds;
    let still_compares = |is_referred_to: bool| {
        old.widen_in_kind(new).is_some()
            || (old.has_date() && new.has_date())
            || (is_referred_to && old.is_number() && new.is_number())
    };
    match keys.iter().find(|key| !still_compares(key[1].as_deref() == Some("1"))).and_then(|key| key[0].as_ref()) {
        Some(key) => Err(retyping.refusal(table, &format!("it is part of the foreign key `{key}`"))),
        None => Ok(()),
    }
}
